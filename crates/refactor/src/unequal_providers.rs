//! Pairs that would be moves, if their providers were configured alike.
//!
//! Nothing says which settings of a provider choose the account, and which only add a tag. So such a pair is a
//! near miss, for a person to judge.

use rustc_hash::FxHashSet;
use terrane_engine::{Difference, differences};
use terrane_value::{Marks, Value};

use crate::groups::grouped;
use crate::handover::Holders;
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Inventory};
use crate::search::{Conclusion, placement};
use crate::{MissReason, NearMiss, RootId};

/// More objects than this with all of an instance's values say nothing of any.
const MOST: usize = 3;

pub(crate) fn near_misses(inventory: &Inventory<'_, '_>, conclusion: &Conclusion) -> Vec<NearMiss> {
    let surveys = conclusion.surveys.as_deref().unwrap_or(inventory.first);
    let mut providers = RootId::enumerate(surveys)
        .flat_map(|(root, it)| it.instances.iter().map(move |it| (root, &it.change.provider)));
    if providers.next().is_none_or(|first| providers.all(|it| it == first)) {
        return Vec::new();
    }
    let placed =
        if conclusion.surveys.is_some() { placement(&conclusion.matching) } else { Default::default() };
    let mut unsettled = inventory.unsettled(surveys, &placed);
    let taken: FxHashSet<_> = conclusion.matching.values().map(|(to, _)| to).collect();
    unsettled.sources.retain(|it| !conclusion.matching.contains_key(it));
    unsettled.destinations.retain(|it| !taken.contains(&it.location()));
    let by_type = grouped(unsettled.destinations, |it| &it.surveyed.change.address.resource.type_name);
    let misses = by_type.into_iter().flat_map(|destinations| {
        let type_name = &destinations[0].surveyed.change.address.resource.type_name;
        let objects = unsettled.sources.iter().map(|&id| (id, &inventory.objects[id].surveyed.change));
        let holders = Holders::new(
            objects
                .filter(|(_, it)| it.address.resource.type_name == *type_name)
                .map(|(id, it)| (id, &it.before)),
        );
        destinations.into_iter().flat_map(|it| misses_of(inventory, &holders, it)).collect::<Vec<_>>()
    });
    misses.collect()
}

fn misses_of(
    inventory: &Inventory<'_, '_>,
    holders: &Holders<ObjectId>,
    destination: DeclaredInstance<'_>,
) -> Vec<NearMiss> {
    let lists = destination.surveyed.config.as_ref().map(|it| holders.by_rarity(it)).unwrap_or_default();
    let rarest =
        lists.into_iter().find(|all| !all.is_empty()).filter(|all| all.len() <= MOST).unwrap_or_default();
    let describe = |&source: &ObjectId| {
        let object = &inventory.objects[source];
        let (old, new) = (&object.surveyed.change.provider, &destination.surveyed.change.provider);
        let is_apart = old.config.provider.same_as(&new.config.provider)
            && inventory.kind(source) != destination.kind(inventory);
        let verdict = is_apart.then(|| inventory.judge(destination, &inventory.remote(source)))??;
        let before = inventory.surveyors[object.home.root].provider_settings(old)?;
        let after = inventory.surveyors[destination.root].provider_settings(new)?;
        (!verdict.action.is_replace()).then(|| NearMiss {
            from: object.home.clone(),
            to: destination.location(),
            reason: MissReason::ProvidersDiffer,
            differences: differing_settings(&before, &after),
        })
    };
    rarest.iter().filter_map(describe).collect()
}

/// Only their names: providers do not flag every credential as sensitive.
fn differing_settings(before: &Value, after: &Value) -> Vec<Difference> {
    let hidden = |settings: &Value| settings.map_children(|it| it.clone().with_marks(Marks::SENSITIVE));
    differences(&hidden(before), &hidden(after))
}
