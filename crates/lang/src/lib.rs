//! The evaluator, body decoding and the function library: from syntax to values.
//!
//! An [`Evaluator`] turns an expression into a value, and a body, with its `dynamic` blocks, into an object of a
//! provider's schema. It knows nothing about resources or variables. For `upper(var.server.name)` it asks a [`Scope`]
//! about the reference, gets the value of `var.server`, applies `.name` itself, and calls one of the [`functions`].
//! Loading, validating, planning and applying differ only in the scope that they give it, and in the
//! [`FunctionContext`], which holds what functions may know of the world: the folder, the clock and randomness.
//!
//! Three rules hold for every operator and function:
//!
//! - An unknown operand gives an unknown result, and no error, since the apply evaluates it again. Unknowns spread
//!   only as far as they must: `[unknown, 1]` has a known length, and `count` can use it.
//! - A result carries the marks of what it was made from, so a secret stays one through any expression.
//! - No error shows a marked value.
//!
//! A subexpression is evaluated once for as long as what it reads stays the same: across the turns of a loop, and
//! with a [`Memo`] across the instances of a block. Otherwise a `lookup` in a merged map would merge it again for each
//! instance. Evaluation recurses, so it needs a large stack.
//!
//! Results must equal the reference's to the byte, because a different string in an argument replaces a server.
//! The tables in `tests/functions` hold its answers.
//!
//! Internal to terrane: this crate offers no public API.

mod analysis;
mod constraint;
mod decode;
mod eval;
mod evaluator;
pub mod functions;
mod render;
mod scope;
#[cfg(test)]
mod tests;

pub use analysis::{
    BodyArgument, body_arguments, check_path, check_traversal, has_assumptions, is_pure, path_span,
    provider_calls,
};
pub use constraint::{Constraint, type_constraint};
pub use eval::{Budget, Memo, conversion_failure, step_key, traverse};
pub use evaluator::{Evaluator, constant};
pub use functions::FunctionContext;
pub use render::{describe_value, render_type, render_value};
pub use scope::{NoVariables, ProviderCall, ProviderFunction, ProviderParam, Scope};
