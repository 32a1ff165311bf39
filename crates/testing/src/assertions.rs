//! The `assert` blocks of a run.

use terrane_config::Condition;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{TestStatus, Values};
use terrane_lang::{Evaluator, FunctionContext, ProviderCall, ProviderFunction, Scope};
use terrane_syntax::Traversal;
use terrane_value::{Marks, Type, Value};

use crate::stage::Stage;

const MAKE_KNOWN: &str = "Use command = apply, or give the values with a mock or an override.";

/// The root module's names, with its outputs, the earlier runs and the test's own variables.
struct AssertionScope<'a> {
    module: &'a dyn Scope,
    outputs: Value,
    stage: &'a Stage<'a>,
}

impl Scope for AssertionScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let Stage { config, scope, .. } = self.stage;
        match (&*traversal.root, traversal.attr(0)) {
            ("output", _) => Ok((self.outputs.clone(), 0)),
            ("run", _) => scope.resolve(traversal),
            ("var", Some(name)) if !config.module.variables.contains_key(name) => {
                scope.variable(name)?.map_or_else(|| self.module.resolve(traversal), |value| Ok((value, 1)))
            }
            _ => self.module.resolve(traversal),
        }
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.module.provider_function(call)
    }
}

/// Every declared output, with its marks and unknowns. What is not stored is null.
pub fn outputs(stage: &Stage, values: Values<'_>) -> Value {
    Value::object(stage.config.module.outputs.iter().map(|(name, output)| {
        let value = match values {
            Values::State(state) => state.outputs.get(name).map(|stored| &stored.value),
            Values::Plan(plan) => plan.outputs.get(name).map(|change| &change.after),
        };
        let marks = if output.sensitive { Marks::SENSITIVE } else { Marks::NONE };
        (name.clone(), value.cloned().unwrap_or(Value::null(Type::Dynamic)).with_marks(marks))
    }))
}

pub fn judge(
    asserts: &[Condition],
    stage: &Stage,
    values: Values<'_>,
    module: &dyn Scope,
) -> (TestStatus, Diagnostics) {
    let scope = AssertionScope { module, outputs: outputs(stage, values), stage };
    let with_nulls = AssertionScope { outputs: scope.outputs.unknown_as_null(), ..scope };
    let functions =
        FunctionContext { pure_only: matches!(values, Values::Plan(_)), ..stage.functions.clone() };
    let (exact, lenient) = (Evaluator::new(&scope, &functions), Evaluator::new(&with_nulls, &functions));
    let (mut status, mut diags) = (TestStatus::Pass, Diagnostics::new());
    for assert in asserts {
        // OpenTofu reads what a plan does not know of an output as null, and published tests rely on that.
        let needs_nulls = !stage.withholds_values()
            && with_nulls.outputs != scope.outputs
            && exact.eval(&assert.condition).is_ok_and(|it| !it.is_known());
        let verdict = match diags.absorb(failure_of(assert, if needs_nulls { &lenient } else { &exact })) {
            None => TestStatus::Error,
            Some(None) => {
                diags.extend(needs_nulls.then(|| unproven(assert)));
                TestStatus::Pass
            }
            Some(Some(failure)) => {
                diags.push(failure);
                TestStatus::Fail
            }
        };
        status = status.max(verdict);
    }
    (status, diags)
}

fn unproven(assert: &Condition) -> Diagnostic {
    let detail = "The condition reads an output that a plan does not know. It holds only because that is taken as null.";
    Diagnostic::warning("Assertion proves nothing", detail).at(assert.condition.span).hint(MAKE_KNOWN)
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
        .hint(MAKE_KNOWN)
        .into()),
    }
}
