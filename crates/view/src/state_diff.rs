//! What `state diff` prints.

use std::fmt::Write;

use serde_json::value::RawValue;
use terrane_state::{AttributeDiff, Change, ObjectDiff, Shown, StateDiff};

use crate::{Paint, Style};

pub fn human(diff: &StateDiff, style: Style) -> String {
    if diff.is_empty() {
        return "No differences.\n".to_owned();
    }
    let mut out = String::new();
    for object in &diff.objects {
        let deposed = object.deposed.map(|key| format!(" (deposed object {key})")).unwrap_or_default();
        let (sign, note) = match &object.change {
            Change::Added => (style.paint(Paint::Green, "+"), "added".to_owned()),
            Change::Removed => (style.paint(Paint::Red, "-"), "removed".to_owned()),
            Change::Changed => (style.paint(Paint::Yellow, "~"), "changed".to_owned()),
            Change::Moved { from } => (style.paint(Paint::Cyan, ">"), format!("moved from {from}")),
        };
        let _ =
            writeln!(out, "{sign} {}{deposed} {note}", style.paint(Paint::Bold, &object.address.to_string()));
        for AttributeDiff { path, before, after } in &object.attributes {
            let _ = writeln!(out, "    {}", line(path, before, after, style));
        }
        for AttributeDiff { path, before, after } in &object.metadata {
            let _ = writeln!(out, "    {}", line(&format!("({path})"), before, after, style));
        }
    }
    for output in &diff.outputs {
        let _ = writeln!(
            out,
            "{}",
            line(&format!("output.{}", output.name), &output.before, &output.after, style)
        );
    }
    let _ = writeln!(out, "\nInstances: {}. Outputs: {} changed.", summary(diff), diff.outputs.len());
    out
}

/// How many instances were added, removed, moved and changed, each with that word.
pub(crate) fn counts(diff: &StateDiff) -> [(&'static str, usize); 4] {
    KINDS.map(|kind| (kind, diff.objects.iter().filter(|it| kind_of(it) == kind).count()))
}

pub(crate) fn summary(diff: &StateDiff) -> String {
    counts(diff).map(|(kind, count)| format!("{count} {kind}")).join(", ")
}

fn line(name: &str, before: &Shown, after: &Shown, style: Style) -> String {
    match (text(before), text(after)) {
        (Some(before), Some(after)) => {
            format!("{} {name} = {before} -> {after}", style.paint(Paint::Yellow, "~"))
        }
        (Some(before), None) => format!("{} {name} = {before}", style.paint(Paint::Red, "-")),
        (None, after) => format!("{} {name} = {}", style.paint(Paint::Green, "+"), after.unwrap_or_default()),
    }
}

fn text(shown: &Shown) -> Option<&str> {
    match shown {
        Shown::Absent => None,
        Shown::Sensitive => Some("(sensitive value)"),
        Shown::Json(text) => Some(text),
    }
}

const KINDS: [&str; 4] = ["added", "removed", "moved", "changed"];

fn kind_of(object: &ObjectDiff) -> &'static str {
    match object.change {
        Change::Added => "added",
        Change::Removed => "removed",
        Change::Moved { .. } => "moved",
        Change::Changed => "changed",
    }
}

#[derive(serde::Serialize)]
struct Document<'a> {
    format_version: &'static str,
    instances: Vec<Instance<'a>>,
    outputs: Vec<Difference<'a>>,
}

#[derive(serde::Serialize)]
struct Instance<'a> {
    address: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    deposed: Option<String>,
    change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous_address: Option<String>,
    attributes: Vec<Difference<'a>>,
    metadata: Vec<Difference<'a>>,
}

/// A side that is absent or sensitive is left out.
#[derive(serde::Serialize)]
struct Difference<'a> {
    name: &'a str,
    change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<&'a RawValue>,
    sensitive: bool,
}

impl<'a> Difference<'a> {
    fn new(name: &'a str, before: &'a Shown, after: &'a Shown) -> Self {
        let raw = |shown: &'a Shown| {
            if let Shown::Json(text) = shown { serde_json::from_str(text).ok() } else { None }
        };
        let change = match (before, after) {
            (Shown::Absent, _) => "added",
            (_, Shown::Absent) => "removed",
            _ => "changed",
        };
        let sensitive = [before, after].contains(&&Shown::Sensitive);
        Difference { name, change, before: raw(before), after: raw(after), sensitive }
    }

    fn all(fields: &'a [AttributeDiff]) -> Vec<Self> {
        fields.iter().map(|field| Difference::new(&field.path, &field.before, &field.after)).collect()
    }
}

pub fn json(diff: &StateDiff) -> String {
    let instances = diff.objects.iter().map(|object| Instance {
        address: object.address.to_string(),
        deposed: object.deposed.map(|key| key.to_string()),
        change: kind_of(object),
        previous_address: if let Change::Moved { from } = &object.change {
            Some(from.to_string())
        } else {
            None
        },
        attributes: Difference::all(&object.attributes),
        metadata: Difference::all(&object.metadata),
    });
    let outputs =
        diff.outputs.iter().map(|output| Difference::new(&output.name, &output.before, &output.after));
    let document =
        Document { format_version: "1.0", instances: instances.collect(), outputs: outputs.collect() };
    serde_json::to_string(&document).unwrap_or_default() + "\n"
}
