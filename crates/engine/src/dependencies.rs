//! What stored objects need of each other. The state records this for each object, since its block may be gone
//! or may say something else by now.

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, ConfigResource, ModuleInstance};
use terrane_state::State;

use crate::Selection;
use crate::moves::PreviousAddresses;
use crate::schedule::{Dag, StepId};

/// The objects that one stored dependency stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct DependencyTarget {
    resource: ConfigResource,
    /// `None` for all module instances.
    module: Option<ModuleInstance>,
}

impl DependencyTarget {
    /// Those that an object belongs to.
    pub fn containing(resource: &ConfigResource, module: &ModuleInstance) -> [Self; 2] {
        [None, Some(module.clone())].map(|module| Self { resource: resource.clone(), module })
    }

    /// Within one module, an object depends only on those of its own module instance.
    pub fn of(dependency: &ConfigResource, dependent: &ModuleInstance) -> Self {
        Self {
            resource: dependency.clone(),
            module: dependent.is_instance_of(&dependency.module).then(|| dependent.clone()),
        }
    }
}

/// The stored instances, each waiting for those that its objects depend on.
pub(crate) struct StoredDependencies {
    instances: IndexVec<StepId, AbsResourceInstance>,
    /// A step for each instance, then barriers.
    needs: Dag<StepId>,
}

impl StoredDependencies {
    /// What has just `moved` is still named by its old address.
    pub fn new(state: &State, moved: &PreviousAddresses) -> Self {
        let mut needs = Dag::with_steps(state.instances().count());
        let mut barriers = FxHashMap::default();
        let mut barrier =
            |needs: &mut Dag<StepId>, target| *barriers.entry(target).or_insert_with(|| needs.add_step());
        let mut instances = IndexVec::new();
        for (address, instance) in state.instances() {
            let step = instances.next_idx();
            for name in [Some(&address), moved.get(&address)].into_iter().flatten() {
                for target in DependencyTarget::containing(&name.config(), &name.module) {
                    let all = barrier(&mut needs, target);
                    needs.wait(all, step);
                }
            }
            for dependency in instance.objects().flat_map(|(_, object)| object.dependencies.iter()) {
                let all = barrier(&mut needs, DependencyTarget::of(dependency, &address.module));
                needs.wait(step, all);
            }
            instances.push(address);
        }
        StoredDependencies { instances, needs }
    }

    /// The `chosen` instances and all that they depend on.
    pub fn needed_by(self, chosen: impl Fn(&AbsResourceInstance) -> bool) -> FxHashSet<AbsResourceInstance> {
        let reached = self.needs.closure(self.instances.indices().filter(|&it| chosen(&self.instances[it])));
        self.instances
            .into_iter()
            .zip(reached)
            .filter_map(|(it, is_reached)| is_reached.then_some(it))
            .collect()
    }

    /// The `chosen` instances and all that depend on them.
    fn needing(self, chosen: impl Fn(&AbsResourceInstance) -> bool) -> FxHashSet<AbsResourceInstance> {
        StoredDependencies { needs: self.needs.reversed(), ..self }.needed_by(chosen)
    }
}

/// Tells what a destroy covers. A target takes along what depends on it, and what is excluded keeps what it
/// depends on.
pub(crate) fn destroyed_by(
    selection: &Selection,
    state: &State,
    moved: &PreviousAddresses,
) -> impl Fn(&AbsResourceInstance) -> bool + use<> {
    let addresses = selection.addresses();
    let stored = || StoredDependencies::new(state, moved);
    let (listed, are_destroyed) = match selection {
        Selection::All => (FxHashSet::default(), false),
        Selection::Only(_) => (stored().needing(|it| addresses.covers(it)), true),
        Selection::Except(_) => (stored().needed_by(|it| !addresses.covers(it)), false),
    };
    move |address| listed.contains(address) == are_destroyed
}
