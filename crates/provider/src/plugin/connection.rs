//! The line to one running provider, and what its failures mean.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use terrane_addr::Provider as Address;
use terrane_diag::{Diagnostic, Diagnostics, Kind};
use terrane_environment::Log;
use tokio::task::JoinHandle;

use super::grpc::{CallError, Channel};
use super::process::Process;
use super::wire::{self, Method, Protocol};
use super::{Launch, Spec, log, runtime};

const CRASH_HINT: &str = "An object that it was creating may exist without being in the state. Unless something \
    killed the provider, such as a lack of memory, this is a bug to report to its authors.";

/// Keeps one error for each provider that crashed or did not start. Every call to it gives a copy of that error.
pub fn collapse_plugin_failures(diagnostics: &mut Diagnostics) {
    let mut seen = std::collections::HashSet::new();
    diagnostics.retain(|found| found.kind != Kind::ProviderGone || seen.insert(found.detail.clone()));
}

pub struct Connection {
    pub protocol: Protocol,
    pub channel: Channel,
    /// Absent when somebody else runs the provider.
    process: Option<Process>,
    /// Whether it could have anything to clean up, once it is configured.
    may_hold_things: bool,
    provider: String,
    pub opened_at: Instant,
    pub start_time: Duration,
    /// Set once the provider has been asked for its schema, which some need before anything else.
    pub introduced: OnceLock<Result<(), Diagnostic>>,
    crash: OnceLock<Diagnostic>,
}

impl Connection {
    pub async fn open(spec: &Spec) -> Result<Connection, Diagnostic> {
        let began = Instant::now();
        let log = Log::of_provider(&spec.environment, &spec.address.type_name).map(Arc::new);
        let opened = match spec.launch.clone() {
            Launch::Running(endpoint) => endpoint.connect().await.map(|channel| (None, endpoint, channel)),
            Launch::Executable(path) => {
                let (spec, log) = (spec.clone(), log.clone());
                let started = tokio::spawn(async move { Process::start(&path, &spec, log).await }).await;
                let started = started.unwrap_or_else(|error| Err(error.to_string()));
                started.map(|(process, endpoint, channel)| (Some(process), endpoint, channel))
            }
        };
        let (process, endpoint, channel) = opened.map_err(|cause| failed_to_start(&spec.address, cause))?;
        if process.is_some() {
            tokio::spawn(drain_printed_output(channel.clone(), log));
        }
        Ok(Connection {
            protocol: endpoint.protocol,
            channel,
            process,
            may_hold_things: !spec.shortcuts.shares_process,
            provider: spec.address.to_string(),
            opened_at: Instant::now(),
            start_time: began.elapsed(),
            introduced: OnceLock::new(),
            crash: OnceLock::new(),
        })
    }

    pub fn is_alive(&self) -> bool {
        self.crash.get().is_none() && self.process.as_ref().is_none_or(Process::is_alive)
    }

    pub fn end_gently(&self) {
        if let Some(process) = self.process.as_ref().filter(|_| self.may_hold_things) {
            process.end_gently(&self.channel);
        }
    }

    /// `None` if the provider does not know the method.
    pub fn call_optional(&self, method: Method, request: &impl Message) -> Result<Option<Bytes>, Diagnostic> {
        self.explained(method, runtime().block_on(self.channel.call(method.path(self.protocol), request)))
    }

    /// Hands each message of the answer to `take`, until that has enough.
    pub fn stream<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
        mut take: impl FnMut(R) -> ControlFlow<()>,
    ) -> Result<(), Diagnostic> {
        let unimplemented = || self.failed(method, CallError::Unimplemented);
        let opened = runtime().block_on(self.channel.stream(method.path(self.protocol), request));
        let mut responses = self.explained(method, opened)?.ok_or_else(unimplemented)?;
        while let Some(bytes) =
            self.explained(method, runtime().block_on(responses.next()))?.ok_or_else(unimplemented)?
        {
            if take(R::decode(bytes).map_err(|error| self.failed(method, error))?).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn explained<T>(&self, method: Method, answer: Result<T, CallError>) -> Result<Option<T>, Diagnostic> {
        match answer {
            Ok(response) => Ok(Some(response)),
            Err(CallError::Unimplemented) => Ok(None),
            Err(CallError::Refused(cause)) => Err(self.failed(method, cause)),
            Err(CallError::Broken(cause)) => {
                Err(self.crash.get_or_init(|| self.explain_crash(&cause)).clone())
            }
        }
    }

    pub fn call_raw(&self, method: Method, request: &impl Message) -> Result<Bytes, Diagnostic> {
        self.call_optional(method, request)?.ok_or_else(|| self.failed(method, CallError::Unimplemented))
    }

    pub fn call<R: Message + Default>(
        &self,
        method: Method,
        request: &impl Message,
    ) -> Result<R, Diagnostic> {
        R::decode(self.call_raw(method, request)?).map_err(|error| self.failed(method, error))
    }

    fn failed(&self, method: Method, cause: impl std::fmt::Display) -> Diagnostic {
        let detail = format!("The call {} to {} failed: {cause}.", method.name(), self.provider);
        Diagnostic::error("Provider call failed", detail)
    }

    fn explain_crash(&self, cause: &str) -> Diagnostic {
        let obituary = self.process.as_ref().and_then(|process| runtime().block_on(process.obituary()));
        let cause = obituary.unwrap_or_else(|| format!("the connection broke ({cause})"));
        Diagnostic::error(
            "The provider crashed",
            sentence(format!("{} stopped answering: {cause}", self.provider)),
        )
        .of_kind(Kind::ProviderGone)
        .hint(CRASH_HINT)
    }
}

fn failed_to_start(provider: &Address, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Failed to start the provider", sentence(format!("{provider} cannot be used: {cause}")))
        .of_kind(Kind::ProviderGone)
}

/// Adds a full stop, unless the text ends in quoted output.
fn sentence(text: String) -> String {
    if text.contains('\n') { text } else { text + "." }
}

/// What a provider prints goes to a stream, and the provider blocks unless somebody reads it.
async fn drain_printed_output(channel: Channel, log: Option<Arc<Log>>) {
    let Ok(mut stream) = channel.stream(wire::STDIO_PATH, &()).await else { return };
    while let Ok(Some(message)) = stream.next().await {
        if let (Some(log), Ok(printed)) = (&log, wire::calls::StdioData::decode(message)) {
            String::from_utf8_lossy(&printed.data).lines().for_each(|line| log::forward(log, line));
        }
    }
}

/// A connection that opens in the background.
pub struct Opening {
    /// Of all that use it.
    pub calls: AtomicUsize,
    provider: Address,
    task: Mutex<JoinHandle<Result<Connection, Diagnostic>>>,
    opened: OnceLock<Result<Connection, Diagnostic>>,
}

impl Opening {
    pub fn begin(spec: &Spec) -> Opening {
        let (provider, spec) = (spec.address.clone(), spec.clone());
        let task = runtime().spawn(async move { Connection::open(&spec).await });
        Opening { calls: AtomicUsize::new(0), provider, task: Mutex::new(task), opened: OnceLock::new() }
    }

    pub fn wait(&self) -> Result<&Connection, Diagnostic> {
        let finish = || {
            let opened = runtime().block_on(&mut *self.task.lock());
            opened.unwrap_or_else(|error| Err(failed_to_start(&self.provider, error)))
        };
        self.opened.get_or_init(finish).as_ref().map_err(Diagnostic::clone)
    }
}
