//! Lets a test see, and fail, each change to the files under its folder.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::disk::Step;

type Watcher = Arc<dyn Fn(Step, &Path) -> io::Result<()> + Send + Sync>;

static WATCHERS: Mutex<Vec<(PathBuf, Watcher)>> = Mutex::new(Vec::new());

pub(crate) fn before(step: Step, path: &Path) -> io::Result<()> {
    let watcher = WATCHERS.lock().iter().find(|(root, _)| path.starts_with(root)).map(|(_, it)| it.clone());
    watcher.map_or(Ok(()), |watcher| watcher(step, path))
}

/// Calls `watcher` before each step under `root`, in place of any earlier watcher of it.
pub(super) fn watch(root: &Path, watcher: impl Fn(Step, &Path) -> io::Result<()> + Send + Sync + 'static) {
    let mut watchers = WATCHERS.lock();
    watchers.retain(|(other, _)| other != root);
    watchers.push((root.to_owned(), Arc::new(watcher)));
}
