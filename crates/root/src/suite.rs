//! A root module's test files, which `init` and `validate` need as well as `test`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use terrane_addr::{ModulePath, Provider};
use terrane_config::{Config, Constraints, Module, ModuleLocator, TestFile};
use terrane_diag::Diagnostics;

use crate::Root;

pub struct Suite {
    pub files: Vec<TestFile>,
    /// The modules that runs name, by where they are installed.
    pub modules: BTreeMap<ModulePath, Config>,
    pub test_dir: PathBuf,
}

impl Suite {
    pub fn load(
        root: &Root,
        dir: &Path,
        test_dir: &Path,
        locator: &mut dyn ModuleLocator,
    ) -> Result<Suite, Diagnostics> {
        let (files, mut diags) = root.loader().test_files(dir, test_dir);
        let mut modules = BTreeMap::new();
        for module in files.iter().flat_map(|file| &file.runs).filter_map(|run| run.module.as_ref()) {
            let (config, found) =
                root.with_early_inputs(|early| root.loader().load_test_module(dir, module, early, locator))?;
            diags.extend(found);
            modules.insert(module.path.clone(), config);
        }
        root.host().check(diags).map(|()| Suite { files, modules, test_dir: test_dir.to_owned() })
    }

    /// Adds what the tests' own modules need to the requirements of the root module.
    pub fn add_requirements(&self, requirements: &mut BTreeMap<Provider, Constraints>) {
        for (provider, constraints) in self.modules.values().flat_map(Config::provider_requirements) {
            requirements.entry(provider).or_default().extend(&constraints);
        }
    }
}

/// The providers of a test file's `provider` blocks, which the reference locks even if nothing uses them.
pub fn configured_by_test(file: &TestFile, root: &Module) -> BTreeSet<Provider> {
    let real = file.providers.iter().filter(|(_, provider)| provider.mock.is_none());
    real.map(|(address, _)| root.provider_for(&address.local_name)).collect()
}
