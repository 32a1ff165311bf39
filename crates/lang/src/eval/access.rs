//! Attributes and indexes.

use terrane_diag::{Diagnostic, Span, did_you_mean};
use terrane_syntax::{Expr, IndexKey, Step, StepKind};
use terrane_value::{Kind, Marks, Number, Type, Value, convert};

use super::{Run, is_secret};

/// Why an access failed. It is put into words only if it is reported, which under `try` it is not.
enum Fault {
    NullAttribute,
    NullCollection,
    NullKey,
    NoSuchAttribute,
    NoSuchMapElement,
    NoAttributes,
    NoSuchElement,
    WrongKeyType(Type),
    NoIndexes,
}

/// Applies constant steps to a value.
pub fn traverse(value: &Value, steps: &[Step]) -> Result<Value, Diagnostic> {
    walk(value, steps).map_err(|(fault, container, step)| step_error(&fault, &container, step))
}

/// The value of a constant index.
pub fn step_key(key: &IndexKey) -> Value {
    match key {
        IndexKey::Number(text) => Number::parse(text).map_or(Value::null(Type::Number), Value::number),
        IndexKey::String(text) => Value::string(text.clone()),
        IndexKey::Bool(value) => Value::bool(*value),
        IndexKey::Null => Value::null(Type::Dynamic),
    }
}

fn walk<'s>(value: &Value, steps: &'s [Step]) -> Result<Value, (Fault, Value, &'s Step)> {
    let (mut current, mut marks, mut rest) = (value, Marks::NONE, steps);
    // Attributes of known objects are nearly all steps, and need no copies on the way.
    while let [Step { kind: StepKind::Attr(name), .. }, later @ ..] = rest
        && let Some(child) = current.get(name)
    {
        (marks, current, rest) = (marks | current.marks(), child, later);
    }
    rest.iter().try_fold(current.clone().with_marks(marks), |container, step| {
        let next = match &step.kind {
            StepKind::Attr(name) => attribute(&container, name),
            StepKind::Index(key) => element(&container, &step_key(key)),
        };
        next.map_err(|fault| (fault, container, step))
    })
}

fn attribute(container: &Value, name: &str) -> Result<Value, Fault> {
    let found = match container.kind() {
        Kind::Null(_) => return Err(Fault::NullAttribute),
        Kind::Object(fields) => fields.get(name).ok_or(Fault::NoSuchAttribute)?.clone(),
        Kind::Map(fields) => fields.get(name).ok_or(Fault::NoSuchMapElement)?.clone(),
        Kind::Unknown(unknown) => Value::unknown(match unknown.ty() {
            Type::Object(object) => object.get(name).ok_or(Fault::NoSuchAttribute)?.clone(),
            Type::Map(element) => (**element).clone(),
            Type::Dynamic => Type::Dynamic,
            _ => return Err(Fault::NoAttributes),
        }),
        _ => return Err(Fault::NoAttributes),
    };
    Ok(found.with_marks(container.marks()))
}

fn element(container: &Value, key: &Value) -> Result<Value, Fault> {
    if container.is_null() {
        return Err(Fault::NullCollection);
    }
    if key.is_null() {
        return Err(Fault::NullKey);
    }
    let found = match (container.kind(), key.kind()) {
        (Kind::Object(fields), Kind::String(name)) => fields.get(name).ok_or(Fault::NoSuchElement)?.clone(),
        (Kind::Tuple(items), Kind::Number(position)) => at(items, position)?.clone().with_marks(key.marks()),
        _ if container.ty().is_dynamic() || key.ty().is_dynamic() => Value::dynamic(),
        _ => element_by_type(container, key)?,
    };
    Ok(found.with_marks(container.marks()))
}

fn element_by_type(container: &Value, key: &Value) -> Result<Value, Fault> {
    let ty = container.ty();
    let key_type = match ty {
        Type::List(_) | Type::Tuple(_) => Type::Number,
        Type::Map(_) | Type::Object(_) => Type::String,
        _ => return Err(Fault::NoIndexes),
    };
    let key = convert(key, &key_type).map_err(|_| Fault::WrongKeyType(key_type))?;
    let found = match (ty, key.kind()) {
        // The reference does not look at the type of an unknown object here.
        (Type::Object(_), _) if !container.is_known() => return Ok(Value::dynamic()),
        // The reference drops the marks of a key that names an object's attribute.
        (Type::Object(_), Kind::String(name)) => {
            return attribute(container, name).map_err(|_| Fault::NoSuchElement);
        }
        (Type::Map(_), Kind::String(name)) if container.is_known() => {
            container.get(name).ok_or(Fault::NoSuchElement)?.clone()
        }
        (_, Kind::Number(position)) if container.is_known() => at(container.children(), position)?.clone(),
        (Type::Tuple(types), Kind::Number(position)) => Value::unknown(at(types, position)?.clone()),
        _ => return Ok(Value::unknown(ty.element().cloned().unwrap_or(Type::Dynamic))),
    };
    Ok(found.with_marks(key.marks()))
}

fn at<'v, T>(items: &'v [T], position: &Number) -> Result<&'v T, Fault> {
    position.as_usize().and_then(|position| items.get(position)).ok_or(Fault::NoSuchElement)
}

fn step_error(fault: &Fault, container: &Value, step: &Step) -> Diagnostic {
    let key = match &step.kind {
        StepKind::Attr(name) => Value::string(name.clone()),
        StepKind::Index(key) => step_key(key),
    };
    fault.describe(container, &key).at(step.span)
}

impl Fault {
    fn describe(&self, container: &Value, key: &Value) -> Diagnostic {
        let invalid_index = |detail: &str| Diagnostic::error("Invalid index", detail);
        let name = key.as_str().unwrap_or_default();
        match self {
            Fault::NullAttribute => Diagnostic::error(
                "Attempt to get attribute from null value",
                "This value is null, and a null has no attributes.",
            ),
            Fault::NullCollection => Diagnostic::error(
                "Attempt to index null value",
                "This value is null, and a null has no elements.",
            ),
            Fault::NullKey => invalid_index("The key is null."),
            Fault::NoSuchAttribute => {
                let detail = format!("This object has no attribute named {name:?}.");
                Diagnostic::error("Unsupported attribute", detail).maybe_hint(similar_key(container, key))
            }
            Fault::NoSuchMapElement => {
                let detail = format!("This map has no key {name:?}.");
                Diagnostic::error("Missing map element", detail).maybe_hint(similar_key(container, key))
            }
            Fault::NoAttributes => no_attributes(container.ty(), name),
            Fault::NoSuchElement => {
                let reason = missing_element_reason(container, key);
                invalid_index(&format!("The collection has no element at this key{reason}."))
                    .maybe_hint(similar_key(container, key))
            }
            Fault::WrongKeyType(ty) => invalid_index(&format!(
                "This key is of the wrong type for the collection: a {ty} is required."
            )),
            Fault::NoIndexes if matches!(container.ty(), Type::Set(_)) => {
                invalid_index("The elements of a set have neither positions nor keys.")
                    .hint("Use a for expression, or convert the set with tolist().")
            }
            Fault::NoIndexes => invalid_index("This value does not have any indices."),
        }
    }
}

fn no_attributes(ty: &Type, name: &str) -> Diagnostic {
    let detail = format!("A value of type {} does not have any attributes.", ty.friendly_name());
    let is_inside = ty.is_sequence() && ty.children().iter().any(|inner| inner.attribute(name).is_some());
    let hint = is_inside.then(|| format!("To get {name:?} from every element, write [*].{name}."));
    Diagnostic::error("Unsupported attribute", detail).maybe_hint(hint)
}

fn missing_element_reason(container: &Value, key: &Value) -> &'static str {
    let is_shown = !is_secret(container.marks() | key.marks()) && container.is_known();
    match key.as_number().filter(|_| is_shown && container.ty().is_sequence()) {
        Some(position) if position.is_negative() => ": an index cannot be negative",
        Some(position) if !position.is_integer() => ": an index must be a whole number",
        Some(_) if container.children().is_empty() => ": the collection has no elements",
        Some(_) => ": the index is past the last element",
        None => "",
    }
}

fn similar_key(container: &Value, key: &Value) -> Option<String> {
    let name = key.as_str().filter(|_| !is_secret(container.marks() | key.marks()))?;
    match container.as_fields() {
        Some(fields) => did_you_mean(name, fields.keys()),
        None => did_you_mean(name, container.ty().as_object()?.names()),
    }
}

impl Run<'_> {
    pub(super) fn follow(&mut self, value: &Value, steps: &[Step], expr: &Expr) -> Value {
        walk(value, steps).unwrap_or_else(|(fault, container, step)| {
            let container = self.as_shown(container);
            self.fail_with(expr, || step_error(&fault, &container, step))
        })
    }

    pub(super) fn index(&mut self, collection: &Expr, key: &Expr, expr: &Expr) -> Value {
        let (container, key) = (self.eval(collection), self.eval(key));
        element(&container, &key).unwrap_or_else(|fault| {
            let brackets = Span { start: collection.span.end, ..expr.span };
            let container = self.as_shown(container);
            self.fail_with(expr, || fault.describe(&container, &key).at(brackets))
        })
    }
}
