//! Putting objects at addresses on trial, to see which address each referrer means.

use rustc_hash::FxHashSet;
use terrane_diag::Diagnostics;
use terrane_engine::Survey;

use super::{Search, placement};
use crate::Location;
use crate::ids::ObjectId;
use crate::inventory::{Placement, find};
use crate::referrers::{Tokens, Trial, uncontested};
use crate::ties::Tie;

/// Where there are more addresses than objects, each trial covers another part of them.
const MOST_TRIALS: usize = 8;

/// Objects, and the addresses at which any of them can stand.
pub(super) type Contest<'c> = (&'c [ObjectId], &'c [Location]);

impl Search<'_, '_, '_> {
    pub(super) fn ask_referrers(
        &mut self,
        ties: &[&Tie],
        settled: &Placement,
        baseline: &[Survey],
    ) -> Result<(), Diagnostics> {
        self.probed.extend(ties.iter().flat_map(|it| it.destinations.iter().cloned()));
        self.witnesses = self.witnesses.max(settled.len());
        if !self.depended_on(ties.iter().flat_map(|it| it.sources.iter().copied())).is_empty() {
            let contests: Vec<Contest<'_>> =
                ties.iter().map(|it| (&it.sources[..], &it.destinations[..])).collect();
            self.pins.extend(uncontested(self.votes(&contests, settled, baseline)?));
        }
        Ok(())
    }

    /// Where referrers say that objects belong. `baseline` holds the surveys of `settled`.
    pub(super) fn votes(
        &self,
        contests: &[Contest<'_>],
        settled: &Placement,
        baseline: &[Survey],
    ) -> Result<FxHashSet<(ObjectId, Location)>, Diagnostics> {
        let trials = contests
            .iter()
            .map(|(sources, destinations)| destinations.len().div_ceil(sources.len()))
            .max()
            .unwrap_or(0);
        let mut votes = FxHashSet::default();
        let unsettled = self.inventory.unsettled(baseline, settled);
        let staying: FxHashSet<ObjectId> = unsettled.doubtful.into_iter().chain(unsettled.staying).collect();
        for part in 0..trials.min(MOST_TRIALS) {
            let stand_ins = contests.iter().flat_map(|(sources, destinations)| {
                let skipped = (part * sources.len()) % destinations.len().next_multiple_of(sources.len());
                sources.iter().copied().zip(destinations.iter().skip(skipped).cloned())
            });
            let (trial, surveys) = self.spread(stand_ins.collect(), settled, &staying)?;
            let contenders = contests.iter().flat_map(|(sources, _)| *sources).chain(trial.keys()).copied();
            if let Some(tokens) = Tokens::new(self.inventory, contenders) {
                votes.extend(
                    Trial {
                        inventory: self.inventory,
                        settled,
                        baseline,
                        staying: &staying,
                        trial: &trial,
                        surveys: &surveys,
                        tokens: &tokens,
                    }
                    .votes(),
                );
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
            let surveys = self.inventory.survey(&placed)?;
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
