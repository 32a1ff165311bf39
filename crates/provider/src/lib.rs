//! The provider interface, the plugin host and the built-in provider.
//!
//! terrane knows no cloud. A provider does: it describes its resource types in a [`ProviderSchema`], and reads, plans
//! and changes one object at a time. The engine finds a provider's [`Factory`] by address in [`Factories`], and gets
//! from it one [`Provider`] for each `provider` block. An object's life is a series of calls on that:
//!
//! ```text
//! once:    validate_provider_config -> configure
//! plan:    validate_resource_config -> upgrade_state -> read -> plan
//! apply:   plan again, with what is known by then -> apply
//! ```
//!
//! Calls block, may come from many threads, and exchange unmarked values. Each gives a [`Response`], whose
//! diagnostics name a path in the object, since only the caller knows the line. Nothing here knows the graph, or
//! judges whether an answer keeps the protocol's promises: the engine does.
//!
//! A [`PluginFactory`] runs an installed package as a child process, and speaks gRPC to it over a private socket.
//! Those are other people's programs. Configuring one can log in or spend a one-time token, and its schema can
//! come from a file, so any speed-up that it could observe is kept to the providers in `plugin/known.rs`.
//! [`Builtin`] is the provider of `terraform_data` and `terraform_remote_state`, and runs in this process.
//!
//! Internal to terrane: this crate offers no public API.

mod builtin;
mod factory;
mod interface;
mod plugin;
mod response;
mod schema;

pub use builtin::{Builtin, RemoteStates, store as data_store};
pub use factory::{Factories, Factory};
pub use interface::{
    Applied, ApplyRequest, Ephemeral, FunctionError, ImportTarget, Imported, Lease, ListRequest, Listed,
    MoveRequest, PlanRequest, Planned, Provider, RawState, ReadRequest, RemoteObject,
};
pub use plugin::{PluginFactory, collapse_plugin_failures, end_plugins, prepare_for_plugins};
pub use response::{DeferralReason, ProviderDiagnostic, Response};
pub use schema::{Capabilities, FunctionSignature, Parameter, ProviderSchema, SchemaSet};
