//! A root module's test files, which `init` and `validate` need as well as `test`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use terrane_addr::{ModulePath, Provider};
use terrane_config::{Config, Constraints, Module, ModuleLocator, TestFile, clean_path};
use terrane_diag::{Diagnostic, Diagnostics};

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

    /// Keeps only the files of these names, if there are any. Gives a warning for each name that matches none.
    pub fn filter(&mut self, names: &[String]) -> Diagnostics {
        let wanted: Vec<String> = names.iter().map(|name| clean_path(name)).collect();
        self.files.retain(|file| wanted.is_empty() || wanted.contains(&file.name));
        let unknown = wanted.iter().filter(|name| self.files.iter().all(|file| file.name != **name));
        let warning = |name| {
            Diagnostic::warning("Unknown test file", format!("There is no test file {name:?}."))
                .hint("Give -filter a path from the working directory.")
        };
        unknown.map(warning).collect()
    }

    /// Adds what the tests' own modules need to the requirements of the root module.
    pub fn add_requirements(&self, requirements: &mut BTreeMap<Provider, Constraints>) {
        for (provider, constraints) in self.modules.values().flat_map(Config::provider_requirements) {
            requirements.entry(provider).or_default().extend(&constraints);
        }
    }
}

impl Root {
    /// Whether there are test files, sound or not. They may name their own modules, and need no root module.
    pub(crate) fn has_tests(&self, test_dir: &Path) -> bool {
        !self.loader().test_files(Path::new("."), test_dir).0.is_empty()
    }
}

/// The providers of a test file's `provider` blocks, which the reference locks even if nothing uses them.
pub fn configured_by_test(file: &TestFile, root: &Module) -> BTreeSet<Provider> {
    let real = file.providers.iter().filter(|(_, provider)| provider.mock.is_none());
    real.map(|(address, _)| root.provider_for(&address.local_name)).collect()
}
