//! Providers that note each call which they pass on, so that it can be made again.

use std::sync::Arc;

use parking_lot::Mutex;
use terrane_addr::{AbsResourceInstance, Provider as Address};
use terrane_diag::Diagnostic;
use terrane_provider::{
    Applied, ApplyRequest, Ephemeral, Factories, Factory, FunctionError, ImportTarget, Imported, Lease,
    MoveRequest, PlanRequest, Planned, Provider, ProviderSchema, RawState, ReadRequest, RemoteObject,
    Response,
};
use terrane_value::Value;

/// Tells whether it succeeded.
pub type Call = Box<dyn Fn(&dyn Provider) -> bool + Send + Sync>;

pub struct Entry {
    /// Its position in [`Tape::providers`].
    pub provider: usize,
    pub needs_configuration: bool,
    pub call: Call,
}

#[derive(Default)]
pub struct Tape {
    /// Each with the call that last configured it.
    pub providers: Mutex<Vec<(Address, Option<Call>)>>,
    pub calls: Mutex<Vec<Entry>>,
}

impl Tape {
    /// `factories`, with those that run as processes recorded.
    pub fn attach(self: &Arc<Tape>, factories: &Factories) -> Factories {
        let (mut attached, mut providers) = (factories.clone(), self.providers.lock());
        for (address, factory) in factories.iter().filter(|(_, factory)| !factory.is_in_process()) {
            let recorded = Recorded { inner: factory.clone(), tape: self.clone(), position: providers.len() };
            attached.insert(address.clone(), Arc::new(recorded));
            providers.push((address.clone(), None));
        }
        attached
    }
}

struct Recorded<T: ?Sized> {
    inner: Arc<T>,
    tape: Arc<Tape>,
    position: usize,
}

impl Recorded<dyn Factory> {
    fn wrap(&self, inner: Arc<dyn Provider>) -> Arc<dyn Provider> {
        Arc::new(Recorded { inner, tape: self.tape.clone(), position: self.position })
    }
}

impl Factory for Recorded<dyn Factory> {
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.inner.schema()
    }

    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.inner.shared().map(|provider| self.wrap(provider))
    }

    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.inner.start().map(|provider| self.wrap(provider))
    }
}

impl Recorded<dyn Provider> {
    fn note<T>(
        &self,
        needs_configuration: bool,
        call: impl Fn(&dyn Provider) -> Response<T> + Send + Sync + 'static,
    ) -> Response<T> {
        let response = call(&*self.inner);
        let call: Call = Box::new(move |provider| !call(provider).has_errors());
        self.tape.calls.lock().push(Entry { provider: self.position, needs_configuration, call });
        response
    }
}

/// A floor that left a call out would be too low.
fn not_recorded<T>(what: &str) -> Response<T> {
    Response::error(Diagnostic::error("Cannot record the call", format!("{what} are not replayed.")))
}

/// What the requests to read, plan and apply have in common.
struct Subject {
    type_name: String,
    private: Vec<u8>,
    identity: Option<Value>,
    meta: Option<Value>,
}

fn subject(type_name: &str, private: &[u8], identity: Option<&Value>, meta: Option<&Value>) -> Subject {
    Subject {
        type_name: type_name.into(),
        private: private.into(),
        identity: identity.cloned(),
        meta: meta.cloned(),
    }
}

impl Provider for Recorded<dyn Provider> {
    fn validate_provider_config(&self, config: &Value) -> Response<()> {
        let config = config.clone();
        self.note(false, move |provider| provider.validate_provider_config(&config))
    }

    fn validate_resource_config(&self, type_name: &str, config: &Value) -> Response<()> {
        let (type_name, config) = (type_name.to_owned(), config.clone());
        self.note(false, move |provider| provider.validate_resource_config(&type_name, &config))
    }

    fn configure(&self, config: &Value) -> Response<()> {
        let kept = config.clone();
        self.tape.providers.lock()[self.position].1 =
            Some(Box::new(move |provider| !provider.configure(&kept).has_errors()));
        self.inner.configure(config)
    }

    fn upgrade_state(&self, type_name: &str, version: u64, state: RawState<'_>) -> Response<Value> {
        let RawState::Json(json) = state else { return not_recorded("Flat attributes") };
        let (type_name, json) = (type_name.to_owned(), json.to_owned());
        self.note(true, move |provider| provider.upgrade_state(&type_name, version, RawState::Json(&json)))
    }

    fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Response<Value> {
        let (type_name, json) = (type_name.to_owned(), json.to_owned());
        self.note(true, move |provider| provider.upgrade_identity(&type_name, version, &json))
    }

    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject> {
        let it = subject(request.type_name, request.private, request.identity, request.provider_meta);
        let current = request.current.clone();
        self.note(true, move |provider| {
            provider.read(ReadRequest {
                type_name: &it.type_name,
                current: &current,
                private: &it.private,
                identity: it.identity.as_ref(),
                provider_meta: it.meta.as_ref(),
            })
        })
    }

    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned> {
        let it = subject(request.type_name, request.private, request.identity, request.provider_meta);
        let [prior, proposed, config] = [request.prior, request.proposed, request.config].map(Value::clone);
        self.note(true, move |provider| {
            provider.plan(PlanRequest {
                type_name: &it.type_name,
                prior: &prior,
                proposed: &proposed,
                config: &config,
                private: &it.private,
                identity: it.identity.as_ref(),
                provider_meta: it.meta.as_ref(),
            })
        })
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied> {
        let it = subject(request.type_name, request.private, request.identity, request.provider_meta);
        let [prior, planned, config] = [request.prior, request.planned, request.config].map(Value::clone);
        self.note(true, move |provider| {
            provider.apply(ApplyRequest {
                type_name: &it.type_name,
                prior: &prior,
                planned: &planned,
                config: &config,
                private: &it.private,
                identity: it.identity.as_ref(),
                provider_meta: it.meta.as_ref(),
            })
        })
    }

    fn validate_data_config(&self, _: &str, _: &Value) -> Response<()> {
        not_recorded("Data sources")
    }

    fn read_data(&self, _: &AbsResourceInstance, _: &Value, _: Option<&Value>) -> Response<Value> {
        not_recorded("Data sources")
    }

    fn import(&self, _: &str, _: ImportTarget<'_>) -> Response<Vec<Imported>> {
        not_recorded("Imports")
    }

    fn move_state(&self, _: MoveRequest<'_>) -> Response<RemoteObject> {
        not_recorded("Moves between types")
    }

    fn validate_ephemeral_config(&self, _: &str, _: &Value) -> Response<()> {
        not_recorded("Ephemeral resources")
    }

    fn open_ephemeral(&self, _: &str, _: &Value) -> Response<Ephemeral> {
        not_recorded("Ephemeral resources")
    }

    fn renew_ephemeral(&self, _: &str, _: &[u8]) -> Response<Lease> {
        not_recorded("Ephemeral resources")
    }

    fn close_ephemeral(&self, _: &str, _: &[u8]) -> Response<()> {
        not_recorded("Ephemeral resources")
    }

    fn call_function(&self, _: &str, _: &[Value]) -> Result<Value, FunctionError> {
        Err(FunctionError::new("providers' functions are not replayed"))
    }

    fn stop(&self) {
        self.inner.stop();
    }
}
