//! Telling twins apart. Each rule gives both sides signatures, and pairs those that are unique on both.
//! None looks at the order of anything.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance};
use terrane_engine::{ResourceChange, Survey};

use crate::dependencies::DependencyGraph;
use crate::fits::Grade;
use crate::groups::{grouped, unique_pairs};
use crate::ids::{DestinationClass, GroupId, ObjectId, SourceClass};
use crate::inventory::{Inventory, declared, find};
use crate::rivals::RivalGroup;
use crate::scopes::{Scope, scopes};
use crate::{Evidence, Location, RootId};

pub(crate) type Matching = FxHashMap<ObjectId, (Location, Evidence)>;

pub(crate) struct TieBreaker<'r, 'b, 'a, 's> {
    inventory: &'r Inventory<'b, 'a>,
    surveys: &'s [Survey],
    groups: &'r [RivalGroup<'s>],
    pub matching: Matching,
    taken: FxHashSet<Location>,
    /// The group and the class of each member.
    sources: FxHashMap<ObjectId, (GroupId, SourceClass)>,
    destinations: FxHashMap<Location, (GroupId, DestinationClass)>,
}

/// The members of a group of rivals that are not matched yet.
#[derive(Clone)]
pub(crate) struct Tie {
    pub group: GroupId,
    pub sources: Vec<ObjectId>,
    pub destinations: Vec<Location>,
}

impl<'r, 'b, 'a, 's> TieBreaker<'r, 'b, 'a, 's> {
    /// Adds the pairs that have no rival to those that are known.
    pub fn new(
        inventory: &'r Inventory<'b, 'a>,
        surveys: &'s [Survey],
        groups: &'r [RivalGroup<'s>],
        matching: Matching,
    ) -> Self {
        let (taken, sources, destinations) = Default::default();
        let mut breaker = TieBreaker { inventory, surveys, groups, matching, taken, sources, destinations };
        for (id, group) in GroupId::enumerate(groups) {
            breaker.sources.extend(group.sources.iter().map(|&(object, class)| (object, (id, class))));
            breaker.destinations.extend(
                group.destinations.iter().map(|(instance, class)| (instance.location(), (id, *class))),
            );
            if let ([(object, _)], [(instance, _)]) = (&group.sources[..], &group.destinations[..]) {
                let evidence =
                    if group.grade == Grade::Named { Evidence::RealName } else { Evidence::Values };
                breaker.accept(*object, instance.location(), evidence);
            }
        }
        breaker
    }

    fn fits(&self, object: ObjectId, to: &Location, evidence: Evidence) -> bool {
        // An object whose address is still declared may only be being replaced, whatever its twin is called.
        let surveyed = self.inventory.objects[object].surveyed;
        let is_by_name =
            matches!(evidence, Evidence::Module | Evidence::Name | Evidence::Keys | Evidence::Provider);
        if is_by_name && surveyed.config.is_some() && !surveyed.is_implied_move {
            return false;
        }
        match (self.sources.get(&object), self.destinations.get(to)) {
            (Some(&(group, source)), Some(&(other, destination))) => {
                group == other
                    && self.groups[group].fitting.contains(&(source, destination))
                    && *to != *self.home(object)
            }
            _ => false,
        }
    }

    pub fn accept(&mut self, object: ObjectId, to: Location, evidence: Evidence) {
        if self.fits(object, &to, evidence) {
            self.insert(object, to, evidence);
        }
    }

    /// Matches a pair that need not be in any group, if both are still free.
    pub fn insert(&mut self, object: ObjectId, to: Location, evidence: Evidence) {
        if !self.matching.contains_key(&object) && self.taken.insert(to.clone()) {
            self.matching.insert(object, (to, evidence));
        }
    }

    /// Whether the firm fits can do without both: each has none, or more twins than the other side has room for.
    pub fn is_spare(&self, object: ObjectId, to: &Location) -> bool {
        let surplus =
            |group: GroupId| self.groups[group].sources.len().cmp(&self.groups[group].destinations.len());
        self.sources.get(&object).is_none_or(|(group, _)| surplus(*group).is_gt())
            && self.destinations.get(to).is_none_or(|(group, _)| surplus(*group).is_lt())
    }

    fn home(&self, object: ObjectId) -> &'r Location {
        &self.inventory.objects[object].home
    }

    pub fn ties(&self) -> Vec<Tie> {
        let all = GroupId::enumerate(self.groups).filter_map(|(id, group)| {
            let sources: Vec<_> =
                group.sources.iter().map(|it| it.0).filter(|it| !self.matching.contains_key(it)).collect();
            sources.first()?;
            let destinations =
                group.destinations.iter().map(|it| it.0.location()).filter(|it| !self.taken.contains(it));
            Some(Tie { group: id, sources, destinations: destinations.collect() })
        });
        all.filter(|tie| !tie.destinations.is_empty()).collect()
    }

    /// A module whose whole content turns up under one other name, each member with its name and key.
    pub fn by_whole_modules(&mut self, decided: &Matching) {
        if self.ties().is_empty() {
            return;
        }
        let objects = self.inventory.all();
        let old = objects.map(|(id, object)| {
            let at = decided.get(&id).map_or(&object.home, |(to, _)| to);
            (at.root, &at.address, self.sources.get(&id).map(|it| it.0))
        });
        let new = declared(self.surveys).map(|instance| {
            (
                instance.root,
                &instance.surveyed.change.address,
                self.destinations.get(&instance.location()).map(|it| it.0),
            )
        });
        for ((root, from), (to_root, to)) in
            unique_pairs(contents(old, Scope::is_module), contents(new, Scope::is_module))
        {
            let groups = || from.1.iter().filter_map(|(_, group)| Some(&self.groups[(*group)?]));
            // Names alone decide only where no twin is left over, and one name in common decides nothing.
            let is_anchored = groups().any(|it| (it.sources.len(), it.destinations.len()) == (1, 1));
            if from.1.len() > 1
                && (is_anchored || groups().all(|it| it.sources.len() == it.destinations.len()))
            {
                self.accept_scope((root, &from), (to_root, &to.0), Evidence::Module);
            }
        }
    }

    fn accept_scope(
        &mut self,
        (root, (from, members)): (RootId, &Contents<'_>),
        (to_root, to): (RootId, &Scope),
        evidence: Evidence,
    ) {
        // An index is only a position, so it does not say which of several twins is the one that is left over.
        let groups = self.groups;
        let is_balanced = |group: GroupId| groups[group].sources.len() == groups[group].destinations.len();
        for (within, _) in
            members.iter().filter(|(it, group)| !it.is_counted_call() || group.is_none_or(is_balanced))
        {
            let object =
                from.join(within).and_then(|address| self.inventory.object_at(Location { root, address }));
            if let (Some(object), Some(address)) = (object, to.join(within)) {
                self.accept(object, Location { root: to_root, address }, evidence);
            }
        }
    }

    /// The rules that come after the values in referrers, for the groups that `may_decide` admits.
    pub fn by_circumstance(&mut self, may_decide: impl Fn(&Tie) -> bool) {
        let rules: [fn(&mut Self, &[Tie]); 6] = [
            Self::by_providers,
            Self::by_dependencies,
            Self::by_names,
            Self::by_whole_resources,
            Self::by_keys,
            Self::by_elimination,
        ];
        for rule in rules {
            let ties: Vec<Tie> = self.ties().into_iter().filter(&may_decide).collect();
            if ties.is_empty() {
                return;
            }
            rule(self, &ties);
        }
    }

    fn by_signature<K: Hash + Eq>(
        &mut self,
        ties: &[Tie],
        evidence: Evidence,
        of_source: impl Fn(&Tie, ObjectId) -> Vec<K>,
        of_destination: impl Fn(&Location) -> Option<K>,
    ) {
        for tie in ties {
            let sources =
                tie.sources.iter().flat_map(|&it| of_source(tie, it).into_iter().map(move |key| (it, key)));
            let destinations = tie.destinations.iter().filter_map(|it| Some((it, of_destination(it)?)));
            for claims in grouped(unique_pairs(sources, destinations), |(object, _)| *object) {
                if let [(object, to)] = claims[..] {
                    self.accept(object, to.clone(), evidence);
                }
            }
        }
    }

    /// The same provider configuration, where twins have several that are alike; first alone, then with the key.
    fn by_providers(&mut self, ties: &[Tie]) {
        let (inventory, surveys) = (self.inventory, self.surveys);
        let of_source = |object: ObjectId| &inventory.objects[object].surveyed.change;
        let of_destination = |to: &Location| Some(&find(&surveys[to.root], &to.address)?.change);
        let is_mixed = |tie: &&Tie| {
            tie.sources.iter().any(|&it| of_source(it).provider != of_source(tie.sources[0]).provider)
        };
        let ties: Vec<Tie> = ties.iter().filter(is_mixed).cloned().collect();
        for with_key in [false, true] {
            let signature = |it: &'_ ResourceChange| {
                let key = Some(&it.address.key).filter(|key| with_key && matches!(key, InstanceKey::Str(_)));
                (it.provider.clone(), key.cloned())
            };
            self.by_signature(
                &ties,
                Evidence::Provider,
                |_, object| vec![signature(of_source(object))],
                |to| of_destination(to).map(signature),
            );
        }
    }

    /// The resources before and after a twin, as far as they are the same ones on both sides.
    fn by_dependencies(&mut self, ties: &[Tie]) {
        // An object is no fixed point if it may move, or if another may move to its address.
        let is_contested =
            |object| self.sources.contains_key(&object) || self.destinations.contains_key(self.home(object));
        let graph = DependencyGraph::new(self.inventory, self.surveys, &self.matching, is_contested);
        let inventory = self.inventory;
        let ties: Vec<Tie> = ties.iter().filter(|it| graph.speaks_of(inventory, it)).cloned().collect();
        let of_source = |_: &Tie, object| graph.of_source(inventory, object).into_iter().collect();
        self.by_signature(&ties, Evidence::Dependencies, of_source, |to| graph.of_destination(inventory, to));
    }

    /// The same name in a module instance to which other objects have moved with their names.
    fn by_names(&mut self, ties: &[Tie]) {
        let mut went_to =
            FxHashMap::<(RootId, &ModuleInstance), FxHashSet<(RootId, ModuleInstance)>>::default();
        for (&object, (to, _)) in &self.matching {
            let home = self.home(object);
            if home.address.resource == to.address.resource {
                went_to
                    .entry((home.root, &home.address.module))
                    .or_default()
                    .insert((to.root, to.address.module.clone()));
            }
        }
        let inventory = self.inventory;
        let of_source = |_: &Tie, object: ObjectId| {
            let Location { root, address } = &inventory.objects[object].home;
            let modules = went_to.get(&(*root, &address.module)).into_iter().flatten().cloned();
            let there = |(root, module)| Location {
                root,
                address: address.resource.absolute(&module).instance(address.key.clone()),
            };
            modules.map(there).collect()
        };
        self.by_signature(ties, Evidence::Name, of_source, |to| Some(to.clone()));
    }

    /// A resource of twins that turns up under a new name with exactly the same keys, if no twin is left over.
    fn by_whole_resources(&mut self, ties: &[Tie]) {
        let inventory = self.inventory;
        for tie in ties.iter().filter(|it| it.sources.len() == it.destinations.len()) {
            let homes = tie
                .sources
                .iter()
                .map(|&it| &inventory.objects[it])
                .map(|it| (it.home.root, it.written_address(), Some(GroupId(0))));
            let targets = tie.destinations.iter().map(|it| (it.root, &it.address, Some(GroupId(0))));
            // A twin that has kept the name of its resource is a rival, whatever its key.
            let name = |(root, address, _): (RootId, &AbsResourceInstance, _)| {
                (root, Scope::Resource(address.abs_resource()))
            };
            let old_names: FxHashSet<_> = homes.clone().map(name).collect();
            let new_names: FxHashSet<_> = targets.clone().map(name).collect();
            let is_resource = |scope: &Scope| matches!(scope, Scope::Resource(_));
            for ((root, from), (to_root, to)) in
                unique_pairs(contents(homes, is_resource), contents(targets, is_resource))
            {
                let is_new = !old_names.contains(&(to_root, to.0.clone()))
                    && !new_names.contains(&(root, from.0.clone()));
                if is_new && from.1.len() > 1 {
                    self.accept_scope((root, &from), (to_root, &to.0), Evidence::Keys);
                }
            }
        }
    }

    /// A `for_each` key is a name that its author chose. An index is only a position.
    fn by_keys(&mut self, ties: &[Tie]) {
        let key = |location: &Location| {
            matches!(location.address.key, InstanceKey::Str(_)).then(|| location.address.key.clone())
        };
        let inventory = self.inventory;
        self.by_signature(
            ties,
            Evidence::Keys,
            |_, object| key(&inventory.objects[object].home).into_iter().collect(),
            key,
        );
    }

    fn by_elimination(&mut self, ties: &[Tie]) {
        for tie in ties {
            if let ([object], [to]) = (&tie.sources[..], &tie.destinations[..])
                && self.groups[tie.group].grade <= Grade::Equivalent
            {
                self.accept(*object, to.clone(), Evidence::Elimination);
            }
        }
    }
}

type Contents<'a> = (Scope, Fingerprint<'a>);
type Fingerprint<'a> = Vec<(crate::scopes::Within<'a>, Option<GroupId>)>;

/// Each chosen scope with its members, and what they and their groups look like from inside it.
fn contents<'a>(
    members: impl Iterator<Item = (RootId, &'a AbsResourceInstance, Option<GroupId>)>,
    is_chosen: impl Fn(&Scope) -> bool,
) -> Vec<((RootId, Contents<'a>), Fingerprint<'a>)> {
    let mut all = std::collections::BTreeMap::<(RootId, Scope), Fingerprint<'a>>::new();
    for (root, address, group) in members {
        for (scope, within) in scopes(address).filter(|(scope, _)| is_chosen(scope)) {
            all.entry((root, scope)).or_default().push((within, group));
        }
    }
    let described = all.into_iter().filter(|(_, members)| members.iter().any(|(_, group)| group.is_some()));
    described
        .map(|((root, scope), mut members)| {
            members.sort();
            ((root, (scope, members.clone())), members)
        })
        .collect()
}
