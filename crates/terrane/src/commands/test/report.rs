//! The results of tests, as text or as events.

use std::collections::BTreeMap;

use serde_json::json;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::Values;
use terrane_provider::Factories;
use terrane_root::{Root, Suite};
use terrane_testing::{Reporter, RunResult, Shown, Status};
use terrane_view::{Paint, human, json as documents};

use crate::ui::{Ui, print_error};

fn code(status: Status) -> &'static str {
    if status == Status::Error { "error" } else { word(status).0 }
}

fn word(status: Status) -> (&'static str, Paint) {
    match status {
        Status::Skip => ("skip", Paint::Dim),
        Status::Pass => ("pass", Paint::Green),
        Status::Fail | Status::Error => ("fail", Paint::Red),
    }
}

pub struct Printer<'a> {
    ui: &'a Ui,
    root: &'a Root,
    verbose: bool,
    counts: BTreeMap<Status, usize>,
    status: Status,
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl<'a> Printer<'a> {
    pub fn begin(ui: &'a Ui, root: &'a Root, suite: &Suite, verbose: bool) -> Self {
        ui.report(Diagnostics::new());
        if let Some(events) = ui.events() {
            let runs: BTreeMap<&str, Vec<&str>> = suite
                .files
                .iter()
                .map(|file| (&*file.name, file.runs.iter().map(|run| &*run.name).collect()))
                .collect();
            let total = runs.values().map(Vec::len).sum();
            let message =
                format!("Found {} and {}", counted(runs.len(), "file"), counted(total, "run block"));
            events.emit("test_abstract", &message, json!({ "test_abstract": runs }));
        }
        Printer { ui, root, verbose, counts: BTreeMap::new(), status: Status::Pass }
    }

    fn painted(&self, status: Status) -> String {
        let (word, paint) = word(status);
        self.ui.style().paint(paint, word)
    }

    fn run(&mut self, path: &str, run: RunResult) {
        let RunResult { name, status, diags, shown } = run;
        *self.counts.entry(status).or_default() += 1;
        if let Some(events) = self.ui.events() {
            let run = json!({ "path": path, "run": name, "status": code(status) });
            let message = format!("  {name:?}... {}", word(status).0);
            events.emit(
                "test_run",
                &message,
                json!({ "@testfile": path, "@testrun": name, "test_run": run }),
            );
            if let Some(Shown { noun, text }) = shown {
                let (kind, message) =
                    (format!("test_{noun}"), format!("-verbose flag enabled, printing {noun}"));
                events.test_document((path, &name), &kind, &message, text.trim_end());
            }
        } else {
            self.ui.say(format!("  run {name:?}... {}", self.painted(status)));
            shown.into_iter().for_each(|shown| self.ui.print(shown.text));
        }
        self.diagnostics((path, &name), diags);
    }

    fn diagnostics(&self, place: (&str, &str), mut diags: Diagnostics) {
        diags.remove_repeats();
        match self.ui.events() {
            Some(events) => diags.iter().for_each(|diagnostic| events.test_diagnostic(place, diagnostic)),
            None => self.ui.report(diags),
        }
    }

    pub fn finish(self) -> Status {
        let status = if self.root.host().interrupt.is_requested() { Status::Error } else { self.status };
        let [passed, failed, errored, skipped] = [Status::Pass, Status::Fail, Status::Error, Status::Skip]
            .map(|status| self.counts.get(&status).copied().unwrap_or(0));
        let (verdict, paint) =
            if status == Status::Pass { ("Success!", Paint::Green) } else { ("Failure!", Paint::Red) };
        let ending = if skipped > 0 { format!(", {skipped} skipped") } else { String::new() };
        let counts = format!("{passed} passed, {} failed{ending}.", failed + errored);
        match self.ui.events() {
            Some(events) => {
                let summary = json!({
                    "status": code(status), "passed": passed, "failed": failed, "errored": errored, "skipped": skipped,
                });
                events.emit(
                    "test_summary",
                    &format!("{verdict} {counts}"),
                    json!({ "test_summary": summary }),
                );
            }
            None => self.ui.say(format!("\n{} {counts}", self.ui.style().paint(paint, verdict))),
        }
        status
    }
}

impl Reporter for Printer<'_> {
    fn show(
        &self,
        values: Values<'_>,
        config: &Config,
        providers: &Factories,
    ) -> Result<Option<Shown>, Diagnostic> {
        let (noun, text) = match (values, self.ui.events()) {
            _ if !self.verbose => return Ok(None),
            (Values::Plan(plan), Some(_)) => {
                ("plan", documents::plan(plan, config, providers, self.root.provisioners()))
            }
            (Values::Plan(plan), None) => ("plan", human::plan(plan, providers, self.ui.style())),
            (Values::State(state), Some(_)) => ("state", documents::state(state, providers)),
            (Values::State(state), None) => ("state", human::state(state, providers, self.ui.style())),
        };
        Ok(Some(Shown { noun, text: text? }))
    }

    fn file(&mut self, path: &str, runs: Vec<RunResult>) {
        let status = runs.iter().map(|run| run.status).max().unwrap_or(Status::Pass);
        self.status = self.status.max(status);
        match self.ui.events() {
            Some(events) => {
                let fields =
                    json!({ "@testfile": path, "test_file": { "path": path, "status": code(status) } });
                events.emit("test_file", &format!("{path}... {}", word(status).0), fields);
            }
            None => self.ui.say(format!("{path}... {}", self.painted(status))),
        }
        runs.into_iter().for_each(|run| self.run(path, run));
    }

    fn cleanup(&self, (path, run): (&str, &str), errors: Diagnostics, left: &[String], saved: Option<&str>) {
        self.diagnostics((path, run), errors);
        if left.is_empty() {
            return;
        }
        let saved = saved.map(|name| format!(" Their state is in {name}.")).unwrap_or_default();
        let message =
            format!("These objects are left after {path}/{run}, and must be destroyed by hand.{saved}");
        match self.ui.events() {
            Some(events) => {
                let failed: Vec<_> = left.iter().map(|address| json!({ "instance": address })).collect();
                let fields = json!({ "@testfile": path, "@testrun": run, "test_cleanup": { "failed_resources": failed } });
                events.emit("test_cleanup", &message, fields);
            }
            None => print_error(&format!("\n{message}\n  - {}\n", left.join("\n  - "))),
        }
    }
}
