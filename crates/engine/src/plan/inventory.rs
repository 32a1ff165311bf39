//! The stored objects, arranged by the block that declares or declared them.

use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, ConfigResource, DeposedKey, ProviderInstance};
use terrane_state::{Object, State};

use crate::graph::{Graph, NodeId};
use crate::schedule::Reported;
use crate::stored::Live;

pub(super) struct Inventory {
    pub groups: Vec<Group>,
    by_node: IndexVec<NodeId, Option<usize>>,
}

pub(super) struct Group {
    pub address: ConfigResource,
    pub node: Option<NodeId>,
    /// In the order of the state: by module instance, key and deposed key.
    pub objects: Vec<StoredObject>,
}

pub(super) struct StoredObject {
    pub address: AbsResourceInstance,
    pub deposed: Option<DeposedKey>,
    pub provider: ProviderInstance,
    pub object: Arc<Object>,
    pub is_selected: bool,
    /// Upgraded and refreshed, at most once. `None` if the object is gone.
    pub loaded: OnceLock<Reported<Option<Live>>>,
}

impl Inventory {
    pub fn new(graph: &Graph<'_>, state: &State) -> Inventory {
        let mut groups: Vec<Group> = Vec::with_capacity(state.resources.len().min(graph.nodes.len()));
        let (mut by_node, mut without_node) = (graph.per_node(None), FxHashMap::default());
        for (resource, stored) in &state.resources {
            let node = graph.find_block(resource);
            let position = match node {
                Some(node) => &mut by_node[node],
                None => without_node.entry(resource.config()).or_default(),
            };
            let position = *position.get_or_insert_with(|| {
                let declared = node.and_then(|node| graph.resource(node));
                let address = declared.map_or_else(|| resource.config(), |it| it.address.clone());
                groups.push(Group { address, node, objects: Vec::new() });
                groups.len() - 1
            });
            let objects = &mut groups[position].objects;
            objects.reserve_exact(if objects.is_empty() { stored.instances.len() } else { 0 });
            for (key, instance) in &stored.instances {
                objects.extend(instance.objects().map(|(deposed, object)| StoredObject {
                    address: resource.instance(key.clone()),
                    deposed,
                    provider: instance.provider.clone(),
                    object: object.clone(),
                    is_selected: true,
                    loaded: OnceLock::new(),
                }));
            }
        }
        Inventory { groups, by_node }
    }

    pub fn select(&mut self, is_selected: impl Fn(Option<NodeId>, &AbsResourceInstance) -> bool) {
        for group in &mut self.groups {
            group
                .objects
                .iter_mut()
                .for_each(|stored| stored.is_selected = is_selected(group.node, &stored.address));
        }
    }

    pub fn group_of(&self, node: NodeId) -> Option<&Group> {
        self.by_node[node].map(|position| &self.groups[position])
    }

    /// The current object of a declared instance.
    pub fn current(&self, node: NodeId, address: &AbsResourceInstance) -> Option<&StoredObject> {
        let group = self.group_of(node)?;
        Some(&group.objects[group.position(address)?])
    }
}

impl Group {
    /// Where the current object at `address` is.
    pub fn position(&self, address: &AbsResourceInstance) -> Option<usize> {
        let wanted = (&address.module, &address.key, None);
        self.objects
            .binary_search_by(|it| (&it.address.module, &it.address.key, it.deposed).cmp(&wanted))
            .ok()
    }
}
