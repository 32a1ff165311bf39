//! One evaluation: its bindings, its errors and its budget.
//!
//! An expression that fails records an error and still gives a value, an unknown of the type it would have
//! had, because the branch of a conditional that is not taken may fail and yet decides the result's type.

mod access;
mod budget;
mod call;
mod collection;
mod conditional;
mod explain;
mod operators;
mod provider_call;
mod reuse;
mod splat;
mod template;
mod template_file;

use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Expr, ExprKind, Traversal};
use terrane_value::{MAX_DEPTH, Marks, Number, NumberError, PathError, Type, Value, convert};

use crate::Evaluator;
use crate::functions::check_conversion;
pub use access::{step_key, traverse};
pub use budget::Budget;
pub(crate) use collection::{entries, is_iterable};
pub use reuse::Memo;
use reuse::{Inputs, Reused};

/// How many turns all the loops of one expression or block may take together.
const MAX_TURNS: u64 = 20_000_000;

/// Sharing makes it cheap to build a value that is far too large to compare, convert or store.
const MAX_VALUE_SIZE: usize = 100_000_000;

/// How deeply evaluation may recurse, through template files too.
const MAX_RECURSION: usize = terrane_syntax::MAX_DEPTH + 10;

/// What a `for`, a splat or a `dynamic` block binds during one turn.
pub(crate) struct Frame {
    /// A splat's item has no name.
    name: Option<Arc<str>>,
    value: Value,
    key_name: Option<Arc<str>>,
    key: Value,
    /// The elements come out of a marked collection without its marks, and must not be shown either.
    is_secret: bool,
    /// Tells this turn from all others.
    turn: u64,
}

/// What an evaluation has used up. A template file carries on from its caller's.
#[derive(Clone, Copy, Default)]
struct Usage {
    turns: u64,
    recursion: usize,
    templates: usize,
    /// What it has built and may still hold.
    bytes: usize,
    /// Where the stack was when the recursion became deep.
    stack_mark: usize,
}

pub(crate) struct Run<'a> {
    evaluator: Evaluator<'a>,
    frames: Vec<Frame>,
    errors: Diagnostics,
    /// The errors that nothing hides.
    fatal: Diagnostics,
    /// Counts errors, hidden or not, except those that `attempt` has taken back.
    failures: usize,
    /// Errors will be thrown away, so they are counted without being written.
    is_quiet: bool,
    /// A limit was passed, so nothing more is evaluated.
    is_halted: bool,
    usage: Usage,
    inputs: Inputs,
    reused: Reused,
}

impl<'a> Run<'a> {
    pub fn new(evaluator: Evaluator<'a>) -> Self {
        Run {
            evaluator,
            frames: Vec::new(),
            errors: Diagnostics::new(),
            fatal: Diagnostics::new(),
            failures: 0,
            is_quiet: false,
            is_halted: false,
            usage: Usage::default(),
            inputs: Inputs::default(),
            reused: Reused::default(),
        }
    }

    pub fn finish(mut self, value: Value) -> Result<Value, Diagnostics> {
        self.errors.append(&mut self.fatal);
        if self.errors.is_empty() {
            return Ok(value);
        }
        self.errors.remove_repeats();
        self.errors.sort_by_key(|error| error.span);
        Err(self.errors)
    }

    /// Evaluates the whole of an argument, which is where a deprecation is reported.
    pub fn eval_argument(&mut self, expr: &Expr) -> Value {
        if let Err(errors) = self.evaluator.scope.admit(expr) {
            errors.into_iter().for_each(|error| _ = self.fail_loudly(error));
            return Value::dynamic();
        }
        let value = self.eval(expr);
        if !value.deep_marks().contains(Marks::DEPRECATED) {
            return value;
        }
        self.evaluator.scope.note_deprecated(expr);
        value.without_marks_deep(Marks::DEPRECATED)
    }

    fn eval(&mut self, expr: &Expr) -> Value {
        if self.usage.recursion > MAX_RECURSION {
            self.halt(expr.span, format!("Evaluation exceeds the limit of {MAX_RECURSION} levels."));
        }
        self.watch_stack(expr.span);
        if self.is_halted {
            return Value::dynamic();
        }
        self.usage.recursion += 1;
        let value = if self.is_worth_reusing(expr) { self.reuse(expr) } else { self.build(expr) };
        self.usage.recursion -= 1;
        value
    }

    fn compute(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Null => Value::null(Type::Dynamic),
            ExprKind::Bool(value) => Value::bool(*value),
            ExprKind::Number(text) => self.number(Number::parse(text), expr),
            ExprKind::String(text) => Value::string(text.clone()),
            ExprKind::Template(parts) => self.template(parts, expr.span),
            ExprKind::TemplateWrap(inner) | ExprKind::Parentheses(inner) => self.eval(inner),
            ExprKind::TemplateJoin(inner) => self.template_join(inner),
            ExprKind::JsonString(string) => match string.template() {
                Ok(template) => self.eval(template),
                Err(errors) => self.fail_all(errors.clone()),
            },
            ExprKind::Traversal(traversal) => self.reference(traversal, expr),
            ExprKind::RelativeTraversal { source, steps } => {
                let source = self.eval(source);
                self.follow(&source, steps, expr)
            }
            ExprKind::Index { collection, key } => self.index(collection, key, expr),
            ExprKind::Splat { source, each } => self.splat(source, each),
            ExprKind::SplatItem => self.bound(None).unwrap_or_else(Value::dynamic),
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::Unary { op, operand } => self.unary(*op, operand, expr),
            ExprKind::Binary { op, left, right } => self.binary(*op, left, right, expr),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise)
            }
            ExprKind::Tuple(items) => self.tuple(items, expr.span),
            ExprKind::Object(items) => self.object(items, expr.span),
            ExprKind::For(each) => self.for_expression(each, expr.span),
            ExprKind::Invalid => Value::dynamic(),
        }
    }

    fn number(&mut self, number: Result<Number, NumberError>, expr: &Expr) -> Value {
        match number {
            Ok(number) => return Value::number(number),
            Err(error @ NumberError::Limit) => self.halt(expr.span, format!("Here {error}.")),
            Err(error) => {
                self.fail(expr, "Operation failed", || format!("Error during operation: {error}."));
            }
        }
        Value::unknown(Type::Number)
    }

    fn reference(&mut self, traversal: &Traversal, expr: &Expr) -> Value {
        if let Some(value) = self.bound(Some(&traversal.root)) {
            return self.follow(&value, &traversal.steps, expr);
        }
        self.inputs.note_reference(&traversal.root);
        match self.evaluator.scope.resolve(traversal) {
            Ok((value, consumed)) => {
                self.follow(&value, traversal.steps.get(consumed..).unwrap_or_default(), expr)
            }
            Err(error) => self.fail_loudly(error.or_at(traversal.span())),
        }
    }

    /// The innermost binding of a name, or without one the item of the innermost splat.
    fn bound(&mut self, name: Option<&str>) -> Option<Value> {
        let (level, value) = self.frames.iter().enumerate().rev().find_map(|(level, frame)| {
            if frame.name.as_deref() == name {
                return Some((level, &frame.value));
            }
            (name.is_some() && frame.key_name.as_deref() == name).then_some((level, &frame.key))
        })?;
        self.inputs.note_frame(level);
        Some(value.clone())
    }

    /// Runs `body` with a new frame, whose values [`Run::bind`] sets.
    pub fn with_frame<T>(
        &mut self,
        (key_name, name): (Option<&Arc<str>>, Option<&Arc<str>>),
        collection: &Value,
        body: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.frames.push(Frame {
            name: name.cloned(),
            value: Value::null(Type::Dynamic),
            key_name: key_name.cloned(),
            key: Value::null(Type::Dynamic),
            is_secret: is_secret(collection.marks()),
            turn: 0,
        });
        let result = body(self);
        self.frames.pop();
        self.inputs.forget_frame(self.frames.len());
        result
    }

    /// Starts a turn of the innermost frame. False means that evaluation has stopped.
    pub fn bind(&mut self, key: Value, value: Value, span: Span) -> bool {
        self.usage.turns += 1;
        if self.usage.turns > MAX_TURNS {
            self.halt(span, format!("The loops here exceed the limit of {MAX_TURNS} turns in all."));
        }
        if let Some(frame) = self.frames.last_mut() {
            (frame.key, frame.value, frame.turn) = (key, value, self.usage.turns);
        }
        !self.is_halted
    }

    fn is_in_secret_loop(&self) -> bool {
        self.frames.iter().any(|frame| frame.is_secret)
    }

    /// The value as an error must treat it: within a loop over a secret, anything may be part of it.
    fn as_shown(&self, value: Value) -> Value {
        if self.is_in_secret_loop() { value.with_marks(Marks::SENSITIVE) } else { value }
    }

    /// Evaluates without reporting errors, and says whether there were none.
    fn attempt(&mut self, expr: &Expr) -> (Value, bool) {
        let before = (std::mem::replace(&mut self.is_quiet, true), self.failures);
        let value = self.eval(expr);
        let succeeded = self.failures == before.1;
        (self.is_quiet, self.failures) = before;
        (value, succeeded)
    }

    /// Evaluates, and says whether there were no errors.
    fn checked(&mut self, expr: &Expr) -> (Value, bool) {
        let before = self.failures;
        let value = self.eval(expr);
        (value, self.failures == before)
    }

    /// Records an error about `expr`, and gives the value to carry on with.
    pub fn fail(&mut self, expr: &Expr, summary: &str, detail: impl FnOnce() -> String) -> Value {
        self.fail_with(expr, || Diagnostic::error(summary, detail()))
    }

    fn fail_with(&mut self, expr: &Expr, error: impl FnOnce() -> Diagnostic) -> Value {
        /// A loop can fail in every turn, and the first few errors say it all.
        const MOST_REPORTED: usize = 100;
        self.failures += 1;
        if !self.is_quiet && !self.is_halted && self.errors.len() < MOST_REPORTED {
            let mut error = error().or_at(expr.span);
            error.values = self.explain(expr);
            self.errors.push(error);
        }
        Value::dynamic()
    }

    pub fn fail_all(&mut self, errors: impl Into<Diagnostics>) -> Value {
        self.failures += 1;
        if !self.is_quiet {
            self.errors.extend(errors.into());
        }
        Value::dynamic()
    }

    /// Records an error that nothing hides.
    fn fail_loudly(&mut self, error: Diagnostic) -> Value {
        if !self.fatal.iter().any(|earlier| earlier.span == error.span) {
            self.fatal.push(error);
        }
        Value::dynamic()
    }

    fn halt(&mut self, span: Span, detail: String) {
        if !std::mem::replace(&mut self.is_halted, true) {
            self.fatal.push(budget::exceeded(detail, span));
        }
    }

    fn within_limits(&mut self, value: Value, span: Span) -> Value {
        let limit = match () {
            () if value.depth() > MAX_DEPTH => format!("{MAX_DEPTH} levels of nesting"),
            () if value.size() > MAX_VALUE_SIZE => format!("{MAX_VALUE_SIZE} elements in all"),
            () => return value,
        };
        self.halt(span, format!("This value exceeds the limit of {limit}."));
        Value::dynamic()
    }

    /// Converts `value`, which `expr` gave, or else reports "`lead`: why".
    pub fn convert(&mut self, value: Value, ty: &Type, expr: &Expr, complaint: Complaint) -> Option<Value> {
        if ty.is_dynamic() || (ty.is_primitive() && value.ty() == ty) {
            return Some(value);
        }
        if let Err(limit) = check_conversion(&value, ty) {
            self.halt(expr.span, format!("Here {}.", limit.message));
            return None;
        }
        let error = match convert(&value, ty) {
            Ok(converted) => return Some(self.charged(converted, expr.span)),
            Err(error) => error,
        };
        let value = self.as_shown(value);
        let (summary, lead) = complaint;
        self.fail(expr, summary, || format!("{lead}: {}.", conversion_failure(&error, &value, ty)));
        None
    }
}

/// The summary of a conversion error, and the start of its detail.
pub(crate) type Complaint<'a> = (&'a str, &'a dyn std::fmt::Display);

pub(crate) fn is_secret(marks: Marks) -> bool {
    marks.is_sensitive() || marks.is_ephemeral()
}

/// Why a conversion failed. The path to the fault is left out if it could show a secret key.
pub fn conversion_failure(error: &PathError, value: &Value, ty: &Type) -> String {
    let leads_through_secret = (0..error.path.len()).any(|length| {
        let container = error.path[..length].iter().try_fold(value, Value::at);
        container.map_or(is_secret(value.deep_marks()), |container| is_secret(container.marks()))
    });
    if leads_through_secret { format!("{} required", ty.constraint_name()) } else { error.to_string() }
}
