//! The resources that each node depends on, directly or not.

use std::collections::BTreeSet;
use std::sync::Arc;

use index_vec::IndexVec;

use super::{Cause, Graph, NodeId};
use crate::schedule::Dag;

/// Sorted. Nodes with a single source share its list, so chains of locals and variables cost nothing.
pub(super) type Ancestors = Arc<[NodeId]>;

impl Graph<'_> {
    pub fn resource_ancestors(&self, node: NodeId) -> &[NodeId] {
        &self.ancestry.get_or_init(|| self.trace_ancestry())[node]
    }

    fn trace_ancestry(&self) -> IndexVec<NodeId, Ancestors> {
        let none: Ancestors = Arc::new([]);
        let mut all = self.per_node(none);
        let mut seen_by = self.per_node(None);
        for node in self.dag.order() {
            let mut sources = self.dag.dependencies(node).to_vec();
            sources.retain(|&source| !all[source].is_empty() || self.resource(source).is_some());
            sources.sort_unstable();
            sources.dedup();
            let Some(largest) =
                sources.iter().map(|&source| &all[source]).max_by_key(|list| list.len()).cloned()
            else {
                continue;
            };
            let own = sources.iter().filter(|&&source| self.resource(source).is_some());
            let others =
                sources.iter().map(|&source| &all[source]).filter(|list| !Arc::ptr_eq(list, &largest));
            let mut added: Vec<NodeId> = (own.chain(others.flat_map(|list| list.iter())).copied())
                .filter(|&it| seen_by[it].replace(node) != Some(node) && largest.binary_search(&it).is_err())
                .collect();
            all[node] = if added.is_empty() {
                largest
            } else {
                added.extend(largest.iter());
                added.sort();
                added.into()
            };
        }
        all
    }

    /// The managed resources whose pending changes put off the read of a data source or ephemeral resource.
    pub fn read_barriers(&self, node: NodeId) -> Vec<NodeId> {
        let mut found = Vec::new();
        if self.resource(node).is_some_and(|resource| resource.has_conditions()) {
            // A condition may be about anything upstream, so it must not be judged on values about to change.
            found.extend(self.resource_ancestors(node));
        }
        let callers = std::iter::successors(Some(self.nodes[node].module), |&module| {
            self.modules[module].caller.map(|(parent, _)| parent)
        });
        let inherited = callers.flat_map(|module| &self.nodes[self.modules[module].expand].edges);
        // As in the reference, the `depends_on` of a module call reaches all that lies behind what it names.
        for edge in inherited.filter(|edge| edge.cause == Cause::DependsOn) {
            found.push(edge.to);
            found.extend(self.resource_ancestors(edge.to));
        }
        for edge in &self.nodes[node].edges {
            match (edge.cause, self.resource(edge.to)) {
                (Cause::Value | Cause::DependsOn, Some(_)) => found.push(edge.to),
                (Cause::DependsOn, None) => found.extend(self.resource_ancestors(edge.to)),
                (Cause::Value | Cause::Structure, _) => {}
            }
        }
        found.retain(|&it| self.resource(it).is_some_and(|resource| resource.address.resource.is_managed()));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Marks what must be replaced by creating first: the `chosen` resources that ask for it, and all that
    /// they depend on. Otherwise the order of their steps would be a loop.
    pub fn create_before_destroy(&self, chosen: impl Fn(NodeId) -> bool) -> IndexVec<NodeId, bool> {
        let asking = self.resources().filter(|(node, resource)| {
            resource.block.lifecycle.create_before_destroy == Some(true) && chosen(*node)
        });
        self.dag.closure(asking.map(|(node, _)| node))
    }

    /// What `users` take values from, through any chain of named values. It ends at other resources, which are left out.
    pub fn value_flow(&self, users: &BTreeSet<NodeId>) -> Vec<NodeId> {
        let is_followed = |node: &NodeId| self.resource(*node).is_none() || users.contains(node);
        let mut flow = Dag::with_steps(self.nodes.len());
        for node in self.nodes.indices().filter(is_followed) {
            let reads = self.nodes[node].edges.iter().filter(|edge| edge.cause == Cause::Value);
            reads.for_each(|edge| flow.wait(node, edge.to));
        }
        let reached = flow.closure(users.iter().copied());
        self.nodes.indices().filter(|node| reached[*node] && is_followed(node)).collect()
    }

    /// What the state records as the `dependencies` of a resource's objects.
    pub fn dependencies(&self, node: NodeId) -> terrane_state::Dependencies {
        let ancestors = self.resource_ancestors(node).iter().filter_map(|&ancestor| self.resource(ancestor));
        ancestors.map(|resource| resource.address.clone()).collect()
    }
}
