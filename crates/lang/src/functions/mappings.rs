//! Functions of maps and objects.

use std::collections::BTreeMap;

use terrane_value::{Kind, Marks, Str, Type, Value};

use super::CallError;
use super::function::{Call, CallResult, Function, any, converted, param, string};

pub(super) fn functions() -> Vec<Function> {
    let generic = |name, params: &[_], body| Function::new(name, params, Type::Dynamic, body);
    let string_lists = || Type::map(Type::list(Type::String));
    vec![
        generic("keys", &[any("inputMap").or_unknown().or_marked()], keys),
        generic("values", &[any("mapping").or_marked()], values).typed_by(values_type),
        generic("lookup", &[any("inputMap").or_marked(), string("key").or_marked()], lookup)
            .variadic(any("default").verbatim())
            .typed_by(looked_up_type)
            .unrefined(),
        generic("merge", &[], merge)
            .variadic(any("maps").or_null().or_dynamic().or_marked())
            .typed_by(merged_type),
        generic(
            "zipmap",
            &[param("keys", Type::list(Type::String)).or_marked(), any("values").or_marked()],
            zip,
        )
        .typed_by(zipped_type),
        Function::new("transpose", [param("values", string_lists())], string_lists(), transpose),
    ]
}

fn not_a_mapping(position: usize, given: &Value) -> CallError {
    CallError::at(position, format!("a map or object is required, not {}", given.ty().friendly_name()))
}

fn keys(call: &Call) -> CallResult {
    let strings = |names: &mut dyn Iterator<Item = &Str>| names.cloned().map(Value::string).collect();
    let mapping = &call.args[0];
    let keys = match (mapping.kind(), mapping.ty()) {
        (Kind::Map(fields), _) => Value::list(Type::String, strings(&mut fields.keys())),
        (_, Type::Object(object)) => Value::tuple(strings(&mut object.names().iter())),
        (_, Type::Map(_)) => Value::unknown(Type::list(Type::String)),
        _ => return Err(not_a_mapping(0, mapping)),
    };
    Ok(keys.with_marks(mapping.marks()))
}

fn values_type(args: &[Value]) -> CallResult<Type> {
    // The tuple that comes out has its own type, which is costly and seldom asked for.
    if matches!(args[0].kind(), Kind::Object(_)) {
        return Ok(Type::Dynamic);
    }
    match args[0].ty() {
        Type::Map(element) => Ok(Type::List(element.clone())),
        Type::Object(object) => Ok(Type::tuple(object.types().to_vec())),
        _ => Err(not_a_mapping(0, &args[0])),
    }
}

fn values(call: &Call) -> CallResult {
    let items = call.items(0).to_vec();
    let values = if call.result_type.is_collection() {
        Value::list(call.element_type(), items)
    } else {
        Value::tuple(items)
    };
    Ok(values.with_marks(call.outer_marks()))
}

fn no_such_key(key: &str) -> CallError {
    CallError::at(1, "there is no such key, and no default").quoting(key)
}

fn looked_up_type(args: &[Value]) -> CallResult<Type> {
    if args.len() > 3 {
        return Err(CallError::at(3, "too many arguments"));
    }
    match (args[0].ty(), args[1].as_str(), args.get(2)) {
        (Type::Object(_), None, _) => Ok(Type::Dynamic),
        (Type::Object(object), Some(key), default) => {
            object.get(key).or(default.map(Value::ty)).cloned().ok_or_else(|| no_such_key(key))
        }
        (Type::Map(element), _, default) => {
            default.map(|default| converted(2, default, element)).transpose().map(|_| (**element).clone())
        }
        _ => Err(not_a_mapping(0, &args[0])),
    }
}

fn lookup(call: &Call) -> CallResult {
    let found = match (call.args[0].get(call.text(1)), call.args.get(2)) {
        (Some(found), _) => found.clone(),
        (None, Some(default)) => converted(2, default, call.result_type)?,
        (None, None) => return Err(no_such_key(call.text(1))),
    };
    Ok(found.with_marks(call.args[0].marks() | call.args[1].marks()))
}

fn merged_type(args: &[Value]) -> CallResult<Type> {
    // The object that comes out has its own type.
    if args.iter().all(|argument| matches!(argument.kind(), Kind::Object(_))) {
        return Ok(Type::Dynamic);
    }
    for (position, argument) in args.iter().enumerate() {
        match argument.ty() {
            Type::Dynamic => return Ok(Type::Dynamic),
            Type::Map(_) | Type::Object(_) => {}
            _ => return Err(not_a_mapping(position, argument)),
        }
    }
    if let Some(first) = args.first().filter(|first| args.iter().all(|argument| argument.ty() == first.ty()))
    {
        return Ok(first.ty().clone());
    }
    if args.iter().all(Value::is_known) {
        return Ok(Type::Dynamic);
    }
    let mut attributes = Vec::new();
    for argument in args.iter().filter(|argument| !argument.is_null()) {
        match (argument.as_fields(), argument.ty().as_object()) {
            (Some(fields), _) => {
                attributes.extend(fields.iter().map(|(name, value)| (name.clone(), value.ty().clone())))
            }
            (None, Some(object)) => {
                attributes.extend(object.iter().map(|(name, ty)| (name.clone(), ty.clone())))
            }
            (None, None) => return Ok(Type::Dynamic),
        }
    }
    Ok(Type::object(attributes))
}

/// A map if the call's type is one, and otherwise an object.
fn mapping(call: &Call, entries: Vec<(Str, Value)>) -> Value {
    if call.result_type.is_collection() {
        Value::map(call.element_type(), entries)
    } else {
        Value::object(entries)
    }
}

fn merge(call: &Call) -> CallResult {
    let mut entries = Vec::with_capacity(call.args.iter().map(|argument| argument.children().len()).sum());
    let mut marks = Marks::NONE;
    for (position, argument) in call.args.iter().enumerate().filter(|(_, argument)| !argument.is_null()) {
        let fields = argument.as_fields().ok_or_else(|| not_a_mapping(position, argument))?;
        entries.extend(fields.iter().map(|(name, value)| (name.clone(), value.clone())));
        marks |= argument.marks();
    }
    Ok(mapping(call, entries).with_marks(marks))
}

fn pair_up<T: Clone>(keys: &Value, values: &[T]) -> CallResult<Vec<(Str, T)>> {
    let keys = keys.children();
    if keys.len() != values.len() {
        return Err(CallError::new(format!("there are {} keys but {} values", keys.len(), values.len())));
    }
    let pair = |(key, value): (&Value, &T)| Some((key.as_shared_str()?.clone(), value.clone()));
    keys.iter().zip(values).map(pair).collect::<Option<_>>().ok_or_else(|| CallError::at(0, "a key is null"))
}

fn zipped_type(args: &[Value]) -> CallResult<Type> {
    match args[1].ty() {
        Type::List(element) => Ok(Type::Map(element.clone())),
        Type::Tuple(_) if !args[0].is_wholly_known() || args[1].is_known() => Ok(Type::Dynamic),
        Type::Tuple(types) => pair_up(&args[0], types).map(Type::object),
        other => Err(CallError::at(1, format!("a list or tuple is required, not {}", other.friendly_name()))),
    }
}

fn zip(call: &Call) -> CallResult {
    if !call.args[0].is_wholly_known() {
        return Ok(call.unknown().with_marks(call.outer_marks()));
    }
    Ok(mapping(call, pair_up(&call.args[0], call.items(1))?)
        .with_marks(call.outer_marks() | call.args[0].deep_marks()))
}

fn transpose(call: &Call) -> CallResult {
    if !call.args[0].is_wholly_known() {
        return Ok(call.unknown());
    }
    let mut keys_by_item = BTreeMap::<Str, Vec<Value>>::new();
    for (key, list) in call.args[0].as_fields().into_iter().flatten() {
        let has_null = || CallError::at(0, "a list is null or holds a null").quoting(key);
        for item in list.as_seq().ok_or_else(has_null)? {
            keys_by_item
                .entry(item.as_shared_str().ok_or_else(has_null)?.clone())
                .or_default()
                .push(key.clone().into());
        }
    }
    Ok(mapping(
        call,
        keys_by_item.into_iter().map(|(item, keys)| (item, Value::list(Type::String, keys))).collect(),
    ))
}
