//! Providers that run as processes of their own, and speak plugin protocol 5 or 6.
//!
//! A [`PluginFactory`] hands out instances. An instance translates calls (`operations`) and sends them over
//! a connection to a process, which starts in the background. A cached schema, a fresh process in the middle
//! of a run, one process for several roots or phases and remembered verdicts are shortcuts that only the providers
//! in `known` get.

mod cache;
mod codec;
mod command;
mod connection;
mod describe;
mod endpoint;
mod grpc;
mod instance;
mod known;
mod log;
mod memory;
mod operations;
mod process;
mod sharing;
mod streams;
#[cfg(test)]
mod tests;
mod tls;
mod verdicts;
mod wire;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use parking_lot::Mutex;
use terrane_addr::Provider as Address;
use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use tokio::runtime::Runtime;

use self::cache::{RawSchema, SchemaCache};
use self::connection::Connection;
pub use self::connection::collapse_plugin_failures;
use self::endpoint::Endpoint;
use self::instance::Instance;
use self::known::Shortcuts;
pub use self::process::end_plugins;
use self::verdicts::Verdicts;
use crate::{Factory, Provider, ProviderSchema};

/// Moves bytes for all plugins, on one thread that lives as long as terrane. Callers encode and decode.
fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder
            .worker_threads(1)
            .thread_name("plugins")
            .enable_all()
            .build()
            .expect("a thread can be started")
    });
    &RUNTIME
}

/// Does what the first plugin's start would otherwise wait for.
pub fn prepare_for_plugins() {
    runtime().spawn(async { drop(tls::Credentials::get()) });
}

#[derive(Clone, Debug)]
struct Spec {
    address: Address,
    launch: Launch,
    environment: Environment,
    shortcuts: Shortcuts,
}

impl Spec {
    fn of_executable(address: Address, executable: PathBuf, environment: Environment) -> Spec {
        let executable = environment.resolve(executable);
        let shortcuts = Shortcuts::safe_for(&address, &executable);
        Spec { address, launch: Launch::Executable(executable), environment, shortcuts }
    }
}

#[derive(Clone, Debug)]
enum Launch {
    Executable(PathBuf),
    /// Somebody else runs it, usually in a debugger or a test.
    Running(Endpoint),
}

/// What all instances of one provider share.
struct Plugin {
    spec: Spec,
    cache: OnceLock<SchemaCache>,
    schema: OnceLock<Result<Arc<ProviderSchema>, Diagnostic>>,
    /// Only for a provider that validates once.
    verdicts: Option<Verdicts>,
}

/// By the file that caches each, so that the roots of one run hold a large schema once.
static LOADED: Mutex<BTreeMap<PathBuf, Weak<ProviderSchema>>> = Mutex::new(BTreeMap::new());

impl Plugin {
    /// The schema, from the cache or else from `fetch`.
    fn schema(
        &self,
        fetch: impl FnOnce() -> Result<RawSchema, Diagnostic>,
    ) -> Result<&Arc<ProviderSchema>, Diagnostic> {
        let cached = || describe::provider_schema(&self.cache.get()?.load()?).ok();
        let load = || {
            let file = self.cache.get().map(SchemaCache::file);
            if let Some(loaded) = file.and_then(|file| LOADED.lock().get(file)?.upgrade()) {
                return Ok(loaded);
            }
            let schema = Arc::new(cached().map_or_else(|| self.accept(&fetch()?), Ok)?);
            LOADED.lock().extend(file.map(|file| (file.to_owned(), Arc::downgrade(&schema))));
            Ok(schema)
        };
        self.schema.get_or_init(load).as_ref().map_err(Diagnostic::clone)
    }

    /// Checks a fresh schema in full, and caches it.
    fn accept(&self, raw: &RawSchema) -> Result<ProviderSchema, Diagnostic> {
        let checked = describe::provider_schema(raw).and_then(|schema| schema.check().map(|()| schema));
        let schema = checked.map_err(|cause| {
            let detail = format!("The schema of {} cannot be used: {cause}", self.spec.address);
            Diagnostic::error("Failed to load the provider's schema", detail)
        })?;
        if let Some(cache) = self.cache.get() {
            // A cache that cannot be written only costs time.
            let _ = cache.store(raw);
        }
        Ok(schema)
    }
}

fn fetch_schema(connection: &Connection) -> Result<RawSchema, Diagnostic> {
    let schemas = connection.call_raw(wire::GET_SCHEMA, &())?;
    let _ = connection.introduced.set(Ok(()));
    let identities = connection.call_optional(wire::GET_IDENTITY_SCHEMAS, &())?.unwrap_or_default();
    Ok(RawSchema { protocol: connection.protocol.number(), schemas, identities })
}

/// One provider package. Nothing starts until something needs it.
#[derive(Clone)]
pub struct PluginFactory {
    plugin: Arc<Plugin>,
    pool: Arc<Mutex<Pool>>,
}

#[derive(Default)]
struct Pool {
    /// Started, and not taken by anyone to configure.
    free: Option<Arc<Instance>>,
    last_taken: Weak<Instance>,
    /// That one again, if it may serve the next phase too.
    reusable: Option<Arc<Instance>>,
}

impl PluginFactory {
    /// The provider runs in the folder of `environment`, with its variables.
    pub fn new(address: Address, executable: PathBuf, environment: Environment) -> PluginFactory {
        PluginFactory::of(Spec::of_executable(address, executable, environment))
    }

    /// The same for an executable that `dev_overrides` names.
    pub fn overridden(address: Address, executable: PathBuf, environment: Environment) -> PluginFactory {
        let spec = Spec::of_executable(address, executable, environment);
        PluginFactory::of(Spec { shortcuts: spec.shortcuts.for_development(), ..spec })
    }

    /// Keeps the schema under the user's cache folder, if that is safe for this provider. `checksum` must change
    /// whenever the package does.
    #[must_use]
    pub fn with_cache(self, cache_folder: &Path, checksum: &str) -> PluginFactory {
        let Spec { environment, shortcuts, .. } = &self.plugin.spec;
        if shortcuts.caches_schema {
            self.plugin.cache.get_or_init(|| SchemaCache::new(cache_folder, checksum, environment));
        }
        self
    }

    /// The providers that `TF_REATTACH_PROVIDERS` names. They are already running, and need no installation.
    pub fn reattached(environment: &Environment) -> Result<Vec<(Address, PluginFactory)>, Diagnostic> {
        let json = environment.variable("TF_REATTACH_PROVIDERS").unwrap_or_default();
        let endpoints = if json.is_empty() { Vec::new() } else { Endpoint::reattached(json)? };
        let factory = |(address, endpoint): (Address, Endpoint)| {
            let (launch, environment) = (Launch::Running(endpoint), environment.clone());
            let spec =
                Spec { address: address.clone(), launch, environment, shortcuts: Shortcuts::default() };
            (address, PluginFactory::of(spec))
        };
        Ok(endpoints.into_iter().map(factory).collect())
    }

    fn of(spec: Spec) -> PluginFactory {
        let verdicts = spec.shortcuts.validates_once.then(Verdicts::default);
        let plugin = Plugin { spec, cache: OnceLock::new(), schema: OnceLock::new(), verdicts };
        PluginFactory { plugin: Arc::new(plugin), pool: Arc::default() }
    }

    fn new_instance(&self) -> Arc<Instance> {
        Arc::new(Instance::start(self.plugin.clone()))
    }

    fn any_instance(&self) -> Arc<Instance> {
        let mut pool = self.pool.lock();
        pool.reusable.take_if(|it| Arc::strong_count(it) == 1 && !it.is_running());
        let running = pool.last_taken.upgrade();
        running.unwrap_or_else(|| pool.free.get_or_insert_with(|| self.new_instance()).clone())
    }
}

impl Factory for PluginFactory {
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.plugin.schema(|| self.any_instance().fetch_schema()).cloned()
    }

    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(self.any_instance())
    }

    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        let mut pool = self.pool.lock();
        let released = pool.reusable.take().filter(|it| Arc::strong_count(it) == 1 && it.reset());
        let instance = pool.free.take().or(released).unwrap_or_else(|| self.new_instance());
        pool.reusable = self.plugin.spec.shortcuts.shares_process.then(|| instance.clone());
        pool.last_taken = Arc::downgrade(&instance);
        Ok(instance)
    }

    fn rest(&self) {
        let mut pool = self.pool.lock();
        (pool.free, pool.reusable) = (None, None);
    }

    fn prestart(&self) {
        self.pool.lock().free.get_or_insert_with(|| self.new_instance());
        if self.plugin.schema.get().is_none() {
            let factory = self.clone();
            // Whoever needs the schema gets any error, and loads it if there was no thread to spare.
            let _ = std::thread::Builder::new().spawn(move || drop(factory.schema()));
        }
    }
}
