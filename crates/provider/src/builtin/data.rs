//! `terraform_data`: a resource that only remembers.

use std::sync::{Arc, LazyLock};

use terrane_diag::Diagnostic;
use terrane_value::schema::{Attribute, Block, Schema};
use terrane_value::{Path, Type, Value, flatmap, json};

use super::attribute;
use crate::{ImportTarget, MoveRequest, PlanRequest, Planned, ProviderDiagnostic, RawState};

const NULL: Value = Value::null(Type::Dynamic);

/// The engine gets this very one, so that it knows the type of each object by its pointer.
pub static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let attributes = [
        ("id", Attribute::computed(Type::String)),
        ("input", Attribute::optional(Type::Dynamic)),
        ("output", Attribute::computed(Type::Dynamic)),
        ("triggers_replace", Attribute::optional(Type::Dynamic)),
    ];
    Arc::new(Schema::new(0, Block::new(attributes)))
});

struct Data {
    id: Value,
    input: Value,
    output: Value,
    triggers_replace: Value,
}

impl Data {
    fn of(object: &Value) -> Data {
        let [id, input, output, triggers_replace] =
            ["id", "input", "output", "triggers_replace"].map(|name| attribute(object, name));
        Data { id, input, output, triggers_replace }
    }

    fn with_id(id: Value) -> Data {
        Data { id, input: NULL, output: NULL, triggers_replace: NULL }
    }

    fn into_value(self) -> Value {
        let Type::Object(ty) = SCHEMA.block.implied_type() else {
            unreachable!("a block implies an object type")
        };
        Value::object_like(ty, vec![self.id, self.input, self.output, self.triggers_replace])
    }
}

pub fn validate(config: &Value) -> Result<(), ProviderDiagnostic> {
    match ["id", "output"].into_iter().find(|name| config.get(name).is_some_and(|value| !value.is_null())) {
        None => Ok(()),
        Some(name) => {
            let error =
                Diagnostic::error("Invalid configuration", format!("The attribute {name:?} is read-only."));
            Err(ProviderDiagnostic::at(Path::attr(name), error))
        }
    }
}

pub fn decode(state: RawState<'_>) -> Result<Value, Diagnostic> {
    decode_as(state, SCHEMA.block.implied_type())
}

pub fn decode_as(state: RawState<'_>, ty: &Type) -> Result<Value, Diagnostic> {
    let decoded = match state {
        RawState::Json(text) => json::decode_known_attributes(text, ty),
        RawState::Flatmap(entries) => flatmap::decode(entries, ty),
    };
    decoded.map_err(|error| {
        Diagnostic::error("Invalid stored object", format!("It cannot be decoded: {error}."))
    })
}

pub fn plan(request: PlanRequest<'_>) -> Planned {
    if request.proposed == request.prior {
        // Later comparisons then need not look inside.
        return Planned::as_proposed(PlanRequest { proposed: request.prior, ..request });
    }
    let mut planned = Planned::as_proposed(request);
    if request.proposed.is_null() {
        return planned;
    }
    let (prior, mut data) = (Data::of(request.prior), Data::of(request.proposed));
    let is_new = request.prior.is_null();
    let is_replaced = !is_new && prior.triggers_replace != data.triggers_replace;
    if is_replaced {
        planned.requires_replace.push(Path::attr("triggers_replace"));
    }
    if is_new || is_replaced {
        data.id = Value::unknown_not_null(Type::String);
        data.output = if data.input.is_null() { NULL } else { Value::unknown(data.input.ty().clone()) };
    } else if prior.input != data.input {
        data.output = Value::unknown(data.input.ty().clone());
    }
    planned.object.value = data.into_value();
    planned
}

pub fn apply(planned: &Value) -> Result<Value, Diagnostic> {
    if planned.is_null() {
        return Ok(planned.clone());
    }
    let mut data = Data::of(planned);
    if !data.output.is_known() {
        data.output = data.input.clone();
    }
    if !data.id.is_known() {
        data.id = Value::string(random_id()?);
    }
    Ok(data.into_value())
}

fn random_id() -> Result<String, Diagnostic> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Diagnostic::error("Failed to make an id", error.to_string()))?;
    Ok([&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex::encode).join("-"))
}

pub fn import(target: ImportTarget<'_>) -> Result<Value, Diagnostic> {
    match target {
        ImportTarget::Id(id) => Ok(Data::with_id(Value::string(id)).into_value()),
        ImportTarget::Identity(_) => {
            Err(Diagnostic::error("Invalid import", "terraform_data has no identity. Import it by an id."))
        }
    }
}

pub fn from_null_resource(request: MoveRequest<'_>) -> Result<Value, Diagnostic> {
    if request.source_type != "null_resource" {
        return Err(request.unsupported());
    }
    let ty = Type::object([("id", Type::String), ("triggers", Type::map(Type::String))]);
    let source = decode_as(request.source_state, &ty)?;
    // An object, because that is what `triggers_replace = { ... }` gives, and a map would differ from it.
    let triggers = source.get("triggers").and_then(Value::as_fields);
    let triggers_replace = triggers.map_or(NULL, |entries| {
        Value::object(entries.iter().map(|(key, value)| (key.clone(), value.clone())))
    });
    Ok(Data { triggers_replace, ..Data::with_id(attribute(&source, "id")) }.into_value())
}
