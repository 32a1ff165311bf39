//! Grouping that keeps the order of first appearance, so that no result depends on a hash.

use std::hash::Hash;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

pub(crate) fn by_key<K: Hash + Eq, T>(entries: impl IntoIterator<Item = (K, T)>) -> Vec<Vec<T>> {
    let mut groups = IndexMap::<K, Vec<T>, FxBuildHasher>::default();
    entries.into_iter().for_each(|(key, item)| groups.entry(key).or_default().push(item));
    groups.into_values().collect()
}

pub(crate) fn grouped<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    mut key: impl FnMut(&T) -> K,
) -> Vec<Vec<T>> {
    by_key(items.into_iter().map(|item| (key(&item), item)))
}

/// The pairs whose signature nobody else has.
pub(crate) fn unique_pairs<A, B, K: Hash + Eq>(
    left: impl IntoIterator<Item = (A, K)>,
    right: impl IntoIterator<Item = (B, K)>,
) -> Vec<(A, B)> {
    let left = left.into_iter().map(|(item, signature)| (signature, (Some(item), None)));
    let right = right.into_iter().map(|(item, signature)| (signature, (None, Some(item))));
    let pairs = by_key(left.chain(right)).into_iter().filter_map(|alike| match <[_; 2]>::try_from(alike) {
        Ok([(Some(left), _), (_, Some(right))]) => Some((left, right)),
        _ => None,
    });
    pairs.collect()
}
