//! The journal: everything that an apply has been told, kept until the run ends with all of it stored.
//!
//! Each run writes a file of its own and holds an `flock` on it, so a file without one is a dead run's.
//! The entries of a run, alive or dead, add up to a [`History`], which [`reconcile`] lays over a stored state.

mod actions;
mod change;
mod evidence;
mod format;
mod history;
mod reconcile;
mod recovery;
mod room;
mod track;
mod writer;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_state::{ActionStage, Mutation};

pub(crate) use actions::Actions;
pub(crate) use change::{Cause, Change, describe};
pub(crate) use evidence::Evidence;
pub use format::check_journal;
pub(crate) use history::History;
pub(crate) use reconcile::{Reconciled, reconcile};
pub(crate) use recovery::{Journals, Recovery, doubt_warning};
pub(crate) use writer::Journal;

use crate::{RunId, disk};

const EXTENSION: &str = "journal";

/// The current object of an instance, or a deposed one.
pub(crate) type ObjectKey = (AbsResourceInstance, Option<DeposedKey>);

/// The operations that were started and have no result.
pub(crate) type Intents = BTreeMap<ObjectKey, Mutation>;

/// Orders the groups of changes of one run. The first is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Sequence(u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// The first entry. It comes again when a first run joins the lineage of another.
    Header(Header),
    Intent {
        addr: AbsResourceInstance,
        deposed: Option<DeposedKey>,
        operation: Mutation,
    },
    /// An intent of an earlier run, which no later change settles.
    Interrupted {
        addr: AbsResourceInstance,
        deposed: Option<DeposedKey>,
        operation: Mutation,
    },
    Action {
        name: String,
        stage: ActionStage,
    },
    /// How far an action came in an earlier run that did not finish.
    EarlierAction {
        name: String,
        stage: ActionStage,
    },
    /// Changes that belong together.
    Changes {
        number: Sequence,
        changes: Arc<[Change]>,
    },
    /// Written before the state is, because others may see a write whose answer never comes.
    Upload(Upload),
    /// The latest upload is known not to have been stored.
    Rejected,
    /// Version 1 had this in place of an upload, and wrote it afterwards.
    Stored {
        number: Sequence,
        lineage: String,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Header {
    pub location: String,
    pub workspace: String,
    pub lineage: String,
    /// The fingerprint of the stored state that the run started from, if there was one. In version 1, the
    /// backend's version of it.
    pub base: Option<String>,
    /// Ties the journal to the run's note in the state, and to its entry in the state's history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
}

/// A state that the run sent to the backend.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Upload {
    /// It holds all changes up to this one.
    pub number: Sequence,
    pub serial: u64,
    /// `None`, with serial 0, in a journal of version 1 and in one that lacks some of the changes.
    pub fingerprint: Option<String>,
}

/// The journal files whose names start with `stem`, oldest first, with their numbers.
fn list(stem: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let name = stem.file_name().unwrap_or_default().to_string_lossy();
    let number = |file: &str| {
        file.strip_prefix(&*name)?
            .strip_prefix('.')?
            .strip_suffix(EXTENSION)?
            .strip_suffix('.')?
            .parse::<u64>()
            .ok()
    };
    let mut found = Vec::new();
    for entry in disk::unless_missing(fs_err::read_dir(disk::folder(stem)))?.into_iter().flatten() {
        let file = entry?.file_name();
        found.extend(number(&file.to_string_lossy()).map(|number| (number, stem.with_file_name(file))));
    }
    found.sort();
    Ok(found)
}
