//! The entry points of evaluation.

use terrane_diag::{Diagnostic, Diagnostics, ExpressionValue};
use terrane_syntax::{Body, Expr};
use terrane_value::schema::Block;
use terrane_value::{Type, Value, convert};

use crate::eval::{Run, conversion_failure};
use crate::{FunctionContext, Memo, NoVariables, Scope};

/// Evaluates expressions in one scope. It holds only references, so it is free to make.
#[derive(Clone, Copy)]
pub struct Evaluator<'a> {
    pub(crate) scope: &'a dyn Scope,
    /// `None` where functions are not allowed.
    pub(crate) functions: Option<&'a FunctionContext>,
    pub(crate) memo: Option<&'a Memo>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: &'a dyn Scope, functions: &'a FunctionContext) -> Self {
        Evaluator { scope, functions: Some(functions), memo: None }
    }

    /// Shares results with other evaluators whose scopes differ only in `count`, `each` and `self`.
    #[must_use]
    pub fn with_memo(self, memo: &'a Memo) -> Self {
        Evaluator { memo: Some(memo), ..self }
    }

    pub fn scope(&self) -> &'a dyn Scope {
        self.scope
    }

    pub fn eval(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        let mut run = Run::new(*self);
        let value = run.eval_argument(expr);
        run.keep(run.bytes_built(), expr.span);
        run.finish(value)
    }

    /// Evaluates and converts. The result may be null, unknown or marked.
    pub fn eval_as(&self, expr: &Expr, ty: &Type) -> Result<Value, Diagnostics> {
        let value = self.eval(expr)?;
        convert(&value, ty).map_err(|error| {
            let detail = format!("Invalid expression value: {}.", conversion_failure(&error, &value, ty));
            let mut error = Diagnostic::error("Incorrect value type", detail).at(expr.span);
            error.values = self.explain(expr);
            error.into()
        })
    }

    /// Evaluates a body, with its `dynamic` blocks, to an object of the schema's type.
    pub fn decode(&self, body: &Body, schema: &Block) -> Result<Value, Diagnostics> {
        let mut run = Run::new(*self);
        let value = run.decode(body, schema);
        // A provider gets the object, and the state holds it, with all that it shares spelled out.
        run.keep(value.weight(), body.opening());
        run.finish(value)
    }

    /// What the references in `expr` hold, for a diagnostic. Marked values are not shown.
    pub fn explain(&self, expr: &Expr) -> Vec<ExpressionValue> {
        Run::new(*self).explain(expr)
    }
}

/// Evaluates an expression that may use neither names nor functions. JSON strings are taken literally.
pub fn constant(expr: &Expr) -> Result<Value, Diagnostics> {
    Evaluator { scope: &NoVariables, functions: None, memo: None }.eval(&expr.without_json_templates())
}
