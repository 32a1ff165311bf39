//! Changing a state by hand, without a plan.

mod history;
mod marks;
mod merge;
mod push;
mod relocation;
mod reversal;

use std::path::{Path, PathBuf};

use terrane_addr::Target;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{Listing, State};
use terrane_store::{Effect, LockPurpose, Store};

pub use self::merge::StateMerge;
use self::relocation::{INVALID_TARGET, Relocation};
pub use self::reversal::Reversal;
use crate::{Held, Root, StateFiles};

pub const LIST_HINT: &str = "\"terrane state list\" shows the addresses in the state.";

/// Which state is edited, and where its earlier content is kept.
#[derive(Clone, Copy, Debug, Default)]
pub struct StateEdit<'a> {
    /// In place of the backend.
    pub file: Option<&'a Path>,
    /// In place of a file that is named after the time.
    pub backup: Option<&'a Path>,
}

pub struct StateMove<'a> {
    pub from: Target,
    pub to: Target,
    pub source: StateEdit<'a>,
    /// Without a file, the move stays within the source.
    pub destination: StateEdit<'a>,
    pub dry_run: bool,
}

impl Root {
    /// A state that must exist, from `file` or else from the backend.
    pub fn existing_state(&self, file: Option<&Path>) -> Result<State, Diagnostics> {
        let store = self.store_at(file, None)?;
        self.read(&store)?.ok_or_else(|| no_state(&store))
    }

    /// All instances of that state.
    pub fn stored_listing(&self, file: Option<&Path>) -> Result<Listing, Diagnostics> {
        let store = self.store_at(file, None)?;
        let from_whole_state = || Ok(self.read(&store)?.ok_or_else(|| no_state(&store))?.listing());
        store.read_listing()?.map_or_else(from_whole_state, Ok)
    }

    /// Locks a state that must exist.
    pub fn hold_for_edit(&self, edit: StateEdit<'_>, purpose: LockPurpose) -> Result<Held, Diagnostics> {
        let store = self.store_with_dated_backup(edit)?;
        let held = self.hold(&store, purpose)?;
        if held.exists() { Ok(held) } else { Err(no_state(&store)) }
    }

    /// Gives the old and the new address of each module, resource or instance that moves as a whole.
    pub fn move_in_state(&self, request: &StateMove<'_>) -> Result<Vec<(String, String)>, Diagnostics> {
        let purpose = if request.dry_run { LockPurpose::Plan } else { LockPurpose::Edit("state-mv") };
        let held = self.hold_for_edit(request.source, purpose)?;
        let held_out = self.hold_destination(request.destination, &held, purpose)?;

        let mut source = held.state().clone();
        let mut destination = held_out.as_ref().map(|held| held.state().clone());
        let Relocation { moves, told } =
            Relocation::new(&source, destination.as_ref().unwrap_or(&source), &request.from, &request.to)?;
        let moved = match &mut destination {
            Some(destination) => source.transfer(destination, &moves),
            None => source.relocate(&moves),
        };
        moved.map_err(|error| Diagnostic::error(INVALID_TARGET, error.to_string()))?;
        if !request.dry_run {
            held_out.iter().flat_map(|other| [other, &held]).for_each(|it| it.describe_as(Effect::Transfer));
            // The destination comes first, so that a crash leaves the objects in both states rather than in neither.
            held_out.iter().zip(&destination).try_for_each(|(held, state)| held.save(state))?;
            held.save(&source)?;
        }
        held_out.iter().chain([&held]).try_for_each(|held| held.release())?;
        Ok(told)
    }

    /// `None` if the move stays within the source's state.
    fn hold_destination(
        &self,
        edit: StateEdit<'_>,
        source: &Held,
        purpose: LockPurpose,
    ) -> Result<Option<Held>, Diagnostics> {
        let own_file = source.store().backend().files(source.store().workspace());
        let own_file = own_file.and_then(|files| files.state.canonicalize().ok());
        let is_other =
            |path| own_file.is_none() || self.environment().resolve(path).canonicalize().ok() != own_file;
        edit.file
            .is_some_and(is_other)
            .then(|| self.hold(&self.store_with_dated_backup(edit)?, purpose))
            .transpose()
    }

    fn store_at(&self, file: Option<&Path>, backup: Option<PathBuf>) -> Result<Store, Diagnostics> {
        let Some(file) = file else {
            return Ok(self.storage_with(&StateFiles { backup, ..StateFiles::default() })?.store);
        };
        let resolve = |path: &Path| self.environment().resolve(path);
        let backup = backup.map(|path| if path == Path::new("-") { path } else { resolve(&path) });
        let store = Store::file(&resolve(file), backup).with_environment(self.environment());
        Ok(self.with_history(store.with_cipher(self.ciphers(&*self.storage_module()?)?.state)))
    }

    /// Edits cannot be planned first, so each keeps a backup of its own. As in the reference, `-` does not stop that.
    fn store_with_dated_backup(
        &self,
        StateEdit { file, backup }: StateEdit<'_>,
    ) -> Result<Store, Diagnostics> {
        let given = self.store_at(file, backup.map(Path::to_owned))?;
        match given.backend().files(given.workspace()) {
            Some(files) if backup.is_none_or(|backup| backup == Path::new("-")) => {
                let seconds = self.host().seconds_from_now();
                let mut names =
                    seconds.map(|second| files.state.with_added_extension(format!("{second}.backup")));
                self.store_at(file, names.find(|name| !name.exists()))
            }
            _ => Ok(given),
        }
    }
}

fn no_state(store: &Store) -> Diagnostics {
    Diagnostic::error("No state file was found", format!("There is no state at {}.", store.location()))
        .hint("Run this where an apply has run, or name a file with -state.")
        .into()
}
