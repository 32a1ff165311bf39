//! The operations of a provider. All values are without marks, and of the type that the schema implies.

use std::collections::BTreeMap;
use std::time::SystemTime;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_value::{Path, Value};

use crate::Response;

/// One instance of a provider. Calls block, and may come from many threads. Dropping it ends its process.
pub trait Provider: Send + Sync {
    fn validate_provider_config(&self, config: &Value) -> Response<()>;

    fn validate_resource_config(&self, type_name: &str, config: &Value) -> Response<()>;

    fn validate_data_config(&self, type_name: &str, config: &Value) -> Response<()>;

    fn validate_ephemeral_config(&self, type_name: &str, config: &Value) -> Response<()>;

    /// Tells it, before it is configured, that it may put an operation off. See [`Response::deferral`].
    fn allow_deferral(&self) {}

    /// Called once, before any operation but validation and functions. `config` may hold unknowns.
    fn configure(&self, config: &Value) -> Response<()>;

    /// Decodes attributes that were stored under schema `version` into today's schema.
    fn upgrade_state(&self, type_name: &str, version: u64, state: RawState<'_>) -> Response<Value>;

    /// Decodes an identity that was stored as JSON under identity schema `version`. The result is null if the
    /// type no longer has identities.
    fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Response<Value>;

    /// A null value in the result means that the object is gone.
    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject>;

    /// A null `proposed` plans a destroy. That reaches only providers that ask for it, so always call it.
    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned>;

    /// The only call that may give both a result and errors.
    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied>;

    fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Response<Vec<Imported>>;

    /// Converts an object of another resource type, perhaps of another provider, into one of this provider.
    fn move_state(&self, request: MoveRequest<'_>) -> Response<RemoteObject>;

    fn read_data(
        &self,
        source: &AbsResourceInstance,
        config: &Value,
        provider_meta: Option<&Value>,
    ) -> Response<Value>;

    fn open_ephemeral(&self, type_name: &str, config: &Value) -> Response<Ephemeral>;

    fn renew_ephemeral(&self, type_name: &str, private: &[u8]) -> Response<Lease>;

    fn close_ephemeral(&self, type_name: &str, private: &[u8]) -> Response<()>;

    fn validate_action_config(&self, type_name: &str, _config: &Value) -> Response<()> {
        Response::error(not_offered("action", type_name))
    }

    /// Has no effect, and only says what is wrong. `config` may hold unknowns.
    fn plan_action(&self, type_name: &str, _config: &Value) -> Response<()> {
        Response::error(not_offered("action", type_name))
    }

    /// There is a result, even beside errors, exactly if the provider said how the action ended.
    fn invoke_action(&self, type_name: &str, _config: &Value, _progress: &dyn Fn(&str)) -> Response<()> {
        Response::error(not_offered("action", type_name))
    }

    fn validate_list_config(&self, request: ListRequest<'_>) -> Response<()> {
        Response::error(not_offered("list", request.type_name))
    }

    fn list(&self, request: ListRequest<'_>) -> Response<Vec<Listed>> {
        Response::error(not_offered("list", request.type_name))
    }

    /// `arguments` must already have the types of the function's parameters.
    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError>;

    /// Asks running operations to end soon, and returns without waiting for them.
    fn stop(&self);
}

fn not_offered(kind: &str, type_name: &str) -> Diagnostic {
    Diagnostic::error(format!("Unsupported {kind}"), format!("The provider has no {kind} {type_name:?}."))
}

#[derive(Clone, Copy, Debug)]
pub struct ListRequest<'a> {
    pub type_name: &'a str,
    pub config: &'a Value,
    pub includes_objects: bool,
    /// No more results are read, whatever the provider sends.
    pub limit: usize,
}

/// An object that exists.
#[derive(Clone, Debug)]
pub struct Listed {
    pub identity: Value,
    pub display_name: String,
    pub object: Option<Value>,
}

/// Attributes as the state stores them.
#[derive(Clone, Copy, Debug)]
pub enum RawState<'a> {
    Json(&'a str),
    /// The form of Terraform 0.11 and earlier.
    Flatmap(&'a BTreeMap<String, String>),
}

/// An object, with what its provider wants back along with it.
#[derive(Clone, Debug, PartialEq)]
pub struct RemoteObject {
    pub value: Value,
    pub private: Vec<u8>,
    /// Never null: an absent identity is `None`.
    pub identity: Option<Value>,
}

impl RemoteObject {
    pub fn new(value: Value) -> Self {
        RemoteObject { value, private: Vec::new(), identity: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ReadRequest<'a> {
    pub type_name: &'a str,
    pub current: &'a Value,
    pub private: &'a [u8],
    pub identity: Option<&'a Value>,
    pub provider_meta: Option<&'a Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct PlanRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    pub proposed: &'a Value,
    pub config: &'a Value,
    /// The prior object's.
    pub private: &'a [u8],
    /// The prior object's.
    pub identity: Option<&'a Value>,
    pub provider_meta: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub object: RemoteObject,
    /// The places where a change cannot be made in place. They need not have changed.
    pub requires_replace: Vec<Path>,
    /// The provider is built on the old SDK, whose answers may be inconsistent.
    pub legacy_type_system: bool,
}

impl Planned {
    /// The answer of a provider that has nothing to add.
    pub fn as_proposed(request: PlanRequest<'_>) -> Planned {
        let PlanRequest { proposed, private, identity, .. } = request;
        let object =
            RemoteObject { value: proposed.clone(), private: private.into(), identity: identity.cloned() };
        Planned { object, requires_replace: Vec::new(), legacy_type_system: false }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ApplyRequest<'a> {
    pub type_name: &'a str,
    pub prior: &'a Value,
    /// Null destroys the object.
    pub planned: &'a Value,
    pub config: &'a Value,
    /// The planned object's.
    pub private: &'a [u8],
    /// The planned object's.
    pub identity: Option<&'a Value>,
    pub provider_meta: Option<&'a Value>,
}

#[derive(Clone, Debug)]
pub struct Applied {
    pub object: RemoteObject,
    pub legacy_type_system: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ImportTarget<'a> {
    Id(&'a str),
    Identity(&'a Value),
}

#[derive(Clone, Debug)]
pub struct Imported {
    pub type_name: String,
    pub object: RemoteObject,
}

#[derive(Clone, Copy, Debug)]
pub struct MoveRequest<'a> {
    pub source_provider: &'a terrane_addr::Provider,
    pub source_type: &'a str,
    pub source_version: u64,
    pub source_state: RawState<'a>,
    pub source_private: &'a [u8],
    /// The identity's schema version and JSON.
    pub source_identity: Option<(u64, &'a str)>,
    pub target_type: &'a str,
}

impl MoveRequest<'_> {
    pub(crate) fn unsupported(&self) -> Diagnostic {
        let MoveRequest { source_type, target_type, .. } = self;
        let detail =
            format!("The provider of {target_type} cannot take over an object of type {source_type}.");
        Diagnostic::error("Unsupported move between resource types", detail)
    }
}

#[derive(Clone, Debug)]
pub struct Ephemeral {
    pub value: Value,
    pub lease: Lease,
}

/// What keeps an ephemeral resource open. `private` goes to the next renewal, or to the close.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    pub private: Vec<u8>,
    pub renew_at: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionError {
    pub message: String,
    /// The position of the argument at fault, if there is just one.
    pub argument: Option<usize>,
}

impl FunctionError {
    pub fn new(message: impl Into<String>) -> Self {
        FunctionError { message: message.into(), argument: None }
    }

    pub(crate) fn unknown(name: &str) -> Self {
        FunctionError::new(format!("the provider has no function named {name:?}"))
    }

    pub fn at(argument: usize, message: impl Into<String>) -> Self {
        FunctionError { message: message.into(), argument: Some(argument) }
    }
}
