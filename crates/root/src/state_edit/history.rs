//! Listing a state's earlier versions, and finding one.

use std::path::Path;

use terrane_addr::Target;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{HistoryEntry, State};
use terrane_store::{Revision, Store, by_run};

use crate::{Root, failure};

/// A version, with the highest serial of all that came after it.
pub(super) struct Earlier {
    pub state: State,
    pub last_serial: u64,
}

impl Root {
    /// Gives `take` the runs that changed `target`, newest first, until it returns false.
    pub fn state_history(
        &self,
        file: Option<&Path>,
        target: Option<&Target>,
        mut take: impl FnMut(HistoryEntry) -> bool,
    ) -> Result<(), Diagnostics> {
        let (store, warn) = (self.store_at(file, None)?, |warning| self.frontend().warn(warning));
        let (mut runs, nothing) = (by_run(store.revisions(&warn)?).peekable(), State::default());
        while let Some(run) = runs.next() {
            let is_first = run.label.as_ref().is_some_and(|label| label.replaced.is_none());
            let before = runs.peek().filter(|_| !is_first).map_or(&nothing, |earlier| &earlier.state);
            let entry = entry(run, before);
            if target.is_none_or(|target| entry.diff.touches(target)) && !take(entry) {
                break;
            }
        }
        Ok(())
    }

    /// Deletes the versions that this machine keeps, and tells how many there were.
    pub fn purge_history(&self, file: Option<&Path>) -> Result<usize, Diagnostics> {
        Ok(self.store_at(file, None)?.purge_history()?)
    }

    /// `@current`, `@SERIAL`, or else a file.
    pub fn named_state(&self, name: &Path) -> Result<State, Diagnostics> {
        match name.to_str().and_then(|name| name.strip_prefix('@')) {
            Some("current") => self.existing_state(None),
            Some(serial) if serial.parse::<u64>().is_ok() || !self.environment().resolve(name).exists() => {
                Ok(self.earlier_state(&self.storage()?.store, serial)?.state)
            }
            _ => {
                let bytes = fs_err::read(self.environment().resolve(name));
                self.decode_state(
                    name,
                    &bytes.map_err(|it| failure("Cannot read the state", format!("{it}.")))?,
                )
            }
        }
    }

    /// The latest version with this serial. One of an unrelated state is taken only if there is no other, or if the
    /// start of its lineage follows a colon.
    pub(super) fn earlier_state(&self, store: &Store, name: &str) -> Result<Earlier, Diagnostics> {
        let unknown = |detail| {
            Diagnostic::error("No such version", detail).hint("\"terrane state history\" lists the versions.")
        };
        let (serial, wanted) = name.split_once(':').unwrap_or((name, ""));
        let serial: u64 =
            serial.parse().map_err(|_| unknown(format!("{serial:?} is not a serial number.")))?;
        let warn = |warning| self.frontend().warn(warning);
        let (mut lineage, mut unrelated, mut last_serial) = (None, None, 0);
        for Revision { state, .. } in store.revisions(&warn)? {
            last_serial = last_serial.max(state.serial);
            let is_related = *lineage.get_or_insert_with(|| state.lineage.clone()) == state.lineage;
            match state.serial == serial && state.lineage.starts_with(wanted) {
                true if is_related => return Ok(Earlier { state, last_serial }),
                true => _ = unrelated.get_or_insert(state),
                false => {}
            }
        }
        let missing = || unknown(format!("The history of {} has no serial {name}.", store.location()));
        Ok(Earlier { state: unrelated.ok_or_else(missing)?, last_serial })
    }
}

pub(super) fn entry(Revision { state, time, label }: Revision, before: &State) -> HistoryEntry {
    let (who, command, commit) =
        label.map(|it| (Some(it.who), Some(it.command), it.commit)).unwrap_or_default();
    let diff = terrane_state::diff(before, &state);
    HistoryEntry { serial: state.serial, lineage: state.lineage, time, who, command, commit, diff }
}
