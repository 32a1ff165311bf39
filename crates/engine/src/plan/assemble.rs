//! Turning a finished walk into a plan.

use std::time::SystemTime;

use terrane_diag::Diagnostics;
use terrane_state::CheckResults;

use super::Setting;
use super::draft::Entries;
use super::planning::Planning;
use crate::moves::Moves;
use crate::order::order_faults;
use crate::{Deferred, Invocations, Plan, PlanOptions};

impl Planning<'_> {
    /// Checks what only the whole walk can tell, and gives the plan.
    pub(super) fn finish(
        &self,
        setting: &Setting<'_>,
        options: &PlanOptions<'_>,
        moves: Option<&Moves>,
        diagnostics: &mut Diagnostics,
    ) -> Plan {
        let (mut entries, is_shown) = (self.draft.take(), self.policy.is_shown);
        let _ = self.walk.report.add_all(std::mem::take(&mut entries.lost_imports));
        let deferred = self.take_deferred(&mut entries);
        let invocations = self.invocations(&entries.changes);
        let is_sound = !self.walk.report.has_errors();
        diagnostics.extend(self.walk.finish());
        let is_whole = is_shown && !self.walk.is_partial() && deferred.changes.is_empty();
        // After an error not all instances are known, so sound moves would be blamed.
        let moves = moves.filter(|_| is_sound);
        let (mut plan, faults) = self.walk.context.side_by_side(
            moves.is_some_and(Moves::are_many),
            || self.assemble(entries, deferred, invocations, options),
            || {
                let mut faults = Diagnostics::new();
                let Some(moves) = moves else { return faults };
                moves.validate(&self.walk, &mut faults);
                if is_whole {
                    self.moved.results.warn_of_undeclared(&self.walk, &setting.removals, &mut faults);
                }
                faults
            },
        );
        diagnostics.extend(faults);
        if is_sound && is_shown {
            diagnostics.extend(self.note_on_outputs(&plan));
        }
        if !diagnostics.has_errors() && is_shown {
            diagnostics.extend(self.unmatched_addresses(options, &plan));
            diagnostics.extend(order_faults(self.walk.graph, &plan));
        }
        plan.errored = diagnostics.has_errors();
        if plan.errored && self.walk.budget.is_much_used() {
            // What was planned up to the limit would bury the error.
            plan.changes.clear();
            plan.outputs.clear();
        }
        plan
    }

    fn assemble(
        &self,
        mut entries: Entries,
        deferred: Deferred,
        invocations: Invocations,
        options: &PlanOptions<'_>,
    ) -> Plan {
        for changes in [&mut entries.changes, &mut entries.drift] {
            changes.sort_unstable_by(|a, b| (&a.address, a.deposed).cmp(&(&b.address, b.deposed)));
        }
        let mut prior_state = self.prior_state(entries.updates, &entries.changes);
        let outputs = self.output_changes(&mut prior_state);
        let declared = &self.walk.context.config.module.variables;
        let (ephemeral, lasting): (Vec<_>, Vec<_>) =
            options.inputs.iter().partition(|(name, _)| declared.get(*name).is_some_and(|it| it.ephemeral));
        Plan {
            mode: options.mode,
            variables: lasting.into_iter().map(|(name, input)| (name.clone(), input.value.clone())).collect(),
            ephemeral_variables: ephemeral.into_iter().map(|(name, _)| name.clone()).collect(),
            selection: options.selection.clone(),
            relevant_attributes: self.relevant_attributes(&entries.changes, &outputs, &prior_state),
            files: self.walk.files.used_by(self.walk.graph, &entries.changes, &invocations, &outputs),
            changes: entries.changes,
            drift: entries.drift,
            unread: self.policy.reads_only_changed.then_some(entries.unread),
            outputs,
            deferred,
            unsettled_providers: self.walk.unsettled_providers(),
            invocations,
            checks: self.walk.check_results(&CheckResults::new()),
            prior_state,
            timestamp: self.walk.functions.plan_timestamp.unwrap_or(SystemTime::UNIX_EPOCH),
            errored: false,
        }
    }
}
