//! Installs modules as the loader asks for them.

use std::path::{Path, PathBuf};

use terrane_config::{Constraints, LocatedModule, ModuleLocator, ModuleRequest, ModuleSource, clean_path};
use terrane_diag::Diagnostic;
use terrane_environment::Environment;

use super::fetch::{Fetcher, redacted, subfolder};
use super::manifest::{Manifest, Record, key_of, local_dir};
use super::registry::Registries;
use crate::concurrent::{self, Memo};
use crate::error::{Error, Result, bail};
use crate::http::Http;
use crate::{CliConfig, Reporter, files};

/// Where the package for `-from-module` is kept while it is copied. No module call has this name.
const ROOT_KEY: &str = "(root)";

/// Load a configuration with this as its locator, then call [`ModuleInstaller::finish`].
pub struct ModuleInstaller<'a> {
    fetcher: Fetcher<'a>,
    environment: &'a Environment,
    /// As it was written, since it is part of `path.module`.
    data_dir: &'a Path,
    manifest: Manifest,
    has_changed: bool,
    registries: Registries,
    /// Where each package was first put. Further calls get a copy, since modules write into their folders.
    packages: Memo<Result<PathBuf>>,
    /// Fetch everything again, at the newest allowed versions.
    pub upgrade: bool,
}

impl<'a> ModuleInstaller<'a> {
    pub fn new(config: &'a CliConfig, data_dir: &'a Path, reporter: &'a dyn Reporter) -> Self {
        let environment = &config.environment;
        ModuleInstaller {
            fetcher: Fetcher { http: Http::new(config, reporter), aws: Memo::default() },
            environment,
            data_dir,
            // A list that cannot be read is rebuilt.
            manifest: Manifest::load(&environment.resolve(data_dir)).unwrap_or_default(),
            has_changed: false,
            registries: Registries::default(),
            packages: Memo::default(),
            upgrade: false,
        }
    }

    /// Records what was installed, even after a failure, so that the next run need not fetch it again.
    pub fn finish(self) -> Result<(), Diagnostic> {
        if self.has_changed { self.manifest.save(&self.environment.resolve(self.data_dir)) } else { Ok(()) }
    }

    /// Copies a module into the root's folder, for `-from-module`. It overwrites nothing.
    pub fn copy_root(&self, source: &str) -> Result<(), Diagnostic> {
        let copy = || match ModuleSource::parse(source).map_err(Error::new)? {
            ModuleSource::Local(dir) => copy_here(self.environment, Path::new(&dir)),
            remote => {
                let copied = copy_here(
                    self.environment,
                    &self.download(&remote, &Constraints::default(), ROOT_KEY)?.dir,
                );
                fs_err::remove_dir_all(self.environment.resolve(self.package_dir(ROOT_KEY)))?;
                copied
            }
        };
        copy().map_err(|error| {
            Diagnostic::error(
                "Failed to copy root module",
                format!("Cannot copy {}: {error}.", redacted(source)),
            )
        })
    }

    fn package_dir(&self, key: &str) -> PathBuf {
        clean(&self.data_dir.join("modules").join(key))
    }

    fn installed(&self, request: &ModuleRequest) -> Option<LocatedModule> {
        let module = self
            .manifest
            .0
            .get(&key_of(&request.path))?
            .answer(request, |dir| self.environment.resolve(dir).is_dir())
            .ok()?;
        let is_stale = self.upgrade && !matches!(request.source, ModuleSource::Local(_));
        (!is_stale && self.environment.resolve(&module.dir).is_dir()).then_some(module)
    }

    fn install(&self, request: &ModuleRequest) -> Result<LocatedModule, Diagnostic> {
        let key = key_of(&request.path);
        let module = match local_dir(request) {
            Some(dir) if self.environment.resolve(&dir).is_dir() => LocatedModule { dir, version: None },
            Some(dir) => {
                let detail = format!("The folder {} does not exist.", dir.display());
                return Err(Diagnostic::error("Unreadable module directory", detail).at(request.source_span));
            }
            None => self.download(&request.source, &request.constraints, &key).map_err(|error| {
                let detail = format!(
                    "Cannot get module {key:?} from {}: {error}.",
                    redacted(&request.source.to_string())
                );
                Diagnostic::error("Failed to download module", detail).at(request.span)
            })?,
        };
        self.fetcher.http.reporter.say(&format!("- {key} in {}", module.dir.display()));
        Ok(module)
    }

    fn download(&self, source: &ModuleSource, constraints: &Constraints, key: &str) -> Result<LocatedModule> {
        let (version, location, inner) = match source {
            ModuleSource::Registry(it) => {
                let (version, location) = self.registries.resolve(&self.fetcher.http, it, constraints)?;
                (Some(version), location, it.subdir.as_str())
            }
            other => (None, other.clone(), ""),
        };
        let ModuleSource::Remote { package, subdir } = location else { bail!("it is not a package") };
        let numbered = version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        self.fetcher
            .http
            .reporter
            .say(&format!("Downloading {}{numbered} for {key}...", redacted(&source.to_string())));

        let destination = self.environment.resolve(self.package_dir(key));
        let first = self
            .packages
            .get(&package, || self.fetcher.install(&package, &destination).map(|()| destination.clone()))?;
        if first != destination {
            duplicate(&first, &destination)?;
        }
        let dir = subfolder(&destination, &format!("{subdir}/{inner}"))?;
        let within = dir.strip_prefix(clean(&destination)).unwrap_or(&dir);
        Ok(LocatedModule { dir: clean(&self.package_dir(key).join(within)), version })
    }

    /// A module that was fetched anew may call other modules than before, so its descendants are forgotten.
    fn record(&mut self, request: &ModuleRequest, module: Option<&LocatedModule>) {
        let key = key_of(&request.path);
        let descendants =
            self.manifest.0.extract_if(format!("{key}.")..format!("{key}/"), |_, _| true).count();
        let old = match module {
            Some(module) => self.manifest.0.insert(key, Record::new(request, module)),
            None => self.manifest.0.remove(&key),
        };
        self.has_changed |= descendants > 0 || old.is_some() || module.is_some();
    }
}

impl ModuleLocator for ModuleInstaller<'_> {
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>> {
        let known: Vec<_> = requests.iter().map(|request| self.installed(request)).collect();
        let missing =
            requests.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(request, _)| request);
        let remote: Vec<_> = missing.filter(|request| local_dir(request).is_none()).collect();
        let mut downloads = concurrent::map(&remote, |request| self.install(request)).into_iter();
        let answer = |(request, known): (&ModuleRequest, Option<LocatedModule>)| {
            if let Some(module) = known {
                return Ok(module);
            }
            let download = local_dir(request).is_none().then(|| downloads.next()).flatten();
            let outcome = download.unwrap_or_else(|| self.install(request));
            self.record(request, outcome.as_ref().ok());
            outcome
        };
        requests.iter().zip(known).map(answer).collect()
    }
}

fn clean(path: &Path) -> PathBuf {
    clean_path(&path.to_string_lossy()).into()
}

fn copy_here(environment: &Environment, origin: &Path) -> Result<()> {
    let origin = &environment.resolve(origin);
    if environment.dir().starts_with(fs_err::canonicalize(origin)?) {
        bail!("the working directory is inside it");
    }
    let names = files::entries(origin).into_iter().filter_map(|path| path.file_name().map(PathBuf::from));
    if let Some(taken) = names
        .filter(|name| !files::is_tool_folder(name.as_os_str()))
        .find(|name| environment.resolve(name).exists())
    {
        bail!("{} exists here already", taken.display());
    }
    Ok(files::copy_tree(origin, &environment.resolve("."))?)
}

/// A package that is a link to a folder on this machine stays one.
fn duplicate(package: &Path, destination: &Path) -> Result<()> {
    if package.is_symlink() {
        return Ok(files::link(package, destination)?);
    }
    let staging = files::staging_for(destination)?;
    let copy = staging.path().join("package");
    files::copy_tree(package, &copy)?;
    Ok(files::replace(&copy, destination)?)
}
