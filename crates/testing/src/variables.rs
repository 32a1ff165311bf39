//! The names that a test file can use, and the inputs that a run gives to its module.

use std::collections::BTreeMap;

use terrane_config::{Module, Name, parse_variable_file, read_source};
use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_engine::{InputValue, Inputs};
use terrane_environment::Environment;
use terrane_lang::{Evaluator, FunctionContext, Scope};
use terrane_root::automatic_files;
use terrane_syntax::{Attribute, Traversal};
use terrane_value::Value;

/// The outputs of the earlier runs, by the run's name. Those of a run that only planned may be unknown.
pub type RunOutputs = BTreeMap<Name, Value>;

#[derive(Clone)]
pub struct TestScope {
    variables: Value,
    pub runs: Value,
    /// In a provider block with `for_each`.
    pub each: Option<Value>,
}

impl TestScope {
    /// A variable that `module` declares has its type and its default here too.
    pub fn new(inputs: &Inputs, module: &Module, runs: &RunOutputs) -> TestScope {
        let given = inputs.iter().map(|(name, input)| (name.clone(), input.value.clone()));
        let declared = module.variables.iter().filter_map(|(name, variable)| {
            let settled = variable.settle(inputs.get(name).map(|input| &input.value), Span::default());
            Some((name.clone(), settled.ok()?))
        });
        TestScope {
            variables: Value::object(given.chain(declared)),
            runs: Value::object(runs.clone()),
            each: None,
        }
    }
}

impl Scope for TestScope {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match (&*traversal.root, &self.each) {
            ("var", _) => Ok((self.variables.clone(), 0)),
            ("run", _) => Ok((self.runs.clone(), 0)),
            ("each", Some(each)) => Ok((each.clone(), 0)),
            (other, _) => {
                let detail = "Only var, and the outputs of earlier runs through run, can be used here.";
                Err(Diagnostic::error("Unknown variable", detail)
                    .maybe_hint(did_you_mean(other, ["var", "run"])))
            }
        }
    }
}

/// Evaluates a `variables` block, whose values replace those in `inputs`.
pub fn assign(
    inputs: &mut Inputs,
    block: &[Attribute],
    module: &Module,
    runs: &RunOutputs,
    functions: &FunctionContext,
) -> Result<(), Diagnostics> {
    let scope = TestScope::new(inputs, module, runs);
    let mut errors = Diagnostics::new();
    for Attribute { name, expr, .. } in block {
        let value = Evaluator::new(&scope, functions).eval(expr).and_then(|it| known(it, expr.span));
        if let Some(value) = errors.absorb(value) {
            inputs.insert(name.clone(), InputValue { value, span: expr.span });
        }
    }
    if errors.has_errors() { Err(errors) } else { Ok(()) }
}

/// What a run is given must be known, as it is on the command line.
pub fn known(value: Value, span: Span) -> Result<Value, Diagnostics> {
    if value.is_wholly_known() {
        return Ok(value);
    }
    let detail = "This reads an output of an earlier run that only planned, and the plan does not know it.";
    let error = Diagnostic::error("Reference to unknown value", detail).at(span);
    Err(error.hint("Let that run apply, or give the value with a mock or an override.").into())
}

/// Reads the variable files of the test folder, whose values replace those in `inputs`.
pub fn read_folder(
    inputs: &mut Inputs,
    environment: &Environment,
    dir: &std::path::Path,
) -> Result<(), Diagnostics> {
    let mut diags = Diagnostics::new();
    for path in automatic_files(environment, dir) {
        let assignments = parse_variable_file(&*read_source(environment, &path)?, &mut diags);
        inputs.extend(
            assignments.into_iter().map(|it| (it.name, InputValue { value: it.value, span: it.span })),
        );
    }
    if diags.has_errors() { Err(diags) } else { Ok(()) }
}
