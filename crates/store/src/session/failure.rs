//! Why a state could not be stored, and where the run's results are kept instead.

use std::collections::BTreeMap;
use std::path::PathBuf;

use terrane_diag::Diagnostic;
use terrane_state::State;

use super::Shared;
use crate::journal::{Reconciled, describe};
use crate::store::CANNOT_SAVE;
use crate::{BackendError, Store, bulleted, disk};

pub(super) enum StoreFailure {
    /// Another run has other results for the same objects. `merged` has everything else of both.
    Conflict { merged: Box<State>, reconciled: Reconciled },
    /// The stored state is gone, or is an unrelated one.
    Replaced,
    /// The stored state is older than the one that the run started from.
    Rewound,
    /// Other runs came first, time and again.
    Overtaken,
    /// The backend or the disk failed.
    Unavailable(Diagnostic),
}

impl From<Diagnostic> for StoreFailure {
    fn from(error: Diagnostic) -> StoreFailure {
        StoreFailure::Unavailable(error)
    }
}

impl StoreFailure {
    pub fn into_diagnostic(self, store: &Store) -> Diagnostic {
        let conflict = |detail| Diagnostic::error("The state is in conflict with another run's", detail);
        match self {
            StoreFailure::Conflict { reconciled, .. } => conflict(format!(
                "Another run has written the state meanwhile, and it has something else for these:{}",
                bulleted(&reconciled.describe_conflicts())
            )),
            StoreFailure::Replaced => conflict(format!(
                "While this run worked, {} was deleted or replaced by an unrelated state.",
                store.location()
            )),
            StoreFailure::Rewound => conflict(format!(
                "While this run worked, {} was replaced by a state that is older than the one it started from.",
                store.location()
            )),
            StoreFailure::Overtaken => {
                BackendError::Conflict.into_diagnostic(CANNOT_SAVE).hint("Run the command again.")
            }
            StoreFailure::Unavailable(error) => error,
        }
    }

    /// Whether no later run can store the results without a person's decision.
    fn needs_decision(&self) -> bool {
        matches!(self, StoreFailure::Conflict { .. } | StoreFailure::Replaced | StoreFailure::Rewound)
    }
}

impl Shared {
    /// Stores the state at the end of a run. If that fails, the error says where the results are kept.
    pub(super) fn store_or_rescue(&self) -> Result<(), Diagnostic> {
        let Err(failure) = self.store_now() else { return Ok(()) };
        let has_room = self.journal.path().is_some();
        let is_journalled = self.journal.close().is_ok();
        // The room that the journal has just given back may be what the file lacked.
        if has_room && self.store.is_local() && !failure.needs_decision() && self.store_now().is_ok() {
            return Ok(());
        }
        Err(self.rescue(failure, self.journal.path().filter(|_| is_journalled)))
    }

    /// `journal` is given if it holds every result.
    fn rescue(&self, failure: StoreFailure, journal: Option<PathBuf>) -> Diagnostic {
        let needs_decision = failure.needs_decision();
        // A journal on a CI runner's disk is easily overlooked, and one that conflicts cannot finish by itself.
        let is_enough = journal.is_some() && !needs_decision && self.store.is_local();
        let copy = (!is_enough).then(|| self.write_copy(&failure, journal.is_some())).flatten();
        let (sequel, push) = match needs_decision {
            true => ("", "\"terrane state push -force\" would store in place of the other run's"),
            false => (", and the next apply stores them", "\"terrane state push\" can store"),
        };
        let notes = [
            journal
                .as_ref()
                .map(|it| format!("This run's results are kept in the journal {}{sequel}.", it.display())),
            copy.map(|copy| format!("Its state is in {}, which {push}.", copy.display())),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        let mut error = failure.into_diagnostic(&self.store);
        if journal.is_none() {
            error.detail += &self.unrecorded();
        }
        error.maybe_hint((!notes.is_empty()).then(|| notes.join(" ")))
    }

    /// Writes the state that could not be stored to a private file, encrypted as the stored one is.
    fn write_copy(&self, failure: &StoreFailure, is_journalled: bool) -> Option<PathBuf> {
        let (destination, run) = (self.destination.lock(), self.run.lock());
        let mut state = run.view.clone()?;
        if let StoreFailure::Conflict { merged, reconciled } = failure {
            state.clone_from(merged);
            reconciled.conflicts.iter().for_each(|change| state.apply(&change.update));
        }
        // A push first stores what the journal has, and must be newer than that if it holds more.
        let serial = run.history.serial_after(destination.stored.state.serial);
        state.serial = serial.saturating_add((!is_journalled).into());
        state.lineage.clone_from(&destination.lineage);
        let bytes = self.store.encode(&state).ok()?;
        let usual = self.store.rescue_path();
        if disk::replace(&usual, &bytes, disk::PRIVATE).is_ok() {
            return Some(usual);
        }
        // Secrets go to another disk only when the results would be lost otherwise.
        let mut elsewhere = self.store.last_resorts().filter(|_| !is_journalled);
        elsewhere.find(|path| disk::write_new(path, &[&bytes], disk::PRIVATE).is_ok())
    }

    /// Names the results that the journal could not take. It shows no attribute but an id that is no secret.
    fn unrecorded(&self) -> String {
        let changes = self.journal.unwritten();
        let results: BTreeMap<_, _> =
            changes.iter().filter_map(|it| Some((it.key()?, it.object()))).collect();
        let lines: String = results.iter().map(|(key, it)| format!("\n  - {}", describe(key, *it))).collect();
        if lines.is_empty() { lines } else { format!("\n\nThe journal could not take these results:{lines}") }
    }
}
