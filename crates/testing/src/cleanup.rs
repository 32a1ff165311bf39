//! Destroying what the runs of a file made.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Cleanup, Context, Interrupt, Mode, PlanOptions};

use crate::runner::Runner;
use crate::states::{Deployment, save};

impl Runner<'_> {
    pub(crate) fn clean_up(&self, deployment: Deployment<'_>) -> Cleanup {
        let mut errors = self.destroy(&deployment).err().unwrap_or_default();
        errors.retain(Diagnostic::is_error);
        let state = deployment.state.current();
        let left: Vec<String> = state
            .instances()
            .filter(|(address, _)| address.resource.is_managed())
            .map(|(it, _)| it.to_string())
            .collect();
        let saved = if left.is_empty() { None } else { errors.absorb(save(&state, self.root.environment())) };
        Cleanup { run: deployment.run, errors, left, saved }
    }

    fn destroy(&self, Deployment { state, stage, .. }: &Deployment<'_>) -> Result<(), Diagnostics> {
        // The first interrupt skips the remaining runs, but not this.
        let interrupt = Interrupt::new();
        let context = Context { interrupt: &interrupt, ..self.context(stage)? };
        let options =
            PlanOptions { mode: Mode::Destroy, inputs: stage.inputs.clone(), ..PlanOptions::default() };
        let (plan, diags) = terrane_engine::plan(&context, &state.current(), &options);
        let Some(plan) = plan.filter(|_| !diags.has_errors()) else { return Err(diags) };
        let (_, diags) = state.apply(&context, &plan, &stage.inputs);
        if diags.has_errors() {
            Err(diags)
        } else {
            plan.left_behind().map_or(Ok(()), |error| Err(error.into()))
        }
    }
}
