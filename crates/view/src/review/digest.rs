//! Like changes as groups.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use terrane_addr::{Name, ResourceMode};
use terrane_diag::Diagnostic;
use terrane_engine::{Action, Mode, Plan, Reason, ResourceChange, RootId, attribute_name};
use terrane_value::{Path, Value};

use super::Reviewed;
use super::differences::{Comparison, Difference, Differences};
use super::secrets::{concealed, map_members};
use crate::human::change::is_shown;

pub(crate) struct Digest<'a> {
    /// What must not be overlooked comes first.
    pub groups: Vec<Group<'a>>,
    /// What changed outside: all of it in a refresh-only plan, and otherwise what the changes read.
    pub drift: Vec<Group<'a>>,
    /// The objects in which only a null became empty.
    pub folded: Vec<Member<'a>>,
}

pub(crate) struct Group<'a> {
    pub likeness: Likeness,
    /// By root and address. Never empty.
    pub members: Vec<Member<'a>>,
    /// The lists of places that become unknown, each once.
    unknowns: UnknownLists,
}

type UnknownLists = IndexSet<Vec<String>, FxBuildHasher>;

/// All that the members of a group have in common. No secret is part of it, so no grouping says that two are equal.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Likeness {
    pub action: Action,
    pub reason: Option<Reason>,
    /// One tag changes on many types, but a database is not destroyed among the rules of a firewall.
    pub resource_type: Option<(ResourceMode, Name)>,
    pub is_moved: bool,
    pub is_imported: bool,
    pub is_deposed: bool,
    pub destroys: bool,
    pub forced_by: Vec<String>,
    /// None for an object that goes.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub root: RootId,
    pub change: &'a ResourceChange,
    unknowns: usize,
}

/// The order of groups.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Destroyed,
    Replaced,
    Forgotten,
    Overwritten,
    Updated,
    Created,
    Other,
}

impl<'a> Group<'a> {
    pub fn first(&self) -> &'a ResourceChange {
        self.members[0].change
    }

    pub fn rank(&self) -> Rank {
        match self.likeness.action {
            Action::Delete => Rank::Destroyed,
            action if action.is_replace() => Rank::Replaced,
            Action::Forget => Rank::Forgotten,
            Action::Update if self.likeness.is_imported => Rank::Overwritten,
            Action::Update => Rank::Updated,
            Action::Create => Rank::Created,
            _ => Rank::Other,
        }
    }

    /// Whether both do the same to the same attributes of one type, and agree on some of the values.
    pub fn resembles(&self, other: &Group<'_>) -> bool {
        let (ours, theirs) = (&self.likeness, &other.likeness);
        let pairs = || ours.differences.iter().zip(&theirs.differences);
        (ours.action, ours.reason, &ours.resource_type, ours.is_imported)
            == (theirs.action, theirs.reason, &theirs.resource_type, theirs.is_imported)
            && (ours.differences.len(), &ours.forced_by) == (theirs.differences.len(), &theirs.forced_by)
            && pairs().all(|(a, b)| a.path == b.path)
            && pairs().any(|(a, b)| a == b)
            && pairs().any(|(a, b)| a != b)
            && self.unknowns.len() == 1
            && self.unknowns == other.unknowns
    }

    pub fn unknowns_of(&self, member: &Member<'_>) -> &[String] {
        &self.unknowns[member.unknowns]
    }

    /// Each place that becomes unknown, with the members in which it does.
    pub fn unknowns(&self) -> IndexMap<&str, Vec<&Member<'a>>, FxBuildHasher> {
        let mut places = IndexMap::<_, Vec<_>, _>::default();
        for member in &self.members {
            self.unknowns_of(member)
                .iter()
                .for_each(|place| places.entry(place.as_str()).or_default().push(member));
        }
        places
    }
}

#[derive(Default)]
struct Grouping<'a>(IndexMap<Likeness, (Vec<Member<'a>>, UnknownLists), FxBuildHasher>);

impl<'a> Grouping<'a> {
    fn add(&mut self, root: RootId, change: &'a ResourceChange, values: &[Value; 2], found: Differences) {
        let (resource, Differences { all, mut unknown }) = (&change.address.resource, found);
        let mut forced_by: Vec<_> =
            change.replace_paths.iter().map(|path| public_name(path, values)).collect();
        forced_by.sort();
        forced_by.dedup();
        unknown.sort();
        unknown.dedup();
        let likeness = Likeness {
            action: change.action,
            reason: change.reason,
            resource_type: (change.action != Action::Update)
                .then(|| (resource.mode, resource.type_name.clone())),
            is_moved: change.moved_from.is_some(),
            is_imported: change.importing.is_some(),
            is_deposed: change.deposed.is_some(),
            destroys: change.destroys(),
            forced_by,
            differences: all,
        };
        let (members, unknowns) = self.0.entry(likeness).or_default();
        members.push(Member { root, change, unknowns: unknowns.insert_full(unknown).0 });
    }

    /// The large updates come before the odd ones. Creations stay in the order of their addresses.
    fn finish(self) -> Vec<Group<'a>> {
        let mut groups: Vec<_> = self
            .0
            .into_iter()
            .map(|(likeness, (members, unknowns))| Group { likeness, members, unknowns })
            .collect();
        groups.sort_by_key(|it| {
            (it.rank(), Reverse(if it.rank() == Rank::Updated { it.members.len() } else { 0 }))
        });
        groups
    }
}

impl<'a> Digest<'a> {
    pub fn of(roots: &[Reviewed<'a>], show_sensitive: bool) -> Result<Self, Diagnostic> {
        let (mut groups, mut drift, mut folded) = (Grouping::default(), Grouping::default(), Vec::new());
        for (position, Reviewed { plan, schemas, .. }) in roots.iter().enumerate() {
            let (root, plan): (_, &'a Plan) = (RootId::new(position), plan);
            for change in plan.changes.iter().filter(|it| is_shown(it)) {
                let values = concealed(change, &schemas.of_change(change)?.block);
                groups.add(root, change, &values, compare(change, &values, show_sensitive));
            }
            for (change, read) in relevant_drift(plan) {
                let mut values = concealed(change, &schemas.of_change(change)?.block);
                values[1] = only(&values, &read);
                let mut found = compare(change, &values, show_sensitive);
                found.all.retain(|difference| !difference.is_void());
                if change.action != Action::Update || change.moved_from.is_some() || !found.all.is_empty() {
                    drift.add(root, change, &values, found);
                } else if plan.mode == Mode::RefreshOnly {
                    folded.push(Member { root, change, unknowns: 0 });
                }
            }
        }
        Ok(Digest { groups: groups.finish(), drift: drift.finish(), folded })
    }
}

fn compare(change: &ResourceChange, [before, after]: &[Value; 2], show_sensitive: bool) -> Differences {
    match change.action {
        Action::Delete | Action::Forget => Differences::default(),
        _ => Comparison::of("", [before, after], &change.replace_paths, show_sensitive),
    }
}

/// The drift that is worth showing, each with the paths that are read of it.
fn relevant_drift(plan: &Plan) -> Vec<(&ResourceChange, Vec<Path>)> {
    if plan.mode == Mode::RefreshOnly {
        return plan.drift.iter().map(|drift| (drift, vec![Path::new()])).collect();
    }
    let mut read = FxHashMap::<_, Vec<_>>::default();
    for attribute in plan.relevant_attributes.iter().filter(|_| !plan.drift.is_empty() && plan.has_changes())
    {
        read.entry(&attribute.resource).or_default().push(attribute.path.clone());
    }
    plan.drift.iter().filter_map(|drift| Some((drift, read.get(&drift.address)?.clone()))).collect()
}

/// The value after, in which only the attributes that `paths` lead into have changed.
fn only([before, after]: &[Value; 2], paths: &[Path]) -> Value {
    let is_read = |name: &str| paths.iter().any(|path| path.first().is_none_or(|it| it.name() == Some(name)));
    map_members(after, |name, new| before.get(name).filter(|_| !is_read(name)).unwrap_or(new).clone())
}

/// A path as far as it stays outside secrets, whose keys are secret too, and outside sets.
fn public_name(path: &Path, values: &[Value; 2]) -> String {
    let is_closed = |length: &usize| {
        let outer: Path = path[..*length].to_vec().into();
        let mut found = values.iter().filter_map(|value| outer.get(value));
        found.any(|it| it.is_marked() || matches!(it.kind(), terrane_value::Kind::Set(_)))
    };
    attribute_name(&path[..(1..path.len()).find(is_closed).unwrap_or(path.len())].to_vec().into())
}
