//! From hops, one for each part of a value, to links, one for each address.

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::trail::{Found, Hop, HopId, Tracer};
use crate::{Cause, FirstCause, Link, Location};

impl Tracer<'_, '_> {
    pub(super) fn chain(&self, found: &Found) -> Vec<Link> {
        let mut links = IndexMap::new();
        let (mut pending, mut seen) = (found.hops.clone(), FxHashSet::<HopId>::default());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let hop = &self.hops[id];
            let mut position = |hop: &Hop| {
                let entry = links.entry((hop.station.root, hop.station.address.clone()));
                let position = entry.index();
                entry.or_insert_with(|| bare_link(hop));
                position
            };
            let own = position(hop);
            let sources: Vec<_> = hop.found.hops.iter().map(|&source| position(&self.hops[source])).collect();
            let link = &mut links[own];
            add_new(&mut link.sources, sources.into_iter().filter(|source| *source != own));
            add_new(&mut link.attributes, hop.attribute.clone());
            add_new(&mut link.causes, hop.found.causes.iter().cloned());
            pending.extend(hop.found.hops.iter().rev());
        }
        for link in links.values_mut() {
            let all = link.causes.clone();
            link.causes
                .retain(|it| it.is_certain || !all.contains(&Cause { is_certain: true, ..it.clone() }));
        }
        in_order(links.into_values().collect())
    }

    pub(super) fn first_cause(&self, found: &Found) -> FirstCause {
        let mut first = FirstCause { ends: Vec::new(), via: Vec::new() };
        for hop in found.hops.iter().map(|&id| &self.hops[id]) {
            for Hop { station, found, .. } in hop.ends.iter().map(|&id| &self.hops[id]) {
                add_new(
                    &mut first.ends,
                    found.causes.iter().map(|it| (station.root, station.address.clone(), it.clone())),
                );
            }
            let replaced = hop.replaced.iter().map(|&id| &self.hops[id].station);
            add_new(&mut first.via, replaced.filter_map(|it| Some((it.root, it.object.clone()?.0))));
        }
        first
    }
}

fn bare_link(hop: &Hop) -> Link {
    Link {
        root: hop.station.root,
        address: hop.station.address.clone(),
        action: hop.station.object.as_ref().map(|(_, action)| *action),
        location: Location::of(hop.station.span),
        attributes: Vec::new(),
        sources: Vec::new(),
        causes: Vec::new(),
    }
}

fn add_new<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

/// Each link before its sources, and each branch to its end before the next one begins.
fn in_order(links: Vec<Link>) -> Vec<Link> {
    let mut readers = vec![0_usize; links.len()];
    links.iter().flat_map(|link| &link.sources).for_each(|&source| readers[source] += 1);
    let (mut order, mut ready) = (Vec::new(), Vec::from_iter((!links.is_empty()).then_some(0)));
    while let Some(next) = ready.pop() {
        order.push(next);
        for &source in links[next].sources.iter().rev() {
            readers[source] -= 1;
            ready.extend((readers[source] == 0 && source != 0).then_some(source));
        }
    }
    let mut places = vec![0; links.len()];
    order.iter().enumerate().for_each(|(place, &position)| places[position] = place);
    let moved = |&position: &usize| Link {
        sources: links[position].sources.iter().map(|&source| places[source]).collect(),
        ..links[position].clone()
    };
    order.iter().map(moved).collect()
}
