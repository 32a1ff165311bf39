//! One provider instance, and the succession of processes that serve it.
//!
//! Providers built on the plugin framework keep about 18 KB per call until they exit. So for one that is known to
//! hold no session, a fresh process is configured alike and takes over after some thousands of calls, at a moment
//! when no call is under way (providers lock shared things within their process) and no ephemeral resource is open.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use prost::Message;
use terrane_diag::Diagnostic;

use super::Plugin;
use super::cache::RawSchema;
use super::connection::{Connection, Opening};
use super::wire::{self, Method, calls};
use crate::ProviderSchema;

pub const CALLS_PER_PROCESS: usize = 5000;
/// A process must have worked this many times as long as it took to start, so that recycling stays cheap.
const LEAST_WORK_PER_START: u32 = 20;
/// How long new calls are held back while the running ones finish.
const DRAIN_LIMIT: Duration = Duration::from_millis(250);
const CALLS_BETWEEN_TRIES: usize = 500;

pub struct Instance {
    pub(super) plugin: Arc<Plugin>,
    /// Calls hold it for reading.
    current: RwLock<Arc<Opening>>,
    succession: Mutex<Succession>,
    /// Set for a provider that may hold a session, by a stop, and when a successor could not be configured.
    keeps_process: AtomicBool,
    open_ephemerals: AtomicIsize,
    pub(super) may_defer: AtomicBool,
}

#[derive(Default)]
struct Succession {
    configuration: Option<calls::ConfigureRequest>,
    configure_time: Duration,
    /// Configured, and waiting for a quiet moment.
    successor: Option<Opening>,
}

impl Instance {
    pub(super) fn start(plugin: Arc<Plugin>) -> Instance {
        Instance {
            current: RwLock::new(super::sharing::process_for(&plugin)),
            succession: Mutex::default(),
            keeps_process: AtomicBool::new(!plugin.spec.shortcuts.restarts),
            open_ephemerals: AtomicIsize::new(0),
            may_defer: AtomicBool::new(false),
            plugin,
        }
    }

    /// Readies it for another user, unless its process has ended or was told to stop.
    pub(super) fn reset(&self) -> bool {
        self.may_defer.store(false, SeqCst);
        self.is_running()
    }

    pub(super) fn is_running(&self) -> bool {
        !self.keeps_process.load(SeqCst) && self.current.read().wait().is_ok_and(Connection::is_alive)
    }

    pub fn schema(&self) -> Result<&ProviderSchema, Diagnostic> {
        self.plugin.schema(|| self.fetch_schema()).map(Arc::as_ref)
    }

    pub fn fetch_schema(&self) -> Result<RawSchema, Diagnostic> {
        super::fetch_schema(self.current.read().wait()?)
    }

    pub fn call<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
    ) -> Result<R, Diagnostic> {
        let schema = self.schema()?;
        let calls = self.current.read().calls.fetch_add(1, SeqCst);
        if calls >= CALLS_PER_PROCESS && calls.is_multiple_of(CALLS_BETWEEN_TRIES) {
            self.try_recycling(schema);
        }
        introduced(&self.current.read(), schema)?.call(method, request)
    }

    pub fn stream<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
        take: impl FnMut(R) -> std::ops::ControlFlow<()>,
    ) -> Result<(), Diagnostic> {
        let schema = self.schema()?;
        introduced(&self.current.read(), schema)?.stream(method, request, take)
    }

    pub fn send_configuration(
        &self,
        request: calls::ConfigureRequest,
    ) -> Result<calls::Findings, Diagnostic> {
        let schema = self.schema()?;
        let mut succession = self.succession.lock();
        let began = std::time::Instant::now();
        let findings = configure(&self.current.read(), schema, &request);
        *succession =
            Succession { configuration: Some(request), configure_time: began.elapsed(), successor: None };
        findings
    }

    /// Counts ephemeral resources, whose leases may live in the process.
    pub fn count_ephemerals(&self, change: isize) {
        self.open_ephemerals.fetch_add(change, SeqCst);
    }

    pub fn send_stop(&self) {
        self.keeps_process.store(true, SeqCst);
        // A stop must not queue behind a successor that waits for the very calls it is to end.
        if let Ok(connection) = self.current.read_recursive().wait() {
            let (channel, path) = (connection.channel.clone(), wire::STOP.path(connection.protocol));
            super::runtime().spawn(async move { channel.call(path, &()).await });
        }
    }

    fn may_recycle(&self) -> bool {
        !self.keeps_process.load(SeqCst) && self.open_ephemerals.load(SeqCst) == 0
    }

    fn try_recycling(&self, schema: &ProviderSchema) {
        let Some(mut succession) = self.succession.try_lock() else { return };
        let has_paid_off = |connection: &Connection| {
            connection.opened_at.elapsed()
                > (connection.start_time + succession.configure_time) * LEAST_WORK_PER_START
        };
        if !self.may_recycle() || !self.current.read().wait().is_ok_and(has_paid_off) {
            return;
        }
        if succession.successor.is_none() {
            succession.successor = self.prepare_successor(schema, succession.configuration.as_ref());
            self.keeps_process.fetch_or(succession.successor.is_none(), SeqCst);
        }
        if self.may_recycle()
            && let Some(mut current) = self.current.try_write_for(DRAIN_LIMIT)
            && let Some(successor) = succession.successor.take_if(|_| self.may_recycle())
        {
            *current = Arc::new(successor);
        }
    }

    fn prepare_successor(
        &self,
        schema: &ProviderSchema,
        request: Option<&calls::ConfigureRequest>,
    ) -> Option<Opening> {
        let successor = Opening::begin(&self.plugin.spec);
        introduced(&successor, schema).ok()?;
        let findings = request.map(|request| configure(&successor, schema, request)).transpose().ok()?;
        let only_warnings =
            findings.iter().flat_map(|all| &all.diagnostics).all(|one| one.severity == calls::WARNING);
        only_warnings.then_some(successor)
    }
}

/// The connection, once its provider is ready for any call.
fn introduced<'a>(opening: &'a Opening, schema: &ProviderSchema) -> Result<&'a Connection, Diagnostic> {
    let connection = opening.wait()?;
    if !schema.capabilities.schema_optional {
        connection.introduced.get_or_init(|| connection.call_raw(wire::GET_SCHEMA, &()).map(drop)).clone()?;
    }
    Ok(connection)
}

fn configure(
    opening: &Opening,
    schema: &ProviderSchema,
    request: &calls::ConfigureRequest,
) -> Result<calls::Findings, Diagnostic> {
    let connection = introduced(opening, schema)?;
    connection.end_gently();
    connection.call(wire::CONFIGURE, request)
}
