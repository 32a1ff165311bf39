//! Text for people.

pub(crate) mod change;
mod copies;
mod diagnostics;
mod outputs;
mod plan;
mod state;

pub use diagnostics::{diagnostic, warnings};
pub use outputs::{output, outputs, raw_output};
pub use plan::{applied, plan};
pub(crate) use plan::{output_changes, relevant_drift};
pub use state::{instance, state};
