//! What the process gives to every root.

use std::sync::Arc;
use std::time::SystemTime;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::Interrupt;
use terrane_environment::threads::{Scope, Task};
use terrane_environment::{EmergencyStops, Environment};
use terrane_store::Invocation;

use crate::{Frontend, Unattended, failure};

pub const DEFAULT_PARALLELISM: usize = 10;

/// Clones share the interrupt, the emergency stops and the frontend.
#[derive(Clone)]
pub struct Host {
    pub environment: Environment,
    pub clock: fn() -> SystemTime,
    /// The first interrupt: what is under way finishes, and nothing starts.
    pub interrupt: Arc<Interrupt>,
    /// The second: what is finished is saved, and the locks are given back.
    pub stops: EmergencyStops,
    /// How many provider operations may run at once.
    pub parallelism: usize,
    pub frontend: Arc<dyn Frontend>,
    /// Under which the states' histories list what is written. Without one, they are left alone.
    pub invocation: Option<Invocation>,
}

impl Host {
    /// With nobody to ask, and nothing that interrupts.
    pub fn from_process() -> Host {
        Host {
            environment: Environment::of_process(),
            clock: SystemTime::now,
            interrupt: Arc::default(),
            stops: EmergencyStops::default(),
            parallelism: DEFAULT_PARALLELISM,
            frontend: Arc::new(Unattended::default()),
            invocation: None,
        }
    }

    /// Passes the warnings on, and fails if there are errors.
    pub fn check(&self, diagnostics: impl Into<Diagnostics>) -> Result<(), Diagnostics> {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            diagnostics.into().into_iter().partition(Diagnostic::is_error);
        warnings.into_iter().for_each(|warning| self.frontend.warn(warning));
        if errors.is_empty() { Ok(()) } else { Err(errors.into_iter().collect()) }
    }

    /// [`Host::check`] for the result of an engine call.
    pub fn accept<T>(&self, (value, diagnostics): (Option<T>, Diagnostics)) -> Result<T, Diagnostics> {
        self.check(diagnostics)?;
        value.ok_or_else(|| failure("Operation stopped", "The operation ended without a result."))
    }

    /// Seconds since 1970, from now on, for names that must not be taken yet.
    pub(crate) fn seconds_from_now(&self) -> std::ops::RangeFrom<u64> {
        (self.clock)().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()..
    }
}

/// Starts a thread whose stack is deep enough to parse and evaluate. Work on a root belongs on such a thread.
pub fn spawn_evaluator<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<Task<T>, Diagnostics> {
    scope.spawn(work).map_err(|error| failure("Cannot start a thread", error))
}
