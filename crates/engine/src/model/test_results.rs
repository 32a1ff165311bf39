//! The results of test files, as the runner gives them and the views draw them.

use std::time::{Duration, SystemTime};

use terrane_addr::Name;
use terrane_diag::Diagnostics;

/// Ordered from best to worst, so the status of a group is the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestStatus {
    Skip,
    Pass,
    /// An assertion did not hold.
    Fail,
    /// The run could not be carried out, so those that wait for it are skipped.
    Error,
}

pub struct FileResult {
    pub path: String,
    /// In the order written.
    pub runs: Vec<RunResult>,
    /// What concerns no single run.
    pub diags: Diagnostics,
    pub cleanups: Vec<Cleanup>,
}

pub struct RunResult {
    pub name: Name,
    pub status: TestStatus,
    pub diags: Diagnostics,
    /// For `-verbose`.
    pub shown: Option<Shown>,
    /// When it started and how long it took, unless it was skipped.
    pub timing: Option<(SystemTime, Duration)>,
}

/// A plan or a state, as text and as JSON, as far as each was asked for.
pub struct Shown {
    pub noun: &'static str,
    pub text: Option<String>,
    pub json: Option<String>,
}

/// How destroying one state went. As in OpenTofu, it does not fail the tests.
pub struct Cleanup {
    /// The last run that applied to the state.
    pub run: Name,
    pub errors: Diagnostics,
    /// The objects that could not be destroyed.
    pub left: Vec<String>,
    /// The file that now holds their state.
    pub saved: Option<String>,
}

impl FileResult {
    pub fn status(&self) -> TestStatus {
        let worst = self.runs.iter().map(|run| run.status).max().unwrap_or(TestStatus::Pass);
        if self.diags.has_errors() { TestStatus::Error } else { worst }
    }

    pub fn count(&self, status: TestStatus) -> usize {
        self.runs.iter().filter(|run| run.status == status).count()
    }
}

impl RunResult {
    pub fn skipped(name: &Name) -> RunResult {
        RunResult {
            name: name.clone(),
            status: TestStatus::Skip,
            diags: Diagnostics::new(),
            shown: None,
            timing: None,
        }
    }

    pub fn errored(name: &Name, diags: Diagnostics) -> RunResult {
        RunResult { status: TestStatus::Error, diags, ..RunResult::skipped(name) }
    }
}
