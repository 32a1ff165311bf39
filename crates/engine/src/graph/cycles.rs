//! Reporting loops.

use std::fmt::Write;

use terrane_diag::{Diagnostic, Diagnostics};

use super::{Graph, NodeId};

impl Graph<'_> {
    pub(super) fn cycle_errors(&self) -> Diagnostics {
        if self.order.len() == self.nodes.len() {
            return Diagnostics::new();
        }
        self.dag.shortest_cycles().iter().map(|cycle| self.cycle_error(cycle)).collect()
    }

    fn cycle_error(&self, cycle: &[NodeId]) -> Diagnostic {
        let names: Vec<String> = cycle.iter().map(|&node| self.name(node)).collect();
        let mut error =
            Diagnostic::error(format!("Cycle: {}", names.join(", ")), "Each of these needs the next:");
        for (position, &node) in cycle.iter().enumerate() {
            let next = (position + 1) % cycle.len();
            let _ = write!(error.detail, "\n  - {} needs {}", names[position], names[next]);
            let edge = self.nodes[node].edges.iter().find(|edge| edge.to == cycle[next]);
            if let Some(span) = edge.map(|edge| edge.span).filter(|span| !span.is_nowhere()) {
                let _ = write!(error.detail, " ({span})");
                error = error.or_at(span);
            }
        }
        error.hint("Remove one of these references. One in a branch that is never taken counts too.")
    }
}
