//! Finding the override that covers an instance.

use std::collections::BTreeMap;

use terrane_addr::{
    AbsProviderConfig, AbsResourceInstance, InstanceKey, ModuleInstance, ModulePath, Resource, Target,
};
use terrane_config::{Config, MockValues, OverrideDuring, Overrides, TestFile, TestRun};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_value::Value;

use crate::mock::Given;
use crate::variables::FileValues;

/// The overrides of one run, by the block that they are about. Each list starts with the farthest from the run.
#[derive(Default)]
pub struct OverrideTable<'a>(BTreeMap<(ModulePath, Option<Resource>), Vec<Entry<'a>>>);

struct Entry<'a> {
    target: &'a Target,
    /// The mock provider whose block holds it. It covers only what that provider serves.
    provider: Option<AbsProviderConfig>,
    given: Given,
}

impl<'a> OverrideTable<'a> {
    /// `within` is the mock provider that holds `overrides`, with its `override_during`.
    pub fn add(
        &mut self,
        overrides: &'a Overrides,
        within: Option<(&AbsProviderConfig, Option<OverrideDuring>)>,
        config: &Config,
        file: &FileValues<'_>,
    ) -> Result<(), Diagnostics> {
        for (target, values) in overrides.iter().filter(|(target, _)| declares(config, target)) {
            let given = Given::new(values, within.and_then(|(_, during)| during), file)?;
            let block = (target.module().path(), resource_of(target).cloned());
            if block.1.is_none() {
                unknown_outputs(target, &given, config).for_each(|warning| file.remarks.add(warning));
            }
            let provider = within.map(|(provider, _)| provider.clone());
            self.0.entry(block).or_default().push(Entry { target, provider, given });
        }
        Ok(())
    }

    /// `provider` is in its canonical form.
    pub fn resource(&self, address: &AbsResourceInstance, provider: &AbsProviderConfig) -> Option<&Given> {
        let entries = self.0.get(&(address.module.path(), Some(address.resource.clone())))?;
        let served = entries.iter().filter(|entry| entry.provider.as_ref().is_none_or(|own| own == provider));
        closest(served, &address.module, &address.key)
    }

    /// An object of outputs.
    pub fn module(&self, address: &ModuleInstance) -> Option<&Value> {
        Some(&closest(self.0.get(&(address.path(), None))?.iter(), address, &InstanceKey::None)?.values)
    }

    /// The calls that are overridden in all their instances.
    pub fn whole_modules(&self) -> impl Iterator<Item = &ModulePath> {
        let is_whole = |entry: &Entry| keys(entry.target).all(InstanceKey::is_none);
        let modules =
            self.0.iter().filter(move |((_, resource), all)| resource.is_none() && all.iter().any(is_whole));
        modules.map(|((path, _), _)| path)
    }
}

/// Of the entries that cover an instance, the one that names it most exactly, and of those the nearest to the run.
fn closest<'e>(
    entries: impl Iterator<Item = &'e Entry<'e>>,
    module: &ModuleInstance,
    key: &InstanceKey,
) -> Option<&'e Given> {
    let actual = || module.steps().iter().map(|step| &step.key).chain([key]);
    let covering = entries
        .filter(|entry| keys(entry.target).zip(actual()).all(|(own, key)| own.is_none() || own == key));
    // A key on an outer call counts for more than any inside it.
    let exactness = |entry: &&Entry| {
        let named = keys(entry.target).map(|key| !key.is_none()).chain(std::iter::repeat(false));
        named.take(module.steps().len() + 1).collect::<Vec<_>>()
    };
    covering.max_by_key(exactness).map(|entry| &entry.given)
}

/// Those of the module calls, and then the resource's.
fn keys(target: &Target) -> impl Iterator<Item = &InstanceKey> {
    let own = match target {
        Target::Instance(address) => Some(&address.key),
        Target::Module(_) | Target::Resource(_) => None,
    };
    target.module().steps().iter().map(|step| &step.key).chain(own)
}

fn resource_of(target: &Target) -> Option<&Resource> {
    match target {
        Target::Module(_) => None,
        Target::Resource(address) => Some(&address.resource),
        Target::Instance(address) => Some(&address.resource),
    }
}

fn declares(config: &Config, target: &Target) -> bool {
    let holder = config.descendant(&target.module().path());
    holder.is_some_and(|it| {
        resource_of(target).is_none_or(|resource| it.module.resources.contains_key(resource))
    })
}

fn unknown_outputs(target: &Target, given: &Given, config: &Config) -> impl Iterator<Item = Diagnostic> {
    let declared = config.descendant(&target.module().path()).map(|it| &it.module.outputs);
    let names = given.values.as_fields().into_iter().flat_map(|fields| fields.keys());
    names.filter_map(move |name| {
        let declared = declared.filter(|outputs| !outputs.contains_key(name))?;
        let detail = format!("{target} declares no such output, so the override's value is not used.");
        let warning = Diagnostic::warning(format!("Output not found: {name}"), detail).at(given.span);
        Some(warning.maybe_hint(did_you_mean(name, declared.keys())))
    })
}

/// A warning for each override whose target is in none of the modules that it could apply to.
pub fn missing_targets<'c>(
    file: &TestFile,
    config_of: impl Fn(&TestRun) -> &'c Config,
) -> impl Iterator<Item = Diagnostic> {
    let mocks = file.providers.values().filter_map(|provider| provider.mock.as_ref());
    let shared = mocks.flat_map(|mock| &mock.overrides).chain(&file.overrides);
    let shared = shared.filter(|(target, _)| file.runs.iter().all(|run| !declares(config_of(run), target)));
    let own = file.runs.iter().flat_map(|run| {
        let config = config_of(run);
        run.overrides.iter().filter(move |(target, _)| !declares(config, target))
    });
    let warning = |(target, values): (&Target, &MockValues)| {
        let detail = format!("{target} is not declared in what is tested, so this override is not used.");
        Diagnostic::warning("Override target not found", detail).at(values.span)
    };
    shared.chain(own).map(warning).collect::<Vec<_>>().into_iter()
}
