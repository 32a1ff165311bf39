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
    by_node: IndexVec<NodeId, Option<u32>>,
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
        let mut positions = FxHashMap::<ConfigResource, usize>::default();
        for (resource, stored) in &state.resources {
            let mut new_group = |address: ConfigResource| {
                groups.push(Group { node: graph.find_resource(&address), address, objects: Vec::new() });
                groups.len() - 1
            };
            // The root module has one instance, so none of its blocks comes up again.
            let position = match resource.module.is_root() {
                true => new_group(resource.config()),
                false => *positions.entry(resource.config()).or_insert_with_key(|it| new_group(it.clone())),
            };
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
        let mut by_node = graph.per_node(None);
        for (position, group) in (0..).zip(&groups) {
            group.node.into_iter().for_each(|node| by_node[node] = Some(position));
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
        self.by_node[node].map(|position| &self.groups[position as usize])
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
