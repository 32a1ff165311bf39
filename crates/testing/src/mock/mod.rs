//! A provider that touches nothing. It has the real one's schema, validation and functions.

mod recipe;
mod values;

use std::sync::Arc;

use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_diag::Diagnostic;
use terrane_provider::data_store::{STORE, schema_with_store};
use terrane_provider::{
    Applied, ApplyRequest, Ephemeral, Factory, FunctionError, ImportTarget, Imported, Lease, MoveRequest,
    PlanRequest, Planned, Provider, RawState, ReadRequest, RemoteObject, Response,
};
use terrane_value::schema::Schema;
use terrane_value::{Type, Value, json};

pub use recipe::{Foresight, Given, Recipe};
use values::{Completion, Step};

pub struct MockProvider {
    real: Arc<dyn Factory>,
    recipe: Recipe,
}

impl MockProvider {
    pub fn new(real: Arc<dyn Factory>, recipe: Recipe) -> Self {
        MockProvider { real, recipe }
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

    /// `terraform_data` has another schema where it has a `store` block.
    fn schema_of(
        &self,
        mode: ResourceMode,
        type_name: &str,
        has_store: bool,
    ) -> Result<Arc<Schema>, Diagnostic> {
        let extended =
            has_store.then(|| schema_with_store(&terrane_addr::Provider::builtin(), type_name)).flatten();
        extended.cloned().map_or_else(|| self.schema(mode, type_name), Ok)
    }

    fn complete(
        &self,
        mode: ResourceMode,
        type_name: &str,
        step: Step,
        base: &Value,
        config: &Value,
    ) -> Response<Value> {
        let value = self.schema_of(mode, type_name, config.get(STORE).is_some()).and_then(|schema| {
            let value = Completion { recipe: &self.recipe, step }.resource(&schema.block, base, config)?;
            Ok(schema.block.without_write_only(&value))
        });
        value.into()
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

    fn validate_action_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.ask_real(|real| real.validate_action_config(type_name, config))
    }

    fn plan_action(&self, _: &str, _: &Value) -> Response<()> {
        Response::ok(())
    }

    /// A mocked action does nothing.
    fn invoke_action(&self, _: &str, _: &Value, _: &dyn Fn(&str)) -> Response<()> {
        Response::ok(())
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
        let decoded =
            self.schema_of(ResourceMode::Managed, type_name, text.contains(STORE)).and_then(|schema| {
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
        let PlanRequest { type_name, prior, proposed, config, .. } = request;
        let value = match (prior.is_null(), proposed.is_null()) {
            (_, true) => Response::ok(proposed.clone()),
            (true, _) => self.complete(ResourceMode::Managed, type_name, Step::Create, config, config),
            (false, _) => self.complete(ResourceMode::Managed, type_name, Step::Update, proposed, config),
        };
        let planned = |value| Planned { object: RemoteObject::new(value), ..Planned::as_proposed(request) };
        value.map(planned)
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied> {
        let ApplyRequest { type_name, planned, config, .. } = request;
        let value = self.complete(ResourceMode::Managed, type_name, Step::Apply, planned, config);
        value.map(|value| Applied { object: RemoteObject::new(value), legacy_type_system: false })
    }

    /// As in Terraform, only an override says what there is to import.
    fn import(&self, type_name: &str, _: ImportTarget<'_>) -> Response<Vec<Imported>> {
        let empty = match self.schema(ResourceMode::Managed, type_name) {
            Ok(schema) if self.recipe.is_override => schema.block.empty_value(),
            Ok(_) => {
                let error =
                    Diagnostic::error("Unsupported in a mock", "A mock provider has nothing to import.");
                return Response::error(error.hint("Give the object with an override_resource block."));
            }
            Err(error) => return Response::error(error),
        };
        let value = self.complete(ResourceMode::Managed, type_name, Step::Update, &empty, &empty);
        value
            .map(|value| vec![Imported { type_name: type_name.to_owned(), object: RemoteObject::new(value) }])
    }

    fn move_state(&self, _: MoveRequest<'_>) -> Response<RemoteObject> {
        Response::error(unsupported("moved from another type"))
    }

    fn read_data(&self, source: &AbsResourceInstance, config: &Value, _: Option<&Value>) -> Response<Value> {
        self.complete(ResourceMode::Data, &source.resource.type_name, Step::Create, config, config)
    }

    fn open_ephemeral(&self, type_name: &str, config: &Value) -> Response<Ephemeral> {
        let value = self.complete(ResourceMode::Ephemeral, type_name, Step::Create, config, config);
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
