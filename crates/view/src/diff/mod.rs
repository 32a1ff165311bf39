//! The difference between two values, as a tree that says what to show.
//!
//! A [`Pair`] of values is walked by its schema (`by_schema`), by its type (`by_type`), or where the type is
//! `any`, by the shape of the data (`by_shape`). The resulting [`Diff`] is drawn by [`Renderer`]. A state is
//! drawn as a diff in which nothing changes.

pub(crate) mod align;
mod by_schema;
mod by_shape;
mod by_type;
mod pair;
mod render;
mod strings;
#[cfg(test)]
mod tests;

use terrane_value::{Str, Value};

pub(crate) use pair::{Pair, Paths};
pub(crate) use render::{Options, Renderer, padded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    Keep,
    Add,
    Remove,
    Change,
}

impl Edit {
    /// The edit of a collection, given one more of its members.
    fn including(self, member: Edit) -> Edit {
        if member == Edit::Keep || member == self { self } else { Edit::Change }
    }
}

pub(crate) struct Diff<'a> {
    pub edit: Edit,
    forces_replacement: bool,
    shape: Shape<'a>,
}

enum Shape<'a> {
    /// `None` is null.
    Primitive {
        before: Option<&'a Value>,
        after: Option<&'a Value>,
    },
    Sensitive {
        before: bool,
        after: bool,
        is_block: bool,
        plain: Box<Diff<'a>>,
    },
    /// With the value that there was before, if any.
    Unknown(Option<Box<Diff<'a>>>),
    WriteOnly,
    TypeChange(Box<[Diff<'a>; 2]>),
    Object(Vec<Member<'a>>, Layout),
    Map(Vec<Member<'a>>, Layout),
    List(Vec<Diff<'a>>, Layout),
    Set(Vec<Diff<'a>>, Layout),
    Block {
        attributes: Vec<Member<'a>>,
        blocks: Vec<Blocks<'a>>,
    },
}

/// Collections of nested attributes are laid out slightly differently from plain values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Plain,
    Nested,
}

type Member<'a> = (&'a Str, Diff<'a>);

/// All nested blocks of one type.
struct Blocks<'a> {
    name: &'a Str,
    /// With their labels, if they have any.
    items: Vec<(Option<&'a Str>, Diff<'a>)>,
    forces_replacement: bool,
}
