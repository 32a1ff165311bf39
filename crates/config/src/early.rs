//! Evaluation before any state or provider exists, from variables and locals alone.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use terrane_addr::{Reference, Referenceable};
use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_lang::{Evaluator, FunctionContext, Scope};
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use crate::{Module, ModuleCall, Variable};

/// How long a chain of locals and variables may be, since each link recurses.
const MAX_CHAIN: usize = 1000;

type VariableSource<'a> = dyn Fn(&Variable) -> Result<Option<Value>, Diagnostics> + 'a;

/// What early evaluation takes from the command.
#[derive(Clone, Copy)]
pub struct EarlyInputs<'a> {
    /// The value given for a root variable, not yet converted. It is asked for only when it is needed.
    pub variable: &'a VariableSource<'a>,
    pub workspace: &'a str,
    pub functions: &'a FunctionContext,
}

/// The names that one call of a module can use early. Each is evaluated when it is first needed.
pub struct EarlyScope<'a> {
    module: &'a Module,
    inputs: &'a EarlyInputs<'a>,
    caller: Option<(&'a dyn Caller, &'a ModuleCall)>,
    /// `None` while the value is being worked out.
    values: RefCell<FxHashMap<Referenceable, Option<Result<Value, Diagnostic>>>>,
    chain: std::cell::Cell<usize>,
}

/// The scope of the calling module, whose lifetime is another.
trait Caller {
    fn argument(&self, expr: &Expr, chain: usize) -> Result<Value, Diagnostics>;
    fn root_dir(&self) -> &std::path::Path;
}

impl Caller for EarlyScope<'_> {
    fn argument(&self, expr: &Expr, chain: usize) -> Result<Value, Diagnostics> {
        let own = self.chain.replace(chain);
        let value = self.eval(expr);
        self.chain.set(own);
        value
    }

    fn root_dir(&self) -> &std::path::Path {
        self.caller.map_or(&self.module.dir, |(caller, _)| caller.root_dir())
    }
}

impl<'a> EarlyScope<'a> {
    pub fn root(module: &'a Module, inputs: &'a EarlyInputs<'a>) -> Self {
        EarlyScope { module, inputs, caller: None, values: RefCell::default(), chain: 0.into() }
    }

    pub(crate) fn child<'c>(&'c self, call: &'c ModuleCall, module: &'c Module) -> EarlyScope<'c> {
        EarlyScope { caller: Some((self, call)), ..EarlyScope::root(module, self.inputs) }
    }

    pub(crate) fn eval(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        Evaluator::new(self, self.inputs.functions).eval(expr)
    }

    fn remembered(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        let subject = &reference.subject;
        if let Some(known) = self.values.borrow().get(subject) {
            let circular =
                || Diagnostic::error("Circular reference", format!("{subject} depends on itself."));
            return known.clone().unwrap_or_else(|| Err(circular()));
        }
        if self.chain.get() >= MAX_CHAIN {
            let detail = format!("A chain of values that are needed early exceeds the limit of {MAX_CHAIN}.");
            return Err(Diagnostic::error("Evaluation limit exceeded", detail));
        }
        self.values.borrow_mut().insert(subject.clone(), None);
        self.chain.set(self.chain.get() + 1);
        let result = self.compute(reference).map_err(|errors| {
            let first = errors.into_iter().find(Diagnostic::is_error);
            first.unwrap_or_else(|| Diagnostic::error("Unable to compute static value", subject.to_string()))
        });
        self.chain.set(self.chain.get() - 1);
        self.values.borrow_mut().insert(subject.clone(), Some(result.clone()));
        result
    }

    fn compute(&self, reference: &Reference) -> Result<Value, Diagnostics> {
        let module = self.module;
        match &reference.subject {
            Referenceable::Local(name) => {
                let undeclared = || undeclared("local value", name, module.locals.keys(), reference.span);
                self.eval(&module.locals.get(name).ok_or_else(undeclared)?.expr)
            }
            Referenceable::Variable(name) => {
                let undeclared =
                    || undeclared("input variable", name, module.variables.keys(), reference.span);
                let variable = module.variables.get(name).ok_or_else(undeclared)?;
                if variable.constant == Some(false) {
                    let detail =
                        format!("var.{name} has const = false, and this value is needed before planning.");
                    let error =
                        Diagnostic::error("Dynamic value in static context", detail).at(reference.span);
                    return Err(error.label(variable.span, "declared here").into());
                }
                self.variable(variable)
            }
            Referenceable::Path(name) => Ok(Value::string(self.path(name)?.to_string_lossy().as_ref())),
            Referenceable::Terraform(name) if &**name == "workspace" => {
                Ok(Value::string(self.inputs.workspace))
            }
            other => {
                let detail =
                    format!("{other} cannot be used here, because this value is needed before planning.");
                let error = Diagnostic::error("Dynamic value in static context", detail).at(reference.span);
                Err(error.hint("Use only variables, local values, path and terraform.workspace.").into())
            }
        }
    }

    pub(crate) fn variable(&self, variable: &Variable) -> Result<Value, Diagnostics> {
        let (given, span) = match self.caller {
            None => ((self.inputs.variable)(variable)?, Span::default()),
            Some((caller, call)) => match call.arguments.get(&variable.name) {
                Some(argument) => {
                    (Some(caller.argument(&argument.expr, self.chain.get())?), argument.expr.span)
                }
                None => (None, call.span),
            },
        };
        Ok(variable.settle(given.as_ref(), span)?.with_marks(variable.marks()))
    }

    fn path(&self, name: &str) -> Result<std::path::PathBuf, Diagnostic> {
        match name {
            "module" => Ok(self.module.dir.clone()),
            "root" => Ok(self.root_dir().to_owned()),
            // As in the reference, an early value does not look back past `-chdir`.
            "cwd" => Ok(self.inputs.functions.environment.dir().to_owned()),
            _ => Err(Diagnostic::error("Invalid \"path\" attribute", "The paths are module, root and cwd.")),
        }
    }
}

fn undeclared<'n>(
    kind: &str,
    name: &str,
    others: impl Iterator<Item = &'n crate::Name>,
    span: Span,
) -> Diagnostic {
    Diagnostic::error(
        format!("Reference to undeclared {kind}"),
        format!("There is no {kind} named {name:?}."),
    )
    .at(span)
    .maybe_hint(did_you_mean(name, others))
}

impl Scope for EarlyScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let reference = Reference::from_traversal(traversal)?;
        Ok((self.remembered(&reference)?, reference.consumed))
    }
}
