//! Validating, planning and applying.
//!
//! ```text
//!   validate        plan         apply          the operations; none imports another
//!       |          /    \        /
//!   static_checks      order                    what two of them share
//!             \    |    /
//!               walk ---- schedule               values found so far; the threads
//!                |
//!              graph                             declarations and references
//! ```
//!
//! A configuration becomes one static *graph*: a node for each declaration of each module call, and an edge for
//! each reference as written. `count` and `for_each` add no nodes, so its size is that of the text.
//!
//! Every operation is a *walk* over that graph. A node works on all instances of its module at once (each is a
//! *frame*) and leaves its values for the nodes behind it. Variables, locals, outputs, checks and providers are
//! treated alike in every walk. Operations differ in what they do at a resource, and in a *policy*: plain data that
//! says what is read again, what an unknown key means and whether conditions are judged. A walk adds *steps* of its
//! own to the nodes, and a step runs once all that it waits for has succeeded.
//!
//! - [`validate`] walks with unknown inputs.
//! - [`plan`] moves and reads the stored objects, and asks a provider about each instance (a *subject*). It is given
//!   no way to store anything. [`refresh`], [`import`], [`verify`] and the [`Surveyor`] are plans under other policies.
//! - [`apply`] adds a step for each change. The stored dependencies order these too, since the block of what is
//!   destroyed may be gone. Each result goes to a sink before anything that depends on it starts.
//! - [`why`] walks with the values of a finished plan, and then follows a change back through the expressions.
//! - [`query`] asks providers which objects exist.
//!
//! Errors go into the walk's report, and the step returns a bare `Failed`. So one run shows every independent error.
//!
//! Two rules hold throughout. A run that covers part of the configuration leaves the rest whole (`walk::coverage`),
//! because it is what people use when the whole cannot be applied. And an apply only fills in what its plan left
//! unknown, because the plan is all that was reviewed.
//!
//! Internal to terrane: this crate offers no public API.

mod apply;
mod codec;
mod copies;
mod data_store;
mod decide;
mod dependencies;
mod differences;
mod evaluate;
mod explain;
mod files;
mod forecast;
mod generation;
mod graph;
mod import_arguments;
mod model;
mod moves;
mod object;
mod order;
mod output_uses;
mod plan;
mod provisioner_arguments;
mod query;
mod read;
mod schedule;
mod stages;
mod state_delta;
mod state_readers;
mod static_checks;
mod stored;
mod validate;
mod walk;

pub use apply::{apply, require_applicable};
pub use codec::ParsedPlan;
pub use copies::{Copies, hide_copies};
pub use data_store::{schema_for_kept_store, schema_for_written_store};
pub use differences::{Difference, attribute_name, brief, differences, overlap};
pub use evaluate::{Values, evaluate, evaluate_in};
pub use explain::{Inquiry, first_causes, why};
pub use files::FileDigests;
pub use forecast::Forecast;
pub use graph::{DependencyGraph, GraphNode, GraphNodeKind, graph};
pub use model::*;
pub use output_uses::outputs_read;
pub use plan::{Survey, Surveyed, Surveyor, Verdict, guard_across_roots, import, plan, refresh, verify};
pub use query::query;
pub use schedule::Dag;
pub use stages::{Stages, Wish};
pub use state_readers::{StateReader, state_readers, stored_state_readers};
pub use stored::decode_object;
pub use validate::validate;
pub use walk::conceal_secrets;
