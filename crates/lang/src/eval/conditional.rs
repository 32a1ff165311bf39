//! `condition ? a : b`.

use terrane_diag::Diagnostic;
use terrane_syntax::Expr;
use terrane_value::{Bound, Kind, Refinement, Type, Value, unify};

use super::operators::range_of;
use super::{Run, is_secret};

impl Run<'_> {
    pub(super) fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Value {
        let test = self.condition(condition);
        let truth = test.as_ref().and_then(Value::as_bool);
        let (a, b) = (self.branch(then, truth == Some(true)), self.branch(otherwise, truth == Some(false)));
        let Some(ty) = result_type(&a, &b) else {
            let is_shown = !is_secret(a.deep_marks() | b.deep_marks()) && !self.is_in_secret_loop();
            let span = then.span.to(otherwise.span);
            return self.fail_with(then, || inconsistent(a.ty(), b.ty(), is_shown).at(span));
        };
        let Some(test) = test else { return Value::unknown(ty) };
        let marks = test.marks() | a.marks() | b.marks();
        let (taken, expr) = match truth {
            Some(true) => (a, then),
            Some(false) => (b, otherwise),
            None => return either(&a, &b, ty).with_marks(marks),
        };
        let complaint = "The result does not convert to the type that both results share";
        let converted = self.convert(taken, &ty, expr, ("Inconsistent conditional result types", &complaint));
        converted.unwrap_or_else(|| Value::unknown(ty)).with_marks(marks)
    }

    /// A bool or an unknown. `None` after an error.
    fn condition(&mut self, expr: &Expr) -> Option<Value> {
        match self.checked(expr) {
            (_, false) => None,
            (value, _) if value.is_null() => {
                self.fail(expr, "Null condition", || {
                    "The condition is null; it must be true or false.".into()
                });
                None
            }
            (value, _) if !value.is_known() => Some(value),
            (value, _) => {
                self.convert(value, &Type::Bool, expr, ("Incorrect condition type", &"Unsuitable condition"))
            }
        }
    }

    fn branch(&mut self, expr: &Expr, is_taken: bool) -> Value {
        if is_taken { self.eval(expr) } else { self.attempt(expr).0 }
    }
}

fn result_type(a: &Value, b: &Value) -> Option<Type> {
    let is_bare_null =
        |value: &Value| matches!(value.kind(), Kind::Null(Type::Dynamic)) && !value.is_marked();
    match (a.ty(), b.ty()) {
        (_, ty) if is_bare_null(a) => Some(ty.clone()),
        (ty, _) if is_bare_null(b) => Some(ty.clone()),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Some(Type::Dynamic),
        (a, b) if a == b => Some(a.clone()),
        (a, b) => unify(&[a.clone(), b.clone()]),
    }
}

/// What is known about a value that will be one of two.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let not_null = a.is_surely_not_null() && b.is_surely_not_null();
    let mut promises = Refinement { not_null, ..Refinement::default() };
    if a.ty() == b.ty() && !a.is_null() && !b.is_null() {
        if ty.is_collection() {
            let ((a_least, a_most), (b_least, b_most)) = (a.length_bounds(), b.length_bounds());
            promises.min_length = a_least.min(b_least);
            promises.max_length = a_most.zip(b_most).map(|(a, b)| a.max(b));
        }
        let ((a_lower, a_upper), (b_lower, b_upper)) = (range_of(a), range_of(b));
        promises.lower = a_lower.zip(b_lower).map(|(a, b)| wider(a.value < b.value, a, b));
        promises.upper = a_upper.zip(b_upper).map(|(a, b)| wider(a.value > b.value, a, b));
    }
    Value::refined(ty, promises)
}

fn wider(first_is_wider: bool, first: Bound, second: Bound) -> Bound {
    if first_is_wider || (first.value == second.value && first.inclusive) { first } else { second }
}

fn inconsistent(a: &Type, b: &Type, is_shown: bool) -> Diagnostic {
    // The attribute names of a secret object are part of the secret.
    let reason = if is_shown { format!(" {}", difference(a, b)) } else { String::new() };
    let detail = format!("No one type fits both results of this conditional.{reason}");
    Diagnostic::error("Inconsistent conditional result types", detail)
}

/// The first place where two types cannot be unified.
fn difference(a: &Type, b: &Type) -> String {
    let clashes = |a: &Type, b: &Type| unify(&[a.clone(), b.clone()]).is_none();
    let inner = match (a, b) {
        (Type::Object(a), Type::Object(b)) => {
            let only_in = |side: &str, name| format!("Only the {side} result has the attribute {name:?}.");
            let mut shared = a.iter().filter_map(|(name, ty)| Some((name, ty, b.get(name)?)));
            let clash = shared.find(|(_, a, b)| clashes(a, b));
            clash
                .map(|(name, a, b)| format!("They differ in attribute {name:?}. {}", difference(a, b)))
                .or_else(|| a.names().iter().find(|name| b.get(name).is_none()).map(|n| only_in("true", n)))
                .or_else(|| b.names().iter().find(|name| a.get(name).is_none()).map(|n| only_in("false", n)))
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() != b.len() => {
            Some(format!("The tuples have lengths {} and {}, and mixed elements.", a.len(), b.len()))
        }
        _ if std::mem::discriminant(a) == std::mem::discriminant(b) => {
            let clash = a.children().iter().zip(b.children()).find(|(a, b)| clashes(a, b));
            clash.map(|(a, b)| format!("They differ in their elements. {}", difference(a, b)))
        }
        _ => None,
    };
    inner.unwrap_or_else(|| format!("One is {}, the other {}.", a.friendly_name(), b.friendly_name()))
}
