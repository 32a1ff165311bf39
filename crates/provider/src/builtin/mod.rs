//! The provider `terraform.io/builtin/terraform`, which runs inside terrane.

mod data;
mod functions;
mod remote_state;
pub mod store;
#[cfg(test)]
mod tests;

use std::sync::{Arc, LazyLock};

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_value::{Type, Value};

pub use self::remote_state::RemoteStates;
use crate::{
    Applied, ApplyRequest, Capabilities, Ephemeral, Factory, FunctionError, ImportTarget, Imported, Lease,
    MoveRequest, PlanRequest, Planned, Provider, ProviderSchema, RawState, ReadRequest, RemoteObject,
    Response,
};

const DATA: &str = "terraform_data";
const REMOTE_STATE: &str = "terraform_remote_state";

static SCHEMA: LazyLock<Arc<ProviderSchema>> = LazyLock::new(|| {
    Arc::new(ProviderSchema {
        resources: [(DATA, data::SCHEMA.clone())].into_iter().collect(),
        data_sources: [(REMOTE_STATE, remote_state::schema())].into_iter().collect(),
        functions: functions::signatures(),
        capabilities: Capabilities { move_state: true, ..Capabilities::default() },
        ..ProviderSchema::default()
    })
});

/// Its own factory, since it has no state. Each kind of operation has at most one type, so names go unread.
#[derive(Clone)]
pub struct Builtin {
    states: Arc<dyn RemoteStates>,
}

impl Builtin {
    pub fn new(states: Arc<dyn RemoteStates>) -> Builtin {
        Builtin { states }
    }
}

impl Factory for Builtin {
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        Ok(SCHEMA.clone())
    }

    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.start()
    }

    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(Arc::new(self.clone()))
    }

    fn is_in_process(&self) -> bool {
        true
    }
}

fn no_ephemerals<T>(type_name: &str) -> Response<T> {
    let detail = format!("The built-in provider has no ephemeral resource type {type_name:?}.");
    Response::error(Diagnostic::error("Unknown resource type", detail))
}

impl Provider for Builtin {
    fn validate_provider_config(&self, _config: &Value) -> Response<()> {
        Response::ok(())
    }

    fn validate_resource_config(&self, _type_name: &str, config: &Value) -> Response<()> {
        store::validate(config).into()
    }

    fn validate_data_config(&self, _type_name: &str, config: &Value) -> Response<()> {
        remote_state::validate(&*self.states, config).into()
    }

    fn validate_ephemeral_config(&self, type_name: &str, _config: &Value) -> Response<()> {
        no_ephemerals(type_name)
    }

    fn configure(&self, _config: &Value) -> Response<()> {
        Response::ok(())
    }

    fn upgrade_state(&self, _type_name: &str, _version: u64, state: RawState<'_>) -> Response<Value> {
        store::decode(state).into()
    }

    fn upgrade_identity(&self, _type_name: &str, _version: u64, _json: &str) -> Response<Value> {
        Response::ok(Value::null(Type::Dynamic))
    }

    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject> {
        Response::ok(RemoteObject::new(request.current.clone()))
    }

    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned> {
        Response::ok(store::plan(request))
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied> {
        let applied = |value| Applied { object: RemoteObject::new(value), legacy_type_system: false };
        store::apply(request).map(applied).into()
    }

    fn import(&self, _type_name: &str, target: ImportTarget<'_>) -> Response<Vec<Imported>> {
        let imported =
            |value| vec![Imported { type_name: DATA.to_owned(), object: RemoteObject::new(value) }];
        data::import(target).map(imported).into()
    }

    fn move_state(&self, request: MoveRequest<'_>) -> Response<RemoteObject> {
        data::from_null_resource(request).map(RemoteObject::new).into()
    }

    fn read_data(
        &self,
        source: &AbsResourceInstance,
        config: &Value,
        _provider_meta: Option<&Value>,
    ) -> Response<Value> {
        remote_state::read(&*self.states, source, config).into()
    }

    fn open_ephemeral(&self, type_name: &str, _config: &Value) -> Response<Ephemeral> {
        no_ephemerals(type_name)
    }

    fn renew_ephemeral(&self, type_name: &str, _private: &[u8]) -> Response<Lease> {
        no_ephemerals(type_name)
    }

    fn close_ephemeral(&self, type_name: &str, _private: &[u8]) -> Response<()> {
        no_ephemerals(type_name)
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        functions::call(name, arguments)
    }

    fn stop(&self) {}
}

/// An attribute of an object that has it.
fn attribute(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or(Value::null(Type::Dynamic))
}
