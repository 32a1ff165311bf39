//! The `assume…` functions, which add an author's promise to an unknown value and check it on a known one.
//!
//! A null keeps every promise but that of `assumenotnull`.

use terrane_value::{Refinement, Type, Value};

use super::CallError;
use super::function::{Call, CallResult, Function, Param, any, converted, number, param, string};

pub(super) fn functions() -> Vec<Function> {
    let value = any("value").or_unknown().or_dynamic().or_marked();
    let pair = [any("actual_value").verbatim(), any("expected_value").verbatim()];
    let prefixed = [string("string").verbatim(), string("expected_prefix").or_unknown()];
    let mut all = vec![
        // Every call refuses a null argument and promises a result that is not null, unless it says otherwise.
        Function::new("assumenotnull", [value], Type::Dynamic, |call| Ok(call.args[0].clone())),
        Function::new("assumeequal", pair, Type::Dynamic, equal).unrefined(),
        Function::new("assumestringprefix", prefixed, Type::String, prefix).unrefined(),
    ];
    let list = ["assumelistlength", "assumelistlengthmin", "assumelistlengthmax"];
    let set = ["assumesetlength", "assumesetlengthmin", "assumesetlengthmax"];
    let map = ["assumemaplength", "assumemaplengthmin", "assumemaplengthmax"];
    all.extend(length_functions(list, param("list", Type::list(Type::Dynamic))));
    all.extend(length_functions(set, param("set", Type::set(Type::Dynamic))));
    all.extend(length_functions(map, param("map", Type::map(Type::Dynamic))));
    all
}

fn length_functions([both, min, max]: [&'static str; 3], collection: Param) -> [Function; 3] {
    let (ty, collection) = (collection.ty.clone(), collection.verbatim());
    let [least, most] = ["min_length", "max_length"].map(|name| number(name).or_unknown());
    [
        Function::new(both, [collection.clone(), least.clone(), most.clone()], ty.clone(), |call| {
            length(call, bound(call, 1)?, bound(call, 2)?)
        }),
        Function::new(min, [collection.clone(), least], ty.clone(), |call| {
            length(call, bound(call, 1)?, None)
        }),
        Function::new(max, [collection, most], ty, |call| length(call, None, bound(call, 1)?)),
    ]
    .map(Function::unrefined)
}

fn equal(call: &Call) -> CallResult {
    let expected = &call.args[1];
    match converted(0, &call.args[0], expected.ty())?.known_equals(expected) {
        Some(false) => Err(CallError::at(0, "it is not equal to the value that is assumed")),
        _ => Ok(expected.clone()),
    }
}

fn prefix(call: &Call) -> CallResult {
    let (text, Some(assumed)) = (&call.args[0], call.args[1].as_shared_str()) else {
        return Ok(call.args[0].clone());
    };
    let broken = || CallError::at(0, "it does not start with the prefix that is assumed").quoting(assumed);
    let Some(known) = text.refinement() else {
        let holds = text.as_str().is_none_or(|text| text.starts_with(&**assumed));
        return if holds { Ok(text.clone()) } else { Err(broken()) };
    };
    match known.prefix.as_deref().unwrap_or_default() {
        start if start.starts_with(&**assumed) => Ok(text.clone()),
        start if assumed.starts_with(start) => {
            Ok(refined(text, Refinement { prefix: Some(assumed.clone()), ..known.clone() }))
        }
        _ => Err(broken()),
    }
}

/// `None` while it is unknown.
fn bound(call: &Call, position: usize) -> CallResult<Option<usize>> {
    let whole = call.args[position].is_known().then(|| call.whole(position)).transpose()?;
    let negative = |_| CallError::at(position, "a length cannot be negative");
    whole.map(usize::try_from).transpose().map_err(negative)
}

fn length(call: &Call, min: Option<usize>, max: Option<usize>) -> CallResult {
    let (collection, min) = (&call.args[0], min.unwrap_or(0));
    if max.is_some_and(|max| max < min) {
        return Err(CallError::at(2, "it is less than the minimum"));
    }
    if collection.is_null() {
        return Ok(collection.clone());
    }
    let (least, most) = collection.length_bounds();
    if most.is_some_and(|most| most < min) {
        return Err(CallError::at(0, "it has fewer elements than the minimum that is assumed").showing(min));
    }
    if let Some(max) = max.filter(|max| least > *max) {
        return Err(CallError::at(0, "it has more elements than the maximum that is assumed").showing(max));
    }
    let Some(known) = collection.refinement() else { return Ok(collection.clone()) };
    let (min_length, max_length) = (least.max(min), most.into_iter().chain(max).min());
    Ok(refined(collection, Refinement { min_length, max_length, ..known.clone() }))
}

fn refined(unknown: &Value, refinement: Refinement) -> Value {
    Value::refined(unknown.ty().clone(), refinement).with_marks(unknown.marks())
}
