//! Getting a run's changes into the backend, whatever else has been written there meanwhile.

use terrane_diag::Diagnostic;
use terrane_state::State;

use super::Shared;
use super::destination::Destination;
use super::failure::StoreFailure;
use super::run::Run;
use crate::BackendError;
use crate::history::Credit;
use crate::journal::{Entry, Evidence, Header, History, Recovery, Sequence, Upload, reconcile};
use crate::note::Note;
use crate::store::{CANNOT_SAVE, fingerprint};

/// How often one write may lose the race against other runs.
const ATTEMPTS: usize = 20;

/// What one write stores.
struct Snapshot {
    state: State,
    note: Note,
    /// Of the last changes in it.
    number: Sequence,
}

impl Shared {
    /// Takes over what dead runs left, stores it, and returns the state as it is stored.
    pub(super) fn recover(&self, mut recovery: Recovery) -> Result<State, Diagnostic> {
        let mut destination = self.destination.lock();
        let mut run = self.run.lock();
        // Their results become this run's first changes, so that they too survive a state that is put back.
        let mut entries = run.history.unsettled();
        entries.extend(run.add(std::mem::take(&mut recovery.changes)));
        self.journal.restart(run.history.header.clone(), entries)?;
        recovery.remove_files()?;
        run.recovered = run.history.latest();
        if run.is_stored() && self.note_for(&destination, &run, &recovery.state) == destination.stored.note {
            return Ok(recovery.state);
        }
        run.history.least_serial = recovery.serial;
        run.view = Some(recovery.state);
        drop(run);
        let own = std::mem::replace(&mut destination.credit, Credit::DeadRun(recovery.runs.pop()));
        self.store_to(&mut destination).map_err(|failure| failure.into_diagnostic(&self.store))?;
        destination.credit = own;
        (destination.is_shared, destination.is_snapshot) = (false, false);
        self.run.lock().view = Some(destination.stored.state.clone());
        Ok(destination.stored.state.clone())
    }

    /// Drops the journal of results that were only taken over. Replayed, they would undo an edit.
    pub(super) fn let_go_of_recovered(&self) -> Result<(), Diagnostic> {
        let run = self.run.lock();
        if run.has_begun || !run.history.has_changes() || run.recovered != run.history.latest() {
            return Ok(());
        }
        drop(run);
        self.store_now().map_err(|failure| failure.into_diagnostic(&self.store))?;
        self.tidy()
    }

    pub(super) fn replace(&self, state: &State) -> Result<(), Diagnostic> {
        self.let_go_of_recovered()?;
        let mut destination = self.destination.lock();
        let lineage = if state.lineage.is_empty() { &destination.lineage } else { &state.lineage }.clone();
        let state = State { lineage, ..state.clone() };
        let note = self.note_for(&destination, &self.run.lock(), &state);
        let bytes = destination.prepare(&self.store, &state, &note)?;
        destination.write(&self.store, state, note, &bytes).map_err(|failure| match failure.error {
            BackendError::Conflict => StoreFailure::Overtaken.into_diagnostic(&self.store),
            error => error.into_diagnostic(CANNOT_SAVE),
        })
    }

    /// Stores the run's view as it is now, or else its changes on top of what is there.
    pub(super) fn store_now(&self) -> Result<(), StoreFailure> {
        self.store_to(&mut self.destination.lock())
    }

    fn store_to(&self, destination: &mut Destination) -> Result<(), StoreFailure> {
        for attempt in 0..ATTEMPTS {
            // Even with nothing new to write: what was uploaded may have been taken away again.
            if attempt > 0 || self.journal.path().is_some() {
                self.catch_up(destination)?;
            }
            let Some(snapshot) = self.next_snapshot(destination)? else { return Ok(()) };
            let number = snapshot.number;
            if self.upload(destination, snapshot)? {
                self.run.lock().stored = number;
                return Ok(());
            }
        }
        Err(StoreFailure::Overtaken)
    }

    fn catch_up(&self, destination: &mut Destination) -> Result<(), StoreFailure> {
        destination.catch_up(&self.store)?;
        let header = self.run.lock().history.header.clone();
        if header.lineage != destination.lineage {
            self.log(Entry::Header(Header { lineage: destination.lineage.clone(), ..header }));
        }
        Ok(())
    }

    fn note_for(&self, destination: &Destination, run: &Run, state: &State) -> Note {
        let mut known = run.note.clone();
        known.settle_by(state);
        known.after(&destination.stored.note, &self.store.run, run.is_under_way)
    }

    fn next_snapshot(&self, destination: &Destination) -> Result<Option<Snapshot>, StoreFailure> {
        let mut run = self.run.lock();
        let Some(view) = &run.view else { return Ok(None) };
        let mut next = if destination.is_shared { &destination.stored.state } else { view }.clone();
        if destination.is_shared {
            let evidence =
                Evidence::gather(&run.history, &destination.stored, || self.store.backed_up_state());
            let reconciled = reconcile(&run.history, &next, evidence, true);
            reconciled.apply(&mut next);
            next.check_results.extend(view.check_results.clone());
            if !reconciled.conflicts.is_empty() {
                return Err(StoreFailure::Conflict { merged: Box::new(next), reconciled });
            }
            run.add(reconciled.superseding).into_iter().for_each(|entry| self.journal.push(entry));
        }
        Ok(Some(Snapshot {
            note: self.note_for(destination, &run, &next),
            state: destination.successor(&self.store, &run.history, next),
            number: run.history.latest(),
        }))
    }

    /// False if another run came first.
    fn upload(&self, destination: &mut Destination, snapshot: Snapshot) -> Result<bool, Diagnostic> {
        let Snapshot { state: next, note, number } = snapshot;
        let announce =
            |state: &State, fingerprint| self.announce(Upload { number, serial: state.serial, fingerprint });
        if destination.holds(&next, &note) {
            // Another run's state that needs no merging is as good as an upload of ours.
            if destination.is_shared {
                announce(&destination.stored.state, destination.stored.fingerprint.clone());
            }
            return Ok(true);
        }
        let bytes = destination.prepare(&self.store, &next, &note)?;
        announce(&next, Some(fingerprint(&bytes)));
        let Err(failure) = destination.write(&self.store, next, note, &bytes) else {
            destination.is_snapshot = true;
            return Ok(true);
        };
        if failure.is_certain {
            self.log(Entry::Rejected);
        }
        match failure.error {
            BackendError::Conflict => Ok(false),
            error => Err(error.into_diagnostic(CANNOT_SAVE)),
        }
    }

    fn announce(&self, upload: Upload) {
        self.run.lock().history.add(Entry::Upload(upload.clone()));
        // A journal that lacks some changes must not vouch for a state that has them.
        let is_whole = self.journal.path().is_none() || self.journal.write_queued();
        let told = if is_whole { upload } else { Upload { serial: 0, fingerprint: None, ..upload } };
        self.write_down(Entry::Upload(told));
    }

    fn log(&self, entry: Entry) {
        self.run.lock().history.add(entry.clone());
        self.write_down(entry);
    }

    fn write_down(&self, entry: Entry) {
        self.journal.push(entry);
        // If the journal fails, storing the state matters all the more.
        drop(self.journal.path().map(|_| self.journal.flush()));
    }

    /// Drops the journal if the state holds all its changes.
    pub(super) fn tidy(&self) -> Result<(), Diagnostic> {
        let (destination, mut run) = (self.destination.lock(), self.run.lock());
        if !run.is_stored() {
            return Ok(());
        }
        let (header, unsettled) = (destination.header(&self.store), run.history.unsettled());
        self.journal.restart(header.clone(), unsettled.clone())?;
        run.history = History::new(header, unsettled);
        (run.stored, run.recovered) = Default::default();
        Ok(())
    }

    pub(super) fn release(&self) -> Result<(), Diagnostic> {
        if !self.destination.lock().is_closed {
            // If this fails, the next run finds the journal.
            drop(self.let_go_of_recovered());
        }
        let mut destination = self.destination.lock();
        if std::mem::replace(&mut destination.is_closed, true) { Ok(()) } else { self.store.unlock() }
    }
}
