//! The things that an instance is part of: module calls, module instances and its resource.

use std::fmt;

use terrane_addr::{
    AbsResource, AbsResourceInstance, InstanceKey, ModuleInstance, ModuleStep, Name, Resource,
};

/// What a `moved` block can name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scope {
    Call(ModuleInstance, Name),
    Module(ModuleInstance),
    Resource(AbsResource),
    Instance(AbsResourceInstance),
}

/// The rest of an address, within a scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Within<'a> {
    call_key: Option<&'a InstanceKey>,
    modules: &'a [ModuleStep],
    resource: Option<&'a Resource>,
    key: Option<&'a InstanceKey>,
}

/// The scopes around a module instance, itself included, outermost first.
fn around_module(
    module: &ModuleInstance,
) -> impl Iterator<Item = (Scope, Option<&InstanceKey>, &[ModuleStep])> {
    module.steps().iter().enumerate().flat_map(move |(depth, step)| {
        let below = &module.steps()[depth + 1..];
        let call = Scope::Call(module.ancestor(depth), step.name.clone());
        [(call, Some(&step.key), below), (Scope::Module(module.ancestor(depth + 1)), None, below)]
    })
}

/// Outermost first, ending with the instance itself.
pub(crate) fn scopes(address: &AbsResourceInstance) -> impl Iterator<Item = (Scope, Within<'_>)> {
    let (resource, key) = (Some(&address.resource), Some(&address.key));
    let modules = around_module(&address.module)
        .map(move |(scope, call_key, modules)| (scope, Within { call_key, modules, resource, key }));
    let own = |key| Within { call_key: None, modules: &[], resource: None, key };
    modules.chain([
        (Scope::Resource(address.abs_resource()), own(key)),
        (Scope::Instance(address.clone()), own(None)),
    ])
}

/// What is left of an address without some or none of the modules around it, longest first.
pub(crate) fn suffixes(address: &AbsResourceInstance) -> impl Iterator<Item = Within<'_>> {
    let (resource, key, steps) = (Some(&address.resource), Some(&address.key), address.module.steps());
    (0..=steps.len()).flat_map(move |depth| {
        let call_key = depth.checked_sub(1).map(|call| &steps[call].key).filter(|key| !key.is_none());
        let call_keys = call_key.map(Some).into_iter().chain([None]);
        call_keys.map(move |call_key| Within { call_key, modules: &steps[depth..], resource, key })
    })
}

impl Within<'_> {
    /// The more of an address it is, the longer.
    pub fn length(&self) -> usize {
        2 * self.modules.len() + usize::from(self.call_key.is_some())
    }

    /// Whether it starts with the index of a counted module.
    pub fn is_counted_call(&self) -> bool {
        matches!(self.call_key, Some(InstanceKey::Int(_)))
    }

    /// Whether it holds a module's name or a `for_each` key.
    pub fn has_chosen_name(&self) -> bool {
        !self.modules.is_empty()
            || [self.call_key, self.key].iter().any(|it| matches!(it, Some(InstanceKey::Str(_))))
    }
}

impl Scope {
    pub fn is_module(&self) -> bool {
        matches!(self, Scope::Call(..) | Scope::Module(_))
    }

    /// The address that `within` has in this scope, if that is of the same kind as the one it came from.
    pub fn join(&self, within: &Within<'_>) -> Option<AbsResourceInstance> {
        let module = match self {
            Scope::Call(parent, name) => parent.child(name.clone(), within.call_key?.clone()),
            Scope::Module(module) => module.clone(),
            Scope::Resource(resource) => return Some(resource.instance(within.key?.clone())),
            Scope::Instance(instance) => return Some(instance.clone()),
        };
        Some(within.resource?.absolute(&module.join(within.modules)).instance(within.key?.clone()))
    }

    /// The module instance that declares it.
    pub fn module(&self) -> ModuleInstance {
        match self {
            Scope::Call(parent, _) => parent.clone(),
            Scope::Module(module) => module.parent().unwrap_or_else(ModuleInstance::root),
            Scope::Resource(resource) => resource.module.clone(),
            Scope::Instance(instance) => instance.module.clone(),
        }
    }

    /// Without the first `depth` modules of its address.
    pub fn seen_from(&self, depth: usize) -> Scope {
        self.map_module(|module| ModuleInstance::root().join(&module.steps()[depth..]))
    }

    /// This scope, which is seen from `base`, as seen from the root.
    pub fn inside(&self, base: &ModuleInstance) -> Scope {
        self.map_module(|module| base.join(module.steps()))
    }

    fn map_module(&self, change: impl Fn(&ModuleInstance) -> ModuleInstance) -> Scope {
        match self {
            Scope::Call(parent, name) => Scope::Call(change(parent), name.clone()),
            Scope::Module(module) => Scope::Module(change(module)),
            Scope::Resource(it) => Scope::Resource(it.resource.absolute(&change(&it.module))),
            Scope::Instance(it) => {
                Scope::Instance(AbsResourceInstance { module: change(&it.module), ..it.clone() })
            }
        }
    }

    /// The call or resource that this is, or is an instance of.
    pub fn whole(self) -> Scope {
        match &self {
            Scope::Module(module) => match module.steps().last() {
                Some(step) => Scope::Call(self.module(), step.name.clone()),
                None => self,
            },
            Scope::Instance(instance) => Scope::Resource(instance.abs_resource()),
            Scope::Call(..) | Scope::Resource(_) => self,
        }
    }

    /// In a block, an address without a last key means all instances, unless the other address has one.
    pub fn has_last_key(&self) -> bool {
        match self {
            Scope::Call(..) | Scope::Resource(_) => false,
            Scope::Module(module) => module.steps().last().is_some_and(|step| !step.key.is_none()),
            Scope::Instance(instance) => !instance.key.is_none(),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scope::Call(parent, name) => parent.child(name.clone(), InstanceKey::None).fmt(f),
            Scope::Module(module) => module.fmt(f),
            Scope::Resource(resource) => resource.fmt(f),
            Scope::Instance(instance) => instance.fmt(f),
        }
    }
}
