//! Twins by their place among the dependencies of whole resources.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::ConfigResource;
use terrane_engine::Survey;

use crate::groups::grouped;
use crate::ids::ObjectId;
use crate::inventory::{Inventory, declared};
use crate::ties::{Matching, Tie};
use crate::{Location, RootId};

type Block = (RootId, ConfigResource);

/// Neighbours by their number among the anchors: those depended on, and those that depend.
type Neighbours = (Vec<usize>, Vec<usize>);

/// Dependencies between resources, with those that stay or have been matched as fixed points.
pub(crate) struct DependencyGraph {
    old_anchors: FxHashMap<Block, usize>,
    new_anchors: FxHashMap<Block, usize>,
    old_dependents: FxHashMap<Block, Vec<usize>>,
    new_dependents: FxHashMap<Block, Vec<usize>>,
    /// How many instances each block had, and has.
    old_sizes: FxHashMap<Block, usize>,
    new_sizes: FxHashMap<Block, usize>,
}

impl DependencyGraph {
    pub fn new(
        inventory: &Inventory<'_, '_>,
        surveys: &[Survey],
        matching: &Matching,
        is_contested: impl Fn(ObjectId) -> bool,
    ) -> DependencyGraph {
        let mut pairs = std::collections::BTreeMap::new();
        for (id, object) in inventory.all() {
            let stays = (object.surveyed.config.is_some() && !is_contested(id)).then_some(&object.home);
            if let Some(to) = matching.get(&id).map(|(to, _)| to).or(stays) {
                pairs.entry((block(&object.home), block(to))).or_insert(id);
            }
        }
        // A block that was split or merged says nothing about a single twin.
        let once = |side: fn(&(Block, Block)) -> &Block| {
            let groups = grouped(pairs.keys().map(side), |block| *block);
            groups
                .into_iter()
                .filter(|group| group.len() == 1)
                .map(|group| group[0])
                .collect::<FxHashSet<_>>()
        };
        let (single_old, single_new) = (once(|pair| &pair.0), once(|pair| &pair.1));
        let (old_anchors, new_anchors, old_dependents, new_dependents) = Default::default();
        let old_sizes = sizes(inventory.objects.iter().map(|it| block(&it.home)));
        let new_sizes = sizes(declared(surveys).map(|instance| block(&instance.location())));
        let mut graph = DependencyGraph {
            old_anchors,
            new_anchors,
            old_dependents,
            new_dependents,
            old_sizes,
            new_sizes,
        };
        let anchors =
            pairs.iter().filter(|((old, new), _)| single_old.contains(old) && single_new.contains(new));
        for (anchor, ((old, new), &object)) in anchors.enumerate() {
            graph.old_anchors.insert(old.clone(), anchor);
            graph.new_anchors.insert(new.clone(), anchor);
            for dependency in
                inventory.stored(object).into_iter().flat_map(|stored| stored.dependencies.iter())
            {
                graph.old_dependents.entry((old.0, dependency.clone())).or_default().push(anchor);
            }
            for dependency in inventory.surveyors[new.0].dependencies(&new.1).iter() {
                graph.new_dependents.entry((new.0, dependency.clone())).or_default().push(anchor);
            }
        }
        graph
    }

    /// Dependencies belong to whole blocks, so they say nothing of twins that share theirs with other instances.
    pub fn speaks_of(&self, inventory: &Inventory<'_, '_>, tie: &Tie) -> bool {
        let fills = |part: FxHashMap<Block, usize>, whole: &FxHashMap<Block, usize>| {
            part.iter().all(|(block, size)| whole.get(block) == Some(size))
        };
        fills(sizes(tie.sources.iter().map(|&it| block(&inventory.objects[it].home))), &self.old_sizes)
            && fills(sizes(tie.destinations.iter().map(block)), &self.new_sizes)
    }

    pub fn of_source(&self, inventory: &Inventory<'_, '_>, object: ObjectId) -> Option<Neighbours> {
        let home = &inventory.objects[object].home;
        neighbours(home, &inventory.stored(object)?.dependencies, &self.old_anchors, &self.old_dependents)
    }

    pub fn of_destination(&self, inventory: &Inventory<'_, '_>, to: &Location) -> Option<Neighbours> {
        let dependencies = inventory.surveyors[to.root].dependencies(&to.address.config());
        neighbours(to, &dependencies, &self.new_anchors, &self.new_dependents)
    }
}

fn block(location: &Location) -> Block {
    (location.root, location.address.config())
}

fn sizes(instances: impl Iterator<Item = Block>) -> FxHashMap<Block, usize> {
    let mut sizes = FxHashMap::default();
    instances.for_each(|block| *sizes.entry(block).or_default() += 1);
    sizes
}

/// `None` if there are none, since that is nothing to have in common.
fn neighbours(
    location: &Location,
    dependencies: &[ConfigResource],
    anchors: &FxHashMap<Block, usize>,
    dependents: &FxHashMap<Block, Vec<usize>>,
) -> Option<Neighbours> {
    let mut before: Vec<usize> =
        dependencies.iter().filter_map(|it| anchors.get(&(location.root, it.clone())).copied()).collect();
    before.sort_unstable();
    let after = dependents.get(&(location.root, location.address.config())).cloned().unwrap_or_default();
    (!before.is_empty() || !after.is_empty()).then_some((before, after))
}
