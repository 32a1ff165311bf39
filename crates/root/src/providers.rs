//! The providers of a root. None is looked at, let alone started, until it is needed.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use terrane_addr::Provider as Address;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::Environment;
use terrane_install::InstalledProviders;
use terrane_provider::{Builtin, Factories, Factory, PluginFactory, Provider, ProviderSchema};

use crate::Root;
use crate::backend::OtherStates;

impl Root {
    /// Every provider that is built in, locked, overridden or reattached.
    pub fn providers(&self) -> Result<Factories, Diagnostics> {
        self.factories(&self.installed_providers()?, PluginFactory::reattached(self.environment())?)
    }

    /// The same, checked against what `config` requires. Those that it uses begin to start, unless the root has to
    /// wait for its turn.
    pub fn start_providers(&self, config: &Config) -> Result<Factories, Diagnostics> {
        let (installed, reattached) =
            (self.installed_providers()?, PluginFactory::reattached(self.environment())?);
        let mut requirements = config.provider_requirements();
        requirements.retain(|required, _| !reattached.iter().any(|(running, _)| running.same_as(required)));
        installed.check(&requirements)?;
        self.cli_config()?
            .dev_overrides_warning()
            .into_iter()
            .for_each(|warning| self.frontend().warn(warning));

        let factories = self.factories(&installed, reattached)?;
        if !self.is_member {
            prestart(config, &factories);
        }
        Ok(factories)
    }

    fn installed_providers(&self) -> Result<Arc<InstalledProviders>, Diagnostics> {
        InstalledProviders::open(&self.data_dir, self.cli_config()?).map(Arc::new)
    }

    fn factories(
        &self,
        installed: &Arc<InstalledProviders>,
        reattached: Vec<(Address, PluginFactory)>,
    ) -> Result<Factories, Diagnostics> {
        let cli = self.cli_config()?;
        let mut factories = Factories::new();
        factories.insert(Address::builtin(), Arc::new(Builtin::new(Arc::new(OtherStates::of(self)?))));
        // The lock file comes last, so that its spelling of the host is kept.
        for address in cli.dev_overrides.keys().chain(installed.lock_file.providers.keys()) {
            let (installed, cache_dir) = (installed.clone(), cli.cache_dir.clone());
            let package = Package {
                address: address.clone(),
                environment: self.environment().clone(),
                installed,
                cache_dir,
                verified: OnceLock::new(),
            };
            factories.insert(address.clone(), Arc::new(OnDemand(Arc::new(package))));
        }
        for (address, factory) in reattached {
            factories.insert(address, Arc::new(factory));
        }
        Ok(factories)
    }
}

pub(crate) fn prestart(config: &Config, factories: &Factories) {
    let resources = config.walk().flat_map(|config| config.module.resources.values());
    let actions = config.walk().flat_map(|config| config.module.actions.values()).map(|it| &it.provider);
    for used in resources.map(|resource| &resource.provider).chain(actions).collect::<BTreeSet<_>>() {
        factories.get(used).into_iter().for_each(|factory| factory.prestart());
    }
}

struct Package {
    address: Address,
    environment: Environment,
    installed: Arc<InstalledProviders>,
    cache_dir: Option<PathBuf>,
    verified: OnceLock<Result<PluginFactory, Diagnostic>>,
}

impl Package {
    fn factory(&self) -> Result<&PluginFactory, Diagnostic> {
        self.verified.get_or_init(|| self.verify()).as_ref().map_err(Diagnostic::clone)
    }

    fn verify(&self) -> Result<PluginFactory, Diagnostic> {
        let found = self.installed.find(&self.address)?;
        self.environment.log(format_args!("using {} for {}", found.executable.display(), self.address));
        let create = if found.checksum.is_some() { PluginFactory::new } else { PluginFactory::overridden };
        let factory = create(found.provider, found.executable, self.environment.clone());
        Ok(match self.cache_dir.as_ref().zip(found.checksum) {
            Some((folder, checksum)) => factory.with_cache(folder, &checksum),
            None => factory,
        })
    }
}

/// Verifies a package's checksum at its first use, which can mean hashing hundreds of megabytes.
struct OnDemand(Arc<Package>);

impl Factory for OnDemand {
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.0.factory()?.schema()
    }

    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.0.factory()?.shared()
    }

    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic> {
        self.0.factory()?.start()
    }

    fn rest(&self) {
        self.0.verified.get().into_iter().flatten().for_each(Factory::rest);
    }

    fn prestart(&self) {
        let package = self.0.clone();
        std::thread::spawn(move || package.factory().into_iter().for_each(Factory::prestart));
        terrane_provider::prepare_for_plugins();
    }
}
