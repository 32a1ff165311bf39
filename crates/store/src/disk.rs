//! Every change that we make to a file, so that tests can crash or fail each one. Errors name their path.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fs_err::os::unix::fs::{FileExt, OpenOptionsExt};
use fs_err::{File, OpenOptions};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

/// Only for the owner, as suits a file that holds secrets.
pub(crate) const PRIVATE: u32 = 0o600;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Create,
    /// Up to this offset.
    Write(u64),
    Reserve(u64),
    Truncate,
    Sync,
    Rename,
    Remove,
}

#[cfg(test)]
use crate::tests::faults::before;

#[cfg(not(test))]
fn before(_: Step, _: &Path) -> io::Result<()> {
    Ok(())
}

/// Creates a file that must not exist.
pub(crate) fn create(path: &Path, mode: u32) -> io::Result<File> {
    before(Step::Create, path)?;
    OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path)
}

pub(crate) fn write_at(file: &File, mut bytes: &[u8], mut offset: u64) -> io::Result<()> {
    before(Step::Write(offset + bytes.len() as u64), file.path())?;
    while !bytes.is_empty() {
        match file.write_at(bytes, offset) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => (bytes, offset) = (&bytes[count..], offset + count as u64),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Claims the disk space for `range` of a file, which holds nothing there yet, so that writing it cannot fail
/// for lack of room. The file may grow by zeros.
pub(crate) fn reserve(file: &File, range: Range<u64>) -> io::Result<()> {
    before(Step::Reserve(range.end), file.path())?;
    let failure =
        |error: Errno| io::Error::new(error.kind(), format!("no room in {}: {error}", file.path().display()));
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < range.end) {
        return Err(failure(Errno::FBIG));
    }
    match allocate(file, &range) {
        Err(Errno::NOSYS | Errno::OPNOTSUPP) => {
            file.write_all_at(&vec![0; (range.end - range.start) as usize], range.start)
        }
        result => result.map_err(failure),
    }
}

#[cfg(target_os = "linux")]
fn allocate(file: &File, range: &Range<u64>) -> Result<(), Errno> {
    use rustix::fs::{FallocateFlags, fallocate};
    // Tests play a full disk themselves.
    let allocate = || fallocate(file.file(), FallocateFlags::KEEP_SIZE, range.start, range.end - range.start);
    if cfg!(test) { Ok(()) } else { rustix::io::retry_on_intr(allocate) }
}

#[cfg(not(target_os = "linux"))]
fn allocate(_: &File, _: &Range<u64>) -> Result<(), Errno> {
    Err(Errno::NOSYS)
}

pub(crate) fn truncate(file: &File, length: u64) -> io::Result<()> {
    before(Step::Truncate, file.path())?;
    file.set_len(length)
}

pub(crate) fn sync(file: &File) -> io::Result<()> {
    before(Step::Sync, file.path())?;
    // Tests play a power cut themselves, and thousands of real syncs would only slow them.
    if cfg!(test) { Ok(()) } else { file.sync_data() }
}

/// Makes the names in the folder of `path` durable.
pub(crate) fn sync_folder(path: &Path) -> io::Result<()> {
    before(Step::Sync, folder(path))?;
    match if cfg!(test) { Ok(()) } else { File::open(folder(path))?.sync_all() } {
        // Some network and shared file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        result => result,
    }
}

/// Creates the folder of `path`, durably.
pub(crate) fn create_folder(path: &Path) -> io::Result<()> {
    let missing: Vec<&Path> =
        folder(path).ancestors().take_while(|dir| !dir.as_os_str().is_empty() && !dir.exists()).collect();
    fs_err::create_dir_all(folder(path))?;
    missing.into_iter().try_for_each(sync_folder)
}

/// Removes a file, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    before(Step::Remove, path)?;
    unless_missing(fs_err::remove_file(path)).map(drop)
}

/// Writes and syncs a file in place of any other. A failure leaves none.
pub(crate) fn write_new(path: &Path, parts: &[&[u8]], mode: u32) -> io::Result<()> {
    remove(path)?;
    let file = create(path, mode)?;
    let written = parts
        .iter()
        .try_fold(0, |offset, part| write_at(&file, part, offset).map(|()| offset + part.len() as u64));
    written.and_then(|_| sync(&file)).inspect_err(|_| drop(remove(path)))
}

/// Replaces a file so that it is always whole.
pub(crate) fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    // A rename would put a file in the place of a link or a device.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return fs_err::write(path, bytes);
    }
    let temporary = hidden_beside(path, "tmp");
    write_new(&temporary, &[bytes], mode)?;
    before(Step::Rename, path)?;
    fs_err::rename(temporary, path)
}

pub(crate) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

pub(crate) fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `dir/.name.suffix` for `dir/name`.
pub(crate) fn hidden_beside(path: &Path, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{}.{suffix}", name.strip_prefix('.').unwrap_or(&name)))
}
