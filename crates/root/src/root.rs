//! A folder with a root module: its settings, variables and configuration.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use terrane_config::{Config, Disk, EarlyInputs, EarlyScope, Loader, Module, ModuleLocator, Variable};
use terrane_diag::Diagnostics;
use terrane_engine::{Context, Inputs, Silent};
use terrane_environment::Environment;
use terrane_install::{CliConfig, InstalledModules};
use terrane_lang::{Evaluator, FunctionContext};
use terrane_provider::Factories;
use terrane_provisioners::BuiltIn;
use terrane_value::{Str, Value};

use crate::{Frontend, Host, LockOptions, StateFiles, VariableSource, Variables, failure};

pub struct Root {
    /// The caller's, but in this root's folder.
    host: Host,
    /// `.terraform`, or what `TF_DATA_DIR` says. It is part of `path.module`, so it stays as it was written.
    pub data_dir: PathBuf,
    /// `path.cwd`
    pub(crate) cwd: PathBuf,
    pub(crate) variable_sources: Vec<VariableSource>,
    /// It is one of several in a run, which share `-var` and take turns with their providers.
    pub(crate) is_member: bool,
    pub(crate) state_files: StateFiles,
    pub(crate) locking: LockOptions,
    /// A saved plan's variables, which stand in for all but the ephemeral ones.
    pub(crate) planned: Option<BTreeMap<Str, Value>>,
    pub(crate) workspace: OnceLock<String>,
    variables: OnceLock<Variables>,
    secret_names: OnceLock<Vec<Str>>,
    cli_config: OnceLock<CliConfig>,
    loader: Mutex<Loader<'static>>,
    provisioners: BuiltIn,
}

impl Root {
    /// Reads nothing yet. `dir` is relative to the host's folder.
    pub fn open(host: &Host, dir: impl AsRef<Path>) -> Result<Root, Diagnostics> {
        let environment = host.environment.enter(&dir).map_err(|error| {
            failure("Cannot open the folder", format!("{}: {error}.", dir.as_ref().display()))
        })?;
        let data_dir = environment.raw_variable("TF_DATA_DIR").filter(|dir| !dir.is_empty());
        Ok(Root {
            data_dir: data_dir.map_or_else(|| ".terraform".into(), PathBuf::from),
            cwd: environment.dir().to_owned(),
            variable_sources: Vec::new(),
            is_member: false,
            state_files: StateFiles::default(),
            locking: LockOptions::default(),
            planned: None,
            workspace: OnceLock::new(),
            variables: OnceLock::new(),
            secret_names: OnceLock::new(),
            cli_config: OnceLock::new(),
            loader: Mutex::new(Loader::new(Disk(environment.clone()))),
            provisioners: BuiltIn { environment: environment.clone(), stops: host.stops.clone() },
            host: Host { environment, ..host.clone() },
        })
    }

    /// `-var` and `-var-file`, in rising precedence.
    #[must_use]
    pub fn with_variables(self, variable_sources: Vec<VariableSource>) -> Root {
        Root { variable_sources, ..self }
    }

    /// What `path.cwd` gives, in place of the root's own folder.
    #[must_use]
    pub fn with_cwd(self, cwd: PathBuf) -> Root {
        Root { cwd, ..self }
    }

    #[must_use]
    pub fn with_state_files(self, state_files: StateFiles) -> Root {
        Root { state_files, ..self }
    }

    #[must_use]
    pub fn with_locking(self, locking: LockOptions) -> Root {
        Root { locking, ..self }
    }

    #[must_use]
    pub fn with_parallelism(mut self, parallelism: usize) -> Root {
        self.host.parallelism = parallelism;
        self
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The root's folder, with the host's variables.
    pub fn environment(&self) -> &Environment {
        &self.host.environment
    }

    pub(crate) fn frontend(&self) -> &dyn Frontend {
        &*self.host.frontend
    }

    /// The data folder, as it is opened.
    pub(crate) fn data_path(&self) -> PathBuf {
        self.environment().resolve(&self.data_dir)
    }

    pub fn provisioners(&self) -> &BuiltIn {
        &self.provisioners
    }

    /// For expressions that are evaluated outside the engine.
    pub fn functions(&self) -> FunctionContext {
        let Host { environment, clock, .. } = self.host.clone();
        FunctionContext { environment, clock, ..FunctionContext::default() }
    }

    pub fn cli_config(&self) -> Result<&CliConfig, Diagnostics> {
        once(&self.cli_config, || {
            let (config, diags) = CliConfig::load(self.environment(), &self.cwd);
            self.host.check(diags).map(|()| config)
        })
    }

    pub fn variables(&self) -> Result<&Variables, Diagnostics> {
        once(&self.variables, || {
            let variables = Variables::collect(&self.variable_sources, self.secret_names(), &self.host)?;
            Ok(if self.is_member { variables.shared() } else { variables })
        })
    }

    fn secret_names(&self) -> &[Str] {
        self.secret_names.get_or_init(|| {
            let (module, _) = self.loader().module(Path::new("."));
            let secret =
                module.variables.values().filter(|variable| variable.sensitive || variable.ephemeral);
            secret.map(|variable| variable.name.clone()).collect()
        })
    }

    /// The values of the root variables, asking for those that are missing.
    pub fn inputs(&self, config: &Config) -> Result<Inputs, Diagnostics> {
        self.variables()?.inputs(&config.module, &self.host)
    }

    /// The root module alone. Its warnings are left for [`Root::config`] to give.
    pub fn root_module(&self) -> Result<Arc<Module>, Diagnostics> {
        let (module, diags) = self.loader().module(Path::new("."));
        if diags.has_errors() { Err(diags) } else { Ok(module) }
    }

    /// The root module, or if that has faults, just its backend and encryption with the variables and locals.
    pub fn storage_module(&self) -> Result<Arc<Module>, Diagnostics> {
        self.root_module().or_else(|_| {
            let (module, diags) = self.loader().storage_settings(Path::new("."));
            if diags.has_errors() { Err(diags) } else { Ok(module) }
        })
    }

    /// The whole configuration, with the modules that are installed.
    pub fn config(&self) -> Result<Config, Diagnostics> {
        self.config_at(Path::new("."), &mut self.installed_modules()?)
    }

    pub fn installed_modules(&self) -> Result<InstalledModules, Diagnostics> {
        Ok(InstalledModules::open(self.environment(), &self.data_dir)?)
    }

    /// The configuration whose root is `dir`, with the modules that `locator` finds.
    pub fn config_at(&self, dir: &Path, locator: &mut dyn ModuleLocator) -> Result<Config, Diagnostics> {
        // A fault in a variable file is reported even if no value is needed.
        self.variables()?;
        let (config, diags) = self.with_early_inputs(|early| self.loader().load(dir, early, locator))?;
        self.environment().log(format_args!("loaded the configuration in {}", dir.display()));
        self.host.check(diags).map(|()| config)
    }

    pub(crate) fn loader(&self) -> MutexGuard<'_, Loader<'static>> {
        self.loader.lock()
    }

    pub(crate) fn with_early_inputs<R>(
        &self,
        work: impl FnOnce(&EarlyInputs<'_>) -> R,
    ) -> Result<R, Diagnostics> {
        // These need the loader, which `work` may be holding when it asks for a variable.
        self.secret_names();
        let variable = |variable: &Variable| match &self.planned {
            Some(planned) if !variable.ephemeral => Ok(planned.get(&variable.name).cloned()),
            _ => Ok(self.variables()?.given_or_asked(variable, self.frontend())?.map(|input| input.value)),
        };
        Ok(work(&EarlyInputs {
            variable: &variable,
            workspace: self.workspace()?,
            functions: &self.functions(),
        }))
    }

    /// Evaluates with the root module's variables and locals alone, as the backend and encryption need.
    pub(crate) fn evaluate_early<R>(
        &self,
        module: &Module,
        work: impl FnOnce(&Evaluator<'_>) -> Result<R, Diagnostics>,
    ) -> Result<R, Diagnostics> {
        self.with_early_inputs(|early| {
            work(&Evaluator::new(&EarlyScope::root(module, early), early.functions))
        })?
    }

    /// What the engine needs, with no progress shown.
    pub fn context<'c>(
        &'c self,
        config: &'c Config,
        providers: &'c Factories,
    ) -> Result<Context<'c>, Diagnostics> {
        Ok(Context {
            config,
            providers,
            provisioners: &self.provisioners,
            substitutes: None,
            neighbours: None,
            workspace: self.workspace()?,
            original_dir: self.cwd.clone(),
            functions: self.functions(),
            parallelism: self.host.parallelism,
            observer: &Silent,
            interrupt: &self.host.interrupt,
        })
    }
}

pub(crate) fn once<T>(
    cell: &OnceLock<T>,
    load: impl FnOnce() -> Result<T, Diagnostics>,
) -> Result<&T, Diagnostics> {
    match cell.get() {
        Some(loaded) => Ok(loaded),
        None => load().map(|loaded| cell.get_or_init(|| loaded)),
    }
}
