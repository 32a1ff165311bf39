//! Unary and binary operators.

use std::cmp::Ordering;

use terrane_diag::Diagnostic;
use terrane_syntax::{BinaryOp, Expr, UnaryOp};
use terrane_value::{Bound, Kind, Marks, Number, NumberError, Refinement, Type, Value};

use super::Run;

pub(super) fn is_equality(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Equal | BinaryOp::NotEqual)
}

impl Run<'_> {
    pub(super) fn unary(&mut self, op: UnaryOp, operand: &Expr, expr: &Expr) -> Value {
        let ty = if op == UnaryOp::Not { Type::Bool } else { Type::Number };
        let (value, succeeded) = self.checked(operand);
        let Some(value) = self.operand(value, &ty, operand, "unary").filter(|_| succeeded) else {
            return Value::unknown(ty);
        };
        let result = match value.kind() {
            Kind::Bool(truth) => Value::bool(!truth),
            Kind::Number(number) => Value::number(number.negated()),
            Kind::Null(_) => return self.null_operand(expr, ty),
            // The reference drops the marks of an unknown operand.
            _ => return Value::unknown_not_null(ty),
        };
        result.with_marks(value.marks())
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: &Expr, right: &Expr, expr: &Expr) -> Value {
        use BinaryOp as Op;
        match op {
            Op::And | Op::Or => self.logical(op == Op::Or, left, right, expr),
            Op::Equal | Op::NotEqual => self.equality(op == Op::NotEqual, left, right),
            Op::Less => self.comparison(Ordering::Less, false, [left, right], expr),
            Op::LessOrEqual => self.comparison(Ordering::Less, true, [left, right], expr),
            Op::Greater => self.comparison(Ordering::Greater, false, [left, right], expr),
            Op::GreaterOrEqual => self.comparison(Ordering::Greater, true, [left, right], expr),
            Op::Add => self.arithmetic(Number::checked_add, [left, right], expr),
            Op::Subtract => self.arithmetic(Number::checked_sub, [left, right], expr),
            Op::Multiply => self.arithmetic(Number::checked_mul, [left, right], expr),
            Op::Divide => self.arithmetic(Number::checked_div, [left, right], expr),
            Op::Modulo => self.arithmetic(Number::checked_rem, [left, right], expr),
        }
    }

    fn operand(&mut self, value: Value, ty: &Type, expr: &Expr, side: &str) -> Option<Value> {
        self.convert(
            value,
            ty,
            expr,
            ("Invalid operand", &format_args!("Unsuitable value for {side} operand")),
        )
    }

    fn null_operand(&mut self, expr: &Expr, result: Type) -> Value {
        self.fail(expr, "Operation failed", || "Error during operation: argument must not be null.".into());
        Value::unknown(result)
    }

    fn equality(&mut self, negated: bool, left: &Expr, right: &Expr) -> Value {
        let ((left, left_succeeded), (right, right_succeeded)) = (self.checked(left), self.checked(right));
        if !left_succeeded || !right_succeeded {
            return Value::unknown(Type::Bool);
        }
        let mut equal = left.equals(&right);
        if left.is_null() || right.is_null() {
            // That a value is there tells nothing about a secret inside it.
            let deprecation = equal.marks().without(Marks::SENSITIVE | Marks::EPHEMERAL);
            equal = equal.unmark().0.with_marks(left.marks() | right.marks() | deprecation);
        }
        match equal.as_bool() {
            Some(truth) if negated => Value::bool(!truth).with_marks(equal.marks()),
            _ => equal,
        }
    }

    /// Both operands as numbers that are not null.
    fn numbers(&mut self, [left, right]: [&Expr; 2], expr: &Expr) -> Option<(Value, Value)> {
        let failures = self.failures;
        let (a, b) = (self.eval(left), self.eval(right));
        let a = self.operand(a, &Type::Number, left, "left");
        let b = self.operand(b, &Type::Number, right, "right");
        let (a, b) = a.zip(b).filter(|_| self.failures == failures)?;
        if a.is_null() || b.is_null() {
            self.null_operand(expr, Type::Number);
            return None;
        }
        Some((a, b))
    }

    fn arithmetic(
        &mut self,
        operation: fn(&Number, &Number) -> Result<Number, NumberError>,
        operands: [&Expr; 2],
        expr: &Expr,
    ) -> Value {
        let Some((a, b)) = self.numbers(operands, expr) else { return Value::unknown(Type::Number) };
        let result = match a.as_number().zip(b.as_number()) {
            Some((a, b)) => self.number(operation(a, b), expr),
            None => Value::unknown_not_null(Type::Number),
        };
        result.with_marks(a.marks() | b.marks())
    }

    fn comparison(&mut self, wanted: Ordering, or_equal: bool, operands: [&Expr; 2], expr: &Expr) -> Value {
        let Some((a, b)) = self.numbers(operands, expr) else { return Value::unknown(Type::Bool) };
        let truth = match (a.as_number().zip(b.as_number()), order_of_ranges(&a, &b)) {
            (Some((a, b)), _) => Some(a.cmp(b) == wanted || (or_equal && a == b)),
            (None, Some(order)) if order == wanted || !or_equal => Some(order == wanted),
            (None, Some(_)) => a.known_equals(&b),
            (None, None) => None,
        };
        let result = truth.map_or_else(|| Value::unknown_not_null(Type::Bool), Value::bool);
        result.with_marks(a.marks() | b.marks())
    }

    /// `decisive` is the value of one operand that settles the result, and hides the other's errors.
    fn logical(&mut self, decisive: bool, left: &Expr, right: &Expr, expr: &Expr) -> Value {
        let (a, left_faults) = self.provisionally(left);
        let (b, right_faults) = match a.as_bool() == Some(decisive) {
            true => (self.attempt(right).0, Default::default()),
            false => self.provisionally(right),
        };
        let a = self.operand(a, &Type::Bool, left, "left");
        let Some((a, b)) = a.zip(self.operand(b, &Type::Bool, right, "right")) else {
            return Value::unknown(Type::Bool);
        };
        // As in the reference, a null counts as false here.
        let truth = |value: &Value| value.is_known().then(|| value.as_bool() == Some(true));
        let (result, counted) = match (truth(&a), truth(&b)) {
            (Some(a), _) if a == decisive => (Some(a), [true, false]),
            (_, Some(b)) if b == decisive => (Some(b), [false, true]),
            (None, None) => (None, [true, left_faults.0 > 0]),
            (None, Some(_)) => (None, [true, false]),
            (Some(_), None) => (None, [false, true]),
            (Some(_), Some(_)) if a.is_null() || b.is_null() => return self.null_operand(expr, Type::Bool),
            (Some(_), Some(_)) => (Some(!decisive), [true, true]),
        };
        for ((failures, errors), _) in [left_faults, right_faults].into_iter().zip(counted).filter(|it| it.1)
        {
            self.failures += failures;
            self.errors.extend(errors);
        }
        let result = result.map_or_else(|| Value::unknown_not_null(Type::Bool), Value::bool);
        result.with_marks(a.marks() | b.marks())
    }

    /// Evaluates, and hands over the failures and errors instead of keeping them.
    fn provisionally(&mut self, expr: &Expr) -> (Value, (usize, Vec<Diagnostic>)) {
        let (failures, reported) = (self.failures, self.errors.len());
        let value = self.eval(expr);
        (value, (std::mem::replace(&mut self.failures, failures) - failures, self.errors.split_off(reported)))
    }
}

/// The range that a number lies in, known or not.
pub(super) fn range_of(value: &Value) -> (Option<Bound>, Option<Bound>) {
    match (value.as_number(), value.refinement()) {
        (Some(number), _) => {
            let bound = Bound { value: number.clone(), inclusive: true };
            (Some(bound.clone()), Some(bound))
        }
        (None, Some(Refinement { lower, upper, .. })) => (lower.clone(), upper.clone()),
        (None, None) => (None, None),
    }
}

/// How two numbers compare, if one is unknown and their ranges lie strictly apart.
fn order_of_ranges(a: &Value, b: &Value) -> Option<Ordering> {
    if a.is_known() && b.is_known() {
        return None;
    }
    let ((a_lower, a_upper), (b_lower, b_upper)) = (range_of(a), range_of(b));
    let is_below =
        |upper: Option<Bound>, lower: Option<Bound>| upper.zip(lower).is_some_and(|(u, l)| u.value < l.value);
    if is_below(a_upper, b_lower) {
        return Some(Ordering::Less);
    }
    is_below(b_upper, a_lower).then_some(Ordering::Greater)
}
