//! The `store` block of `terraform_data`, which keeps a copy of a write-only value.
//!
//! Other engines and earlier releases have no such attribute, and even a null one would change their states, their
//! plans and every value that holds a whole `terraform_data`. So the provider's schema lacks it. Whoever meets the
//! block, or an object that has it, uses [`schema_with_store`], and each answer has the shape of its question.

use std::sync::{Arc, LazyLock};

use terrane_diag::Diagnostic;
use terrane_value::schema::{Attribute, Block, NestedBlock, Nesting, Schema};
use terrane_value::{Path, PathStep, Type, Value};

use super::{DATA, attribute, data};
use crate::{ApplyRequest, PlanRequest, Planned, ProviderDiagnostic, RawState};

pub const STORE: &str = "store";

/// At most one of the two holds the value.
const OUTPUTS: [&str; 2] = ["output", "sensitive_output"];
const NULL: Value = Value::null(Type::Dynamic);

static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let store = Block::new([
        ("input", Attribute { write_only: true, ..Attribute::optional(Type::Dynamic) }),
        ("output", Attribute::computed(Type::Dynamic)),
        ("replace", Attribute::optional(Type::Bool)),
        ("sensitive", Attribute::optional(Type::Bool)),
        ("sensitive_output", Attribute::computed(Type::Dynamic).sensitive()),
        ("version", Attribute::optional(Type::Dynamic)),
    ]);
    let block = data::SCHEMA.block.clone().with_block(STORE, NestedBlock::new(Nesting::Single, store));
    Arc::new(Schema::new(data::SCHEMA.version, block))
});

/// `None` for every other type than `terraform_data`.
pub fn schema_with_store(provider: &terrane_addr::Provider, type_name: &str) -> Option<&'static Arc<Schema>> {
    (type_name == DATA && provider.is_builtin()).then(|| &*SCHEMA)
}

/// An object of `terraform_data` with a `store` attribute, which is null if it had none.
pub fn with_store(object: &Value) -> Value {
    let unset = || Value::null(SCHEMA.block.block_types[STORE].implied_type());
    joined(object, Some(object.get(STORE).cloned().unwrap_or_else(unset)))
}

/// The object in the shape of the provider's own schema.
pub fn without_store(object: &Value) -> Value {
    match object.get(STORE) {
        Some(_) => joined(object, None),
        None if object.is_null() => data::SCHEMA.block.null_value(),
        None => object.clone(),
    }
}

fn joined(object: &Value, store: Option<Value>) -> Value {
    let Some(fields) = object.as_fields() else { return SCHEMA.block.null_value() };
    let others =
        fields.iter().filter(|(name, _)| &***name != STORE).map(|(name, it)| (name.clone(), it.clone()));
    Value::object(others.chain(store.map(|store| (STORE.into(), store)))).with_marks(object.marks())
}

pub(super) fn validate(config: &Value) -> Result<(), ProviderDiagnostic> {
    data::validate(config)?;
    let Some(store) = config.get(STORE) else { return Ok(()) };
    OUTPUTS.into_iter().find(|name| !attribute(store, name).is_null()).map_or(Ok(()), |name| {
        let error =
            Diagnostic::error("Invalid configuration", format!("The attribute {name:?} is read-only."));
        Err(ProviderDiagnostic::at(path_to(name), error))
    })
}

fn path_to(name: &str) -> Path {
    Path::attr(STORE).child(PathStep::Attr(name.into()))
}

pub(super) fn decode(state: RawState<'_>) -> Result<Value, Diagnostic> {
    if matches!(state, RawState::Json(text) if text.contains("\"store\"")) {
        let object = data::decode_as(state, SCHEMA.block.implied_type())?;
        return Ok(if attribute(&object, STORE).is_null() { without_store(&object) } else { object });
    }
    data::decode(state)
}

pub(super) fn plan(request: PlanRequest<'_>) -> Planned {
    let Some(wanted) = request.config.get(STORE) else { return data::plan(request) };
    let (prior, proposed) = (without_store(request.prior), without_store(request.proposed));
    let mut planned = data::plan(PlanRequest { prior: &prior, proposed: &proposed, ..request });
    let stored = attribute(request.prior, STORE);
    let takes_input = wanted.as_fields().is_some() && takes_input(&stored, wanted);
    let may_replace = wanted.get("replace").is_some_and(|it| !it.is_known() || it.as_bool() == Some(true));
    if takes_input && may_replace && !prior.is_null() {
        planned.requires_replace.extend(OUTPUTS.map(path_to));
    }
    let value = if takes_input { unknown_like(&attribute(wanted, "input")) } else { held(&stored) };
    planned.object.value = joined(&planned.object.value, Some(holding(wanted, value)));
    planned
}

/// Without a version a null input takes nothing, since that is also all that `ignore_changes` leaves of one.
fn takes_input(stored: &Value, wanted: &Value) -> bool {
    let (input, version) = (attribute(wanted, "input"), attribute(wanted, "version"));
    let differs = |new: &Value, old: Value| new.known_equals(&old) != Some(true);
    match version.is_null() {
        _ if stored.is_null() => true,
        true => !input.is_null() && differs(&input, held(stored)),
        false => differs(&version, attribute(stored, "version")),
    }
}

/// The type of an object would put its attribute names into the plan.
fn unknown_like(input: &Value) -> Value {
    Value::unknown(if input.ty().is_primitive() { input.ty().clone() } else { Type::Dynamic })
}

fn held(store: &Value) -> Value {
    OUTPUTS.into_iter().map(|name| attribute(store, name)).find(|value| !value.is_null()).unwrap_or(NULL)
}

/// The block's settings, without the input, and with `value` in the output that they choose.
fn holding(store: &Value, value: Value) -> Value {
    let Some(fields) = store.as_fields() else { return store.clone() };
    let sensitive = attribute(store, "sensitive");
    let member = |(name, member): (&terrane_value::Str, &Value)| match &**name {
        "input" => NULL,
        "output" | "sensitive_output" if !sensitive.is_known() => Value::dynamic(),
        "output" if sensitive.as_bool() == Some(true) => NULL,
        "sensitive_output" if sensitive.as_bool() != Some(true) => NULL,
        "output" | "sensitive_output" => value.clone(),
        _ => member.clone(),
    };
    store.with_children(fields.iter().map(member).collect())
}

pub(super) fn apply(request: ApplyRequest<'_>) -> Result<Value, Diagnostic> {
    let Some(store) = request.planned.get(STORE) else { return data::apply(request.planned) };
    let input = || attribute(&attribute(request.config, STORE), "input");
    let store = if store.is_wholly_known() { store.clone() } else { holding(store, input()) };
    Ok(joined(&data::apply(&without_store(request.planned))?, Some(store)))
}
