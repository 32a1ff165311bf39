//! Where the runs of actions go among the steps of an apply.
//!
//! The actions after a create or an update are a step of their own, since they may read what depends on their
//! resource. All others run inside the step of their change. An invocation has to wait only for its provider, and for
//! the arguments that the plan lacks. Everything else is *wished*, and gives way where it would close a loop.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use index_vec::IndexVec;

use super::stored::add_unless_cyclic;
use super::{ChangeId, Halves, Order, Step};
use crate::graph::{Graph, NodeId};
use crate::schedule::StepId;
use crate::{Action, ActionEvent, Plan};

/// The steps in which the instances of one resource invoke actions for one event.
#[derive(Default)]
pub(super) struct Occasion {
    steps: Vec<StepId>,
    actions: BTreeSet<NodeId>,
    /// Destroys, each with the step that it should come after.
    outlasting: Vec<(StepId, StepId)>,
}

pub(super) type Occasions = BTreeMap<(NodeId, ActionEvent), Occasion>;

impl Order {
    /// Adds the steps, and what they cannot do without.
    pub(super) fn add_invocations(
        &mut self,
        graph: &Graph<'_>,
        plan: &Plan,
        halves: &IndexVec<ChangeId, Halves>,
    ) -> Occasions {
        let (all, mut occasions) = (&plan.invocations.all, Occasions::new());
        for position in (0..all.len()).filter(|&position| all[position].trigger.is_none()) {
            let step = self.add(Step::Invoke(position..position + 1));
            self.require(graph, plan, step, position..position + 1);
        }
        for (change, halves) in plan.changes.iter().zip(halves).filter(|_| !all.is_empty()) {
            for event in ActionEvent::ALL.into_iter().filter(|&event| change.causes(event)) {
                let (range, own) = (plan.invocations.at(change, event), halves.of(event));
                let node =
                    (!range.is_empty()).then(|| graph.find_resource(&change.address.config())).flatten();
                let (Some(node), Some(mut step)) = (node, own) else { continue };
                if follows_its_step(event) {
                    let own = std::mem::replace(&mut step, self.add(Step::Invoke(range.clone())));
                    self.dag.wait(step, own);
                    // The old object serves until the actions for the new one are through.
                    let late = halves.destroy.filter(|_| change.action == Action::CreateThenDelete);
                    occasions.entry((node, event)).or_default().outlasting.extend(late.map(|it| (it, step)));
                }
                let occasion = occasions.entry((node, event)).or_default();
                occasion.steps.push(step);
                occasion.actions.extend(self.require(graph, plan, step, range));
            }
        }
        occasions
    }

    /// Gives the nodes of the actions.
    fn require(&mut self, graph: &Graph<'_>, plan: &Plan, step: StepId, range: Range<usize>) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        for invocation in &plan.invocations.all[range] {
            if let Some(provider) = graph.find_provider(&invocation.provider.config) {
                self.is_used_provider[provider] = true;
                self.dag.wait(step, provider.into());
            }
            let Some((node, _)) = graph.find_action(&invocation.address) else { continue };
            if !invocation.is_settled {
                self.dag.wait(step, node.into());
            }
            if !invocation.is_settled && invocation.trigger.is_none() {
                let caller = invocation.caller.as_ref().and_then(|it| graph.find_resource(&it.config()));
                caller.into_iter().for_each(|caller| self.dag.wait(step, caller.into()));
            }
            nodes.push(node);
        }
        nodes
    }

    /// In the order of their weight: what a destroy's action reads is still there, what any action reads has been
    /// made, and what depends on a resource comes after that resource's actions.
    pub(super) fn add_wishes(&mut self, graph: &Graph<'_>, plan: &Plan, occasions: &Occasions) {
        if occasions.is_empty() {
            return;
        }
        let (makers, destroyers) = self.barriers_by_resource(graph, plan);
        let (mut kept, mut made, mut awaited) = (Vec::new(), Vec::new(), Vec::<(StepId, StepId)>::new());
        let mut finished = BTreeMap::<NodeId, Vec<StepId>>::new();
        for (&(node, event), occasion) in occasions {
            let around = self.surround(&occasion.steps);
            let sources = occasion.actions.iter().flat_map(|&action| graph.resource_ancestors(action));
            for source in sources.filter(|&&source| source != node).collect::<BTreeSet<_>>() {
                let doomed = destroyers.get(source).filter(|_| event.is_destroy());
                kept.extend(doomed.map(|it| (it.before, around.after)));
                made.extend(makers.get(source).map(|it| (around.before, it.after)));
            }
            if follows_its_step(event) {
                finished.entry(node).or_default().push(around.after);
                awaited.extend(&occasion.outlasting);
            }
        }
        for (&node, dependent) in &makers {
            let ends = graph.resource_ancestors(node).iter().filter_map(|it| finished.get(it)).flatten();
            awaited.extend(ends.map(|&end| (dependent.before, end)));
        }
        add_unless_cyclic(&mut self.dag, &[kept, made, awaited].concat());
    }

    fn barriers_by_resource(&mut self, graph: &Graph<'_>, plan: &Plan) -> (ByResource, ByResource) {
        let (mut makers, mut destroyers) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for (step, kind) in self.steps.iter_enumerated() {
            match kind {
                Step::Make(node, _) => makers.entry(*node).or_default().push(step),
                Step::Destroy(changes) => {
                    let node = changes
                        .first()
                        .and_then(|&id| graph.find_resource(&plan.change_at(id).address.config()));
                    node.into_iter().for_each(|node| destroyers.entry(node).or_default().push(step));
                }
                _ => {}
            }
        }
        let mut surround = |all: BTreeMap<NodeId, Vec<StepId>>| -> ByResource {
            all.into_iter().map(|(node, steps)| (node, self.surround(&steps))).collect()
        };
        (surround(makers), surround(destroyers))
    }

    fn surround(&mut self, steps: &[StepId]) -> Barriers {
        let (before, after) = (self.add(Step::Barrier), self.add(Step::Barrier));
        for &step in steps {
            self.dag.wait(step, before);
            self.dag.wait(after, step);
        }
        Barriers { before, after }
    }
}

/// What some steps all wait for, and what waits for them all.
struct Barriers {
    before: StepId,
    after: StepId,
}

type ByResource = BTreeMap<NodeId, Barriers>;

fn follows_its_step(event: ActionEvent) -> bool {
    matches!(event, ActionEvent::AfterCreate | ActionEvent::AfterUpdate)
}

impl Halves {
    fn of(self, event: ActionEvent) -> Option<StepId> {
        if event.is_destroy() { self.destroy } else { self.make }
    }
}
