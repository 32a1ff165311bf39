//! Going back to an earlier version: `state restore` and `state undo`.

use std::path::Path;

use terrane_addr::Target;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{HistoryEntry, RestoreError, State};
use terrane_store::{Effect, LockPurpose, Revision, Store, by_run};

use super::history::{Earlier, entry};
use super::no_state;
use crate::{Held, Root};

const RESTORE: LockPurpose = LockPurpose::Edit("state-restore");

/// A locked state, and what is to take its place once that is approved.
pub struct Reversal<'r> {
    pub current: State,
    /// With the lineage and the serial that it will have.
    pub result: State,
    /// The edit that is taken back, if this is an undo.
    pub undone: Option<HistoryEntry>,
    root: &'r Root,
    store: Store,
    /// `None` if the stored state is damaged.
    held: Option<Held>,
}

impl Reversal<'_> {
    /// An undo is stored even so, or the next one would take back the same edit.
    pub fn is_needless(&self) -> bool {
        self.undone.is_none()
            && self.current.lineage == self.result.lineage
            && self.current.same_content(&self.result)
    }

    /// Gives the new serial.
    pub fn store(self) -> Result<u64, Diagnostics> {
        match &self.held {
            Some(held) => held.replace(&self.result).and(held.release()),
            None => self.root.locker().with(RESTORE, |locking| self.store.repair(locking, &self.result)),
        }?;
        Ok(self.result.serial)
    }
}

impl Root {
    /// Takes all that `targets` contain from the version with this serial, or without any the whole state.
    pub fn plan_restore(
        &self,
        file: Option<&Path>,
        serial: &str,
        targets: &[Target],
    ) -> Result<Reversal<'_>, Diagnostics> {
        let store = self.store_at(file, None)?;
        let held = match self.hold(&store, RESTORE) {
            Err(_) if targets.is_empty() && store.is_damaged() => None,
            held => Some(held?),
        };
        let current = held.as_ref().map(|held| held.state().clone()).unwrap_or_default();
        let Earlier { state: earlier, last_serial } =
            self.earlier_state(&store, serial.trim_start_matches('@'))?;
        self.host().check(restore_warnings(held.is_none(), &current, &earlier))?;
        let lineage = if targets.is_empty() || current.lineage.is_empty() { &earlier } else { &current }
            .lineage
            .clone();
        let result = match targets {
            [] => earlier,
            _ => current.with_parts_of(&earlier, targets).map_err(|error| unrestorable(&error))?,
        };
        let result = State { lineage, serial: last_serial.max(current.serial).saturating_add(1), ..result };
        Ok(Reversal { current, result, undone: None, root: self, store, held })
    }

    /// Takes back the last edit that has not been taken back.
    pub fn plan_undo(&self, file: Option<&Path>) -> Result<Reversal<'_>, Diagnostics> {
        let store = self.store_at(file, None)?;
        let held = self.hold(&store, LockPurpose::Edit("state-undo"))?;
        if !held.exists() {
            return Err(no_state(&store));
        }
        let (current, warn) = (held.state().clone(), |warning| self.frontend().warn(warning));
        let (edit, Earlier { state, last_serial }) = last_edit(by_run(store.revisions(&warn)?))?;
        held.describe_as(Effect::Undo);
        let undone = Some(entry(edit, &state));
        let lineage = if state.lineage.is_empty() { &current } else { &state }.lineage.clone();
        let result = State { lineage, serial: last_serial.saturating_add(1), ..state };
        Ok(Reversal { current, result, undone, root: self, store, held: Some(held) })
    }
}

/// The edit, and the state before it. Each undo on the way cancels the edit before it.
fn last_edit(runs: impl Iterator<Item = Revision>) -> Result<(Revision, Earlier), Diagnostic> {
    let (mut runs, mut undone, mut last_serial) = (runs.peekable(), 0usize, 0);
    while let Some(run) = runs.next() {
        let serial = run.state.serial;
        let Some(label) = &run.label else {
            return Err(refusal(format!(
                "Serial {serial} was written by another engine, or by a run that this history does not know."
            )));
        };
        let by = format!("Serial {serial} was written by {:?}", label.command);
        match label.effect {
            Effect::Edit | Effect::Undo => {}
            Effect::Apply => {
                return Err(refusal(format!(
                    "{by}, which records real objects. No edit of the state takes that back."
                )));
            }
            Effect::Transfer => {
                return Err(refusal(format!(
                    "{by}, which moved objects between two states. Undoing one half would lose them, or have both manage them."
                )));
            }
            Effect::Repair | Effect::Other => {
                return Err(refusal(format!("{by}, and what was there before cannot be brought back.")));
            }
        }
        let before = match label.replaced {
            Some(_) => runs.peek().map(|it| &it.state).filter(|it| label.has_replaced(it)).cloned(),
            None => Some(State::default()),
        };
        let before =
            before.ok_or_else(|| refusal(format!("{by}, and the version before it is no longer kept.")))?;
        last_serial = last_serial.max(serial).max(before.serial);
        match label.effect {
            Effect::Undo => undone += 1,
            _ if undone == 0 => return Ok((run, Earlier { state: before, last_serial })),
            _ if label.replaced.is_none() => break,
            _ => undone -= 1,
        }
    }
    Err(refusal("Every edit has been taken back.".to_owned()))
}

fn refusal(detail: String) -> Diagnostic {
    Diagnostic::error("There is no edit to undo", detail).hint(
        "To go back all the same, find a version with \"terrane state history\", and use \"terrane state restore SERIAL [ADDRESS...]\".",
    )
}

fn restore_warnings(is_damaged: bool, current: &State, earlier: &State) -> Diagnostics {
    let damaged = is_damaged.then(|| {
        Diagnostic::warning(
            "The stored state is damaged",
            "It is overwritten, and what it held cannot be compared. A local one is kept as a copy that ends in .damaged.",
        )
    });
    let unrelated = (!current.lineage.is_empty() && current.lineage != earlier.lineage).then(|| {
        let detail =
            format!("Its lineage is {:?}, and the state's is {:?}.", earlier.lineage, current.lineage);
        Diagnostic::warning("That version is of an unrelated state", detail)
    });
    damaged.into_iter().chain(unrelated).collect()
}

fn unrestorable(error: &RestoreError) -> Diagnostic {
    Diagnostic::error("Cannot restore these addresses", error.to_string()).hint(match error {
        RestoreError::Unknown(_) => {
            "\"terrane state history ADDRESS\" lists the versions that changed an address."
        }
        RestoreError::Moved { .. } => "To take the move back, name both addresses.",
    })
}
