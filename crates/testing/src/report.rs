//! How results leave the runner.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Cleanup, FileResult, Shown, Values};

/// Draws a run's plan or state, which is gone by the time that its file is reported.
pub type Show<'a> = dyn Fn(Values<'_>, &Config) -> Result<Shown, Diagnostic> + Sync + 'a;

pub trait Reporter {
    /// Sees each list of diagnostics before it becomes part of a result, and takes out what must not be shown.
    fn prepare(&self, diagnostics: &mut Diagnostics);

    /// Called when the runs are done, and before their objects are destroyed.
    fn file(&self, file: &FileResult);

    fn cleanup(&self, path: &str, cleanup: &Cleanup);
}

/// What is said once about a file, however many runs and instances come upon it. Clones share the list.
#[derive(Clone, Default)]
pub struct Remarks(Arc<Mutex<HashSet<Diagnostic>>>);

impl Remarks {
    pub fn add(&self, remark: Diagnostic) {
        self.0.lock().insert(remark);
    }

    /// In the order of their places.
    pub fn take(&self) -> Diagnostics {
        let mut all: Diagnostics = self.0.lock().drain().collect();
        all.sort_by(|a, b| (a.span, &a.summary, &a.detail).cmp(&(b.span, &b.summary, &b.detail)));
        all
    }
}
