//! The shared insides of lists, sets, tuples, maps and objects.

use std::sync::{Arc, OnceLock};

use crate::{Marks, Str, Type, Value, normalize};

/// What a collection remembers about everything inside it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Summary {
    pub depth: u32,
    pub size: u32,
    /// The bytes of all strings and keys.
    pub text: u32,
    pub marks: Marks,
    pub has_unknown: bool,
}

impl Summary {
    pub fn of_text(bytes: usize) -> Summary {
        Summary { text: bytes.try_into().unwrap_or(u32::MAX), ..Summary::default() }
    }

    fn of(values: &[Value]) -> Summary {
        let mut summary = Summary::default();
        for value in values {
            let inner = value.summary();
            summary.depth = summary.depth.max(inner.depth);
            summary.size = summary.size.saturating_add(inner.size).saturating_add(1);
            summary.text = summary.text.saturating_add(inner.text);
            summary.marks |= value.marks() | inner.marks;
            summary.has_unknown |= inner.has_unknown;
        }
        summary.depth = summary.depth.saturating_add(1);
        summary
    }
}

struct Items {
    values: Box<[Value]>,
    /// The type of the whole collection. Tuples and objects work it out when first asked.
    ty: OnceLock<Type>,
    summary: Summary,
}

impl Items {
    fn new(ty: Option<Type>, values: Vec<Value>) -> Items {
        Items {
            summary: Summary::of(&values),
            values: values.into(),
            ty: ty.map(OnceLock::from).unwrap_or_default(),
        }
    }
}

/// The elements of a list, a set or a tuple.
#[derive(Clone)]
pub struct Seq(Arc<Items>);

impl Seq {
    pub(crate) fn new(ty: Option<Type>, values: Vec<Value>) -> Seq {
        Seq(Arc::new(Items::new(ty, values)))
    }

    pub(crate) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| Type::tuple(self.iter().map(|value| value.ty().clone())))
    }

    pub(crate) fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn summary(&self) -> Summary {
        self.0.summary
    }

    /// Whether both are the very same collection, which implies equal contents.
    pub fn ptr_eq(&self, other: &Seq) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::ops::Deref for Seq {
    type Target = [Value];
    fn deref(&self) -> &[Value] {
        &self.0.values
    }
}

impl<'a> IntoIterator for &'a Seq {
    type Item = &'a Value;
    type IntoIter = std::slice::Iter<'a, Value>;
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl std::fmt::Debug for Seq {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

/// The entries of a map or the attributes of an object, sorted by key.
#[derive(Clone)]
pub struct Fields(Arc<Entries>);

struct Entries {
    keys: Arc<[Str]>,
    items: Items,
}

type FieldsIter<'a> = std::iter::Zip<std::slice::Iter<'a, Str>, std::slice::Iter<'a, Value>>;

impl Fields {
    /// `keys` must be sorted and distinct, with one value each.
    pub(crate) fn new(ty: Option<Type>, keys: Arc<[Str]>, values: Vec<Value>) -> Fields {
        debug_assert_eq!(keys.len(), values.len());
        let mut items = Items::new(ty, values);
        let names = Summary::of_text(keys.iter().map(|key| key.len()).sum());
        items.summary.text = items.summary.text.saturating_add(names.text);
        Fields(Arc::new(Entries { keys, items }))
    }

    pub(crate) fn ty(&self) -> &Type {
        self.0.items.ty.get_or_init(|| {
            let types = self.values().map(|value| value.ty().clone()).collect();
            Type::Object(Arc::new(crate::ObjectType::new(self.0.keys.clone(), types, Vec::new())))
        })
    }

    /// The type, if it has been worked out already.
    pub(crate) fn cached_type(&self) -> Option<&Type> {
        self.0.items.ty.get()
    }

    pub(crate) fn summary(&self) -> Summary {
        self.0.items.summary
    }

    pub(crate) fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn shared_keys(&self) -> &Arc<[Str]> {
        &self.0.keys
    }

    pub(crate) fn same_keys(&self, other: &Fields) -> bool {
        Arc::ptr_eq(&self.0.keys, &other.0.keys) || self.0.keys == other.0.keys
    }

    /// Whether both are the very same collection, which implies equal contents.
    pub fn ptr_eq(&self, other: &Fields) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub fn len(&self) -> usize {
        self.0.keys.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.keys.is_empty()
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        // Few keys have the same length, which is quicker to compare than their order.
        const FEW: usize = 16;
        match &*self.0.keys {
            keys if keys.len() <= FEW => keys
                .iter()
                .position(|it| it.len() == key.len() && (it.as_ptr() == key.as_ptr() || **it == *key)),
            keys => keys.binary_search_by(|candidate| (**candidate).cmp(key)).ok(),
        }
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.items.values.get(self.position(key)?)
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    pub fn keys(&self) -> std::slice::Iter<'_, Str> {
        self.0.keys.iter()
    }

    pub fn values(&self) -> std::slice::Iter<'_, Value> {
        self.0.items.values.iter()
    }

    pub fn iter(&self) -> FieldsIter<'_> {
        self.keys().zip(self.values())
    }
}

impl<'a> IntoIterator for &'a Fields {
    type Item = (&'a Str, &'a Value);
    type IntoIter = FieldsIter<'a>;
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl std::fmt::Debug for Fields {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

/// Normalises and sorts keys. Of two entries with one key, the later wins.
pub(crate) fn sorted_by_key<K: Into<Str>, V>(
    entries: impl IntoIterator<Item = (K, V)>,
) -> (Arc<[Str]>, Vec<V>) {
    let mut entries: Vec<(Str, V)> =
        entries.into_iter().map(|(key, value)| (normalize(key.into()), value)).collect();
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
    }
    let mut values = Vec::with_capacity(entries.len());
    let keys = entries.into_iter().map(|(key, value)| {
        values.push(value);
        key
    });
    (keys.collect(), values)
}
