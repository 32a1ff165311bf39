//! The JSON form of values and types, as state and `jsonencode` have it.
//!
//! A value is written for a type. Where that type is `Dynamic`, the value's own type travels with it, as
//! `{"value": ..., "type": ...}`. Numbers are exact, and marks are not looked at.

mod decode;
mod encode;
mod types;

pub use decode::{decode, decode_implied, decode_known_attributes, from_node, from_node_implied};
pub use encode::{encode, encode_plain, push_string};
pub use terrane_json::{Fault, Node, Reader, SyntaxError, Token};
pub use types::{decode_type, encode_type, type_from_node};

use crate::{MAX_DEPTH, PathError};

// A type takes two levels of JSON for each of its own, and a state file adds a few around it.
const _: () = assert!(terrane_json::MAX_NESTING >= 2 * MAX_DEPTH + 16);

impl From<SyntaxError> for PathError {
    fn from(error: SyntaxError) -> PathError {
        PathError::new(error.to_string())
    }
}
