//! Installing providers and modules, the lock file and CLI configuration.
//!
//! Only `init` and its relatives use the network. They fill the data folder in the layout of Terraform and
//! OpenTofu, so each of the three can use what another installed. Every other command only looks things up there:
//!
//! | | installs | records in | looks up |
//! | --- | --- | --- | --- |
//! | modules | [`ModuleInstaller`] | `modules/modules.json` | [`InstalledModules`] |
//! | providers | [`ProviderInstaller`] | the [`LockFile`] | [`InstalledProviders`] |
//!
//! **Modules** are installed while the configuration loads, because a module's own calls are known only once it is
//! there: both module types answer the loader as a `ModuleLocator`. A registry turns a name and a constraint into
//! the address of a *package*: a git repository, an archive or a prefix in S3. Each call gets its own copy of
//! that, since modules write into their folders.
//!
//! **Providers** come after, when all their constraints are known. For each, the installer keeps the locked version
//! or chooses the newest, and asks the *sources* (folders, network mirrors, registries) in order for an *offer*:
//! where the package is, and which checksums vouch for it. It unpacks into a cache that all folders link to.
//!
//! [`CliConfig`] holds the user's settings and the root's `Environment`, from which all variables and relative
//! paths are taken.
//!
//! Three rules hold throughout:
//! - A provider runs with the user's credentials, so nothing is put in place or started unless its checksum matches.
//! - Runs are killed and share folders, so all is prepared aside and appears by one rename.
//! - A cache only saves time. What is damaged there is worked out or fetched again.
//!
//! Internal to terrane: this crate offers no public API.

mod archive;
mod cli_config;
mod concurrent;
mod digest;
mod error;
mod files;
mod http;
mod login;
mod modules;
mod platform;
mod providers;
mod reporter;

pub use cli_config::{CliConfig, TokenStore};
pub use error::Error;
pub use login::{Authorization, LoginMethod, TokenPage};
pub use modules::{InstalledModules, ModuleInstaller};
pub use platform::Platform;
pub use providers::{
    InstalledProvider, InstalledProviders, LOCK_FILE, Lock, LockFile, Mirror, ProviderInstaller, Requirements,
};
pub use reporter::Reporter;
