//! A run's hold on one state, from locking it to unlocking it.

mod destination;
mod failure;
mod run;
mod snapshots;
mod storing;
mod unrecorded;

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{ActionStage, Intent, Sink, State, Update};

use self::destination::Destination;
use self::run::Run;
use self::snapshots::{Pace, Snapshots};
use crate::history::Credit;
use crate::journal::{Cause, Entry, History, Journal, Journals, doubt_warning};
use crate::{Effect, Loaded, LockPurpose, Locking, Store};

/// A locked state. As a [`Sink`] it journals an apply's results and stores snapshots in the background.
/// Dropping it unlocks, and leaves what was not stored in the journal.
pub struct Session {
    loaded: Loaded,
    serial_found: u64,
    shared: Arc<Shared>,
    snapshots: Snapshots,
}

/// How much of the configuration an apply has carried out, which decides what it settles of interrupted runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// All of it.
    Whole,
    /// None of it, but every stored object was read.
    Refresh,
    /// What `-target` or `-exclude` selected.
    Part,
    /// It ended with errors.
    Failed,
}

/// What the background thread and a second interrupt use too. `destination` is locked before `run`.
struct Shared {
    store: Store,
    journal: Journal,
    destination: Mutex<Destination>,
    run: Mutex<Run>,
    is_interrupted: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl Session {
    pub(crate) fn start(store: Store, locking: Locking) -> Result<Session, Diagnostic> {
        if matches!(locking.purpose, LockPurpose::Apply | LockPurpose::Refresh) {
            // Better said before the plan than after its approval.
            Pace::of(&store)?;
        }
        let journals = Journals::read(&store)?;
        let stored = store.fetch()?;
        let mut recovery = journals.overlay(&store, &stored);
        if let Some(conflict) = recovery.conflicts.pop() {
            return Err(conflict);
        }
        let (exists, mut warnings) =
            (stored.version.is_some() || !recovery.changes.is_empty(), recovery.warnings());
        let may_write = locking.purpose != LockPurpose::Plan;
        let must_recover = recovery.has_files() && may_write;
        let note = unrecorded::note_after(&stored.note, &recovery);
        let has_note = !note.runs().is_empty();
        // Once a journal has made up for all of it, there is nothing to tell.
        warnings.extend(note.warning().filter(|_| !must_recover || has_note));
        if may_write {
            store.keep_read(&stored);
        }
        let serial_found = stored.state.serial;
        let destination = Destination::new(&store, stored, &recovery.state.lineage, locking);
        let mut history = History::new(destination.header(&store), []);
        history.interrupted = std::mem::take(&mut recovery.interrupted);
        history.earlier_actions = std::mem::take(&mut recovery.actions);
        let shared = Shared {
            journal: Journal::new(store.journal_stem(), store.cipher.clone(), history.header.clone()),
            destination: Mutex::new(destination),
            run: Mutex::new(Run::new(history, note)),
            is_interrupted: OnceLock::new(),
            store,
        };
        let state = if must_recover { shared.recover(recovery)? } else { recovery.state };
        let loaded = Loaded { state, exists, has_note, warnings };
        Ok(Session { loaded, serial_found, shared: Arc::new(shared), snapshots: Snapshots::default() })
    }

    /// The state as it was when the session began. Empty if there is none.
    pub fn state(&self) -> &State {
        &self.loaded.state
    }

    /// The state as this run last read or wrote it.
    pub fn stored_state(&self) -> State {
        self.shared.destination.lock().stored.state.clone()
    }

    /// The stored serial before this session stored what dead runs left.
    pub fn serial_found(&self) -> u64 {
        self.serial_found
    }

    pub fn exists(&self) -> bool {
        self.loaded.exists
    }

    /// About what earlier runs left unsettled.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.loaded.warnings
    }

    pub fn store(&self) -> &Store {
        &self.shared.store
    }

    /// Once `is_interrupted` says so, results are uploaded without waiting for the timer.
    pub fn hurry_when(&self, is_interrupted: impl Fn() -> bool + Send + Sync + 'static) {
        self.shared.is_interrupted.get_or_init(|| Box::new(is_interrupted));
    }

    /// Tells the history that what is written from now on is more than an edit.
    pub fn describe_as(&self, effect: Effect) {
        self.shared.destination.lock().credit = Credit::Own(effect);
    }

    /// Stores an edited state under the stored lineage and the next serial, unless nothing changed.
    pub fn save(&self, state: &State) -> Result<(), Diagnostic> {
        self.shared.let_go_of_recovered()?;
        let mut run = self.shared.run.lock();
        // An edit that fails is simply made again, so the journal does not get it.
        run.advance(self.state(), state, Cause::Edit);
        run.settle_interrupted(Coverage::Part);
        drop(run);
        self.shared.store_now().map_err(|failure| failure.into_diagnostic(self.store()))?;
        self.shared.tidy()
    }

    /// Stores the state that an apply ended with. If that fails, the error says where its results are kept.
    #[must_use]
    pub fn finish(&self, state: &State, coverage: Coverage) -> Diagnostics {
        self.snapshots.stop();
        let mut run = self.shared.run.lock();
        let entry = run.advance(self.state(), state, Cause::Bookkeeping);
        entry.into_iter().for_each(|entry| self.shared.journal.push(entry));
        run.settle_interrupted(coverage);
        run.close_note(&self.store().run, coverage);
        // The apply has said itself which actions it did not come to.
        run.history.actions.retain(|_, stage| *stage != ActionStage::Due);
        drop(run);
        self.shared.conclude()
    }

    /// Stores a state with its own lineage and serial, as pushing and migrating do.
    pub fn replace(&self, state: &State) -> Result<(), Diagnostic> {
        self.shared.replace(state)
    }

    /// Unlocks. Nothing can be stored afterwards.
    pub fn release(&self) -> Result<(), Diagnostic> {
        self.snapshots.stop();
        self.shared.release()
    }

    /// What a second interrupt calls, from any thread: starts nothing more, stores what is finished, unlocks.
    pub fn emergency_stop(&self) -> impl FnOnce() -> Diagnostics + Send + 'static {
        let shared = self.shared.clone();
        move || {
            shared.run.lock().halt(Diagnostic::error("Interrupted", "The run was stopped."));
            shared.run.lock().close_note(&shared.store.run, Coverage::Failed);
            let has_begun = shared.run.lock().has_begun;
            let mut findings = if has_begun { shared.conclude() } else { Diagnostics::new() };
            findings.absorb(shared.release());
            findings
        }
    }
}

impl Shared {
    fn conclude(&self) -> Diagnostics {
        let stored = self.store_or_rescue();
        let mut findings: Diagnostics =
            doubt_warning(&self.run.lock().history.doubted()).into_iter().collect();
        findings.absorb(stored.and_then(|()| self.tidy()));
        findings
    }
}

#[cfg(test)]
impl Session {
    pub(crate) fn stop_snapshots(&self) {
        self.snapshots.stop();
    }

    /// Does now what the background thread does from time to time.
    pub(crate) fn snapshot(&self) -> Result<(), Diagnostic> {
        self.shared.snapshot()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A caller that can report a failure has called `release` itself.
        drop(self.release());
    }
}

impl Sink for Session {
    fn begin(&self, start: &State) -> Result<(), Diagnostic> {
        let mut run = self.shared.run.lock();
        run.has_begun = true;
        // Drift and moves need to be durable only once something builds on them.
        let entry = run.advance(self.state(), start, Cause::Bookkeeping);
        entry.into_iter().for_each(|entry| self.shared.journal.push(entry));
        drop(run);
        self.store_note(start)?;
        self.snapshots.start(self.shared.clone(), Pace::of(self.store())?)
    }

    fn intent(&self, Intent { addr, deposed, mutation, size }: Intent<'_>) -> Result<(), Diagnostic> {
        let (key, entry) =
            ((addr.clone(), deposed), Entry::Intent { addr: addr.clone(), deposed, operation: mutation });
        let mut run = self.shared.run.lock();
        run.may_start()?;
        // A failure returns the earlier object, and a replacement may depose it.
        let earlier = run.view.as_ref().and_then(|view| view.object(addr, deposed)).map_or(0, |it| it.size());
        run.history.add(entry.clone());
        let written = self.shared.journal.write_intent(entry, &key, size + earlier);
        drop(run);
        written.and_then(|()| self.shared.journal.sync()).inspect_err(|error| {
            let mut run = self.shared.run.lock();
            run.history.open.remove(&key);
            run.halt(error.clone());
        })
    }

    fn barrier(&self) -> Result<(), Diagnostic> {
        self.shared.run.lock().may_start()?;
        self.shared.sync_journal()
    }

    fn action(&self, name: &str, stage: ActionStage) -> Result<(), Diagnostic> {
        let (entry, journal) = (Entry::Action { name: name.to_owned(), stage }, &self.shared.journal);
        if stage == ActionStage::Started {
            self.shared.run.lock().may_start()?;
        }
        self.shared.run.lock().history.add(entry.clone());
        journal.push(entry);
        match stage {
            ActionStage::Due => Ok(()),
            ActionStage::Started | ActionStage::Finished => {
                journal.flush().inspect_err(|error| self.shared.run.lock().halt(error.clone()))
            }
        }
    }

    fn record(&self, updates: Vec<Update>) -> Result<(), Diagnostic> {
        let mut run = self.shared.run.lock();
        let Some(entry) = run.record(self.state(), updates) else { return Ok(()) };
        self.shared.journal.write_changes(entry).inspect_err(|error| run.halt(error.clone()))
    }
}
