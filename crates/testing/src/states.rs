//! The states of one file. They stay in memory, unless objects would otherwise be lost.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_config::{Name, TestFile, TestRun};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Context, Inputs, Plan};
use terrane_environment::{EmergencyStop, Environment};
use terrane_root::{Host, Tone, ephemeral_inputs};
use terrane_state::{Intent, Sink, State, Update};

use crate::schedule::Turn;
use crate::stage::Stage;

/// By state key.
pub struct States<'a> {
    tracked: BTreeMap<&'a str, TrackedState>,
    last_applied: Mutex<BTreeMap<String, LastApplied<'a>>>,
}

type LastApplied<'a> = (Turn, Name, Arc<Stage<'a>>);

/// A state, with the last run that applied to it.
pub struct Deployment<'a> {
    pub state: TrackedState,
    pub run: Name,
    pub stage: Arc<Stage<'a>>,
}

impl<'a> States<'a> {
    pub fn new(file: &'a TestFile, host: &Host) -> States<'a> {
        let mut tracked = BTreeMap::new();
        for run in &file.runs {
            tracked.entry(&*run.state_key).or_insert_with(|| TrackedState::new(host));
        }
        States { tracked, last_applied: Mutex::default() }
    }

    /// `run` is one of the file's.
    pub fn of(&self, run: &TestRun) -> &TrackedState {
        &self.tracked[&*run.state_key]
    }

    /// Notes that `stage` is about to apply to the run's state, and so is the one to destroy it.
    pub fn entrust(&self, run: &TestRun, turn: Turn, stage: Arc<Stage<'a>>) {
        self.last_applied.lock().insert(run.state_key.clone(), (turn, run.name.clone(), stage));
    }

    /// The states that hold objects. The one applied last comes first, since it may rest on the others.
    pub fn into_deployments(mut self) -> Vec<Deployment<'a>> {
        let mut applied: Vec<_> = self.last_applied.into_inner().into_iter().collect();
        applied.sort_by_key(|(_, (turn, ..))| std::cmp::Reverse(*turn));
        let deployments = applied.into_iter().filter_map(|(key, (_, run, stage))| {
            Some(Deployment { state: self.tracked.remove(&*key)?, run, stage })
        });
        deployments.filter(|it| it.state.current().has_managed_resources()).collect()
    }
}

/// A state that follows each result of an apply, so that a second interrupt can save it.
pub struct TrackedState {
    shared: Arc<Mutex<State>>,
    _stop: EmergencyStop,
}

impl TrackedState {
    fn new(host: &Host) -> TrackedState {
        let shared = Arc::<Mutex<State>>::default();
        let (state, environment, frontend) =
            (shared.clone(), host.environment.clone(), host.frontend.clone());
        let stop = host.stops.add(move || {
            let state = state.lock();
            match state.has_managed_resources().then(|| save(&state, &environment)) {
                Some(Ok(name)) => frontend.announce(
                    Tone::Aside,
                    &format!("Objects of the test are left. Their state is in {name}."),
                ),
                Some(Err(error)) => frontend.alert(error),
                None => {}
            }
            // No apply may get past what was saved.
            std::mem::forget(state);
        });
        TrackedState { shared, _stop: stop }
    }

    pub fn current(&self) -> State {
        self.shared.lock().clone()
    }

    pub fn apply(&self, context: &Context<'_>, plan: &Plan, inputs: &Inputs) -> (State, Diagnostics) {
        let (state, diags) =
            terrane_engine::apply(context, plan, &ephemeral_inputs(plan, inputs.clone()), self);
        *self.shared.lock() = state.clone();
        (state, diags)
    }
}

impl Sink for TrackedState {
    fn barrier(&self) -> Result<(), Diagnostic> {
        drop(self.shared.lock());
        Ok(())
    }

    fn begin(&self, start: &State) -> Result<(), Diagnostic> {
        *self.shared.lock() = start.clone();
        Ok(())
    }

    fn intent(&self, _: Intent<'_>) -> Result<(), Diagnostic> {
        self.barrier()
    }

    fn record(&self, updates: Vec<Update>) -> Result<(), Diagnostic> {
        let mut state = self.shared.lock();
        updates.iter().for_each(|update| state.apply(update));
        Ok(())
    }
}

/// Writes a state that still holds objects, and never over an earlier one. Gives the file's name.
pub fn save(state: &State, environment: &Environment) -> Result<String, Diagnostic> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(environment.resolve("."))?;
        file.write_all(&state.encode())?;
        let numbered = (2..).map(|number| format!("errored_test.{number}.tfstate"));
        let mut names = std::iter::once("errored_test.tfstate".to_owned()).chain(numbered);
        let name = names
            .find(|name| std::fs::symlink_metadata(environment.resolve(name)).is_err())
            .unwrap_or_default();
        file.persist_noclobber(environment.resolve(&name))?;
        std::io::Result::Ok(name)
    };
    write().map_err(|error| Diagnostic::error("Cannot save the state of the test", error.to_string()))
}
