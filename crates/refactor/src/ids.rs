//! Positions in the lists of a search, each a type of its own so that two cannot be mixed up.

use std::ops::{Index, IndexMut};

macro_rules! position {
    ($(#[$doc:meta])* $visibility:vis $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        $visibility struct $name(pub usize);

        impl $name {
            /// The items of a list that this type indexes, each with its id.
            #[allow(dead_code, reason = "not every list is gone through")]
            pub fn enumerate<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (Self, T)> {
                (0..).map(Self).zip(items)
            }
        }

        position!($name indexes [T]);
        position!($name indexes Vec<T>);
    };
    ($name:ident indexes $list:ty) => {
        impl<T> Index<$name> for $list {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.0]
            }
        }

        impl<T> IndexMut<$name> for $list {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0]
            }
        }
    };
}

position! {
    /// One of the root modules that are searched, in the order in which they were given.
    pub RootId
}

position! {
    /// A stored object in the inventory.
    pub(crate) ObjectId
}

position! {
    /// A group of rivals in one round.
    pub(crate) GroupId
}

/// Provider configurations that have the same settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProviderClass(pub usize);

position! {
    /// Sources of one kind that have the same values.
    pub(crate) SourceClass
}

position! {
    /// Destinations of one kind that have the same configuration.
    pub(crate) DestinationClass
}

position! {
    /// A (path, text) pair in an index.
    pub(crate) Term
}
