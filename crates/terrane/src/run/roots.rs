//! The same steps for several roots.

use terrane_diag::Diagnostics;
use terrane_engine::{Plan, PlanOptions};
use terrane_root::{Frontend, LockedEstate, Root};
use terrane_view::human;
use terrane_view::review::placed;

use super::{Run, leave_checks_to_apply};

impl Run<'_> {
    /// Plans, saves with `save`, and shows the plans and then the warnings.
    pub fn plan_roots(
        &self,
        (top, locked): (&Root, &mut LockedEstate),
        options: &PlanOptions<'_>,
        is_unattended: bool,
        save: impl FnOnce(&LockedEstate) -> Result<(), Diagnostics>,
    ) -> Result<(), Diagnostics> {
        let diags = leave_checks_to_apply(locked.plan(options), is_unattended.then_some(options.mode));
        let (ui, plans) = (&self.cli.ui, locked.plans());
        let settled = self.settle(top, diags).and_then(|()| {
            terrane_refactor::move_hint(&plans).into_iter().for_each(|hint| ui.warn(hint));
            save(locked)
        });
        if settled.is_ok() || plans.iter().any(|root| root.plan.has_changes()) {
            ui.events().inspect(|events| events.roots(&plans));
            if ui.shows_text() && !self.show_digest(|| locked.planned())? {
                ui.print(human::roots(&plans, self.style())?);
            }
        }
        settled?;
        ui.report(Diagnostics::new());
        Ok(())
    }

    /// After a failure it says how far each root got.
    pub fn apply_roots(&self, top: &Root, locked: &mut LockedEstate) -> Result<(), Diagnostics> {
        let (fates, diags) = locked.apply();
        let (ui, fates) =
            (&self.cli.ui, Vec::from_iter(fates.into_iter().map(|(root, it)| (root, it.word()))));
        let settled = self.settle(top, diags);
        ui.events().inspect(|events| events.fates(&fates));
        let Err(errors) = settled else { return Ok(()) };
        self.sum_up(&placed(&locked.plans()), &errors, &human::fates(&fates, self.style()));
        Err(errors)
    }

    /// What waits, and the outputs, root by root.
    pub fn show_roots_applied(&self, locked: &LockedEstate, destroy: bool) {
        self.show_applied(destroy);
        for (root, (name, outputs)) in locked.plans().iter().zip(locked.outputs()) {
            let show = |plan: &Plan| (self.show_remaining(plan), self.show_outputs(&outputs));
            if !(outputs.outputs.is_empty() && root.plan.deferred.is_empty()) {
                let ui = &self.cli.ui;
                ui.shows_text().then(|| ui.print(format!("\n{}\n", human::root_title(name, self.style()))));
                ui.events()
                    .map_or_else(|| show(root.plan), |events| events.in_root(name, || show(root.plan)));
            }
        }
    }
}
