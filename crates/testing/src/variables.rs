//! The names that a test file can use, and the inputs that a run gives to its module.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, ReentrantMutex};
use terrane_config::{Module, Name, TestFile, TestRun, Variable};
use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_engine::{InputValue, Inputs};
use terrane_lang::{Evaluator, FunctionContext, NoVariables, Scope, constant};
use terrane_root::Root;
use terrane_syntax::{Expr, ExprId, Traversal};
use terrane_value::Value;

use crate::folder::FolderValues;
use crate::needs::Needs;
use crate::report::Remarks;

type Evaluated = Result<Value, Diagnostics>;

/// What the runs of one file share. Each expression is evaluated once, when it is first needed: a variable may read
/// a run that has not started yet, and `uuid()` must give every run the same.
pub struct FileValues<'a> {
    pub file: &'a TestFile,
    pub functions: FunctionContext,
    pub remarks: Remarks,
    root: &'a Root,
    root_module: &'a Module,
    from_folder: FolderValues,
    /// What was given from outside, as the root module reads it.
    outside: Arc<Inputs>,
    /// The `variable` blocks that have a value.
    declared: Inputs,
    assignments: BTreeMap<Name, &'a Expr>,
    /// `None` while it is being evaluated.
    evaluated: ReentrantMutex<RefCell<HashMap<ExprId, Option<Evaluated>>>>,
    /// By the run's name. Those of a run that only planned may be unknown.
    outputs: Mutex<BTreeMap<Name, Value>>,
}

impl<'a> FileValues<'a> {
    pub fn new(
        file: &'a TestFile,
        root: &'a Root,
        root_module: &'a Module,
        test_dir: &Path,
    ) -> Result<FileValues<'a>, Diagnostics> {
        let secret =
            root_module.variables.values().chain(file.declared.values()).filter(|it| !it.marks().is_empty());
        let mut values = FileValues {
            file,
            functions: root.functions(),
            remarks: Remarks::default(),
            root,
            root_module,
            from_folder: FolderValues::read(root, test_dir, &secret.map(|it| &*it.name).collect::<Vec<_>>())?,
            outside: Arc::default(),
            declared: Inputs::new(),
            assignments: file.variables.iter().map(|it| (it.name.clone(), &it.expr)).collect(),
            evaluated: ReentrantMutex::default(),
            outputs: Mutex::default(),
        };
        values.outside = values.outside_for(root_module)?;
        for variable in file.declared.values() {
            match values.declare(variable) {
                Ok(input) => _ = values.declared.insert(variable.name.clone(), input),
                Err(errors) => errors.into_iter().for_each(|error| values.remarks.add(error)),
            }
        }
        Ok(values)
    }

    /// The type that `module` declares decides how the text of `-var` is read.
    fn outside_for(&self, module: &Module) -> Result<Arc<Inputs>, Diagnostics> {
        let mut inputs = self.root.variables()?.everything(module)?;
        inputs.extend(self.from_folder.sound());
        Ok(Arc::new(inputs))
    }

    fn declare(&self, variable: &Variable) -> Result<InputValue, Diagnostics> {
        for validation in &variable.validations {
            let detail = "As in Terraform, the variable of a test file is not validated.";
            self.remarks.add(Diagnostic::warning("Validation has no effect", detail).at(validation.span));
        }
        let given = match self.from_folder.get(&variable.name)? {
            Some(input) => Some(input),
            None => self.root.variables()?.given(variable)?,
        };
        let span = given.as_ref().map(|input| input.span).unwrap_or_default();
        let value = variable.settle(given.as_ref().map(|input| &input.value), span)?;
        Ok(InputValue { value: value.with_marks(variable.marks()), span: variable.span })
    }

    /// Whether a `variable` block of this name is without a value. That is an error of the file.
    pub fn is_missing(&self, name: &str) -> bool {
        self.file.declared.contains_key(name) && !self.declared.contains_key(name)
    }

    pub fn assignment(&self, name: &str) -> Option<&'a Expr> {
        self.assignments.get(name).copied()
    }

    pub fn publish(&self, run: &TestRun, outputs: Value) {
        self.outputs.lock().insert(run.name.clone(), outputs);
    }

    /// The names as `run` sees them, with its own `variables`.
    pub fn scope_of(&'a self, run: &TestRun, module: &'a Module) -> Result<TestScope<'a>, Diagnostics> {
        let typed = self.scope(module, self.outside_for(module)?);
        let untyped = TestScope { converts: false, ..typed.clone() };
        let (mut own, mut errors) = (Inputs::new(), Diagnostics::new());
        for assignment in &run.variables {
            let evaluate = |scope: &TestScope| Evaluator::new(scope, &self.functions).eval(&assignment.expr);
            // OpenTofu gives the file's variables the module's types here, and Terraform leaves them as written.
            let value = evaluate(&typed).or_else(|errors| evaluate(&untyped).map_err(|_| errors));
            let span = assignment.expr.span;
            if let Some(value) = errors.absorb(value.and_then(|value| known(value, span))) {
                own.insert(assignment.name.clone(), InputValue { value, span });
            }
        }
        if errors.has_errors() { Err(errors) } else { Ok(TestScope { own, ..typed }) }
    }

    fn scope<'s>(&'s self, module: &'s Module, outside: Arc<Inputs>) -> TestScope<'s> {
        TestScope {
            file: self,
            module,
            outside,
            own: Inputs::new(),
            converts: true,
            within: None,
            each: None,
        }
    }

    /// One of the file's `variables`.
    fn assigned(&self, name: &str, expr: &Expr) -> Evaluated {
        let value = self.once(expr, || {
            let scope = self.scope(self.root_module, self.outside.clone());
            let scope = TestScope { converts: false, within: Some(name.into()), ..scope };
            known(Evaluator::new(&scope, &self.functions).eval(expr)?, expr.span)
        })?;
        // With `try`, it may have done without a run that is still to come.
        if self.awaits_run(&Needs::of_variable(self, &name.into())) {
            self.evaluated.lock().borrow_mut().remove(&expr.id());
        }
        Ok(value)
    }

    /// Whether one of the runs that are needed has given no outputs so far.
    fn awaits_run(&self, needs: &Needs) -> bool {
        let outputs = self.outputs.lock();
        let mut absent = needs.runs.iter().filter(|name| !outputs.contains_key(*name));
        absent.any(|name| self.file.runs.iter().any(|run| run.name == *name))
    }

    /// The object that a mock or an override gives.
    pub fn mocked(&self, expr: &Expr) -> Evaluated {
        self.once(expr, || {
            // To OpenTofu a JSON string is no template, so it may hold a `${` that means nothing.
            let evaluated = Evaluator::new(&NoVariables, &self.functions).eval(expr);
            let value = evaluated.or_else(|errors| constant(expr).map_err(|_| errors))?;
            match value.as_fields() {
                Some(_) if value.is_wholly_known() => {
                    Ok(value.map_children(|it| it.clone().with_marks(value.marks())))
                }
                _ => {
                    let detail = "The values of a mock or an override are an object, and are known.";
                    Err(Diagnostic::error("Object expected", detail).at(expr.span).into())
                }
            }
        })
    }

    fn once(&self, expr: &Expr, evaluate: impl FnOnce() -> Evaluated) -> Evaluated {
        let all = self.evaluated.lock();
        if let Some(earlier) = all.borrow().get(&expr.id()) {
            let detail = "This value depends on itself, through other variables of the file.";
            let cycle = || Err(Diagnostic::error("Cycle in test variables", detail).at(expr.span).into());
            return earlier.clone().unwrap_or_else(cycle);
        }
        all.borrow_mut().insert(expr.id(), None);
        let result = evaluate();
        all.borrow_mut().insert(expr.id(), Some(result.clone()));
        result
    }

    /// Reports the faults of the variables that no run has asked for.
    pub fn check_unused(&self) {
        let is_unused = |expr: &Expr| !self.evaluated.lock().borrow().contains_key(&expr.id());
        for (name, expr) in self.assignments.iter().filter(|(_, expr)| is_unused(expr)) {
            let needs = Needs::of_variable(self, name);
            // What a skipped run or a missing value keeps from being evaluated is no further fault.
            if !self.awaits_run(&needs) && !needs.variables.iter().any(|it| self.is_missing(it)) {
                self.assigned(name, expr)
                    .err()
                    .into_iter()
                    .flatten()
                    .for_each(|error| self.remarks.add(error));
            }
        }
    }
}

#[derive(Clone)]
pub struct TestScope<'a> {
    pub file: &'a FileValues<'a>,
    /// In a provider block with `for_each`.
    pub each: Option<Value>,
    /// A variable that it declares has its type and its default here too.
    module: &'a Module,
    outside: Arc<Inputs>,
    /// The run's `variables`.
    own: Inputs,
    /// Whether the file's variables get the module's types.
    converts: bool,
    /// The file's variable that is being evaluated. To itself, its name means the value from outside.
    within: Option<Name>,
}

impl TestScope<'_> {
    /// What the module is given.
    pub fn inputs(&self) -> Result<Inputs, Diagnostics> {
        let mut errors = Diagnostics::new();
        let given = |name: &Name| {
            let written = errors.absorb(self.written(name))?;
            Some((name.clone(), written.or_else(|| self.outside.get(name).cloned())?))
        };
        let inputs = self.module.variables.keys().filter_map(given).collect();
        if errors.has_errors() { Err(errors) } else { Ok(inputs) }
    }

    /// The value that the run or the file gives. Without one, it is an error if the folder's has a fault.
    fn written(&self, name: &str) -> Result<Option<InputValue>, Diagnostics> {
        if let Some(input) = self.own.get(name).or_else(|| self.file.declared.get(name)) {
            return Ok(Some(input.clone()));
        }
        let Some(expr) = self.file.assignment(name).filter(|_| self.within.as_deref() != Some(name)) else {
            return self.file.from_folder.get(name).map(|_| None);
        };
        if self.within.is_some() && self.outside.contains_key(name) {
            let detail = format!(
                "var.{name} is set both in this file and from outside. The file's other variables read the \
                 file's value, as in Terraform. In OpenTofu they read the other."
            );
            let warning = Diagnostic::warning("Variable has two values", detail).at(expr.span);
            self.file.remarks.add(warning.hint("To read the value from outside, give it a name of its own."));
        }
        Ok(Some(InputValue { value: self.file.assigned(name, expr)?, span: expr.span }))
    }

    /// `var.NAME`, if there is one.
    pub fn variable(&self, name: &str) -> Result<Option<Value>, Diagnostic> {
        let written = match self.written(name) {
            Ok(written) => written.map(|input| input.value),
            Err(errors) => return errors.into_iter().find(Diagnostic::is_error).map_or(Ok(None), Err),
        };
        let declared = self.module.variables.get(name).filter(|_| self.converts || written.is_none());
        let given = written.or_else(|| Some(self.outside.get(name)?.value.clone()));
        Ok(declared.and_then(|variable| variable.settle(given.as_ref(), Span::default()).ok()).or(given))
    }

    /// `var` as a whole. It holds those of the file's variables that `is_wanted` picks.
    fn variables(&self, is_wanted: impl Fn(&Expr) -> bool) -> Value {
        let assigned = self.file.assignments.iter().filter(|(_, expr)| is_wanted(expr)).map(|(name, _)| name);
        let others = [&self.own, &self.file.declared, &*self.outside].into_iter().flat_map(Inputs::keys);
        let others = others.chain(self.module.variables.keys());
        let others =
            others.filter(|name| self.own.contains_key(*name) || self.file.assignment(name).is_none());
        Value::object(
            assigned.chain(others).filter_map(|name| Some((name.clone(), self.variable(name).ok()??))),
        )
    }
}

impl Scope for TestScope<'_> {
    /// A name that is missing is left to the evaluator, so that `try` can catch it.
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match (&*traversal.root, traversal.attr(0), &self.each) {
            ("var", Some(name), _) => Ok(match self.variable(name)? {
                Some(value) => (value, 1),
                // Only for its names, so nothing is evaluated before its time.
                None => (self.variables(|expr| expr.free_traversals().is_empty()), 0),
            }),
            ("var", None, _) => Ok((self.variables(|_| true), 0)),
            ("run", name, _) => {
                let outputs = self.file.outputs.lock();
                let named = name.and_then(|name| outputs.get(name));
                Ok(named.map_or_else(|| (Value::object(outputs.clone()), 0), |value| (value.clone(), 1)))
            }
            ("each", _, Some(each)) => Ok((each.clone(), 0)),
            (other, ..) => {
                let detail = "Only var, and the outputs of earlier runs through run, can be used here.";
                Err(Diagnostic::error("Unknown variable", detail)
                    .maybe_hint(did_you_mean(other, ["var", "run"])))
            }
        }
    }
}

/// What a run is given must be known, as it is on the command line.
pub fn known(value: Value, span: Span) -> Evaluated {
    if value.is_wholly_known() {
        return Ok(value);
    }
    let detail = "This reads an output of an earlier run that only planned, and the plan does not know it.";
    let error = Diagnostic::error("Reference to unknown value", detail).at(span);
    Err(error.hint("Let that run apply, or give the value with a mock or an override.").into())
}
