//! The `validate` operation, which needs no state and calls no service.

use terrane_diag::Diagnostics;
use terrane_state::State;

use crate::Context;
use crate::graph::Graph;
use crate::moves::Removals;
use crate::static_checks::check_graph;

/// Checks references, types and arguments, whatever the variables and the state will be.
pub fn validate(context: &Context<'_>) -> Diagnostics {
    let mut diagnostics = match Graph::build(context, &State::default()) {
        Ok(graph) => check_graph(context, &graph),
        Err(errors) => return errors,
    };
    Removals::collect(context.config, &mut diagnostics);
    diagnostics
}
