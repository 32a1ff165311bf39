//! Explicit conversions, and the signatures of `convert`, `try` and `can`.

use terrane_value::{Type, Value, can_convert};

use super::CallError;
use super::function::{Call, CallResult, Function, any, converted};

pub(super) fn functions() -> Vec<Function> {
    let to = |name, ty| Function::new(name, [any("v").verbatim()], ty, cast).unrefined();
    let lazy = |name| any(name).or_unknown().or_dynamic().or_marked();
    vec![
        to("tobool", Type::Bool),
        to("tonumber", Type::Number),
        to("tostring", Type::String),
        to("tolist", Type::list(Type::Dynamic)),
        to("toset", Type::set(Type::Dynamic)),
        to("tomap", Type::map(Type::Dynamic)),
        Function::new("convert", [any("value").verbatim(), any("type")], Type::Dynamic, |_| {
            Err(CallError::at(1, "a type is required, not a value"))
        }),
        Function::new("can", [lazy("expression")], Type::Bool, |_| Ok(true.into())),
        Function::new("try", [], Type::Dynamic, first).variadic(lazy("expressions")).unrefined(),
    ]
}

fn cast(call: &Call) -> CallResult {
    let value = &call.args[0];
    if !value.is_known() && can_convert(value.ty(), call.result_type) {
        // The reference forgets the element type and every refinement.
        return Ok(call.unknown().with_marks(value.marks()));
    }
    converted(0, value, call.result_type).map_err(|error| match value.as_str() {
        Some(text) => error.quoting(text),
        None => error,
    })
}

fn first(call: &Call) -> CallResult<Value> {
    call.args.first().cloned().ok_or_else(|| CallError::new("at least one argument is required"))
}
