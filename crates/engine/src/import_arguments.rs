//! Evaluating the arguments of an `import` block, for validation and for a plan.

use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance, ModuleStep};
use terrane_config::{Import, ImportKey};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_lang::Evaluator;
use terrane_syntax::Expr;
use terrane_value::schema::IdentitySchema;
use terrane_value::{Kind, Type, Value, convert};

use crate::Importing;
use crate::walk::Repeat;

/// Why an argument cannot be used.
pub(crate) enum Unusable {
    /// It may be fine once more is known.
    Unknown(Diagnostic),
    Invalid(Diagnostics),
}

impl From<Unusable> for Diagnostics {
    fn from(unusable: Unusable) -> Self {
        match unusable {
            Unusable::Unknown(error) => error.into(),
            Unusable::Invalid(errors) => errors,
        }
    }
}

/// `None` for what is merely unknown.
pub(crate) fn if_known<T>(found: Result<T, Unusable>) -> Result<Option<T>, Diagnostics> {
    match found {
        Err(Unusable::Unknown(_)) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// The place of the unknown argument, if that is all that is wrong.
pub(crate) fn unknown_argument(errors: &Diagnostics) -> Option<Span> {
    errors.iter().all(|it| it.kind == terrane_diag::Kind::UnknownUntilApply).then(|| errors.first()?.span)?
}

fn complaint(argument: &str, fault: &str, span: Span) -> Diagnostic {
    let detail = format!("The import's {argument} {fault}.");
    Diagnostic::error(format!("Invalid import {argument} argument"), detail).at(span)
}

fn invalid(argument: &str, fault: &str, span: Span) -> Unusable {
    Unusable::Invalid(complaint(argument, fault, span).into())
}

/// A value that can be shown and stored now.
fn settled(evaluator: &Evaluator<'_>, expr: &Expr, argument: &str) -> Result<Value, Unusable> {
    let value = evaluator.eval(expr).map_err(Unusable::Invalid)?;
    let is_known = if argument == "for_each" { value.length().is_known() } else { value.is_wholly_known() };
    let marks = if argument == "for_each" { value.marks() } else { value.deep_marks() };
    let fault = if value.is_null() {
        "is null"
    } else if !marks.is_empty() {
        "cannot be sensitive or ephemeral"
    } else if !value.is_known() || !is_known {
        let fault = "depends on values that are known only after the apply";
        let error = complaint(argument, fault, expr.span).of_kind(terrane_diag::Kind::UnknownUntilApply);
        return Err(Unusable::Unknown(error.hint("Use -allow-deferral, to import in a later round.")));
    } else {
        return Ok(value);
    };
    Err(invalid(argument, fault, expr.span))
}

/// What `each` holds for each object that the block imports.
pub(crate) fn repeats(evaluator: &Evaluator<'_>, import: &Import) -> Result<Vec<Repeat>, Unusable> {
    let Some(for_each) = &import.for_each else { return Ok(vec![Repeat::None]) };
    Ok(match settled(evaluator, for_each, "for_each")?.kind() {
        Kind::Map(fields) | Kind::Object(fields) => {
            fields.iter().map(|(key, value)| Repeat::Each(key.clone().into(), value.clone())).collect()
        }
        Kind::Set(items) => items.iter().map(|item| Repeat::Each(item.clone(), item.clone())).collect(),
        Kind::List(items) | Kind::Tuple(items) => {
            (0..).zip(items).map(|(index, item)| Repeat::Each(Value::int(index), item.clone())).collect()
        }
        _ => return Err(invalid("for_each", "must be a collection", for_each.span)),
    })
}

pub(crate) fn import_key(
    evaluator: &Evaluator<'_>,
    key: &ImportKey,
    schema: Option<&IdentitySchema>,
) -> Result<Importing, Unusable> {
    let expr = match key {
        ImportKey::Id(expr) => return import_id(evaluator, expr).map(Importing::Id),
        ImportKey::Identity(expr) => expr,
    };
    let refusal = |fault: &str| invalid("identity", fault, expr.span);
    let schema = schema.ok_or_else(|| refusal("is not supported by this resource type"))?;
    let value = schema.block.coerce(&settled(evaluator, expr, "identity")?);
    Ok(Importing::Identity(value.map_err(|error| refusal(&format!("does not fit: {error}")))?))
}

pub(crate) fn import_id(evaluator: &Evaluator<'_>, expr: &Expr) -> Result<String, Unusable> {
    let id = convert(&settled(evaluator, expr, "id")?, &Type::String).ok();
    let id = id.as_ref().and_then(Value::as_str).filter(|id| !id.is_empty());
    id.map(str::to_owned).ok_or_else(|| invalid("id", "must be a string that is not empty", expr.span))
}

/// `base` is the module instance that holds the block.
pub(crate) fn target(
    evaluator: &Evaluator<'_>,
    import: &Import,
    base: &ModuleInstance,
) -> Result<AbsResourceInstance, Unusable> {
    let key = |expr: &Option<Expr>| -> Result<InstanceKey, Unusable> {
        let Some(expr) = expr else { return Ok(InstanceKey::None) };
        let value = settled(evaluator, expr, "key")?;
        let key = value.as_str().map(InstanceKey::from).or(value.as_i64().map(InstanceKey::Int));
        key.ok_or_else(|| invalid("key", "must be a string or a whole number", expr.span))
    };
    let mut keys = import.keys.iter().map(key).collect::<Result<Vec<_>, _>>()?;
    let last = keys.pop().unwrap_or_default();
    let names = import.resource.module.names().iter();
    let steps: Vec<_> = names.zip(keys).map(|(name, key)| ModuleStep { name: name.clone(), key }).collect();
    Ok(import.resource.resource.absolute(&base.join(&steps)).instance(last))
}
