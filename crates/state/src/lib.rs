//! State: what terrane remembers about the objects it manages, wherever that is stored.
//!
//! ```text
//! State                      a lineage, a serial, outputs and check results
//!   ResourceState            aws_instance.web
//!     Instance               aws_instance.web[0], and the provider that manages it
//!       Object (current)     one real thing: its attributes, its status, what it depended on
//!       Object (deposed)     an earlier one, replaced and still to be destroyed
//! ```
//!
//! The *lineage* tells unrelated states apart, and the *serial* grows with each stored change. Objects are shared and
//! immutable, so cloning a [`State`] copies no attributes. Attributes stay [`Json`] text here, because only a
//! provider's schema gives them a type. That text is always canonical, so two states with the same content are
//! equal and are written as the same bytes, however the files they came from were laid out.
//!
//! Other engines write the same file (format 4), and each drops the fields that it does not know. We keep such fields,
//! and do not take it for a change when another engine has dropped a resource's [`Identity`].
//!
//! An apply changes a state by [`Update`]s, and hands each to a [`Sink`] to be made durable, after announcing its
//! [`Intent`]. [`diff`] and [`merge`] compare states without configuration or providers.
//!
//! Internal to terrane: this crate offers no public API.

mod by_key;
mod checks;
mod diff;
mod format;
mod history;
mod json;
mod likeness;
mod merge;
mod model;
mod moves;
mod object;
mod pairing;
mod relocate;
mod shared_list;
#[cfg(test)]
mod tests;
mod update;

pub use by_key::ByKey;
pub use checks::{CheckObject, CheckResult, CheckResults, CheckStatus};
pub use diff::{AttributeDiff, Change, ObjectDiff, OutputDiff, Shown, StateDiff, diff};
pub use format::{FormatError, LANGUAGE_VERSION};
pub use history::{HistoryEntry, RestoreError};
pub use json::{Json, JsonError, UnknownFields};
pub use merge::{Conflict, merge};
pub use model::{Instance, Listing, Output, ResourceState, State};
pub use object::{Attributes, Dependencies, Identity, Object, SensitivePaths, Status};
pub use relocate::{Move, RelocateError};
pub use update::{ActionStage, Intent, Mutation, Sink, Update};
