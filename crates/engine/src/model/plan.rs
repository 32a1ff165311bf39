//! A whole plan.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_state::{CheckResults, State};
use terrane_value::{Path, Str, Value};

use super::{Action, InputValue, Inputs, Mode, OutputChange, ResourceChange, Selection};

#[derive(Clone, Debug)]
pub struct Plan {
    pub mode: Mode,
    /// Root variables as they were given, without the ephemeral ones.
    pub variables: BTreeMap<Str, Value>,
    /// The ephemeral root variables that were given. Apply needs them again.
    pub ephemeral_variables: BTreeSet<Str>,
    pub selection: Selection,
    /// By address, then deposed key. Every planned managed instance is here, unchanged ones too. Data
    /// sources are here only when they are read during the apply.
    pub changes: Vec<ResourceChange>,
    /// What the refresh found: `Update` or `Delete`, and in a refresh-only plan `NoOp` for a mere move.
    pub drift: Vec<ResourceChange>,
    pub outputs: BTreeMap<Str, OutputChange>,
    /// The attributes that the changes depend on, which decides the drift worth showing.
    pub relevant_attributes: Vec<RelevantAttribute>,
    pub checks: CheckResults,
    /// The state that apply starts from: moved, upgraded, refreshed, and with the imports.
    pub prior_state: State,
    /// What the changes were made from, which the apply must find again.
    pub files: crate::FileDigests,
    pub timestamp: SystemTime,
    /// Planning failed, so the changes are incomplete and cannot be applied.
    pub errored: bool,
}

/// An attribute that is read. Without a key and a path, it may stand for all instances.
#[derive(Clone, Debug, PartialEq)]
pub struct RelevantAttribute {
    pub resource: AbsResourceInstance,
    pub path: Path,
}

/// The counts of the `Plan:` line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub import: usize,
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub forget: usize,
}

impl Summary {
    pub(crate) fn of(changes: &[ResourceChange]) -> Summary {
        let mut summary = Summary::default();
        for change in changes.iter().filter(|it| it.address.resource.mode == ResourceMode::Managed) {
            summary.import += usize::from(change.importing.is_some());
            summary.add += usize::from(change.action.creates());
            summary.change += usize::from(change.action == Action::Update);
            summary.destroy += usize::from(change.action.destroys());
            summary.forget += usize::from(change.action.forgets());
        }
        summary
    }
}

impl Plan {
    pub fn summary(&self) -> Summary {
        Summary::of(&self.changes)
    }

    /// Whether there is something to approve, which is also what `-detailed-exitcode` reports.
    pub fn has_changes(&self) -> bool {
        let counts = |change: &ResourceChange| {
            change.action.is_change() || change.moved_from.is_some() || change.importing.is_some()
        };
        self.changes.iter().any(counts)
            || self.outputs.values().any(|output| output.action.is_change())
            || (self.mode == Mode::RefreshOnly && !self.drift.is_empty())
    }

    /// The change of the current object at `address`.
    pub fn change(&self, address: &AbsResourceInstance) -> Option<&ResourceChange> {
        let found = self.changes.binary_search_by(|it| (&it.address, it.deposed).cmp(&(address, None)));
        Some(&self.changes[found.ok()?])
    }

    /// The variables as they were planned with, and the `ephemeral` ones as they are given now.
    pub(crate) fn inputs(&self, ephemeral: &Inputs) -> Inputs {
        let planned = self.variables.iter().map(|(name, value)| {
            (name.clone(), InputValue { value: value.clone(), span: Default::default() })
        });
        ephemeral.clone().into_iter().chain(planned).collect()
    }
}
