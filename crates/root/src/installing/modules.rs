//! Installing the module tree.

use std::path::Path;

use terrane_config::ModuleLocator;
use terrane_diag::Diagnostics;
use terrane_install::{ModuleInstaller, Reporter, Requirements, S3Request};
use terrane_store::S3Signer;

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
        let signer = S3Signer::default();
        let sign = |request: &S3Request| sign(&signer, request);
        let mut installer =
            ModuleInstaller::new(self.cli_config()?, self.environment(), &self.data_dir, &sign, reporter);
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

fn sign(signer: &S3Signer, request: &S3Request) -> Result<Vec<(String, String)>, String> {
    let (id, secret) = request.access_key.as_ref().map(|(id, secret)| (id.as_str(), secret.as_str())).unzip();
    let settings = [
        ("region", Some(request.region.as_str())),
        ("profile", request.profile.as_deref()),
        ("access_key", id),
        ("secret_key", secret),
        ("token", request.session_token.as_deref()),
    ];
    signer.sign(&request.url, &settings).map_err(|why| why.trim_end_matches('.').to_owned())
}
