//! How the commands that plan and apply show their progress and their results.

mod flags;
mod roots;

use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Kind};
use terrane_engine::{Event, Inputs, Mode, Observer, Plan, PlannedRoot};
use terrane_root::{Frontend, LockedRoot, Root};
use terrane_state::State;
use terrane_store::LockPurpose;
use terrane_view::review::{Review, unfinished};
use terrane_view::{EventStream, Paint, Progress, Style, human};

pub use flags::{GuardFlag, PlanFlags, RunFlags};

use crate::Cli;
use flags::Deprecation;

pub struct Run<'a> {
    pub cli: &'a Cli,
    flags: &'a RunFlags,
    progress: Reporter<'a>,
}

/// Under `-json-into` there are both.
struct Reporter<'a> {
    text: Option<Arc<Progress>>,
    events: Option<&'a EventStream>,
}

impl Observer for Reporter<'_> {
    fn observe(&self, event: Event<'_>) {
        self.text.iter().for_each(|progress| progress.observe(event));
        self.events.iter().for_each(|events| events.observe(event));
    }

    fn observe_in(&self, root: &str, event: Event<'_>) {
        self.text.iter().for_each(|progress| progress.observe_in(root, event));
        self.events.iter().for_each(|events| events.observe_in(root, event));
    }
}

impl<'a> Run<'a> {
    pub fn begin(flags: &'a RunFlags, cli: &'a Cli) -> Self {
        cli.ui.warn_on_stdout();
        cli.ui.allow_input(flags.input.may_ask);
        let text = (!flags.json).then(|| cli.ui.progress(flags.concise));
        Run { cli, flags, progress: Reporter { text, events: cli.ui.start_events(flags.json) } }
    }

    pub fn root(&self) -> Result<Root, Diagnostics> {
        let RunFlags { variables, lock, parallelism, state, .. } = self.flags;
        let root = self.cli.root(variables)?.with_locking(lock.options());
        Ok(root.with_state_files(state.files()).with_parallelism(parallelism.count()))
    }

    /// Only a destroy or a refresh can do without configuration.
    pub fn lock<'r>(
        &'r self,
        root: &'r Root,
        purpose: LockPurpose,
        needs_files: bool,
    ) -> Result<LockedRoot<'r>, Diagnostics> {
        if needs_files { root.require_files() } else { root.root_module().map(drop) }?;
        Ok(self.observed(root.lock(purpose)?))
    }

    pub fn observer(&self) -> &dyn Observer {
        &self.progress
    }

    pub fn observed<'r>(&'r self, mut locked: LockedRoot<'r>) -> LockedRoot<'r> {
        locked.observer = &self.progress;
        locked
    }

    /// Ends one call of the engine: clears the progress lines, keeps the warnings and returns the errors.
    pub fn settle(&self, root: &Root, mut diags: Diagnostics) -> Result<(), Diagnostics> {
        self.cli.ui.events().inspect(|events| events.finish());
        if let Some(progress) = &self.progress.text {
            progress.finish();
        }
        diags.retain(|diagnostic| self.is_wanted(diagnostic, root));
        root.host().check(diags)
    }

    /// The same, for a call that gives a result unless it fails.
    pub fn accept<T>(
        &self,
        root: &Root,
        (result, diags): (Option<T>, Diagnostics),
    ) -> Result<T, Diagnostics> {
        self.settle(root, diags)?;
        result.ok_or_else(Diagnostics::new)
    }

    fn is_wanted(&self, diagnostic: &Diagnostic, root: &Root) -> bool {
        let file = || diagnostic.span?.source.source();
        let is_installed =
            || file().is_some_and(|it| std::path::Path::new(&it.name).starts_with(&root.data_dir));
        match self.flags.deprecation {
            _ if diagnostic.is_error() || diagnostic.kind != Kind::Deprecation => true,
            Deprecation::All => true,
            Deprecation::Local => !is_installed(),
            Deprecation::None => false,
        }
    }

    /// A plan that failed part of the way is returned with its errors, so that it can be shown.
    pub fn settle_plan(
        &self,
        locked: &LockedRoot,
        (plan, diags): (Option<Plan>, Diagnostics),
        is_unattended: bool,
    ) -> Result<(Plan, Diagnostics), Diagnostics> {
        let diags = leave_checks_to_apply(diags, plan.as_ref().filter(|_| is_unattended).map(|it| it.mode));
        let errors = self.settle(locked.root(), diags).err().unwrap_or_default();
        let Some(plan) = plan else { return Err(errors) };
        let hint = errors.is_empty().then(|| terrane_refactor::rename_hint(&plan, &locked.providers));
        hint.into_iter().flatten().for_each(|hint| self.cli.ui.warn(hint));
        Ok((plan, errors))
    }

    /// Shows the plan, then the warnings. Fails with `errors`, if there are any.
    pub fn show_plan(
        &self,
        locked: &LockedRoot,
        plan: &Plan,
        errors: Diagnostics,
    ) -> Result<(), Diagnostics> {
        let ui = &self.cli.ui;
        ui.events().filter(|_| !plan.errored || plan.has_changes()).inspect(|events| events.plan(plan));
        if ui.shows_text() && !self.show_digest(|| Ok(vec![locked.planned(plan)?]))? {
            ui.print(human::plan(plan, &locked.providers, self.style())?);
        }
        self.cli.host.check(errors)?;
        ui.report(Diagnostics::new());
        Ok(())
    }

    /// Whether `-digest` asks for it.
    pub fn show_digest<'p>(
        &self,
        roots: impl FnOnce() -> Result<Vec<PlannedRoot<'p>>, Diagnostics>,
    ) -> Result<bool, Diagnostics> {
        if self.flags.digest {
            self.cli.ui.print(Review::new(&roots()?, self.flags.show_sensitive)?.text(self.style()));
        }
        Ok(self.flags.digest)
    }

    /// Has an apply that failed end with what it did and did not do, and then with `more`.
    fn sum_up(&self, plans: &[(Option<&str>, &Plan)], errors: &Diagnostics, more: &str) {
        let lines =
            |progress: &Progress| unfinished(plans, &progress.take_results(), errors, self.style()) + more;
        self.cli.ui.last_lines.get_or_init(|| self.progress.text.as_deref().map(lines).unwrap_or_default());
    }

    /// Applies, stores whatever was done, and unlocks.
    pub fn apply(
        &self,
        mut locked: LockedRoot,
        plan: &Plan,
        ephemeral: &Inputs,
    ) -> Result<State, Diagnostics> {
        let state = self.apply_round(&mut locked, plan, ephemeral)?;
        crate::abandon(locked.close()?);
        Ok(state)
    }

    pub fn apply_round(
        &self,
        locked: &mut LockedRoot,
        plan: &Plan,
        ephemeral: &Inputs,
    ) -> Result<State, Diagnostics> {
        self.accept(locked.root(), locked.apply(plan, ephemeral))
            .inspect_err(|it| self.sum_up(&[(None, plan)], it, ""))
    }

    pub fn show_applied(&self, destroy: bool) {
        let ui = &self.cli.ui;
        ui.report(Diagnostics::new());
        ui.events().inspect(|events| events.applied(events.tally(), destroy));
        self.progress.text.iter().for_each(|it| ui.print(human::applied(it.tally(), destroy, ui.style())));
    }

    /// The end of a round that another follows.
    pub fn show_round(&self, number: usize) {
        self.cli.ui.report(Diagnostics::new());
        self.cli.ui.say_in(Paint::Success, &format!("\nRound {number} is stored. Planning what waited.\n"));
    }

    /// What an applied plan has left to a later run.
    pub fn show_remaining(&self, plan: &Plan) {
        let ui = &self.cli.ui;
        ui.events().inspect(|events| events.deferred(plan));
        if ui.shows_text() && !plan.deferred.is_empty() {
            let list = human::waiting(&plan.deferred, self.style());
            ui.print(format!("\n{list}Plan again with -allow-deferral to go on.\n"));
        }
    }

    pub fn show_outputs(&self, state: &State) {
        let ui = &self.cli.ui;
        ui.events().inspect(|events| events.outputs(state));
        if ui.shows_text() && !state.outputs.is_empty() {
            let title = ui.style().paint(Paint::Success, "Outputs:");
            ui.print(format!("\n{title}\n\n{}", human::outputs(state, self.style())));
        }
    }

    fn style(&self) -> Style {
        Style { show_sensitive: self.flags.show_sensitive, ..self.cli.ui.style() }
    }
}

/// If nobody is asked about a plan, its apply follows, judges each check again, and may have mended it.
fn leave_checks_to_apply(mut diags: Diagnostics, unattended: Option<Mode>) -> Diagnostics {
    if unattended == Some(Mode::Normal) && !diags.has_errors() {
        diags.retain(|diagnostic| diagnostic.kind != Kind::FailedCheck);
    }
    diags
}
