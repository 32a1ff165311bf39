//! Counted twins that shift with their referrers.
//!
//! When the first user leaves a counted list, every token still fits its old position, and a plan would hand each
//! to the next user. Only the accounts show the shift: the one that held token 1 is now account 0.

use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, InstanceKey};
use terrane_diag::Diagnostics;
use terrane_engine::Survey;

use super::Search;
use super::trials::Contest;
use crate::Location;
use crate::groups::grouped;
use crate::ids::ObjectId;
use crate::inventory::{Placement, Unsettled, declared, declared_at};
use crate::referrers::uncontested;

/// The `count` indexes in an address.
pub(crate) fn indexes(address: &AbsResourceInstance) -> impl Iterator<Item = &InstanceKey> {
    let all = address.module.steps().iter().map(|step| &step.key).chain([&address.key]);
    all.filter(|key| matches!(key, InstanceKey::Int(_)))
}

impl Search<'_, '_, '_> {
    /// Notes the shifts that the referrers ask for, and says whether there is a new one.
    pub(super) fn hear_shifts(
        &mut self,
        placed: &Placement,
        surveys: &[Survey],
    ) -> Result<bool, Diagnostics> {
        if self.placed_at_last_shifts.replace(placed.len()) == Some(placed.len()) {
            return Ok(false);
        }
        let lists = self.counted_twins(placed, surveys);
        if lists.is_empty() {
            return Ok(false);
        }
        let votes = self.votes(&lists, placed, surveys, true)?;
        let heard: FxHashSet<ObjectId> = votes.keys().map(|(object, _)| *object).collect();
        let pins = uncontested(&votes);
        let known = self.shifted.len();
        for list in &lists {
            let places: FxHashSet<&Location> = list.destinations.iter().collect();
            let shifts = list.sources.iter().filter_map(|&object| {
                let (to, _) =
                    pins.get(&object).filter(|(to, _)| *to != self.inventory.objects[object].home)?;
                let is_parallel = votes[&(object, to.clone())].is_parallel;
                (is_parallel && places.contains(to) && self.fits_exactly(object, to, surveys))
                    .then(|| (object, to.clone()))
            });
            let shifts: Placement = shifts.collect();
            let occupants = shifts.values().filter_map(|to| self.inventory.at_home.get(to));
            let evicted: Vec<ObjectId> = occupants
                .copied()
                .filter(|it| !shifts.contains_key(it) && !placed.contains_key(it))
                .collect();
            // What a referrer still wants is never pushed out.
            if !evicted
                .iter()
                .any(|it| heard.contains(it) || self.inventory.objects[*it].surveyed.is_spoken_for)
            {
                self.shifted.extend(shifts);
                self.evicted.extend(evicted);
            }
        }
        Ok(self.shifted.len() > known)
    }

    /// The blocks of counted twins on which a counted object depends that has found no place.
    fn counted_twins(&self, placed: &Placement, surveys: &[Survey]) -> Vec<Contest> {
        let inventory = self.inventory;
        let unsettled = self.undecided(surveys, placed);
        let is_open = |object: &&ObjectId| {
            let stored = &inventory.objects[**object];
            indexes(&stored.home.address).next().is_some()
                && !(placed.contains_key(object)
                    || stored.surveyed.is_spoken_for
                    || self.is_evicted(**object))
        };
        let referrers =
            unsettled.sources.iter().filter(is_open).filter(|it| !unsettled.doubtful.contains(it));
        let mut lists: Vec<_> = referrers
            .filter_map(|&it| Some((inventory.objects[it].home.root, &inventory.stored(it)?.dependencies)))
            .collect();
        lists.dedup();
        let needed: FxHashSet<_> =
            lists.into_iter().flat_map(|(root, all)| all.iter().map(move |it| (root, it.clone()))).collect();
        if needed.is_empty() {
            return Vec::new();
        }
        let block = |at: &Location| (at.root, at.address.config());
        let mut members: Vec<ObjectId> =
            unsettled.staying.iter().chain(&unsettled.sources).filter(is_open).copied().collect();
        members.retain(|&it| needed.contains(&block(&inventory.objects[it].home)));
        members.sort();
        let (taken, staying): (FxHashSet<&Location>, FxHashSet<_>) =
            (placed.values().collect(), unsettled.staying.iter().collect());
        let places = declared(surveys)
            .map(|it| it.location())
            .filter(|it| needed.contains(&block(it)) && !taken.contains(it));
        let mut places: rustc_hash::FxHashMap<_, _> =
            grouped(places, block).into_iter().map(|it| (block(&it[0]), it)).collect();
        let lists =
            grouped(members, |&it| block(&inventory.objects[it].home)).into_iter().filter_map(|sources| {
                let last = *sources.last()?;
                let destinations = places.remove(&block(&inventory.objects[last].home))?;
                let other = destinations.iter().find(|it| **it != inventory.objects[last].home)?;
                let are_twins =
                    sources.iter().any(|it| staying.contains(it)) && self.fits_exactly(last, other, surveys);
                are_twins.then_some(Contest { sources, destinations })
            });
        lists.collect()
    }

    fn fits_exactly(&self, object: ObjectId, to: &Location, surveys: &[Survey]) -> bool {
        declared_at(surveys, to)
            .and_then(|it| self.comparer.fit(object, it))
            .is_some_and(|it| it.is_unchanged)
    }

    /// Shifted twins leave their addresses, although they fit them, and those that they push out become sources.
    pub(super) fn unseat<'u>(&self, unsettled: &mut Unsettled<'u>, surveys: &'u [Survey]) {
        let taken: FxHashSet<&Location> = self.shifted.values().collect();
        let unseated =
            unsettled.staying.extract_if(.., |it| self.shifted.contains_key(it) || self.evicted.contains(it));
        for object in unseated {
            unsettled.sources.push(object);
            unsettled.destinations.extend(declared_at(surveys, &self.inventory.objects[object].home));
        }
        unsettled.sources.retain(|it| !self.shifted.contains_key(it));
        unsettled.destinations.retain(|it| !taken.contains(&it.location()));
    }

    /// Whether a shift, in this run or an earlier one, has pushed the object out. Its owner is gone, so no
    /// newcomer gets it.
    pub(super) fn is_evicted(&self, object: ObjectId) -> bool {
        self.evicted.contains(&object) || self.inventory.objects[object].has_lost_its_position()
    }
}
