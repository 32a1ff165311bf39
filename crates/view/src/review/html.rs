//! `show -html`: one page that needs nothing else.
//!
//! The counts, the messages and the picture are markup, and so is the digest for a viewer that runs no script. The groups
//! and the diffs are JSON, of which the script draws a screenful at a time, always as text nodes.

use serde_json::json;
use terrane_diag::Diagnostic;
use terrane_engine::{Mode, ResourceChange, Summary};

use super::Review;
use super::digest::{Group, Member};
use super::secrets::concealed;
use crate::human::change;
use crate::json::stream::action;
use crate::style::{Style, put};
use crate::wording::planned_counts;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = include_str!("page/page.js");

impl Review<'_> {
    pub fn html(&self) -> Result<String, Diagnostic> {
        let mut out = String::new();
        // Every other piece names a slot, so nothing that is filled in is searched again.
        for (position, piece) in PAGE.split("%%").enumerate() {
            match piece {
                _ if position % 2 == 0 => out.push_str(piece),
                "style" => out.push_str(STYLE),
                "script" => out.push_str(SCRIPT),
                "title" => out.push_str(&self.title()),
                "counts" => self.tiles(&mut out),
                "notices" => self.messages(&mut out),
                "picture" => out.push_str(&self.picture()),
                "appendices" => self.further_sections(&mut out),
                "digest" => out.push_str(&escaped(&self.text(Style::default()))),
                _ => out.push_str(&self.data()?),
            }
        }
        Ok(out)
    }

    fn title(&self) -> String {
        match self.mode() {
            _ if self.has_failed() => "Planning failed: this plan is incomplete".into(),
            _ if self.is_idle() => "No changes".into(),
            Mode::RefreshOnly => "What changed outside of terrane".into(),
            Mode::Normal | Mode::Destroy => {
                format!("Plan: {}", planned_counts(self.summary()).trim_end_matches('.'))
            }
        }
    }

    fn tiles(&self, out: &mut String) {
        let Summary { import, change, .. } = self.summary();
        let count = |groups: &[Group<'_>], is_wanted: &dyn Fn(&Group<'_>) -> bool| {
            groups.iter().filter(|it| is_wanted(it)).map(|it| it.members.len()).sum::<usize>()
        };
        let with = |word: &str| count(&self.digest.groups, &|it| action(it.first()) == word);
        let tiles = [
            ("delete", "destroyed", with("delete"), true),
            ("replace", "replaced", with("replace"), true),
            ("update", "updated", change, true),
            ("create", "created", with("create"), true),
            ("import", "imported", import, false),
            ("move", "moved", count(&self.digest.groups, &|it| it.likeness.is_moved), false),
            ("remove", "forgotten", with("remove"), false),
            ("read", "read later", with("read"), false),
            ("drift", "changed outside", count(&self.digest.drift, &|_| true), false),
        ];
        for (class, word, count, _) in tiles.into_iter().filter(|&(.., count, always)| always || count > 0) {
            put!(
                *out,
                r#"<li class="{}"><b>{count}</b> {word}</li>"#,
                if count == 0 { "none" } else { class }
            );
        }
    }

    fn messages(&self, out: &mut String) {
        for (errors, title, class) in [(true, "Errors", "delete"), (false, "Warnings", "update")] {
            let notices = self.notices(errors);
            if !notices.is_empty() {
                let text = escaped(notices.join("\n").trim_end());
                put!(
                    *out,
                    r#"<section><h2>{title}</h2><pre class="card scroll {class}" tabindex="0">{text}</pre></section>"#
                );
            }
        }
        self.remarks().iter().for_each(|remark| put!(*out, "<p>{}</p>", escaped(remark)));
    }

    fn further_sections(&self, out: &mut String) {
        for appendix in self.appendices(Style::default()).into_iter().flatten() {
            let (title, text) = (appendix.title, escaped(appendix.lines.concat().trim_end()));
            put!(
                *out,
                r#"<section><h2>{title}</h2><pre class="card scroll" tabindex="0">{text}</pre></section>"#
            );
        }
    }

    /// Safe inside a `script` element, and without anything that a scanner would take for a link.
    fn data(&self) -> Result<String, Diagnostic> {
        let (mut groups, mut changes) = (Vec::new(), Vec::new());
        for (all, is_drift) in [(&self.digest.groups, false), (&self.digest.drift, true)] {
            for group in all {
                let word = if is_drift { "drift" } else { action(group.first()) };
                for member in &group.members {
                    let address = &member.change.address;
                    changes.push(json!({
                        "name": self.name(member),
                        "action": word,
                        "module": address.module.path().to_string(),
                        "type": &*address.resource.type_name,
                        "root": self.directories.get(member.root).unwrap_or_default(),
                        "group": groups.len(),
                        "cause": self.cause_line(member).unwrap_or_default(),
                        "diff": self.diff(member, is_drift)?,
                    }));
                }
                let text = self.pen(Style::default(), is_drift).group(group, None);
                groups.push(json!({ "action": word, "size": group.members.len(), "text": text }));
            }
        }
        let text = json!({ "groups": groups, "changes": changes }).to_string();
        let mut out = String::with_capacity(text.len());
        for character in text.chars() {
            match character {
                '<' | '>' | '&' | '@' => put!(out, "\\u{:04x}", u32::from(character)),
                '/' => out.push_str("\\/"),
                _ => out.push(character),
            }
        }
        Ok(out)
    }

    /// As the plan draws it, but for the copies of secrets, which a page that is passed around must not hold.
    fn diff(&self, member: &Member<'_>, is_drift: bool) -> Result<String, Diagnostic> {
        let schema = self.roots[member.root.index()].schemas.of_change(member.change)?;
        let [before, after] = concealed(member.change, &schema.block);
        let (entry, mut out) = (ResourceChange { before, after, ..member.change.clone() }, String::new());
        match is_drift {
            true => change::drifted(&mut out, &entry, &schema.block, None, Style::default()),
            false => change::planned(&mut out, &entry, &schema.block, Style::default()),
        }
        out.truncate(out.trim_end().len());
        Ok(out)
    }
}

/// For text and for quoted attributes. The last two keep what users wrote from looking like a link.
pub(super) fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            '/' if out.ends_with('/') => out.push_str("&#47;"),
            '@' => out.push_str("&#64;"),
            _ => out.push(character),
        }
    }
    out
}
