//! Storing a state that comes from a file.

use std::time::Duration;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::State;
use terrane_store::LockPurpose;

use crate::Root;

const PURPOSE: LockPurpose = LockPurpose::Edit("state-push");

impl Root {
    /// Gives `show` the stored state, and fails if [`Root::push_state`] would.
    pub fn preview_push(
        &self,
        pushed: &State,
        force: bool,
        show: impl FnOnce(&State),
    ) -> Result<(), Diagnostics> {
        let store = self.storage()?.store;
        let stored = match self.read(&store) {
            Err(_) if force && store.can_be_overwritten() => {
                let detail = "It would be overwritten, and what it holds cannot be compared.";
                self.frontend().warn(Diagnostic::warning("The stored state cannot be read", detail));
                State::default()
            }
            stored => stored?.unwrap_or_default(),
        };
        show(&stored);
        Ok(if force || stored.is_empty() { Ok(()) } else { check_succession(&stored, pushed) }?)
    }

    /// With `force`, it overwrites a state that is newer, unrelated or damaged.
    pub fn push_state(&self, mut pushed: State, force: bool) -> Result<(), Diagnostics> {
        let store = self.storage()?.store;
        let held = match self.hold(&store, PURPOSE) {
            Ok(held) => held,
            Err(_) if force => {
                // If it was the lock that failed, it has been waited for already, and fails again.
                let mut locker = self.locker();
                locker.options.timeout = Duration::ZERO;
                return Ok(locker.with(PURPOSE, |locking| store.overwrite(locking, &pushed))?);
            }
            Err(errors) => return Err(errors),
        };
        let stored = held.state();
        if !force && !stored.is_empty() {
            check_succession(stored, &pushed)?;
        }
        if pushed.lineage == stored.lineage && pushed.serial <= stored.serial {
            // Within one lineage a serial never stands for two contents, or the peers would miss the change.
            held.save(&pushed)?;
        } else {
            pushed.serial = pushed.serial.max(1);
            held.replace(&pushed)?;
        }
        Ok(held.release()?)
    }
}

fn check_succession(stored: &State, pushed: &State) -> Result<(), Diagnostic> {
    let (old, new) = (stored.serial, pushed.serial);
    let detail =
        if stored.lineage != pushed.lineage && !stored.lineage.is_empty() && !pushed.lineage.is_empty() {
            format!(
                "Its lineage is {:?}, and the stored state is unrelated, with lineage {:?}.",
                pushed.lineage, stored.lineage
            )
        } else if new < old {
            format!("It has serial {new}, and the stored state is newer, with serial {old}.")
        } else if new == old && !stored.same_content(pushed) {
            format!("It has serial {new}, and so has the stored state, whose content is different.")
        } else {
            return Ok(());
        };
    Err(Diagnostic::error("Cannot push this state", detail)
        .hint("To overwrite the stored state all the same, use -force."))
}
