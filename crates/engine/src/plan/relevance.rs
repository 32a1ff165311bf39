//! Which attributes the changes depend on, and so which drift is worth showing.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_state::State;
use terrane_value::Str;

use super::planning::Planning;
use crate::graph::NodeId;
use crate::{OutputChange, RelevantAttribute, ResourceChange};

impl Planning<'_> {
    /// Every attribute that a changing resource or output reads, through any chain of named values.
    pub(super) fn relevant_attributes(
        &self,
        changes: &[ResourceChange],
        outputs: &BTreeMap<Str, OutputChange>,
        prior_state: &State,
    ) -> Vec<RelevantAttribute> {
        let graph = self.walk.graph;
        let changing = changes.iter().filter(|change| change.action.is_change());
        let mut starts: Vec<NodeId> =
            changing.filter_map(|change| graph.find_resource(&change.address.config())).collect();
        let is_changing = |name: &Str| outputs.get(name).is_some_and(|output| output.action.is_change());
        starts.extend(
            graph.root_outputs().filter(|(_, output)| is_changing(&output.name)).map(|(node, _)| node),
        );
        // The outputs of child modules are not stored, so the reference takes them all for changing.
        starts.extend(graph.modules.iter().skip(1).flat_map(|module| &module.outputs));
        if self.policy.blocks.are_recalled() {
            let dropped = prior_state.resources.keys().filter(|address| !address.resource.is_managed());
            starts.extend(dropped.filter_map(|address| graph.find_resource(&address.config())));
        }
        if starts.is_empty() {
            return Vec::new();
        }
        // A destroy expands no block, so there the state says where each resource is.
        let mut stored = FxHashMap::<_, Vec<_>>::default();
        for address in prior_state.resources.keys().filter(|_| self.policy.blocks.are_recalled()) {
            stored.entry(graph.find_resource(&address.config())).or_default().push(address);
        }
        let mut seen = FxHashSet::default();
        let edges = graph.value_flow(&starts).into_iter().flat_map(|node| graph.value_edges(node));
        let edges = edges.filter(|edge| graph.resource(edge.to).is_some());
        let attributes =
            edges.filter(|edge| seen.insert((edge.to, edge.key(), edge.path()))).flat_map(|edge| {
                let expanded = || self.walk.instances(edge.to).iter().map(|it| &it.address).collect();
                let addresses = stored.get(&Some(edge.to)).cloned().unwrap_or_else(expanded);
                addresses.into_iter().map(|address| RelevantAttribute {
                    resource: address.instance(edge.key().clone()),
                    path: edge.path().clone(),
                })
            });
        attributes.collect()
    }
}
