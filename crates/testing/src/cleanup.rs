//! Destroying what the runs of a file made.

use std::io::Write;

use terrane_config::TestFile;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Context, Interrupt, Mode, PlanOptions};
use terrane_environment::Environment;
use terrane_state::{Intent, Sink, State, Update};

use super::report::Reporter;
use super::runner::{Runner, apply};
use super::stage::Stage;

/// A state, with the last run that applied to it.
pub struct Deployment<'a> {
    pub state: State,
    pub stage: Stage<'a>,
    pub position: usize,
}

/// The states of tests stay in memory.
pub struct Unsaved;

impl Sink for Unsaved {
    fn barrier(&self) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn begin(&self, _: &State) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn intent(&self, _: Intent<'_>) -> Result<(), Diagnostic> {
        Ok(())
    }

    fn record(&self, _: Vec<Update>) -> Result<(), Diagnostic> {
        Ok(())
    }
}

impl Runner<'_> {
    pub(super) fn clean_up(&self, file: &TestFile, deployment: Deployment<'_>, reporter: &dyn Reporter) {
        let Deployment { mut state, stage, position } = deployment;
        if !state.has_managed_resources() {
            return;
        }
        let mut errors = self.destroy(&stage, &mut state).err().unwrap_or_default();
        errors.retain(Diagnostic::is_error);
        let left: Vec<String> = state
            .instances()
            .filter(|(address, _)| address.resource.is_managed())
            .map(|(it, _)| it.to_string())
            .collect();
        let saved = if left.is_empty() { None } else { errors.absorb(save(&state, self.root.environment())) };
        reporter.cleanup((&file.name, &file.runs[position].name), errors, &left, saved.as_deref());
    }

    fn destroy(&self, stage: &Stage, state: &mut State) -> Result<(), Diagnostics> {
        // The first interrupt skips the remaining runs, but not this.
        let interrupt = Interrupt::new();
        let context = Context { interrupt: &interrupt, ..self.context(stage)? };
        let options =
            PlanOptions { mode: Mode::Destroy, inputs: stage.inputs.clone(), ..PlanOptions::default() };
        let (plan, diags) = terrane_engine::plan(&context, state, &options);
        let Some(plan) = plan.filter(|_| !diags.has_errors()) else { return Err(diags) };
        let (left, diags) = apply(&context, &plan, stage);
        *state = left;
        if diags.has_errors() { Err(diags) } else { Ok(()) }
    }
}

/// Writes a state that still holds objects, and never over an earlier one. Gives the file's name.
fn save(state: &State, environment: &Environment) -> Result<String, Diagnostic> {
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
