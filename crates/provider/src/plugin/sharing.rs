//! Letting the roots of one run use the same process of a provider that cannot tell them apart.
//!
//! Starting such a provider takes longer than all that a small root asks of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Plugin;
use super::connection::Opening;
use super::instance::CALLS_PER_PROCESS;

/// A process keeps memory for every call, and its roots change to fresh ones only one by one.
const ROOTS_PER_PROCESS: usize = 12;

struct SharedProcess {
    opening: Weak<Opening>,
    /// Those that it has served. A root's second instance gets another process, as it would alone.
    folders: BTreeSet<PathBuf>,
}

/// By the file that caches the schema, whose name covers the package's checksum.
static NEWEST: Mutex<BTreeMap<PathBuf, SharedProcess>> = Mutex::new(BTreeMap::new());

/// Another root's process if that is safe and there is one, or else a new one.
pub fn process_for(plugin: &Plugin) -> Arc<Opening> {
    let begin = || Arc::new(Opening::begin(&plugin.spec));
    let Some(cache) = plugin.cache.get().filter(|_| plugin.spec.shortcuts.shares_process) else {
        return begin();
    };
    let folder = plugin.spec.environment.dir();
    let mut newest = NEWEST.lock();
    if let Some(process) = newest.get_mut(cache.file())
        && process.folders.len() < ROOTS_PER_PROCESS
        && let Some(opening) =
            process.opening.upgrade().filter(|it| it.calls.load(Relaxed) < CALLS_PER_PROCESS)
        && process.folders.insert(folder.to_owned())
    {
        return opening;
    }
    let opening = begin();
    let process = SharedProcess { opening: Arc::downgrade(&opening), folders: [folder.to_owned()].into() };
    newest.insert(cache.file().to_owned(), process);
    opening
}
