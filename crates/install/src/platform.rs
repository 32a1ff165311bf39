//! Everything that depends on the operating system.

use std::env;
use std::fmt;
use std::fs::{Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fs_err::os::unix::fs::OpenOptionsExt;
pub(crate) use fs_err::os::unix::fs::symlink;
use terrane_environment::Environment;

/// An operating system and an architecture, in Go's spelling: `linux_amd64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Platform {
    pub os: String,
    pub arch: String,
}

impl Platform {
    pub fn current() -> Platform {
        let os = if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS };
        let arch = match env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "x86" => "386",
            other => other,
        };
        Platform { os: os.into(), arch: arch.into() }
    }
}

impl std::str::FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Platform, String> {
        let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
        match text.split_once('_') {
            Some((os, arch)) if is_word(os) && is_word(arch) => {
                Ok(Platform { os: os.into(), arch: arch.into() })
            }
            _ => Err(format!("{text:?} is not a platform such as \"linux_amd64\"")),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.os, self.arch)
    }
}

pub(crate) fn in_home(environment: &Environment, path: &str) -> Option<PathBuf> {
    Some(environment.home()?.join(path))
}

/// The file or folder that a variable names.
pub(crate) fn path_in(environment: &Environment, variable: &str) -> Option<PathBuf> {
    environment.raw_variable(variable).filter(|path| !path.is_empty()).map(|path| environment.resolve(path))
}

pub(crate) fn user_cache_dir(environment: &Environment) -> Option<PathBuf> {
    let usual = || in_home(environment, if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" });
    let shared = || Some(path_in(environment, "XDG_CACHE_HOME").or_else(usual)?.join("terrane"));
    path_in(environment, "TERRANE_CACHE_DIR").or_else(shared)
}

/// The folders that serve as filesystem mirrors when the CLI configuration names no method.
pub(crate) fn implied_mirrors(environment: &Environment) -> Vec<PathBuf> {
    let in_home = |path| in_home(environment, path);
    let mut data_dirs: Vec<PathBuf> = Vec::new();
    let mut mirrors = vec![environment.resolve("terraform.d/plugins")];
    mirrors.extend(in_home(".terraform.d/plugins"));
    if cfg!(target_os = "macos") {
        mirrors.extend(in_home("Library/Application Support/io.terraform/plugins"));
        mirrors.push("/Library/Application Support/io.terraform/plugins".into());
    } else {
        data_dirs.extend(path_in(environment, "XDG_DATA_HOME").or_else(|| in_home(".local/share")));
        let system = environment.variable("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share");
        data_dirs.extend(env::split_paths(system).map(|dir| environment.resolve(dir)));
    }
    mirrors.extend(
        data_dirs.iter().flat_map(|dir| [dir.join("opentofu/plugins"), dir.join("terraform/plugins")]),
    );
    mirrors
}

/// Changes whenever the file's content does, because nobody can set the time of the last change.
pub(crate) fn file_identity(file: &Metadata) -> String {
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    format!("{} {} {} {times:?}", file.dev(), file.ino(), file.size())
}

/// From this moment on, a write gives the file another [`file_identity`]. File systems' clocks are coarse.
pub(crate) fn settles_at(file: &Metadata) -> SystemTime {
    let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    let tick = if file.ctime_nsec() == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
    SystemTime::UNIX_EPOCH + changed + tick
}

pub(crate) fn is_runnable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.mode() & 0o111 != 0)
}

/// An empty file that only its owner can open.
pub(crate) fn create_private(path: &Path) -> io::Result<fs_err::File> {
    fs_err::OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)
}

/// Leaves the [`file_identity`] as it is if the file has that mode already.
pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if path.metadata().is_ok_and(|file| file.mode() & 0o7777 == mode) {
        return Ok(());
    }
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}
