//! Three-way merge. Nothing here depends on which side is ours, so both directions give the same state.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsResource, AbsResourceInstance};

use crate::pairing::{pair_up, triple_up};
use crate::{CheckResult, Instance, ResourceState, State, UnknownFields, moves};

/// Why two states cannot be merged. It names what is at stake, and never a value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Conflict {
    #[error("the states have different lineages ({0} and {1}), so they are unrelated")]
    Lineage(String, String),
    #[error("{0} was changed differently on the two sides")]
    BothChanged(String),
    #[error("{0} was changed on one side and deleted on the other")]
    ChangedAndDeleted(String),
    #[error("{0} was created on both sides, differently")]
    BothCreated(String),
    #[error("{0} was moved to {1} on one side and deleted on the other")]
    MovedAndDeleted(AbsResourceInstance, AbsResourceInstance),
    #[error("one object would be at both {0} and {1}")]
    TwoAddresses(AbsResourceInstance, AbsResourceInstance),
}

/// Combines what each side changed since `base`, by instance and by output. The serial is above both.
pub fn merge(base: &State, ours: &State, theirs: &State) -> Result<State, Vec<Conflict>> {
    let states = [base, ours, theirs];
    let lineages: BTreeSet<&String> =
        states.iter().map(|state| &state.lineage).filter(|it| !it.is_empty()).collect();
    if let [first, second, ..] = Vec::from_iter(lineages.iter().copied())[..] {
        return Err(vec![Conflict::Lineage(first.clone(), second.clone())]);
    }
    let mut merger = Merger::default();
    let merged = State {
        lineage: lineages.first().map(|lineage| (*lineage).clone()).unwrap_or_default(),
        serial: ours.serial.max(theirs.serial).saturating_add(1),
        resources: merge_maps(states.map(|state| Some(&state.resources)), |address, sides| {
            merger.resource(address, sides)
        }),
        outputs: merge_maps(states.map(|state| Some(&state.outputs)), |name, sides| {
            merger.choose(sides, || format!("output.{name}")).cloned()
        }),
        check_results: merge_maps(states.map(|state| Some(&state.check_results)), |_, sides| {
            check_result(sides)
        }),
        unknown_checks: triple_up(states.map(|state| state.unknown_checks.iter().map(|json| (json, ()))))
            .filter_map(|(json, sides)| pick(sides).flatten().map(|()| json.clone()))
            .collect(),
        unknown_fields: merger.fields(states.map(|state| Some(&state.unknown_fields)), "the state"),
    };
    merger.check_moves(states, &merged);
    merger.check_twins([ours, theirs], &merged);
    if merger.conflicts.is_empty() { Ok(merged) } else { Err(merger.conflicts.into_iter().collect()) }
}

/// The side that changed, or `None` if both did and differ.
fn pick<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
    match () {
        () if ours == theirs || theirs == base => Some(ours),
        () if ours == base => Some(theirs),
        () => None,
    }
}

fn merge_maps<'a, K: Ord + Clone + 'a, V: 'a, M: FromIterator<(K, V)>>(
    maps: [Option<&'a M>; 3],
    mut merge_entry: impl FnMut(&K, [Option<&'a V>; 3]) -> Option<V>,
) -> M
where
    &'a M: IntoIterator<Item = (&'a K, &'a V)>,
{
    let entries = triple_up(maps.map(|map| map.into_iter().flatten()));
    entries.filter_map(|(key, sides)| Some((key.clone(), merge_entry(key, sides)?))).collect()
}

/// Results are worked out again by the next plan, so the worse one stands in where they disagree.
fn check_result(sides: [Option<&CheckResult>; 3]) -> Option<CheckResult> {
    if let Some(result) = pick(sides) {
        return result.cloned();
    }
    let objects = merge_maps(sides.map(|side| side.map(|result| &result.objects)), |_, sides| {
        pick(sides).unwrap_or(sides[1].max(sides[2])).cloned()
    });
    let unknown_fields = sides[1..].iter().flatten().map(|result| &result.unknown_fields).max();
    Some(CheckResult {
        unknown_fields: unknown_fields.cloned().unwrap_or_default(),
        ..CheckResult::of_objects(objects)
    })
}

#[derive(Default)]
struct Merger {
    conflicts: BTreeSet<Conflict>,
}

impl Merger {
    fn choose<T: PartialEq + Copy>(
        &mut self,
        sides: [Option<T>; 3],
        subject: impl FnOnce() -> String,
    ) -> Option<T> {
        pick(sides).unwrap_or_else(|| {
            self.conflicts.insert(match sides {
                [None, ..] => Conflict::BothCreated(subject()),
                [_, Some(_), Some(_)] => Conflict::BothChanged(subject()),
                _ => Conflict::ChangedAndDeleted(subject()),
            });
            None
        })
    }

    fn fields(&mut self, sides: [Option<&UnknownFields>; 3], owner: impl std::fmt::Display) -> UnknownFields {
        merge_maps(sides, |name, sides| {
            self.choose(sides, || format!("the field {name:?} of {owner}")).cloned()
        })
    }

    fn resource(
        &mut self,
        address: &AbsResource,
        sides: [Option<&Arc<ResourceState>>; 3],
    ) -> Option<Arc<ResourceState>> {
        if let Some(resource) = pick(sides) {
            return resource.cloned();
        }
        let mut instances =
            merge_maps(sides.map(|side| side.map(|resource| &resource.instances)), |key, sides| {
                self.instance(&address.instance(key.clone()), sides).cloned()
            });
        // A side without the resource has no opinion on what its instances share.
        let shared = sides.map(|side| side.or(sides[0]));
        let configs = shared.map(|side| side?.provider_config());
        let config = match configs {
            _ if instances.is_empty() => return None,
            [_, Some(ours), Some(theirs)] if ours.same_as(theirs) => {
                pick(configs).flatten().unwrap_or(ours.min(theirs))
            }
            _ => self.choose(configs, || format!("the provider of {address}"))?,
        };
        instances.values_mut().for_each(|instance| instance.provider.config = config.clone());
        let unknown_fields =
            self.fields(shared.map(|side| side.map(|resource| &resource.unknown_fields)), address);
        Some(Arc::new(ResourceState { instances, unknown_fields }))
    }

    fn instance<'a>(
        &mut self,
        address: &AbsResourceInstance,
        sides: [Option<&'a Instance>; 3],
    ) -> Option<&'a Instance> {
        let contents = sides.map(|side| side.map(Content));
        let either = || contents[1..].iter().copied().flatten().max_by_key(|side| side.rank());
        let chosen = match contents {
            // They may still differ in the identities that they have.
            [_, Some(ours), Some(theirs)] if ours == theirs => either(),
            // Each side gave it an identity of its own, and neither is the base's.
            [Some(base), Some(ours), Some(theirs)] if base == ours && base == theirs => either(),
            _ if address.resource.is_managed() => self.choose(contents, || address.to_string()),
            // Every plan reads a data source again, so either reading will do.
            _ => pick(contents).unwrap_or_else(either),
        };
        chosen.map(|content| content.0)
    }

    /// Finds the objects that one side moved while the other deleted them or moved them elsewhere.
    fn check_moves(&mut self, [base, ours, theirs]: [&State; 3], merged: &State) {
        let sides = [ours, theirs].map(|side| (side, moves::find(base, side)));
        for [(_, moved), (other, moved_by_other)] in [[&sides[0], &sides[1]], [&sides[1], &sides[0]]] {
            for (from, to) in moved.iter().filter(|(_, to)| merged.instance(to).is_some()) {
                self.conflicts.extend(match moved_by_other.get(from) {
                    Some(elsewhere) if elsewhere == to => None,
                    Some(elsewhere) => {
                        Some(Conflict::TwoAddresses(to.min(elsewhere).clone(), to.max(elsewhere).clone()))
                    }
                    None if other.instance(from).is_some() || other.instance(to).is_some() => None,
                    None => Some(Conflict::MovedAndDeleted(from.clone(), to.clone())),
                });
            }
        }
    }

    /// Finds the objects that the sides each have at another address, as two imports of one object leave.
    fn check_twins(&mut self, sides: [&State; 2], merged: &State) {
        let mut exclusive = FxHashMap::<_, [Option<AbsResourceInstance>; 2]>::default();
        for (address, instance) in merged.instances().filter(|(address, _)| address.resource.is_managed()) {
            let Some(object) = &instance.current else { continue };
            let has = sides.map(|side| {
                side.object(&address, None).is_some_and(|own| own.attributes == object.attributes)
            });
            if has[0] != has[1] {
                let key = (&instance.provider, moves::fingerprint(&address, object));
                exclusive.entry(key).or_default()[usize::from(has[1])].get_or_insert(address);
            }
        }
        for pair in exclusive.into_values() {
            if let [Some(a), Some(b)] = pair {
                self.conflicts.insert(if a < b {
                    Conflict::TwoAddresses(a, b)
                } else {
                    Conflict::TwoAddresses(b, a)
                });
            }
        }
    }
}

/// An instance, compared without the provider configuration, which is merged for its whole resource, and without
/// the identities that only one side has.
#[derive(Clone, Copy)]
struct Content<'a>(&'a Instance);

impl Content<'_> {
    /// An order that does not depend on the side, and puts identities last.
    fn rank(self) -> (usize, Option<String>) {
        let identities = self.0.objects().filter(|(_, object)| object.identity.is_some()).count();
        (identities, serde_json::to_string(&(&self.0.current, &self.0.deposed, &self.0.provider.key)).ok())
    }
}

impl PartialEq for Content<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.provider.key == other.0.provider.key
            && pair_up(self.0.objects(), other.0.objects())
                .all(|(_, own, other)| own.zip(other).is_some_and(|(a, b)| a.same_but_for_lost_identity(b)))
    }
}
