//! What a walk found to be declared, which decides whether the moves were valid.

use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance, ModulePath, ResourceMode};

use crate::moves::{Declared, Movable};
use crate::walk::{FrameId, Walk};

impl Declared for Walk<'_> {
    fn module_instances(&self, path: &ModulePath) -> Vec<ModuleInstance> {
        let frames = self.graph.find_module(path).and_then(|module| self.frames(module).ok());
        frames.into_iter().flat_map(|frames| &frames.all).map(|frame| frame.address.clone()).collect()
    }

    fn contains(&self, address: &Movable) -> bool {
        let find = |module: &ModuleInstance| self.find_frame(module).ok().flatten();
        let resource = |module: &ModuleInstance, resource| {
            let (module, frame) = find(module)?;
            Some((self.graph.find(module, crate::graph::Declared::Resource(resource))?, frame))
        };
        let has_key = |node, frame: FrameId, key: &InstanceKey| {
            self.instances(node).get(frame).is_some_and(|it| it.expansion.position(key).is_some())
        };
        match address {
            Movable::Call { parent, name } => find(parent)
                .is_some_and(|(module, _)| self.graph.modules[module].children.contains_key(&**name)),
            Movable::Module(module) => find(module).is_some(),
            Movable::Resource(it) => resource(&it.module, &it.resource).is_some(),
            Movable::Instance(it) => {
                resource(&it.module, &it.resource).is_some_and(|(node, frame)| has_key(node, frame, &it.key))
            }
        }
    }

    fn resource_instances(&self) -> Vec<AbsResourceInstance> {
        let managed = self.graph.resources().filter(|(_, resource)| resource.mode() == ResourceMode::Managed);
        let all = managed.flat_map(|(node, _)| self.instances(node));
        all.flat_map(|instances| (0..instances.len()).map(|position| instances.address_at(position)))
            .collect()
    }
}
