//! Objects that keep their resource name and key, while the module or the root around them changes.
//!
//! That vouches for a pair which needs an edit, and beats an exact fit under another name. But every public
//! module calls its resource `this`, so it does not outweigh a new real name.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance};

use crate::comparison::Comparer;
use crate::groups::unique_pairs;
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Inventory};
use crate::names::Role;
use crate::scopes::suffixes;
use crate::ties::Matching;
use crate::{Evidence, Location, RootId};

/// Resource names that say nothing without the name of their module.
const GENERIC_NAMES: [&str; 4] = ["this", "main", "default", "self"];

/// The outermost module instances in which two addresses differ.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ModuleMove {
    pub from: (RootId, ModuleInstance),
    pub to: (RootId, ModuleInstance),
}

impl ModuleMove {
    /// `None` unless the resource keeps its name and changes its module or root.
    pub fn of(from: &Location, to: &Location) -> Option<ModuleMove> {
        let (old, new) = (&from.address.module, &to.address.module);
        if from.address.resource != to.address.resource || (from.root, old) == (to.root, new) {
            return None;
        }
        let common =
            old.steps().iter().rev().zip(new.steps().iter().rev()).take_while(|(a, b)| a == b).count();
        let outer = |module: &ModuleInstance| module.ancestor(module.steps().len() - common);
        Some(ModuleMove { from: (from.root, outer(old)), to: (to.root, outer(new)) })
    }

    /// Where it takes an address inside its source.
    pub fn carry(&self, address: &AbsResourceInstance) -> Location {
        let module = self.to.1.join(&address.module.steps()[self.from.1.steps().len()..]);
        Location { root: self.to.0, address: AbsResourceInstance { module, ..address.clone() } }
    }

    /// Whether one module is gone and another stands in its place, which may just as well be a stranger.
    pub fn replaces_module(&self, inventory: &Inventory<'_, '_>) -> bool {
        let (root, old) = &self.from;
        !old.is_root() && !self.to.1.is_root() && inventory.first[*root].modules.binary_search(old).is_err()
    }
}

/// The matched pairs that keep their names, by the move of their module.
pub(crate) struct Companions<'m>(FxHashMap<ModuleMove, Vec<(ObjectId, &'m Location)>>);

impl<'m> Companions<'m> {
    pub fn new(inventory: &Inventory<'_, '_>, matching: &'m Matching) -> Self {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (&object, (to, _)) in matching {
            if let Some(module) = ModuleMove::of(&inventory.objects[object].home, to) {
                all.entry(module).or_default().push((object, to));
            }
        }
        Companions(all)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ModuleMove, &[(ObjectId, &'m Location)])> {
        self.0.iter().map(|(module, pairs)| (module, &pairs[..]))
    }

    /// Whether a member keeps its real name, which shows that the module is the same one.
    pub fn is_anchored(&self, comparer: &Comparer<'_, '_, '_>, module: &ModuleMove) -> bool {
        self.0
            .get(module)
            .into_iter()
            .flatten()
            .any(|(object, to)| comparer.independent_naming(*object, to).is_same())
    }
}

#[derive(Clone)]
pub(crate) struct Namesake<'s> {
    pub object: ObjectId,
    pub instance: DeclaredInstance<'s>,
    pub module: ModuleMove,
    /// Whether its author chose what the two addresses have in common.
    pub is_specific: bool,
}

/// The pairs whose addresses end alike, where no other address ends so.
pub(crate) fn by_address<'s>(
    inventory: &Inventory<'_, '_>,
    sources: &[ObjectId],
    destinations: &[DeclaredInstance<'s>],
) -> Vec<Namesake<'s>> {
    let resource = |instance: &DeclaredInstance<'s>| &instance.surveyed.change.address.resource;
    let wanted: FxHashSet<_> = destinations.iter().map(resource).collect();
    // An object whose address is still declared may only be being replaced.
    let sources = sources.iter().map(|&it| (it, &inventory.objects[it]));
    let sources: Vec<_> = sources
        .filter(|(_, it)| it.surveyed.config.is_none() && wanted.contains(&it.home.address.resource))
        .collect();
    if sources.is_empty() {
        return Vec::new();
    }
    let old = sources.iter().flat_map(|&(object, it)| {
        let kind = inventory.kind(object);
        suffixes(&it.home.address).map(move |suffix| ((object, suffix.clone()), (kind.clone(), suffix)))
    });
    let new = destinations.iter().flat_map(|&instance| {
        let kind = instance.kind(inventory);
        suffixes(&instance.surveyed.change.address).map(move |suffix| (instance, (kind.clone(), suffix)))
    });
    let mut pairs = unique_pairs(old, new);
    pairs.sort_by_key(|((_, suffix), _)| Reverse(suffix.length()));
    let (mut objects, mut locations) = (FxHashSet::default(), FxHashSet::default());
    let longest = pairs.into_iter().filter_map(|((object, suffix), instance)| {
        let (home, to) = (&inventory.objects[object].home, instance.location());
        let module =
            ModuleMove::of(home, &to).filter(|_| !objects.contains(&object) && locations.insert(to))?;
        objects.insert(object);
        let is_specific = suffix.has_chosen_name() || !GENERIC_NAMES.contains(&&*home.address.resource.name);
        Some(Namesake { object, instance, module, is_specific })
    });
    longest.collect()
}

/// The pairs that follow their neighbours into another module.
fn by_neighbours<'s>(
    inventory: &Inventory<'_, '_>,
    companions: &Companions<'_>,
    sources: &[ObjectId],
    destinations: &[DeclaredInstance<'s>],
) -> Vec<Namesake<'s>> {
    let mut by_source = FxHashMap::<_, Vec<&ModuleMove>>::default();
    companions.iter().for_each(|(module, _)| by_source.entry(&module.from).or_default().push(module));
    let claims =
        sources.iter().filter(|&&it| inventory.objects[it].surveyed.config.is_none()).filter_map(|&object| {
            let Location { root, address } = &inventory.objects[object].home;
            let mut around = (0..=address.module.steps().len()).rev();
            match around.find_map(|depth| by_source.get(&(*root, address.module.ancestor(depth))))?[..] {
                [module] => Some(((object, module), module.carry(address))),
                _ => None,
            }
        });
    let pairs = unique_pairs(claims, destinations.iter().map(|&it| (it, it.location())));
    let namesake = |((object, module), instance): ((_, &ModuleMove), _)| Namesake {
        object,
        instance,
        module: module.clone(),
        is_specific: true,
    };
    pairs.into_iter().map(namesake).collect()
}

/// What names say about objects and addresses for which no exact fit competes.
#[derive(Default)]
pub(crate) struct Verdicts {
    pub vouched: Vec<(ObjectId, Location, Evidence)>,
    /// They fit, but are called something else in the real world.
    pub doubted: Vec<(ObjectId, Location)>,
}

pub(crate) fn vouch(
    comparer: &Comparer<'_, '_, '_>,
    matching: &Matching,
    by_address: &[Namesake<'_>],
    sources: &[ObjectId],
    destinations: &[DeclaredInstance<'_>],
) -> Verdicts {
    let (inventory, mut verdicts) = (comparer.inventory, Verdicts::default());
    if sources.is_empty() || destinations.is_empty() {
        return verdicts;
    }
    let companions = Companions::new(inventory, matching);
    let mut objects: FxHashSet<ObjectId> = sources.iter().copied().collect();
    let mut locations: FxHashSet<Location> = destinations.iter().map(|it| it.location()).collect();
    let mut anchored = FxHashMap::default();
    for namesake in by_neighbours(inventory, &companions, sources, destinations).iter().chain(by_address) {
        let (Namesake { object, instance, module, is_specific }, to) =
            (namesake, namesake.instance.location());
        if !objects.contains(object) || !locations.contains(&to) || comparer.fit(*object, *instance).is_none()
        {
            continue;
        }
        objects.remove(object);
        locations.remove(&to);
        let has_company = companions.0.contains_key(module);
        let mut is_anchored =
            || *anchored.entry(module.clone()).or_insert_with(|| companions.is_anchored(comparer, module));
        let is_vouched = match comparer.naming(*object, *instance).changed() {
            _ if is_switched_off(inventory, *object) => false,
            None => true,
            // A user who is renamed in place keeps the keys of the last one.
            Some(Role::Id) => false,
            Some(Role::Name | Role::Trigger) => is_anchored(),
            Some(_) => has_company || (*is_specific && !module.replaces_module(inventory)),
        };
        match is_vouched {
            true => verdicts.vouched.push((
                *object,
                to,
                if has_company { Evidence::Module } else { Evidence::Name },
            )),
            false => verdicts.doubted.push((*object, to)),
        }
    }
    verdicts
}

/// Whether its block is still there, with `count = 0` or the like. Then no code has moved, and a like instance
/// in another call of the module is just another instance.
fn is_switched_off(inventory: &Inventory<'_, '_>, object: ObjectId) -> bool {
    let Location { root, address } = &inventory.objects[object].home;
    !matches!(address.key, InstanceKey::Str(_))
        && (address.module.is_root() || inventory.first[*root].modules.binary_search(&address.module).is_ok())
        && inventory.roots[*root].context.config.resource(&address.config()).is_some()
}

/// The namesakes that need an edit, and win against the exact fits that `rivals` lists for either of the two.
pub(crate) fn uncrossed<'n, 's>(
    comparer: &Comparer<'_, '_, '_>,
    namesakes: &'n [Namesake<'s>],
    rivals: impl Fn(&Namesake<'s>) -> Vec<(ObjectId, DeclaredInstance<'s>)>,
) -> Vec<&'n Namesake<'s>> {
    let mut sizes = FxHashMap::<&ModuleMove, usize>::default();
    namesakes.iter().for_each(|it| *sizes.entry(&it.module).or_default() += 1);
    let prevails = |&(object, instance): &(ObjectId, DeclaredInstance<'_>)| {
        let (from, to) =
            (&comparer.inventory.objects[object].home.address, &instance.surveyed.change.address);
        // An index is only a position, and no name.
        let is_shift = from.resource == to.resource
            && matches!((&from.key, &to.key), (InstanceKey::Int(old), InstanceKey::Int(new)) if old != new);
        is_shift || comparer.naming(object, instance).is_same()
    };
    let wins = |it: &&Namesake<'s>| {
        let rivals = if it.is_specific || sizes[&it.module] > 1 { rivals(it) } else { Vec::new() };
        !rivals.is_empty()
            && !is_switched_off(comparer.inventory, it.object)
            && comparer.fit(it.object, it.instance).is_some()
            && comparer.naming(it.object, it.instance).changed().is_none()
            && !rivals.iter().any(prevails)
    };
    namesakes.iter().filter(wins).collect()
}
