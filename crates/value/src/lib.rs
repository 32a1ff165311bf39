//! Types, values, conversion, schemas and their wire forms: the data that the language and providers exchange.
//!
//! A plan is made before the objects in it exist, so a [`Value`] is more than JSON. It always has a [`Type`], and
//! its [`Kind`] is one of three things:
//!
//! | | example | meaning |
//! | --- | --- | --- |
//! | known | `"web"`, `[1, 2]` | Ordinary data. Its elements can still be null or unknown. |
//! | null | an argument that is left out | No value, though of a type. |
//! | unknown | the id of a server that is yet to be made | Decided by the apply. A [`Refinement`] says what is certain anyway, such as "not null". |
//!
//! Any value may also carry [`Marks`], such as "sensitive". They travel with it through expressions, but no provider
//! or state file knows them, so at those borders they are taken off as a list of [`Path`]s and put back afterwards.
//!
//! Lists, sets and maps have one element type. Tuples and objects, which are what `[...]` and `{...}` make, have one
//! for each element. [`convert`] turns a value into the type that its user wants, and [`unify`] finds a type that
//! several can take, as the two results of a conditional must. A [`Number`] is not limited to 64 bits.
//!
//! Values are immutable and shared, so cloning one costs a reference count. A collection remembers its type, its
//! depth, and whether it holds unknowns or marks, so asking never walks it, and every rewrite returns untouched
//! parts as they are. This is what keeps the cost of a plan linear.
//!
//! A [`schema::Block`] is a provider's description of one kind of object. Such objects travel as [`msgpack`], which
//! can say "unknown", and are stored as [`json`], which cannot. Nothing here knows HCL.
//!
//! Internal to terrane: this crate offers no public API.

mod collection;
mod convert;
mod equality;
pub mod flatmap;
pub mod json;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod refinement;
pub mod schema;
mod set;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod value;
mod walk;
mod weight;

pub use collection::{Fields, Seq};
pub use convert::{Defaults, can_convert, conformance_errors, convert, unify, unify_safely};
pub use marks::Marks;
pub use number::{Number, NumberError};
pub use path::{Path, PathError, PathStep};
pub use refinement::{Bound, Refinement, Unknown};
pub use text::{go_quote, normalize};
pub use types::{ObjectType, Type};
pub use value::{Kind, Value};

/// Shared text: strings, attribute names and map keys.
pub type Str = std::sync::Arc<str>;

/// How deeply values and types may nest. Decoders enforce it, and so must whatever builds values from
/// user input (see [`Value::depth`]), because walking a value recurses.
pub const MAX_DEPTH: usize = 1000;
