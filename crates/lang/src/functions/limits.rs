//! How large a result may be. Each check comes before the memory is taken.

use terrane_value::{MAX_DEPTH, Type, Value};

use super::CallError;
use super::function::CallResult;

pub(super) const MAX_BYTES: usize = 256 << 20;
const MAX_ITEMS: usize = 10_000_000;

pub(super) fn check_bytes(bytes: usize) -> CallResult<()> {
    match bytes <= MAX_BYTES {
        true => Ok(()),
        false => Err(CallError::limit(format!("the result exceeds the limit of {} MiB", MAX_BYTES >> 20))),
    }
}

pub(super) fn check_items(items: usize) -> CallResult<()> {
    match items <= MAX_ITEMS {
        true => Ok(()),
        false => Err(CallError::limit(format!("the result exceeds the limit of {MAX_ITEMS} elements"))),
    }
}

/// Converting copies a shared part for each place that holds it.
pub(crate) fn check_conversion(value: &Value, ty: &Type) -> Result<(), CallError> {
    if value.size() <= MAX_ITEMS || ty.is_dynamic() || value.ty() == ty {
        return Ok(());
    }
    Err(CallError::limit(format!("the value to convert exceeds the limit of {MAX_ITEMS} elements")))
}

pub(super) fn too_deep() -> CallError {
    CallError::limit(format!("the result exceeds the limit of {MAX_DEPTH} levels of nesting"))
}

/// Values share their parts, so a small one can be enormous when written out.
pub(super) fn check_spelled_out(value: &Value) -> CallResult<()> {
    fn add(value: &Value, items: &mut usize, bytes: &mut usize) -> CallResult<()> {
        let keys: usize = value.as_fields().map_or(0, |fields| fields.keys().map(|key| key.len()).sum());
        *items += value.children().len();
        *bytes += keys + value.as_str().map_or(0, str::len);
        check_items(*items)?;
        check_bytes(*bytes)?;
        value.children().iter().try_for_each(|child| add(child, items, bytes))
    }
    add(value, &mut 0, &mut 0)
}
