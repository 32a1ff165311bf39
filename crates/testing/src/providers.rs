//! Which of a file's provider blocks a run uses, and for which providers.

use std::collections::BTreeSet;

use terrane_addr::{LocalProviderConfig, Provider};
use terrane_config::{Module, TestFile, TestProvider, TestRun};

#[derive(Clone)]
pub struct Passed<'a> {
    pub name: &'a LocalProviderConfig,
    pub provider: Provider,
    pub written: &'a TestProvider,
}

/// The blocks for the `required` providers, as `module` is to know them. Of two for one configuration, the later counts.
///
/// A helper module may know a provider by another name than the root module does, or only call modules that use it.
/// A mock must reach it all the same, or the test would make real objects.
pub fn passed_to<'a>(
    file: &'a TestFile,
    run: &'a TestRun,
    [module, root]: [&Module; 2],
    required: &BTreeSet<Provider>,
) -> Vec<Passed<'a>> {
    let chosen = run
        .providers
        .iter()
        .filter_map(|it| Some((&it.in_child.config, file.providers.get(&it.in_parent.config)?)));
    let blocks = chosen.chain(file.providers.iter().filter(|_| run.providers.is_empty()));
    let resolved = blocks.filter_map(|(name, written)| {
        let local = &name.local_name;
        let mut meanings = [module, root].into_iter().map(|it| it.provider_for(local));
        let provider = meanings.find(|meant| required.iter().any(|it| it.same_as(meant)));
        let provider = provider.or_else(|| required.iter().find(|it| it.type_name == *local).cloned())?;
        Some(Passed { name, provider, written })
    });
    let mut passed: Vec<_> = resolved.collect();
    passed.sort_by_key(|it| module.provider_for(&it.name.local_name).same_as(&it.provider));
    passed
}
