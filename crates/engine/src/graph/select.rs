//! `-target` and `-exclude`.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_addr::{AbsResource, AbsResourceInstance, ConfigResource, ModuleInstance, ModulePath, Selectors};

use super::{Graph, NodeId, NodeKind};
use crate::Selection;

/// The part of the graph that a run covers.
pub(crate) struct Selected<'a> {
    pub selection: &'a Selection,
    pub addresses: Addresses<'a>,
    nodes: IndexVec<NodeId, bool>,
    /// The resources that an address names. Only some of their instances may be meant.
    named: IndexVec<NodeId, bool>,
    /// The modules whose call depends on something excluded. So does what has lost its block in one.
    dropped_modules: FxHashSet<ModulePath>,
}

impl<'a> Selected<'a> {
    pub fn new(graph: &Graph<'_>, selection: &'a Selection) -> Self {
        let mut dropped_modules = FxHashSet::default();
        let addresses = selection.addresses();
        let targets = &addresses.selectors;
        if let Selection::All = selection {
            return Selected {
                selection,
                addresses,
                nodes: graph.per_node(true),
                named: graph.per_node(false),
                dropped_modules,
            };
        }
        let address = |node: NodeId| match &graph.nodes[node].kind {
            NodeKind::Resource(resource) => Some(&resource.address),
            NodeKind::Adoption(import, _) => Some(&import.resource),
            _ => None,
        };
        let is_named = |node| address(node).is_some_and(|it| targets.may_contain(it));
        let named: IndexVec<NodeId, bool> = graph.nodes.indices().map(is_named).collect();
        let needs = graph.needs();
        let chosen: Vec<NodeId> = if let Selection::Only(_) = selection {
            graph.nodes.indices().filter(|&node| named[node]).collect()
        } else {
            let dependents = needs.reversed();
            let direct = graph
                .nodes
                .indices()
                .filter(|&node| named[node])
                .flat_map(|node| dependents.dependencies(node));
            let dropped = dependents.closure(direct.copied());
            dropped_modules.extend(
                graph.modules.iter().filter(|it| dropped[it.expand]).map(|it| it.config.path.clone()),
            );
            let is_kept = |it: &ConfigResource| !targets.contains_block(it);
            graph
                .nodes
                .indices()
                .filter(|&node| !dropped[node] && address(node).is_some_and(is_kept))
                .collect()
        };
        let covered = needs.closure(chosen.iter().copied());
        // Outputs and validations come along when all the resources that they read do.
        let is_validated = |&node: &NodeId| matches!(graph.nodes[node].kind, NodeKind::Variable(it) if !it.validations.is_empty());
        let behind = |is_covered| {
            let sources = graph.resources().filter(|(node, _)| covered[*node] == is_covered);
            graph.dependents().closure(sources.map(|(node, _)| node))
        };
        let (reads_covered, reads_others) = (behind(true), behind(false));
        let outputs = graph
            .root_outputs()
            .map(|(node, _)| node)
            .chain(graph.nodes.indices().filter(is_validated))
            .filter(|&node| reads_covered[node] && !reads_others[node]);
        Selected {
            selection,
            addresses,
            nodes: needs.closure(chosen.iter().copied().chain(outputs)),
            named,
            dropped_modules,
        }
    }

    /// Also covers `nodes` and all that they depend on.
    pub fn add(&mut self, graph: &Graph<'_>, nodes: Vec<NodeId>) {
        let added = graph.dag.closure(nodes);
        self.nodes.iter_mut().zip(added).for_each(|(is_covered, is_added)| *is_covered |= is_added);
    }

    pub fn is_all(&self) -> bool {
        matches!(self.selection, Selection::All)
    }

    pub fn has_node(&self, node: NodeId) -> bool {
        self.nodes[node]
    }

    /// Whether an instance is covered. `node` is that of its block, if it still has one.
    pub fn has_instance(&self, node: Option<NodeId>, address: &AbsResourceInstance) -> bool {
        match node {
            Some(node) if !self.nodes[node] => false,
            Some(node) if !self.named[node] => true,
            None if self.is_all() => true,
            None if !self.dropped_modules.is_empty()
                && self.dropped_modules.contains(&address.module.path()) =>
            {
                false
            }
            _ => self.addresses.covers(address),
        }
    }

    /// Whether no instance of a resource is meant, whatever its keys turn out to be.
    pub fn leaves_out_resource(&self, node: NodeId, resource: &AbsResource) -> bool {
        let selectors = &self.addresses.selectors;
        match self.selection {
            Selection::All => false,
            Selection::Only(_) if self.named[node] => !selectors.may_contain_instance(resource),
            Selection::Only(_) => self.leaves_out_module(&resource.module),
            Selection::Except(_) => selectors.contains_resource(resource),
        }
    }

    /// Whether a module instance is excluded, or is passed over for another instance of the same call.
    pub fn leaves_out_module(&self, module: &ModuleInstance) -> bool {
        match self.selection {
            Selection::All => false,
            Selection::Only(_) => self.addresses.selectors.passes_over(module),
            Selection::Except(_) => self.addresses.selectors.contains_module(module),
        }
    }
}

/// A selection that judges by the address alone, without regard to dependencies.
pub(crate) struct Addresses<'a> {
    selectors: Selectors<'a>,
    are_chosen: bool,
}

impl Addresses<'_> {
    pub fn covers(&self, address: &AbsResourceInstance) -> bool {
        self.selectors.contains(address) == self.are_chosen
    }
}

impl Selection {
    pub(crate) fn addresses(&self) -> Addresses<'_> {
        match self {
            Selection::All => Addresses { selectors: Selectors::default(), are_chosen: false },
            Selection::Only(all) => Addresses { selectors: Selectors::new(all), are_chosen: true },
            Selection::Except(all) => Addresses { selectors: Selectors::new(all), are_chosen: false },
        }
    }
}
