//! Changes to the disk that leave either the old or the new, never a part.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fs_err as fs;
use tempfile::TempDir;

use crate::platform::{set_mode, symlink};

fn parent(path: &Path) -> io::Result<&Path> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent)?;
    Ok(parent)
}

/// `None` if there is no such file.
pub(crate) fn read_optional(path: &Path) -> io::Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Replaces a file's content. A link is followed, because folders often share one lock file that way.
pub(crate) fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    write_with_mode(path, content, 0o644)
}

pub(crate) fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let mut file = tempfile::NamedTempFile::new_in(parent(path)?)?;
    file.write_all(content)?;
    set_mode(file.path(), mode)?;
    fs::rename(file.path(), path)
}

/// A scratch folder from which a rename reaches `destination`.
pub(crate) fn staging_for(destination: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(".installing-").tempdir_in(parent(destination)?)
}

/// Puts `new` in the place of whatever `destination` is. A link there is replaced, not followed.
pub(crate) fn replace(new: &Path, destination: &Path) -> io::Result<()> {
    let bin = staging_for(destination)?;
    if fs::symlink_metadata(destination).is_ok_and(|old| old.is_dir() || fs::read_link(new).is_err()) {
        fs::rename(destination, bin.path().join("old"))?;
    }
    fs::rename(new, destination)
}

/// Makes `destination` a link to the folder `target`.
pub(crate) fn link(target: &Path, destination: &Path) -> io::Result<()> {
    let target = fs::canonicalize(target)?;
    if fs::canonicalize(destination).is_ok_and(|present| present == target) {
        return Ok(());
    }
    let staging = staging_for(destination)?;
    let new = staging.path().join("link");
    symlink(target, &new)?;
    replace(&new, destination)
}

/// The paths in a folder, sorted. A folder that cannot be read is empty.
pub(crate) fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn is_tool_folder(name: &OsStr) -> bool {
    name == ".git" || name == ".terraform"
}

/// Copies a folder, with links as links, and without what Git and `init` keep there.
pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (source, destination, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if is_tool_folder(&entry.file_name()) {
            continue;
        } else if kind.is_symlink() {
            symlink(fs::read_link(source)?, destination)?;
        } else if kind.is_dir() {
            copy_tree(&source, &destination)?;
        } else {
            fs::copy(source, destination)?;
        }
    }
    Ok(())
}
