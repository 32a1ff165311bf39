//! A sorted map for the instances of one resource.

use std::collections::{BTreeMap, btree_map};
use std::iter::Chain;

use terrane_addr::InstanceKey;

/// Most resources have one instance, and a `BTreeMap` makes room for eleven. So the first is kept beside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByKey<T> {
    /// Has the least key, and is absent only if there is none.
    first: Option<(InstanceKey, T)>,
    rest: BTreeMap<InstanceKey, T>,
}

impl<T> Default for ByKey<T> {
    fn default() -> Self {
        ByKey { first: None, rest: BTreeMap::new() }
    }
}

impl<T> ByKey<T> {
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.rest.len()
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    pub fn contains_key(&self, key: &InstanceKey) -> bool {
        self.get(key).is_some()
    }

    pub fn get(&self, key: &InstanceKey) -> Option<&T> {
        let (least, value) = self.first.as_ref()?;
        if least == key { Some(value) } else { self.rest.get(key) }
    }

    pub fn get_mut(&mut self, key: &InstanceKey) -> Option<&mut T> {
        let (least, value) = self.first.as_mut()?;
        if least == key { Some(value) } else { self.rest.get_mut(key) }
    }

    pub fn get_or_insert_with(&mut self, key: InstanceKey, make: impl FnOnce() -> T) -> &mut T {
        if self.first.as_ref().is_some_and(|(least, _)| *least < key) {
            return self.rest.entry(key).or_insert_with(make);
        }
        self.rest.extend(self.first.take_if(|(least, _)| *least > key));
        &mut self.first.get_or_insert_with(|| (key, make())).1
    }

    pub fn insert(&mut self, key: InstanceKey, value: T) {
        if self.first.as_ref().is_some_and(|(least, _)| *least < key) {
            self.rest.insert(key, value);
        } else {
            self.rest.extend(self.first.take_if(|(least, _)| *least > key));
            self.first = Some((key, value));
        }
    }

    pub fn remove(&mut self, key: &InstanceKey) -> Option<T> {
        let Some((_, value)) = self.first.take_if(|(least, _)| least == key) else {
            return self.rest.remove(key);
        };
        self.first = self.rest.pop_first();
        Some(value)
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&InstanceKey, &mut T)> {
        self.first.iter_mut().map(|(key, value)| (&*key, value)).chain(&mut self.rest)
    }

    pub fn keys(&self) -> impl Iterator<Item = &InstanceKey> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.iter_mut().map(|(_, value)| value)
    }
}

impl<'a, T> IntoIterator for &'a ByKey<T> {
    type Item = (&'a InstanceKey, &'a T);
    type IntoIter = Chain<std::option::IntoIter<Self::Item>, btree_map::Iter<'a, InstanceKey, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.first.as_ref().map(|(key, value)| (key, value)).into_iter().chain(&self.rest)
    }
}

impl<T> IntoIterator for ByKey<T> {
    type Item = (InstanceKey, T);
    type IntoIter = Chain<std::option::IntoIter<Self::Item>, btree_map::IntoIter<InstanceKey, T>>;

    fn into_iter(self) -> Self::IntoIter {
        self.first.into_iter().chain(self.rest)
    }
}

/// Of two entries with one key, the later wins.
impl<T> FromIterator<(InstanceKey, T)> for ByKey<T> {
    fn from_iter<I: IntoIterator<Item = (InstanceKey, T)>>(entries: I) -> Self {
        let mut entries = entries.into_iter().fuse();
        let (earliest, mut rest) = (entries.next(), BTreeMap::from_iter(entries));
        let precedes = |(key, _): &(InstanceKey, T)| rest.keys().next().is_none_or(|next| key < next);
        if earliest.as_ref().is_none_or(precedes) {
            return ByKey { first: earliest, rest };
        }
        rest.extend(earliest.filter(|(key, _)| !rest.contains_key(key)));
        ByKey { first: rest.pop_first(), rest }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::tests::seeded())]

        #[test]
        fn it_behaves_as_a_sorted_map(steps in prop::collection::vec((0..3u8, 0..5i64, any::<u8>()), 0..20)) {
            let (mut ours, mut model) = (ByKey::default(), BTreeMap::new());
            for &(step, key, value) in &steps {
                let key = InstanceKey::Int(key);
                prop_assert_eq!(ours.get(&key), model.get(&key));
                match step {
                    0 => prop_assert_eq!(ours.remove(&key), model.remove(&key)),
                    1 => prop_assert_eq!(
                        ours.get_or_insert_with(key.clone(), || value),
                        model.entry(key).or_insert(value)
                    ),
                    _ => drop((ours.insert(key.clone(), value), model.insert(key, value))),
                }
                prop_assert!(ours.iter().eq(&model) && ours.len() == model.len());
                prop_assert_eq!(&ours, &model.clone().into_iter().collect());
            }
            let entries = steps.iter().map(|&(_, key, value)| (InstanceKey::Int(key), value));
            prop_assert!(ByKey::from_iter(entries.clone()).into_iter().eq(BTreeMap::from_iter(entries)));
        }
    }
}
