//! The steps of an apply, and what each waits for. A plan finds them too, so that one without an order is refused.

mod invocations;
mod references;
mod stored;

use std::fmt::Write;
use std::ops::Range;

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_addr::ResourceMode;
use terrane_diag::{Diagnostic, Diagnostics};

use crate::graph::{Graph, NodeId, NodeKind, ROOT, Selected};
use crate::schedule::{Dag, StepId};
use crate::{Action, Deferred, Mode, Plan, ResourceChange};

/// How many changes of the built-in provider share one step, and so one sync of the journal.
const LARGEST_BATCH: usize = 512;

index_vec::define_index_type! {
    /// One of a plan's changes.
    pub(crate) struct ChangeId = u32;
}

impl Plan {
    pub(crate) fn change_at(&self, id: ChangeId) -> &ResourceChange {
        &self.changes[id.index()]
    }
}

pub(crate) enum Step {
    /// For a resource, this finds the instances.
    Node(NodeId),
    Barrier,
    /// Creates, updates or reads; for an unchanged instance, only judges the conditions.
    Make(NodeId, Vec<ChangeId>),
    Destroy(Vec<ChangeId>),
    Forget(Vec<ChangeId>),
    /// Runs some of the plan's invocations, one after another.
    Invoke(Range<usize>),
}

pub(crate) struct Order {
    pub dag: Dag<StepId>,
    pub steps: IndexVec<StepId, Step>,
    /// Nodes that no change, output or check depends on are not evaluated.
    pub is_needed: IndexVec<StepId, bool>,
    /// A provider that only serves unchanged objects is not started.
    pub is_used_provider: IndexVec<NodeId, bool>,
    pub create_before_destroy: IndexVec<NodeId, bool>,
}

/// The steps of one change. Batched changes share them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Halves {
    pub make: Option<StepId>,
    pub destroy: Option<StepId>,
}

/// Why a plan could not be applied, found while planning.
pub(crate) fn order_faults(graph: &Graph<'_>, plan: &Plan) -> Diagnostics {
    let destroys = plan.changes.iter().any(|change| change.action.destroys());
    (destroys || !plan.invocations.all.is_empty())
        .then(|| Order::new(graph, plan).err())
        .flatten()
        .unwrap_or_default()
}

impl Order {
    pub fn new(graph: &Graph<'_>, plan: &Plan) -> Result<Order, Diagnostics> {
        let count = graph.nodes.len();
        let selected = Selected::new(graph, &plan.selection);
        let mut order = Order {
            dag: Dag::with_steps(count),
            steps: graph.nodes.indices().map(Step::Node).collect(),
            is_needed: IndexVec::new(),
            is_used_provider: graph.per_node(false),
            create_before_destroy: IndexVec::new(),
        };
        let is_waiting = waiting_nodes(graph, plan);
        let halves = order.add_changes(graph, plan, &is_waiting)?;
        order.create_before_destroy = order.spread_create_before_destroy(graph, plan);
        let occasions = order.add_invocations(graph, plan, &halves);
        let mut wanted: Vec<StepId> = order.steps.indices().skip(count).collect();
        if plan.mode == Mode::Normal {
            wanted.extend(
                graph
                    .nodes
                    .indices()
                    .filter(|&node| {
                        selected.has_node(node) && !is_waiting[node] && is_evaluated_anyway(graph, node)
                    })
                    .map(StepId::from),
            );
        }
        references::add_references(&mut order, graph, plan, &halves);
        order.add_scoped_reads(graph);
        order.is_needed = order.dag.closure(wanted);
        order.note_other_provider_uses(graph);
        match stored::arrange(graph, &order.dag, plan, &halves) {
            Ok(dag) => order.dag = dag,
            Err(cycles) => {
                return Err(cycles.iter().map(|cycle| order.cycle_error(graph, plan, cycle)).collect());
            }
        }
        order.steps.resize_with(order.dag.len(), || Step::Barrier);
        order.add_wishes(graph, plan, &occasions);
        Ok(order)
    }

    /// How many objects are read, created, updated or destroyed.
    pub fn operations(&self, plan: &Plan) -> usize {
        let count = |step: &Step| match step {
            Step::Make(_, changes) => {
                changes.iter().filter(|&&it| plan.change_at(it).action.is_change()).count()
            }
            Step::Destroy(changes) => changes.len(),
            Step::Node(_) | Step::Barrier | Step::Forget(_) | Step::Invoke(_) => 0,
        };
        self.steps.iter().map(count).sum()
    }

    /// As in the reference, an object inherits the flag at apply only from a resource that changes too.
    fn spread_create_before_destroy(&self, graph: &Graph<'_>, plan: &Plan) -> IndexVec<NodeId, bool> {
        let asking = self.steps.iter().filter_map(|step| {
            let Step::Make(node, changes) = step else { return None };
            let is_written = graph.resource(*node)?.block.lifecycle.create_before_destroy == Some(true);
            (is_written || plan.change_at(*changes.first()?).action == Action::CreateThenDelete)
                .then_some(*node)
        });
        graph.dag.closure(asking)
    }

    pub fn add(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.dag.add_step()
    }

    fn add_changes(
        &mut self,
        graph: &Graph<'_>,
        plan: &Plan,
        is_waiting: &IndexVec<NodeId, bool>,
    ) -> Result<IndexVec<ChangeId, Halves>, Diagnostic> {
        let edges = graph.nodes.iter().flat_map(|node| &node.edges);
        let read_by_key: FxHashSet<NodeId> =
            edges.filter(|edge| !edge.key().is_none()).map(|edge| edge.to).collect();
        let has_removal_provisioners = graph
            .modules
            .iter()
            .flat_map(|it| &it.config.module.removed)
            .any(|it| !it.provisioners.is_empty());
        let mut all = IndexVec::<ChangeId, Halves>::with_capacity(plan.changes.len());
        let (mut forgotten, mut batch_start) = (Vec::new(), all.next_idx());
        for change in &plan.changes {
            let position = all.next_idx();
            let node = graph.find_resource(&change.address.config());
            let resource = node.and_then(|node| graph.resource(node));
            let is_plain = resource.map_or(!has_removal_provisioners, |it| {
                it.is_in_process && it.block.provisioners.is_empty() && !it.has_conditions()
            });
            let joins = (1..LARGEST_BATCH).contains(&(position - batch_start).index())
                && is_plain
                && resource.is_none_or(|it| it.block.lifecycle.action_triggers.is_empty())
                && !node.is_some_and(|node| read_by_key.contains(&node))
                && are_alike(plan, plan.change_at(batch_start), change);
            let makes = match change.action {
                Action::NoOp => {
                    resource.is_some_and(|resource| resource.has_conditions())
                        && node.is_some_and(|it| !is_waiting[it])
                }
                Action::Create
                | Action::Read
                | Action::Update
                | Action::DeleteThenCreate
                | Action::CreateThenDelete
                | Action::ForgetThenCreate => true,
                Action::Delete | Action::Forget | Action::Open => false,
            };
            forgotten.extend((change.action == Action::Forget).then_some(position));
            if !joins {
                batch_start = position;
            }
            let halves = if joins { all[batch_start] } else { self.add_halves(graph, change, node, makes)? };
            for step in halves.make.into_iter().chain(halves.destroy) {
                if let Step::Make(_, changes) | Step::Destroy(changes) = &mut self.steps[step] {
                    changes.push(position);
                }
            }
            all.push(halves);
        }
        self.add(Step::Forget(forgotten));
        Ok(all)
    }

    fn add_halves(
        &mut self,
        graph: &Graph<'_>,
        change: &ResourceChange,
        node: Option<NodeId>,
        makes: bool,
    ) -> Result<Halves, Diagnostic> {
        let make = match node {
            _ if !makes => None,
            Some(node) => Some(self.add(Step::Make(node, Vec::new()))),
            None => {
                let detail =
                    format!("The plan changes {}, which its configuration does not declare.", change.address);
                let error = Diagnostic::error("Resource has no configuration", detail);
                return Err(error.hint("Plan again, now that the generated configuration is in place."));
            }
        };
        let destroy = change.destroys().then(|| self.add(Step::Destroy(Vec::new())));
        let provider = graph.find_provider(&change.provider.config).filter(|_| change.action.is_change());
        for (step, provider) in make.into_iter().chain(destroy).filter_map(|step| Some((step, provider?))) {
            self.is_used_provider[provider] = true;
            self.dag.wait(step, provider.into());
        }
        Ok(Halves { make, destroy })
    }

    /// The data source of a `check` block looks at the result, so it comes after all other changes.
    fn add_scoped_reads(&mut self, graph: &Graph<'_>) {
        let is_scoped =
            |step: &StepId| matches!(self.steps[*step], Step::Make(node, _) if graph.is_in_check(node));
        let (reads, others): (Vec<_>, Vec<_>) = self
            .steps
            .indices()
            .filter(|&step| matches!(self.steps[step], Step::Make(..) | Step::Destroy(_)))
            .partition(is_scoped);
        if reads.is_empty() {
            return;
        }
        // Only a `depends_on` that names the data source itself can come later.
        let behind = self.dag.reversed().closure(reads.iter().copied());
        let barrier = self.add(Step::Barrier);
        others.into_iter().filter(|&step| !behind[step]).for_each(|step| self.dag.wait(barrier, step));
        reads.into_iter().for_each(|read| self.dag.wait(read, barrier));
    }

    /// Ephemeral resources and function calls use providers too.
    fn note_other_provider_uses(&mut self, graph: &Graph<'_>) {
        for (id, node) in graph.nodes.iter_enumerated().filter(|(id, _)| self.is_needed[StepId::from(*id)]) {
            let own = graph
                .resource(id)
                .filter(|it| it.mode() != ResourceMode::Ephemeral)
                .and_then(|it| it.binding);
            // The edge to a resource's own provider comes first.
            for edge in node.edges.iter().skip(usize::from(own.is_some())) {
                self.is_used_provider[edge.to] = true;
            }
        }
    }

    fn cycle_error(&self, graph: &Graph<'_>, plan: &Plan, cycle: &[StepId]) -> Diagnostic {
        let mut detail =
            String::from("The changes cannot be put in order, because each of these must wait for the next:");
        for &step in cycle {
            let first = |changes: &[ChangeId]| {
                changes.first().map(|&it| plan.change_at(it).address.to_string()).unwrap_or_default()
            };
            let _ = match self.steps.get(step) {
                Some(Step::Make(_, changes)) => {
                    write!(detail, "\n  - creating or updating {}", first(changes))
                }
                Some(Step::Destroy(changes)) => write!(detail, "\n  - destroying {}", first(changes)),
                Some(&Step::Node(node)) if graph.resource(node).is_none() => {
                    write!(detail, "\n  - {}", graph.name(node))
                }
                _ => Ok(()),
            };
        }
        let is_action = |&step: &StepId| graph.node_at(step).is_some_and(|node| graph.is_for_actions(node));
        if cycle.iter().any(is_action) {
            return Diagnostic::error("Cycle in the order of changes", detail)
                .hint("An action that runs before a change cannot read its result. Use a later event, or \"caller\".");
        }
        Diagnostic::error("Cycle in the order of changes", detail)
            .hint("The state records dependencies that the configuration has turned around. Apply in parts, with -target.")
    }
}

/// The nodes that wait for a later round, in whole or in part. A delete that waits holds up nothing.
fn waiting_nodes(graph: &Graph<'_>, plan: &Plan) -> IndexVec<NodeId, bool> {
    let Deferred { changes, calls, outputs } = &plan.deferred;
    if plan.deferred.is_empty() {
        return graph.per_node(false);
    }
    let changes = changes.iter().filter(|it| it.change.action != Action::Delete);
    let blocks = changes.filter_map(|it| graph.find_resource(&it.change.address.config()));
    let calls = calls.iter().filter_map(|it| Some(graph.modules[graph.find_module(&it.path)?].expand));
    let outputs = graph.root_outputs().filter(|(_, it)| outputs.contains(&it.name)).map(|(node, _)| node);
    graph.dag.reversed().closure(blocks.chain(calls).chain(outputs))
}

fn is_evaluated_anyway(graph: &Graph<'_>, node: NodeId) -> bool {
    match &graph.nodes[node].kind {
        NodeKind::Output(_) | NodeKind::Variable(_) => {
            graph.nodes[node].module == ROOT || graph.checkable(node).is_some()
        }
        NodeKind::Check(_) => true,
        NodeKind::Resource(resource) => resource.mode() == ResourceMode::Ephemeral,
        NodeKind::Expand
        | NodeKind::Close
        | NodeKind::Local(_)
        | NodeKind::Provider(_)
        | NodeKind::Action(_)
        | NodeKind::Trigger(_)
        | NodeKind::List(_)
        | NodeKind::Adoption(..) => false,
    }
}

/// Whether two changes would wait for the same steps, and be waited for by the same.
fn are_alike(plan: &Plan, first: &ResourceChange, second: &ResourceChange) -> bool {
    let order = |change: &ResourceChange| {
        let instance = plan.prior_state.instance(&change.address);
        let object = instance.and_then(|it| it.current.as_ref());
        (
            instance.is_none_or(|it| it.deposed.is_empty()),
            object.map(|it| (&it.dependencies, it.create_before_destroy)),
        )
    };
    (first.action, first.keeps_old_object) == (second.action, second.keeps_old_object)
        && first.address.resource == second.address.resource
        && first.address.module == second.address.module
        && first.address.resource.is_managed()
        && first.provider.config.provider.is_builtin()
        && first.moved_from.as_ref().map(|it| it.config()) == second.moved_from.as_ref().map(|it| it.config())
        && (first.action == Action::NoOp || (order(first).0 && order(first) == order(second)))
}
