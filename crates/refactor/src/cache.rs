//! Providers that are asked each question once. A search plans the same instances again and again, and the
//! answers must not change meanwhile.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_provider::{
    Applied, ApplyRequest, Ephemeral, Factories, Factory, FunctionError, ImportTarget, Imported, Lease,
    MoveRequest, PlanRequest, Planned, Provider, ProviderSchema, RawState, ReadRequest, RemoteObject,
    Response,
};
use terrane_value::Value;

pub(crate) fn remembering(providers: &Factories) -> Factories {
    let mut wrapped = providers.clone();
    for (address, inner) in providers.iter() {
        let factory = RememberingFactory {
            inner: inner.clone(),
            validations: Arc::default(),
            configured: Arc::default(),
        };
        if !inner.is_in_process() {
            wrapped.insert(address.clone(), Arc::new(factory));
        }
    }
    wrapped
}

struct Table<K, T>(Mutex<FxHashMap<K, Response<T>>>);

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Table(Mutex::default())
    }
}

impl<K: std::hash::Hash + Eq, T: Clone> Table<K, T> {
    fn answer(&self, question: K, ask: impl FnOnce() -> Response<T>) -> Response<T> {
        if let Some(known) = self.0.lock().get(&question) {
            return known.clone();
        }
        let response = ask();
        self.0.lock().insert(question, response.clone());
        response
    }
}

/// Validation does not depend on how a provider is configured.
type Validations = Table<(&'static str, String, Value), ()>;

type PlanQuestion = (String, [Value; 2], Vec<u8>, Option<Value>);

type ReadQuestion = (String, Value, Vec<u8>, Option<Value>);

/// A configured provider, with what it has said.
struct Session {
    provider: Arc<dyn Provider>,
    upgrades: Table<(String, u64, String), Value>,
    plans: Table<PlanQuestion, Planned>,
    data: Table<(String, Value), Value>,
    reads: Table<ReadQuestion, RemoteObject>,
    imports: Table<(String, Value), Vec<Imported>>,
}

type Sessions = Mutex<FxHashMap<Value, Arc<Session>>>;

struct RememberingFactory {
    inner: Arc<dyn Factory>,
    validations: Arc<Validations>,
    configured: Arc<Sessions>,
}

/// Takes over an earlier instance that was configured alike.
struct Remembering {
    factory: Arc<dyn Factory>,
    shared: Arc<dyn Provider>,
    validations: Arc<Validations>,
    configured: Arc<Sessions>,
    session: OnceLock<Arc<Session>>,
}

impl Factory for RememberingFactory {
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.inner.schema()
    }

    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.start()
    }

    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(Arc::new(Remembering {
            factory: self.inner.clone(),
            shared: self.inner.shared()?,
            validations: self.validations.clone(),
            configured: self.configured.clone(),
            session: OnceLock::new(),
        }))
    }
}

impl Remembering {
    fn provider(&self) -> &dyn Provider {
        self.session.get().map_or(&*self.shared, |session| &*session.provider)
    }

    fn recall<K: std::hash::Hash + Eq, T: Clone>(
        &self,
        table: fn(&Session) -> &Table<K, T>,
        question: K,
        ask: impl FnOnce() -> Response<T>,
    ) -> Response<T> {
        match self.session.get() {
            Some(session) => table(session).answer(question, ask),
            None => ask(),
        }
    }
}

impl Provider for Remembering {
    fn validate_provider_config(&self, config: &Value) -> Response<()> {
        self.validations.answer(("provider", String::new(), config.clone()), || {
            self.provider().validate_provider_config(config)
        })
    }

    fn validate_resource_config(&self, name: &str, config: &Value) -> Response<()> {
        self.validations.answer(("resource", name.into(), config.clone()), || {
            self.provider().validate_resource_config(name, config)
        })
    }

    fn validate_data_config(&self, name: &str, config: &Value) -> Response<()> {
        self.validations.answer(("data", name.into(), config.clone()), || {
            self.provider().validate_data_config(name, config)
        })
    }

    fn validate_action_config(&self, name: &str, config: &Value) -> Response<()> {
        self.validations.answer(("action", name.into(), config.clone()), || {
            self.provider().validate_action_config(name, config)
        })
    }

    fn validate_ephemeral_config(&self, name: &str, config: &Value) -> Response<()> {
        self.provider().validate_ephemeral_config(name, config)
    }

    fn configure(&self, config: &Value) -> Response<()> {
        if let Some(session) = self.configured.lock().get(config) {
            self.session.get_or_init(|| session.clone());
            return Response::ok(());
        }
        let provider = match self.factory.start() {
            Ok(provider) => provider,
            Err(error) => return Response::error(error),
        };
        let response = provider.configure(config);
        if !response.has_errors() {
            let (upgrades, plans, data, reads, imports) = Default::default();
            let session = self
                .session
                .get_or_init(|| Arc::new(Session { provider, upgrades, plans, data, reads, imports }));
            self.configured.lock().insert(config.clone(), session.clone());
        }
        response
    }

    fn upgrade_state(&self, name: &str, version: u64, state: RawState<'_>) -> Response<Value> {
        let ask = || self.provider().upgrade_state(name, version, state);
        match state {
            RawState::Json(json) => self.recall(|it| &it.upgrades, (name.into(), version, json.into()), ask),
            RawState::Flatmap(_) => ask(),
        }
    }

    fn upgrade_identity(&self, name: &str, version: u64, json: &str) -> Response<Value> {
        self.provider().upgrade_identity(name, version, json)
    }

    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject> {
        let ReadRequest { type_name, current, private, identity, .. } = request;
        let question = (type_name.into(), current.clone(), private.into(), identity.cloned());
        self.recall(|it| &it.reads, question, || self.provider().read(request))
    }

    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned> {
        let values = [request.prior.clone(), request.config.clone()];
        let question = (request.type_name.into(), values, request.private.into(), request.identity.cloned());
        self.recall(|it| &it.plans, question, || self.provider().plan(request))
    }

    fn apply(&self, _: ApplyRequest<'_>) -> Response<Applied> {
        Response::error(Diagnostic::error(
            "Internal error",
            "The search for moves must not change any object.",
        ))
    }

    fn import(&self, name: &str, target: ImportTarget<'_>) -> Response<Vec<Imported>> {
        let key = match target {
            ImportTarget::Id(id) => Value::string(id),
            ImportTarget::Identity(identity) => identity.clone(),
        };
        self.recall(|it| &it.imports, (name.into(), key), || self.provider().import(name, target))
    }

    fn move_state(&self, request: MoveRequest<'_>) -> Response<RemoteObject> {
        self.provider().move_state(request)
    }

    fn read_data(
        &self,
        address: &AbsResourceInstance,
        config: &Value,
        meta: Option<&Value>,
    ) -> Response<Value> {
        self.recall(
            |it| &it.data,
            (address.resource.type_name.to_string(), config.clone()),
            || self.provider().read_data(address, config, meta),
        )
    }

    fn open_ephemeral(&self, name: &str, config: &Value) -> Response<Ephemeral> {
        self.provider().open_ephemeral(name, config)
    }

    fn renew_ephemeral(&self, name: &str, private: &[u8]) -> Response<Lease> {
        self.provider().renew_ephemeral(name, private)
    }

    fn close_ephemeral(&self, name: &str, private: &[u8]) -> Response<()> {
        self.provider().close_ephemeral(name, private)
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        self.provider().call_function(name, arguments)
    }

    fn stop(&self) {
        self.provider().stop();
    }
}
