//! The lock on a state file, shared with OpenTofu and Terraform.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err::{File, OpenOptions};

use crate::{BackendError, BackendResult, LockInfo, disk};

/// In the lock's `Info`, says that the file is empty because locking it created it.
const NEW_STATE: &str = "The state is being created.";
/// What the peers give a state file, before the umask.
const MODE: u32 = 0o666;

pub(super) struct FileLock {
    pub file: File,
    pub info: LockInfo,
    created: bool,
    /// What a dead run left as the lock's description. A plan changes no byte, so it puts that back.
    left_over: Option<Vec<u8>>,
}

impl FileLock {
    /// Tries once, and creates the file if there is none.
    pub fn take(path: &Path, info: &LockInfo) -> BackendResult<FileLock> {
        loop {
            let (file, created) = open(path)?;
            if !try_lock(&file)? {
                return Err(BackendError::locked_by(holder(path)));
            }
            let created = created || (is_being_created(path) && file.metadata()?.len() == 0);
            let left_over = info.is_for_plan().then(|| std::fs::read(info_path(path)).ok()).flatten();
            let lock = FileLock { file, info: info.clone(), created, left_over };
            // The last holder may have removed the file that we opened.
            if lock.is_current() {
                lock.announce(created)?;
                return Ok(lock);
            }
        }
    }

    /// Peers wait for a lock only if this file says who holds it.
    fn announce(&self, is_new: bool) -> io::Result<()> {
        let path = self.file.path();
        let info = LockInfo {
            info: if is_new { NEW_STATE } else { &self.info.info }.to_owned(),
            ..self.info.clone()
        };
        self.describe(info.to_json(&path.to_string_lossy()).as_bytes())
    }

    fn describe(&self, description: &[u8]) -> io::Result<()> {
        let path = info_path(self.file.path());
        disk::remove(&path)?;
        disk::write_at(&disk::create(&path, disk::PRIVATE)?, description, 0)
    }

    /// Notes that the file now holds a state, so that it is damaged if it is ever empty again.
    pub fn written(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.created) { self.announce(false) } else { Ok(()) }
    }

    /// Whether the path still leads to the file that is locked.
    pub fn is_current(&self) -> bool {
        let identity = |metadata: std::fs::Metadata| (metadata.dev(), metadata.ino());
        let at_path = self.file.path().metadata().ok().map(identity);
        at_path.is_some() && at_path == self.file.metadata().ok().map(identity)
    }

    pub fn release(self) -> io::Result<()> {
        if !self.is_current() {
            return Ok(());
        }
        if let Some(left_over) = &self.left_over {
            return self.describe(left_over);
        }
        if self.created && self.file.metadata()?.len() == 0 {
            disk::remove(self.file.path())?;
        }
        disk::remove(&info_path(self.file.path()))
    }
}

/// Opens a state file for writing, and tells whether it had to be created.
pub(super) fn open(path: &Path) -> io::Result<(File, bool)> {
    let existing = || OpenOptions::new().read(true).write(true).open(path);
    if let Some(file) = disk::unless_missing(existing())? {
        return Ok((file, false));
    }
    disk::create_folder(path)?;
    // It would bring back a state that was deleted.
    disk::remove(&super::file::sidecar_path(path))?;
    match disk::create(path, MODE) {
        // Another run was quicker, or the path is a link to a file that is still to be made.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            OpenOptions::new().read(true).write(true).create(true).open(path).map(|file| (file, false))
        }
        created => created.map(|file| (file, true)),
    }
}

/// The peers use `fcntl` locks and ignore `flock`. This kind is not dropped when another descriptor closes.
fn try_lock(file: &File) -> io::Result<bool> {
    // SAFETY: `flock` is plain data, and zeros describe the whole file.
    let mut request: libc::flock = unsafe { std::mem::zeroed() };
    request.l_type = libc::F_WRLCK as libc::c_short;
    // SAFETY: the descriptor is open, and the request outlives the call.
    if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &request) } == 0 {
        return Ok(true);
    }
    let error = io::Error::last_os_error();
    match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EACCES) => Ok(false),
        _ => Err(io::Error::new(error.kind(), format!("cannot lock {}: {error}", file.path().display()))),
    }
}

fn info_path(path: &Path) -> PathBuf {
    disk::hidden_beside(path, "lock.info")
}

fn holder(path: &Path) -> Option<LockInfo> {
    LockInfo::from_json(&std::fs::read(info_path(path)).ok()?)
}

/// Whether a run, which may have crashed since, created this file in order to lock it.
pub(super) fn is_being_created(path: &Path) -> bool {
    holder(path).is_some_and(|holder| holder.info == NEW_STATE)
}
