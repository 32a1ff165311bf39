//! Deciding which element before is which element after.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp};
use terrane_value::{Kind, Value};

/// Positions before and after. An element that is added or removed has only one.
pub(crate) type Match = (Option<usize>, Option<usize>);

/// The largest table for the exact alignment, which breaks ties as the reference does.
const MAX_TABLE: usize = 1 << 22;

/// Equality as the values' JSON would have it: without types and marks.
pub(crate) fn same_content(a: &Value, b: &Value) -> bool {
    let same_children = || {
        a.children().len() == b.children().len()
            && a.children().iter().zip(b.children()).all(|(a, b)| same_content(a, b))
    };
    match (a.kind(), b.kind()) {
        (Kind::Null(_), Kind::Null(_)) => true,
        (Kind::Bool(a), Kind::Bool(b)) => a == b,
        (Kind::Number(a), Kind::Number(b)) => a == b,
        (Kind::String(a), Kind::String(b)) => a == b,
        (Kind::Unknown(_), Kind::Unknown(_)) => true,
        _ => match (a.as_fields(), b.as_fields()) {
            (Some(a), Some(b)) => a.keys().eq(b.keys()) && same_children(),
            _ => a.as_seq().is_some() && b.as_seq().is_some() && same_children(),
        },
    }
}

pub(crate) struct Content<'a>(pub &'a Value);

impl PartialEq for Content<'_> {
    fn eq(&self, other: &Self) -> bool {
        same_content(self.0, other.0)
    }
}

impl Eq for Content<'_> {}

impl Hash for Content<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0.kind() {
            Kind::Bool(value) => value.hash(state),
            Kind::Number(number) => number.hash(state),
            Kind::String(text) => text.hash(state),
            Kind::Map(fields) | Kind::Object(fields) => fields.keys().for_each(|key| key.hash(state)),
            _ => state.write_usize(self.0.children().len()),
        }
        self.0.children().iter().for_each(|child| Content(child).hash(state));
    }
}

/// Numbers the elements of both sides so that equal ones get the same number.
fn numbered<T: Hash + Eq>(
    before: impl Iterator<Item = T>,
    after: impl Iterator<Item = T>,
) -> [Vec<usize>; 2] {
    let mut numbers = FxHashMap::default();
    let mut number = |element| {
        let next = numbers.len();
        *numbers.entry(element).or_insert(next)
    };
    [before.map(&mut number).collect(), after.map(&mut number).collect()]
}

pub(super) fn by_position(before: usize, after: usize) -> impl Iterator<Item = Match> {
    (0..before.max(after)).map(|position| (Some(position), Some(position)))
}

/// The elements before, each with its equal if it has one, and then the new ones.
pub(crate) fn as_sets(before: &[Value], after: &[Value]) -> Vec<Match> {
    let mut unmatched = FxHashMap::<_, VecDeque<usize>>::default();
    for (position, element) in after.iter().enumerate() {
        unmatched.entry(Content(element)).or_default().push_back(position);
    }
    let mut partner = |element| unmatched.get_mut(&Content(element)).and_then(VecDeque::pop_front);
    let mut matches: Vec<Match> = before.iter().enumerate().map(|(at, it)| (Some(at), partner(it))).collect();
    let mut added: Vec<usize> = unmatched.into_values().flatten().collect();
    added.sort_unstable();
    matches.extend(added.into_iter().map(|position| (None, Some(position))));
    matches
}

/// Keeps a longest common subsequence. Between its elements, a removed and an added one are shown as one
/// change if `comparable` says so of their positions.
pub(crate) fn as_sequences<T: Hash + Eq>(
    before: impl Iterator<Item = T>,
    after: impl Iterator<Item = T>,
    comparable: impl Fn(usize, usize) -> bool,
) -> Vec<Match> {
    let [before, after] = numbered(before, after);
    let mut matches = Vec::with_capacity(before.len().max(after.len()));
    let (mut old, mut new) = (0, 0);
    for anchor in common_subsequence(&before, &after).into_iter().map(Some).chain([None]) {
        let precedes = |side: &[usize], at: usize| at < side.len() && Some(side[at]) != anchor;
        while precedes(&before, old) {
            let paired = precedes(&after, new) && comparable(old, new);
            matches.push((Some(old), paired.then_some(new)));
            (old, new) = (old + 1, new + usize::from(paired));
        }
        while precedes(&after, new) {
            matches.push((None, Some(new)));
            new += 1;
        }
        if anchor.is_some() {
            matches.push((Some(old), Some(new)));
            (old, new) = (old + 1, new + 1);
        }
    }
    matches
}

fn common_subsequence(before: &[usize], after: &[usize]) -> Vec<usize> {
    let shared = before.iter().rev().zip(after.iter().rev()).take_while(|(a, b)| a == b).count();
    let ((before, tail), after) = (before.split_at(before.len() - shared), &after[..after.len() - shared]);
    let fits = before.len().saturating_mul(after.len()) <= MAX_TABLE;
    let mut common = if fits { by_table(before, after) } else { by_unique_elements(before, after) };
    common.extend(tail);
    common
}

fn by_table(before: &[usize], after: &[usize]) -> Vec<usize> {
    let width = after.len() + 1;
    let mut lengths = vec![0u32; (before.len() + 1) * width];
    for (x, old) in before.iter().enumerate() {
        for (y, new) in after.iter().enumerate() {
            let cell = (x + 1) * width + y + 1;
            lengths[cell] = if old == new {
                lengths[cell - width - 1] + 1
            } else {
                lengths[cell - width].max(lengths[cell - 1])
            };
        }
    }
    let mut common = Vec::new();
    let (mut x, mut y) = (before.len(), after.len());
    while x > 0 && y > 0 {
        if before[x - 1] == after[y - 1] {
            common.push(before[x - 1]);
            (x, y) = (x - 1, y - 1);
        } else if lengths[(x - 1) * width + y] > lengths[x * width + y - 1] {
            x -= 1;
        } else {
            y -= 1;
        }
    }
    common.reverse();
    common
}

/// For long sequences. Elements that only one side has are dropped first, so a full rewrite is cheap too.
fn by_unique_elements(before: &[usize], after: &[usize]) -> Vec<usize> {
    let shared = |side: &[usize], other: &[usize]| {
        let other: rustc_hash::FxHashSet<_> = other.iter().collect();
        side.iter().copied().filter(|element| other.contains(element)).collect::<Vec<_>>()
    };
    let (before, after) = (shared(before, after), shared(after, before));
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(2);
    let operations =
        similar::capture_diff_slices_deadline(Algorithm::Patience, &before, &after, Some(deadline));
    let kept = operations.iter().filter(|operation| matches!(operation, DiffOp::Equal { .. }));
    kept.flat_map(|operation| &before[operation.old_range()]).copied().collect()
}
