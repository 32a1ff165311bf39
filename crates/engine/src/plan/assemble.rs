//! Turning a finished walk into a plan.

use std::time::SystemTime;

use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::CheckResults;

use super::Setting;
use super::draft::Entries;
use super::planning::Planning;
use crate::moves::Moves;
use crate::order::order_faults;
use crate::{Plan, PlanOptions};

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
        let is_sound = !self.walk.report.has_errors();
        diagnostics.extend(self.walk.finish());
        // After an error not all instances are known, so sound moves would be blamed.
        if let Some(moves) = moves.filter(|_| is_sound) {
            moves.validate(&self.walk, diagnostics);
            if is_shown && !self.walk.is_partial() {
                self.moved.results.warn_of_undeclared(&self.walk, &setting.removals, diagnostics);
            }
        }
        let mut plan = self.assemble(entries, options);
        if is_sound && is_shown {
            diagnostics.extend(self.note_on_outputs(&plan));
        }
        if !diagnostics.has_errors() && is_shown {
            diagnostics.extend(unmatched_replacements(&options.replace, &plan));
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

    fn assemble(&self, mut entries: Entries, options: &PlanOptions<'_>) -> Plan {
        for changes in [&mut entries.changes, &mut entries.drift] {
            changes.sort_by(|a, b| (&a.address, a.deposed).cmp(&(&b.address, b.deposed)));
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
            files: self.walk.files.used_by(self.walk.graph, &entries.changes, &outputs),
            changes: entries.changes,
            drift: entries.drift,
            outputs,
            checks: self.walk.check_results(&CheckResults::new()),
            prior_state,
            timestamp: self.walk.functions.plan_timestamp.unwrap_or(SystemTime::UNIX_EPOCH),
            errored: false,
        }
    }
}

fn unmatched_replacements(replace: &[AbsResourceInstance], plan: &Plan) -> Diagnostics {
    let is_planned =
        |address: &AbsResourceInstance| plan.changes.binary_search_by(|it| it.address.cmp(address)).is_ok();
    let warnings = replace.iter().filter(|address| !is_planned(address)).map(|address| {
        let detail = format!("-replace={address} matches no instance in this plan, so it has no effect.");
        let sibling = plan.changes.iter().find(|it| it.address.abs_resource() == address.abs_resource());
        let hint = sibling.map(|it| format!("Name one instance, as in -replace='{}'.", it.address));
        Diagnostic::warning("Incompletely-matched force-replace resource instance", detail).maybe_hint(hint)
    });
    warnings.collect()
}
