//! Variables with `const = true`, whose values must be known and valid while the configuration is loaded.

use terrane_diag::{Diagnostic, Diagnostics, Kind};
use terrane_value::Value;

use crate::{Condition, EarlyScope, Module, ModuleCall, Variable};

/// Whether all of a module's are. `call` is absent for the root.
pub(super) fn check(
    module: &Module,
    scope: &EarlyScope,
    call: Option<&ModuleCall>,
    diags: &mut Diagnostics,
) -> bool {
    let before = diags.len();
    for variable in module.variables.values().filter(|variable| variable.constant == Some(true)) {
        match scope.variable(variable) {
            Ok(_) => {
                diags.extend(variable.validations.iter().filter_map(|rule| broken(rule, variable, scope)))
            }
            Err(errors) => diags.extend(errors.into_iter().map(|error| explained(error, variable, call))),
        }
    }
    diags.len() == before
}

/// The fault can lie several locals away, where nothing shows why a value is needed so early.
fn explained(error: Diagnostic, variable: &Variable, call: Option<&ModuleCall>) -> Diagnostic {
    let name = &variable.name;
    match call.map(|call| call.arguments.get(name)) {
        Some(Some(argument)) => error.label(argument.name_span, format!("var.{name} has const = true")),
        Some(None) => error,
        None => error.hint(format!("var.{name} has const = true, so init and validate need its value too.")),
    }
}

/// A rule that reads more than is known now is left to the plan.
fn broken(rule: &Condition, variable: &Variable, scope: &EarlyScope) -> Option<Diagnostic> {
    scope.eval(&rule.condition).ok().filter(|holds| holds.as_bool() == Some(false))?;
    let message = scope.eval(&rule.error_message).ok().filter(|message| !message.is_marked());
    let detail = match message.as_ref().and_then(Value::as_str) {
        Some(message) => message.trim().to_owned(),
        None => format!("The value of var.{} breaks this validation rule.", variable.name),
    };
    Some(
        Diagnostic::error("Invalid value for variable", detail)
            .of_kind(Kind::FailedCondition)
            .at(rule.condition.span),
    )
}
