//! The tree of module calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr as addr;
use terrane_value::Value;

use super::{Module, Name, Resource};
use crate::{Constraints, ModuleSource, Version};

/// One call of a module, or the root.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub path: addr::ModulePath,
    pub module: Arc<Module>,
    /// By the name of the call. After a load without errors, every call has one.
    pub children: BTreeMap<Name, Config>,
    /// `None` for the root.
    pub source: Option<ModuleSource>,
    /// The call's `source` as it was written.
    pub source_text: String,
    /// The call's `version` argument.
    pub constraints: Constraints,
    /// The version that is installed, for a module from a registry.
    pub version: Option<Version>,
    /// Whether this call or one around it has `ignore_nested_deprecations`.
    pub ignores_deprecations: bool,
    /// `each.key` and `each.value` for the provider blocks that have `for_each`.
    pub provider_instances: BTreeMap<addr::LocalProviderConfig, BTreeMap<Name, Value>>,
}

impl Config {
    /// This module and all below it, parents first, siblings by name.
    pub fn walk(&self) -> impl Iterator<Item = &Config> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children.values().rev());
            Some(next)
        })
    }

    /// The module at a path relative to this one.
    pub fn descendant(&self, path: &addr::ModulePath) -> Option<&Config> {
        path.names().iter().try_fold(self, |config, name| config.children.get(name))
    }

    pub fn resource(&self, address: &addr::ConfigResource) -> Option<&Resource> {
        self.descendant(&address.module)?.module.resources.get(&address.resource).map(Box::as_ref)
    }

    /// Every provider that the tree needs (the built-in one too), with all constraints on its version.
    pub fn provider_requirements(&self) -> BTreeMap<addr::Provider, Constraints> {
        let mut requirements = BTreeMap::<_, Constraints>::new();
        for (provider, constraints) in self.walk().flat_map(Config::own_provider_requirements) {
            requirements.entry(provider).or_default().extend(&constraints);
        }
        requirements
    }

    /// The same, without the children's.
    pub fn own_provider_requirements(&self) -> BTreeMap<addr::Provider, Constraints> {
        let module = &self.module;
        let none = Constraints::default();
        let declared = module.required_providers.values().map(|it| (&it.provider, &it.constraints));
        let configured = module.provider_configs.values().map(|it| (&it.provider, &it.constraints));
        let used = module.resources.values().map(|it| &it.provider);
        let used = used.chain(module.actions.values().map(|it| &it.provider));
        let used = used.chain(module.lists.iter().map(|it| &it.provider));
        let imported = module.imports.iter().filter(|it| it.resource.module.is_root()).map(|it| &it.provider);
        let mut requirements = BTreeMap::<_, Constraints>::new();
        for (provider, constraints) in
            declared.chain(configured).chain(used.chain(imported).map(|provider| (provider, &none)))
        {
            requirements.entry(provider.clone()).or_default().extend(constraints);
        }
        requirements
    }
}
