//! Configuration: files read into modules, modules linked into a tree.
//!
//! ```text
//! files of a folder --decode--> Module --one for each call of it--> Config --> its children
//! ```
//!
//! A [`Module`] is a pure function of one folder's files: its blocks are decoded, overrides are merged in, and every
//! fault that needs no provider schema is reported. Nothing is evaluated. `count = var.n` stays an expression, and
//! the arguments that a provider defines stay a body, which the engine decodes once it has the schema. A folder is
//! read once, however often it is called.
//!
//! A [`Config`] is one `module` block's call of a module, with its children; the root is the call that the user
//! makes. It is not an instance: `count` on a module is expanded much later, by the engine. It adds what depends on
//! the caller.
//!
//! A few arguments are needed before any state or provider exists, because they say where those are: sources and
//! versions, `const` variables, `for_each` of providers, the backend and encryption. They are evaluated *early*, in an
//! [`EarlyScope`], from variables and locals alone.
//!
//! A [`Loader`] builds the tree. It reads through [`Files`], so that the [`Snapshot`] in a saved plan can stand in
//! for the disk, and asks a [`ModuleLocator`] where each child is, so that it knows nothing about installing.
//!
//! Internal to terrane: this crate offers no public API.

mod backend_kinds;
mod decode;
mod early;
mod files;
mod lint;
mod load;
mod locate;
mod model;
mod source;
#[cfg(test)]
mod tests;
mod variables;
mod version;

pub use decode::parse_resource;
pub use early::{EarlyInputs, EarlyScope};
pub use files::{Disk, Files, Snapshot};
pub use load::Loader;
pub use load::folder::{is_query_file, read_source};
pub use load::provider_instances::provider_instances;
pub use locate::{LocatedModule, ModuleLocator, ModuleRequest};
pub use model::*;
pub use source::{ModuleSource, RegistrySource, clean_path};
pub use variables::{Assignment, parse_variable_file};
pub use version::{Constraints, LANGUAGE_VERSION, Version, Versioned, parse_version};
