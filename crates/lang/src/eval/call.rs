//! Function calls.

use std::cell::Cell;

use terrane_diag::{Diagnostic, Span, did_you_mean};
use terrane_syntax::{Call, Expr, ExprKind};
use terrane_value::{Marks, Type, Value};

use super::Run;
use super::template_file::Renderer;
use crate::functions::{self, CallContext, CallError, FileQuery, Function, digest_of};
use crate::{FunctionContext, ProviderCall, type_constraint};

/// What the errors of a call need to know of its function.
pub(super) struct Signature<'a> {
    pub required: usize,
    pub is_variadic: bool,
    pub name_of: &'a dyn Fn(usize) -> &'a str,
}

impl Run<'_> {
    pub(super) fn call(&mut self, call: &Call, expr: &Expr) -> Value {
        let Some(settings) = self.evaluator.functions else {
            return self
                .fail(expr, "Function calls not allowed", || "Functions may not be called here.".into());
        };
        match functions::lookup(&call.name) {
            Some(function) if function.name == "try" && !call.expand_final => self.call_try(call, expr),
            Some(function) if function.name == "can" && !call.expand_final && call.arguments.len() == 1 => {
                match self.attempt(&call.arguments[0]) {
                    (value, true) if !value.is_wholly_known() => Value::unknown(Type::Bool),
                    (_, succeeded) => Value::bool(succeeded),
                }
            }
            Some(_) if call.takes_type() => self.call_convert(call, expr),
            Some(function) => self.call_built_in(function, settings, call, expr),
            None => match ProviderCall::of(call) {
                Some(name) => self.call_provider(&name, call, expr),
                None => {
                    self.fail_with(expr, || unknown_function(call));
                    Value::dynamic()
                }
            },
        }
    }

    fn call_try(&mut self, call: &Call, expr: &Expr) -> Value {
        for argument in &call.arguments {
            match self.attempt(argument) {
                // What is not known yet may still fail, and then a later argument would count.
                (value, true) if !value.is_wholly_known() => return Value::dynamic(),
                (value, true) => return value,
                (_, false) => {}
            }
        }
        // The reasons are put into words only now that they are needed.
        let reported = self.errors.len();
        if !self.is_quiet {
            call.arguments.iter().for_each(|argument| _ = self.eval(argument));
        }
        let reasons = self.errors.split_off(reported);
        self.fail_with(expr, || {
            let reasons: String = reasons.iter().map(|reason| format!("\n- {reason}")).collect();
            let problem = match call.arguments.is_empty() {
                true => "at least one argument is required.",
                false => "no expression succeeded:",
            };
            let detail = format!("Call to function \"try\" failed: {problem}{reasons}");
            Diagnostic::error("Error in function call", detail).at(opening(expr))
        })
    }

    /// A type that is written wrongly is wrong for every value, so `try` and `can` do not hide it.
    fn call_convert(&mut self, call: &Call, expr: &Expr) -> Value {
        let ([given, ty], false) = (call.arguments.as_slice(), call.expand_final) else {
            let detail = "Function \"convert\" expects a value and a type, as in convert(x, list(string)).";
            return self
                .fail_loudly(Diagnostic::error("Invalid function arguments", detail).at(opening(expr)));
        };
        let constraint = match type_constraint(ty) {
            Ok(constraint) => constraint,
            Err(errors) => {
                errors.into_iter().for_each(|error| _ = self.fail_loudly(error));
                return Value::dynamic();
            }
        };
        let (value, true) = self.checked(given) else { return Value::dynamic() };
        let complaint = ("Invalid function argument", &"Invalid value for \"value\" parameter" as _);
        self.convert(constraint.defaults.apply(&value), &constraint.ty, given, complaint)
            .unwrap_or_else(Value::dynamic)
    }

    fn call_built_in(
        &mut self,
        function: &Function,
        settings: &FunctionContext,
        call: &Call,
        expr: &Expr,
    ) -> Value {
        let signature = Signature {
            required: function.params.len(),
            is_variadic: function.variadic.is_some(),
            name_of: &|position| function.param(position).map_or("", |param| param.name),
        };
        let Some(arguments) = self.arguments(call, &signature, expr) else { return Value::dynamic() };
        let renderer =
            Renderer { caller: self.evaluator, usage: Cell::new(self.usage), was_impure: Cell::new(false) };
        let context = CallContext { settings, templates: &renderer };
        let result = function.call(&arguments, &context);
        self.usage = renderer.usage.get();
        if let Some(mut query) = FileQuery::of(function.name, &arguments, settings) {
            query.is_secret |= self.is_in_secret_loop();
            self.evaluator.scope.note_file(&query, &|| match query.function == function.name {
                true => result.as_ref().ok().map(digest_of),
                false => query.digest(settings),
            });
        }
        if function.is_impure || renderer.was_impure.get() {
            self.inputs.note_impurity();
        }
        result.map(|value| self.within_limits(value, expr.span)).unwrap_or_else(|mut error| {
            if self.is_in_secret_loop() && !self.is_quiet && !error.is_limit {
                // Given marked arguments, a function words its error without quoting them.
                let marked: Vec<Value> =
                    arguments.into_iter().map(|it| it.with_marks(Marks::SENSITIVE)).collect();
                let hidden = || CallError::new("details are hidden because of a sensitive value");
                error = function.call(&marked, &context).err().unwrap_or_else(hidden);
            }
            self.call_failed(&error, call, &signature, expr)
        })
    }

    /// `None` after an error, and when the number of arguments is not known.
    pub(super) fn arguments(
        &mut self,
        call: &Call,
        signature: &Signature,
        expr: &Expr,
    ) -> Option<Vec<Value>> {
        let failures = self.failures;
        let mut arguments: Vec<Value> = call.arguments.iter().map(|argument| self.eval(argument)).collect();
        if call.expand_final {
            let (last, last_expr) = arguments.pop().zip(call.arguments.last())?;
            let Some(elements) = last.as_seq() else {
                if last.is_known() || !(last.ty().is_dynamic() || last.ty().is_sequence()) {
                    let detail =
                        || "The argument before ... must be a list, a set or a tuple, and not null.".into();
                    self.fail(last_expr, "Invalid expanding argument value", detail);
                }
                return None;
            };
            arguments.extend(elements.iter().map(|element| element.clone().with_marks(last.marks())));
        }
        let Signature { required, is_variadic, name_of } = *signature;
        if arguments.len() < required {
            let missing = name_of(arguments.len());
            let detail = format!(
                "Function {:?} expects {required} argument(s). Missing value for {missing:?}.",
                call.name
            );
            let closing = Span { start: expr.span.end.saturating_sub(1), ..expr.span };
            self.fail_with(expr, || Diagnostic::error("Not enough function arguments", detail).at(closing));
        } else if arguments.len() > required && !is_variadic {
            let detail = format!("Function {:?} expects only {required} argument(s).", call.name);
            let extra = opening(call.arguments.get(required).or(call.arguments.last()).unwrap_or(expr));
            self.fail_with(expr, || Diagnostic::error("Too many function arguments", detail).at(extra));
        }
        (self.failures == failures && !self.is_halted).then_some(arguments)
    }

    pub(super) fn call_failed(
        &mut self,
        error: &CallError,
        call: &Call,
        signature: &Signature,
        expr: &Expr,
    ) -> Value {
        let message = error.message.trim_end_matches('.');
        if error.is_limit {
            let detail = match self.usage.templates {
                0 => format!("Call to function {:?} failed: {message}.", call.name),
                _ => message.to_owned(),
            };
            self.halt(opening(expr), detail);
            return Value::dynamic();
        }
        let argument =
            error.argument.and_then(|at| Some((at, call.arguments.get(at).or(call.arguments.last())?)));
        match argument {
            Some((position, argument)) => self.fail_with(argument, || {
                let name = (signature.name_of)(position);
                let detail = format!("Invalid value for {name:?} parameter: {message}.");
                Diagnostic::error("Invalid function argument", detail).at(opening(argument))
            }),
            None => self.fail_with(expr, || {
                let detail = format!("Call to function {:?} failed: {message}.", call.name);
                Diagnostic::error("Error in function call", detail).at(opening(expr))
            }),
        }
    }
}

fn unknown_function(call: &Call) -> Diagnostic {
    let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
    let hint = match name.contains("::") {
        true => Some("A provider's function is called as provider::NAME::FUNCTION.".to_owned()),
        false => did_you_mean(name, functions::all().map(|function| function.name)),
    };
    Diagnostic::error("Call to unknown function", format!("There is no function named {:?}.", call.name))
        .at(call.name_span)
        .maybe_hint(hint)
}

/// How an expression starts, which is where the reference points in the errors of calls.
fn opening(mut expr: &Expr) -> Span {
    loop {
        let span = expr.span;
        expr = match &expr.kind {
            ExprKind::Call(call) => return Span { end: call.name_span.end.saturating_add(1), ..span },
            ExprKind::Tuple(_) | ExprKind::Object(_) | ExprKind::For(_) | ExprKind::Unary { .. } => {
                return Span { end: span.start.saturating_add(1), ..span };
            }
            ExprKind::String(text) if !text.is_empty() && span.text().starts_with('"') => {
                return Span { start: span.start + 1, end: span.end.saturating_sub(1), ..span };
            }
            ExprKind::Index { collection, .. } => {
                return Span {
                    start: collection.span.end,
                    end: collection.span.end.saturating_add(1),
                    ..span
                };
            }
            ExprKind::Template(parts) if !parts.is_empty() => &parts[0],
            ExprKind::Binary { left: first, .. }
            | ExprKind::Conditional { condition: first, .. }
            | ExprKind::Parentheses(first) => first,
            _ => return span,
        };
    }
}
