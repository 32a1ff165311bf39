//! The graph as others may see it.

use terrane_addr::ModulePath;
use terrane_diag::Diagnostics;
use terrane_state::State;

use super::{Graph, NodeKind, ROOT};
use crate::Context;

#[derive(Clone, Debug, Default)]
pub struct DependencyGraph {
    pub nodes: Vec<GraphNode>,
    /// The first of each pair depends on the second. Both are positions in `nodes`.
    pub edges: Vec<(usize, usize)>,
}

#[derive(Clone, Debug)]
pub struct GraphNode {
    /// The full address.
    pub name: String,
    pub kind: GraphNodeKind,
    pub module: ModulePath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphNodeKind {
    /// Where a module call's instances are found.
    ModuleStart,
    ModuleEnd,
    Variable,
    Local,
    Output,
    Resource,
    Provider,
    Check,
    /// An `action` block, or a resource's trigger for one.
    Action,
}

/// The declarations of a configuration, and what each refers to.
pub fn graph(context: &Context<'_>) -> (Option<DependencyGraph>, Diagnostics) {
    let graph = match Graph::build(context, &State::default()) {
        Ok(graph) => graph,
        Err(errors) => return (None, errors),
    };
    // The root module's own start and end come first, and say nothing.
    let skipped = graph.modules[ROOT].close.index() + 1;
    let mut exported = DependencyGraph::default();
    let mut diags = Diagnostics::new();
    for (id, node) in graph.nodes.iter_enumerated().skip(skipped) {
        let module = graph.modules[node.module].config.path.clone();
        let kind = match node.kind {
            NodeKind::Expand => GraphNodeKind::ModuleStart,
            NodeKind::Close => GraphNodeKind::ModuleEnd,
            NodeKind::Variable(_) => GraphNodeKind::Variable,
            NodeKind::Local(_) => GraphNodeKind::Local,
            NodeKind::Output(_) => GraphNodeKind::Output,
            NodeKind::Resource(_) | NodeKind::List(_) | NodeKind::Adoption(..) => GraphNodeKind::Resource,
            NodeKind::Provider(_) => GraphNodeKind::Provider,
            NodeKind::Check(_) => GraphNodeKind::Check,
            NodeKind::Action(_) | NodeKind::Trigger(_) => GraphNodeKind::Action,
        };
        let is_boundary = matches!(kind, GraphNodeKind::ModuleStart | GraphNodeKind::ModuleEnd);
        let name = if is_boundary { module.to_string() } else { graph.name(id) };
        exported.nodes.push(GraphNode { name, kind, module });
        let targets = node.edges.iter().filter_map(|edge| edge.to.index().checked_sub(skipped));
        let targets = targets.chain(graph.trigger(id).map(|it| it.resource.index() - skipped));
        exported.edges.extend(targets.map(|to| (id.index() - skipped, to)));
        diags.extend(node.faults.iter().cloned());
    }
    exported.edges.sort_unstable();
    exported.edges.dedup();
    diags.remove_repeats();
    ((!diags.has_errors()).then_some(exported), diags)
}
