//! Where unknown values come from.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use terrane_diag::{Diagnostic, Kind, Span};
use terrane_value::Value;

use super::{Cell, Walk};
use crate::graph::{Edge, NodeId, NodeKind};

/// Explaining an error reads the whole graph, so only the first few are explained.
const MOST_EXPLAINED: usize = 20;
const MOST_NAMED: usize = 10;

impl Walk<'_> {
    /// The resources whose unknown values reach a node: through its expression at `place`, or through any.
    pub fn unknown_sources(&self, node: NodeId, place: Option<Span>) -> Vec<NodeId> {
        let is_there = |edge: &&Edge| place.is_none_or(|place| lies_within(edge.span, place));
        let (mut sources, mut seen) = (BTreeSet::new(), FxHashSet::default());
        let mut pending: Vec<&Edge> = self.graph.value_edges(node).filter(is_there).collect();
        while let Some(edge) = pending.pop() {
            let target = &self.graph.nodes[edge.to];
            let module = &self.graph.modules[target.module];
            let further: &[NodeId] = match target.kind {
                NodeKind::Resource(_) => {
                    sources.extend(self.reads_unknown(edge).then_some(edge.to));
                    continue;
                }
                NodeKind::Close => &module.outputs,
                _ => std::slice::from_ref(&edge.to),
            };
            for &next in further.iter().filter(|&&it| self.has_unknown_value(it) && seen.insert(it)) {
                pending.extend(self.graph.value_edges(next));
                // An argument may be `each.value`, and an output may be of instances that cannot be told.
                pending.extend(self.graph.value_edges(module.expand));
            }
        }
        sources.into_iter().collect()
    }

    fn has_unknown_value(&self, node: NodeId) -> bool {
        match self.cells[node].get() {
            Some(Cell::Values(values)) => values.is_empty() || !values.iter().all(Value::is_wholly_known),
            _ => false,
        }
    }

    fn reads_unknown(&self, edge: &Edge) -> bool {
        let is_unknown = |object: Value| !edge.path().get(&object).unwrap_or(&object).is_wholly_known();
        self.instances(edge.to).iter().any(|instances| {
            let mut keys =
                instances.expansion.keys.iter().filter(|it| edge.key().is_none() || *it == edge.key());
            !instances.expansion.is_known || keys.any(|key| instances.get(key).is_some_and(is_unknown))
        })
    }

    /// Adds to each error about an unknown value the objects that it would come from.
    pub(super) fn name_unknown_sources(&self, diagnostics: &mut [Diagnostic]) {
        for error in
            diagnostics.iter_mut().filter(|it| it.kind == Kind::UnknownUntilApply).take(MOST_EXPLAINED)
        {
            let Some(place) = error.span else { continue };
            let of_node = |node| self.unknown_sources(node, Some(place));
            let sources: BTreeSet<String> =
                self.graph.nodes.indices().flat_map(of_node).map(|it| self.graph.name(it)).collect();
            let more = (sources.len() > MOST_NAMED).then(|| format!("{} more", sources.len() - MOST_NAMED));
            let names: Vec<String> = sources.into_iter().take(MOST_NAMED).chain(more).collect();
            if !names.is_empty() {
                error.detail += &format!(" The missing values come from {}.", names.join(", "));
            }
        }
    }
}

fn lies_within(inner: Span, outer: Span) -> bool {
    inner.source == outer.source && (outer.start..outer.end).contains(&inner.start)
}
