//! The `assert` blocks of a run.

use terrane_config::Condition;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Inputs, Values};
use terrane_lang::{Evaluator, FunctionContext, ProviderCall, ProviderFunction, Scope};
use terrane_syntax::Traversal;
use terrane_value::{Marks, Type, Value};

use super::Status;
use super::stage::Stage;

/// The root module's names, with its outputs and the test's own variables.
struct AssertionScope<'a> {
    module: &'a dyn Scope,
    outputs: Value,
    variables: &'a Inputs,
}

impl Scope for AssertionScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match (&*traversal.root, traversal.attr(0).and_then(|name| self.variables.get(name))) {
            ("output", _) => Ok((self.outputs.clone(), 0)),
            ("var", Some(input)) => Ok((input.value.clone(), 1)),
            _ => self.module.resolve(traversal),
        }
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.module.provider_function(call)
    }
}

/// Every declared output. What is not stored is null, and in the reference so is what a plan does not know.
pub fn outputs(stage: &Stage, values: Values<'_>) -> Value {
    Value::object(stage.config.module.outputs.iter().map(|(name, output)| {
        let value = match values {
            Values::State(state) => state.outputs.get(name).map(|stored| &stored.value),
            Values::Plan(plan) => plan.outputs.get(name).map(|change| &change.after),
        };
        let marks = if output.sensitive { Marks::SENSITIVE } else { Marks::NONE };
        (name.clone(), value.map_or(Value::null(Type::Dynamic), Value::unknown_as_null).with_marks(marks))
    }))
}

pub fn judge(
    asserts: &[Condition],
    stage: &Stage,
    values: Values<'_>,
    module: &dyn Scope,
) -> (Status, Diagnostics) {
    let scope = AssertionScope { module, outputs: outputs(stage, values), variables: &stage.other_inputs };
    let functions =
        FunctionContext { pure_only: matches!(values, Values::Plan(_)), ..stage.functions.clone() };
    let evaluator = Evaluator::new(&scope, &functions);
    let (mut status, mut diags) = (Status::Pass, Diagnostics::new());
    for assert in asserts {
        let verdict = match diags.absorb(failure_of(assert, &evaluator)) {
            None => Status::Error,
            Some(None) => Status::Pass,
            Some(Some(failure)) => {
                diags.push(failure);
                Status::Fail
            }
        };
        status = status.max(verdict);
    }
    (status, diags)
}

fn failure_of(assert: &Condition, evaluator: &Evaluator<'_>) -> Result<Option<Diagnostic>, Diagnostics> {
    let holds = evaluator.eval_as(&assert.condition, &Type::Bool)?;
    let message = evaluator.eval_as(&assert.error_message, &Type::String)?;
    let explained = |summary: &str, detail: &str| {
        let mut error = Diagnostic::error(summary, detail).at(assert.condition.span);
        error.values = evaluator.explain(&assert.condition);
        error
    };
    let message = match message.as_str() {
        _ if message.is_marked() => "The message holds a sensitive or ephemeral value, so it is not shown.",
        Some(text) => text.trim(),
        None => "The message is null or not known yet.",
    };
    match holds.as_bool() {
        Some(holds) => Ok((!holds).then(|| explained("Test assertion failed", message))),
        None if holds.is_null() => Err(explained("Invalid condition run", "The condition is null.").into()),
        None => Err(explained(
            "Unknown condition run",
            "The condition depends on values that a plan does not know.",
        )
        .hint("Use command = apply, or give the values with a mock or an override.")
        .into()),
    }
}
