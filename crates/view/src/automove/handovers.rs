//! The objects that another resource takes over.

use serde_json::{Value as Json, json};
use terrane_engine::{Importing, attribute_name};
use terrane_refactor::{Handover, HandoverKind, Location};
use terrane_value::json::encode_plain;

use super::{Report, differences};
use crate::style::{counted, put};
use crate::{Paint, Style};

impl Report<'_> {
    pub(super) fn write_handovers(&self, out: &mut String, explain: bool, style: Style) {
        let all = &self.findings.handovers;
        if all.is_empty() {
            return;
        }
        let title = format!("Found {} that import and removed blocks keep:", counted(all.len(), "object"));
        put!(*out, "{}\n", style.paint(Paint::Bold, &title));
        all.iter().for_each(|handover| self.write_handover(out, handover, explain));
        if all.iter().any(|it| it.import.is_some()) {
            out.push_str(
                "The import blocks name objects of this state. Delete them before you use another.\n",
            );
        }
        out.push('\n');
    }

    fn write_handover(&self, out: &mut String, handover: &Handover, explain: bool) {
        let (from, to) = (self.name(&handover.from), self.name(&handover.to));
        let (pair, means) = match &handover.kind {
            HandoverKind::Successor => (format!("{from} -> {to}"), "removed and imported"),
            HandoverKind::SplitOut(attribute) => (format!("{attribute} of {from} -> {to}"), "imported"),
            HandoverKind::FoldedIn(attribute) => (format!("{from} -> {attribute} of {to}"), "removed"),
        };
        let edited: Vec<String> = handover.edits.iter().map(|edit| attribute_name(&edit.path)).collect();
        let edit = (!edited.is_empty()).then(|| format!("; with an in-place edit of {}", edited.join(", ")));
        put!(*out, "  {pair} ({means}{})\n", edit.unwrap_or_default());
        if explain {
            if let (name, Some(key)) = key(handover) {
                put!(*out, "      {name}: {key}\n");
            }
            handover.edits.iter().for_each(|edit| put!(*out, "      edited: {edit}\n"));
        }
    }
}

pub(super) fn json(handover: &Handover, place: impl Fn(&Location) -> Json, written: bool) -> Json {
    let (kind, attribute) = match &handover.kind {
        HandoverKind::Successor => ("successor", None),
        HandoverKind::SplitOut(attribute) => ("split_out", Some(attribute)),
        HandoverKind::FoldedIn(attribute) => ("folded_in", Some(attribute)),
    };
    let (name, key) = key(handover);
    json!({
        "from": place(&handover.from),
        "to": place(&handover.to),
        "kind": kind,
        "attribute": attribute,
        "import": key.map(|key| json!({ name: key })),
        "edits": differences(&handover.edits),
        "done": written,
    })
}

/// The argument of the `import` block, and its value.
fn key(handover: &Handover) -> (&'static str, Option<Json>) {
    match &handover.import {
        Some(Importing::Identity(it)) => {
            ("identity", encode_plain(it).ok().and_then(|text| text.parse().ok()))
        }
        Some(Importing::Id(id)) => ("id", Some(id.as_str().into())),
        None => ("id", None),
    }
}
