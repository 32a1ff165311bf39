//! The rounds of a search. Each matches everything afresh with the values that the last one made known, so a
//! pair that turns out to have a rival is dropped again. When a round changes nothing and no referrer objects,
//! its pairs are final. What is left is then searched as a second run would search it.

mod objections;
mod trials;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Survey, differences};

use crate::fits::{Candidates, Grade, candidates_by_kind};
use crate::ids::ObjectId;
use crate::inventory::{Inventory, Placement, Unsettled};
use crate::rivals::{RivalGroup, rival_groups};
use crate::ties::{Matching, Tie, TieBreaker};
use crate::{Ambiguity, Evidence, IgnoreRule, Location, MissReason, NearMiss};
use objections::Dispute;

/// An object whose match comes and goes this often is left alone.
const MOST_RETRACTIONS: usize = 3;

pub(crate) struct Search<'s, 'b, 'a> {
    inventory: &'s Inventory<'b, 'a>,
    rules: &'s [IgnoreRule],
    /// Where referrers put twins.
    pins: Placement,
    /// The addresses whose referrers have been asked.
    probed: FxHashSet<Location>,
    /// How many objects had been placed by then. More of them are more witnesses.
    witnesses: usize,
    retractions: FxHashMap<ObjectId, usize>,
    disputes: Vec<Dispute>,
    /// The pairs that are final.
    decided: Matching,
}

#[derive(Default)]
pub(crate) struct Conclusion {
    pub matching: Matching,
    pub ambiguities: Vec<Ambiguity>,
    pub near_misses: Vec<NearMiss>,
    /// The last surveys, unless the first ones were enough.
    pub surveys: Option<Vec<Survey>>,
}

/// What one round makes of some surveys.
struct Round {
    matching: Matching,
    ties: Vec<Tie>,
    ambiguities: Vec<Ambiguity>,
    near_misses: Vec<NearMiss>,
    /// Everything is matched exactly, so another round could find nothing.
    is_final: bool,
}

pub(crate) fn placement(matching: &Matching) -> Placement {
    matching.iter().map(|(&object, (to, _))| (object, to.clone())).collect()
}

impl<'s, 'b, 'a> Search<'s, 'b, 'a> {
    pub fn new(inventory: &'s Inventory<'b, 'a>, rules: &'s [IgnoreRule]) -> Self {
        Search {
            inventory,
            rules,
            pins: Placement::default(),
            probed: FxHashSet::default(),
            witnesses: 0,
            retractions: FxHashMap::default(),
            disputes: Vec::new(),
            decided: Matching::default(),
        }
    }

    pub fn run(mut self) -> Result<Conclusion, Diagnostics> {
        let (mut surveys, mut placed) = (None::<Vec<Survey>>, Placement::default());
        loop {
            self.check_interrupt()?;
            let current = surveys.as_deref().unwrap_or(self.inventory.first);
            let round = self.round(current, &placed);
            let next = placement(&round.matching);
            let unasked: Vec<&Tie> = round
                .ties
                .iter()
                .filter(|tie| {
                    placed.len() > self.witnesses
                        || tie.destinations.iter().any(|it| !self.probed.contains(it))
                })
                .collect();
            if next != placed && !round.is_final {
                for (&object, _) in placed.iter().filter(|(object, to)| next.get(object) != Some(to)) {
                    *self.retractions.entry(object).or_default() += 1;
                }
                (surveys, placed) = (Some(self.inventory.survey(&next)?), next);
            } else if !unasked.is_empty() {
                self.ask_referrers(&unasked, &placed, current)?;
            } else if round.is_final
                || !(self.hear_objections(&placed, current)? || self.decide(&round.matching))
            {
                let Round { matching, mut ambiguities, near_misses, .. } = round;
                ambiguities.extend(self.disputes.iter().map(|it| it.ambiguity(self.inventory)));
                return Ok(Conclusion { matching, ambiguities, near_misses, surveys });
            }
        }
    }

    /// Makes these pairs final, and says whether any is new.
    fn decide(&mut self, matching: &Matching) -> bool {
        let is_new = matching.len() > self.decided.len();
        self.decided = matching.clone();
        self.probed.clear();
        is_new
    }

    /// What is still to be matched. Objects whose move is final count as bystanders.
    fn undecided<'u>(&self, surveys: &'u [Survey], placed: &Placement) -> Unsettled<'u> {
        let mut unsettled = self.inventory.unsettled(surveys, placed);
        if !self.decided.is_empty() {
            let taken: FxHashSet<&Location> = self.decided.values().map(|(to, _)| to).collect();
            unsettled.destinations.retain(|instance| !taken.contains(&instance.location()));
            let decided = unsettled.sources.extract_if(.., |object| self.decided.contains_key(object));
            unsettled.staying.extend(decided);
        }
        unsettled
    }

    fn check_interrupt(&self) -> Result<(), Diagnostic> {
        match self.inventory.roots.iter().any(|root| root.context.interrupt.is_requested()) {
            true => Err(Diagnostic::error("Interrupted", "Nothing was changed.")),
            false => Ok(()),
        }
    }

    fn round(&self, surveys: &[Survey], placed: &Placement) -> Round {
        let mut unsettled = self.undecided(surveys, placed);
        let resumed = self.take_duplicates(&mut unsettled);
        let kinds = candidates_by_kind(self.inventory, &unsettled, self.rules);
        let groups: Vec<RivalGroup<'_>> = kinds.iter().flat_map(rival_groups).collect();
        let mut breaker = TieBreaker::new(self.inventory, surveys, &groups, self.decided.clone());
        breaker.by_whole_modules(&self.decided);
        self.pins.iter().for_each(|(&object, to)| breaker.accept(object, to.clone(), Evidence::Referrers));
        breaker.by_circumstance(|tie| tie.destinations.iter().all(|it| self.probed.contains(it)));
        let ties = breaker.ties();
        let (strangers, rivals): (Vec<&Tie>, Vec<&Tie>) = ties
            .iter()
            .filter(|it| !breaker.is_weak(it.group))
            .partition(|it| breaker.is_bare(it) && it.sources.len() == 1 && it.destinations.len() == 1);
        let home = |object: &ObjectId| self.inventory.objects[*object].home.clone();
        let ambiguities = rivals
            .iter()
            .map(|it| Ambiguity { from: it.sources.iter().map(home).collect(), to: it.destinations.clone() });
        let ambiguities = ambiguities.collect();
        let mut matching = breaker.matching;
        matching
            .retain(|object, _| self.retractions.get(object).is_none_or(|&count| count < MOST_RETRACTIONS));
        let disputed: FxHashSet<&Location> = self.disputes.iter().flat_map(|it| &it.destinations).collect();
        matching.retain(|_, (to, _)| !disputed.contains(to));
        for object in self.disputes.iter().flat_map(|it| &it.sources) {
            matching.remove(object);
        }
        let mut near_misses = self.near_misses(&kinds, &matching);
        near_misses.extend(strangers.iter().map(|it| NearMiss {
            from: home(&it.sources[0]),
            to: it.destinations[0].clone(),
            reason: MissReason::TooLittleInCommon,
            differences: Vec::new(),
        }));
        let is_final = !unsettled.has_pending
            && self.decided.is_empty()
            && [unsettled.sources.len(), unsettled.destinations.len()] == [matching.len(); 2]
            && groups.iter().all(|group| matches!(group.grade, Grade::Identical | Grade::Bare))
            && surveys.iter().all(|survey| survey.is_complete)
            && unsettled.destinations.iter().all(|it| !self.inventory.at_home.contains_key(&it.location()));
        matching.extend(resumed);
        Round { matching, ties, ambiguities, near_misses, is_final }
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

    fn near_misses(&self, kinds: &[Candidates<'_>], matching: &Matching) -> Vec<NearMiss> {
        /// More than this for one address is noise.
        const MOST: usize = 3;
        let taken: FxHashSet<&Location> = matching.values().map(|(to, _)| to).collect();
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
                    let free = candidates.sources[miss.source].iter().filter(|it| !matching.contains_key(it));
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
