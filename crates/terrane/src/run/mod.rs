//! How the commands that plan and apply show their progress and their results.

mod flags;

use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Kind};
use terrane_engine::{Inputs, Observer, Plan, PlanOptions};
use terrane_root::{Frontend, LockedRoot, Root};
use terrane_state::State;
use terrane_store::LockPurpose;
use terrane_view::{EventStream, Paint, Progress, Style, human};

pub use flags::{GuardFlag, PlanFlags, RunFlags};

use crate::Cli;
use flags::Deprecation;

pub struct Run<'a> {
    pub cli: &'a Cli,
    flags: &'a RunFlags,
    progress: Reporter<'a>,
}

enum Reporter<'a> {
    Human(Arc<Progress>),
    Json(&'a EventStream),
}

impl<'a> Run<'a> {
    pub fn begin(flags: &'a RunFlags, cli: &'a Cli) -> Self {
        cli.ui.warn_on_stdout();
        cli.ui.allow_input(flags.input.may_ask);
        let progress = match flags.json {
            true => Reporter::Json(cli.ui.start_events()),
            false => Reporter::Human(cli.ui.progress(flags.concise)),
        };
        Run { cli, flags, progress }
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
        if needs_files {
            root.require_files()?;
        }
        root.root_module()?;
        Ok(self.observed(root.lock(purpose)?))
    }

    pub fn observed<'r>(&'r self, mut locked: LockedRoot<'r>) -> LockedRoot<'r> {
        locked.observer = match &self.progress {
            Reporter::Human(progress) => &**progress as &dyn Observer,
            Reporter::Json(events) => *events,
        };
        locked
    }

    /// Ends one call of the engine: clears the progress lines, keeps the warnings and returns the errors.
    pub fn settle(&self, root: &Root, mut diags: Diagnostics) -> Result<(), Diagnostics> {
        if let Reporter::Human(progress) = &self.progress {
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
    pub fn plan(
        &self,
        locked: &LockedRoot,
        options: &PlanOptions<'_>,
    ) -> Result<(Plan, Diagnostics), Diagnostics> {
        self.settle_plan(locked, locked.plan(options))
    }

    /// The same, for a plan that nobody is asked about. Its apply judges each check again, and may have mended it.
    pub fn plan_unattended(
        &self,
        locked: &LockedRoot,
        options: &PlanOptions<'_>,
    ) -> Result<(Plan, Diagnostics), Diagnostics> {
        let (plan, mut diags) = locked.plan(options);
        if options.mode == terrane_engine::Mode::Normal && !diags.has_errors() {
            diags.retain(|diagnostic| diagnostic.kind != Kind::FailedCheck);
        }
        self.settle_plan(locked, (plan, diags))
    }

    fn settle_plan(
        &self,
        locked: &LockedRoot,
        (plan, diags): (Option<Plan>, Diagnostics),
    ) -> Result<(Plan, Diagnostics), Diagnostics> {
        let errors = self.settle(locked.root(), diags).err().unwrap_or_default();
        match plan {
            Some(plan) => Ok((plan, errors)),
            None => Err(errors),
        }
    }

    /// Shows the plan, then the warnings. Fails with `errors`, if there are any.
    pub fn show_plan(
        &self,
        locked: &LockedRoot,
        plan: &Plan,
        errors: Diagnostics,
    ) -> Result<(), Diagnostics> {
        let ui = &self.cli.ui;
        match &self.progress {
            Reporter::Json(_) if plan.errored && !plan.has_changes() => {}
            Reporter::Json(events) => events.plan(plan),
            Reporter::Human(_) => ui.print(human::plan(plan, &locked.providers, self.style())?),
        }
        self.cli.host.check(errors)?;
        terrane_refactor::rename_hint(plan, &locked.providers).into_iter().for_each(|hint| ui.warn(hint));
        ui.report(Diagnostics::new());
        Ok(())
    }

    /// Applies, stores whatever was done, and unlocks.
    pub fn apply(
        &self,
        mut locked: LockedRoot,
        plan: &Plan,
        ephemeral: &Inputs,
    ) -> Result<State, Diagnostics> {
        let state = self.accept(locked.root(), locked.apply(plan, ephemeral))?;
        crate::abandon(locked.close()?);
        Ok(state)
    }

    pub fn show_applied(&self, destroy: bool) {
        let ui = &self.cli.ui;
        ui.report(Diagnostics::new());
        match &self.progress {
            Reporter::Json(events) => events.applied(events.tally(), destroy),
            Reporter::Human(progress) => ui.print(human::applied(progress.tally(), destroy, ui.style())),
        }
    }

    pub fn show_outputs(&self, state: &State) {
        let ui = &self.cli.ui;
        match &self.progress {
            Reporter::Json(events) => events.outputs(state),
            Reporter::Human(_) if state.outputs.is_empty() => {}
            Reporter::Human(_) => {
                let title = ui.style().paint(Paint::Success, "Outputs:");
                ui.print(format!("\n{title}\n\n{}", human::outputs(state, self.style())));
            }
        }
    }

    fn style(&self) -> Style {
        Style { show_sensitive: self.flags.show_sensitive, ..self.cli.ui.style() }
    }
}
