//! `init`, and the parts of it that `get` and `providers` do alone.

mod milestone;
mod modules;
mod providers;

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_install::{ModuleInstaller, Reporter, Requirements};

pub use self::milestone::Milestone;
pub use self::providers::add_state_requirements;
use crate::{BackendOptions, Root, backend, failure};

#[derive(Clone, Debug, Default)]
pub struct InitOptions {
    /// Choose the newest modules and providers that the constraints allow.
    pub upgrade: bool,
    /// Use the modules that are installed, and install none.
    pub skip_modules: bool,
    /// A module to copy into the folder first.
    pub from_module: Option<String>,
    /// If there are any, providers come only from these.
    pub plugin_dirs: Vec<PathBuf>,
    /// Fail rather than change the versions in the lock file.
    pub keep_lock_file: bool,
    pub test_directory: PathBuf,
    pub backend: BackendOptions,
}

impl Root {
    /// Sets up the backend, the modules and the providers. False if the folder has no configuration.
    pub fn init(&self, options: &InitOptions, reporter: &dyn Reporter) -> Result<bool, Diagnostics> {
        let prepare = |installer: &mut ModuleInstaller| self.prepare(options, installer);
        match self.with_module_installer(options.upgrade, reporter, prepare)? {
            Some(required) => self.install_providers(options, &required, reporter).map(|()| true),
            None => Ok(false),
        }
    }

    /// Sets up the backend and the modules, and says which providers they need. `None` without a configuration.
    fn prepare(
        &self,
        options: &InitOptions,
        installer: &mut ModuleInstaller,
    ) -> Result<Option<Requirements>, Diagnostics> {
        if let Some(source) = &options.from_module {
            // A root reads each folder once, and this one is about to change.
            if !Root::open(self.host(), Path::new("."))?.root_module()?.files.is_empty() {
                let detail = "The -from-module option needs a folder without configuration files.";
                return Err(failure("Cannot copy a module into this folder", detail));
            }
            self.frontend().reach(Milestone::CopyingConfiguration, "Copying configuration...");
            installer.copy_root(source)?;
        }
        let module = self.root_module()?;
        if module.files.is_empty() && !self.has_tests(&options.test_directory) {
            return Ok(None);
        }
        let storage = backend::initialize(self, &options.backend)?;
        if !options.skip_modules && !module.module_calls.is_empty() {
            match options.upgrade {
                true => self.frontend().reach(Milestone::UpgradingModules, "Upgrading modules..."),
                false => self.frontend().reach(Milestone::Modules, "Initializing modules..."),
            }
        }
        let mut required = match options.skip_modules {
            false => self.requirements(&options.test_directory, installer)?,
            true => self.requirements(&options.test_directory, &mut self.installed_modules()?)?,
        };
        if let Some(state) = storage.map(|storage| self.read(&storage.store)).transpose()?.flatten() {
            add_state_requirements(&mut required, &state);
        }
        Ok(Some(required))
    }
}
