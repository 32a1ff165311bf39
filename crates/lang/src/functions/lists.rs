//! Functions whose arguments are converted to lists.

use rustc_hash::FxHashSet;
use terrane_value::{Refinement, Type, Value, unify};

use super::CallError;
use super::function::{Call, CallResult, Function, converted, number, param};

pub(super) fn functions() -> Vec<Function> {
    let (any_list, strings) = (|| Type::list(Type::Dynamic), || Type::list(Type::String));
    let bools = || [param("list", Type::list(Type::Bool))];
    vec![
        Function::new("alltrue", bools(), Type::Bool, all_true),
        Function::new("anytrue", bools(), Type::Bool, any_true),
        Function::new("compact", [param("list", strings())], strings(), compact),
        Function::new("sort", [param("list", strings()).or_unknown()], strings(), sort),
        Function::new("distinct", [param("list", any_list())], any_list(), distinct)
            .typed_by(|args| Ok(args[0].ty().clone())),
        Function::new(
            "chunklist",
            [param("list", any_list()).or_marked(), number("size").or_marked()],
            Type::list(any_list()),
            chunks,
        )
        .typed_by(|args| Ok(Type::list(args[0].ty().clone()))),
        Function::new(
            "matchkeys",
            ["values", "keys", "searchset"].map(|name| param(name, any_list())),
            any_list(),
            match_keys,
        )
        .typed_by(|args| key_list_type(args).map(|_| args[0].ty().clone())),
    ]
}

/// As in the reference, an unknown hides any `false` after it.
fn all_true(call: &Call) -> CallResult {
    Ok(match call.items(0).iter().find(|item| item.as_bool() != Some(true)) {
        Some(item) if !item.is_known() => call.unknown(),
        found => found.is_none().into(),
    })
}

fn any_true(call: &Call) -> CallResult {
    let found = call.items(0).iter().any(|item| item.as_bool() == Some(true));
    Ok(if found || call.args[0].is_wholly_known() { found.into() } else { call.unknown() })
}

fn compact(call: &Call) -> CallResult {
    if !call.args[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    let kept = call.items(0).iter().filter(|item| item.as_str().is_some_and(|text| !text.is_empty()));
    Ok(Value::list(Type::String, kept.cloned().collect()))
}

fn sort(call: &Call) -> CallResult {
    if !call.args[0].is_wholly_known() {
        let (min_length, max_length) = call.args[0].length_bounds();
        return Ok(Value::refined(
            call.result_type.clone(),
            Refinement { min_length, max_length, ..Refinement::not_null() },
        ));
    }
    if let Some(index) = call.items(0).iter().position(Value::is_null) {
        return Err(CallError::at(0, format!("element {index} is null, which cannot be sorted")));
    }
    let mut items = call.items(0).to_vec();
    items.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
    Ok(Value::list(Type::String, items))
}

fn distinct(call: &Call) -> CallResult {
    if !call.args[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    let mut seen = FxHashSet::default();
    Ok(Value::list(
        call.element_type(),
        call.items(0).iter().filter(|item| seen.insert(*item)).cloned().collect(),
    ))
}

fn chunks(call: &Call) -> CallResult {
    let size =
        usize::try_from(call.whole(1)?).map_err(|_| CallError::at(1, "the size must not be negative"))?;
    let element = call.args[0].ty().element().unwrap_or(&Type::Dynamic);
    let chunks = call.items(0).chunks(if size == 0 { usize::MAX } else { size });
    let lists = chunks.map(|chunk| Value::list(element.clone(), chunk.to_vec())).collect();
    Ok(Value::list(call.element_type(), lists).with_marks(call.outer_marks()))
}

fn key_list_type(args: &[Value]) -> CallResult<Type> {
    unify([args[1].ty(), args[2].ty()])
        .ok_or_else(|| CallError::new("keys and searchset must be of the same type"))
}

fn match_keys(call: &Call) -> CallResult {
    if call.items(0).len() != call.items(1).len() {
        return Err(CallError::new("keys and values must have the same length"));
    }
    let ty = key_list_type(call.args)?;
    let (keys, wanted) = (converted(1, &call.args[1], &ty)?, converted(2, &call.args[2], &ty)?);
    if !wanted.children().is_empty() && !call.args.iter().all(Value::is_wholly_known) {
        return Ok(call.unknown());
    }
    let wanted: FxHashSet<&Value> = wanted.children().iter().collect();
    let kept = call.items(0).iter().zip(keys.children()).filter(|(_, key)| wanted.contains(key));
    Ok(Value::list(call.element_type(), kept.map(|(value, _)| value.clone()).collect()))
}
