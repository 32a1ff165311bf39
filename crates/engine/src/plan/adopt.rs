//! The `import` command.

use terrane_addr::Target;
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_state::State;

use super::imports::undeclared_target;
use super::planner::{Planner, Purpose};
use super::{Moved, Setting};
use crate::walk::Phase;
use crate::{Context, ImportGuard, ImportRequest, Mode, PlanOptions, Selection};

/// Gives `state` with the object adopted, unless that fails or the guard refuses it.
pub fn import(context: &Context<'_>, state: &State, request: &ImportRequest) -> (Option<State>, Diagnostics) {
    let mut diagnostics: Diagnostics = target_fault(context, state, request).into_iter().collect();
    if diagnostics.has_errors() {
        return (None, diagnostics);
    }
    let adopted = Setting::prepare(context, state, &request.inputs, &mut diagnostics).and_then(|setting| {
        let adopted = setting.adopt(state, request, &mut diagnostics)?;
        if request.guard != ImportGuard::Off {
            setting.judge_adoption(&adopted, request, &mut diagnostics);
        }
        Some(adopted)
    });
    diagnostics.remove_repeats();
    (adopted.filter(|_| !diagnostics.has_errors()), diagnostics)
}

fn target_fault(context: &Context<'_>, state: &State, request: &ImportRequest) -> Option<Diagnostic> {
    let address = &request.address;
    if !address.resource.is_managed() {
        return Some(Diagnostic::error(
            "Invalid import target",
            format!("{address} is not a managed resource."),
        ));
    }
    if context.config.resource(&address.config()).is_none() {
        let declared = context.config.walk().flat_map(|config| {
            config.module.resources.keys().map(|resource| resource.in_module(&config.path).to_string())
        });
        let hint = did_you_mean(&address.config().to_string(), declared);
        return Some(
            undeclared_target(address).hint(hint.unwrap_or_else(|| "Add its resource block first.".into())),
        );
    }
    state.object(address, None).map(|_| {
        Diagnostic::error(
            "Resource already managed",
            format!("{address} is already managed: the state has an object there."),
        )
        .hint("To import another object in its place, first remove it with \"terrane state rm\".")
    })
}

impl Setting<'_> {
    fn adopt(&self, state: &State, request: &ImportRequest, diagnostics: &mut Diagnostics) -> Option<State> {
        let inputs = request.inputs.clone();
        let options =
            PlanOptions { mode: Mode::RefreshOnly, skip_refresh: true, inputs, ..PlanOptions::default() };
        let unmoved = Moved { state: state.clone(), ..Moved::default() };
        let planner = Planner::new(self, &unmoved, &options, Purpose::Import(request), Phase::Explore);
        let adopted = planner.complete(None, diagnostics).prior_state;
        if !diagnostics.has_errors() && adopted.object(&request.address, None).is_none() {
            let detail = format!(
                "The instances of {} depend on values that are not known yet, so {} cannot be told to be one.",
                request.address.config(),
                request.address
            );
            let error = Diagnostic::error("Import target is not known yet", detail);
            diagnostics.push(error.hint("First import or create what its count or for_each depends on."));
        }
        (!diagnostics.has_errors()).then_some(adopted)
    }

    fn judge_adoption(&self, adopted: &State, request: &ImportRequest, diagnostics: &mut Diagnostics) {
        let options = PlanOptions {
            inputs: request.inputs.clone(),
            selection: Selection::Only(vec![Target::Instance(request.address.clone())]),
            import_guard: request.guard,
            ..PlanOptions::default()
        };
        let (_, moved) = self.apply_moves(adopted, &mut Diagnostics::new());
        let planner = Planner::new(self, &moved, &options, Purpose::Guard(&request.address), Phase::Explore);
        let plan = planner.complete(None, diagnostics);
        let is_refused = planner.has_refused.into_inner();
        if let Some(change) = plan.change(&request.address) {
            diagnostics.extend(self.guard_command(change, &moved, &options));
        } else if !is_refused {
            let detail = format!(
                "{} could not be planned, so it is not known whether it would survive.",
                request.address
            );
            let error = Diagnostic::error("Import refused: the object could not be planned", detail);
            diagnostics.push(error.hint("Nothing was imported. Mend the errors, or import with -force."));
        }
    }
}
