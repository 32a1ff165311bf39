//! A whole plan.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use terrane_addr::{AbsResourceInstance, ProviderInstance, ResourceMode};
use terrane_diag::Diagnostic;
use terrane_state::{CheckResults, State};
use terrane_value::{Path, Str, Value};

use super::{
    Action, Deferred, InputValue, Inputs, Invocations, Mode, OutputChange, ResourceChange, Selection,
};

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
    /// Under `-minimal-refresh`, how many objects were taken from the state without being read.
    pub unread: Option<usize>,
    pub outputs: BTreeMap<Str, OutputChange>,
    pub deferred: Deferred,
    /// Those that planning had to configure with unknown values.
    pub unsettled_providers: Vec<ProviderInstance>,
    pub invocations: Invocations,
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
    pub invoke: usize,
}

impl Summary {
    /// The counts of several plans together.
    pub fn of_all<'p>(plans: impl IntoIterator<Item = &'p Plan>) -> Summary {
        let plans: Vec<_> = plans.into_iter().collect();
        let invoke = plans.iter().map(|plan| plan.invocations.all.len()).sum();
        Summary { invoke, ..Summary::of(plans.into_iter().flat_map(|plan| &plan.changes)) }
    }

    pub(crate) fn of<'c>(changes: impl IntoIterator<Item = &'c ResourceChange>) -> Summary {
        let mut summary = Summary::default();
        for change in changes.into_iter().filter(|it| it.address.resource.mode == ResourceMode::Managed) {
            summary.import += usize::from(change.importing.is_some());
            summary.add += usize::from(change.action.creates());
            summary.change += usize::from(change.action == Action::Update);
            summary.destroy += usize::from(change.destroys());
            summary.forget += usize::from(change.action.forgets());
        }
        summary
    }
}

impl Plan {
    pub fn summary(&self) -> Summary {
        Summary::of_all([self])
    }

    /// Whether there is something to approve.
    pub fn has_changes(&self) -> bool {
        let counts = |change: &ResourceChange| {
            change.action.is_change() || change.moved_from.is_some() || change.importing.is_some()
        };
        self.changes.iter().any(counts)
            || !self.invocations.all.is_empty()
            || self.outputs.values().any(|output| output.action.is_change())
            || (self.mode == Mode::RefreshOnly && !self.drift.is_empty())
    }

    /// Whether an apply would accept the plan, and have something to do.
    pub fn is_applyable(&self) -> bool {
        !self.errored && self.has_changes()
    }

    /// Whether the plan covers the whole configuration, or all of an `-invoke`, so that nothing is left to do.
    pub fn is_complete(&self) -> bool {
        let is_whole = matches!(self.selection, Selection::All) || self.invocations.requested.is_some();
        !self.errored && is_whole && self.deferred.is_empty()
    }

    /// Whether it changes anything, or leaves anything to a later round.
    pub fn leaves_work(&self) -> bool {
        self.has_changes() || !self.deferred.is_empty()
    }

    /// Whether an apply goes on with another round after it.
    pub fn needs_another_round(&self) -> bool {
        self.mode == Mode::Normal && !self.deferred.is_empty()
    }

    /// The error for a destroy that leaves objects in place, which a script must not take for a clean end.
    pub fn left_behind(&self) -> Option<Diagnostic> {
        let forgotten = self.changes.iter().filter(|it| self.mode == Mode::Destroy && it.action.forgets());
        let list: String = forgotten.map(|it| format!("\n  - {}", it.address)).collect();
        let detail = format!(
            "These were only removed from the state, because of destroy = false, and still exist:{list}"
        );
        (!list.is_empty()).then(|| Diagnostic::error("The destroy has left objects behind", detail))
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
