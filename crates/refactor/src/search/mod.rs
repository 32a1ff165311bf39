//! The rounds of a search. Each matches everything afresh with the values that the last one made known, so a
//! pair that turns out to have a rival is dropped again. When a round changes nothing and no referrer objects,
//! its pairs are final. What is left is then searched as a second run would search it.

mod objections;
mod round;
mod shifts;
mod trials;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::Survey;

use crate::comparison::Comparer;
use crate::ids::ObjectId;
use crate::inventory::{Inventory, Placement, Unsettled, declared_at};
use crate::referrers::Pins;
use crate::ties::Matching;
use crate::{Accept, Ambiguity, Evidence, IgnoreRule, Location, NearMiss, Suggestion, suggestions, turnover};
use objections::Dispute;
use round::Round;
pub(crate) use shifts::indexes;
use trials::Contest;

pub(crate) struct Search<'s, 'b, 'a> {
    inventory: &'s Inventory<'b, 'a>,
    comparer: Comparer<'s, 'b, 'a>,
    /// Where referrers put objects.
    pins: Pins,
    /// The addresses whose referrers have been asked.
    probed: FxHashSet<Location>,
    /// How many objects had been placed by then. More of them are more witnesses.
    witnesses: usize,
    retractions: FxHashMap<ObjectId, usize>,
    disputes: Vec<Dispute>,
    /// Pairs that fit, but whose siblings belong to someone else.
    withheld: Placement,
    /// Counted twins that follow their referrers, and those that they push out.
    shifted: Placement,
    evicted: FxHashSet<ObjectId>,
    placed_at_last_shifts: Option<usize>,
    /// The suggestions that the user has seen.
    offered: FxHashSet<(ObjectId, Location)>,
    /// The pairs that are final.
    decided: Matching,
}

#[derive(Default)]
pub(crate) struct Conclusion {
    pub matching: Matching,
    pub suggestions: Vec<Suggestion>,
    pub ambiguities: Vec<Ambiguity>,
    pub near_misses: Vec<NearMiss>,
    /// The last surveys, unless the first ones were enough.
    pub surveys: Option<Vec<Survey>>,
}

pub(crate) fn placement(matching: &Matching) -> Placement {
    matching.iter().map(|(&object, (to, _))| (object, to.clone())).collect()
}

impl<'s, 'b, 'a> Search<'s, 'b, 'a> {
    pub fn new(inventory: &'s Inventory<'b, 'a>, rules: &'s [IgnoreRule]) -> Self {
        Search {
            inventory,
            comparer: Comparer::new(inventory, rules),
            pins: Pins::default(),
            probed: FxHashSet::default(),
            witnesses: 0,
            retractions: FxHashMap::default(),
            disputes: Vec::new(),
            withheld: Placement::default(),
            shifted: Placement::default(),
            evicted: FxHashSet::default(),
            placed_at_last_shifts: None,
            offered: FxHashSet::default(),
            decided: Matching::default(),
        }
    }

    pub fn run(mut self, accept: &Accept<'_>) -> Result<Conclusion, Diagnostics> {
        let (mut surveys, mut placed) = (None::<Vec<Survey>>, Placement::default());
        loop {
            self.check_interrupt()?;
            let current = surveys.as_deref().unwrap_or(self.inventory.first);
            let round = self.round(current, &placed);
            let next = placement(&round.matching);
            if next != placed && !round.is_final {
                for (&object, _) in placed.iter().filter(|(object, to)| next.get(object) != Some(to)) {
                    *self.retractions.entry(object).or_default() += 1;
                }
                (surveys, placed) = (Some(self.inventory.survey(&next)), next);
            } else if round.is_final || !self.learn_more(&round, &placed, current, accept)? {
                let suggestions = self.suggestions(&round, current).map(|(_, it)| it).collect();
                let Round { matching, mut ambiguities, near_misses, .. } = round;
                ambiguities.extend(self.disputes.iter().map(|it| it.ambiguity(self.inventory)));
                return Ok(Conclusion { matching, suggestions, ambiguities, near_misses, surveys });
            }
        }
    }

    /// After a round that changed nothing, takes the first step that gives the next one something new.
    fn learn_more(
        &mut self,
        round: &Round,
        placed: &Placement,
        surveys: &[Survey],
        accept: &Accept<'_>,
    ) -> Result<bool, Diagnostics> {
        let ties = round
            .ties
            .iter()
            .map(|it| Contest { sources: it.sources.clone(), destinations: it.destinations.clone() });
        let mut unasked: Vec<Contest> = ties.chain(round.unvouched.iter().cloned()).collect();
        unasked.retain(|it| {
            placed.len() > self.witnesses || it.destinations.iter().any(|it| !self.probed.contains(it))
        });
        if !unasked.is_empty() {
            return self.ask_referrers(unasked, placed, surveys).map(|()| true);
        }
        Ok(self.hear_siblings(&round.matching, placed, surveys)
            || self.hear_shifts(placed, surveys)?
            || self.hear_objections(placed, surveys)?
            || self.decide(&round.matching)
            || self.offer(round, surveys, accept)?)
    }

    /// Withholds the pairs that would hand something to a stranger, and says whether there is one.
    fn hear_siblings(&mut self, matching: &Matching, placed: &Placement, surveys: &[Survey]) -> bool {
        let is_open =
            |object: &ObjectId| !self.decided.contains_key(object) && !self.shifted.contains_key(object);
        if !matching.keys().any(is_open) {
            return false;
        }
        let mut withheld = turnover::withheld(&self.comparer, &self.undecided(surveys, placed), matching);
        withheld.retain(|object, _| is_open(object) && matching[object].1 != Evidence::Resumed);
        let is_new = !withheld.is_empty();
        self.withheld.extend(withheld);
        is_new
    }

    fn suggestions<'r>(
        &'r self,
        round: &'r Round,
        surveys: &'r [Survey],
    ) -> impl Iterator<Item = (ObjectId, Suggestion)> + 'r {
        round.suggested.iter().filter_map(move |(object, to)| {
            let is_withheld = self.withheld.contains_key(object);
            Some((
                *object,
                suggestions::describe(&self.comparer, *object, declared_at(surveys, to)?, is_withheld)?,
            ))
        })
    }

    /// Puts the new suggestions to the user, and says whether one was accepted. Other moves may follow from it.
    fn offer(&mut self, round: &Round, surveys: &[Survey], accept: &Accept<'_>) -> Result<bool, Diagnostics> {
        let (all, known): (Vec<_>, usize) = (self.suggestions(round, surveys).collect(), self.decided.len());
        for (object, suggestion) in all {
            if self.offered.insert((object, suggestion.to.clone())) && accept(&suggestion)? {
                self.withheld.remove(&object);
                self.decided.insert(object, (suggestion.to, Evidence::Accepted));
            }
        }
        Ok(self.decided.len() > known)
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
        if !self.shifted.is_empty() {
            self.unseat(&mut unsettled, surveys);
        }
        unsettled.settle(&self.decided);
        unsettled
    }

    fn check_interrupt(&self) -> Result<(), Diagnostic> {
        match self.inventory.roots.iter().any(|root| root.context.interrupt.is_requested()) {
            true => Err(Diagnostic::error("Interrupted", "Nothing was changed.")),
            false => Ok(()),
        }
    }
}
