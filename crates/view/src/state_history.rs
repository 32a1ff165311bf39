//! What `state history` prints, and what is shown before a state is overwritten.

use std::fmt::Write;

use serde_json::{Value as Json, json};
use terrane_state::{HistoryEntry, State};

use crate::{Paint, Style, state_diff};

/// Takes the entries as they come, since each may have to be downloaded.
pub struct Listing {
    style: Style,
    versions: Vec<Json>,
    /// Of the last entry.
    lineage: Option<String>,
}

impl Listing {
    pub fn new(style: Style) -> Listing {
        Listing { style, versions: Vec::new(), lineage: None }
    }

    /// The entry's text.
    pub fn add(&mut self, entry: &HistoryEntry) -> String {
        self.versions.push(version(entry));
        match self.lineage.replace(entry.lineage.clone()).is_some_and(|later| later != entry.lineage) {
            true => format!(
                "Before that, an unrelated state was here (name its versions as SERIAL:{:.8}):\n{}",
                printable(Some(&entry.lineage), ""),
                line(entry, self.style)
            ),
            false => line(entry, self.style),
        }
    }

    /// The text after the last entry.
    pub fn ending(&self) -> &'static str {
        if self.versions.is_empty() { "No versions.\n" } else { "" }
    }

    pub fn json(&self) -> String {
        format!("{}\n", json!({ "format_version": "1.0", "versions": self.versions }))
    }
}

fn time(entry: &HistoryEntry) -> Option<String> {
    Some(jiff::Timestamp::from_second(entry.time?).ok()?.to_string())
}

/// Whoever can write to a bucket can write a label, so it must not reach the terminal as it is.
fn printable(text: Option<&str>, otherwise: &str) -> String {
    text.unwrap_or(otherwise).chars().filter(|it| !it.is_control()).collect()
}

fn line(entry: &HistoryEntry, style: Style) -> String {
    let outputs = match entry.diff.outputs.len() {
        0 => String::new(),
        1 => ", 1 output".to_owned(),
        count => format!(", {count} outputs"),
    };
    format!(
        "{}  {:20}  {:16}  {:14}  {:7.7}  {}{outputs}\n",
        style.paint(Paint::Bold, &format!("@{:<3}", entry.serial)),
        printable(time(entry).as_deref(), "-"),
        printable(entry.who.as_deref(), "-"),
        printable(entry.command.as_deref(), "(unknown)"),
        printable(entry.commit.as_deref(), "-"),
        state_diff::summary(&entry.diff),
    )
}

fn version(entry: &HistoryEntry) -> Json {
    let mut version = json!({
        "serial": entry.serial,
        "lineage": entry.lineage,
        "time": time(entry),
        "who": entry.who,
        "command": entry.command,
        "commit": entry.commit,
        "outputs": entry.diff.outputs.len(),
    });
    state_diff::counts(&entry.diff).into_iter().for_each(|(kind, count)| version[kind] = count.into());
    version
}

/// What storing `next` in place of `current` would do. `undone` is the edit that this takes back.
pub fn preview(current: &State, next: &State, undone: Option<&HistoryEntry>, style: Style) -> String {
    let diff = terrane_state::diff(current, next);
    let mut out =
        undone.map(|it| format!("This edit is taken back:\n{}\n", line(it, style))).unwrap_or_default();
    out += &state_diff::human(&diff, style);
    let forgotten = current.forgotten_in(next, &diff);
    if !forgotten.is_empty() {
        let title = "These objects would be forgotten. Any that still exists is no longer managed:";
        let _ = writeln!(out, "\n{}", style.paint(Paint::Yellow, title));
    }
    for (address, deposed) in forgotten {
        let id = current.object(&address, deposed).and_then(|it| it.public_id());
        let deposed = deposed.map(|key| format!(" (deposed object {key})")).unwrap_or_default();
        let _ = writeln!(
            out,
            "  - {address}{deposed}{}",
            id.map(|id| format!(" (id {id:?})")).unwrap_or_default()
        );
    }
    out
}
