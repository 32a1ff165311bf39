//! What every run needs.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use terrane_config::Config;
use terrane_environment::cores;
use terrane_lang::functions::FunctionContext;
use terrane_provider::{Factories, Provider};

use super::{Neighbours, Observer, Provisioners, Substitutes};

/// Nothing here can write state: only [`crate::apply`] is handed a sink.
#[derive(Clone)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub providers: &'a Factories,
    pub provisioners: &'a dyn Provisioners,
    pub substitutes: Option<&'a dyn Substitutes>,
    /// Present in a run over several roots.
    pub neighbours: Option<&'a dyn Neighbours>,
    pub workspace: &'a str,
    /// `path.cwd`: where the command was started, before any `-chdir`.
    pub original_dir: PathBuf,
    /// The root's folder, the clock and randomness. The engine sets the rest for each phase.
    pub functions: FunctionContext,
    /// How many provider operations may run at once.
    pub parallelism: usize,
    pub observer: &'a dyn Observer,
    pub interrupt: &'a Interrupt,
}

/// Once requested, no operation starts. Those of an apply finish, and those of a plan are asked to stop.
#[derive(Debug, Default)]
pub struct Interrupt {
    is_requested: AtomicBool,
    readers: Mutex<Vec<Weak<dyn Provider>>>,
}

impl Interrupt {
    pub const fn new() -> Self {
        Interrupt { is_requested: AtomicBool::new(false), readers: Mutex::new(Vec::new()) }
    }

    pub fn request(&self) {
        self.is_requested.store(true, Ordering::SeqCst);
        let readers = std::mem::take(&mut *self.readers.lock());
        readers.iter().filter_map(Weak::upgrade).for_each(|provider| provider.stop());
    }

    /// Names a provider that changes nothing, so that cutting its calls short loses nothing.
    pub(crate) fn may_stop(&self, provider: &Arc<dyn Provider>) {
        self.readers.lock().push(Arc::downgrade(provider));
        if self.is_requested() {
            self.request();
        }
    }

    pub fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::SeqCst)
    }
}

impl Context<'_> {
    /// [`cores::side_by_side`], unless the run is to keep to one thread.
    pub(crate) fn side_by_side<A, B: Send>(
        &self,
        is_worth: bool,
        own: impl FnOnce() -> A,
        other: impl Fn() -> B + Sync,
    ) -> (A, B) {
        cores::side_by_side(is_worth && self.parallelism > 1, own, other)
    }

    /// [`cores::in_parts`], unless the run is to keep to one thread.
    pub(crate) fn in_parts<T: Send>(
        &self,
        total: usize,
        least: usize,
        work: impl Fn(Range<usize>) -> T + Sync,
    ) -> Vec<T> {
        cores::in_parts(total, if self.parallelism > 1 { least } else { usize::MAX }, work)
    }
}
