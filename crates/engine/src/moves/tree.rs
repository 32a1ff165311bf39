//! The addresses of a state as a tree, in which a move costs no more than what it moves.

use std::collections::BTreeMap;
use std::mem::take;

use rustc_hash::FxHashMap;
use terrane_addr::{
    AbsResource, AbsResourceInstance, InstanceKey, ModuleInstance, ModuleStep, Name, Resource,
};
use terrane_state::{ByKey, State};

use super::statement::Movable;

/// A stored instance, wherever it is by now.
pub(super) struct Occupant {
    pub origin: AbsResourceInstance,
    /// The mark of the last move that carried it and had one.
    pub mark: Option<usize>,
}

/// Boxed, since they move from map to map.
type Instances = ByKey<Box<Occupant>>;

/// One module instance. A resource without instances is never kept.
#[derive(Default)]
pub(super) struct Tree {
    resources: FxHashMap<Resource, Instances>,
    calls: BTreeMap<Name, BTreeMap<InstanceKey, Tree>>,
}

/// One statement being carried out in one module instance.
pub(super) struct Mover<'a> {
    pub tree: &'a mut Tree,
    pub mark: Option<usize>,
    /// What stayed where it was, and the occupied address that it was meant for.
    pub blocked: Vec<(Movable, Movable)>,
}

impl Tree {
    pub fn of(state: &State) -> Tree {
        let mut tree = Tree::default();
        for (address, resource) in &state.resources {
            let occupant =
                |key: &InstanceKey| Box::new(Occupant { origin: address.instance(key.clone()), mark: None });
            let instances = resource.instances.keys().map(|key| (key.clone(), occupant(key))).collect();
            tree.entry(&address.module).resources.insert(address.resource.clone(), instances);
        }
        tree
    }

    /// The instances that the state has of the module which the calls in `path` lead to.
    pub fn instances_of(&self, path: &[Name]) -> Vec<ModuleInstance> {
        let mut found = vec![(ModuleInstance::root(), self)];
        for name in path {
            let children = found.iter().flat_map(|(parent, tree)| {
                let instances = tree.calls.get(name).into_iter().flatten();
                instances.map(|(key, child)| (parent.child(name.clone(), key.clone()), child))
            });
            found = children.collect();
        }
        found.into_iter().map(|(module, _)| module).collect()
    }

    /// Every instance, with the address that it has now.
    pub fn into_occupants(self) -> impl Iterator<Item = (AbsResourceInstance, Occupant)> {
        self.into_modules(ModuleInstance::root()).into_iter().flat_map(|(module, resources)| {
            resources.into_iter().flat_map(move |(resource, instances)| {
                let resource = AbsResource { module: module.clone(), resource };
                instances.into_iter().map(move |(key, occupant)| (resource.instance(key), *occupant))
            })
        })
    }

    /// The modules that hold resources, parents first, addressed as if this one were at `address`.
    fn into_modules(self, address: ModuleInstance) -> Vec<(ModuleInstance, Vec<(Resource, Instances)>)> {
        let (mut modules, mut pending) = (Vec::new(), vec![(address, self)]);
        while let Some((address, tree)) = pending.pop() {
            for (name, instances) in tree.calls {
                pending.extend(
                    instances.into_iter().map(|(key, child)| (address.child(name.clone(), key), child)),
                );
            }
            if !tree.resources.is_empty() {
                let mut resources = Vec::from_iter(tree.resources);
                resources.sort_unstable_by(|a, b| a.0.cmp(&b.0));
                modules.push((address, resources));
            }
        }
        modules
    }

    fn find(&mut self, module: &ModuleInstance) -> Option<&mut Tree> {
        module.steps().iter().try_fold(self, |tree, step| tree.calls.get_mut(&step.name)?.get_mut(&step.key))
    }

    fn entry(&mut self, module: &ModuleInstance) -> &mut Tree {
        module.steps().iter().fold(self, |tree, ModuleStep { name, key }| {
            tree.calls.entry(name.clone()).or_default().entry(key.clone()).or_default()
        })
    }

    fn instances(&mut self, module: &ModuleInstance, resource: &Resource) -> Option<&mut Instances> {
        self.find(module)?.resources.get_mut(resource)
    }

    fn holds(&mut self, address: &Movable) -> bool {
        match address {
            Movable::Resource(address) => self.instances(&address.module, &address.resource).is_some(),
            Movable::Instance(address) => self
                .instances(&address.module, &address.resource)
                .is_some_and(|all| all.contains_key(&address.key)),
            Movable::Module(module) => self.find(module).is_some_and(|tree| !tree.resources.is_empty()),
            Movable::Call { .. } => false,
        }
    }

    fn take_instance(&mut self, address: &AbsResourceInstance) -> Option<Box<Occupant>> {
        let resources = &mut self.find(&address.module)?.resources;
        let instances = resources.get_mut(&address.resource)?;
        let occupant = instances.remove(&address.key);
        if instances.is_empty() {
            resources.remove(&address.resource);
        }
        occupant
    }
}

impl Mover<'_> {
    pub fn carry(&mut self, from: &Movable, to: &Movable) {
        match (from, to) {
            (Movable::Call { parent, name }, Movable::Call { parent: new_parent, name: new_name }) => {
                let instances = self.tree.find(parent).and_then(|tree| tree.calls.remove(name));
                let moves = instances.into_iter().flatten().map(|(key, subtree)| {
                    (
                        subtree,
                        parent.child(name.clone(), key.clone()),
                        new_parent.child(new_name.clone(), key),
                    )
                });
                moves.for_each(|(subtree, from, to)| self.graft(subtree, &from, &to));
            }
            (Movable::Module(from), Movable::Module(to)) => {
                if let Some(subtree) = self.tree.find(from).map(take) {
                    self.graft(subtree, from, to);
                }
            }
            _ if !self.tree.holds(from) => {}
            _ if self.tree.holds(to) => self.blocked.push((from.clone(), to.clone())),
            (Movable::Resource(from), Movable::Resource(to)) => {
                let instances =
                    self.tree.find(&from.module).and_then(|tree| tree.resources.remove(&from.resource));
                self.place(&to.module, &to.resource, instances.into_iter().flatten());
            }
            (Movable::Instance(from), Movable::Instance(to)) => {
                let occupant = self.tree.take_instance(from);
                self.place(&to.module, &to.resource, occupant.map(|occupant| (to.key.clone(), occupant)));
            }
            _ => {}
        }
    }

    /// Each module instance of a detached subtree moves, or is blocked, on its own. Outer ones go first: a
    /// module that moves outwards may be headed for the address that a blocked one returns to.
    fn graft(&mut self, subtree: Tree, from: &ModuleInstance, to: &ModuleInstance) {
        for (below, resources) in subtree.into_modules(ModuleInstance::root()) {
            let (source, destination) = (from.join(below.steps()), to.join(below.steps()));
            if self.tree.holds(&Movable::Module(destination.clone())) {
                self.tree.entry(&source).resources = resources.into_iter().collect();
                self.blocked.push((Movable::Module(source), Movable::Module(destination)));
            } else {
                for (resource, instances) in resources {
                    self.place(&destination, &resource, instances);
                }
            }
        }
    }

    fn place(
        &mut self,
        module: &ModuleInstance,
        resource: &Resource,
        instances: impl IntoIterator<Item = (InstanceKey, Box<Occupant>)>,
    ) {
        let home = self.tree.entry(module).resources.entry(resource.clone()).or_default();
        for (key, mut occupant) in instances {
            occupant.mark = self.mark.or(occupant.mark);
            home.insert(key, occupant);
        }
    }
}
