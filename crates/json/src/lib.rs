//! The one reader of JSON text, under values, states and the JSON syntax of configurations.
//!
//! `serde_json` is ruled out for those: it rounds numbers, refuses half a surrogate pair, which the reference
//! accepts, and gives no places. It serves the documents of a fixed shape, such as a registry's answers.
//!
//! A [`Reader`] is a cursor: its caller says what should come next, and so builds its own result with no tree in
//! between. [`Node`] is the tree, for callers that must look ahead. Numbers stay text, strings borrow from the input
//! where they can, and a [`SyntaxError`] never quotes the input, which may be secret.
//!
//! Internal to terrane: this crate offers no public API.

mod reader;

pub use reader::{Fault, MAX_NESTING, Node, Reader, SyntaxError, Token};
