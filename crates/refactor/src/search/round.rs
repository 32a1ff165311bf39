//! One round: everything is matched afresh, from the strongest evidence to the weakest.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_engine::{Survey, differences};

use super::Search;
use super::trials::Contest;
use crate::fits::{Candidates, Grade, candidates_by_kind};
use crate::groups::grouped;
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Placement, Unsettled, declared_at};
use crate::names::Role;
use crate::namesakes::{self, Namesake};
use crate::referrers::Witness;
use crate::rivals::{RivalGroup, rival_groups};
use crate::suggestions::Unclaimed;
use crate::ties::{Matching, Tie, TieBreaker};
use crate::{Ambiguity, Evidence, Location, MissReason, NearMiss};

/// An object whose match comes and goes this often is left alone.
const MOST_RETRACTIONS: usize = 3;

/// What one round makes of some surveys.
#[derive(Default)]
pub(super) struct Round {
    pub matching: Matching,
    /// Twins that fit firmly.
    pub ties: Vec<Tie>,
    /// Objects that need an edit, with the addresses at which a referrer might vouch for them.
    pub unvouched: Vec<Contest>,
    pub suggested: Vec<(ObjectId, Location)>,
    pub ambiguities: Vec<Ambiguity>,
    pub near_misses: Vec<NearMiss>,
    /// Everything is matched exactly, so another round could find nothing.
    pub is_final: bool,
}

impl Search<'_, '_, '_> {
    pub(super) fn round(&self, surveys: &[Survey], placed: &Placement) -> Round {
        let mut unsettled = self.undecided(surveys, placed);
        let resumed = self.take_duplicates(&mut unsettled);
        let mut known = self.decided.clone();
        known.extend(self.standing_shifts(surveys));
        let mut kinds = candidates_by_kind(&self.comparer, &unsettled);
        let mut groups: Vec<RivalGroup<'_>> = kinds.iter().flat_map(rival_groups).collect();
        let namesakes = namesakes::by_address(self.inventory, &unsettled.sources, &unsettled.destinations);
        let winners = self.names_against_fits(&namesakes, &groups);
        if !winners.is_empty() {
            unsettled.settle(&winners);
            known.extend(winners);
            kinds = candidates_by_kind(&self.comparer, &unsettled);
            groups = kinds.iter().flat_map(rival_groups).collect();
        }
        let is_plain = known.is_empty();
        let mut round = self.match_firmly(surveys, &unsettled, &groups, known);
        round.is_final = is_plain
            && !unsettled.has_pending
            && [unsettled.sources.len(), unsettled.destinations.len()] == [round.matching.len(); 2]
            && groups.iter().all(|group| matches!(group.grade, Grade::Identical | Grade::Bare))
            && round.matching.values().all(|(_, evidence)| *evidence != Evidence::Referrers)
            && surveys.iter().all(|survey| survey.is_complete)
            && unsettled.destinations.iter().all(|it| !self.inventory.at_home.contains_key(&it.location()))
            && self.withheld.is_empty()
            && self.disputes.is_empty()
            && self.retractions.is_empty()
            && !unsettled.sources.iter().any(|&it| self.is_evicted(it));
        if !round.is_final {
            self.match_remainder(&mut round, &unsettled, &kinds, &namesakes);
        }
        round.matching.extend(resumed);
        round
    }

    fn names_against_fits<'s>(&self, namesakes: &[Namesake<'s>], groups: &[RivalGroup<'s>]) -> Matching {
        /// Twins have the same names, so a few speak for all.
        const MOST_RIVALS: usize = 24;
        if namesakes.is_empty() {
            return Matching::default();
        }
        let (mut of_source, mut of_destination) = (FxHashMap::default(), FxHashMap::default());
        for (position, group) in groups.iter().enumerate() {
            of_source.extend(group.sources.iter().map(|&(object, _)| (object, position)));
            of_destination.extend(group.destinations.iter().map(|(it, _)| (it.location(), position)));
        }
        let rivals = |it: &Namesake<'s>| {
            let (old, new) = (of_source.get(&it.object), of_destination.get(&it.instance.location()));
            if old == new {
                return Vec::new();
            }
            let targets = old.into_iter().flat_map(|&group| &groups[group].destinations).take(MOST_RIVALS);
            let others = new.into_iter().flat_map(|&group| &groups[group].sources).take(MOST_RIVALS);
            targets
                .map(|(to, _)| (it.object, *to))
                .chain(others.map(|(other, _)| (*other, it.instance)))
                .collect()
        };
        let winners = namesakes::uncrossed(&self.comparer, namesakes, rivals).into_iter();
        winners.map(|it| (it.object, (it.instance.location(), Evidence::Name))).collect()
    }

    fn match_firmly(
        &self,
        surveys: &[Survey],
        unsettled: &Unsettled<'_>,
        groups: &[RivalGroup<'_>],
        known: Matching,
    ) -> Round {
        let mut breaker = TieBreaker::new(self.inventory, surveys, groups, known);
        breaker.by_whole_modules(&self.decided);
        let mut pins: Vec<_> = self.pins.iter().collect();
        pins.sort_by_key(|(object, _)| **object);
        pins.iter().for_each(|&(&object, (to, _))| breaker.accept(object, to.clone(), Evidence::Referrers));
        if !pins.is_empty() {
            let sources: FxHashSet<_> =
                unsettled.sources.iter().filter(|it| !unsettled.doubtful.contains(it)).collect();
            let destinations: FxHashMap<_, _> =
                unsettled.destinations.iter().map(|&it| (it.location(), it)).collect();
            for (&object, (to, witness)) in pins.into_iter().filter(|(object, _)| sources.contains(object)) {
                let instance = destinations.get(to).filter(|_| breaker.is_spare(object, to));
                if instance.is_some_and(|&instance| self.is_vouched_by(*witness, object, instance)) {
                    breaker.insert(object, to.clone(), Evidence::Referrers);
                }
            }
        }
        breaker.by_circumstance(|tie| tie.destinations.iter().all(|it| self.probed.contains(it)));
        let ties = breaker.ties();
        let home = |object: &ObjectId| self.inventory.objects[*object].home.clone();
        let ambiguous = ties
            .iter()
            .map(|it| Ambiguity { from: it.sources.iter().map(home).collect(), to: it.destinations.clone() });
        Round { ambiguities: ambiguous.collect(), ties, matching: breaker.matching, ..Round::default() }
    }

    /// Whether a referrer's word is enough for a pair that needs an edit.
    fn is_vouched_by(&self, witness: Witness, object: ObjectId, instance: DeclaredInstance<'_>) -> bool {
        // If the id that it held is about to change, the referrer was turned to another object.
        witness == Witness::Independent
            && self.comparer.naming(object, instance).changed() != Some(Role::Id)
            && self.comparer.fit(object, instance).is_some()
    }

    /// Lets names vouch for what needs an edit, strikes what may not be matched, and reports the rest.
    fn match_remainder(
        &self,
        round: &mut Round,
        unsettled: &Unsettled<'_>,
        kinds: &[Candidates<'_>],
        namesakes: &[Namesake<'_>],
    ) {
        let tied = round.ties.iter();
        let mut objects: FxHashSet<ObjectId> = unsettled.sources.iter().copied().collect();
        objects.retain(|it| {
            !round.matching.contains_key(it) && !unsettled.doubtful.contains(it) && !self.is_evicted(*it)
        });
        let mut locations: FxHashSet<Location> =
            unsettled.destinations.iter().map(|it| it.location()).collect();
        round.matching.values().for_each(|(to, _)| _ = locations.remove(to));
        round.unvouched = unvouched(kinds, &objects, &locations);
        let disputed = self.disputes.iter().map(|it| (&it.sources, &it.destinations));
        for (sources, destinations) in tied.map(|it| (&it.sources, &it.destinations)).chain(disputed) {
            sources.iter().for_each(|it| _ = objects.remove(it));
            destinations.iter().for_each(|it| _ = locations.remove(it));
        }
        for (object, to) in &self.withheld {
            objects.remove(object);
            locations.remove(to);
        }
        let sources: Vec<_> = unsettled.sources.iter().copied().filter(|it| objects.contains(it)).collect();
        let destinations: Vec<_> =
            unsettled.destinations.iter().copied().filter(|it| locations.contains(&it.location())).collect();
        let verdicts = namesakes::vouch(&self.comparer, &round.matching, namesakes, &sources, &destinations);
        for (object, to) in verdicts
            .vouched
            .iter()
            .map(|it| (&it.0, &it.1))
            .chain(verdicts.doubted.iter().map(|it| (&it.0, &it.1)))
        {
            objects.remove(object);
            locations.remove(to);
        }
        round
            .matching
            .extend(verdicts.vouched.into_iter().map(|(object, to, evidence)| (object, (to, evidence))));
        self.strike(&mut round.matching);
        round.suggested = verdicts.doubted;
        round.suggested.extend(self.withheld.iter().map(|(&object, to)| (object, to.clone())));
        for candidates in kinds.iter().filter(|it| it.fits.iter().any(|fit| !fit.grade.is_firm())) {
            let (pairs, ambiguities) =
                Unclaimed::new(self.inventory, candidates, &objects, &locations).pair();
            round.suggested.extend(pairs);
            round.ambiguities.extend(ambiguities);
        }
        round.suggested.sort();
        round.near_misses = self.near_misses(kinds, round);
    }

    /// Takes out the pairs that are in doubt. Their members have still counted as rivals.
    fn strike(&self, matching: &mut Matching) {
        let disputed: FxHashSet<&ObjectId> = self.disputes.iter().flat_map(|it| &it.sources).collect();
        let barred: FxHashSet<&Location> =
            self.disputes.iter().flat_map(|it| &it.destinations).chain(self.withheld.values()).collect();
        matching.retain(|object, (to, _)| {
            let is_restless = self.retractions.get(object).is_some_and(|&count| count >= MOST_RETRACTIONS);
            let is_barred =
                disputed.contains(object) || self.withheld.contains_key(object) || barred.contains(to);
            self.decided.contains_key(object) || !(is_restless || is_barred || self.is_evicted(*object))
        });
    }

    /// The shifts of counted twins, as far as each object still survives its own.
    fn standing_shifts<'m>(
        &'m self,
        surveys: &'m [Survey],
    ) -> impl Iterator<Item = (ObjectId, (Location, Evidence))> + 'm {
        let fits =
            |object, to| declared_at(surveys, to).and_then(|it| self.comparer.fit(object, it)).is_some();
        let standing = self.shifted.iter().filter(move |&(&object, to)| fits(object, to));
        standing.map(|(&object, to)| (object, (to.clone(), Evidence::Referrers)))
    }

    /// An object that is also in another state, and fits there, is what a move between them left behind.
    fn take_duplicates(&self, unsettled: &mut Unsettled<'_>) -> Matching {
        let inventory = self.inventory;
        let mut resumed = Matching::default();
        if inventory.roots.len() == 1 {
            return resumed;
        }
        let identity = |id: ObjectId| Some((inventory.kind(id), inventory.stored(id)?.id()?));
        let settled: FxHashMap<_, ObjectId> =
            unsettled.staying.iter().filter_map(|&id| Some((identity(id)?, id))).collect();
        unsettled.sources.retain(|&source| {
            let left = &inventory.objects[source];
            let arrived = identity(source)
                .and_then(|it| settled.get(&it))
                .map(|&id| &inventory.objects[id])
                .filter(|it| {
                    it.home.root != left.home.root
                        && differences(&it.surveyed.change.before, &left.surveyed.change.before).is_empty()
                });
            resumed.extend(arrived.map(|it| (source, (it.home.clone(), Evidence::Resumed))));
            arrived.is_none()
        });
        resumed
    }

    fn near_misses(&self, kinds: &[Candidates<'_>], round: &Round) -> Vec<NearMiss> {
        /// More than this for one address is noise.
        const MOST: usize = 3;
        let paired = round
            .matching
            .iter()
            .map(|(it, (to, _))| (it, to))
            .chain(round.suggested.iter().map(|(it, to)| (it, to)));
        let (objects, taken): (FxHashSet<&ObjectId>, FxHashSet<&Location>) = paired.unzip();
        let mut all = Vec::new();
        for candidates in kinds {
            for misses in candidates.misses.chunk_by(|a, b| a.destination == b.destination) {
                let instances = candidates.destinations[misses[0].destination].iter();
                let Some(to) = instances.map(|instance| instance.location()).find(|it| !taken.contains(it))
                else {
                    continue;
                };
                let mut nearest: Vec<_> = misses.iter().collect();
                nearest.sort_by_key(|miss| miss.differences.len());
                let described = nearest.into_iter().filter_map(|miss| {
                    let free = candidates.sources[miss.source].iter().filter(|it| !objects.contains(it));
                    let from =
                        free.map(|&it| &self.inventory.objects[it].home).find(|home| **home != to)?.clone();
                    Some(NearMiss {
                        from,
                        to: to.clone(),
                        reason: match miss.would_be_replaced {
                            true => MissReason::WouldBeReplaced,
                            false => MissReason::TooLittleInCommon,
                        },
                        differences: miss.differences.clone(),
                    })
                });
                all.extend(described.take(MOST));
            }
        }
        all
    }
}

/// For each class of these objects, those of the locations where it could stand with an edit.
fn unvouched(
    kinds: &[Candidates<'_>],
    objects: &FxHashSet<ObjectId>,
    locations: &FxHashSet<Location>,
) -> Vec<Contest> {
    let mut contests = Vec::new();
    for candidates in kinds {
        for mut fits in grouped(candidates.fits.iter().filter(|it| !it.grade.is_firm()), |it| it.source) {
            let sources: Vec<_> = candidates.sources[fits[0].source]
                .iter()
                .copied()
                .filter(|it| objects.contains(it))
                .collect();
            if sources.is_empty() {
                continue;
            }
            fits.sort_by_key(|it| (it.grade, std::cmp::Reverse(it.shared.len())));
            let instances = fits.iter().flat_map(|it| &candidates.destinations[it.destination]);
            let destinations: Vec<_> =
                instances.map(|it| it.location()).filter(|it| locations.contains(it)).collect();
            contests.extend((!destinations.is_empty()).then_some(Contest { sources, destinations }));
        }
    }
    contests
}
