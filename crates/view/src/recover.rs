//! What `recover` prints.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use serde_json::{Value as Json, json};
use terrane_diag::Diagnostic;
use terrane_engine::Importing;
use terrane_refactor::{Recovered, Salvage, Uncertainty};

use crate::{Paint, Style};

pub struct Report<'r> {
    pub salvage: &'r Salvage,
    /// Where the blocks go.
    pub file: &'r Path,
    pub dry_run: bool,
}

/// The word for programs, and the words for people.
fn explain(why: &Uncertainty) -> (&'static str, &str) {
    match why {
        Uncertainty::NotFound => {
            ("not_found", "The provider found nothing by the configured name, or cannot import by it")
        }
        Uncertainty::Unnamed => ("unnamed", "The configuration gives no name by which the provider finds it"),
        Uncertainty::Unverifiable => ("unverifiable", "The provider cannot tell whether it exists"),
        Uncertainty::Unfit => ("unfit", "An object of that name exists, but does not fit the configuration"),
        Uncertainty::Managed => ("managed", "The object of that name has another address"),
        Uncertainty::Occupied => ("occupied", "The state has the object that it was to replace"),
        Uncertainty::Displaced => (
            "displaced",
            "The object that it was to replace is gone. Store that with \"terrane apply -refresh-only\", and recover again",
        ),
        Uncertainty::Unplanned => {
            ("unplanned", "The configuration no longer declares it, or it cannot be planned")
        }
        Uncertainty::Refused(error) => ("refused", error),
    }
}

fn key(found: &Recovered) -> Option<(&'static str, Json)> {
    match found.key.as_ref()? {
        Importing::Id(id) => Some(("id", id.as_str().into())),
        Importing::Identity(identity) => {
            Some(("identity", serde_json::from_str(&terrane_value::json::encode_plain(identity).ok()?).ok()?))
        }
    }
}

impl Report<'_> {
    pub fn warning(&self) -> Option<Diagnostic> {
        let detail = "Each was found by its name, so an object of that name may have existed before the apply, and belong to someone else.";
        let warning = Diagnostic::warning("The objects that were found may be older", detail);
        (!self.salvage.found.is_empty())
            .then(|| warning.hint("Remove the import block of any that is not yours."))
    }

    pub fn human(&self, style: Style) -> String {
        let Salvage { found, uncertain, .. } = self.salvage;
        if found.is_empty() && uncertain.is_empty() {
            return "Nothing to recover: no apply has left a create without a result.\n".to_owned();
        }
        let mut out = String::new();
        if !found.is_empty() {
            let _ = writeln!(out, "{}", style.paint(Paint::Bold, "Found:"));
            found.iter().for_each(|(address, it)| _ = writeln!(out, "  {address}{}", remarks(it)));
            out.push('\n');
        }
        let mut by_reason = BTreeMap::<_, String>::new();
        uncertain.iter().for_each(|(address, why)| {
            _ = writeln!(by_reason.entry(explain(why).1).or_default(), "  {address}")
        });
        for (reason, addresses) in by_reason {
            let _ = writeln!(out, "{} {reason}:\n{addresses}", style.paint(Paint::Bold, "Uncertain."));
        }
        let _ = writeln!(out, "{} found, {} uncertain.", found.len(), uncertain.len());
        if !uncertain.is_empty() {
            out += "An apply creates the uncertain ones. If one exists all the same, import or delete it first.\n";
        }
        out + &self.sequel()
    }

    fn sequel(&self) -> String {
        let (count, file) = (self.salvage.block_count(), self.file.display());
        let blocks = format!("{count} import block{}", if count == 1 { "" } else { "s" });
        match count {
            0 => String::new(),
            _ if self.dry_run => format!("Without -dry-run, {blocks} would be added to {file}.\n"),
            _ => format!("Added {blocks} to {file}. Apply, and then delete that file.\n"),
        }
    }

    pub fn json(&self) -> String {
        let found = self.salvage.found.iter().map(|(address, it)| {
            let mut entry =
                json!({ "address": address, "updates": it.edits, "has_provisioners": it.has_provisioners });
            key(it).into_iter().for_each(|(name, key)| entry[name] = key);
            entry
        });
        let uncertain = self.salvage.uncertain.iter().map(|(address, why)| {
            let (reason, message) = explain(why);
            json!({ "address": address, "reason": reason, "message": message })
        });
        let document = json!({
            "format_version": "1.0",
            "found": found.collect::<Vec<_>>(),
            "uncertain": uncertain.collect::<Vec<_>>(),
            "file": (!self.dry_run && self.salvage.block_count() > 0).then(|| self.file.to_string_lossy()),
        });
        format!("{document}\n")
    }
}

fn remarks(found: &Recovered) -> String {
    let remarks = [
        Some(key(found).map_or("has an import block".to_owned(), |(name, key)| format!("{name} {key}"))),
        (!found.edits.is_empty()).then(|| format!("the apply updates {}", found.edits.join(", "))),
        found
            .has_provisioners
            .then(|| "its provisioners may not have run, and an import runs none".to_owned()),
    ];
    format!(" ({})", remarks.into_iter().flatten().collect::<Vec<_>>().join("; "))
}
