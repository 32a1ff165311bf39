//! The graph, moves, plan and apply.
//!
//! A configuration becomes one static *graph*, with a node for each declaration and an edge for each
//! reference as written. Every operation is a *walk* over that graph, on as many threads as `-parallelism`
//! allows. A node works on all instances of its module at once, and its values are shared, so the cost is
//! linear in the number of instances.
//!
//! [`validate`] walks with unknown inputs. [`plan`] walks with a state and providers, and is given no way to
//! store anything. [`apply`] adds a step for each change, ordered also by the stored dependencies, and hands
//! each result to a sink before anything that depends on it starts.
//!
//! Internal to terrane: this crate offers no public API.

mod apply;
mod codec;
mod decide;
mod dependencies;
mod differences;
mod evaluate;
mod files;
mod graph;
mod import_arguments;
mod model;
mod moves;
mod object;
mod plan;
mod read;
mod schedule;
mod stored;
mod validate;
mod walk;

pub use apply::apply;
pub use differences::{Difference, attribute_name, brief, differences, overlap};
pub use evaluate::{Values, evaluate};
pub use files::FileDigests;
pub use graph::{DependencyGraph, GraphNode, GraphNodeKind, graph};
pub use model::*;
pub use plan::{Survey, Surveyed, Surveyor, Verdict, import, plan, refresh, verify};
pub use stored::decode_object;
pub use validate::validate;
pub use walk::conceal_secrets;
