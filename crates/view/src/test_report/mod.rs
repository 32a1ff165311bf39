//! The results of `test`: as text, as events, and as a JUnit report.

mod events;
mod junit;

use terrane_config::Config;
use terrane_diag::Diagnostic;
use terrane_engine::{Cleanup, FileResult, Provisioners, RunResult, Shown, TestStatus, Values};

pub use self::junit::junit;
use crate::{Paint, Schemas, Style, human, json};

fn word(status: TestStatus, style: Style) -> String {
    match status {
        TestStatus::Skip => style.paint(Paint::Dim, "skip"),
        TestStatus::Pass => style.paint(Paint::Green, "pass"),
        TestStatus::Fail | TestStatus::Error => style.paint(Paint::Red, "fail"),
    }
}

pub fn file_line(file: &FileResult, style: Style) -> String {
    format!("{}... {}\n", file.path, word(file.status(), style))
}

/// The run's line, and its plan or state if that was kept.
pub fn run_text(run: &RunResult, style: Style) -> String {
    let shown = run.shown.as_ref().and_then(|shown| shown.text.as_deref()).unwrap_or_default();
    format!("  run {:?}... {}\n{shown}", run.name, word(run.status, style))
}

/// Empty if nothing is left.
pub fn cleanup_text(path: &str, cleanup: &Cleanup) -> String {
    if cleanup.left.is_empty() {
        return String::new();
    }
    format!("\n{}\n  - {}\n", cleanup_message(path, cleanup), cleanup.left.join("\n  - "))
}

fn cleanup_message(path: &str, Cleanup { run, saved, .. }: &Cleanup) -> String {
    let saved = saved.as_ref().map(|name| format!(" Their state is in {name}.")).unwrap_or_default();
    format!("These objects are left after {path}/{run}, and must be destroyed by hand.{saved}")
}

/// A run's plan or state: as text if there is a `style`, and as JSON if that is wanted.
pub fn shown(
    values: Values<'_>,
    config: &Config,
    schemas: &dyn Schemas,
    provisioners: &dyn Provisioners,
    style: Option<Style>,
    wants_json: bool,
) -> Result<Shown, Diagnostic> {
    let (noun, text, json) = match values {
        Values::Plan(plan) => (
            "plan",
            style.map(|style| human::plan(plan, schemas, style)),
            wants_json.then(|| json::plan(plan, config, schemas, provisioners)),
        ),
        Values::State(state) => (
            "state",
            style.map(|style| human::state(state, schemas, style)),
            wants_json.then(|| json::state(state, schemas)),
        ),
    };
    Ok(Shown { noun, text: text.transpose()?, json: json.transpose()? })
}

/// The verdict on all files.
pub struct Summary {
    pub status: TestStatus,
    passed: usize,
    failed: usize,
    errored: usize,
    skipped: usize,
}

impl Summary {
    pub fn new(files: &[FileResult], was_interrupted: bool) -> Summary {
        let count = |status| files.iter().map(|file| file.count(status)).sum();
        let least = if was_interrupted { TestStatus::Error } else { TestStatus::Pass };
        Summary {
            status: files.iter().map(FileResult::status).fold(least, Ord::max),
            passed: count(TestStatus::Pass),
            failed: count(TestStatus::Fail),
            errored: count(TestStatus::Error),
            skipped: count(TestStatus::Skip),
        }
    }

    /// Without a line break. CI scripts read it.
    pub fn line(&self, style: Style) -> String {
        let verdict = match self.status {
            TestStatus::Pass => style.paint(Paint::Green, "Success!"),
            _ => style.paint(Paint::Red, "Failure!"),
        };
        let ending = if self.skipped > 0 { format!(", {} skipped", self.skipped) } else { String::new() };
        format!("{verdict} {} passed, {} failed{ending}.", self.passed, self.failed + self.errored)
    }
}
