//! What a plan leaves to a later round.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use terrane_addr::ModulePath;
pub use terrane_provider::DeferralReason;
use terrane_value::Str;

use super::ResourceChange;

#[derive(Clone, Debug, Default)]
pub struct Deferred {
    /// By address.
    pub changes: Vec<DeferredChange>,
    /// The module calls whose instances cannot be told. Their resources are among the `changes`.
    pub calls: Vec<DeferredCall>,
    /// The root outputs that keep their stored values.
    pub outputs: BTreeSet<Str>,
}

/// Why something waits, and for what.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Deferral {
    pub reason: DeferralReason,
    /// The blocks whose values are missing, or that wait themselves. None if only a function or a provider is to blame.
    pub awaited: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct DeferredChange {
    /// A guess from the configuration alone, unless a provider planned it before it was held back.
    pub change: ResourceChange,
    /// If it stands for instances that cannot be told: their address, with `[*]` for each unknown key.
    pub pattern: Option<String>,
    pub deferral: Deferral,
}

#[derive(Clone, Debug)]
pub struct DeferredCall {
    pub path: ModulePath,
    pub pattern: String,
    pub deferral: Deferral,
}

impl Deferred {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.calls.is_empty() && self.outputs.is_empty()
    }

    /// The address of each thing that waits, in order.
    pub fn names(&self) -> BTreeSet<String> {
        let calls = self.calls.iter().map(|call| call.pattern.clone());
        let outputs = self.outputs.iter().map(|name| format!("output.{name}"));
        self.changes.iter().map(DeferredChange::name).chain(calls).chain(outputs).collect()
    }
}

impl DeferredChange {
    pub fn name(&self) -> String {
        self.pattern.clone().unwrap_or_else(|| self.change.address.to_string())
    }
}
