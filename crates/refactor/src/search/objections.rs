//! Letting referrers contradict values.
//!
//! An object may fit one address best, while all that held its id now refers to another address where it could
//! stand too. Either it was edited and a newcomer got its old values, or its referrers were turned to the
//! newcomer. Nothing tells which, so it is not moved.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_diag::Diagnostics;
use terrane_engine::Survey;

use super::Search;
use super::trials::Contest;
use crate::fits::candidates_by_kind;
use crate::groups::{by_key, grouped};
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Inventory, Placement, Unsettled, declared_at, find};
use crate::referrers::Tokens;
use crate::{Ambiguity, Location};

/// How many objects are offered to an address that shares no value with them.
const MOST_STRANGERS: usize = 24;

/// Values speak for one pair among these, and referrers for another.
pub(super) struct Dispute {
    pub sources: Vec<ObjectId>,
    pub destinations: Vec<Location>,
}

impl Dispute {
    pub fn ambiguity(&self, inventory: &Inventory<'_, '_>) -> Ambiguity {
        let from = self.sources.iter().map(|&it| inventory.objects[it].home.clone()).collect();
        Ambiguity { from, to: self.destinations.clone() }
    }
}

/// The objects that stored objects mention.
#[derive(Default)]
struct Standing {
    /// One of those still mentions it.
    confirmed: FxHashSet<ObjectId>,
    /// None does.
    deserted: FxHashSet<ObjectId>,
}

impl Search<'_, '_, '_> {
    /// Notes the disputes about `placed`, whose surveys these are, and says whether there is a new one.
    pub(super) fn hear_objections(
        &mut self,
        placed: &Placement,
        surveys: &[Survey],
    ) -> Result<bool, Diagnostics> {
        let mut unsettled = self.undecided(surveys, placed);
        let fresh = placed.iter().filter(|(object, _)| !self.decided.contains_key(object));
        let holders: FxHashMap<&Location, ObjectId> = fresh.map(|(&object, to)| (to, object)).collect();
        if holders.is_empty() {
            return Ok(false);
        }
        let Standing { confirmed, deserted } = self.standing(&unsettled.sources, placed, surveys);
        unsettled.sources.retain(|object| deserted.contains(object));
        unsettled
            .destinations
            .retain(|it| holders.get(&it.location()).is_none_or(|it| !confirmed.contains(it)));
        let contests = self.alternatives(&unsettled, placed, &holders);
        let asked: FxHashSet<&Location> = contests.iter().flat_map(|it| &it.destinations).collect();
        if asked.is_empty() {
            return Ok(false);
        }
        let tried: FxHashSet<&ObjectId> = contests.iter().flat_map(|it| &it.sources).collect();
        let mut settled = placed.clone();
        settled.retain(|object, to| !tried.contains(object) && !asked.contains(to));
        let mut votes: Vec<_> =
            self.votes(&contests, &settled, &self.inventory.survey(&settled), false)?.into_keys().collect();
        votes.retain(|(object, to)| {
            deserted.contains(object) && asked.contains(to) && placed.get(object) != Some(to)
        });
        votes.sort();
        let known = self.disputes.len();
        for (object, to) in votes {
            let (holder, chosen) = (holders.get(&to).copied(), placed.get(&object).cloned());
            if (holder.is_some() || chosen.is_some()) && self.can_stand(object, &to, surveys) {
                self.disputes.push(Dispute {
                    sources: holder.into_iter().chain([object]).collect(),
                    destinations: chosen.into_iter().chain([to]).collect(),
                });
            }
        }
        Ok(self.disputes.len() > known)
    }

    fn standing(&self, objects: &[ObjectId], placed: &Placement, surveys: &[Survey]) -> Standing {
        let (inventory, mut standing) = (self.inventory, Standing::default());
        let objects = self.depended_on(objects.iter().copied());
        if objects.is_empty() {
            return standing;
        }
        let Some(tokens) = Tokens::new(inventory, objects.into_iter()) else { return standing };
        for (referrer, object) in inventory.all() {
            let mut mentioned = tokens.mentioned(&object.surveyed.change.before);
            mentioned.remove(&referrer);
            let at = placed.get(&referrer).unwrap_or(&object.home);
            let config = find(&surveys[at.root], &at.address).and_then(|it| it.config.as_ref());
            if let Some(config) = config.filter(|_| !mentioned.is_empty()) {
                standing.confirmed.extend(mentioned.intersection(&tokens.mentioned(config)));
            }
            standing.deserted.extend(mentioned);
        }
        standing.deserted.retain(|object| !standing.confirmed.contains(object));
        standing
    }

    /// Where else deserted objects could stand, if that would overturn a match.
    fn alternatives(
        &self,
        unsettled: &Unsettled<'_>,
        placed: &Placement,
        holders: &FxHashMap<&Location, ObjectId>,
    ) -> Vec<Contest> {
        let mut all = Vec::new();
        for candidates in candidates_by_kind(&self.comparer, unsettled) {
            for fits in grouped(&candidates.fits, |fit| fit.source) {
                let sources = &candidates.sources[fits[0].source];
                let chosen: FxHashSet<&Location> = sources.iter().filter_map(|it| placed.get(it)).collect();
                let instances = fits.iter().flat_map(|fit| &candidates.destinations[fit.destination]);
                let overturns =
                    |to: &Location| !chosen.contains(to) && (!chosen.is_empty() || holders.contains_key(to));
                all.push((
                    sources.clone(),
                    instances.map(DeclaredInstance::location).filter(overturns).collect::<Vec<_>>(),
                ));
            }
        }
        // An edit may have left no value in common.
        let matched = unsettled.sources.iter().copied().filter(|object| placed.contains_key(object));
        for mut alike in grouped(matched, |&object| self.inventory.kind(object)) {
            let kind = self.inventory.kind(alike[0]);
            alike.truncate(MOST_STRANGERS);
            let vacant =
                unsettled.destinations.iter().filter(|instance| instance.kind(self.inventory) == kind);
            let offers = vacant.filter(|instance| !holders.contains_key(&instance.location())).filter_map(
                |&instance| {
                    let object = *alike.iter().find(|&&object| self.survives(object, instance))?;
                    Some((object, (object, instance.location())))
                },
            );
            all.extend(
                by_key(offers)
                    .into_iter()
                    .map(|it| (vec![it[0].0], it.into_iter().map(|(_, to)| to).collect())),
            );
        }
        all.retain(|(_, destinations)| !destinations.is_empty());
        all.into_iter().map(|(sources, destinations)| Contest { sources, destinations }).collect()
    }

    fn can_stand(&self, object: ObjectId, to: &Location, surveys: &[Survey]) -> bool {
        declared_at(surveys, to).is_some_and(|instance| self.comparer.fit(object, instance).is_some())
    }

    fn survives(&self, object: ObjectId, instance: DeclaredInstance<'_>) -> bool {
        self.inventory
            .judge(instance, &self.inventory.remote(object))
            .is_some_and(|it| !it.action.is_replace())
    }
}
