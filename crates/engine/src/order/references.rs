//! The order that references impose.
//!
//! A reference waits for all instances of a resource, or with a constant key for that one alone. Between two
//! resources of a repeated module it waits only within the module instance, so that a slow or failed object
//! in one instance does not hold up the others.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, ModuleInstance, Reference, ResourceMode};

use super::{ChangeId, Halves, Order, Step};
use crate::Plan;
use crate::graph::{Cause, Edge, Graph, NodeId, ROOT};
use crate::schedule::StepId;

/// Some instances of a resource: in one module instance or in all, and with one key or any.
type Share<'a> = (NodeId, Option<&'a ModuleInstance>, Option<&'a InstanceKey>);

struct Linker<'o, 'a> {
    order: &'o mut Order,
    /// The edges that hold within each module instance.
    local: IndexVec<NodeId, Vec<&'a Edge>>,
    makers: FxHashMap<Share<'a>, Vec<StepId>>,
    barriers: FxHashMap<Share<'a>, StepId>,
    gates: FxHashMap<(NodeId, Option<&'a ModuleInstance>), StepId>,
    /// The gates that wait for nothing yet. A list, since chains may be too long for recursion.
    unlinked: Vec<(NodeId, Option<&'a ModuleInstance>, StepId)>,
}

pub(super) fn add_references(
    order: &mut Order,
    graph: &Graph<'_>,
    plan: &Plan,
    halves: &IndexVec<ChangeId, Halves>,
) {
    let (local, whole): (IndexVec<NodeId, _>, IndexVec<NodeId, _>) =
        graph.nodes.indices().map(|node| split_edges(graph, node)).unzip();
    let mut linker = Linker {
        order,
        local,
        makers: FxHashMap::default(),
        barriers: FxHashMap::default(),
        gates: FxHashMap::default(),
        unlinked: Vec::new(),
    };
    linker.add_makers(graph, plan, halves);
    for (node, edges) in whole.into_iter_enumerated() {
        edges.into_iter().for_each(|edge| linker.link(node.into(), edge, None));
    }
    while let Some((node, module, gate)) = linker.unlinked.pop() {
        linker.order.dag.wait(gate, node.into());
        for position in 0..linker.local[node].len() {
            linker.link(gate, linker.local[node][position], module);
        }
    }
}

impl<'a> Linker<'_, 'a> {
    fn add_makers(&mut self, graph: &Graph<'_>, plan: &'a Plan, halves: &IndexVec<ChangeId, Halves>) {
        for (change, (position, halves)) in plan.changes.iter().zip(halves.iter_enumerated()) {
            let Some(step) = halves.make else { continue };
            let Step::Make(node, ref changes) = self.order.steps[step] else { continue };
            if changes[0] != position {
                continue;
            }
            let key = Some(&change.address.key).filter(|key| changes.len() == 1 && !key.is_none());
            let module = Some(&change.address.module).filter(|_| graph.nodes[node].module != ROOT);
            for module in [None].into_iter().chain(module.map(Some)) {
                for key in [None].into_iter().chain(key.map(Some)) {
                    self.makers.entry((node, module, key)).or_default().push(step);
                }
            }
            let gate = self.gate(node, module);
            self.order.dag.wait(step, gate);
        }
    }

    fn link(&mut self, step: StepId, edge: &'a Edge, module: Option<&'a ModuleInstance>) {
        let gate = self.gate(edge.to, module);
        self.order.dag.wait(step, gate);
        let shares = [Some(edge.key()), None].map(|key| (edge.to, module, key));
        let Some((&share, makers)) = shares.iter().find_map(|it| self.makers.get_key_value(it)) else {
            return;
        };
        let barrier = *self.barriers.entry(share).or_insert_with(|| {
            let barrier = self.order.add(Step::Barrier);
            makers.iter().for_each(|&maker| self.order.dag.wait(barrier, maker));
            barrier
        });
        self.order.dag.wait(step, barrier);
    }

    /// The step after which all that a node refers to is done, in one module instance or in all.
    fn gate(&mut self, node: NodeId, module: Option<&'a ModuleInstance>) -> StepId {
        if self.local[node].is_empty() {
            return node.into();
        }
        *self.gates.entry((node, module)).or_insert_with(|| {
            let gate = self.order.add(Step::Barrier);
            self.unlinked.push((node, module, gate));
            gate
        })
    }
}

/// The edges that each module instance follows on its own, and those that the node itself must wait for.
fn split_edges<'g>(graph: &'g Graph<'_>, node: NodeId) -> (Vec<&'g Edge>, Vec<&'g Edge>) {
    let (module, edges) = (graph.nodes[node].module, &graph.nodes[node].edges);
    // An ephemeral resource has no steps but its node.
    let with_steps = |node| graph.resource(node).filter(|it| it.mode() != ResourceMode::Ephemeral);
    let mut calls = std::iter::successors(graph.modules[module].caller, |(it, _)| graph.modules[*it].caller);
    let Some(resource) = with_steps(node).filter(|_| calls.any(|(_, call)| call.repetition.expr().is_some()))
    else {
        // A check looks at the result of the whole apply, so what depends on its module does not wait for it.
        // Nor does it need an action's arguments.
        let is_awaited = |edge: &&Edge| {
            node != graph.modules[module].close
                || !(graph.is_in_check(edge.to) || graph.is_for_actions(edge.to))
        };
        return (Vec::new(), edges.iter().filter(is_awaited).collect());
    };
    let traversals = resource.block.repetition.expr().into_iter().flat_map(|expr| expr.free_traversals());
    let references = traversals.flat_map(Reference::from_traversal);
    let counted: Vec<NodeId> = references.filter_map(|it| graph.referent(module, &it).ok()?).collect();
    edges.iter().partition(|edge| {
        let is_sibling = graph.nodes[edge.to].module == module && with_steps(edge.to).is_some();
        // As in the reference, `depends_on` reaches across module instances.
        is_sibling && edge.cause == Cause::Value && !counted.contains(&edge.to)
    })
}
