//! Objects that go on under another resource type.
//!
//! | the refactor | is found by | is written as |
//! | --- | --- | --- |
//! | Another type that the provider can move the state to | `convert` | `moved` |
//! | Another type for the same object | `successors` | `removed` and `import` |
//! | An inline block becomes a resource | `inline` | `import` |
//! | A resource becomes an inline block | `inline` | `removed` |
//!
//! Nothing here knows any provider's types. That an object exists and fits is never enough for an import, since
//! it may be someone else's: the state must show that it is managed here already, in its old form.

mod convert;
mod facts;
mod inline;
pub(crate) mod keys;
mod outlook;
mod rounds;
mod successors;
mod text;
mod vetoes;

use terrane_engine::{Difference, Importing};

use crate::Location;
pub(crate) use outlook::{Entry, Holders, Outlook};
pub(crate) use rounds::add_handovers;
pub(crate) use text::{import_block, moved_block};

/// A real object that another resource manages from now on, although no `moved` block can say so.
#[derive(Clone, Debug)]
pub struct Handover {
    pub kind: HandoverKind,
    pub from: Location,
    pub to: Location,
    /// What names the object in the `import` block, if there is one.
    pub import: Option<Importing>,
    /// What the next apply changes in place.
    pub edits: Vec<Difference>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HandoverKind {
    /// `from` is forgotten, and `to` imports its object.
    Successor,
    /// `to` imports what this attribute of `from` described.
    SplitOut(String),
    /// `from` is forgotten, and this attribute of `to` describes its object.
    FoldedIn(String),
}

impl Handover {
    /// Whether `from` leaves the state.
    pub fn releases(&self) -> bool {
        !matches!(self.kind, HandoverKind::SplitOut(_))
    }
}
