//! Installing the module tree.

use std::path::Path;

use terrane_config::ModuleLocator;
use terrane_diag::Diagnostics;
use terrane_install::{ModuleInstaller, Reporter, Requirements};

use crate::{Root, Suite, configured_by_test};

impl Root {
    /// The modules of the configuration and of its tests.
    pub fn install_modules(
        &self,
        upgrade: bool,
        test_directory: &Path,
        reporter: &dyn Reporter,
    ) -> Result<(), Diagnostics> {
        self.with_module_installer(upgrade, reporter, |installer| {
            self.requirements(test_directory, installer)
        })
        .map(drop)
    }

    /// Runs `work` with an installer, and records what it installed even if it fails.
    pub(super) fn with_module_installer<R>(
        &self,
        upgrade: bool,
        reporter: &dyn Reporter,
        work: impl FnOnce(&mut ModuleInstaller) -> Result<R, Diagnostics>,
    ) -> Result<R, Diagnostics> {
        let mut installer = ModuleInstaller::new(self.cli_config()?, &self.data_dir, reporter);
        installer.upgrade = upgrade;
        let result = work(&mut installer);
        installer.finish()?;
        result
    }

    /// Loads the configuration, with the modules that `locator` finds or installs, and says what it requires.
    pub(super) fn requirements(
        &self,
        test_directory: &Path,
        locator: &mut dyn ModuleLocator,
    ) -> Result<Requirements, Diagnostics> {
        let config = self.config_at(Path::new("."), locator)?;
        let suite = Suite::load(self, Path::new("."), test_directory, locator)?;
        let mut required = config.provider_requirements();
        suite.add_requirements(&mut required);
        for provider in suite.files.iter().flat_map(|file| configured_by_test(file, &config.module)) {
            required.entry(provider).or_default();
        }
        Ok(required)
    }
}
