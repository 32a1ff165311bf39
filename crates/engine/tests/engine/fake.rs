//! A provider that behaves well, logs its calls, and lets a test tamper with each answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::{Mutex, RwLock};
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_provider::{
    Applied, ApplyRequest, Ephemeral, Factory, FunctionError, ImportTarget, Imported, Lease, MoveRequest,
    PlanRequest, Planned, Provider, ProviderSchema, RawState, ReadRequest, RemoteObject, Response,
};
use terrane_value::schema::{Attribute, Block, IdentitySchema, Schema};
use terrane_value::{Path, Type, Value, json};

/// Is given the call, such as `create a`, and the proper answer.
type Tamper<T> = Box<dyn Fn(&str, &mut Response<T>) + Send + Sync>;

pub struct Hook<T>(RwLock<Option<Tamper<T>>>);

impl<T> Default for Hook<T> {
    fn default() -> Self {
        Hook(RwLock::new(None))
    }
}

impl<T> Hook<T> {
    pub fn always(&self, tamper: impl Fn(&str, &mut Response<T>) + Send + Sync + 'static) {
        *self.0.write() = Some(Box::new(tamper));
    }

    pub fn on(&self, wanted: &'static str, tamper: impl Fn(&mut Response<T>) + Send + Sync + 'static) {
        self.always(move |call, answer| {
            if call == wanted {
                tamper(answer)
            }
        });
    }

    pub fn clear(&self) {
        *self.0.write() = None;
    }

    fn answer(&self, call: &str, value: T) -> Response<T> {
        let mut answer = Response::ok(value);
        self.0.read().iter().for_each(|tamper| tamper(call, &mut answer));
        answer
    }
}

/// A call to the provider or to the sink.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The verb and the object's `name`.
    pub what: String,
    pub private: String,
    pub identity: Option<Value>,
    pub values: Vec<Value>,
}

#[derive(Default)]
pub struct Script {
    pub log: Mutex<Vec<Call>>,
    pub upgrade: Hook<Value>,
    pub read: Hook<RemoteObject>,
    pub plan: Hook<Planned>,
    pub apply: Hook<Applied>,
    pub open: Hook<Ephemeral>,
    pub renew: Hook<Lease>,
    pub invoke: Hook<()>,
    made: AtomicUsize,
}

impl Script {
    pub fn note(&self, what: String) {
        self.log.lock().push(Call { what, ..Call::default() });
    }

    fn hear(&self, what: String, private: &[u8], identity: Option<&Value>, values: &[&Value]) -> String {
        assert!(values.iter().all(|value| value.deep_marks().is_empty()), "{what} was given marks");
        self.log.lock().push(Call {
            what: what.clone(),
            private: String::from_utf8_lossy(private).into(),
            identity: identity.cloned(),
            values: values.iter().copied().cloned().collect(),
        });
        what
    }
}

#[derive(Clone)]
pub struct Fake {
    pub script: Arc<Script>,
    pub schema: Arc<ProviderSchema>,
    pub is_in_process: bool,
}

pub fn schema() -> ProviderSchema {
    let text = || Attribute::optional(Type::String);
    let named = Block::new([("id", Attribute::computed(Type::String)), ("name", text())]);
    let block = (named.clone())
        .with_attribute("input", text())
        .with_attribute("zone", text())
        .with_attribute("password", Attribute { write_only: true, ..text() });
    let identity =
        IdentitySchema { version: 0, block: Block::new([("id", Attribute::required(Type::String))]) };
    let thing = Schema { version: 1, block, identity: Some(identity) };
    let ping = Block::new([("name", text()), ("input", text())])
        .with_attribute("password", Attribute { write_only: true, ..text() });
    ProviderSchema {
        provider: Schema::new(0, Block::new([("region", text())])),
        resources: [("fake_thing", thing.clone()), ("terraform_data", thing)].into_iter().collect(),
        data_sources: [("fake_lookup", Schema::new(0, named.clone()))].into_iter().collect(),
        ephemeral_resources: [("fake_lease", Schema::new(0, named))].into_iter().collect(),
        actions: [("fake_ping", Schema::new(0, ping))].into_iter().collect(),
        ..ProviderSchema::default()
    }
}

pub fn text<'v>(object: &'v Value, attribute: &str) -> &'v str {
    object.get(attribute).and_then(Value::as_str).unwrap_or_default()
}

pub fn with(object: &Value, attribute: &str, value: impl Into<Value>) -> Value {
    object.update_at(&Path::attr(attribute), |_| value.into())
}

pub fn identity(id: &str) -> Value {
    Value::object([("id", Value::string(id))])
}

/// Adds an error, and leaves the result in place.
pub fn fail<T>(answer: &mut Response<T>) {
    answer.diagnostics.push(Diagnostic::error("Out of capacity", "Try later.").into());
}

pub fn result<T>(answer: &mut Response<T>) -> &mut T {
    answer.value.as_mut().expect("a proper answer has a result")
}

fn remote(value: Value, private: &str) -> RemoteObject {
    let identity = value.get("id").and_then(Value::as_str).map(identity);
    RemoteObject { value, private: private.into(), identity }
}

impl Fake {
    fn thing(&self) -> &Block {
        &self.schema.resources.get("fake_thing").expect("it is in the schema").block
    }
}

impl Factory for Fake {
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        Ok(self.schema.clone())
    }

    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.start()
    }

    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(Arc::new(self.clone()))
    }

    fn is_in_process(&self) -> bool {
        self.is_in_process
    }
}

impl Provider for Fake {
    fn validate_provider_config(&self, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn validate_resource_config(&self, _: &str, config: &Value) -> Response<()> {
        self.script.hear(format!("validate {}", text(config, "name")), &[], None, &[config]);
        Response::ok(())
    }

    fn validate_data_config(&self, _: &str, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn validate_ephemeral_config(&self, _: &str, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn configure(&self, config: &Value) -> Response<()> {
        self.script.hear(format!("configure {}", text(config, "region")), &[], None, &[config]);
        Response::ok(())
    }

    fn upgrade_state(&self, _: &str, _: u64, state: RawState<'_>) -> Response<Value> {
        let RawState::Json(stored) = state else { panic!("the engine stores JSON") };
        let value = json::decode_known_attributes(stored, self.thing().implied_type()).expect("it fits");
        let call = self.script.hear(format!("upgrade {}", text(&value, "name")), &[], None, &[]);
        self.script.upgrade.answer(&call, value)
    }

    fn upgrade_identity(&self, _: &str, version: u64, _: &str) -> Response<Value> {
        Response::ok(identity(&format!("upgraded from {version}")))
    }

    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject> {
        let ReadRequest { current, private, identity, .. } = request;
        let call = self.script.hear(format!("read {}", text(current, "name")), private, identity, &[current]);
        self.script.read.answer(&call, remote(current.clone(), "read"))
    }

    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned> {
        let PlanRequest { prior, proposed, config, private, identity, .. } = request;
        let (verb, name, value) = match (prior.is_null(), proposed.is_null()) {
            (true, _) => ("create", proposed, with(proposed, "id", Value::unknown(Type::String))),
            (_, true) => ("delete", prior, proposed.clone()),
            _ => ("update", proposed, proposed.clone()),
        };
        let call = format!("plan-{verb} {}", text(name, "name"));
        let call = self.script.hear(call, private, identity, &[prior, proposed, config]);
        let value = self.thing().without_write_only(&value);
        let requires_replace = vec![Path::attr("zone")];
        let planned =
            Planned { object: remote(value, "planned"), requires_replace, legacy_type_system: false };
        self.script.plan.answer(&call, planned)
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied> {
        let ApplyRequest { prior, planned, config, private, identity, .. } = request;
        let id = || format!("id-{}", self.script.made.fetch_add(1, SeqCst));
        let (verb, name, value) = match (prior.is_null(), planned.is_null()) {
            (true, _) => ("create", planned, with(planned, "id", id())),
            (_, true) => ("delete", prior, planned.clone()),
            _ => ("update", planned, planned.clone()),
        };
        let call = format!("{verb} {}", text(name, "name"));
        let call = self.script.hear(call, private, identity, &[prior, planned, config]);
        self.script
            .apply
            .answer(&call, Applied { object: remote(value, "applied"), legacy_type_system: false })
    }

    fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Response<Vec<Imported>> {
        let (id, identity) = match target {
            ImportTarget::Id(id) => (id, None),
            ImportTarget::Identity(identity) => (text(identity, "id"), Some(identity)),
        };
        self.script.hear(format!("import {id}"), &[], identity, &[]);
        let value = with(&with(&self.thing().empty_value(), "id", id), "name", id);
        Response::ok(vec![Imported { type_name: type_name.into(), object: remote(value, "imported") }])
    }

    fn move_state(&self, _: MoveRequest<'_>) -> Response<RemoteObject> {
        Response::error(Diagnostic::error("Cannot convert", "This provider takes over no objects."))
    }

    fn read_data(&self, _: &AbsResourceInstance, config: &Value, _: Option<&Value>) -> Response<Value> {
        self.script.hear(format!("lookup {}", text(config, "name")), &[], None, &[config]);
        Response::ok(with(config, "id", "found"))
    }

    fn open_ephemeral(&self, _: &str, config: &Value) -> Response<Ephemeral> {
        let call = self.script.hear(format!("open {}", text(config, "name")), &[], None, &[config]);
        let lease = Lease { private: text(config, "name").into(), renew_at: None };
        self.script.open.answer(&call, Ephemeral { value: with(config, "id", "fleeting"), lease })
    }

    fn renew_ephemeral(&self, _: &str, private: &[u8]) -> Response<Lease> {
        let call =
            self.script.hear(format!("renew {}", String::from_utf8_lossy(private)), private, None, &[]);
        self.script.renew.answer(&call, Lease { private: b"renewed".into(), renew_at: None })
    }

    fn close_ephemeral(&self, _: &str, private: &[u8]) -> Response<()> {
        self.script.note(format!("close {}", String::from_utf8_lossy(private)));
        Response::ok(())
    }

    fn validate_action_config(&self, _: &str, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn plan_action(&self, _: &str, _: &Value) -> Response<()> {
        Response::ok(())
    }

    fn invoke_action(&self, _: &str, config: &Value, _: &dyn Fn(&str)) -> Response<()> {
        let call = self.script.hear(format!("invoke {}", text(config, "name")), &[], None, &[config]);
        self.script.invoke.answer(&call, ())
    }

    fn call_function(&self, _: &str, _: &[Value]) -> Result<Value, FunctionError> {
        Err(FunctionError::new("this provider has no functions"))
    }

    fn stop(&self) {
        self.script.note("stop".into());
    }
}
