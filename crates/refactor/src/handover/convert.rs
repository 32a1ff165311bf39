//! Moves between types, for which the provider of the new type converts the state.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, InstanceKey};
use terrane_provider::RemoteObject;

use super::outlook::Holders;
use super::{Entry, Outlook};
use crate::groups::grouped;
use crate::{Ambiguity, Evidence, Move};

/// An address that more objects fit equally well is left alone.
const MOST_TWINS: usize = 24;

#[derive(Default)]
pub(super) struct Conversions {
    pub moves: Vec<Move>,
    pub ambiguities: Vec<Ambiguity>,
}

/// A source in the type of the destinations.
#[derive(PartialEq)]
struct Converted<'c> {
    source: &'c Entry<'c>,
    object: RemoteObject,
}

struct Fit<'c> {
    source: &'c Entry<'c>,
    destination: &'c Entry<'c>,
}

pub(super) fn conversions(
    outlook: &Outlook<'_>,
    sources: &[Entry<'_>],
    destinations: &[Entry<'_>],
) -> Conversions {
    let able = destinations.iter().filter(|it| it.provider.capabilities.move_state);
    let by_type = grouped(sources, |it| (it.type_name(), &it.surveyed.change.provider));
    let (mut namesakes, mut exact) = (Vec::new(), Vec::new());
    for destinations in grouped(able, |it| (it.type_name(), &it.surveyed.change.provider)) {
        let converted: Vec<_> =
            by_type.iter().flat_map(|all| convert(outlook, all, destinations[0])).collect();
        namesakes.extend(by_name(outlook, &converted, &destinations));
        exact.extend(by_values(outlook, &converted, &destinations));
    }
    let mut conversions = Conversions::default();
    let mut taken = FxHashSet::default();
    let same_key = |fit: &&Fit<'_>| {
        let (from, to) = (fit.source.address(), fit.destination.address());
        !from.key.is_none() && from.key == to.key && from.module == to.module
    };
    let stages: [(Vec<&Fit<'_>>, Evidence); 3] = [
        (namesakes.iter().collect(), Evidence::Name),
        (exact.iter().collect(), Evidence::Values),
        (exact.iter().filter(same_key).collect(), Evidence::Keys),
    ];
    for (mut fits, evidence) in stages {
        fits.retain(|fit| fit.ends().iter().all(|end| !taken.contains(end)));
        for fit in unrivalled(&fits) {
            taken.extend(fit.ends());
            conversions.moves.push(fit.describe(outlook, evidence));
        }
    }
    exact.retain(|fit| fit.ends().iter().all(|end| !taken.contains(end)));
    conversions.ambiguities = ambiguities(outlook, &exact);
    conversions
}

/// A provider takes over all objects of a type or none, so one refusal is the answer for all.
fn convert<'c>(
    outlook: &Outlook<'_>,
    sources: &[&'c Entry<'c>],
    destination: &Entry<'_>,
) -> Vec<Converted<'c>> {
    let [old, new] = [sources[0], destination].map(|it| &it.surveyed.change.provider.config.provider);
    let is_reachable = !old.same_as(new) || outlook.share_provider(sources[0], destination);
    if !is_reachable || sources[0].type_name() == destination.type_name() {
        return Vec::new();
    }
    let converted = sources.iter().map_while(|&source| {
        let stored = outlook.survey.state.instance(source.address())?;
        Some((source, outlook.surveyor.convert(destination.surveyed, source.address(), stored)?))
    });
    let read = converted.filter_map(|(source, object)| {
        let object =
            if outlook.refresh { outlook.surveyor.read(destination.surveyed, &object)? } else { object };
        Some(Converted { source, object })
    });
    read.collect()
}

/// Only the type in the address has changed. That is evidence enough for an edit in place too.
fn by_name<'c>(
    outlook: &Outlook<'_>,
    converted: &[Converted<'c>],
    destinations: &[&'c Entry<'c>],
) -> Vec<Fit<'c>> {
    let untyped = |it: &'c AbsResourceInstance| (&it.module, &it.resource.name, &it.key);
    let declared: FxHashMap<_, _> = destinations.iter().map(|&it| (untyped(it.address()), it)).collect();
    let fits = converted.iter().filter_map(|it| {
        let destination = *declared.get(&untyped(it.source.address()))?;
        outlook.edits(destination, &it.object).map(|_| Fit { source: it.source, destination })
    });
    fits.collect()
}

/// The object has every configured value, and nothing would change. A new key may be a new tenant with the
/// settings of one that left.
fn by_values<'c>(
    outlook: &Outlook<'_>,
    converted: &[Converted<'c>],
    destinations: &[&'c Entry<'c>],
) -> Vec<Fit<'c>> {
    let holders = Holders::new(converted.iter().map(|it| (it, &it.object.value)));
    let fits = destinations.iter().flat_map(|&destination| {
        let rarest = holders.by_rarity(destination.config()).first().copied().unwrap_or_default();
        let candidates = if rarest.len() > MOST_TWINS { &[] } else { rarest };
        let is_new_key = move |it: &Converted<'_>| {
            matches!((&it.source.address().key, &destination.address().key), (InstanceKey::Str(old), InstanceKey::Str(new)) if old != new)
        };
        let exact = (candidates.iter().filter(move |it| !is_new_key(it)))
            .filter(move |it| outlook.edits(destination, &it.object).is_some_and(|it| it.is_empty()));
        exact.map(move |it| Fit { source: it.source, destination })
    });
    fits.collect()
}

fn unrivalled<'f, 'c>(fits: &[&'f Fit<'c>]) -> Vec<&'f Fit<'c>> {
    let mut counts = FxHashMap::<_, usize>::default();
    fits.iter().flat_map(|fit| fit.ends()).for_each(|end| *counts.entry(end).or_default() += 1);
    fits.iter().copied().filter(|fit| fit.ends().iter().all(|end| counts[end] == 1)).collect()
}

fn ambiguities(outlook: &Outlook<'_>, fits: &[Fit<'_>]) -> Vec<Ambiguity> {
    let by_destination = grouped(fits, |fit| fit.destination.address());
    let sources =
        |fits: &Vec<&Fit<'_>>| fits.iter().map(|fit| outlook.location(fit.source)).collect::<Vec<_>>();
    let describe = |alike: Vec<Vec<&Fit<'_>>>| Ambiguity {
        from: sources(&alike[0]),
        to: alike.iter().map(|fits| outlook.location(fits[0].destination)).collect(),
    };
    grouped(by_destination, sources).into_iter().map(describe).collect()
}

impl<'c> Fit<'c> {
    fn ends(&self) -> [&'c AbsResourceInstance; 2] {
        [self.source.address(), self.destination.address()]
    }

    /// The proof fills in the edits.
    fn describe(&self, outlook: &Outlook<'_>, evidence: Evidence) -> Move {
        let change = &self.source.surveyed.change;
        Move {
            from: outlook.location(self.source),
            to: outlook.location(self.destination),
            stored_at: change.moved_from.as_ref().unwrap_or(&change.address).clone(),
            evidence,
            shared: Vec::new(),
            edits: Vec::new(),
            obstacle: None,
        }
    }
}
