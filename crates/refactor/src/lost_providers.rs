//! Objects whose provider configuration is gone, as when a module that holds its own is renamed.
//!
//! The state does not say how that provider was configured. So its successor is the one that is to create
//! objects of the same types and can read every one of these, if there is just one.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, ProviderInstance};
use terrane_engine::{Action, Survey, Surveyed, Surveyor};
use terrane_state::State;
use terrane_value::Value;

use crate::RootModule;
use crate::groups::{by_key, grouped};
use crate::inventory::find;

type Successors = FxHashMap<ProviderInstance, ProviderInstance>;

/// Surveys again if some objects can be given another provider. The result counts as incomplete, since no real
/// plan gets that far before the moves are made.
pub(crate) fn survey_with_successors(
    root: &RootModule<'_>,
    surveyor: &Surveyor<'_>,
    first: Survey,
) -> Survey {
    let lost = by_key(stranded(root, surveyor, &first).map(|it| (it.1, it)));
    let successors: Successors = (lost.iter())
        .filter_map(|objects| Some((objects[0].1.clone(), successor(surveyor, &first, objects)?)))
        .collect();
    if successors.is_empty() {
        return first;
    }
    Survey { is_complete: false, ..surveyor.first_survey(&handed_over(root.state, &successors), true) }
}

/// The undeclared objects whose provider no block configures and no declared instance uses.
fn stranded<'s>(
    root: &'s RootModule<'_>,
    surveyor: &'s Surveyor<'_>,
    first: &'s Survey,
) -> impl Iterator<Item = (AbsResourceInstance, &'s ProviderInstance)> {
    let config = root.context.config;
    let declared = first.instances.iter().filter(|it| it.config.is_some());
    let mut used: Vec<&ProviderInstance> = declared.map(|it| &it.change.provider).collect();
    used.dedup();
    let used = grouped(used, |it| *it);
    let is_lost = move |provider: &ProviderInstance| {
        let blocks = config.descendant(&provider.config.module).map(|it| &it.module.provider_configs);
        let has_block = (blocks.into_iter().flatten()).any(|(name, it)| {
            name.alias == provider.config.alias && it.provider.same_as(&provider.config.provider)
        });
        let is_missing =
            !has_block || (!provider.key.is_none() && surveyor.provider_settings(provider).is_none());
        is_missing && !used.iter().any(|it| it[0].same_as(provider))
    };
    let mut known = FxHashMap::default();
    let objects = first.state.resources.iter().filter(|(address, _)| address.resource.is_managed());
    let objects = objects.flat_map(|(address, it)| it.instances.iter().map(move |it| (address, it)));
    objects
        .filter(move |(_, (_, it))| *known.entry(&it.provider).or_insert_with(|| is_lost(&it.provider)))
        .filter(|(address, (_, it))| it.current.is_some() && config.resource(&address.config()).is_none())
        .map(|(address, (key, it))| (address.instance(key.clone()), &it.provider))
}

fn successor(
    surveyor: &Surveyor<'_>,
    first: &Survey,
    objects: &[(AbsResourceInstance, &ProviderInstance)],
) -> Option<ProviderInstance> {
    let lost = objects[0].1;
    let types: FxHashSet<_> = objects.iter().map(|(address, _)| &address.resource.type_name).collect();
    let creations = first.instances.iter().filter(|it| {
        let it = &it.change;
        it.action == Action::Create
            && types.contains(&it.address.resource.type_name)
            && it.provider.config.provider.same_as(&lost.config.provider)
    });
    let candidates = grouped(creations, |it| surveyor.provider_settings(&it.change.provider));
    let mut alone = State::default();
    for (address, _) in objects {
        alone.insert_instance(address, first.state.instance(address)?.clone());
    }
    let mut readers = candidates.into_iter().filter_map(|creations| {
        let provider = &creations[0].change.provider;
        let state = handed_over(&alone, &Successors::from_iter([(lost.clone(), provider.clone())]));
        let (settings, survey) = (surveyor.provider_settings(provider)?, surveyor.first_survey(&state, true));
        let is_at_home = |(address, _): &(AbsResourceInstance, _)| {
            find(&survey, address).is_some_and(|object| !lives_elsewhere(object, &settings, &creations))
        };
        objects.iter().all(is_at_home).then_some(provider)
    });
    readers.next().filter(|_| readers.next().is_none()).cloned()
}

/// Whether the object records another value for a setting of the provider that no block overrides. One that
/// records its region can be read from any other, and its plan there shows no change.
fn lives_elsewhere(object: &Surveyed, settings: &Value, creations: &[&Surveyed]) -> bool {
    fn text<'v>(value: &'v Value, name: &str) -> Option<&'v str> {
        value.get(name)?.as_str().filter(|it| !it.is_empty())
    }
    settings.as_fields().into_iter().flatten().any(|(name, _)| {
        let own = text(&object.change.before, name);
        own.zip(text(settings, name)).is_some_and(|(own, given)| own != given)
            && !creations.iter().any(|it| it.config.as_ref().and_then(|it| text(it, name)) == own)
    })
}

fn handed_over(state: &State, successors: &Successors) -> State {
    let mut state = state.clone();
    for resource in state.resources.values_mut() {
        for instance in Arc::make_mut(resource).instances.values_mut() {
            if let Some(successor) = successors.get(&instance.provider) {
                instance.provider = successor.clone();
            }
        }
    }
    state
}
