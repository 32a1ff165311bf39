//! The steps of a planning walk: one for each node of the graph, then one for each resource in the state.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_addr::ResourceMode;

use super::inventory::{Group, StoredObject};
use super::planning::Planning;
use super::protection::protection_inputs;
use crate::graph::{Ancestry, Graph, NodeId, ResourceNode};
use crate::schedule::{Dag, StepId};

pub(super) struct Agenda<'p> {
    pub dag: Dag<StepId>,
    is_needed: IndexVec<StepId, bool>,
    /// In the order of their steps, which follow those of the nodes.
    groups: &'p [Group],
}

impl<'p> Agenda<'p> {
    /// Stored objects wait only for their provider and for data sources, so they are read while upstream
    /// resources are planned.
    pub fn new(planning: &'p Planning<'_>) -> Self {
        let (graph, selected) = (planning.walk.graph, &planning.walk.coverage.selected);
        let mut dag = graph.dag.as_steps();
        let is_chosen = |node: &NodeId| {
            !planning.policy.blocks.are_recalled()
                && selected.has_node(*node)
                && graph.provider(*node).is_none()
                && !graph.is_for_actions(*node)
        };
        let mut wanted: Vec<StepId> = graph.nodes.indices().filter(is_chosen).map(StepId::from).collect();
        wanted.extend(planning.wanted_for_actions().into_iter().map(StepId::from));
        let data_sources = Ancestry::among(graph, prepares);
        let ephemerals = Ancestry::among(graph, |it| it.mode() == ResourceMode::Ephemeral);
        for group in &planning.inventory.groups {
            let step = dag.add_step();
            if !group.objects.iter().any(|stored| stored.is_selected) {
                continue;
            }
            if planning.stands_alone(group) {
                wanted.push(step);
                let selected = group.objects.iter().filter(|stored| stored.is_selected);
                let providers: FxHashSet<_> =
                    selected.filter_map(|stored| leftover_provider(graph, group, stored)).collect();
                let guards = group.node.into_iter().flat_map(|node| protection_inputs(graph, node));
                providers.into_iter().chain(guards).for_each(|node| dag.wait(step, node.into()));
            } else if let (Some(node), Some(provider)) =
                (group.node, early_provider(graph, group, &ephemerals))
            {
                dag.wait(step, provider.into());
                dag.wait(node.into(), step);
            } else {
                continue;
            }
            preparations(planning, group, &data_sources)
                .into_iter()
                .for_each(|source| dag.wait(step, source.into()));
        }
        Agenda { is_needed: dag.closure(wanted), dag, groups: &planning.inventory.groups }
    }

    pub fn is_needed(&self, step: StepId) -> bool {
        self.is_needed[step]
    }

    pub fn group_at(&self, step: StepId) -> Option<&'p Group> {
        self.groups.get(step.index().checked_sub(self.dag.len() - self.groups.len())?)
    }
}

impl Planning<'_> {
    /// Whether the group's own step plans its objects, rather than the step of a resource block.
    pub(super) fn stands_alone(&self, group: &Group) -> bool {
        group.node.is_none() || self.policy.blocks.are_recalled()
    }
}

/// A data source may log in or open a tunnel, without which an object would be taken for gone. The built-in one only
/// reads another state.
fn prepares(resource: &ResourceNode<'_>) -> bool {
    resource.mode() == ResourceMode::Data && !resource.block.provider.is_builtin()
}

/// The data sources that come before the read of a group's objects.
fn preparations(planning: &Planning<'_>, group: &Group, data_sources: &Ancestry) -> Vec<NodeId> {
    let graph = planning.walk.graph;
    let mut upstream = match group.node {
        _ if !planning.policy.refreshes => Vec::new(),
        Some(node) => data_sources.of(node).to_vec(),
        None => {
            let mut lists: Vec<_> = group.objects.iter().map(|stored| &stored.object.dependencies).collect();
            lists.dedup();
            lists.iter().flat_map(|list| list.iter()).filter_map(|it| graph.find_resource(it)).collect()
        }
    };
    upstream.retain(|&node| {
        planning.walk.coverage.selected.has_node(node) && graph.resource(node).is_some_and(prepares)
    });
    upstream
}

/// The provider that can read a group's objects before their block is reached.
fn early_provider(graph: &Graph<'_>, group: &Group, ephemerals: &Ancestry) -> Option<NodeId> {
    let node = group.node?;
    let resource =
        graph.resource(node).filter(|it| it.mode() == ResourceMode::Managed && !it.is_in_process)?;
    // An ephemeral resource upstream may be the tunnel that the read goes through.
    let binding = resource.binding.filter(|binding| binding.key.is_none())?;
    (ephemerals.of(node) == ephemerals.of(binding.node)).then_some(binding.node)
}

/// The provider that the block names now, if there is a block; or else the one that made the object.
fn leftover_provider(graph: &Graph<'_>, group: &Group, stored: &StoredObject) -> Option<NodeId> {
    let bound = group.node.and_then(|node| graph.resource(node)?.binding).map(|binding| binding.node);
    bound
        .or_else(|| graph.find_provider(&stored.provider.config))
        .filter(|_| group.address.resource.is_managed())
}
