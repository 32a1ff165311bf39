//! Recognising one remote object at two addresses, with nothing but state to go by.

use std::collections::BTreeMap;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, Name};

use crate::pairing::pair_instances;
use crate::{Attributes, Instance, Object, State};

type Candidate<'a> = (AbsResourceInstance, &'a Object);

/// The new address of each managed instance that moved between two states, by its old address.
///
/// An object moved if it is no longer at its address, and exactly one other address newly holds an
/// object of its type with the same attributes or, failing that, the same `id`.
pub(crate) fn find(before: &State, after: &State) -> BTreeMap<AbsResourceInstance, AbsResourceInstance> {
    let (mut left, mut came) = (Vec::new(), Vec::new());
    for (address, old, new) in
        pair_instances(before, after).filter(|(address, ..)| address.resource.is_managed())
    {
        let (old, new) = (current(old), current(new));
        if !old.zip(new).is_some_and(|(old, new)| old.is_view_of(new)) {
            left.extend(old.map(|object| (address.clone(), object)));
            came.extend(new.map(|object| (address, object)));
        }
    }
    let mut moves = BTreeMap::new();
    pair_uniquely(&mut left, &mut came, &mut moves, |object| Some(&object.attributes));
    pair_uniquely(&mut left, &mut came, &mut moves, Object::telling_id);
    moves
}

pub(crate) fn current(instance: Option<&Instance>) -> Option<&Object> {
    instance?.current.as_deref()
}

/// What makes two objects indistinguishable.
pub(crate) fn fingerprint<'a>(address: &AbsResourceInstance, object: &'a Object) -> (Name, &'a Attributes) {
    (address.resource.type_name.clone(), &object.attributes)
}

/// Pairs the candidates whose key occurs once on each side, and takes them off both lists.
fn pair_uniquely<'a, K: Eq + Hash>(
    left: &mut Vec<Candidate<'a>>,
    came: &mut Vec<Candidate<'a>>,
    moves: &mut BTreeMap<AbsResourceInstance, AbsResourceInstance>,
    key: impl Fn(&'a Object) -> Option<K>,
) {
    if left.is_empty() || came.is_empty() {
        return;
    }
    let mut groups = FxHashMap::<_, [Vec<&AbsResourceInstance>; 2]>::default();
    for (side, candidates) in [&*left, &*came].into_iter().enumerate() {
        for (address, object) in candidates {
            if let Some(key) = key(object) {
                groups.entry((&address.resource.type_name, key)).or_default()[side].push(address);
            }
        }
    }
    for [from, to] in groups.into_values() {
        if let ([from], [to]) = (&from[..], &to[..]) {
            moves.insert((*from).clone(), (*to).clone());
        }
    }
    let arrived: FxHashSet<&AbsResourceInstance> = moves.values().collect();
    left.retain(|(address, _)| !moves.contains_key(address));
    came.retain(|(address, _)| !arrived.contains(address));
}
