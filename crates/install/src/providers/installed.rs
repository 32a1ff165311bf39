//! Finding the providers that `init` installed.

use std::path::{Path, PathBuf};

use terrane_addr::Provider;
use terrane_config::Version;
use terrane_diag::{Diagnostic, Diagnostics};

use super::{LOCK_FILE, LockFile, Package, Requirements, checksum};
use crate::platform::is_runnable;
use crate::{CliConfig, Platform, files};

const RUN_INIT: &str = "Run \"terrane init\".";

/// A provider that is ready to start.
#[derive(Clone, Debug)]
pub struct InstalledProvider {
    /// As the lock file spells it.
    pub provider: Provider,
    pub executable: PathBuf,
    /// `None` under `dev_overrides`.
    pub version: Option<Version>,
    /// The package's `h1:` checksum, which identifies its schema. `None` under `dev_overrides`.
    pub checksum: Option<String>,
}

/// The providers of a root.
pub struct InstalledProviders {
    pub lock_file: LockFile,
    dir: PathBuf,
    config: CliConfig,
}

impl InstalledProviders {
    /// Reads the lock file. `data_dir` is `.terraform`, or what `TF_DATA_DIR` says.
    pub fn open(data_dir: &Path, config: &CliConfig) -> Result<InstalledProviders, Diagnostics> {
        let (environment, config) = (&config.environment, config.clone());
        let lock_file = LockFile::load(&environment.resolve(LOCK_FILE))?;
        Ok(InstalledProviders { lock_file, dir: environment.resolve(data_dir).join("providers"), config })
    }

    /// Checks that the lock file has a fitting version of every provider that needs one.
    pub fn check(&self, requirements: &Requirements) -> Result<(), Diagnostic> {
        let (mut faults, mut hint) = (String::new(), RUN_INIT);
        for (provider, constraints) in requirements.iter().filter(|(it, _)| self.config.is_installable(it)) {
            let fault = match self.lock_file.get(provider) {
                None => "the configuration needs it, but no version is selected".to_owned(),
                Some((_, lock)) if constraints.is_empty() || constraints.allows(&lock.version) => continue,
                Some((_, lock)) => {
                    hint = "Run \"terrane init -upgrade\".";
                    format!(
                        "the locked version {} does not match the constraints \"{constraints}\"",
                        lock.version
                    )
                }
            };
            faults += &format!("\n  - provider {provider}: {fault}");
        }
        let detail = format!("The lock file does not fit the configuration:{faults}");
        if faults.is_empty() {
            Ok(())
        } else {
            Err(Diagnostic::error("Inconsistent dependency lock file", detail).hint(hint))
        }
    }

    /// The executable of a provider, verified against the lock file. Not for built-in or reattached ones.
    pub fn find(&self, provider: &Provider) -> Result<InstalledProvider, Diagnostic> {
        let unusable = |why: &str| {
            Diagnostic::error("Required plugins are not installed", format!("The provider {provider} {why}."))
        };
        let executable_in = |dir: &Path| {
            executable(dir, provider)
                .ok_or_else(|| unusable(&format!("has no executable in {}", dir.display())))
        };
        if let Some(dir) = self.config.dev_override(provider) {
            let executable = executable_in(dir)?;
            return Ok(InstalledProvider {
                provider: provider.clone(),
                executable,
                version: None,
                checksum: None,
            });
        }
        let entry = self.lock_file.get(provider);
        let (spelled, lock) = entry.ok_or_else(|| unusable("is not in the lock file").hint(RUN_INIT))?;
        let package = Package {
            provider: spelled.clone(),
            version: lock.version.clone(),
            platform: Platform::current(),
        };
        let dir = package.dir_in(&self.dir);
        let executable = executable_in(&dir).map_err(|error| error.hint(RUN_INIT))?;
        let checksum = checksum::of_folder(&dir, self.config.cache_dir.as_deref())
            .map_err(|error| unusable(&format!("cannot be read: {error}")).hint(RUN_INIT))?;
        if !lock.accepts(&checksum) {
            let why = format!("in {} does not match the lock file's checksums", dir.display());
            return Err(unusable(&why).hint(RUN_INIT));
        }
        let (version, checksum) = (Some(package.version), Some(checksum));
        Ok(InstalledProvider { provider: package.provider, executable, version, checksum })
    }
}

/// `terraform-provider-NAME`, perhaps followed by a version or an extension.
pub(super) fn executable(dir: &Path, provider: &Provider) -> Option<PathBuf> {
    let stem = format!("terraform-provider-{}", provider.type_name);
    let is_named = |name: &str| {
        name.strip_prefix(&stem).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
    };
    files::entries(dir).into_iter().find(|path| is_named(files::name_of(path)) && path.is_file())
}

/// No checksum covers the permissions, which a copied or restored cache often loses.
pub(super) fn can_run(dir: &Path, provider: &Provider) -> bool {
    executable(dir, provider).is_some_and(|program| is_runnable(&program))
}
