//! Putting objects at addresses on trial, to see which address each referrer means.

use rustc_hash::FxHashSet;
use terrane_diag::Diagnostics;
use terrane_engine::Survey;

use super::{Search, placement};
use crate::Location;
use crate::ids::ObjectId;
use crate::inventory::{Placement, find};
use crate::referrers::{Tokens, Trial, Votes, uncontested};

/// Where there are more addresses than objects, each trial covers another part of them.
const MOST_TRIALS: usize = 8;

/// Objects, and the addresses at which any of them can stand.
#[derive(Clone)]
pub(super) struct Contest {
    pub sources: Vec<ObjectId>,
    pub destinations: Vec<Location>,
}

/// Placements that together put an object at each address of the contests.
fn stand_ins(contests: &[Contest]) -> Vec<Placement> {
    let (mut covered, mut trials) = (FxHashSet::<&Location>::default(), Vec::new());
    while trials.len() < MOST_TRIALS {
        let (mut trial, mut filled, known) = (Placement::default(), FxHashSet::default(), covered.len());
        // Addresses that have had their turn are filled too, since a referrer may need several.
        for takes_any in [false, true] {
            for contest in contests {
                let mut free = contest.destinations.iter();
                for &object in &contest.sources {
                    if !trial.contains_key(&object)
                        && let Some(to) =
                            free.find(|&to| !filled.contains(to) && (takes_any || !covered.contains(to)))
                    {
                        trial.insert(object, to.clone());
                        filled.insert(to);
                    }
                }
            }
        }
        covered.extend(filled);
        if covered.len() == known {
            break;
        }
        trials.push(trial);
    }
    trials
}

impl Search<'_, '_, '_> {
    pub(super) fn ask_referrers(
        &mut self,
        mut contests: Vec<Contest>,
        settled: &Placement,
        baseline: &[Survey],
    ) -> Result<(), Diagnostics> {
        self.probed.extend(contests.iter().flat_map(|it| it.destinations.iter().cloned()));
        self.witnesses = self.witnesses.max(settled.len());
        let mentioned = self.depended_on(contests.iter().flat_map(|it| it.sources.iter().copied()));
        let mentioned: FxHashSet<ObjectId> = mentioned.into_iter().collect();
        // The others need no place of their own, and follow where they can.
        contests.retain(|it| it.sources.iter().any(|it| mentioned.contains(it)));
        if !contests.is_empty() {
            self.pins.extend(uncontested(&self.votes(&contests, settled, baseline, false)?));
        }
        Ok(())
    }

    /// Where referrers say that objects belong. `baseline` holds the surveys of `settled`, in which the
    /// contenders have no place unless they `are_seated`.
    pub(super) fn votes(
        &self,
        contests: &[Contest],
        settled: &Placement,
        baseline: &[Survey],
        are_seated: bool,
    ) -> Result<Votes, Diagnostics> {
        let mut votes = Votes::default();
        let unsettled = self.inventory.unsettled(baseline, settled);
        let staying: FxHashSet<ObjectId> = unsettled.doubtful.into_iter().chain(unsettled.staying).collect();
        for stand_ins in stand_ins(contests) {
            let (trial, surveys) = self.spread(stand_ins, settled, &staying)?;
            let contenders = contests.iter().flat_map(|it| &it.sources).chain(trial.keys()).copied();
            if let Some(tokens) = Tokens::new(self.inventory, contenders) {
                let trial = Trial {
                    inventory: self.inventory,
                    comparer: &self.comparer,
                    settled,
                    baseline: (!are_seated).then_some(baseline),
                    staying: &staying,
                    trial: &trial,
                    surveys: &surveys,
                    tokens: &tokens,
                };
                trial.add_votes(&mut votes);
            }
        }
        Ok(votes)
    }

    /// Those of the objects on whose resource a stored object depends.
    pub(super) fn depended_on(&self, objects: impl Iterator<Item = ObjectId>) -> Vec<ObjectId> {
        let inventory = self.inventory;
        // The instances of a resource share one list.
        let mut lists: Vec<_> =
            inventory.ids().filter_map(|it| Some(&inventory.stored(it)?.dependencies)).collect();
        lists.dedup();
        let resources: FxHashSet<_> = lists.into_iter().flat_map(|list| list.iter()).collect();
        let is_depended_on = |object: &ObjectId| {
            let change = &inventory.objects[*object].surveyed.change;
            change.moved_from.iter().chain([&change.address]).any(|it| resources.contains(&it.config()))
        };
        objects.filter(is_depended_on).collect()
    }

    /// Extends a trial to what follows from it, so that referrers further down are evaluated too.
    /// The `staying` objects stay, since they are the witnesses that show a trial to be the wrong way round.
    fn spread(
        &self,
        mut trial: Placement,
        settled: &Placement,
        staying: &FxHashSet<ObjectId>,
    ) -> Result<(Placement, Vec<Survey>), Diagnostics> {
        loop {
            self.check_interrupt()?;
            let placed: Placement =
                settled.iter().chain(&trial).map(|(&object, to)| (object, to.clone())).collect();
            let surveys = self.inventory.survey(&placed);
            let round = self.round(&surveys, &placed);
            let mut filled: FxHashSet<Location> = placed.values().cloned().collect();
            let guesses = round
                .ties
                .iter()
                .flat_map(|it| it.sources.iter().copied().zip(it.destinations.iter().cloned()));
            let is_known = |to: &Location| {
                find(&surveys[to.root], &to.address)
                    .and_then(|it| it.config.as_ref())
                    .is_some_and(|it| it.is_wholly_known())
            };
            let further = placement(&round.matching).into_iter().chain(guesses);
            let before = trial.len();
            trial.extend(further.filter(|(object, to)| {
                !placed.contains_key(object)
                    && !staying.contains(object)
                    && is_known(to)
                    && filled.insert(to.clone())
            }));
            if trial.len() == before {
                return Ok((trial, surveys));
            }
        }
    }
}
