//! Choosing a version of each provider, and putting it in the data folder.

use std::collections::BTreeSet;
use std::path::Path;

use terrane_addr::Provider;
use terrane_config::Constraints;
use terrane_diag::{Diagnostic, Diagnostics};

use super::cache::Cache;
use super::fetch::{Content, Offer, Origin, fetch};
use super::installed::can_run;
use super::sources::{Mirror, Sources};
use super::{Lock, LockFile, Package, Requirements, checksum};
use crate::error::{Result, bail};
use crate::http::Http;
use crate::{CliConfig, Platform, Reporter, concurrent, files};

pub struct ProviderInstaller<'a> {
    pub(super) sources: Sources<'a>,
    cache: Option<Cache<'a>>,
    /// What was chosen before.
    pub(super) locks: &'a LockFile,
    /// Choose the newest versions, whatever was chosen before.
    pub upgrade: bool,
}

/// A chosen version, and the checksums that the lock file already has for it.
pub(super) struct Choice {
    pub package: Package,
    pub locked: BTreeSet<String>,
}

impl<'a> ProviderInstaller<'a> {
    pub fn new(
        config: &'a CliConfig,
        mirror: Mirror,
        locks: &'a LockFile,
        reporter: &'a dyn Reporter,
    ) -> Result<Self, Diagnostic> {
        let cache = Cache::open(config).filter(|_| !matches!(mirror, Mirror::Folders(_)));
        let sources = Sources::new(Http::new(config, reporter), mirror).map_err(|error| {
            Diagnostic::error("Invalid network mirror", format!("Cannot use it: {error}."))
        })?;
        Ok(ProviderInstaller { sources, cache, locks, upgrade: false })
    }

    /// Installs all that is required, and gives the new lock file. Entries that nothing requires are dropped.
    pub fn install(&self, requirements: &Requirements, data_dir: &Path) -> Result<LockFile, Diagnostics> {
        let mut locks =
            self.for_each(requirements, |choice| self.install_one(choice, &data_dir.join("providers")))?;
        let overridden =
            requirements.keys().filter(|provider| !self.sources.http.config.is_installable(provider));
        locks.providers.extend(
            overridden.filter_map(|it| self.locks.get(it)).map(|(it, lock)| (it.clone(), lock.clone())),
        );
        Ok(locks)
    }

    /// What registries said about the providers, which may also explain a failure.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.sources.warnings()
    }

    pub(super) fn say(&self, line: &str) {
        self.sources.http.reporter.say(line);
    }

    /// Chooses versions side by side, and locks each with the further checksums that `work` gives.
    pub(super) fn for_each(
        &self,
        requirements: &Requirements,
        work: impl Fn(&Choice) -> Result<Vec<String>> + Sync,
    ) -> Result<LockFile, Diagnostics> {
        let wanted = self.wanted(requirements)?;
        wanted.iter().for_each(|(provider, constraints)| self.announce(provider, constraints));
        let outcomes = concurrent::map(&wanted, |(provider, constraints)| {
            let choice = self.choose(provider, constraints).map_err(|error| {
                let detail =
                    format!("Cannot choose a version of the provider {}: {error}.", provider.for_display());
                Diagnostic::error("Failed to resolve provider packages", detail)
            })?;
            let more = work(&choice).map_err(|error| {
                Diagnostic::error(
                    "Failed to install provider",
                    format!("Cannot install {}: {error}.", choice.package),
                )
            })?;
            let hashes = choice.locked.into_iter().chain(more).collect();
            let lock = Lock { version: choice.package.version, constraints: constraints.to_string(), hashes };
            Ok::<_, Diagnostic>((choice.package.provider, lock))
        });
        let mut diags = Diagnostics::new();
        let providers = outcomes.into_iter().filter_map(|outcome| diags.absorb(outcome)).collect();
        if diags.has_errors() { Err(diags) } else { Ok(LockFile { providers }) }
    }

    /// The providers that need a package. The two spellings of the default registry count as one.
    fn wanted(&self, requirements: &Requirements) -> Result<Vec<(Provider, Constraints)>, Diagnostic> {
        let mut wanted: Vec<(Provider, Constraints)> = Vec::new();
        for (provider, constraints) in requirements {
            if provider.is_builtin() && (*provider != Provider::builtin() || !constraints.is_empty()) {
                let detail =
                    format!("Cannot use {provider}: only \"terraform\" is built in, and it has no versions.");
                return Err(Diagnostic::error("Invalid dependency on built-in provider", detail));
            }
            match wanted.iter_mut().find(|(earlier, _)| earlier.same_as(provider)) {
                Some((_, merged)) => merged.extend(constraints),
                None if self.sources.http.config.is_installable(provider) => {
                    wanted.push((provider.clone(), constraints.clone()))
                }
                None => {}
            }
        }
        Ok(wanted)
    }

    fn announce(&self, provider: &Provider, constraints: &Constraints) {
        let name = provider.for_display();
        self.say(&match self.locks.get(provider).filter(|_| !self.upgrade) {
            Some(_) => format!("- Reusing previous version of {name} from the dependency lock file"),
            None if constraints.is_empty() => format!("- Finding latest version of {name}..."),
            None => format!("- Finding {name} versions matching \"{constraints}\"..."),
        });
    }

    fn choose(&self, provider: &Provider, constraints: &Constraints) -> Result<Choice> {
        let entry = self.locks.get(provider);
        let (provider, version) = match entry {
            None => self.sources.newest(&self.locks.spelling_for_new(provider), constraints)?,
            Some((spelled, _)) if self.upgrade => {
                (spelled.clone(), self.sources.newest(spelled, constraints)?.1)
            }
            Some((spelled, lock)) if constraints.is_empty() || constraints.allows(&lock.version) => {
                (spelled.clone(), lock.version.clone())
            }
            Some((_, lock)) => bail!(
                "the locked version {} does not match the configured version constraint \"{constraints}\"; \
                 run \"terrane init -upgrade\" to choose another",
                lock.version
            ),
        };
        let locked = entry.filter(|(_, lock)| lock.version == version).map(|(_, lock)| lock.hashes.clone());
        Ok(Choice {
            package: Package { provider, version, platform: Platform::current() },
            locked: locked.unwrap_or_default(),
        })
    }

    fn install_one(&self, choice: &Choice, root: &Path) -> Result<Vec<String>> {
        let Choice { package, locked } = choice;
        let (config, destination) = (self.sources.http.config, package.dir_in(root));
        let present = can_run(&destination, &package.provider)
            .then(|| checksum::of_folder(&destination, config.cache_dir.as_deref()).ok());
        if present.flatten().is_some_and(|h1| locked.contains(&h1)) {
            self.say(&format!("- Using previously-installed {package}"));
            return Ok(Vec::new());
        }
        let is_trusted = config.trusts_plugin_cache && config.plugin_cache_dir.is_some();
        if let Some(cached) = self.cached(package, |content| is_trusted || content.matches(locked)) {
            files::link(&cached.dir, &destination)?;
            self.say(&format!("- Using {package} from the shared cache directory"));
            return Ok(vec![cached.h1]);
        }
        self.say(&format!("- Installing {package}..."));
        let offer = self.sources.offer(package)?;
        let is_shared = matches!(offer.origin, Origin::Download(_)) || config.plugin_cache_dir.is_some();
        let cache = self.cache.as_ref().filter(|_| is_shared);
        let h1 = match self.place(choice, &offer, cache, &destination) {
            // The cache's disk may be full.
            Err(error) if error.is_of_disk && cache.is_some() => {
                self.place(choice, &offer, None, &destination)
            }
            placed => placed,
        }?;
        self.say(&format!("- Installed {package} ({})", offer.assurance));
        Ok(offer.vouched.into_iter().chain([h1]).collect())
    }

    fn cached(&self, package: &Package, is_wanted: impl Fn(&Content) -> bool) -> Option<Content> {
        self.cache
            .as_ref()?
            .find(package, |content| can_run(&content.dir, &package.provider) && is_wanted(content))
    }

    /// Gives the package's `h1:` checksum. Nothing is put in place before it has been checked.
    fn place(
        &self,
        Choice { package, locked }: &Choice,
        offer: &Offer,
        cache: Option<&Cache>,
        destination: &Path,
    ) -> Result<String> {
        let (cache, staging) = match cache.and_then(|it| Some((it, it.staging(package)?))) {
            Some((cache, staging)) => (Some(cache), staging),
            None => (None, files::staging_for(destination)?),
        };
        let content = match self.cached(package, |content| content.matches(&offer.expected)) {
            Some(content) => content,
            None => fetch(&self.sources.http, package, offer, staging.path())?,
        };
        if !locked.is_empty() && !content.matches(locked) {
            bail!(
                "the package matches none of the checksums previously recorded for it in the lock file; \
                 if those are for other platforms, add this one with \"terrane providers lock\""
            );
        }
        match cache {
            _ if !content.dir.starts_with(staging.path()) => files::link(&content.dir, destination)?,
            Some(cache) => files::link(&cache.store(package, &content)?, destination)?,
            None => files::replace(&content.dir, destination)?,
        }
        Ok(content.h1)
    }
}
