//! Addresses: one type for each kind of thing that a configuration, a plan or a state can name.
//!
//! With `count` and `for_each`, one block stands for many objects, and one module call for many copies of its
//! module. Mixing up the block and its instances destroys the wrong thing, so each has a type of its own:
//!
//! | text | type | names |
//! | --- | --- | --- |
//! | `aws_vpc.a` | [`Resource`] | A block, within some module. |
//! | `module.m` | [`ModulePath`] | A module as it is called, before expansion. |
//! | `module.m.aws_vpc.a` | [`ConfigResource`] | A block in the whole configuration: a node of the graph. |
//! | `module.m["x"]` | [`ModuleInstance`] | One copy of that module. |
//! | `module.m["x"].aws_vpc.a` | [`AbsResource`] | The block in that copy, with all its instances. |
//! | `module.m["x"].aws_vpc.a[0]` | [`AbsResourceInstance`] | One instance: what a plan changes and a state stores. |
//!
//! A [`Provider`] is a package (`hashicorp/aws`), a [`LocalProviderConfig`] is what a module calls one configuration
//! of it (`aws.west`), and an [`AbsProviderConfig`] is that configuration as a state records it. What users write to
//! point at things is looser, and has its own types too: a [`Reference`] in an expression, which is relative to its
//! module, a [`Target`] or a [`Pattern`] on the command line, and
//! a [`MoveEndpoint`] in a `moved` block.
//!
//! Addresses are map keys for very many instances, so cloning one never allocates, and a module address
//! remembers its hash. They sort in the order in which plans and `state list` show them. Each has one
//! text form, which `Display` writes, `FromStr` reads and serde uses.
//!
//! Internal to terrane: this crate offers no public API.

mod action;
mod checkable;
mod key;
mod module;
mod move_endpoint;
mod nearest;
mod pattern;
mod provider;
mod provider_config;
mod reference;
mod resource;
mod selectors;
mod steps;
mod target;
#[cfg(test)]
mod tests;

pub use action::{AbsActionInstance, Action};
pub use checkable::{Checkable, CheckableKind, ConfigCheckable};
pub use key::{DeposedKey, InstanceKey};
pub use module::{ModuleInstance, ModulePath, ModuleStep};
pub use move_endpoint::MoveEndpoint;
pub use nearest::{suggest_address, suggest_among};
pub use pattern::{Pattern, Selector};
pub use provider::{BUILTIN_HOST, OPENTOFU_HOST, Provider, TERRAFORM_HOST};
pub use provider_config::{AbsProviderConfig, LocalProviderConfig, ProviderInstance};
pub use reference::{Reference, Referenceable};
pub use resource::{AbsResource, AbsResourceInstance, ConfigResource, Resource, ResourceMode};
pub use selectors::Selectors;
pub use target::Target;

/// One name within an address.
pub type Name = std::sync::Arc<str>;

/// Serialises each type as its text form.
macro_rules! serde_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}

serde_as_text!(ModulePath, ModuleInstance, Resource, ConfigResource, AbsResource, AbsResourceInstance);
serde_as_text!(
    AbsActionInstance,
    Provider,
    AbsProviderConfig,
    ProviderInstance,
    Target,
    Selector,
    DeposedKey
);

/// Shows each type in debug output as its text form, which is far easier to read than its parts.
macro_rules! debug_as_text {
    ($($type:ty),+) => {$(
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "`{self}`")
            }
        }
    )+};
}

debug_as_text!(ModulePath, ModuleInstance, Resource, ConfigResource, AbsResource, AbsResourceInstance);
debug_as_text!(Provider, AbsProviderConfig, ProviderInstance, DeposedKey);
