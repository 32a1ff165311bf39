//! Fetching packages for any platform: to record their checksums, or to fill a mirror.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use terrane_diag::Diagnostics;

use super::fetch::{fetch, zip_in};
use super::installer::{Choice, ProviderInstaller};
use super::network_mirror::{Archive, Index, Release};
use super::{LockFile, Package, Requirements};
use crate::error::{Error, Result, bail};
use crate::platform::path_in;
use crate::{Platform, files};

impl ProviderInstaller<'_> {
    /// The lock file with the checksums of these providers for each platform added.
    pub fn lock(&self, requirements: &Requirements, platforms: &[Platform]) -> Result<LockFile, Diagnostics> {
        let mut locks = self.locks.clone();
        let added =
            self.for_each(requirements, |choice| for_platforms(choice, platforms, |it| self.checksums(it)))?;
        locks.providers.extend(added.providers);
        Ok(locks)
    }

    /// Fills a folder that serves as a filesystem mirror, or behind a web server as a network mirror.
    pub fn mirror(
        &self,
        requirements: &Requirements,
        platforms: &[Platform],
        root: &Path,
    ) -> Result<(), Diagnostics> {
        self.for_each(requirements, |choice| {
            for_platforms(choice, platforms, |it| self.publish(it, choice, root))
        })
        .map(drop)
    }

    fn checksums(&self, package: &Package) -> Result<Vec<String>> {
        let offer = self.sources.offer(package)?;
        let temporary = path_in(&self.sources.http.config.environment, "TMPDIR").unwrap_or("/tmp".into());
        let content = fetch(&self.sources.http, package, &offer, tempfile::tempdir_in(temporary)?.path())?;
        self.say(&format!("- Retrieved {package} for {} ({})", package.platform, offer.assurance));
        Ok(offer.vouched.into_iter().chain([content.h1]).collect())
    }

    fn publish(&self, package: &Package, choice: &Choice, root: &Path) -> Result<Vec<String>> {
        let (offer, dir) = (self.sources.offer(package)?, root.join(package.provider.to_string()));
        let zip = dir.join(package.zip_name());
        let staging = files::staging_for(&zip)?;
        let content = fetch(&self.sources.http, package, &offer, staging.path())?;
        // Only `zh:` checksums are recorded for every platform at once.
        if choice.locked.iter().any(|it| it.starts_with("zh:")) && !content.matches(&choice.locked) {
            bail!("the package doesn't match any of the checksums in the dependency lock file");
        }
        fs_err::rename(zip_in(staging.path()), zip)?;
        let archive = Archive { hashes: vec![content.h1], url: package.zip_name() };
        update(&dir.join(format!("{}.json", package.version)), |release: &mut Release| {
            release.archives.insert(package.platform.to_string(), archive);
        })?;
        update(&dir.join("index.json"), |index: &mut Index| {
            index.versions.entry(package.version.to_string()).or_default();
        })?;
        self.say(&format!("- Mirrored {package} for {} ({})", package.platform, offer.assurance));
        Ok(Vec::new())
    }
}

fn for_platforms(
    choice: &Choice,
    platforms: &[Platform],
    work: impl Fn(&Package) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let packages =
        platforms.iter().map(|platform| Package { platform: platform.clone(), ..choice.package.clone() });
    Ok(packages.map(|package| work(&package)).collect::<Result<Vec<_>>>()?.concat())
}

fn update<T: Default + Serialize + DeserializeOwned>(path: &Path, change: impl FnOnce(&mut T)) -> Result<()> {
    let invalid = |error| Error::new(error).within(path.display());
    let old =
        files::read_optional(path)?.map(|text| serde_json::from_str(&text)).transpose().map_err(invalid)?;
    let mut document: T = old.unwrap_or_default();
    change(&mut document);
    Ok(files::write(path, &serde_json::to_vec_pretty(&document).map_err(invalid)?)?)
}
