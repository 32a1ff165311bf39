//! A change as a flat list of differences, which can be compared with another's and holds no secret.

use std::fmt::Write;

use terrane_syntax::is_identifier;
use terrane_value::{Kind, Marks, Path, PathStep, Value, go_quote, json};

use crate::diff::align::{Content, as_sequences, as_sets, same_content};

/// The most pairs of set elements that are tried against each other.
const MOST_PAIRS: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    /// Or null, where that cannot be told apart.
    Absent,
    /// Only an element of a set has unknowns inside.
    Known(Value),
    Unknown,
    Secret,
    /// A value that stays the same, on the side where it is not marked sensitive.
    Unmarked,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Difference {
    /// `rule[0].ports[*]`. It goes on into a string that holds JSON, or to a line of a text.
    pub path: String,
    pub before: Side,
    pub after: Side,
    pub forces_replacement: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Differences {
    pub all: Vec<Difference>,
    /// The places that become unknown, and force nothing.
    pub unknown: Vec<String>,
}

impl Side {
    fn is_empty(&self) -> bool {
        match self {
            Side::Absent => true,
            Side::Known(value) => value.is_blank(),
            Side::Unknown | Side::Secret | Side::Unmarked => false,
        }
    }
}

impl Difference {
    /// A null that became empty, or the reverse.
    pub fn is_void(&self) -> bool {
        self.before.is_empty() && self.after.is_empty() && !self.path.ends_with([']', ')'])
    }

    /// A zero value that the legacy SDK stored for an argument that was never set, and now drops.
    pub fn drops_zero(&self) -> bool {
        let is_zero = |it: &Value| it.as_bool() == Some(false) || it.as_i64() == Some(0);
        let was_zero = matches!(&self.before, Side::Known(value) if is_zero(value));
        self.after == Side::Absent && !self.forces_replacement && (self.is_void() || was_zero)
    }
}

pub(crate) struct Comparison {
    found: Differences,
    path: String,
    show_sensitive: bool,
}

/// What is left of the paths that force a replacement.
#[derive(Clone, Default)]
struct Forcing<'p>(Vec<&'p [PathStep]>);

impl<'p> Forcing<'p> {
    fn below(&self, leads_there: impl Fn(&PathStep) -> bool) -> Forcing<'p> {
        let rest = |path: &&'p [PathStep]| match path.split_first() {
            Some((first, rest)) => leads_there(first).then_some(rest),
            None => Some(*path),
        };
        Forcing(self.0.iter().filter_map(rest).collect())
    }

    /// For the inside of a set or a string, where a path cannot be followed.
    fn everywhere(&self) -> Forcing<'p> {
        Forcing(self.0.iter().take(1).map(|_| &[][..]).collect())
    }
}

impl Comparison {
    /// `name` starts every path.
    pub fn of(
        name: &str,
        [before, after]: [&Value; 2],
        forcing: &[Path],
        show_sensitive: bool,
    ) -> Differences {
        let mut comparison =
            Comparison { found: Differences::default(), path: name.to_owned(), show_sensitive };
        comparison.compare(Some(before), Some(after), &Forcing(forcing.iter().map(Path::steps).collect()));
        comparison.found
    }

    fn compare(&mut self, before: Option<&Value>, after: Option<&Value>, forcing: &Forcing<'_>) {
        let [old, new] = [before, after].map(|side| side.filter(|value| !value.is_null()));
        let is_secret = |side: Option<&Value>| !self.show_sensitive && side.is_some_and(Value::is_sensitive);
        match (old, new) {
            (None, None) if before.is_some() != after.is_some() => {
                let side = |it: Option<&Value>| {
                    it.map_or(Side::Absent, |_| Side::Known(Value::null(terrane_value::Type::Dynamic)))
                };
                self.push(side(before), side(after), forcing);
            }
            (None, None) => {}
            (Some(old), Some(new)) if old.is_identical(new) && new.is_wholly_known() => {}
            // A key or an element that is new does more than become unknown.
            (_, Some(new)) if !new.is_known() && forcing.0.is_empty() && before.is_some() => {
                self.found.unknown.push(self.path.clone())
            }
            (_, Some(new)) if !new.is_known() => self.push(Side::Absent, Side::Unknown, forcing),
            _ if is_secret(before) || is_secret(after) => self.secrets(old, new, forcing),
            _ => {
                let count = self.found.all.len();
                self.contents(old, new, forcing);
                // The same holds for one whose members are all unknown.
                if before.is_none() && self.found.all.len() == count {
                    self.push(Side::Absent, known(new), forcing);
                }
            }
        }
    }

    fn secrets(&mut self, old: Option<&Value>, new: Option<&Value>, forcing: &Forcing<'_>) {
        let is_same = old.zip(new).is_some_and(|(old, new)| new.is_wholly_known() && same_content(old, new));
        let [before, after] = [old, new].map(|side| match side {
            Some(value) if is_same && !value.is_sensitive() => Side::Unmarked,
            Some(_) => Side::Secret,
            None => Side::Absent,
        });
        if !is_same || before != after {
            self.push(before, after, forcing);
        }
    }

    fn contents(&mut self, old: Option<&Value>, new: Option<&Value>, forcing: &Forcing<'_>) {
        let all = |is: fn(&Value) -> bool| old.into_iter().chain(new).all(is);
        let is_whole = |it: &Value| {
            let is_plain =
                |child: &Value| child.ty().is_primitive() && child.is_known() && !child.is_marked();
            it.children().is_empty() || (it.as_seq().is_some() && it.children().iter().all(is_plain))
        };
        match (old, new) {
            (Some(only), None) | (None, Some(only)) if is_whole(only) => {
                self.push(known(old), known(new), forcing)
            }
            _ if all(|it| it.as_fields().is_some()) => self.members(old, new, forcing),
            _ if all(|it| matches!(it.kind(), Kind::Set(_))) => self.set(old, new, forcing),
            _ if all(|it| it.as_seq().is_some()) => self.list(old, new, forcing),
            (Some(old), Some(new)) if same_content(old, new) => {}
            (Some(old), Some(new)) if !is_whole(old) || !is_whole(new) => {
                self.contents(Some(old), None, forcing);
                self.contents(None, Some(new), forcing);
            }
            _ => {
                let count = self.found.all.len();
                if let Some((old, new)) = old.and_then(Value::as_str).zip(new.and_then(Value::as_str)) {
                    self.strings(old, new, &forcing.everywhere());
                }
                if self.found.all.len() == count {
                    self.push(known(old), known(new), forcing);
                }
            }
        }
    }

    /// All members of what is made anew are null before, so its unknowns only become unknown.
    fn members(&mut self, old: Option<&Value>, new: Option<&Value>, forcing: &Forcing<'_>) {
        let null = Value::null(terrane_value::Type::Dynamic);
        let [olds, news] = [old, new].map(|side| side.and_then(Value::as_fields));
        let removed =
            olds.into_iter().flatten().filter(|(key, _)| news.is_none_or(|it| !it.contains_key(key)));
        let is_map = new.or(old).is_some_and(|it| matches!(it.kind(), Kind::Map(_)));
        for (key, _) in news.into_iter().flatten().chain(removed) {
            let [before, after] = [olds, news].map(|side| side.map_or(Some(&null), |fields| fields.get(key)));
            if before.zip(after).is_some_and(|(a, b)| a.is_identical(b) && b.is_wholly_known()) {
                continue;
            }
            let length = self.path.len();
            let _ = match (is_map || !is_identifier(key), length) {
                (true, _) => write!(self.path, "[{}]", go_quote(key)),
                (false, 0) => write!(self.path, "{key}"),
                (false, _) => write!(self.path, ".{key}"),
            };
            self.compare(before, after, &forcing.below(|step| step.name() == Some(key)));
            self.path.truncate(length);
        }
    }

    fn inside(&mut self, step: std::fmt::Arguments<'_>, work: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        let _ = self.path.write_fmt(step);
        work(self);
        self.path.truncate(length);
    }

    /// Secrets are compared by position, since finding one elsewhere in the list would say that two are equal.
    fn list(&mut self, old: Option<&Value>, new: Option<&Value>, forcing: &Forcing<'_>) {
        let [olds, news] = [old, new].map(|side| side.map_or(&[][..], Value::children));
        let by_position =
            old.into_iter().chain(new).any(|it| it.deep_marks().is_sensitive() || !it.is_wholly_known());
        let matches = match by_position {
            true => (0..olds.len().max(news.len())).map(|at| (Some(at), Some(at))).collect(),
            false => as_sequences(olds.iter().map(Content), news.iter().map(Content), |_, _| true),
        };
        for (before, after) in matches {
            let position = after.or(before).unwrap_or_default();
            let forcing = forcing.below(|step| *step == PathStep::position(position));
            let (before, after) = (before.and_then(|at| olds.get(at)), after.and_then(|at| news.get(at)));
            self.inside(format_args!("[{position}]"), |it| it.compare(before, after, &forcing));
        }
    }

    fn set(&mut self, old: Option<&Value>, new: Option<&Value>, forcing: &Forcing<'_>) {
        let [olds, news] = [old, new].map(|side| side.map_or(&[][..], Value::children));
        let matches = as_sets(olds, news);
        let mut removed: Vec<_> =
            matches.iter().filter(|it| it.1.is_none()).filter_map(|it| olds.get(it.0?)).collect();
        let mut added: Vec<_> =
            matches.iter().filter(|it| it.0.is_none()).filter_map(|it| news.get(it.1?)).collect();
        let (forcing, can_pair) = (forcing.everywhere(), removed.len() * added.len() <= MOST_PAIRS);
        self.inside(format_args!("[*]"), |it| {
            added.retain(|&new| {
                let earlier =
                    removed.iter().position(|old| can_pair && !new.is_wholly_known() && could_stay(old, new));
                earlier.map(|at| it.compare(Some(removed.remove(at)), Some(new), &forcing)).is_none()
            });
            removed.into_iter().for_each(|old| it.push(known(Some(old)), Side::Absent, &forcing));
            added.into_iter().for_each(|new| it.push(Side::Absent, known(Some(new)), &forcing));
        });
    }

    /// Adds nothing if the strings have no structure, or differ only in its layout.
    fn strings(&mut self, old: &str, new: &str, forcing: &Forcing<'_>) {
        let document =
            |text: &str| text.starts_with(['{', '[']).then(|| json::decode_implied(text).ok()).flatten();
        if let Some((old, new)) = document(old).zip(document(new)) {
            return self.compare(Some(&old), Some(&new), forcing);
        }
        if !old.contains('\n') || !new.contains('\n') {
            return;
        }
        let [olds, news] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
        for (before, after) in as_sequences(olds.iter(), news.iter(), |_, _| true) {
            let (old, new) = (before.map(|at| olds[at]), after.map(|at| news[at]));
            let [before_side, after_side] =
                [old, new].map(|line| line.map_or(Side::Absent, |it| Side::Known(Value::string(it))));
            if old != new {
                let number = after.or(before).unwrap_or_default() + 1;
                self.inside(format_args!(" (line {number})"), |it| it.push(before_side, after_side, forcing));
            }
        }
    }

    fn push(&mut self, before: Side, after: Side, forcing: &Forcing<'_>) {
        let forces_replacement = !forcing.0.is_empty();
        self.found.all.push(Difference { path: self.path.clone(), before, after, forces_replacement });
    }
}

fn known(value: Option<&Value>) -> Side {
    match value {
        None => Side::Absent,
        Some(value) if !value.is_known() => Side::Unknown,
        Some(value) => Side::Known(value.without_marks_deep(Marks::ALL)),
    }
}

/// Whether `new` is `old` but for its unknowns.
fn could_stay(old: &Value, new: &Value) -> bool {
    let is_empty = |it: &Value| known(Some(it).filter(|it| !it.is_null())).is_empty();
    let (olds, news) = (old.children(), new.children());
    match new.is_wholly_known() {
        true => same_content(old, new) || (is_empty(old) && is_empty(new)),
        false => {
            !new.is_known()
                || (olds.len() == news.len() && olds.iter().zip(news).all(|(a, b)| could_stay(a, b)))
        }
    }
}
