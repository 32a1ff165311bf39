//! OpenTofu's `test_*` events.

use std::collections::BTreeMap;

use serde_json::json;
use terrane_config::TestFile;
use terrane_engine::{Cleanup, FileResult, RunResult, Shown, TestStatus};

use super::{Summary, cleanup_message, word};
use crate::style::counted;
use crate::{EventStream, Style};

fn code(status: TestStatus) -> &'static str {
    match status {
        TestStatus::Skip => "skip",
        TestStatus::Pass => "pass",
        TestStatus::Fail => "fail",
        TestStatus::Error => "error",
    }
}

impl EventStream {
    pub fn test_abstract(&self, files: &[TestFile]) {
        let runs: BTreeMap<&str, Vec<&str>> = files
            .iter()
            .map(|file| (&*file.name, file.runs.iter().map(|run| &*run.name).collect()))
            .collect();
        let total = runs.values().map(Vec::len).sum();
        let message = format!("Found {} and {}", counted(runs.len(), "file"), counted(total, "run block"));
        self.emit("test_abstract", &message, json!({ "test_abstract": runs }));
    }

    pub fn test_file(&self, file: &FileResult) {
        let (path, status) = (&*file.path, file.status());
        let fields = json!({ "@testfile": path, "test_file": { "path": path, "status": code(status) } });
        self.emit("test_file", &format!("{path}... {}", word(status, Style::default())), fields);
        file.runs.iter().for_each(|run| self.test_run(path, run));
        file.diags.iter().for_each(|diagnostic| self.test_diagnostic((path, None), diagnostic));
    }

    fn test_run(&self, path: &str, run: &RunResult) {
        let (name, place) = (&*run.name, (path, Some(&*run.name)));
        let result = json!({ "path": path, "run": name, "status": code(run.status) });
        let message = format!("  {name:?}... {}", word(run.status, Style::default()));
        self.emit("test_run", &message, json!({ "@testfile": path, "@testrun": name, "test_run": result }));
        if let Some(Shown { noun, json: Some(document), .. }) = &run.shown {
            let message = format!("-verbose flag enabled, printing {noun}");
            self.test_document(place, &format!("test_{noun}"), &message, document.trim_end());
        }
        run.diags.iter().for_each(|diagnostic| self.test_diagnostic(place, diagnostic));
    }

    pub fn test_cleanup(&self, path: &str, cleanup: &Cleanup) {
        let run = &*cleanup.run;
        cleanup.errors.iter().for_each(|error| self.test_diagnostic((path, Some(run)), error));
        if !cleanup.left.is_empty() {
            let failed: Vec<_> = cleanup.left.iter().map(|address| json!({ "instance": address })).collect();
            let fields =
                json!({ "@testfile": path, "@testrun": run, "test_cleanup": { "failed_resources": failed } });
            self.emit("test_cleanup", &cleanup_message(path, cleanup), fields);
        }
    }

    pub fn test_summary(&self, summary: &Summary) {
        let Summary { status, passed, failed, errored, skipped } = *summary;
        let counts = json!({
            "status": code(status), "passed": passed, "failed": failed, "errored": errored, "skipped": skipped,
        });
        self.emit("test_summary", &summary.line(Style::default()), json!({ "test_summary": counts }));
    }
}
