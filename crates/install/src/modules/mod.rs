//! Modules: fetching packages, and finding them again.

mod fetch;
mod git;
mod installed;
mod installer;
mod manifest;
mod registry;
mod s3;

pub use installed::InstalledModules;
pub use installer::ModuleInstaller;
