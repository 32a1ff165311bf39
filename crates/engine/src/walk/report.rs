//! Collecting diagnostics from many threads.

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics};

use crate::schedule::{Failed, Reported};

#[derive(Default)]
pub(crate) struct Report(Mutex<Diagnostics>);

impl Report {
    pub fn add(&self, diagnostic: Diagnostic) {
        self.0.lock().push(diagnostic);
    }

    pub fn fail(&self, error: Diagnostic) -> Failed {
        self.add(error);
        Failed
    }

    /// Fails if there is an error among them.
    pub fn add_all(&self, diagnostics: Diagnostics) -> Reported {
        if diagnostics.is_empty() {
            return Ok(());
        }
        let outcome = if diagnostics.has_errors() { Err(Failed) } else { Ok(()) };
        self.0.lock().extend(diagnostics);
        outcome
    }

    pub fn ok<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Reported<T> {
        result.map_err(|errors| {
            self.0.lock().extend(errors.into());
            Failed
        })
    }

    pub fn has_errors(&self) -> bool {
        self.0.lock().has_errors()
    }

    /// In the order of the source, whichever thread was first.
    pub fn take(&self) -> Diagnostics {
        let mut all = std::mem::take(&mut *self.0.lock());
        all.sort_by(|a, b| {
            (a.span.is_none(), a.span, &a.address).cmp(&(b.span.is_none(), b.span, &b.address))
        });
        all.remove_repeats();
        all
    }
}
