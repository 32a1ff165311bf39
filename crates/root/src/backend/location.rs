//! The identity of a state.

use std::path::PathBuf;

use terrane_environment::Environment;
use terrane_store::Store;

/// Where a state lives, spelled so that two roots which mean one state agree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StateLocation {
    File(PathBuf),
    Service(String),
}

impl StateLocation {
    pub fn of(store: &Store, environment: &Environment) -> StateLocation {
        let Some(files) = store.backend().files(store.workspace()) else {
            return StateLocation::Service(store.location());
        };
        // A new root has no state yet, and perhaps no folder for it.
        let file = environment.absolute(files.state);
        let real = file.ancestors().find_map(|it| {
            let rest = file.strip_prefix(it).ok()?;
            Some(it.canonicalize().ok()?.components().chain(rest.components()).collect())
        });
        StateLocation::File(real.unwrap_or(file))
    }
}
