//! What the backend holds, as far as this run knows, and the one way to write there.

use terrane_diag::Diagnostic;
use terrane_state::State;

use super::failure::StoreFailure;
use crate::backend::random_uuid;
use crate::journal::{Header, History};
use crate::store::{CANNOT_SAVE, Fetched, WriteFailure, fingerprint};
use crate::{BackendError, LockPurpose, Locking, Store};

pub(super) struct Destination {
    pub stored: Fetched,
    /// The stored lineage, or the one that a new state will get.
    pub lineage: String,
    /// Something else has written, so the state is no longer simply this run's view.
    pub is_shared: bool,
    /// The last write was one of this apply's snapshots.
    pub is_snapshot: bool,
    pub is_closed: bool,
    is_read_only: bool,
    /// Of the state that the run started from.
    first_serial: u64,
    /// Another first run may be under way, so a state that appears can be that run's.
    may_have_company: bool,
}

impl Destination {
    pub fn new(store: &Store, stored: Fetched, lineage: &str, locking: Locking) -> Destination {
        Destination {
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
        }
    }

    pub fn holds(&self, state: &State) -> bool {
        self.stored.version.is_some() && !self.stored.outdated && self.stored.state.same_content(state)
    }

    /// `state` as the successor of the stored one.
    pub fn successor(&self, store: &Store, history: &History, state: State) -> State {
        let stored = self.stored.state.serial;
        // A file's serial must not depend on how many snapshots there was time for. Servers want a new one.
        let serial = if self.is_snapshot && store.is_local() { stored } else { history.serial_after(stored) };
        State { lineage: self.lineage.clone(), serial, ..state }
    }

    /// The bytes for `state`, if this run may still write.
    pub fn prepare(&self, store: &Store, state: &State) -> Result<Vec<u8>, Diagnostic> {
        if self.is_closed || self.is_read_only {
            return Err(Diagnostic::error(CANNOT_SAVE, "The state is not locked for writing."));
        }
        if self.stored.outdated && store.cipher.is_some() {
            store.backend.back_up_as(&store.workspace, store.encode(&self.stored.state)?);
        }
        let bytes = store.encode(state)?;
        store.backend.check_lock(&store.workspace).map_err(|error| error.into_diagnostic(CANNOT_SAVE))?;
        Ok(bytes)
    }

    /// Writes the bytes of `state`, if nothing else has written since this run last looked.
    pub fn write(&mut self, store: &Store, state: State, bytes: &[u8]) -> Result<(), WriteFailure> {
        let version = store.write(bytes, self.stored.version.as_ref()).inspect_err(|failure| {
            // The write may be half done, so whatever is read next has to be written again.
            self.stored.outdated |= failure.error != BackendError::Conflict && !failure.is_certain;
        })?;
        self.lineage.clone_from(&state.lineage);
        self.first_serial = self.first_serial.min(state.serial);
        self.stored =
            Fetched { state, version: Some(version), fingerprint: Some(fingerprint(bytes)), outdated: false };
        Ok(())
    }

    /// Reads what anything else has written.
    pub fn catch_up(&mut self, store: &Store) -> Result<(), StoreFailure> {
        let Some(mut fresh) = store.fetch_if_changed(self.stored.version.as_ref())? else { return Ok(()) };
        if fresh.version.is_some() && fresh.state == self.stored.state {
            // Some servers hand back other bytes than they were given.
            self.stored.version = fresh.version;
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
        fresh.version.is_some()
            && match self.stored.version {
                Some(_) => [&self.lineage, &self.stored.state.lineage].contains(&&fresh.state.lineage),
                None => fresh.state.lineage == self.lineage || is_joinable,
            }
    }
}
