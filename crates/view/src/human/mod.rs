//! Text for people.

pub(crate) mod change;
mod diagnostics;
pub(crate) mod invocations;
mod outputs;
mod plan;
mod query;
mod roots;
mod state;

pub use crate::deferred::waiting;
pub use diagnostics::{diagnostic, warnings};
pub use outputs::{output, outputs, raw_output};
pub(crate) use plan::all_is_well;
pub use plan::{applied, plan};
pub use query::listings;
pub use roots::{fates, root_title, roots};
pub use state::{addresses, instance, listing, state};
