//! What the parts of the planner share while they walk, and what is left when they are done.

use terrane_addr::AbsResourceInstance;
use terrane_environment::cores;
use terrane_value::Value;

use super::draft::Draft;
use super::inventory::{Inventory, StoredObject};
use super::planner::Planner;
use super::policy::Policy;
use super::{Moved, Setting};
use crate::PlanOptions;
use crate::dependencies::destroyed_by;
use crate::graph::NodeId;
use crate::walk::Walk;

pub(super) struct Planning<'a> {
    pub policy: Policy<'a>,
    pub walk: Walk<'a>,
    pub moved: &'a Moved,
    pub inventory: Inventory,
    pub draft: Draft,
}

impl<'a> Planning<'a> {
    /// Walks the graph and the stored objects. The mode in `options` has no say: `policy` has.
    pub fn run(
        setting: &'a Setting<'a>,
        moved: &'a Moved,
        options: &'a PlanOptions<'a>,
        policy: Policy<'a>,
    ) -> Self {
        let Setting { context, graph, pool, .. } = setting;
        let mut walk =
            Walk::new(context, graph, pool, policy.walk, &options.inputs).selecting(&options.selection);
        if let Some(action) = &options.invoke {
            walk.coverage.selected.add(graph, graph.needed_to_invoke(action));
        }
        let mut inventory = Inventory::new(graph, &moved.state);
        if policy.blocks.are_recalled() {
            let is_destroyed = destroyed_by(&options.selection, &moved.state, &moved.results.moved);
            inventory.select(|_, address| is_destroyed(address));
        } else {
            inventory.select(|node, address| walk.coverage.selected.has_instance(node, address));
        }
        let objects = inventory.groups.iter().flat_map(|group| &group.objects);
        let draft = Draft::for_objects(objects.filter(|stored| stored.is_selected).count());
        let planning = Planning { policy, walk, moved, inventory, draft };
        Planner::new(&planning, &setting.removals, options).run();
        planning
    }

    pub fn free(self) {
        /// The values of fewer nodes are freed before a thread has started.
        const MANY: usize = 2000;
        if self.walk.graph.nodes.len() >= MANY && self.walk.context.parallelism > 1 {
            cores::discard((self.walk.into_garbage(), self.inventory));
        }
    }

    pub fn moved_from(&self, address: &AbsResourceInstance) -> Option<&AbsResourceInstance> {
        self.moved.results.moved.get(address)
    }

    /// Whether the instances of its block, or of a module around it, could not be told.
    pub fn is_undecided(&self, address: &AbsResourceInstance) -> bool {
        self.walk.graph.find_resource(&address.config()).is_some_and(|node| {
            let found = self.walk.find_frame(&address.module);
            !found.is_ok_and(|it| {
                it.is_none_or(|(_, frame)| self.walk.instances(node)[frame].expansion.is_known)
            })
        })
    }

    /// Lets expressions see an instance that is no longer declared, and that the run does not delete.
    pub fn show_surplus(&self, node: NodeId, stored: &StoredObject, value: Option<Value>) {
        if let (None, Ok(Some((_, frame)))) = (stored.deposed, self.walk.find_frame(&stored.address.module)) {
            self.walk.instances(node)[frame].set_surplus(&stored.address.key, value);
            self.walk.note_gap(node);
        }
    }
}
