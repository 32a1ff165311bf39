//! The JSON formats. Members are written in the reference's order.

mod checks;
mod configuration;
mod diagnostics;
mod expressions;
mod functions;
mod hooks;
mod invocations;
mod modules;
mod plan;
mod provider_configs;
mod provider_schemas;
mod query;
mod review;
mod state;
pub(crate) mod stream;
mod values;
mod writer;

pub use configuration::configuration;
pub use diagnostics::validation;
pub use functions::functions;
pub use modules::modules;
pub use plan::{plan, roots};
pub use provider_schemas::provider_schemas;
pub use state::{identities, instance, instances, output, outputs, state};
