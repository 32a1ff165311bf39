//! Many selectors at once. Each question costs a few lookups and one comparison for each wildcard, so that a file of
//! targets does not cost its length times the size of the configuration.

use std::collections::{HashMap, HashSet};

use crate::{
    AbsResource, AbsResourceInstance, ConfigResource, InstanceKey, ModuleInstance, ModulePath, Selector,
    Target,
};

/// Each method says whether [`Selector`]'s of the same name holds for any of them.
#[derive(Default)]
pub struct Selectors<'a> {
    exact: HashSet<&'a Target>,
    wildcards: Vec<&'a Selector>,
    /// The resources of the instances that are named.
    touched: HashSet<AbsResource>,
    /// For each block and each module call that is named, whether that is done without any key.
    blocks: HashMap<ConfigResource, bool>,
    calls: HashMap<ModulePath, bool>,
    /// For each call that an address passes through, written without its last key, the keys that it is given.
    keys: HashMap<ModuleInstance, HashSet<&'a InstanceKey>>,
}

impl<'a> Selectors<'a> {
    pub fn new(selectors: &'a [Selector]) -> Self {
        let mut all = Selectors::default();
        for selector in selectors {
            let Selector::Exact(target) = selector else {
                all.wildcards.push(selector);
                continue;
            };
            all.exact.insert(target);
            let is_whole = match target {
                Target::Module(module) => all.calls.entry(module.path()).or_default(),
                Target::Resource(resource) => all.blocks.entry(resource.config()).or_default(),
                Target::Instance(instance) => {
                    all.touched.insert(instance.abs_resource());
                    all.blocks.entry(instance.config()).or_default()
                }
            };
            *is_whole |= !selector.has_keys();
            for (call, key) in calls(target.module()) {
                all.keys.entry(call).or_default().insert(key);
            }
        }
        all
    }

    pub fn contains(&self, instance: &AbsResourceInstance) -> bool {
        self.exact.contains(&Target::Instance(instance.clone()))
            || self.names_resource(&instance.abs_resource())
            || self.wildcards.iter().any(|it| it.contains(instance))
    }

    pub fn contains_resource(&self, resource: &AbsResource) -> bool {
        self.names_resource(resource) || self.wildcards.iter().any(|it| it.contains_resource(resource))
    }

    pub fn contains_module(&self, module: &ModuleInstance) -> bool {
        self.names_module(module) || self.wildcards.iter().any(|it| it.contains_module(module))
    }

    pub fn may_contain(&self, block: &ConfigResource) -> bool {
        self.namings(block).next().is_some() || self.wildcards.iter().any(|it| it.may_contain(block))
    }

    pub fn contains_block(&self, block: &ConfigResource) -> bool {
        self.namings(block).any(|is_whole| is_whole)
            || self.wildcards.iter().any(|it| it.contains_block(block))
    }

    pub fn may_contain_instance(&self, resource: &AbsResource) -> bool {
        self.touched.contains(resource)
            || self.names_resource(resource)
            || self.wildcards.iter().any(|it| it.may_contain_instance(resource))
    }

    /// Whether nothing in `module` is selected, while another instance of a call on the way to it is named.
    pub fn passes_over(&self, module: &ModuleInstance) -> bool {
        let is_entered = |(call, key)| self.keys.get(&call).is_some_and(|keys| keys.contains(key));
        let has_sibling =
            |(call, key)| self.keys.get(&call).is_some_and(|keys| keys.len() > 1 || !keys.contains(key));
        self.wildcards.is_empty()
            && !self.names_module(module)
            && !calls(module).all(is_entered)
            && calls(module).any(has_sibling)
    }

    fn names_resource(&self, resource: &AbsResource) -> bool {
        self.exact.contains(&Target::Resource(resource.clone())) || self.names_module(&resource.module)
    }

    fn names_module(&self, module: &ModuleInstance) -> bool {
        let around = (0..=module.steps().len()).map(|depth| module.ancestor(depth));
        !self.calls.is_empty()
            && around
                .chain(calls(module).map(|(call, _)| call))
                .any(|it| self.exact.contains(&Target::Module(it)))
    }

    /// For the block and each call around it that is named, whether it is named whole.
    fn namings(&self, block: &ConfigResource) -> impl Iterator<Item = bool> {
        let around = std::iter::successors(Some(block.module.clone()), ModulePath::parent);
        self.blocks.get(block).into_iter().chain(around.filter_map(|path| self.calls.get(&path))).copied()
    }
}

/// Each call on the way to `module`, without its last key, and that key.
fn calls(module: &ModuleInstance) -> impl Iterator<Item = (ModuleInstance, &InstanceKey)> {
    let steps = module.steps().iter().enumerate();
    steps.map(|(depth, step)| (module.ancestor(depth).child(step.name.clone(), InstanceKey::None), &step.key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_two_answer_as_they_do_one_by_one() {
        let modules = [
            "",
            "module.a.",
            "module.a[0].",
            "module.a[1].",
            "module.b.",
            "module.a[0].module.c[0].",
            "module.a[0].module.c.",
        ];
        let within = |ends: &'static [&str]| {
            modules.iter().flat_map(move |it| ends.iter().map(move |end| format!("{it}{end}")))
        };
        let texts = within(&["", "x.y", "x.y[0]", "x.*"]).filter(|it| !it.is_empty());
        let all: Vec<Selector> = texts.map(|it| it.trim_end_matches('.').parse().unwrap()).collect();
        let instances: Vec<AbsResourceInstance> =
            within(&["x.y", "x.y[0]", "x.y[1]", "x.z"]).map(|it| it.parse().unwrap()).collect();
        for pair in all.iter().flat_map(|one| all.iter().map(|other| [one.clone(), other.clone()])) {
            let (set, any) =
                (Selectors::new(&pair), |holds: &dyn Fn(&Selector) -> bool| pair.iter().any(holds));
            for instance in &instances {
                let (resource, block, module) =
                    (&instance.abs_resource(), &instance.config(), &instance.module);
                assert_eq!(set.contains(instance), any(&|it| it.contains(instance)));
                assert_eq!(set.contains_resource(resource), any(&|it| it.contains_resource(resource)));
                assert_eq!(set.contains_module(module), any(&|it| it.contains_module(module)));
                assert_eq!(set.may_contain(block), any(&|it| it.may_contain(block)));
                assert_eq!(set.contains_block(block), any(&|it| it.contains_block(block)));
                assert_eq!(set.may_contain_instance(resource), any(&|it| it.may_contain_instance(resource)));
                assert!(!(set.passes_over(module) && set.contains(instance)));
            }
        }
    }
}
