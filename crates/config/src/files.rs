//! Where configuration files come from.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;
use terrane_environment::Environment;

use crate::{LocatedModule, ModuleLocator, ModuleRequest, parse_version};

pub trait Files {
    /// The names of the entries of a folder that are not folders, in any order.
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    fn read(&self, dir: &Path, name: &str) -> io::Result<Vec<u8>>;
}

impl<F: Files + ?Sized> Files for &F {
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        F::list(self, dir)
    }

    fn read(&self, dir: &Path, name: &str) -> io::Result<Vec<u8>> {
        F::read(self, dir, name)
    }
}

/// The file system, as it is seen from a folder.
pub struct Disk(pub Environment);

impl Files for Disk {
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(self.0.resolve(dir))? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }

    fn read(&self, dir: &Path, name: &str) -> io::Result<Vec<u8>> {
        std::fs::read(self.0.resolve(dir.join(name)))
    }
}

/// Everything that one load read, so that it can be repeated without the disk.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The text of each file, by folder and name.
    pub folders: BTreeMap<PathBuf, BTreeMap<String, String>>,
    /// The folder and version of each call, by its path as displayed.
    pub calls: BTreeMap<String, (PathBuf, Option<String>)>,
}

impl Files for Snapshot {
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        Ok(self.folders.get(dir).ok_or(io::ErrorKind::NotFound)?.keys().cloned().collect())
    }

    fn read(&self, dir: &Path, name: &str) -> io::Result<Vec<u8>> {
        let text = self.folders.get(dir).and_then(|files| files.get(name));
        Ok(text.ok_or(io::ErrorKind::NotFound)?.clone().into_bytes())
    }
}

impl ModuleLocator for &Snapshot {
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>> {
        let locate = |request: &ModuleRequest| {
            let missing =
                || Diagnostic::error("Module not found", format!("The saved plan lacks {}.", request.path));
            let (dir, version) = self.calls.get(&request.path.to_string()).ok_or_else(missing)?;
            Ok(LocatedModule {
                dir: dir.clone(),
                version: version.as_ref().and_then(|it| parse_version(it).ok()),
            })
        };
        requests.iter().map(locate).collect()
    }
}
