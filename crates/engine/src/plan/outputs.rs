//! The changes of the root outputs.

use std::collections::BTreeMap;

use terrane_diag::Diagnostic;
use terrane_state::{Output, State};
use terrane_value::{Str, Type, Value};

use super::planning::Planning;
use super::policy::Outputs;
use crate::graph::NodeId;
use crate::stored::stored_output;
use crate::walk::FIRST_FRAME;
use crate::{Action, OutputChange, Plan};

impl Planning<'_> {
    /// Also puts the values that are already known into `state`, as the reference does.
    pub(super) fn output_changes(&self, state: &mut State) -> BTreeMap<Str, OutputChange> {
        let (graph, earlier) = (self.walk.graph, &self.moved.state.outputs);
        let null = || Value::null(Type::Dynamic);
        let mut changes = BTreeMap::new();
        for (node, output) in
            graph.root_outputs().filter(|(node, _)| self.walk.deferrals.cause(*node).is_none())
        {
            let Some(after) = self.walk.value(node, FIRST_FRAME).map(|value| value.unmark_deep().0) else {
                continue;
            };
            let stored = earlier.get(&output.name);
            if self.is_left_alone(node, &after, stored.is_some()) {
                continue;
            }
            let before = stored.map_or_else(null, |stored| stored.value.clone());
            let action = match stored {
                _ if before.is_null() && after.is_null() => Action::NoOp,
                None => Action::Create,
                Some(it) if it.sensitive == output.sensitive && after.known_equals(&before) == Some(true) => {
                    Action::NoOp
                }
                Some(_) => Action::Update,
            };
            if after.is_wholly_known() {
                state.set_output(output.name.clone(), stored_output(output, &after));
            } else if self.policy.outputs == Outputs::UpdateKnown {
                state.set_output(
                    output.name.clone(),
                    Some(Output::new(after.unknown_as_null(), output.sensitive)),
                );
            }
            let sensitive = output.sensitive || stored.is_some_and(|stored| stored.sensitive);
            changes.insert(output.name.clone(), OutputChange { action, before, after, sensitive });
        }
        if self.walk.coverage.selected.is_all() {
            let declared = &self.walk.context.config.module.outputs;
            let is_gone = |name: &Str| self.policy.outputs == Outputs::Remove || !declared.contains_key(name);
            for (name, stored) in earlier.iter().filter(|(name, _)| is_gone(name)) {
                let (before, sensitive) = (stored.value.clone(), stored.sensitive);
                changes.insert(
                    name.clone(),
                    OutputChange { action: Action::Delete, before, after: null(), sensitive },
                );
            }
        }
        changes
    }

    pub(super) fn note_on_outputs(&self, plan: &Plan) -> Option<Diagnostic> {
        let left = self.walk.graph.root_outputs().filter(|(node, output)| {
            self.walk.value(*node, FIRST_FRAME).is_some()
                && !plan.outputs.contains_key(&output.name)
                && !plan.deferred.outputs.contains(&output.name)
        });
        let list: String = left.map(|(_, output)| format!("\n  - {}", output.name)).collect();
        let detail =
            format!("These cannot be worked out from what this run covers, so they stay as they are:{list}");
        let warning = Diagnostic::warning("Some outputs are not updated", detail);
        (!list.is_empty()).then(|| warning.hint("An apply of the whole configuration updates them."))
    }

    /// Whether an output is no business of this run, because of what it reads.
    fn is_left_alone(&self, node: NodeId, value: &Value, is_stored: bool) -> bool {
        if self.policy.outputs == Outputs::UpdateKnown {
            return is_stored && !value.is_wholly_known();
        }
        let may_be_completed = self.walk.policy.follows_configuration && value.is_known();
        self.walk.is_excused(node) && !value.is_wholly_known() && !may_be_completed
    }
}
