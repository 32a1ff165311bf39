//! Functions of sets.

use terrane_value::{Refinement, Type, Value, unify};

use super::function::{Call, CallResult, Function, any, converted, param};
use super::{CallError, limits};

pub(super) fn functions() -> Vec<Function> {
    let set = |name| param(name, Type::set(Type::Dynamic));
    let operation = |name, params: &[_], body| {
        Function::new(name, params, Type::set(Type::Dynamic), body).typed_by(common_type)
    };
    vec![
        operation("setunion", &[set("first_set")], union).variadic(set("other_sets")),
        operation("setintersection", &[set("first_set")], |call| filter_first(call, true))
            .variadic(set("other_sets")),
        operation("setsubtract", &[set("a"), set("b")], |call| filter_first(call, false)),
        Function::new("setproduct", [], Type::Dynamic, product)
            .variadic(any("sets").or_unknown().or_marked())
            .typed_by(product_type),
    ]
}

/// An empty set of undecided type has no say.
fn common_type(args: &[Value]) -> CallResult<Type> {
    let has_say = |set: &&Value| {
        !set.is_known() || !set.children().is_empty() || set.ty().element() != Some(&Type::Dynamic)
    };
    let elements: Vec<&Type> = args.iter().filter(has_say).filter_map(|set| set.ty().element()).collect();
    let element = if elements.is_empty() { Some(Type::Dynamic) } else { unify(elements) };
    element.map(Type::set).ok_or_else(|| CallError::new("the sets must have compatible element types"))
}

fn unified(call: &Call) -> CallResult<Vec<Value>> {
    call.args.iter().enumerate().map(|(position, set)| converted(position, set, call.result_type)).collect()
}

fn union(call: &Call) -> CallResult {
    Ok(Value::set(call.element_type(), unified(call)?.iter().flat_map(Value::children).cloned().collect()))
}

/// The elements of the first set that are in all the others, or in none.
fn filter_first(call: &Call, is_in_others: bool) -> CallResult {
    let sets = unified(call)?;
    if !sets.iter().all(Value::is_wholly_known) {
        return Ok(call.unknown());
    }
    let is_kept = |item: &&Value| sets[1..].iter().all(|set| set.set_contains(item) == Some(is_in_others));
    Ok(Value::set(call.element_type(), sets[0].children().iter().filter(is_kept).cloned().collect()))
}

fn product_type(args: &[Value]) -> CallResult<Type> {
    if args.len() < 2 {
        return Err(CallError::new("at least two arguments are required"));
    }
    let element = |(position, factor): (usize, &Value)| match factor.ty() {
        Type::List(element) | Type::Set(element) => Ok((**element).clone()),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Dynamic),
        Type::Tuple(types) => unify(types.iter())
            .ok_or_else(|| CallError::at(position, "all elements must be of the same type")),
        _ => Err(CallError::at(position, "a set or a list is required")),
    };
    let row = Type::tuple(args.iter().enumerate().map(element).collect::<CallResult<Vec<_>>>()?);
    Ok(if args.iter().any(|factor| matches!(factor.ty(), Type::Set(_))) {
        Type::set(row)
    } else {
        Type::list(row)
    })
}

fn product(call: &Call) -> CallResult {
    if !call.args.iter().all(|factor| factor.is_known() && factor.length().is_known()) {
        return Ok(unknown_product(call).with_marks(call.outer_marks()));
    }
    let count = call.args.iter().fold(1usize, |count, factor| count.saturating_mul(factor.children().len()));
    limits::check_items(count.saturating_mul(call.args.len()))?;
    let row_type = call.element_type();
    let factor =
        |(position, ty)| call.items(position).iter().map(|item| converted(position, item, ty)).collect();
    let factors: Vec<Vec<Value>> =
        row_type.children().iter().enumerate().map(factor).collect::<CallResult<_>>()?;
    let row = |index: usize| {
        let mut period = count;
        let pick = |factor: &Vec<Value>| {
            period /= factor.len();
            factor[index / period % factor.len()].clone()
        };
        Value::tuple(factors.iter().map(pick).collect())
    };
    let build = if let Type::Set(_) = call.result_type { Value::set } else { Value::list };
    Ok(build(row_type.clone(), (0..count).map(row).collect()).with_marks(call.outer_marks()))
}

/// The reference bounds the length only while the bounds are small, and never for a set that holds unknowns.
fn unknown_product(call: &Call) -> Value {
    let grow = |most: usize, factor: &Value| {
        let length = factor.length_bounds().1.filter(|_| !factor.is_known() || factor.length().is_known())?;
        (length <= 1024).then(|| most * length).filter(|most| *most <= 2048)
    };
    let max_length = call.args.iter().try_fold(1, grow);
    Value::refined(call.result_type.clone(), Refinement { max_length, ..Refinement::not_null() })
}
