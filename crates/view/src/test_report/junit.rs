//! JUnit XML, with the elements and attributes that Terraform writes.

use std::fmt::Write;

use terrane_diag::Diagnostic;
use terrane_engine::{FileResult, RunResult, TestStatus};

use super::cleanup_text;
use crate::{Style, human};

pub fn junit(files: &[FileResult]) -> String {
    let suites: String = files.iter().map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn suite(file: &FileResult) -> String {
    let mut xml = format!(
        "  <testsuite name=\"{}\" tests=\"{}\" skipped=\"{}\" failures=\"{}\" errors=\"{}\">\n",
        attribute(&file.path),
        file.runs.len(),
        file.count(TestStatus::Skip),
        file.count(TestStatus::Fail),
        file.count(TestStatus::Error),
    );
    xml.extend(file.runs.iter().map(|run| case(&file.path, run)));
    let mut remarks = drawn(&file.diags);
    remarks.extend(file.cleanups.iter().map(|it| drawn(&it.errors) + &cleanup_text(&file.path, it)));
    if !remarks.is_empty() {
        let _ = writeln!(xml, "    <system-err>{}</system-err>", text(&remarks));
    }
    xml + "  </testsuite>\n"
}

fn case(path: &str, run: &RunResult) -> String {
    let mut xml =
        format!("    <testcase name=\"{}\" classname=\"{}\"", attribute(&run.name), attribute(path));
    if let Some((started, elapsed)) = run.timing {
        let started = jiff::Timestamp::try_from(started).unwrap_or_default();
        let _ = write!(xml, " time=\"{:.3}\" timestamp=\"{started:.0}\"", elapsed.as_secs_f64());
    }
    let (details, first) = (text(&drawn(&run.diags)), run.diags.iter().find(|it| it.is_error()));
    let with_message =
        |tag: &str, message: &str| format!("<{tag} message=\"{}\">{details}</{tag}>", attribute(message));
    let verdict = match run.status {
        TestStatus::Pass if details.is_empty() => return xml + "/>\n",
        TestStatus::Pass => format!("<system-err>{details}</system-err>"),
        TestStatus::Skip => with_message("skipped", "Not run, after an error or an interrupt."),
        TestStatus::Fail => with_message("failure", first.map_or("", |failure| &failure.detail)),
        TestStatus::Error => with_message("error", first.map_or("", |error| &error.summary)),
    };
    format!("{xml}>\n      {verdict}\n    </testcase>\n")
}

fn drawn(diagnostics: &[Diagnostic]) -> String {
    diagnostics.iter().map(|diagnostic| human::diagnostic(diagnostic, Style::default())).collect()
}

fn text(raw: &str) -> String {
    let mut escaped = String::with_capacity(raw.len());
    for character in raw.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\r' => escaped.push_str("&#13;"),
            '\t' | '\n' => escaped.push(character),
            // XML 1.0 cannot hold these, not even as references.
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.extend(character.escape_unicode()),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A reader turns the white space of an attribute into blanks, unless it is written as references.
fn attribute(raw: &str) -> String {
    text(raw).replace('\n', "&#10;").replace('\t', "&#9;")
}
