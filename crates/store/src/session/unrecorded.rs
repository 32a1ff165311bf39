//! The objects that may exist without being in the state: noting them before an apply, and naming them after a crash.

use std::collections::BTreeSet;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_state::{Mutation, State};

use super::Session;
use crate::RunId;
use crate::backend::user_and_host;
use crate::journal::Recovery;
use crate::note::Note;

/// A dead run's journal knows exactly which of its creates were begun, where its note has to name them all.
pub(super) fn note_after(stored: &Note, recovery: &Recovery) -> Note {
    let mut note = stored.clone();
    let is_open = |address: &AbsResourceInstance| {
        recovery.interrupted.get(&(address.clone(), None)) == Some(&Mutation::Create)
    };
    recovery.runs.iter().for_each(|run| note.narrow(run, is_open));
    note.settle_by(&recovery.state);
    note
}

impl Session {
    /// Says what the next apply creates. A remote state gets a note of it when that apply begins.
    pub fn expect_creates(&self, addresses: impl Iterator<Item = AbsResourceInstance>) {
        if !self.store().is_local() {
            self.shared.run.lock().expected = addresses.collect();
        }
    }

    /// If this cannot be stored, no result could be either, so nothing starts.
    pub(super) fn store_note(&self, start: &State) -> Result<(), Diagnostic> {
        let (store, mut run) = (self.store(), self.shared.run.lock());
        let expected = std::mem::take(&mut run.expected);
        if expected.is_empty() {
            return Ok(());
        }
        run.note.announce(&store.run, user_and_host(&store.environment), expected, start);
        run.is_under_way = true;
        drop(run);
        self.shared.snapshot()
    }

    /// Where interrupted applies may have made an object that is not in the state, by the note or a journal.
    pub fn unrecorded(&self) -> BTreeSet<AbsResourceInstance> {
        let run = self.shared.run.lock();
        let creates = run.history.interrupted.iter().filter(|(_, mutation)| **mutation == Mutation::Create);
        creates.map(|((address, _), _)| address.clone()).chain(run.note.addresses()).collect()
    }

    /// The applies whose notes name such an address.
    pub fn interrupted_runs(&self) -> Vec<RunId> {
        self.shared.run.lock().note.runs()
    }

    /// Stores the state of `source` as it is, with its note.
    pub fn copy_from(&self, source: &Session) -> Result<(), Diagnostic> {
        let note = source.shared.run.lock().note.clone();
        // A write keeps only those notes of other runs that it finds stored.
        self.shared.destination.lock().stored.note = note.clone();
        self.shared.run.lock().note = note;
        self.replace(source.state())
    }
}
