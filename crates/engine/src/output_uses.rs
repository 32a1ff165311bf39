//! Which outputs of other states a configuration reads.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use terrane_addr::{ConfigResource, Reference};
use terrane_diag::Span;
use terrane_lang::body_arguments;
use terrane_state::State;
use terrane_syntax::{Expr, ExprKind};
use terrane_value::{PathStep, Str};

use crate::Context;
use crate::graph::{Cause, Edge, Graph, NodeId, NodeKind, ROOT, path_of};

/// One reference that leads to the outputs of a `terraform_remote_state`.
pub(crate) struct OutputUse {
    /// Where it stands.
    pub node: NodeId,
    /// `None` if it may be any of them.
    pub name: Option<Str>,
    span: Span,
    /// It stands in `try` or `can`, so the output may be missing.
    has_fallback: bool,
}

/// The outputs that the configuration cannot do without, among those of `readers`, each with a place.
pub fn outputs_read(context: &Context<'_>, readers: &BTreeSet<ConfigResource>) -> Vec<(Str, Span)> {
    let Ok(graph) = Graph::build(context, &State::default()) else { return Vec::new() };
    let uses = graph.output_uses(readers.iter().filter_map(|it| graph.find_resource(it)));
    uses.into_iter().filter(|it| !it.has_fallback).filter_map(|it| Some((it.name?, it.span))).collect()
}

impl Graph<'_> {
    /// Follows the variables, locals and module outputs that only pass on a reader, or all its outputs.
    pub fn output_uses(&self, readers: impl IntoIterator<Item = NodeId>) -> Vec<OutputUse> {
        let mut passed: FxHashMap<NodeId, Vec<PathStep>> =
            readers.into_iter().map(|it| (it, Vec::new())).collect();
        let mut uses = Vec::new();
        for node in self.dag.order() {
            let edges = self.nodes[node].edges.iter().filter(|edge| edge.cause == Cause::Value);
            let reads: Vec<_> =
                edges.filter_map(|edge| Some((edge, passed.get(&edge.to)?.clone()))).collect();
            let exprs = if reads.is_empty() { Vec::new() } else { self.expressions(node) };
            let is_alias = self.passes_on(node)
                && matches!(&exprs[..], [it] if matches!(it.kind, ExprKind::Traversal(_)));
            for (edge, mut path) in reads {
                path.extend(self.path_read(edge, &exprs));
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
            NodeKind::Local(_) | NodeKind::Variable(_) => true,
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

    /// The steps after the reference. An edge has them only if it leads to a resource.
    fn path_read(&self, edge: &Edge, exprs: &[Expr]) -> Vec<PathStep> {
        if self.resource(edge.to).is_some() {
            return edge.path.to_vec();
        }
        let found = exprs.iter().flat_map(Expr::free_traversals).find_map(|traversal| {
            let reference = Reference::from_traversal(traversal).ok().filter(|it| it.span == edge.span)?;
            Some(path_of(&traversal.steps[reference.consumed..]).0)
        });
        found.unwrap_or_default()
    }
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
