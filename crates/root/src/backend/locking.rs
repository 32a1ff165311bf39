//! Taking a state's lock, and keeping it until an end or an emergency.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use terrane_diag::Diagnostics;
use terrane_environment::EmergencyStop;
use terrane_store::{DEFAULT_WORKSPACE, LockPurpose, Locking, Session, Store};

use crate::workspace::no_workspaces;
use crate::{Host, Root, Tone};

/// A shorter wait is not worth a line.
const SILENT_WAIT: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, Debug)]
pub struct LockOptions {
    pub enabled: bool,
    /// How long to wait for another run.
    pub timeout: Duration,
}

impl Default for LockOptions {
    fn default() -> Self {
        LockOptions { enabled: true, timeout: Duration::ZERO }
    }
}

/// A locked state, which a second interrupt saves and unlocks.
pub struct Held {
    session: Session,
    _emergency_stop: EmergencyStop,
}

impl std::ops::Deref for Held {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

pub struct Locker<'a> {
    host: &'a Host,
    pub options: LockOptions,
    has_given_up: AtomicBool,
}

impl Root {
    pub(crate) fn locker(&self) -> Locker<'_> {
        Locker { host: self.host(), options: self.locking, has_given_up: AtomicBool::new(false) }
    }

    /// Locks and reads.
    pub fn hold(&self, store: &Store, purpose: LockPurpose) -> Result<Held, Diagnostics> {
        self.locker().hold(store, purpose)
    }
}

impl Locker<'_> {
    pub fn hold(&self, store: &Store, purpose: LockPurpose) -> Result<Held, Diagnostics> {
        if store.workspace() != DEFAULT_WORKSPACE && !store.backend().has_workspaces() {
            return Err(no_workspaces());
        }
        let session = self.with(purpose, |locking| store.open(locking))?;
        let (stop, frontend) = (session.emergency_stop(), self.host.frontend.clone());
        session.warnings().iter().for_each(|warning| frontend.warn(warning.clone()));
        if !session.exists() {
            store.backend().misplaced_state(store.workspace()).into_iter().for_each(|it| frontend.warn(it));
        }
        let stop =
            self.host.stops.add(move || stop().into_iter().for_each(|finding| frontend.alert(finding)));
        let interrupt = self.host.interrupt.clone();
        session.hurry_when(move || interrupt.is_requested());
        Ok(Held { session, _emergency_stop: stop })
    }

    /// Gives `work` the way to lock. An interrupt ends the wait.
    pub fn with<R>(&self, purpose: LockPurpose, work: impl FnOnce(Locking<'_>) -> R) -> R {
        self.host.frontend.defer_interrupts();
        let announced = AtomicBool::new(false);
        let keep_waiting = &|waited: Duration| {
            if waited > SILENT_WAIT && !announced.swap(true, Relaxed) {
                let line = "Acquiring state lock. Another run holds it, so this one waits.";
                self.host.frontend.announce(Tone::Aside, line);
            }
            !self.host.interrupt.is_requested() && !self.has_given_up.load(Relaxed)
        };
        let LockOptions { enabled, timeout } = self.options;
        work(Locking { purpose, enabled, timeout, keep_waiting })
    }

    /// Ends a wait on another thread.
    pub fn give_up(&self) {
        self.has_given_up.store(true, Relaxed);
    }
}
