//! Functions of numbers.

use std::f64::consts::LOG2_E;

use dashu_int::{IBig, UBig};
use terrane_value::{Number, NumberError, Type, Value};

use super::CallError;
use super::function::{Call, CallResult, Function, any, converted, number};

const LONGEST_RANGE: usize = 1024;
/// Above what a number can hold, and checked first because parsing is quadratic.
const MOST_BITS: usize = 400_000;

pub(super) fn functions() -> Vec<Function> {
    let unary = |name, body| Function::new(name, [number("num")], Type::Number, body);
    let binary =
        |name, second, body| Function::new(name, [number("num"), number(second)], Type::Number, body);
    let extreme = |name, body| Function::new(name, [], Type::Number, body).variadic(number("numbers"));
    vec![
        unary("abs", |call| Ok(call.number(0).abs().into())),
        unary("ceil", |call| Ok(call.number(0).ceil().into())),
        unary("floor", |call| Ok(call.number(0).floor().into())),
        unary("signum", |call| Ok(call.whole(0)?.signum().into())),
        binary("log", "base", |call| from_float(libm::log(float(call, 0)?) / libm::log(float(call, 1)?))),
        binary("pow", "power", |call| from_float(power(float(call, 0)?, float(call, 1)?))),
        extreme("max", |call| {
            numbers(call).reduce(|a, b| if b > a { b } else { a }).ok_or_else(none_given).map(owned)
        }),
        extreme("min", |call| numbers(call).min().ok_or_else(none_given).map(owned)),
        Function::new("parseint", [any("number"), number("base")], Type::Dynamic, parse_integer).typed_by(
            |args| match args[0].ty() {
                Type::String => Ok(Type::Number),
                other => {
                    Err(CallError::at(0, format!("a string is required, not {}", other.friendly_name())))
                }
            },
        ),
        Function::new("range", [], Type::list(Type::Number), range).variadic(number("params")),
        Function::new("sum", [any("list")], Type::Dynamic, sum).typed_by(|_| Ok(Type::Number)),
    ]
}

impl From<NumberError> for CallError {
    fn from(error: NumberError) -> CallError {
        if error == NumberError::Limit {
            CallError::limit(error.to_string())
        } else {
            CallError::new(error.to_string())
        }
    }
}

fn numbers<'a>(call: &'a Call) -> impl Iterator<Item = &'a Number> {
    call.args.iter().filter_map(Value::as_number)
}

fn owned(number: &Number) -> Value {
    number.clone().into()
}

fn none_given() -> CallError {
    CallError::new("at least one number is required")
}

fn float(call: &Call, position: usize) -> CallResult<f64> {
    match call.number(position).to_f64() {
        value if value.is_finite() || call.number(position).is_infinite() => Ok(value),
        _ => Err(CallError::at(position, "the number is too large for 64-bit floating point")),
    }
}

fn from_float(value: f64) -> CallResult {
    Ok(Number::from_f64(value).ok_or(NumberError::Undefined)?.into())
}

/// Repeated squaring, times an exponential for the fraction. The C library is more exact, but the last
/// digit has to be the reference's.
fn power(base: f64, exponent: f64) -> f64 {
    let (mut whole, mut fraction) = (exponent.abs().trunc(), exponent.abs().fract());
    if base == 0.0 || !base.is_finite() || whole >= 2f64.powi(63) || base < 0.0 && fraction != 0.0 {
        return base.powf(exponent);
    }
    if exponent.abs() == 0.5 {
        return if exponent > 0.0 { base.sqrt() } else { 1.0 / base.sqrt() };
    }
    if fraction > 0.5 {
        (whole, fraction) = (whole + 1.0, fraction - 1.0);
    }
    // Powers of two are kept apart, so that nothing overflows early.
    let (mut result, mut twos) =
        (if fraction == 0.0 { 1.0 } else { exponential(fraction * libm::log(base)) }, 0);
    let (mut square, mut square_twos) = libm::frexp(base);
    for bit in 0..63 {
        if (whole as u64 >> bit) & 1 == 1 {
            (result, twos) = (result * square, twos + square_twos);
        }
        let (next, carry) = libm::frexp(square * square);
        (square, square_twos) = (next, (square_twos * 2 + carry).clamp(-(1 << 20), 1 << 20));
    }
    if exponent < 0.0 { libm::ldexp(1.0 / result, -twos) } else { libm::ldexp(result, twos) }
}

/// A Taylor series on a sixteenth of the reduced argument, squared four times, which rounds as the
/// reference does on x86-64.
fn exponential(x: f64) -> f64 {
    const LN_2_HIGH: f64 = 0.693_147_180_559_663;
    const LN_2_LOW: f64 = 2.823_529_056_303_157_7e-13;
    let twos = (x * LOG2_E).round_ties_even();
    let small = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, x)) / 16.0;
    let factorials = [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let series =
        factorials.iter().fold(1.0f64 / 40320.0, |sum, factorial| sum.mul_add(small, 1.0 / factorial));
    let excess = (0..3).fold(small * series, |excess, _| excess * (excess + 2.0));
    libm::ldexp(excess.mul_add(excess + 2.0, 1.0), twos as i32)
}

fn parse_integer(call: &Call) -> CallResult {
    let (text, base) = (call.text(0), call.whole(1)?);
    if !(2..=62).contains(&base) {
        return Err(CallError::at(1, "the base must be between 2 and 62"));
    }
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.trim_start_matches('0').len() * base.ilog2() as usize > MOST_BITS {
        return Err(NumberError::Limit.into());
    }
    // Above base 36, upper-case letters are digits of their own.
    let digit = |c: char| Some(c.to_digit(36)? + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 });
    let shift_in =
        |sum: UBig, c| Some(sum * base as u32 + digit(c).filter(|digit| i64::from(*digit) < base)?);
    let magnitude = digits.chars().try_fold(UBig::ZERO, shift_in).filter(|_| !digits.is_empty());
    let magnitude =
        IBig::from(magnitude.ok_or_else(|| CallError::at(0, "not an integer in that base").quoting(text))?);
    Ok(Number::from_integer(&if text.starts_with('-') { -magnitude } else { magnitude })?.into())
}

fn range(call: &Call) -> CallResult {
    let toward = |start: &Number, end: &Number| Number::from(if end < start { -1 } else { 1 });
    let (mut next, end, step) = match numbers(call).collect::<Vec<_>>()[..] {
        [end] => (Number::ZERO, end, toward(&Number::ZERO, end)),
        [start, end] => (start.clone(), end, toward(start, end)),
        [start, end, step] => (start.clone(), end, step.clone()),
        _ => return Err(CallError::new("one, two or three arguments are required")),
    };
    let is_before = |a: &Number, b: &Number| if step.is_negative() { a > b } else { a < b };
    if is_before(end, &next) {
        return Err(CallError::at(1, "the step leads away from the end"));
    }
    let mut items = Vec::new();
    while is_before(&next, end) {
        if items.len() == LONGEST_RANGE {
            return Err(CallError::new(format!("the range exceeds the limit of {LONGEST_RANGE} values")));
        }
        items.push(owned(&next));
        next = next.checked_add(&step)?;
    }
    Ok(Value::list(Type::Number, items))
}

fn sum(call: &Call) -> CallResult {
    let items = call.args[0].as_seq().filter(|items| !items.is_empty());
    let items =
        items.ok_or_else(|| CallError::at(0, "a list, set or tuple with at least one number is required"))?;
    if !call.args[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    let mut total: Option<Number> = None;
    for item in items {
        let item = converted(0, item, &Type::Number)?;
        let term = item.as_number().ok_or_else(|| CallError::at(0, "an element is null"))?;
        total = Some(total.map_or_else(|| Ok(term.clone()), |total| total.checked_add(term))?);
    }
    Ok(total.unwrap_or(Number::ZERO).into())
}
