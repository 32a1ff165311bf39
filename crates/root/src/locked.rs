//! A root whose state is locked: planning, applying and importing.

use std::path::Path;
use std::sync::Arc;

use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Context, ImportRequest, Inputs, Mode, Observer, Plan, PlanOptions, Selection, Silent};
use terrane_environment::threads;
use terrane_provider::Factories;
use terrane_state::State;
use terrane_store::{Coverage, LockPurpose};

use crate::estate::{InRoot, Neighbourhood};
use crate::{Held, Root, Storage, failure, spawn_evaluator};

/// Dropping it unlocks the state too, but [`LockedRoot::close`] says whether that worked.
pub struct LockedRoot<'a> {
    pub config: Config,
    pub providers: Factories,
    /// Told of each step. By default nobody is.
    pub observer: &'a dyn Observer,
    root: &'a Root,
    pub(crate) storage: Storage,
    pub(crate) held: Held,
    /// What the last apply under this lock has stored.
    applied: Option<State>,
    /// Present in a run over several roots.
    pub(crate) neighbourhood: Option<Arc<Neighbourhood>>,
}

impl Root {
    /// Loads the configuration, and locks and reads the state. `purpose` is what others are told.
    pub fn lock(&self, purpose: LockPurpose) -> Result<LockedRoot<'_>, Diagnostics> {
        self.lock_with_config_at(Path::new("."), purpose)
    }

    /// The same, with the configuration of another folder.
    pub fn lock_with_config_at(
        &self,
        dir: &Path,
        purpose: LockPurpose,
    ) -> Result<LockedRoot<'_>, Diagnostics> {
        LockedRoot::new(self, self.storage()?, purpose, || {
            self.config_at(dir, &mut self.installed_modules()?)
        })
    }

    /// An ordinary plan of an empty folder would destroy everything, and is nearly always a slip.
    pub fn require_files(&self) -> Result<(), Diagnostics> {
        if !self.root_module()?.files.is_empty() {
            return Ok(());
        }
        let error = Diagnostic::error("No configuration files", "This folder has no .tf or .tofu files.");
        Err(error.hint("To destroy everything in the state, use -destroy.").into())
    }
}

impl<'a> LockedRoot<'a> {
    /// Locks and reads the state while `config` runs and the providers start.
    pub(crate) fn new(
        root: &'a Root,
        storage: Storage,
        purpose: LockPurpose,
        config: impl FnOnce() -> Result<Config, Diagnostics>,
    ) -> Result<Self, Diagnostics> {
        crate::backend::check_runs_here(&storage.store)?;
        let locker = root.locker();
        let ((providers, config), held) = threads::scope(|scope| {
            let held = spawn_evaluator(scope, || locker.hold(&storage.store, purpose))?;
            let configured = config().and_then(|config| Ok((root.start_providers(&config)?, config)));
            if configured.is_err() {
                locker.give_up();
            }
            let held = held.finish();
            Ok::<_, Diagnostics>((configured?, held?))
        })?;
        Ok(LockedRoot {
            config,
            providers,
            observer: &Silent,
            root,
            storage,
            held,
            applied: None,
            neighbourhood: None,
        })
    }

    pub fn root(&self) -> &'a Root {
        self.root
    }

    /// As it was read, or as the last apply left it.
    pub fn state(&self) -> &State {
        self.applied.as_ref().unwrap_or_else(|| self.held.state())
    }

    pub(crate) fn has_state(&self) -> bool {
        self.applied.is_some() || self.held.exists()
    }

    /// The values of the root variables, asking for those that are missing.
    pub fn inputs(&self) -> Result<Inputs, Diagnostics> {
        self.root.inputs(&self.config)
    }

    /// The values that a saved plan does not hold.
    pub fn inputs_for_saved(&self, plan: &Plan) -> Result<Inputs, Diagnostics> {
        self.root.variables()?.inputs_for_saved(&self.config.module, plan, self.root.host())
    }

    /// Calls the engine, unless there is no context for it.
    pub(crate) fn call<T>(
        &self,
        work: impl FnOnce(&Context<'_>) -> (Option<T>, Diagnostics),
    ) -> (Option<T>, Diagnostics) {
        match (self.root.context(&self.config, &self.providers), &self.neighbourhood) {
            (Ok(context), None) => work(&Context { observer: self.observer, ..context }),
            (Ok(context), Some(neighbourhood)) => {
                let observer = &InRoot { root: neighbourhood, observer: self.observer };
                let result = work(&Context { observer, neighbours: Some(&**neighbourhood), ..context });
                // Other roots come next, and the processes of all would not fit into memory.
                self.providers.iter().for_each(|(_, factory)| factory.rest());
                result
            }
            (Err(errors), _) => (None, errors),
        }
    }

    /// A plan that failed part of the way comes with its errors, so that it can be shown.
    pub fn plan(&self, options: &PlanOptions<'_>) -> (Option<Plan>, Diagnostics) {
        self.root.environment().log(format_args!("planning in mode {:?}", options.mode));
        self.call(|context| terrane_engine::plan(context, self.state(), options))
    }

    /// The plan of the `refresh` command.
    pub fn refresh(&self, options: &PlanOptions<'_>) -> (Option<Plan>, Diagnostics) {
        self.call(|context| terrane_engine::refresh(context, self.state(), options))
    }

    /// Reads again what the plan read, and fails if any of it has changed.
    pub fn verify(&self, plan: &Plan, ephemeral: &Inputs) -> Diagnostics {
        self.call(|context| (Some(()), terrane_engine::verify(context, plan, ephemeral))).1
    }

    /// Applies, and stores whatever was done. There is no state if nothing was begun.
    pub fn apply(&mut self, plan: &Plan, ephemeral: &Inputs) -> (Option<State>, Diagnostics) {
        if self.root.host().interrupt.is_requested() {
            return (None, failure("Interrupted", "Nothing was applied."));
        }
        self.root.environment().log(format_args!("applying {:?}", plan.summary()));
        self.held.expect_creates(
            plan.changes.iter().filter(|it| it.action.creates()).map(|it| it.address.clone()),
        );
        let (state, diags) = self.call(|context| {
            let (state, mut diags) = terrane_engine::apply(context, plan, ephemeral, &*self.held);
            let coverage = if diags.has_errors() { Coverage::Failed } else { coverage(plan) };
            diags.extend(self.held.finish(&state, coverage));
            (Some(state), diags)
        });
        self.applied = Some(self.held.stored_state());
        (state, diags)
    }

    /// Adopts one object, and stores the state unless there are errors.
    pub fn import(&mut self, request: &ImportRequest) -> Diagnostics {
        let (state, mut diags) = self.call(|context| terrane_engine::import(context, self.state(), request));
        match state {
            _ if diags.has_errors() => {}
            Some(state) => _ = diags.absorb(self.held.save(&state)),
            None => diags.extend(failure("Import stopped", "The import ended without a result.")),
        }
        diags
    }

    /// Unlocks the state. The configuration is handed back, since freeing a large one takes time.
    pub fn close(self) -> Result<Config, Diagnostics> {
        self.held.release()?;
        Ok(self.config)
    }
}

fn coverage(plan: &Plan) -> Coverage {
    match (&plan.selection, plan.mode) {
        // What an interrupted run did to an object that was not read is still open.
        _ if plan.unread.is_some_and(|count| count > 0) => Coverage::Part,
        _ if !plan.deferred.is_empty() => Coverage::Part,
        (Selection::All, Mode::RefreshOnly) => Coverage::Refresh,
        (Selection::All, Mode::Normal | Mode::Destroy) => Coverage::Whole,
        _ => Coverage::Part,
    }
}

/// Fails if applied plans were destroys that have only forgotten some objects, unless that `is_accepted`.
pub fn nothing_left<'p>(
    plans: impl IntoIterator<Item = &'p Plan>,
    is_accepted: bool,
) -> Result<(), Diagnostics> {
    let errors = plans.into_iter().filter_map(Plan::left_behind).filter(|_| !is_accepted);
    let errors: Diagnostics =
        errors.map(|it| it.hint("To accept this, use -suppress-forget-errors.")).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// The inputs that no plan holds, so that apply must be given them again.
pub fn ephemeral_inputs(plan: &Plan, mut inputs: Inputs) -> Inputs {
    inputs.retain(|name, _| plan.ephemeral_variables.contains(name));
    inputs
}
