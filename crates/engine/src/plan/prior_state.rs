//! The state that an apply starts from. It stays as it is stored where nothing that matters has changed.

use rustc_hash::FxHashSet;
use terrane_addr::ResourceMode;
use terrane_state::{Object, State, Update};
use terrane_value::{Type, Value};

use super::planning::Planning;
use crate::ResourceChange;
use crate::graph::NodeId;

impl Planning<'_> {
    pub(super) fn prior_state(&self, mut updates: Vec<Update>, changes: &[ResourceChange]) -> State {
        let mut state = self.moved.state.clone();
        let watched = self.data_sources_whose_id_is_used();
        updates.retain(|update| !self.only_changes_an_unused_id(update, &watched));
        let is_idle = !changes.iter().any(|change| change.action.is_change());
        if !(is_idle && updates.iter().all(|update| self.only_adds_an_inherited_flag(update))) {
            updates.iter().for_each(|update| state.apply(update));
        }
        state
    }

    /// An apply can leave an object without the `create_before_destroy` that it inherits. Putting that back
    /// waits for the next apply that changes the state anyway.
    fn only_adds_an_inherited_flag(&self, update: &Update) -> bool {
        let Update::Object { addr, deposed, provider, object } = update else { return false };
        let Some(stored) = self.moved.state.instance(addr) else { return object.is_none() };
        let (Some(old), Some(new)) = (stored.object(*deposed), object) else { return false };
        let block = || self.walk.context.config.resource(&addr.config());
        let is_inherited = new.create_before_destroy
            && block().is_some_and(|it| it.lifecycle.create_before_destroy != Some(true));
        stored.provider.same_as(provider)
            && (old == new
                || (is_inherited && **old == Object { create_before_destroy: false, ..Object::clone(new) }))
    }

    fn data_sources_whose_id_is_used(&self) -> FxHashSet<NodeId> {
        let graph = self.walk.graph;
        let edges = graph
            .nodes
            .indices()
            .flat_map(|node| graph.value_edges(node))
            .filter(|edge| graph.resource(edge.to).is_some_and(|it| it.mode() == ResourceMode::Data));
        edges
            .filter(|edge| edge.path().first().is_none_or(|step| step.name() == Some("id")))
            .map(|edge| edge.to)
            .collect()
    }

    /// Some providers put the time in a data source's `id`, which would rewrite the state on every apply.
    fn only_changes_an_unused_id(&self, update: &Update, watched: &FxHashSet<NodeId>) -> bool {
        let Update::Object { addr, provider, object: Some(new), .. } = update else { return false };
        let graph = self.walk.graph;
        let found = (addr.resource.mode == ResourceMode::Data).then(|| {
            let node = graph.find_resource(&addr.config()).filter(|node| !watched.contains(node))?;
            let stored = self.inventory.current(node, addr).filter(|it| it.provider.same_as(provider))?;
            let resource = graph.resource(node).filter(|it| it.block.lifecycle.postconditions.is_empty())?;
            let without_id = |object: &Object| {
                let value = object.to_value(resource.schema.block.implied_type()).ok()?;
                let is_set = value.get("id").is_some_and(|id| !id.is_null());
                let id = terrane_value::Path::attr("id");
                is_set.then(|| (object.schema_version, value.update_at(&id, |_| Value::null(Type::String))))
            };
            Some(without_id(&stored.object)? == without_id(new)?)
        });
        found.flatten().unwrap_or(false)
    }
}
