//! The digest as text. The Markdown and the page quote its groups.

use indexmap::{IndexMap, IndexSet};
use terrane_engine::{Action, Mode, Reason};
use terrane_environment::cores;
use terrane_syntax::is_identifier;
use terrane_value::{Kind, Value, go_quote};

use super::Review;
use super::addresses::{Compact, compact, filled};
use super::differences::{Difference, Side};
use super::digest::{Group, Likeness, Member, Rank};
use crate::human::all_is_well;
use crate::human::change::{predicate, remarks, symbol};
use crate::style::{Paint, Style, counted, put};
use crate::wording::planned_counts;

const INDENT: &str = "      ";
/// Up to this many objects that are lost are named one by one, so that a search for the address finds them.
const MOST_IN_FULL: usize = 10;
/// How many keys of one block, or moves of one group, are named where nothing is lost.
const MOST_LISTED: usize = 20;
/// How many attributes are named of those that a new object drops, or does not know yet.
const MOST_NAMES: usize = 3;
/// A longer string is cut around its first difference.
const LONGEST_STRING: usize = 200;

/// Draws groups.
#[derive(Clone, Copy)]
pub(super) struct Pen<'r, 'a> {
    pub review: &'r Review<'a>,
    pub style: Style,
    pub is_drift: bool,
}

impl<'a> Review<'a> {
    /// `-digest`
    pub fn text(&self, style: Style) -> String {
        let mut out = String::from("\n");
        let drift = self.drift_text(style);
        if !drift.is_empty() {
            put!(out, "{}\n\n{drift}", style.tint(Paint::Bold, "Changed outside of terrane:"));
        }
        let (losses, others) =
            self.digest.groups.split_at(self.digest.groups.partition_point(|it| it.rank() <= Rank::Replaced));
        let other_title = if losses.is_empty() { "Changes:" } else { "Other changes:" };
        for (title, groups) in [("Destroyed or replaced:", losses), (other_title, others)] {
            if !groups.is_empty() {
                put!(out, "{}\n\n", style.tint(Paint::Bold, title));
            }
            self.pen(style, false).all(groups).for_each(|(_, text)| put!(out, "{text}\n"));
        }
        let [before, after] = self.appendices(style);
        before.iter().for_each(|it| {
            put!(out, "{}\n\n{}\n", style.tint(Paint::Bold, &format!("{}:", it.title)), it.lines.concat())
        });
        if !self.digest.groups.is_empty() || !before.is_empty() {
            put!(out, "{} {}\n\n", style.tint(Paint::Bold, "Plan:"), planned_counts(self.summary()));
        }
        after.iter().for_each(|it| {
            put!(out, "{}\n{}\n", style.tint(Paint::Bold, &format!("{}:", it.title)), it.lines.concat())
        });
        self.remarks().iter().for_each(|remark| put!(out, "{remark}\n\n"));
        if self.has_failed() {
            put!(out, "{} This plan is incomplete.\n\n", style.tint(Paint::Danger, "Planning failed."));
        } else if self.is_idle() {
            put!(
                out,
                "{} {}\n\n",
                style.tint(Paint::Success, "No changes."),
                style.tint(Paint::Bold, all_is_well(self.mode()))
            );
        } else if self.mode() == Mode::RefreshOnly && self.summary().invoke == 0 {
            out.push_str("This plan is refresh-only: applying it records these values in the state, and undoes nothing.\n\n");
        }
        out.pop();
        out
    }

    pub(super) fn pen(&self, style: Style, is_drift: bool) -> Pen<'_, 'a> {
        Pen { review: self, style, is_drift }
    }

    fn drift_text(&self, style: Style) -> String {
        self.pen(style, true).all(&self.digest.drift).map(|(_, text)| text + "\n").collect()
    }

    /// Sentences about the whole plan, which hold nothing that users wrote.
    pub(super) fn remarks(&self) -> Vec<String> {
        let count = self.digest.folded.len();
        let folded = (count > 0)
            .then(|| format!("In {}, only a null became empty, or the reverse.", counted(count, "object")));
        folded.into_iter().chain(crate::wording::unread_note(self.plans().map(|(_, plan)| plan))).collect()
    }

    /// The compact addresses of some members.
    pub(super) fn compact<'m>(
        &self,
        members: impl Iterator<Item = &'m Member<'m>>,
        most_keys: usize,
    ) -> Vec<Compact> {
        let members: Vec<_> = members.collect();
        let of_root = |members: &[&Member<'_>]| {
            let placed =
                |it: Compact| Compact { module: self.directories.name(members[0].root, &it.module), ..it };
            compact(members.iter().map(|it| &it.change.address), most_keys)
                .into_iter()
                .map(placed)
                .collect::<Vec<_>>()
        };
        members.chunk_by(|a, b| a.root == b.root).flat_map(of_root).collect()
    }

    pub(super) fn cause_line(&self, member: &Member<'_>) -> Option<String> {
        let is_told =
            matches!(member.change.reason, Some(Reason::ReplaceBecauseTainted | Reason::ReplaceByRequest));
        let first = self.first_cause(member).filter(|_| !is_told)?;
        Some(self.directories.first_cause(first, (member.root, &member.change.address.to_string())))
    }
}

impl<'r, 'a> Pen<'r, 'a> {
    /// A group that changes the same attributes as the one before it shows only how it differs from that.
    pub fn all(self, groups: &'r [Group<'a>]) -> impl Iterator<Item = (&'r Group<'a>, String)> {
        /// Fewer are drawn before a thread has started.
        const LEAST_PART: usize = 200;
        let mut model: Option<&Group<'_>> = None;
        let with_model = |group: &'r Group<'a>| {
            let like = model.filter(|model| group.resembles(model));
            model = like.or(Some(group));
            (group, like)
        };
        let groups: Vec<_> = groups.iter().map(with_model).collect();
        let parts = cores::in_parts(groups.len(), LEAST_PART, |range| {
            groups[range].iter().map(|&(group, like)| (group, self.group(group, like))).collect::<Vec<_>>()
        });
        parts.into_iter().flatten()
    }

    pub fn group(self, group: &Group<'_>, like: Option<&Group<'_>>) -> String {
        let mut out = self.heading(group, like);
        let mut lines = self.members(group);
        lines.extend(notes(group).into_iter().map(|note| self.style.paint(Paint::Dim, &format!("({note})"))));
        let causes = self.causes(group);
        if !causes.is_empty()
            && like.is_none_or(|like| like.members.len() > MOST_IN_FULL || self.causes(like) != causes)
        {
            lines.extend(causes);
        }
        lines.extend(self.differences(group, like));
        lines.extend(like.is_none().then(|| self.unknowns(group)).into_iter().flatten());
        lines.iter().for_each(|line| put!(out, "{INDENT}{line}\n"));
        out
    }

    /// Of a replacement, what forces it comes first, and the empty values that it drops are left out.
    fn differences(self, group: &Group<'_>, like: Option<&Group<'_>>) -> Vec<String> {
        let Likeness { differences, forced_by, action, .. } = &group.likeness;
        let is_own =
            |(at, it): &(usize, &Difference)| like.is_none_or(|like| like.likeness.differences[*at] != **it);
        let own = differences.iter().enumerate().filter(is_own).map(|(_, it)| it);
        let (zeros, mut others): (Vec<_>, Vec<_>) =
            own.partition(|it| action.is_replace() && it.drops_zero());
        others.sort_by_key(|it| !it.forces_replacement);
        let is_unseen = !forced_by.is_empty() && !differences.iter().any(|it| it.forces_replacement);
        let forced =
            is_unseen.then(|| self.style.paint(Paint::Red, &format!("forced by {}", forced_by.join(", "))));
        let dropped = zeros.iter().filter(|it| !it.is_void()).map(|it| it.path.clone()).collect();
        let lines = forced.into_iter().chain(others.into_iter().map(|it| difference(it, self.style)));
        lines.chain(abridged("no longer set", dropped, self.style)).collect()
    }

    fn heading(self, group: &Group<'_>, like: Option<&Group<'_>>) -> String {
        let subject = match &group.members[..] {
            [only] => self.review.name(only),
            all => counted(all.len(), "object"),
        };
        let predicate = self.predicate(group);
        let predicate = if group.likeness.destroys && !self.is_drift {
            self.style.tint(Paint::Danger, predicate)
        } else {
            predicate.into()
        };
        let like = like
            .map(|it| format!(", like {} but for:", self.review.name(&it.members[0])))
            .unwrap_or_default();
        format!(
            "{} {} {predicate}{like}\n",
            symbol(group.likeness.action, self.style),
            self.style.tint(Paint::Bold, &subject)
        )
    }

    pub fn predicate(self, group: &Group<'_>) -> &'static str {
        let likeness = &group.likeness;
        let pick = |one, many| if group.members.len() == 1 { one } else { many };
        match (likeness.action, likeness.reason) {
            (Action::Delete, _) if self.is_drift => pick("has been deleted", "have been deleted"),
            (Action::Update, _) if self.is_drift => pick("has changed", "have changed"),
            (Action::NoOp, _) if !likeness.is_imported => pick("has moved", "have moved"),
            (Action::Update, _) if likeness.is_imported => "will be imported, and then overwritten",
            (Action::Forget, _) => "will be removed from the state, and not destroyed",
            (Action::DeleteThenCreate | Action::CreateThenDelete, Some(Reason::ReplaceBecauseTainted)) => {
                pick(predicate(group.first()), "are tainted, so they must be replaced")
            }
            _ => predicate(group.first()),
        }
    }

    fn members(self, group: &Group<'_>) -> Vec<String> {
        let (review, members) = (self.review, &group.members);
        let is_loss = group.rank() <= Rank::Overwritten;
        let most = if is_loss { usize::MAX } else { MOST_LISTED };
        if members.len() == 1 {
            Vec::new()
        } else if has_own_remarks(group) {
            let line =
                |member: &Member<'_>| format!("{} ({})", review.name(member), own_remarks(member).join("; "));
            let more = members
                .len()
                .checked_sub(most)
                .filter(|more| *more > 0)
                .map(|more| format!("and {more} more"));
            members.iter().take(most).map(line).chain(more).collect()
        } else if is_loss && members.len() <= MOST_IN_FULL {
            filled(members.iter().map(|member| review.name(member)))
        } else {
            by_module(review.compact(members.iter(), most), is_loss)
        }
    }

    /// One line for each first cause, with the members that have it unless all do.
    pub fn causes(self, group: &Group<'_>) -> Vec<String> {
        if !group.likeness.action.is_replace() {
            return Vec::new();
        }
        let mut causes = IndexMap::<_, Vec<_>>::new();
        for member in &group.members {
            self.review
                .cause_line(member)
                .into_iter()
                .for_each(|line| causes.entry(line).or_default().push(member));
        }
        let line = |(cause, members): (String, Vec<&Member<'_>>)| {
            let (count, names) = (members.len(), self.review.compact(members.into_iter(), MOST_LISTED));
            let whose = match names.len() {
                _ if count == group.members.len() => String::new(),
                0..=MOST_IN_FULL => format!(" of {}", by_module(names, false).join(" ")),
                _ => format!(" of {} and {}", names[0], counted(names.len() - 1, "more block")),
            };
            format!("{} {cause}", self.style.tint(Paint::Cyan, &format!("cause{whose}:")))
        };
        causes.into_iter().map(line).collect()
    }

    fn unknowns(self, group: &Group<'_>) -> Vec<String> {
        let place = |(path, members): (&str, Vec<&Member<'_>>)| match &members[..] {
            all if all.len() == group.members.len() => path.to_owned(),
            [only] => format!("{path} (in {})", self.review.name(only)),
            some => format!("{path} (in {})", some.len()),
        };
        let places = group.unknowns().into_iter().map(place);
        // Much of a new object is unknown, and that is no news.
        match group.likeness.action.creates() {
            true => abridged("known after apply", places.collect(), self.style),
            false => listed("known after apply", places, self.style),
        }
    }
}

/// Where nothing is lost, many addresses in one module name it once: `module.a.{b.c, d.e}`.
fn by_module(addresses: Vec<Compact>, is_loss: bool) -> Vec<String> {
    let mut items = Vec::new();
    for run in addresses.chunk_by(|a, b| a.module == b.module) {
        let start = items.len();
        if is_loss || run.len() < 4 || run[0].module.is_empty() {
            items.extend(run.iter().map(Compact::to_string));
            continue;
        }
        items.extend(run.iter().map(|it| it.resource.clone()));
        items[start].insert_str(0, &format!("{}{{", run[0].module));
        items[start + run.len() - 1].push('}');
    }
    filled(items)
}

fn has_own_remarks(group: &Group<'_>) -> bool {
    group.likeness.is_moved || group.likeness.is_imported || group.likeness.is_deposed
}

/// The plan says the last two in other places.
pub(super) fn own_remarks(member: &Member<'_>) -> Vec<String> {
    let change = member.change;
    let mut all = remarks(change);
    if change.action == Action::NoOp {
        all.extend(change.moved_from.iter().map(|source| format!("moved from {source}")));
        all.extend(change.importing.iter().map(|_| match crate::wording::public_import_id(change) {
            Some(id) => format!("imported from {}", go_quote(id)),
            None => "imported".to_owned(),
        }));
    }
    all
}

/// What is said of all members together.
pub(super) fn notes(group: &Group<'_>) -> Vec<String> {
    match (&group.members[..], group.likeness.reason.filter(|_| group.rank() == Rank::Destroyed)) {
        ([only], _) => own_remarks(only),
        _ if has_own_remarks(group) => Vec::new(),
        (_, Some(Reason::DeleteBecauseCountIndex)) => {
            vec!["because their indexes are out of range for count".into()]
        }
        (_, Some(Reason::DeleteBecauseEachKey)) => vec!["because their keys are not in for_each".into()],
        (all, _) => {
            let distinct: IndexSet<String> = all.iter().flat_map(|member| remarks(member.change)).collect();
            let more = (distinct.len() > 3).then(|| format!("and {} more of the kind", distinct.len() - 3));
            distinct.into_iter().take(3).chain(more).collect()
        }
    }
}

fn abridged(title: &str, mut items: Vec<String>, style: Style) -> Vec<String> {
    if items.len() > MOST_NAMES + 1 {
        let more = items.split_off(MOST_NAMES).len();
        put!(items[MOST_NAMES - 1], " and {more} more");
    }
    listed(title, items.into_iter(), style)
}

pub(super) fn listed(title: &str, items: impl Iterator<Item = String>, style: Style) -> Vec<String> {
    let titled = items.enumerate().map(|(at, item)| if at == 0 { format!("{title}: {item}") } else { item });
    let indented = |(at, line): (usize, String)| {
        style.paint(Paint::Dim, &if at == 0 { line } else { format!("  {line}") })
    };
    filled(titled).into_iter().enumerate().map(indented).collect()
}

pub(super) fn difference(difference: &Difference, style: Style) -> String {
    let Difference { path, before, after, forces_replacement } = difference;
    let alike = match (before, after) {
        (Side::Known(old), Side::Known(new)) => old.as_str().zip(new.as_str()).map(Alike::between),
        _ => None,
    };
    let [old, new] = [before, after].map(|it| side(it, alike));
    let (paint, symbol, values) = match (before, after) {
        (Side::Unmarked, _) => (Paint::Yellow, "~", "(the same value, now marked sensitive)".to_owned()),
        (_, Side::Unmarked) => {
            (Paint::Yellow, "~", "(the same value, no longer marked sensitive)".to_owned())
        }
        (Side::Absent, Side::Unknown) if *forces_replacement => (Paint::Yellow, "~", new),
        (Side::Absent, _) => (Paint::Green, "+", new),
        (_, Side::Absent) => (Paint::Red, "-", old),
        (Side::Secret, Side::Secret) => (Paint::Yellow, "~", new),
        _ => (Paint::Yellow, "~", format!("{old}{}{new}", style.tint(Paint::Yellow, " -> "))),
    };
    let note = style.tint(Paint::Red, if *forces_replacement { " # forces replacement" } else { "" });
    format!("{} {path} = {values}{note}", style.tint(paint, symbol))
}

/// How many characters two strings share at their start, and at their end.
#[derive(Clone, Copy)]
struct Alike(usize, usize);

impl Alike {
    fn between((old, new): (&str, &str)) -> Alike {
        let is_same = |(a, b): &(char, char)| a == b;
        let start = old.chars().zip(new.chars()).take_while(is_same).count();
        Alike(start, old.chars().rev().zip(new.chars().rev()).take_while(is_same).count())
    }
}

/// The start of a long string, or else what lies around its first difference and its last.
fn excerpt(out: &mut String, text: &str, alike: Option<Alike>) {
    const CONTEXT: usize = LONGEST_STRING / 4;
    let length = text.chars().count();
    let Alike(start, end) = alike.unwrap_or(Alike(0, length));
    let first = start.saturating_sub(CONTEXT)..length.min(start.saturating_sub(CONTEXT) + LONGEST_STRING);
    let last_end = length.min(length - end + CONTEXT);
    let last = (length - end >= first.end && last_end > first.end)
        .then(|| first.end.max(last_end.saturating_sub(LONGEST_STRING))..last_end);
    let mut windows = vec![first];
    match last {
        Some(last) if last.start == windows[0].end => windows[0].end = last.end,
        last => windows.extend(last),
    }
    for window in &windows {
        let shown: String = text.chars().skip(window.start).take(window.len()).collect();
        put!(*out, "{}{}", if window.start > 0 { "…" } else { "" }, go_quote(&shown));
    }
    out.push_str(if windows.last().is_some_and(|it| it.end < length) { "…" } else { "" });
}

fn side(side: &Side, alike: Option<Alike>) -> String {
    let mut out = String::new();
    match side {
        Side::Absent => out.push_str("null"),
        Side::Unknown => out.push_str("(known after apply)"),
        Side::Secret | Side::Unmarked => out.push_str("(sensitive value)"),
        Side::Known(value) => inline(&mut out, value, alike),
    }
    out
}

/// A value on one line, without its null and empty members.
fn inline(out: &mut String, value: &Value, alike: Option<Alike>) {
    match value.kind() {
        Kind::Null(_) => out.push_str("null"),
        Kind::Unknown(_) => out.push_str("(known after apply)"),
        Kind::Bool(value) => put!(*out, "{value}"),
        Kind::Number(number) => put!(*out, "{number}"),
        Kind::String(text) if text.chars().nth(LONGEST_STRING).is_none() => out.push_str(&go_quote(text)),
        Kind::String(text) => excerpt(out, text, alike),
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { ", " });
                inline(out, item, None);
            }
            out.push(']');
        }
        Kind::Map(fields) | Kind::Object(fields) => {
            out.push('{');
            let is_empty = |it: &Value| {
                it.is_null() || it.as_str() == Some("") || it.as_seq().is_some_and(|it| it.is_empty())
            };
            for (at, (key, member)) in fields.iter().filter(|(_, it)| !is_empty(it)).enumerate() {
                let key = if is_identifier(key) { key.to_string() } else { go_quote(key) };
                put!(*out, "{}{key} = ", if at == 0 { "" } else { ", " });
                inline(out, member, None);
            }
            out.push('}');
        }
    }
}
