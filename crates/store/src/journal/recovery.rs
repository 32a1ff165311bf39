//! Laying the journals of dead runs over the stored state.

use std::fs::TryLockError;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use terrane_diag::{Diagnostic, Kind};
use terrane_state::{Mutation, State};

use super::change::name;
use super::evidence::object_at;
use super::track::is_equal;
use super::{
    Actions, Change, Evidence, Header, History, Intents, actions, describe, format, list, reconcile, writer,
};
use crate::store::Fetched;
use crate::{RunId, Store, bulleted, disk};

/// How long a killed process may take to let go of its files.
const DYING: Duration = Duration::from_millis(10);
const DYING_POLLS: usize = 20;

/// The journals of dead runs, oldest first.
pub(crate) struct Journals(Vec<(PathBuf, History)>);

/// What the dead runs left.
#[derive(Default)]
pub(crate) struct Recovery {
    files: Vec<PathBuf>,
    /// Oldest first.
    pub runs: Vec<RunId>,
    /// The stored state, with the results that fit it.
    pub state: State,
    /// What makes that state of the stored one. Empty if they are the same.
    pub changes: Vec<Change>,
    /// The serial for storing it.
    pub serial: u64,
    pub interrupted: Intents,
    pub actions: Actions,
    doubted: Vec<String>,
    /// The results that do not fit the stored state. Nothing may be written until they are settled.
    pub conflicts: Vec<Diagnostic>,
}

impl Journals {
    /// This comes before reading the state, which another run's recovery writes before it drops its journal.
    pub fn read(store: &Store) -> Result<Journals, Diagnostic> {
        let unreadable = |error: io::Error| Diagnostic::error("Cannot read the journal", format!("{error}."));
        let mut runs = Vec::new();
        for (_, path) in list(&store.journal_stem()).map_err(unreadable)? {
            let Some(bytes) = read_if_dead(&path).map_err(unreadable)? else { continue };
            let entries = format::parse(&bytes, store.cipher.as_deref()).map_err(|why| {
                let detail =
                    format!("{} holds results of an apply that did not finish, but {why}.", path.display());
                Diagnostic::error("Cannot read the journal", detail).hint(GIVE_UP)
            })?;
            runs.push((path, History::new(Header::default(), entries)));
        }
        Ok(Journals(runs))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn overlay(self, store: &Store, stored: &Fetched) -> Recovery {
        let serial = stored.state.serial.saturating_add(1);
        let mut recovery = Recovery { state: stored.state.clone(), serial, ..Recovery::default() };
        for (path, mut history) in self.0 {
            recovery.runs.extend(history.header.run.clone());
            recovery.interrupted.append(&mut history.interrupted);
            recovery.interrupted.append(&mut history.open);
            recovery.actions.append(&mut history.earlier_actions);
            recovery.actions.append(&mut history.actions);
            let evidence = Evidence::gather(&history, stored, || store.backed_up_state());
            match evidence.is_own || belongs_to(&history, &stored.state) {
                true => recovery.take(&path, history, evidence),
                false => recovery.conflicts.extend(homeless(&path, &history, &stored.state)),
            }
            recovery.files.push(path);
        }
        if !recovery.changes.is_empty() && recovery.state.same_content(&stored.state) {
            recovery.changes.clear();
        }
        recovery
    }
}

/// A first run made up its lineage, so it fits a state that manages nothing, such as a peer makes by locking.
fn belongs_to(history: &History, state: &State) -> bool {
    history.header.lineage == state.lineage
        || (history.header.base.is_none() && !state.has_managed_resources() && history.uploads.is_empty())
}

impl Recovery {
    fn take(&mut self, path: &Path, mut history: History, evidence: Evidence) {
        // Whoever wrote after the crash has worked out the outputs later.
        let mut reconciled = reconcile(&history, &self.state, evidence, evidence.is_own);
        reconciled.apply(&mut self.state);
        if self.state.lineage.is_empty() && !self.state.is_empty() {
            self.state.lineage.clone_from(&history.header.lineage);
        }
        if !reconciled.conflicts.is_empty() {
            self.conflicts.push(conflict(path, &reconciled.describe_conflicts()));
        }
        self.changes.append(&mut reconciled.missing);
        self.serial = self.serial.max(history.serial_after(0));
        history.next_entry(reconciled.superseding).into_iter().for_each(|entry| history.add(entry));
        self.doubted.extend(history.doubted());
    }

    pub fn has_files(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn remove_files(&self) -> Result<(), Diagnostic> {
        self.files.iter().try_for_each(|path| writer::remove(path))
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        interrupted_warnings(&self.interrupted)
            .chain(actions::warning(&self.actions))
            .chain(doubt_warning(&self.doubted))
            .collect()
    }
}

fn read_if_dead(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(mut file) = disk::unless_missing(fs_err::File::open(path))? else { return Ok(None) };
    for _ in 0..DYING_POLLS {
        if !matches!(file.file().try_lock_shared(), Err(TryLockError::WouldBlock)) {
            let mut bytes = Vec::new();
            return file.read_to_end(&mut bytes).map(|_| path.exists().then_some(bytes));
        }
        std::thread::sleep(DYING);
    }
    Ok(None)
}

const IN_CONFLICT: &str = "The journal is in conflict with the state";
const GIVE_UP: &str =
    "To go on without these results, move the journal away, and import the objects that are missing.";

fn conflict(path: &Path, objects: &[String]) -> Diagnostic {
    let detail = format!(
        "{} holds results of an apply that did not finish. Another run has written the state since, and it has \
         something else for these:{}",
        path.display(),
        bulleted(objects),
    );
    Diagnostic::error(IN_CONFLICT, detail).hint(
        "Save the output of \"terrane state pull\", which has the journal's other results. Move the journal away, \
         and \"terrane state push\" that file. Then import or delete each object above that still exists.",
    )
}

/// The refusal for a journal whose state was deleted or replaced, unless it has nothing to lose.
fn homeless(path: &Path, history: &History, state: &State) -> Option<Diagnostic> {
    let tracks = history.tracks();
    let lacking = tracks.iter().filter(|(key, track)| {
        track.result().map_or(!track.is_void(), |result| !is_equal(Some(result), object_at(state, key)))
    });
    let objects: Vec<String> = lacking.map(|(key, track)| describe(key, track.result())).collect();
    let detail = format!(
        "{} holds results of an apply that did not finish. They belong to a state of lineage {}, which is not \
         at {}:{}",
        path.display(),
        history.header.lineage,
        history.header.location,
        bulleted(&objects),
    );
    let remedy = match history.header.base {
        Some(_) => "Restore that state.",
        None => "If the state that is there does not belong there, move it away: the journal needs no other.",
    };
    (!objects.is_empty()).then(|| Diagnostic::error(IN_CONFLICT, detail).hint(format!("{remedy} {GIVE_UP}")))
}

pub(crate) fn doubt_warning(results: &[String]) -> Option<Diagnostic> {
    let detail = "Another run has stored something else for these, and that is kept. It may be older than what \
                  terrane did:";
    (!results.is_empty()).then(|| {
        Diagnostic::warning("Results gave way to another run's", format!("{detail}{}", bulleted(results)))
            .hint("A refresh corrects what is in the state. Import or delete any of these that exists and is not.")
    })
}

fn interrupted_warnings(intents: &Intents) -> impl Iterator<Item = Diagnostic> {
    let of = |is_create: bool| -> Vec<String> {
        intents
            .iter()
            .filter(|(_, it)| (**it == Mutation::Create) == is_create)
            .map(|(key, _)| name(key))
            .collect()
    };
    let (creates, others) = (of(true), of(false));
    let creates = creates.first().map(|first| {
        let detail = "An earlier run was interrupted while it created these, so they may exist without being in the state:";
        Diagnostic::warning("A create was interrupted", format!("{detail}{}", bulleted(&creates))).of_kind(Kind::Unrecorded).hint(format!(
            "\"terrane recover\" looks for them. Or look for each, and if it exists, delete it or import it: \
             terrane import '{}' ID",
            first.replace('\'', "'\\''")
        ))
    });
    let others = (!others.is_empty()).then(|| {
        let detail = "An earlier run was interrupted while it changed or destroyed these. A refresh shows how far it got:";
        Diagnostic::warning("A change was interrupted", format!("{detail}{}", bulleted(&others)))
    });
    creates.into_iter().chain(others)
}
