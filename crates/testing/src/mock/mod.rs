//! A provider that touches nothing. It has the real one's schema, validation and functions.

mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_config::Name;
use terrane_diag::Diagnostic;
use terrane_provider::{
    Applied, ApplyRequest, Ephemeral, Factory, FunctionError, ImportTarget, Imported, Lease, MoveRequest,
    PlanRequest, Planned, Provider, RawState, ReadRequest, RemoteObject, Response,
};
use terrane_value::schema::Schema;
use terrane_value::{Type, Value, json};

use values::Completion;

/// The values that computed attributes take.
pub enum Defaults {
    ByType(BTreeMap<(ResourceMode, Name), Value>),
    /// For one overridden resource.
    Fixed(Value),
}

pub struct MockProvider {
    real: Arc<dyn Factory>,
    defaults: Defaults,
}

impl MockProvider {
    pub fn new(real: Arc<dyn Factory>, defaults: Defaults) -> Self {
        MockProvider { real, defaults }
    }

    fn schema(&self, mode: ResourceMode, type_name: &str) -> Result<Arc<Schema>, Diagnostic> {
        let all = self.real.schema()?;
        let of_mode = match mode {
            ResourceMode::Managed => &all.resources,
            ResourceMode::Data => &all.data_sources,
            ResourceMode::Ephemeral => &all.ephemeral_resources,
        };
        let unknown =
            || Diagnostic::error("Invalid resource type", format!("The provider has no {type_name:?}."));
        of_mode.get(type_name).cloned().ok_or_else(unknown)
    }

    fn complete(&self, mode: ResourceMode, type_name: &str, config: &Value) -> Response<Value> {
        let (given, is_override) = match &self.defaults {
            Defaults::ByType(all) => (all.get(&(mode, type_name.into())), false),
            Defaults::Fixed(values) => (Some(values), true),
        };
        let mut completion = Completion { is_override, ..Completion::default() };
        let value = self.schema(mode, type_name).and_then(|schema| {
            Ok(schema.block.without_write_only(&completion.object(
                &schema.block,
                config,
                given,
                type_name,
            )?))
        });
        let mut response = Response::from(value);
        response.diagnostics.extend(completion.warnings.into_iter().map(Into::into));
        response
    }

    fn ask_real(&self, ask: impl FnOnce(&dyn Provider) -> Response<()>) -> Response<()> {
        self.real.shared().map_or_else(Response::error, |real| ask(&*real))
    }
}

fn unsupported(what: &str) -> Diagnostic {
    Diagnostic::error("Unsupported in a mock", format!("A mocked or overridden resource cannot be {what}."))
}

impl Provider for MockProvider {
    fn validate_provider_config(&self, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn validate_resource_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.ask_real(|real| real.validate_resource_config(type_name, config))
    }

    fn validate_data_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.ask_real(|real| real.validate_data_config(type_name, config))
    }

    fn validate_ephemeral_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.ask_real(|real| real.validate_ephemeral_config(type_name, config))
    }

    fn configure(&self, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn upgrade_state(&self, type_name: &str, _: u64, state: RawState<'_>) -> Response<Value> {
        let RawState::Json(text) = state else {
            return Response::error(unsupported("read from an old state"));
        };
        let decoded = self.schema(ResourceMode::Managed, type_name).and_then(|schema| {
            json::decode_known_attributes(text, schema.block.implied_type())
                .map_err(|error| Diagnostic::error("Invalid stored object", error.to_string()))
        });
        decoded.into()
    }

    fn upgrade_identity(&self, _: &str, _: u64, _: &str) -> Response<Value> {
        Response::ok(Value::null(Type::Dynamic))
    }

    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject> {
        Response::ok(RemoteObject::new(request.current.clone()))
    }

    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned> {
        let value = match request.proposed.is_null() {
            true => Response::ok(request.proposed.clone()),
            false => self.complete(ResourceMode::Managed, request.type_name, request.config),
        };
        let planned = |value| Planned { object: RemoteObject::new(value), ..Planned::as_proposed(request) };
        value.map(planned)
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied> {
        Response::ok(Applied {
            object: RemoteObject::new(request.planned.clone()),
            legacy_type_system: false,
        })
    }

    fn import(&self, _: &str, _: ImportTarget<'_>) -> Response<Vec<Imported>> {
        Response::error(unsupported("imported"))
    }

    fn move_state(&self, _: MoveRequest<'_>) -> Response<RemoteObject> {
        Response::error(unsupported("moved from another type"))
    }

    fn read_data(&self, source: &AbsResourceInstance, config: &Value, _: Option<&Value>) -> Response<Value> {
        self.complete(ResourceMode::Data, &source.resource.type_name, config)
    }

    fn open_ephemeral(&self, type_name: &str, config: &Value) -> Response<Ephemeral> {
        let value = self.complete(ResourceMode::Ephemeral, type_name, config);
        value.map(|value| Ephemeral { value, lease: Lease::default() })
    }

    fn renew_ephemeral(&self, _: &str, _: &[u8]) -> Response<Lease> {
        Response::ok(Lease::default())
    }

    fn close_ephemeral(&self, _: &str, _: &[u8]) -> Response<()> {
        Response::ok(())
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        self.real
            .shared()
            .map_err(|error| FunctionError::new(error.to_string()))?
            .call_function(name, arguments)
    }

    fn stop(&self) {}
}
