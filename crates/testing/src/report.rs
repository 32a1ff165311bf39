//! How results leave the runner.

use terrane_config::{Config, Name};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::Values;
use terrane_provider::Factories;

use crate::Status;

pub struct RunResult {
    pub name: Name,
    pub status: Status,
    pub diags: Diagnostics,
    /// For `-verbose`.
    pub shown: Option<Shown>,
}

/// A plan or a state, as text or as JSON.
pub struct Shown {
    pub noun: &'static str,
    pub text: String,
}

pub trait Reporter {
    /// What to keep of a run's plan or state, which is gone by the time that its file is reported.
    fn show(
        &self,
        values: Values<'_>,
        config: &Config,
        providers: &Factories,
    ) -> Result<Option<Shown>, Diagnostic>;

    fn file(&mut self, path: &str, runs: Vec<RunResult>);

    /// `place` is the file and the last run that applied. `left` are the objects that could not be destroyed, and
    /// `saved` the file that now holds their state. As in the reference, they do not fail the tests.
    fn cleanup(&self, place: (&str, &str), errors: Diagnostics, left: &[String], saved: Option<&str>);
}
