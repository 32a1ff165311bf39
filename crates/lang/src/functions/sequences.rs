//! Functions that take lists and tuples alike, and keep each element's type and marks.

use terrane_value::{Bound, Kind, Marks, Refinement, Type, Value, unify};

use super::function::{Call, CallResult, Function, any, converted, number, whole_number};
use super::{CallError, limits, text};

pub(super) fn functions() -> Vec<Function> {
    let list = || any("list").or_marked();
    let generic = |name, params: &[_], body| Function::new(name, params, Type::Dynamic, body);
    let values = || any("vals").or_null().or_unknown().or_dynamic();
    vec![
        Function::new("length", [any("value").or_unknown().or_dynamic().or_marked()], Type::Number, length),
        generic("element", &[list(), number("index")], element).typed_by(element_type).unrefined(),
        generic("slice", &[list(), number("start_index"), number("end_index")], slice).typed_by(slice_type),
        generic("reverse", &[list()], reverse).typed_by(reversed_type),
        generic("flatten", &[list()], flatten)
            .typed_by(|args| sequence_type(&args[0]).map(|_| Type::Dynamic)),
        generic("concat", &[], concat).variadic(any("seqs").or_marked()).typed_by(concatenated_type),
        generic("contains", &[any("list"), any("value").or_null().or_dynamic()], contains).typed_by(|args| {
            let is_untyped = !args[1].is_known() && args[1].ty().is_dynamic();
            Ok(if is_untyped { Type::Dynamic } else { Type::Bool })
        }),
        generic("index", &[any("list"), any("value")], index).typed_by(|_| Ok(Type::Number)),
        generic("one", &[any("list")], one).typed_by(only_type).unrefined(),
        generic("coalesce", &[], coalesce).variadic(values()).typed_by(|args| {
            unify(args.iter().map(Value::ty))
                .ok_or_else(|| CallError::new("all arguments must have the same type"))
        }),
        generic("coalescelist", &[], coalesce_lists).variadic(values()).typed_by(coalesced_list_type),
    ]
}

fn expected(position: usize, what: &str, given: &Value) -> CallError {
    CallError::at(position, format!("{what} is required, not {}", given.ty().friendly_name()))
}

fn sequence_type(value: &Value) -> CallResult<&Type> {
    Some(value.ty()).filter(|ty| ty.is_sequence()).ok_or_else(|| expected(0, "a list, set or tuple", value))
}

fn not_ordered(position: usize, given: &Value) -> CallError {
    expected(position, "a list or tuple", given)
}

/// A list if the call's type is one, and otherwise a tuple.
fn sequence(call: &Call, items: Vec<Value>) -> Value {
    if let Type::List(_) = call.result_type {
        Value::list(call.element_type(), items)
    } else {
        Value::tuple(items)
    }
}

fn length(call: &Call) -> CallResult {
    let value = &call.args[0];
    let length = match (value.as_str(), value.refinement()) {
        (Some(text), _) => Value::number(text::length(text)),
        (_, Some(promise)) if *value.ty() == Type::String => {
            let least = promise.prefix.as_deref().map_or(0, text::length);
            let lower = Some(Bound { value: least.into(), inclusive: true });
            Value::refined(Type::Number, Refinement { lower, ..Default::default() })
        }
        _ if value.depth() > 0 => value.length(),
        _ if value.ty().is_dynamic() => call.unknown(),
        _ if value.ty().is_primitive() => {
            return Err(expected(0, "a string, a collection or a structure", value));
        }
        _ => value.length(),
    };
    Ok(length.with_marks(value.marks()))
}

/// The index wraps around, in both directions.
fn wrapped_index(args: &[Value], length: usize) -> CallResult<usize> {
    let index = whole_number(args, 1)?.checked_rem_euclid(length as i64);
    index
        .map(|index| index as usize)
        .ok_or_else(|| CallError::at(0, "cannot use element function with an empty list"))
}

fn element_type(args: &[Value]) -> CallResult<Type> {
    match args[0].ty() {
        Type::List(element) => Ok((**element).clone()),
        Type::Tuple(_) if !args[1].is_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => Ok(types[wrapped_index(args, types.len())?].clone()),
        _ => Err(not_ordered(0, &args[0])),
    }
}

fn element(call: &Call) -> CallResult {
    let items = call.items(0);
    Ok(items[wrapped_index(call.args, items.len())?].clone().with_marks(call.outer_marks()))
}

/// `None` while an index is unknown.
fn slice_range(args: &[Value]) -> CallResult<Option<std::ops::Range<usize>>> {
    let length =
        args[0].length().as_i64().filter(|_| args[0].is_known() || args[0].ty().as_tuple().is_some());
    let index = |position: usize| match args[position]
        .is_known()
        .then(|| whole_number(args, position))
        .transpose()?
    {
        Some(..0) => Err(CallError::at(position, "the index must not be negative")),
        Some(index) if length.is_some_and(|length| index > length) => {
            Err(CallError::at(position, "the index lies beyond the end of the list"))
        }
        index => Ok(index.map(|index| index as usize)),
    };
    match index(1)?.zip(index(2)?) {
        Some((start, end)) if start > end => Err(CallError::at(1, "the start must not be after the end")),
        bounds => Ok(bounds.map(|(start, end)| start..end)),
    }
}

fn slice_type(args: &[Value]) -> CallResult<Type> {
    match args[0].ty() {
        list @ Type::List(_) => slice_range(args).map(|_| list.clone()),
        Type::Tuple(types) => {
            Ok(slice_range(args)?.map_or(Type::Dynamic, |range| Type::tuple(types[range].to_vec())))
        }
        _ => Err(not_ordered(0, &args[0])),
    }
}

fn slice(call: &Call) -> CallResult {
    let items = call.items(0)[slice_range(call.args)?.unwrap_or_default()].to_vec();
    Ok(sequence(call, items).with_marks(call.outer_marks()))
}

fn reversed_type(args: &[Value]) -> CallResult<Type> {
    let ty = sequence_type(&args[0])?;
    Ok(ty.element().cloned().map_or_else(|| Type::tuple(ty.children().iter().rev().cloned()), Type::list))
}

fn reverse(call: &Call) -> CallResult {
    Ok(sequence(call, call.items(0).iter().rev().cloned().collect()).with_marks(call.outer_marks()))
}

#[derive(Default)]
struct Flattened {
    items: Vec<Value>,
    /// Those of the sequences, which are gone from the result.
    marks: Marks,
    is_unknown: bool,
    visited: usize,
}

impl Flattened {
    fn add_all(&mut self, sequence: &Value) -> CallResult<()> {
        self.marks |= sequence.marks();
        if !sequence.is_known() || !sequence.length().is_known() {
            self.is_unknown = true;
            return Ok(());
        }
        self.visited += sequence.children().len();
        limits::check_items(self.visited)?;
        for item in sequence.children() {
            match item.kind() {
                Kind::List(_) | Kind::Set(_) | Kind::Tuple(_) => self.add_all(item)?,
                Kind::Unknown(unknown) if unknown.ty().is_sequence() || unknown.ty().is_dynamic() => {
                    self.add_all(item)?
                }
                _ => self.items.push(item.clone()),
            }
        }
        Ok(())
    }
}

fn flatten(call: &Call) -> CallResult {
    let mut flat = Flattened::default();
    flat.add_all(&call.args[0])?;
    Ok(if flat.is_unknown { call.unknown() } else { Value::tuple(flat.items) }.with_marks(flat.marks))
}

fn concatenated_type(args: &[Value]) -> CallResult<Type> {
    if args.is_empty() {
        return Err(CallError::new("at least one argument is required"));
    }
    if args.iter().all(|it| matches!(it.ty(), Type::List(_)))
        && let Some(list) = unify(args.iter().map(Value::ty))
    {
        return Ok(list);
    }
    let mut types = Vec::new();
    for (position, argument) in args.iter().enumerate() {
        match argument.ty() {
            Type::Tuple(elements) => types.extend(elements.iter().cloned()),
            Type::List(_) if !argument.is_known() => return Ok(Type::Dynamic),
            Type::List(_) => types.extend(argument.children().iter().map(|item| item.ty().clone())),
            _ => return Err(not_ordered(position, argument)),
        }
        limits::check_items(types.len())?;
    }
    Ok(Type::tuple(types))
}

fn concat(call: &Call) -> CallResult {
    limits::check_items(call.args.iter().map(|argument| argument.children().len()).sum())?;
    let mut items = Vec::new();
    for (position, argument) in call.args.iter().enumerate() {
        match call.result_type {
            list @ Type::List(_) => items.extend_from_slice(converted(position, argument, list)?.children()),
            _ => items.extend_from_slice(argument.children()),
        }
    }
    Ok(sequence(call, items).with_marks(call.outer_marks()))
}

fn contains(call: &Call) -> CallResult {
    let (list, wanted) = (&call.args[0], &call.args[1]);
    let is_searchable = matches!(sequence_type(list)?, Type::Set(element) if **element == *wanted.ty());
    if let Some(answer) = is_searchable.then(|| list.set_contains(wanted)).flatten() {
        return Ok(answer.into());
    }
    let mut is_certain = true;
    for item in list.children() {
        match wanted.known_equals(item) {
            Some(true) => return Ok(true.into()),
            answer => is_certain &= answer.is_some(),
        }
    }
    Ok(if is_certain { false.into() } else { call.unknown() })
}

fn index(call: &Call) -> CallResult {
    let (Kind::List(items) | Kind::Tuple(items)) = call.args[0].kind() else {
        return Err(not_ordered(0, &call.args[0]));
    };
    match items
        .iter()
        .map(|item| item.known_equals(&call.args[1]))
        .enumerate()
        .find(|(_, equal)| *equal != Some(false))
    {
        Some((position, Some(_))) => Ok(Value::number(position)),
        Some((_, None)) => Ok(call.unknown()),
        None => Err(CallError::new("item not found")),
    }
}

fn more_than_one() -> CallError {
    CallError::at(0, "a list, set or tuple of at most one element is required")
}

fn only_type(args: &[Value]) -> CallResult<Type> {
    match sequence_type(&args[0])?.children() {
        [] => Ok(Type::Dynamic),
        [only] => Ok(only.clone()),
        _ => Err(more_than_one()),
    }
}

fn one(call: &Call) -> CallResult {
    match call.items(0) {
        [] => Ok(Value::null(call.result_type.clone())),
        [only] => Ok(only.clone()),
        _ if !call.args[0].length().is_known() => Ok(call.unknown()),
        _ => Err(more_than_one()),
    }
}

fn coalesce(call: &Call) -> CallResult {
    for (position, argument) in call.args.iter().enumerate() {
        let value = converted(position, argument, call.result_type)?;
        if !value.is_known() {
            return Ok(call.unknown());
        } else if !value.is_null() && value.as_str() != Some("") {
            return Ok(value);
        }
    }
    Err(CallError::new("no non-null, non-empty-string arguments"))
}

fn coalesced_list_type(args: &[Value]) -> CallResult<Type> {
    let first = args.first().ok_or_else(|| CallError::new("at least one argument is required"))?;
    for (position, argument) in args.iter().enumerate() {
        match argument.ty() {
            _ if !argument.is_known() => return Ok(Type::Dynamic),
            Type::List(_) | Type::Tuple(_) => {}
            _ => return Err(not_ordered(position, argument)),
        }
    }
    Ok(if args.iter().all(|argument| argument.ty() == first.ty()) {
        first.ty().clone()
    } else {
        Type::Dynamic
    })
}

fn coalesce_lists(call: &Call) -> CallResult {
    match call.args.iter().find(|list| !list.is_known() || !list.children().is_empty()) {
        Some(list) => Ok(if list.is_known() { list.clone() } else { call.unknown() }),
        None => Err(CallError::new("no non-null, non-empty arguments")),
    }
}
