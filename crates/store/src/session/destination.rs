//! What the backend holds, as far as this run knows, and the one way to write there.

use terrane_diag::Diagnostic;
use terrane_state::State;

use super::failure::StoreFailure;
use crate::backend::random_uuid;
use crate::history::Credit;
use crate::journal::{Header, History};
use crate::note::Note;
use crate::store::{CANNOT_SAVE, Fetched, WriteFailure};
use crate::{BackendError, Effect, LockPurpose, Locking, Store};

pub(super) struct Destination {
    pub stored: Fetched,
    /// The stored lineage, or the one that a new state will get.
    pub lineage: String,
    /// Something else has written, so the state is no longer simply this run's view.
    pub is_shared: bool,
    /// The last write was one of this apply's snapshots.
    pub is_snapshot: bool,
    pub is_closed: bool,
    /// What the history says of the next write.
    pub credit: Credit,
    is_read_only: bool,
    /// Of the state that the run started from.
    first_serial: u64,
    /// Another first run may be under way, so a state that appears can be that run's.
    may_have_company: bool,
    /// There was no state when the run began.
    is_first: bool,
}

impl Destination {
    pub fn new(store: &Store, stored: Fetched, lineage: &str, locking: Locking) -> Destination {
        let effect = match locking.purpose {
            LockPurpose::Edit(_) if store.backend.files(&store.workspace).is_some_and(|it| it.is_copy) => {
                Effect::Transfer
            }
            LockPurpose::Edit(_) => Effect::Edit,
            _ => Effect::Apply,
        };
        Destination {
            credit: Credit::Own(effect),
            is_first: stored.version.is_none(),
            first_serial: stored.state.serial,
            stored,
            lineage: if lineage.is_empty() { random_uuid() } else { lineage.to_owned() },
            is_shared: false,
            is_snapshot: false,
            is_closed: false,
            is_read_only: locking.purpose == LockPurpose::Plan,
            // A remote backend may be configured without locks.
            may_have_company: !locking.enabled || !store.is_local(),
        }
    }

    pub fn header(&self, store: &Store) -> Header {
        Header {
            location: store.location(),
            workspace: store.workspace.clone(),
            lineage: self.lineage.clone(),
            base: self.stored.fingerprint.clone(),
            run: Some(store.run.clone()),
        }
    }

    pub fn holds(&self, state: &State, note: &Note) -> bool {
        let stored = &self.stored;
        stored.version.is_some()
            && !stored.outdated
            && stored.note == *note
            && stored.state.same_content(state)
    }

    /// `state` as the successor of the stored one.
    pub fn successor(&self, store: &Store, history: &History, state: State) -> State {
        let stored = self.stored.state.serial;
        // A file's serial must not depend on how many snapshots there was time for. Servers want a new one.
        let serial = if self.is_snapshot && store.is_local() { stored } else { history.serial_after(stored) };
        State { lineage: self.lineage.clone(), serial, ..state }
    }

    /// The bytes for `state`, if this run may still write.
    pub fn prepare(&self, store: &Store, state: &State, note: &Note) -> Result<Vec<u8>, Diagnostic> {
        if self.is_closed || self.is_read_only {
            return Err(Diagnostic::error(CANNOT_SAVE, "The state is not locked for writing."));
        }
        if self.stored.outdated && store.cipher.is_some() {
            store.backend.back_up_as(&store.workspace, store.encode(&self.stored.state)?);
        }
        let bytes = store.encode_with_note(state, note)?;
        store.backend.check_lock(&store.workspace).map_err(|error| error.into_diagnostic(CANNOT_SAVE))?;
        Ok(bytes)
    }

    /// Writes the bytes of `state`, if nothing else has written since this run last looked.
    pub fn write(
        &mut self,
        store: &Store,
        state: State,
        note: Note,
        bytes: &[u8],
    ) -> Result<(), WriteFailure> {
        let label = store.label(&self.credit, &self.stored, bytes);
        let version =
            store.write(bytes, self.stored.version.as_ref(), label.as_ref()).inspect_err(|failure| {
                // The write may be half done, so whatever is read next has to be written again.
                self.stored.outdated |= failure.error != BackendError::Conflict && !failure.is_certain;
            })?;
        self.lineage.clone_from(&state.lineage);
        self.first_serial = self.first_serial.min(state.serial);
        let replaced = std::mem::replace(&mut self.stored, Fetched::written(state, note, bytes, version));
        store.keep_written(&replaced, &self.stored, label);
        Ok(())
    }

    /// Reads what anything else has written.
    pub fn catch_up(&mut self, store: &Store) -> Result<(), StoreFailure> {
        let Some(mut fresh) = store.fetch_if_changed(self.stored.version.as_ref())? else { return Ok(()) };
        if fresh.version.is_some() && fresh.state == self.stored.state {
            // Some servers hand back other bytes than they were given.
            (self.stored.version, self.stored.note) = (fresh.version, fresh.note);
            return Ok(());
        }
        if !self.is_related(&fresh) {
            return Err(StoreFailure::Replaced);
        }
        // Merging would drop what the run started with, and that is in no journal.
        if fresh.state.serial < self.first_serial {
            return Err(StoreFailure::Rewound);
        }
        if !fresh.state.lineage.is_empty() {
            self.lineage.clone_from(&fresh.state.lineage);
        }
        fresh.outdated |= self.stored.outdated;
        (self.stored, self.is_shared, self.is_snapshot) = (fresh, true, false);
        Ok(())
    }

    fn is_related(&self, fresh: &Fetched) -> bool {
        let is_joinable = self.may_have_company || !fresh.state.has_managed_resources();
        // A first run that has stored no more than its note has made no lineage worth keeping.
        let has_only_noted = self.is_first
            && !self.is_shared
            && !self.stored.state.has_managed_resources()
            && self.may_have_company;
        fresh.version.is_some()
            && match self.stored.version {
                Some(_) if has_only_noted && self.stored.note != Note::default() => true,
                Some(_) => [&self.lineage, &self.stored.state.lineage].contains(&&fresh.state.lineage),
                None => fresh.state.lineage == self.lineage || is_joinable,
            }
    }
}
