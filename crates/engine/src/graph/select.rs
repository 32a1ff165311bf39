//! `-target` and `-exclude`.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_addr::{
    AbsResource, AbsResourceInstance, ConfigResource, InstanceKey, ModuleInstance, ModulePath, Target,
};

use super::{Graph, NodeId, NodeKind};
use crate::Selection;

/// The part of the graph that a run covers.
pub(crate) struct Selected<'a> {
    pub selection: &'a Selection,
    nodes: IndexVec<NodeId, bool>,
    /// The resources that an address names. Only some of their instances may be meant.
    named: IndexVec<NodeId, bool>,
    /// The modules whose call depends on something excluded. So does what has lost its block in one.
    dropped_modules: FxHashSet<ModulePath>,
}

impl<'a> Selected<'a> {
    pub fn new(graph: &Graph<'_>, selection: &'a Selection) -> Self {
        let mut dropped_modules = FxHashSet::default();
        let (Selection::Only(targets) | Selection::Except(targets)) = selection else {
            return Selected {
                selection,
                nodes: graph.per_node(true),
                named: graph.per_node(false),
                dropped_modules,
            };
        };
        let address = |node: NodeId| match &graph.nodes[node].kind {
            NodeKind::Resource(resource) => Some(&resource.address),
            NodeKind::Adoption(import, _) => Some(&import.resource),
            _ => None,
        };
        let is_named =
            |node| address(node).is_some_and(|it| targets.iter().any(|target| target.may_contain(it)));
        let named: IndexVec<NodeId, bool> = graph.nodes.indices().map(is_named).collect();
        let chosen: Vec<NodeId> = if let Selection::Only(_) = selection {
            graph.nodes.indices().filter(|&node| named[node]).collect()
        } else {
            let dependents = graph.dag.reversed();
            let direct = graph
                .nodes
                .indices()
                .filter(|&node| named[node])
                .flat_map(|node| dependents.dependencies(node));
            let dropped = dependents.closure(direct.copied());
            dropped_modules.extend(
                graph.modules.iter().filter(|it| dropped[it.expand]).map(|it| it.config.path.clone()),
            );
            let is_kept =
                |it: &ConfigResource| !targets.iter().any(|target| contains_every_instance(target, it));
            graph
                .nodes
                .indices()
                .filter(|&node| !dropped[node] && address(node).is_some_and(is_kept))
                .collect()
        };
        let covered = graph.dag.closure(chosen.iter().copied());
        // Outputs and validations come along when all the resources that they read do.
        let is_validated = |&node: &NodeId| matches!(graph.nodes[node].kind, NodeKind::Variable(it) if !it.validations.is_empty());
        let outputs = graph
            .root_outputs()
            .map(|(node, _)| node)
            .chain(graph.nodes.indices().filter(is_validated))
            .filter(|&node| {
                let sources = graph.resource_ancestors(node);
                !sources.is_empty() && sources.iter().all(|&source| covered[source])
            });
        Selected {
            selection,
            nodes: graph.dag.closure(chosen.iter().copied().chain(outputs)),
            named,
            dropped_modules,
        }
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
            None if !self.dropped_modules.is_empty()
                && self.dropped_modules.contains(&address.module.path()) =>
            {
                false
            }
            _ => self.selection.covers(address),
        }
    }

    /// Whether no instance of a resource is meant, whatever its keys turn out to be.
    pub fn leaves_out_resource(&self, node: NodeId, resource: &AbsResource) -> bool {
        let is_in = |target: &Target| {
            target.contains_resource(resource)
                || matches!(target, Target::Instance(it) if it.abs_resource() == *resource)
        };
        match self.selection {
            Selection::All => false,
            Selection::Only(targets) if self.named[node] => !targets.iter().any(is_in),
            Selection::Only(_) => self.leaves_out_module(&resource.module),
            Selection::Except(targets) => targets.iter().any(|target| target.contains_resource(resource)),
        }
    }

    /// Whether a module instance is excluded, or is passed over for another instance of the same call.
    pub fn leaves_out_module(&self, module: &ModuleInstance) -> bool {
        let is_inside =
            |target: &Target| target.contains_module(module) || target.module().starts_with(module);
        let names_sibling = |target: &Target| {
            let mut pairs = target.module().steps().iter().zip(module.steps());
            pairs.find(|(ours, theirs)| ours != theirs).is_some_and(|(ours, theirs)| ours.name == theirs.name)
        };
        match self.selection {
            Selection::All => false,
            Selection::Only(targets) => !targets.iter().any(is_inside) && targets.iter().any(names_sibling),
            Selection::Except(targets) => targets.iter().any(|target| target.contains_module(module)),
        }
    }
}

impl Selection {
    /// Judges by the address alone, without regard to dependencies.
    pub(crate) fn covers(&self, address: &AbsResourceInstance) -> bool {
        match self {
            Selection::All => true,
            Selection::Only(targets) => targets.iter().any(|target| target.contains(address)),
            Selection::Except(targets) => !targets.iter().any(|target| target.contains(address)),
        }
    }
}

fn contains_every_instance(target: &Target, resource: &ConfigResource) -> bool {
    let has_keys = target.module().steps().iter().any(|step| step.key != InstanceKey::None);
    !has_keys && !matches!(target, Target::Instance(_)) && target.may_contain(resource)
}
