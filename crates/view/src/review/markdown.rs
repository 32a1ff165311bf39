//! `show -markdown`: the digest as a comment on a pull request.
//!
//! Whatever users wrote goes into code spans and fenced blocks whose delimiters it cannot contain, so it is
//! never read as markup, as HTML or as a mention.

use terrane_engine::Summary;

use super::Review;
use super::appendices::Appendix;
use super::digest::{Group, Member, Rank};
use super::fitting::{Item, Section, fit};
use super::text::{notes, own_remarks};
use crate::human::change::predicate;
use crate::style::{Style, counted, put};
use crate::wording::planned_counts;

/// The most characters that GitHub takes in a comment.
pub const COMMENT_LIMIT: usize = 65_536;
/// What is kept of one message, or of one import's differences, when not all have room.
const LONGEST_TERSE: usize = 400;
/// A longer list of addresses is split, so that a part of it can be kept.
const ADDRESSES_IN_ITEM: usize = 50;

impl Review<'_> {
    /// At most `limit` characters long, unless that is 0.
    pub fn markdown(&self, limit: usize) -> String {
        let limit = if limit == 0 { usize::MAX } else { limit };
        let mut out = fit(&self.head(), self.sections(), limit).unwrap_or_else(|| {
            let mut line =
                format!("Plan: {} The rest is left out for size.\n\n", planned_counts(self.summary()));
            line.truncate(limit);
            line
        });
        out.truncate(out.strip_suffix("\n\n").map_or(out.len(), |text| text.len() + 1));
        out
    }

    fn head(&self) -> String {
        let mut out = String::from("## Plan\n\n");
        let remarks: String = self.remarks().into_iter().map(|remark| remark + "\n\n").collect();
        if self.has_failed() {
            out.push_str("**Planning failed.** This plan is incomplete and cannot be applied.\n\n");
        } else if self.is_idle() {
            return out + "No changes.\n\n" + &remarks;
        }
        let Summary { import, add, change, destroy, forget, invoke } = self.summary();
        let moved: usize =
            self.digest.groups.iter().filter(|it| it.likeness.is_moved).map(|it| it.members.len()).sum();
        out.push_str("| Add | Change | Destroy | Import | Move | Forget |\n| ---: | ---: | ---: | ---: | ---: | ---: |\n");
        put!(out, "| {add} | {change} | {destroy} | {import} | {moved} | {forget} |\n\n");
        if invoke > 0 {
            put!(out, "**{} to invoke.**\n\n", counted(invoke, "action"));
        }
        out + &remarks
    }

    fn sections(&self) -> Vec<Section> {
        let style = Style::default();
        let ranked = |rank| self.digest.groups.iter().filter(move |group| group.rank() == rank);
        let item =
            |(group, text): (&Group<'_>, String)| Item { text: text + "\n", count: group.members.len() };
        let whole = |group| item((group, self.pen(style, false).group(group, None)));
        let notices = |errors| {
            self.notices(errors).into_iter().map(|text| Item { text: text + "\n", count: 1 }).collect()
        };
        let others =
            &self.digest.groups[self.digest.groups.partition_point(|it| it.rank() <= Rank::Overwritten)..];
        let others: Vec<_> = self.pen(style, false).all(others).map(item).collect();
        let mut sections = vec![
            unfolded("Errors", "error", notices(true)),
            unfolded("Warnings", "warning", notices(false)),
            self.list("Destroyed", "destroy", ranked(Rank::Destroyed).collect()),
            self.list("Replaced", "replacement", ranked(Rank::Replaced).collect()),
            self.list("Forgotten", "forgotten object", ranked(Rank::Forgotten).collect()),
            unfolded(
                "Imported, and then overwritten",
                "overwritten import",
                ranked(Rank::Overwritten).map(whole).collect(),
            ),
            folded(
                "Differences of the replacements",
                "replacement diff",
                ranked(Rank::Replaced).map(whole).collect(),
            ),
            folded(&counted(others.iter().map(|it| it.count).sum(), "other change"), "other change", others),
        ];
        for Appendix { title, noun, lines } in self.appendices(style).into_iter().flatten() {
            sections.push(folded(
                title,
                noun,
                lines.into_iter().map(|text| Item { text, count: 1 }).collect(),
            ));
        }
        let drift = self.pen(style, true).all(&self.digest.drift).map(item).collect();
        sections.push(folded("Changes made outside of terrane", "outside change", drift));
        sections
    }

    /// Each object with its reason; or the reason once for each group; or that with ranges.
    fn list(&self, title: &str, noun: &'static str, groups: Vec<&Group<'_>>) -> Section {
        let line = |group: &Group<'_>, member: &Member<'_>| {
            let cause = self.cause_line(member);
            let predicate = if group.rank() == Rank::Forgotten {
                self.pen(Style::default(), false).predicate(group)
            } else {
                predicate(member.change)
            };
            Item {
                text: entry(
                    &code(&self.name(member)),
                    predicate,
                    group,
                    &own_remarks(member),
                    cause.as_slice(),
                ),
                count: 1,
            }
        };
        let each = groups.iter().flat_map(|group| group.members.iter().map(move |member| (group, member)));
        let together = |most: usize, names: &dyn Fn(&[Member<'_>]) -> Vec<String>| {
            let mut items = Vec::new();
            for group in &groups {
                let pen = self.pen(Style::default(), false);
                let causes: Vec<_> = self
                    .cause_line(&group.members[0])
                    .filter(|_| pen.causes(group).len() == 1)
                    .into_iter()
                    .collect();
                let notes = notes(group);
                items.extend(group.members.chunks(most).map(|members| {
                    let subject = names(members).iter().map(|it| code(it)).collect::<Vec<_>>().join(", ");
                    Item {
                        text: entry(&subject, pen.predicate(group), group, &notes, &causes),
                        count: members.len(),
                    }
                }));
            }
            items
        };
        let compact = |members: &[Member<'_>]| {
            self.compact(members.iter(), usize::MAX).iter().map(ToString::to_string).collect()
        };
        let forms = vec![
            each.map(|(group, member)| line(group, member)).collect(),
            together(usize::MAX, &|members| members.iter().map(|it| self.name(it)).collect()),
            together(usize::MAX, &compact),
            together(ADDRESSES_IN_ITEM, &compact),
        ];
        Section { opening: format!("### {title}\n\n"), closing: "\n".into(), noun, forms, is_essential: true }
    }
}

fn entry(subject: &str, predicate: &str, group: &Group<'_>, remarks: &[String], causes: &[String]) -> String {
    let mut out = format!("- {subject} {predicate}");
    let forced_by: Vec<_> = group.likeness.forced_by.iter().map(|it| code(it)).collect();
    if !forced_by.is_empty() {
        put!(out, ", because of {}", forced_by.join(", "));
    }
    remarks.iter().for_each(|remark| put!(out, " ({})", code(remark)));
    causes.iter().for_each(|cause| put!(out, ". Cause: {}", code(cause)));
    out + "\n"
}

fn unfolded(title: &str, noun: &'static str, items: Vec<Item>) -> Section {
    let terse = |item: &Item| match item.text.char_indices().nth(LONGEST_TERSE) {
        Some((end, _)) => {
            Item { text: format!("{}… (cut for size)\n\n", &item.text[..end]), count: item.count }
        }
        None => Item { text: item.text.clone(), count: item.count },
    };
    let (fence, terse) = (fence(&items), items.iter().map(terse).collect());
    let (opening, closing) = (format!("### {title}\n\n{fence}text\n"), format!("{fence}\n\n"));
    Section { opening, closing, noun, forms: vec![items, terse], is_essential: true }
}

fn folded(summary: &str, noun: &'static str, items: Vec<Item>) -> Section {
    let fence = fence(&items);
    let opening = format!("<details><summary>{summary}</summary>\n\n{fence}hcl\n");
    Section {
        opening,
        closing: format!("{fence}\n\n</details>\n\n"),
        noun,
        forms: vec![items],
        is_essential: false,
    }
}

fn fence(items: &[Item]) -> String {
    "`".repeat(items.iter().map(|item| longest_run(&item.text) + 1).max().unwrap_or(0).max(3))
}

/// The text is on one line. Markdown takes away a space at each end.
fn code(text: &str) -> String {
    let delimiter = "`".repeat(longest_run(text) + 1);
    let gap = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{delimiter}{gap}{text}{gap}{delimiter}")
}

fn longest_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}
