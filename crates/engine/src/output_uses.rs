//! Which outputs of other states a configuration reads.

use std::collections::BTreeSet;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, Reference, Referenceable};
use terrane_config::Repetition;
use terrane_diag::Span;
use terrane_lang::body_arguments;
use terrane_state::State;
use terrane_syntax::{Expr, ExprKind};
use terrane_value::{PathStep, Str};

use crate::Context;
use crate::graph::{Edge, Graph, NodeId, NodeKind, ROOT, ResourceNode, path_of};

/// One reference that leads to the outputs of a `terraform_remote_state`.
struct OutputUse {
    /// Where it stands.
    node: NodeId,
    /// `None` if it may be any of them.
    name: Option<Str>,
    span: Span,
    /// It stands in `try` or `can`, so the output may be missing.
    has_fallback: bool,
}

/// The outputs that the configuration cannot do without, among those of `readers`, each with a place.
pub fn outputs_read(context: &Context<'_>, readers: &BTreeSet<ConfigResource>) -> Vec<(Str, Span)> {
    let Ok(graph) = Graph::build(context, &State::default()) else { return Vec::new() };
    let mut needed = Vec::new();
    for (node, reader) in graph.resources().filter(|(_, it)| readers.contains(&it.address)) {
        let named = graph.output_uses(node).into_iter().filter(|it| !it.has_fallback);
        let named = named.filter_map(|it| Some((it.name?, it.span)));
        needed.extend(named.filter(|(name, _)| !has_default(reader, name)));
    }
    needed
}

impl Graph<'_> {
    /// For each node, the outputs of `reader` that it or anything upstream uses. `None` stands for any.
    pub fn outputs_behind(&self, reader: NodeId) -> IndexVec<NodeId, BTreeSet<Option<Str>>> {
        let mut behind = index_vec![BTreeSet::new(); self.nodes.len()];
        self.output_uses(reader).into_iter().for_each(|it| _ = behind[it.node].insert(it.name));
        for &node in &self.order {
            let upstream: Vec<_> =
                self.dag.dependencies(node).iter().flat_map(|&it| behind[it].clone()).collect();
            behind[node].extend(upstream);
        }
        behind
    }

    /// Follows the variables, locals and module outputs that only pass on the reader, or all its outputs.
    fn output_uses(&self, reader: NodeId) -> Vec<OutputUse> {
        let mut passed: FxHashMap<NodeId, Vec<PathStep>> = [(reader, Vec::new())].into_iter().collect();
        let mut uses = Vec::new();
        for &node in &self.order {
            let edges = self.value_edges(node);
            let reads: Vec<_> =
                edges.filter_map(|edge| Some((edge, passed.get(&edge.to)?.clone()))).collect();
            let exprs = if reads.is_empty() { Vec::new() } else { self.expressions(node) };
            let is_alias = self.passes_on(node)
                && matches!(&exprs[..], [it] if matches!(it.kind, ExprKind::Traversal(_)));
            for (edge, mut path) in reads {
                let Some(steps) = self.path_read(edge, &exprs) else {
                    uses.push(OutputUse { node, name: None, span: edge.span, has_fallback: false });
                    continue;
                };
                path.extend(steps);
                if path.first().is_some_and(|step| step.name() != Some("outputs")) {
                    continue;
                }
                if path.len() < 2 && is_alias {
                    passed.insert(node, path);
                    continue;
                }
                let name = path.get(1).and_then(PathStep::name).map(Str::from);
                let has_fallback = exprs.iter().any(|expr| has_fallback(expr, edge.span));
                uses.push(OutputUse { node, name, span: edge.span, has_fallback });
            }
        }
        uses
    }

    fn passes_on(&self, node: NodeId) -> bool {
        match self.nodes[node].kind {
            NodeKind::Local(_) => true,
            // An optional attribute does without its output.
            NodeKind::Variable(it) => it.constraint.ty == it.constraint.ty.without_optional(),
            NodeKind::Output(_) => self.nodes[node].module != ROOT,
            _ => false,
        }
    }

    /// Those that give the node its value.
    fn expressions(&self, node: NodeId) -> Vec<Expr> {
        let call = self.modules[self.nodes[node].module].caller.map(|(_, call)| call);
        match &self.nodes[node].kind {
            NodeKind::Local(local) => vec![local.expr.clone()],
            NodeKind::Output(output) => vec![output.expr.clone()],
            NodeKind::Variable(variable) => {
                Vec::from_iter(call.and_then(|it| it.arguments.get(&variable.name)).map(|it| it.expr.clone()))
            }
            NodeKind::Expand => Vec::from_iter(call.and_then(|it| it.repetition.expr()).cloned()),
            NodeKind::Resource(resource) => {
                let arguments = body_arguments(&resource.block.body, &resource.schema.block);
                arguments
                    .into_iter()
                    .map(|it| it.expr)
                    .chain(resource.block.repetition.expr().cloned())
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The steps after the reference. `None` if they do not start at one instance of what the edge leads to.
    fn path_read(&self, edge: &Edge, exprs: &[Expr]) -> Option<Vec<PathStep>> {
        let has_keys = |it: &Repetition| matches!(it, Repetition::Count(_) | Repetition::ForEach(_));
        if let Some(resource) = self.resource(edge.to) {
            let is_all =
                has_keys(&resource.block.repetition) && edge.key().is_none() && edge.path().is_empty();
            return (!is_all).then(|| edge.path().to_vec());
        }
        let (traversal, reference) = exprs.iter().flat_map(Expr::free_traversals).find_map(|traversal| {
            Some((traversal, Reference::from_traversal(traversal).ok().filter(|it| it.span == edge.span)?))
        })?;
        if let Referenceable::ModuleCall { key, output, .. } = &reference.subject {
            let (_, call) = self.modules[self.nodes[edge.to].module].caller?;
            if output.is_none() || (key.is_none() && has_keys(&call.repetition)) {
                return None;
            }
        }
        Some(path_of(&traversal.steps[reference.consumed..]).0)
    }
}

/// Whether the `defaults` of a reader may stand in for an output.
fn has_default(reader: &ResourceNode<'_>, name: &str) -> bool {
    reader.block.body.items().attribute("defaults").is_some_and(|defaults| match &defaults.expr.kind {
        ExprKind::Object(items) => items.iter().any(|it| it.key.as_string().is_none_or(|key| &**key == name)),
        _ => true,
    })
}

fn has_fallback(expr: &Expr, reference: Span) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        let ExprKind::Call(call) = &part.kind else { return };
        let tried = match &*call.name {
            "can" => &call.arguments[..],
            "try" => call.arguments.split_last().map_or(&[][..], |(_, others)| others),
            _ => return,
        };
        found |= tried.iter().any(|it| it.span.encloses(reference));
    });
    found
}
