//! The cache of downloaded packages that working directories link into.
//!
//! A package appears there by one rename and never changes, so concurrent runs need no locks. Nothing is
//! taken from it without a checksum that the lock file or the source vouches for.

use std::path::{Path, PathBuf};

use fs_err as fs;

use super::fetch::Content;
use super::installed::can_run;
use super::{Package, checksum};
use crate::error::Result;
use crate::{CliConfig, files};

const OWN_FOLDER: &str = "providers-v1";

pub(super) struct Cache<'a> {
    root: PathBuf,
    config: &'a CliConfig,
}

impl<'a> Cache<'a> {
    /// The user's `plugin_cache_dir` in the layout that the peers share, or else our own.
    pub fn open(config: &'a CliConfig) -> Option<Cache<'a>> {
        let root =
            config.plugin_cache_dir.clone().or_else(|| Some(config.cache_dir.as_ref()?.join(OWN_FOLDER)))?;
        Some(Cache { root, config })
    }

    /// A scratch folder from which [`Cache::store`] can take a package. `None` if the cache is read-only, or
    /// if something stands where the package's folders belong.
    pub fn staging(&self, package: &Package) -> Option<tempfile::TempDir> {
        let dir = package.dir_in(&self.root);
        fs::create_dir_all(if self.config.plugin_cache_dir.is_some() { dir.parent()? } else { &dir }).ok()?;
        files::staging_for(&self.root.join("package")).ok()
    }

    /// Our own cache names a package after both checksums, so it can answer for a zip file that is gone.
    fn place(&self, package: &Package, content: &Content) -> PathBuf {
        let (dir, zh) = (package.dir_in(&self.root), content.zh.as_deref().unwrap_or_default());
        let name = format!(
            "{}-{}",
            zh.trim_start_matches("zh:"),
            &checksum::sha256_hex(content.h1.as_bytes())[..32]
        );
        if self.config.plugin_cache_dir.is_some() { dir } else { dir.join(name) }
    }

    fn read(&self, dir: &Path) -> Option<Content> {
        let h1 = checksum::of_folder(dir, self.config.cache_dir.as_deref()).ok()?;
        let zh = files::name_of(dir).split_once('-').map(|(zh, _)| format!("zh:{zh}"));
        Some(Content { dir: dir.to_owned(), h1, zh })
    }

    pub fn find(&self, package: &Package, is_wanted: impl Fn(&Content) -> bool) -> Option<Content> {
        let dir = package.dir_in(&self.root);
        let candidates =
            if self.config.plugin_cache_dir.is_some() { vec![dir] } else { files::entries(&dir) };
        let mut contents = candidates.iter().filter_map(|dir| self.read(dir));
        contents.find(|content| self.place(package, content) == content.dir && is_wanted(content))
    }

    /// Moves a package in, and says where it is now.
    pub fn store(&self, package: &Package, content: &Content) -> Result<PathBuf> {
        let place = self.place(package, content);
        place.parent().map(fs::create_dir_all).transpose()?;
        let is_there = fs::rename(&content.dir, &place).is_ok()
            || self.read(&place).is_some_and(|it| it.h1 == content.h1 && can_run(&place, &package.provider));
        if !is_there {
            files::replace(&content.dir, &place)?;
        }
        Ok(place)
    }
}
