//! A list that many objects hold.

use std::sync::Arc;

/// All empty `Arc`s of slices count their holders in one place, over which the cores would fight. So this has none.
#[derive(Clone, Debug, Eq)]
pub(crate) struct SharedList<T: PartialEq>(Option<Arc<[T]>>);

impl<T: PartialEq> Default for SharedList<T> {
    fn default() -> Self {
        SharedList(None)
    }
}

impl<T: PartialEq> From<Vec<T>> for SharedList<T> {
    fn from(items: Vec<T>) -> Self {
        SharedList((!items.is_empty()).then(|| items.into()))
    }
}

/// An `Arc` of a slice compares the items even with itself.
impl<T: PartialEq> PartialEq for SharedList<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq::<[T]>(&**self, &**other) || **self == **other
    }
}

impl<T: PartialEq> std::ops::Deref for SharedList<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}
