//! Storing the state in the background while an apply runs, for readers that do not have the journal.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use terrane_diag::Diagnostic;

use super::Shared;
use crate::{BackendError, Store};

const INTERVAL_VARIABLE: &str = "TF_STATE_PERSIST_INTERVAL";
/// How long a result waits to be synced when nothing starts that could depend on it.
const SYNC_PAUSE: Duration = Duration::from_millis(20);
/// Between checks of the lock, and between snapshots when they cost little or are urgent.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
/// A versioned bucket keeps every upload. This leaves time for one to arrive within the reference's 20 s.
const LONG_PAUSE: Duration = Duration::from_secs(15);
/// A short pause is at least this many times as long as the snapshot before it, which keeps the cost linear.
const PAUSE_FACTOR: u32 = 10;
/// Writing a deeply nested output recurses.
const STACK_SIZE: usize = 64 << 20;

/// How often snapshots are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pace {
    Brisk,
    Every(Duration),
}

impl Pace {
    pub fn of(store: &Store) -> Result<Pace, Diagnostic> {
        let Some(text) = store.environment.variable(INTERVAL_VARIABLE) else {
            return Ok(if store.is_local() { Pace::Brisk } else { Pace::Every(LONG_PAUSE) });
        };
        let seconds = text.parse().ok().filter(|seconds| *seconds > 0);
        seconds.map(|seconds| Pace::Every(Duration::from_secs(seconds))).ok_or_else(|| {
            let detail = format!("It must be a whole number of seconds, at least 1, and it is {text:?}.");
            Diagnostic::error(format!("Invalid {INTERVAL_VARIABLE}"), detail)
        })
    }

    fn pause_after(self, snapshot: Duration) -> Duration {
        match self {
            Pace::Brisk => (snapshot * PAUSE_FACTOR).clamp(SHORT_PAUSE, LONG_PAUSE),
            Pace::Every(interval) => interval,
        }
    }
}

#[derive(Default)]
pub(super) struct Snapshots(Mutex<Option<(mpsc::Sender<()>, JoinHandle<()>)>>);

impl Snapshots {
    pub fn start(&self, shared: Arc<Shared>, pace: Pace) -> Result<(), Diagnostic> {
        let (stop, stopped) = mpsc::channel();
        let work = move || shared.keep_storing(pace, &stopped);
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work);
        let thread = thread.map_err(|error| Diagnostic::error("Cannot start a thread", error.to_string()))?;
        *self.0.lock() = Some((stop, thread));
        Ok(())
    }

    pub fn stop(&self) {
        if let Some((stop, thread)) = self.0.lock().take() {
            drop(stop);
            // A panic there has been reported, and the caller's own write is still worth trying.
            drop(thread.join());
        }
    }
}

impl Shared {
    /// The next operation to start reports a failure here, and the next round tries again.
    fn keep_storing(&self, pace: Pace, stopped: &mpsc::Receiver<()>) {
        let (mut stored, mut checked, mut took) = (Instant::now(), Instant::now(), Duration::ZERO);
        while stopped.recv_timeout(SYNC_PAUSE) == Err(mpsc::RecvTimeoutError::Timeout) {
            drop(self.sync_journal());
            // A CI runner follows an interrupt with a kill, and then throws away its disk with the journal.
            let is_urgent = self.is_interrupted.get().is_some_and(|is_interrupted| is_interrupted());
            let pause = if is_urgent { Pace::Brisk } else { pace }.pause_after(took);
            if stored.elapsed() >= pause && !self.run.lock().is_stored() {
                let start = Instant::now();
                drop(self.snapshot());
                (stored, checked, took) = (Instant::now(), Instant::now(), start.elapsed());
            } else if checked.elapsed() >= SHORT_PAUSE {
                self.check_lock();
                checked = Instant::now();
            }
        }
    }

    /// After a failure, no further operation starts.
    pub(super) fn sync_journal(&self) -> Result<(), Diagnostic> {
        self.journal.sync().inspect_err(|error| self.run.lock().halt(error.clone()))
    }

    /// After a failure, no further operation starts.
    pub(super) fn snapshot(&self) -> Result<(), Diagnostic> {
        let stored = self.store_now().map_err(|failure| failure.into_diagnostic(&self.store));
        stored.inspect_err(|error| self.run.lock().halt(error.clone()))
    }

    fn check_lock(&self) {
        if let Err(error @ BackendError::LockLost(_)) = self.store.backend.check_lock(&self.store.workspace) {
            self.run.lock().halt(error.into_diagnostic("The state lock was lost"));
        }
    }
}
