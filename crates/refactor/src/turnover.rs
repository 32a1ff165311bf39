//! One tenant leaves and another comes. The old password fits the new key exactly, and only the siblings under
//! that key, or in that module, say what it is for.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance};
use terrane_value::{Str, Value};

use crate::comparison::Comparer;
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Placement, Unsettled};
use crate::leaves::for_each_leaf;
use crate::names::{Naming, Role};
use crate::namesakes::{Companions, ModuleMove};
use crate::ties::Matching;
use crate::{Evidence, Location, RootId};

/// How many instances under the new key one sibling is compared with.
const MOST_COUNTERPARTS: usize = 8;

/// The pairs of `matching` that are not to be written, because their siblings belong to someone else.
pub(crate) fn withheld(
    comparer: &Comparer<'_, '_, '_>,
    unsettled: &Unsettled<'_>,
    matching: &Matching,
) -> Placement {
    // A pair that only its address vouches for has yet to show that it is the same object.
    let proved = matching.iter().filter(|(_, (_, it))| !matches!(it, Evidence::Module | Evidence::Name));
    let (objects, locations): (FxHashSet<&ObjectId>, FxHashSet<&Location>) =
        proved.map(|(it, (to, _))| (it, to)).unzip();
    let siblings = Siblings {
        comparer,
        leaving: unsettled.sources.iter().copied().filter(|it| !objects.contains(it)).collect(),
        coming: unsettled
            .destinations
            .iter()
            .copied()
            .filter(|it| !locations.contains(&it.location()))
            .collect(),
    };
    if siblings.leaving.is_empty() || siblings.coming.is_empty() {
        return Placement::default();
    }
    let doubted = siblings.under_other_keys(matching).into_iter().chain(siblings.in_other_modules(matching));
    let nameless = doubted.filter(|(object, to)| !comparer.independent_naming(*object, to).is_same());
    nameless.map(|(object, to)| (object, to.clone())).collect()
}

struct Siblings<'t, 's> {
    comparer: &'t Comparer<'t, 't, 't>,
    leaving: Vec<ObjectId>,
    coming: Vec<DeclaredInstance<'s>>,
}

impl Siblings<'_, '_> {
    fn home(&self, object: ObjectId) -> &Location {
        &self.comparer.inventory.objects[object].home
    }

    fn under_other_keys<'m>(&self, matching: &'m Matching) -> Vec<(ObjectId, &'m Location)> {
        let mut by_change = FxHashMap::<_, Vec<_>>::default();
        for (&object, (to, _)) in matching {
            let from = self.home(object);
            for (old, new) in unrelated_keys(&from.address, &to.address) {
                by_change.entry(((from.root, old), (to.root, new))).or_default().push((object, to));
            }
        }
        let mut leaving = FxHashMap::<(RootId, &Str), Vec<ObjectId>>::default();
        for &object in &self.leaving {
            let home = self.home(object);
            keys(&home.address).for_each(|key| leaving.entry((home.root, key)).or_default().push(object));
        }
        let mut coming = FxHashMap::<_, Vec<DeclaredInstance<'_>>>::default();
        for &instance in &self.coming {
            let address = &instance.surveyed.change.address;
            for key in keys(address) {
                coming.entry(((instance.root, key), &address.resource.type_name)).or_default().push(instance);
            }
        }
        by_change.retain(|(old, new), pairs| {
            let differs = |&sibling: &ObjectId| {
                let type_name = &self.home(sibling).address.resource.type_name;
                coming.get(&(*new, type_name)).is_some_and(|all| self.differs_from_all(sibling, all))
            };
            let keeps_real_name = |(object, to): &(ObjectId, &Location)| {
                matches!(self.comparer.independent_naming(*object, to), Naming::Same(Role::Id | Role::Name))
            };
            leaving.get(old).into_iter().flatten().any(differs) && !pairs.iter().any(keeps_real_name)
        });
        by_change.into_values().flatten().collect()
    }

    /// An unknown is no difference, since it may wait for the very move that is in question.
    fn differs_from_all(&self, sibling: ObjectId, counterparts: &[DeclaredInstance<'_>]) -> bool {
        let resource = &self.home(sibling).address.resource;
        let is_namesake = |it: &&DeclaredInstance<'_>| it.surveyed.change.address.resource == *resource;
        let has_namesake = counterparts.iter().any(|it| is_namesake(&it));
        counterparts.iter().filter(|it| !has_namesake || is_namesake(it)).take(MOST_COUNTERPARTS).all(
            |&instance| {
                let differences = self.comparer.compare(sibling, instance).map(|it| it.differences);
                let mut known = differences.into_iter().flatten().filter(|it| it.after.is_wholly_known());
                known.any(|it| self.comparer.loses_value(&resource.type_name, &it))
            },
        )
    }

    /// Renaming a module is common, and so is an edit with it. So here a sibling has to have another name.
    fn in_other_modules<'m>(&self, matching: &'m Matching) -> Vec<(ObjectId, &'m Location)> {
        let inventory = self.comparer.inventory;
        let companions = Companions::new(inventory, matching);
        let coming: FxHashMap<Location, _> = self.coming.iter().map(|&it| (it.location(), it)).collect();
        let mut leaving = FxHashMap::<(RootId, ModuleInstance), Vec<ObjectId>>::default();
        for &object in &self.leaving {
            let Location { root, address } = self.home(object);
            for depth in 1..=address.module.steps().len() {
                leaving.entry((*root, address.module.ancestor(depth))).or_default().push(object);
            }
        }
        let is_stranger = |module: &ModuleMove| {
            let is_renamed = |&sibling: &ObjectId| {
                let counterpart = coming.get(&module.carry(&self.home(sibling).address));
                counterpart.is_some_and(|&it| self.has_other_name(sibling, it, module))
            };
            module.replaces_module(inventory)
                && leaving.get(&module.from).into_iter().flatten().any(is_renamed)
                && !companions.is_anchored(self.comparer, module)
        };
        let pairs = companions.iter().filter(|(module, _)| is_stranger(module)).flat_map(|(_, pairs)| pairs);
        pairs.copied().filter(|(object, _)| matching[object].1 != Evidence::Referrers).collect()
    }

    /// A trigger is often a version or a hash. It counts where it holds the name of its module.
    fn has_other_name(&self, sibling: ObjectId, instance: DeclaredInstance<'_>, module: &ModuleMove) -> bool {
        let Naming::Other { role, path, is_certain: true } = self.comparer.naming(sibling, instance) else {
            return false;
        };
        let before = &self.comparer.inventory.objects[sibling].surveyed.change.before;
        let after = instance.surveyed.config.as_ref().and_then(|it| path.get(it));
        let (old, new) = (module_words(&module.from.1), module_words(&module.to.1));
        let mentions = |value: Option<&Value>, own: &BTreeSet<String>, other| {
            let mut found = BTreeSet::new();
            value
                .into_iter()
                .for_each(|it| for_each_leaf(it, &mut |it| found.extend(words(it.text.unwrap_or_default()))));
            own.difference(other).any(|word| found.contains(word))
        };
        match role {
            Role::Id | Role::Name => true,
            Role::Trigger => mentions(path.get(before), &old, &new) || mentions(after, &new, &old),
            _ => false,
        }
    }
}

/// The `for_each` keys in an address.
pub(crate) fn keys(address: &AbsResourceInstance) -> impl Iterator<Item = &Str> {
    let all = address.module.steps().iter().map(|step| &step.key).chain([&address.key]);
    all.filter_map(|key| if let InstanceKey::Str(key) = key { Some(key) } else { None })
}

/// Each key that only `from` has, with each that only `to` has, unless one merely adds words to the other.
pub(crate) fn unrelated_keys<'f, 't>(
    from: &'f AbsResourceInstance,
    to: &'t AbsResourceInstance,
) -> Vec<(&'f Str, &'t Str)> {
    let gone = keys(from).filter(|old| keys(to).all(|new| new != *old));
    let pairs = gone
        .flat_map(|old| keys(to).filter(|new| keys(from).all(|old| old != *new)).map(move |new| (old, new)));
    let is_unrelated = |(old, new): &(&Str, &Str)| {
        let (old, new) = (words(old), words(new));
        !old.is_subset(&new) && !new.is_subset(&old)
    };
    pairs.filter(is_unrelated).collect()
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).map(str::to_lowercase).collect()
}

fn module_words(module: &ModuleInstance) -> BTreeSet<String> {
    let Some(step) = module.steps().last() else { return BTreeSet::new() };
    let key = if let InstanceKey::Str(key) = &step.key { words(key) } else { BTreeSet::new() };
    words(&step.name).into_iter().chain(key).collect()
}
