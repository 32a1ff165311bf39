//! What `automove` found, for people and as JSON.

mod handovers;

use serde_json::{Value as Json, json};
use terrane_engine::{Difference, Summary, attribute_name, brief};
use terrane_refactor::{
    Doubt, Evidence, Findings, Location, MissReason, Move, NearMiss, Obstacle, RootId, Suggestion,
};

use crate::style::{counted, put};
use crate::{Paint, Style};

pub const FORMAT_VERSION: &str = "1.0";

pub struct Report<'a> {
    pub findings: &'a Findings,
    /// By root.
    pub folders: &'a [String],
}

impl Report<'_> {
    fn name(&self, location: &Location) -> String {
        location_name(self.folders, location)
    }

    fn prefix(&self, root: RootId) -> String {
        prefix(self.folders, root)
    }

    /// The moves, what stays in doubt, and with `explain` the reasons.
    pub fn findings(&self, explain: bool, style: Style) -> String {
        let Findings { moves, suggestions, ambiguities, near_misses, roots, .. } = self.findings;
        let mut out = String::new();
        let (on_state, written): (Vec<&Move>, Vec<&Move>) =
            moves.iter().partition(|it| it.obstacle.is_some());
        for (group, title) in
            [(written, "that moved blocks express"), (on_state, "that only a change of the state can make")]
        {
            if !group.is_empty() {
                put!(
                    out,
                    "{}\n",
                    style.paint(Paint::Bold, &format!("Found {} {title}:", counted(group.len(), "move")))
                );
                group.into_iter().for_each(|found| self.write_move(&mut out, found, explain));
                out.push('\n');
            }
        }
        self.write_handovers(&mut out, explain, style);
        if moves.is_empty() && self.findings.handovers.is_empty() {
            put!(out, "{}\n\n", style.paint(Paint::Bold, "No moves found."));
        }
        for (root, (old, kept)) in
            RootId::enumerate(roots).flat_map(|(root, it)| it.displaced.iter().map(move |it| (root, it)))
        {
            put!(
                out,
                "{}The object at {old} makes way. It is kept as {kept}, so the next plan deletes it.\n\n",
                self.prefix(root)
            );
        }
        if !suggestions.is_empty() {
            let title = "Suggested, and not moved, because nothing shows that it is the same object:";
            put!(out, "{}\n", style.paint(Paint::Caution, title));
            for suggestion in suggestions {
                put!(out, "  {} -> {}\n", self.name(&suggestion.from), self.name(&suggestion.to));
                reasons(suggestion).lines().for_each(|line| put!(out, "      {line}\n"));
            }
            out.push_str("To take one, run again with -accept=FROM, or write its moved block.\n\n");
        }
        for ambiguity in ambiguities {
            put!(out, "{}\n", style.paint(Paint::Caution, "Not moved, because the match is ambiguous:"));
            for (side, locations) in [("from", &ambiguity.from), ("to  ", &ambiguity.to)] {
                locations.iter().for_each(|location| put!(out, "  {side} {}\n", self.name(location)));
            }
            out.push_str("Write a moved block for each pair that you mean.\n\n");
        }
        if explain {
            near_misses.iter().for_each(|miss| self.write_miss(&mut out, miss));
        } else if !near_misses.is_empty() {
            out.push_str(
                "Some objects nearly match a new address. To see how they differ, use -explain.\n\n",
            );
        }
        out
    }

    fn write_move(&self, out: &mut String, found: &Move, explain: bool) {
        let edited: Vec<String> = found.edits.iter().map(|edit| attribute_name(&edit.path)).collect();
        let edit = (!edited.is_empty()).then(|| format!("with an in-place edit of {}", edited.join(", ")));
        let notes: Vec<String> =
            found.obstacle.map(|it| obstacle(it).1.to_owned()).into_iter().chain(edit).collect();
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        put!(*out, "  {} -> {}{notes}\n", self.name(&found.from), self.name(&found.to));
        if explain {
            put!(*out, "      evidence: {}\n", evidence(found.evidence).1);
            if !found.shared.is_empty() {
                put!(*out, "      in common: {}\n", found.shared.join(", "));
            }
            found.edits.iter().for_each(|edit| put!(*out, "      edited: {edit}\n"));
        }
    }

    fn write_miss(&self, out: &mut String, miss: &NearMiss) {
        let cause = reason(miss.reason).1;
        put!(
            *out,
            "Near miss: {} is not moved to {}, because {cause}.\n",
            self.name(&miss.from),
            self.name(&miss.to)
        );
        miss.differences.iter().for_each(|difference| put!(*out, "      {difference}\n"));
        out.push('\n');
    }

    /// The plan's summary without the moves and with them.
    pub fn summaries(&self) -> String {
        let line = |summary: Option<Summary>| match summary {
            Some(it) => format!("{} to add, {} to change, {} to destroy.", it.add, it.change, it.destroy),
            None => "cannot be planned to its end.".to_owned(),
        };
        let lines = RootId::enumerate(&self.findings.roots).map(|(root, changes)| {
            let prefix = self.prefix(root);
            format!(
                "{prefix}Plan before: {}\n{prefix}Plan after:  {}\n",
                line(changes.before),
                line(changes.after)
            )
        });
        lines.collect()
    }

    /// `written` and `applied` say whether the blocks and the moves on the state were carried out.
    pub fn json(&self, written: bool, applied: bool) -> String {
        let Findings { moves, suggestions, ambiguities, near_misses, roots, .. } = self.findings;
        let place =
            |it: &Location| json!({ "directory": self.folders[it.root], "address": it.address.to_string() });
        let places = |all: &[Location]| all.iter().map(place).collect::<Json>();
        let summary = |it: Option<Summary>| {
            it.map(|it| json!({ "add": it.add, "change": it.change, "remove": it.destroy }))
        };
        let moves = moves.iter().map(|it| {
            json!({
                "from": place(&it.from),
                "to": place(&it.to),
                "method": if it.obstacle.is_some() { "state" } else { "block" },
                "obstacle": it.obstacle.map(|it| obstacle(it).0),
                "evidence": evidence(it.evidence).0,
                "in_common": it.shared,
                "edits": differences(&it.edits),
                "done": if it.obstacle.is_some() { applied } else { written },
            })
        });
        let suggestions = suggestions.iter().map(|it| {
            let (reason, differences) = (doubt(it.doubt).0, differences(&it.differences));
            json!({ "from": place(&it.from), "to": place(&it.to), "reason": reason, "differences": differences })
        });
        let near_misses = near_misses.iter().map(|it| {
            let reason = reason(it.reason).0;
            json!({ "from": place(&it.from), "to": place(&it.to), "reason": reason, "differences": differences(&it.differences) })
        });
        let directories = roots.iter().zip(self.folders).map(|(it, folder)| {
            let displaced = it
                .displaced
                .iter()
                .map(|(old, kept)| json!({ "from": old.to_string(), "to": kept.to_string() }));
            json!({
                "directory": folder,
                "blocks": it.blocks,
                "displaced": displaced.collect::<Json>(),
                "plan_before": summary(it.before),
                "plan_after": summary(it.after),
            })
        });
        let document = json!({
            "format_version": FORMAT_VERSION,
            "moves": moves.collect::<Json>(),
            "handovers": self.findings.handovers.iter().map(|it| handovers::json(it, place, written)).collect::<Json>(),
            "suggested": suggestions.collect::<Json>(),
            "ambiguous": ambiguities.iter().map(|it| json!({ "from": places(&it.from), "to": places(&it.to) })).collect::<Json>(),
            "near_misses": near_misses.collect::<Json>(),
            "directories": directories.collect::<Json>(),
            "modules": self.findings.modules.iter().map(|it| json!({ "directory": it.folder.display().to_string(), "blocks": it.blocks })).collect::<Json>(),
        });
        format!("{document:#}\n")
    }
}

/// With its folder, if there are several.
pub fn location_name(folders: &[String], location: &Location) -> String {
    format!("{}{}", prefix(folders, location.root), location.address)
}

fn prefix(folders: &[String], root: RootId) -> String {
    if folders.len() > 1 { format!("{}: ", folders[root]) } else { String::new() }
}

/// Why a pair is only suggested, and what differs, one to a line.
pub fn reasons(suggestion: &Suggestion) -> String {
    let mut out = format!("{}\n", doubt(suggestion.doubt).1);
    suggestion.differences.iter().for_each(|difference| put!(out, "{difference}\n"));
    out
}

fn doubt(doubt: Doubt) -> (&'static str, &'static str) {
    match doubt {
        Doubt::OnlySettings => ("only_settings", "It fits with an edit, as an unrelated object could."),
        Doubt::OtherName => ("other_name", "It would get another name or description."),
        Doubt::OtherSiblings => (
            "other_siblings",
            "The other objects under its key, or in its module, give way to different ones.",
        ),
    }
}

fn differences(all: &[Difference]) -> Json {
    all.iter().map(|it| json!({ "attribute": attribute_name(&it.path), "before": brief(&it.before), "after": brief(&it.after) })).collect()
}

/// The word in JSON, and the sentence.
fn evidence(evidence: Evidence) -> (&'static str, &'static str) {
    match evidence {
        Evidence::Values => ("values", "the provider would keep the object, and no other pair fits as well"),
        Evidence::RealName => ("values", "it keeps its real name, which no other object has"),
        Evidence::Accepted => ("accepted", "it was suggested, and you accepted it"),
        Evidence::Module => ("module", "its whole module has moved, and it has the same name there"),
        Evidence::Referrers => ("referrers", "what referred to the object now refers to the new address"),
        Evidence::Provider => ("provider", "it alone has the same provider configuration"),
        Evidence::Dependencies => ("dependencies", "the same resources come before and after it"),
        Evidence::Name => ("name", "it has the same name in the module that it has moved to"),
        Evidence::Keys => ("keys", "it has the same key under the new name"),
        Evidence::Elimination => ("elimination", "all of its twins are matched otherwise"),
        Evidence::Resumed => {
            ("resumed", "the same object is in both states, so an earlier run stopped halfway")
        }
    }
}

fn reason(reason: MissReason) -> (&'static str, &'static str) {
    match reason {
        MissReason::WouldBeReplaced => ("would_be_replaced", "it would be replaced there"),
        MissReason::TooLittleInCommon => ("too_little_in_common", "they have too little in common"),
        MissReason::ProvidersDiffer => ("providers_differ", "their providers are configured differently"),
    }
}

fn obstacle(obstacle: Obstacle) -> (&'static str, &'static str) {
    match obstacle {
        Obstacle::SourceDeclared => ("source_declared", "the old address is still declared"),
        Obstacle::ConflictingBlocks => {
            ("conflicting_blocks", "new blocks would conflict with those that are written")
        }
        Obstacle::DestinationOccupied => ("destination_occupied", "the new address holds another object"),
        Obstacle::OtherDirectory => ("other_directory", "into another state"),
    }
}
