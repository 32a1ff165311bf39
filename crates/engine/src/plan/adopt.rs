//! The `import` command.

use terrane_addr::{AbsResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_state::State;

use super::imports::undeclared_target;
use super::planning::Planning;
use super::policy::Policy;
use super::{Moved, Setting};
use crate::moves::{Declared, Movable};
use crate::{Context, ImportGuard, ImportRequest, PlanOptions, Selection};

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

/// A move is skipped if its destination is taken, and the next plan would then destroy what was to move.
fn pending_move(
    address: &AbsResourceInstance,
    from: &AbsResourceInstance,
    to: &AbsResourceInstance,
) -> Diagnostic {
    let detail =
        format!("{from} has yet to move to {to}, which it could not do with an object at {address}.");
    Diagnostic::error("Import refused: it would block a move", detail).hint(
        "Nothing was imported. Store the moves first, with \"terrane apply -refresh-only\", or use an import block.",
    )
}

impl Setting<'_> {
    /// The moves are followed, but left for a plan to store.
    fn adopt(&self, state: &State, request: &ImportRequest, diagnostics: &mut Diagnostics) -> Option<State> {
        let address = &request.address;
        let (_, moved) = super::apply_moves(self.context.config, state, &mut Diagnostics::new());
        if let Some(from) = moved.results.moved.get(address) {
            diagnostics.push(pending_move(address, from, address));
            return None;
        }
        let mut adopted = self.fetch_into(&moved, request, diagnostics)?;
        if !moved.results.moved.is_empty() {
            let instance = adopted.instance(address)?.clone();
            adopted = State { outputs: adopted.outputs, ..state.clone() };
            adopted.set_object(address, None, &instance.provider, instance.current);
        }
        let (_, later) = super::apply_moves(self.context.config, &adopted, &mut Diagnostics::new());
        let is_blocked = |(to, from): &(_, _)| later.results.moved.get(*to) != Some(*from);
        if let Some((to, from)) = moved.results.moved.iter().find(is_blocked) {
            diagnostics.push(pending_move(address, from, to));
            return None;
        }
        Some(adopted)
    }

    /// Providers are configured from what is stored. Only if that does not give the target's key, what the target
    /// depends on is planned too, so that the command knows every key that a plan does.
    fn fetch_into(
        &self,
        moved: &Moved,
        request: &ImportRequest,
        diagnostics: &mut Diagnostics,
    ) -> Option<State> {
        let address = &request.address;
        let walk = |policy, selection| {
            let inputs = request.inputs.clone();
            let options = PlanOptions { selection, inputs, ..PlanOptions::default() };
            let planning = Planning::run(self, moved, &options, policy);
            let mut found = Diagnostics::new();
            let state = planning.finish(self, &options, None, &mut found).prior_state;
            (planning.walk.contains(&Movable::Instance(address.clone())), state, found)
        };
        let (is_declared, mut adopted, mut found) = walk(Policy::import(request), Selection::All);
        if !is_declared {
            (_, adopted, found) = walk(
                Policy::planned_import(request),
                Selection::Only(vec![Target::Instance(address.clone()).into()]),
            );
            adopted.outputs = moved.state.outputs.clone();
        }
        diagnostics.extend(found);
        if !diagnostics.has_errors() && adopted.object(address, None).is_none() {
            let detail = format!(
                "The instances of {} depend on values that are not known yet, so {address} cannot be told to be one.",
                address.config(),
            );
            let error = Diagnostic::error("Import target is not known yet", detail);
            diagnostics.push(error.hint("First import or create what its count or for_each depends on."));
        }
        (!diagnostics.has_errors()).then_some(adopted)
    }

    fn judge_adoption(&self, adopted: &State, request: &ImportRequest, diagnostics: &mut Diagnostics) {
        let options = PlanOptions {
            inputs: request.inputs.clone(),
            selection: Selection::Only(vec![Target::Instance(request.address.clone()).into()]),
            import_guard: request.guard,
            ..PlanOptions::default()
        };
        let (_, moved) = super::apply_moves(self.context.config, adopted, &mut Diagnostics::new());
        let planning = Planning::run(self, &moved, &options, Policy::guard(&request.address));
        let plan = planning.finish(self, &options, None, diagnostics);
        if let Some(change) = plan.change(&request.address) {
            diagnostics.extend(self.guard_command(change, &moved, &options));
        } else if !planning.draft.has_refused() {
            let detail = format!(
                "{} could not be planned, so it is not known whether it would survive.",
                request.address
            );
            let error = Diagnostic::error("Import refused: the object could not be planned", detail);
            diagnostics.push(error.hint("Nothing was imported. Mend the errors, or import with -force."));
        }
    }
}
