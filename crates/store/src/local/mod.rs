//! The `local` backend: a file for each workspace.

mod file;
mod lock;

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use fs_err::File;
use parking_lot::Mutex;
use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_state::{FormatError, State};

use self::lock::FileLock;
use crate::remote::names::misplaced;
use crate::store::checksum;
use crate::{
    Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LocalFiles, LockInfo, Version, disk,
};

const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACE_DIR: &str = "terraform.tfstate.d";

/// Where the files are. Each that is left out has the reference's default.
#[derive(Clone, Debug, Default)]
pub struct LocalPaths {
    /// The folder that relative paths mean.
    pub environment: Environment,
    /// The backend's `path`: the default workspace's state.
    pub path: Option<PathBuf>,
    /// The backend's `workspace_dir`.
    pub workspace_dir: Option<PathBuf>,
    /// `-state`, which stands for any workspace's state.
    pub state: Option<PathBuf>,
    /// `-state-out`: where to write, leaving the state that was read as it is.
    pub state_out: Option<PathBuf>,
    /// `-backup`, where `-` means none.
    pub backup: Option<PathBuf>,
}

#[derive(Default)]
pub struct Local {
    paths: LocalPaths,
    locks: Mutex<HashMap<String, FileLock>>,
    /// The workspaces that this run has stored, and so has backed up.
    written: Mutex<HashSet<String>>,
    /// See [`Backend::back_up_as`].
    resealed: Mutex<HashMap<String, Vec<u8>>>,
    /// See [`Backend::back_up_as_damaged`].
    is_damaged: AtomicBool,
}

impl Local {
    pub fn new(paths: LocalPaths) -> Local {
        Local { paths, ..Local::default() }
    }

    fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.paths.environment.resolve(path)
    }

    /// As in the reference, `..` undoes the name before it even if that is a link, or missing.
    fn workspace_dir(&self) -> PathBuf {
        let mut dir = PathBuf::new();
        for part in self.paths.workspace_dir.as_deref().unwrap_or(Path::new(WORKSPACE_DIR)) {
            if part == ".." && dir.file_name().is_some() {
                dir.pop();
            } else {
                dir.push(part);
            }
        }
        self.resolve(dir)
    }

    fn input(&self, workspace: &str) -> PathBuf {
        self.resolve(self.paths.state.clone().unwrap_or_else(|| match workspace {
            DEFAULT_WORKSPACE => self.paths.path.clone().unwrap_or_else(|| STATE_FILE.into()),
            _ => self.workspace_dir().join(workspace).join(STATE_FILE),
        }))
    }

    fn output(&self, workspace: &str) -> PathBuf {
        self.resolve(self.paths.state_out.clone().unwrap_or_else(|| self.input(workspace)))
    }

    fn backup(&self, workspace: &str) -> Option<PathBuf> {
        let path = self.paths.backup.clone().unwrap_or_else(|| usual_backup(&self.output(workspace)));
        (path != Path::new("-")).then(|| self.resolve(path))
    }

    /// The file that holds the state now.
    fn source(&self, workspace: &str) -> PathBuf {
        if self.written.lock().contains(workspace) { self.output(workspace) } else { self.input(workspace) }
    }

    fn write_to(
        &self,
        target: &File,
        workspace: &str,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> BackendResult<()> {
        let old = file::repair(target)?;
        let source = self.source(workspace);
        let other = (source != target.path()).then(|| file::read(&source)).transpose()?.flatten();
        if version(other.as_deref().unwrap_or(if source == target.path() { &old } else { &[] })).as_ref()
            != expected
        {
            return Err(BackendError::Conflict);
        }
        if !self.written.lock().contains(workspace)
            && let Some(backup) = self.backup(workspace)
        {
            let mode = target.metadata()?.permissions().mode() & 0o777;
            // What is damaged must not take the place of a good backup, but may be all that knows the newest objects.
            let is_whole = !self.is_damaged.swap(false, Relaxed) && file::is_json(&old);
            if !is_whole && version(&old).is_some() {
                disk::replace(&target.path().with_added_extension("damaged"), &old, mode)?;
            }
            if let Some(previous) =
                if is_whole { Some(&old) } else { other.as_ref().filter(|it| file::is_json(it)) }
            {
                disk::replace(&backup, self.resealed.lock().get(workspace).unwrap_or(previous), mode)?;
            }
        }
        file::overwrite(target, &old, bytes)?;
        self.written.lock().insert(workspace.to_owned());
        Ok(())
    }

    /// Takes the lock again if something, such as git, put another file in the place of the locked one.
    fn follow_file(lock: &mut FileLock) -> BackendResult<()> {
        if !lock.is_current() {
            let lost = |error| {
                BackendError::LockLost(format!("{} was replaced. {error}", lock.file.path().display()))
            };
            *lock = FileLock::take(lock.file.path(), &lock.info).map_err(lost)?;
        }
        Ok(())
    }
}

impl Backend for Local {
    fn locate(&self, workspace: &str) -> String {
        self.paths.environment.relative(&self.source(workspace)).display().to_string()
    }

    fn misplaced_state(&self, workspace: &str) -> Option<Diagnostic> {
        let is_in_dir = workspace != DEFAULT_WORKSPACE && self.paths.state.is_none();
        let former =
            self.paths.workspace_dir.as_ref().filter(|_| is_in_dir)?.join(workspace).join(STATE_FILE);
        let has_content = self.resolve(&former).metadata().ok()?.len() > 0;
        has_content.then(|| misplaced(&self.locate(workspace), &former.display().to_string()))
    }

    fn files(&self, workspace: &str) -> Option<LocalFiles> {
        let state = self.output(workspace);
        let is_copy = self.source(workspace) != state;
        Some(LocalFiles {
            usual_backup: usual_backup(&self.source(workspace)),
            backup: self.backup(workspace),
            state,
            is_copy,
        })
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        let path = self.source(workspace);
        let Some(bytes) = file::read(&path)? else { return Ok(None) };
        if let Some(version) = version(&bytes) {
            return Ok(Some(Blob { bytes, version }));
        }
        let backup = usual_backup(&path);
        if lock::is_being_created(&path) || !holds_resources(&backup) {
            return Ok(None);
        }
        Err(BackendError::Emptied { state: path, backup })
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        if let Some(lock) = self.locks.lock().get_mut(workspace) {
            Local::follow_file(lock)?;
            self.write_to(&lock.file, workspace, bytes, expected)?;
            lock.written()?;
        } else {
            let (target, _) = lock::open(&self.output(workspace))?;
            // Runs without the state lock still take turns to compare and write, where the system allows.
            drop(target.file().lock());
            self.write_to(&target, workspace, bytes, expected)?;
        }
        Ok(Version(checksum(bytes)))
    }

    fn back_up_as(&self, workspace: &str, bytes: Vec<u8>) {
        self.resealed.lock().insert(workspace.to_owned(), bytes);
    }

    fn back_up_as_damaged(&self) {
        self.is_damaged.store(true, Relaxed);
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        let path = self.output(workspace);
        // A plan creates nothing, and where there is no state it has nothing to guard.
        if info.is_for_plan() && !path.exists() {
            return Ok(());
        }
        let lock = FileLock::take(&path, info)?;
        let repaired = if info.is_for_plan() { Ok(()) } else { file::finish_interrupted(&lock.file) };
        match repaired {
            Ok(()) => drop(self.locks.lock().insert(workspace.to_owned(), lock)),
            Err(error) => return Err(lock.release().err().unwrap_or(error).into()),
        }
        Ok(())
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        self.locks.lock().get_mut(workspace).map_or(Ok(()), Local::follow_file)
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        Ok(self.locks.lock().remove(workspace).map_or(Ok(()), FileLock::release)?)
    }

    fn force_unlock(&self, _: &str, _: &str) -> BackendResult<()> {
        let why = "Local state cannot be unlocked by another process. Its lock ends with the process that holds it.";
        Err(BackendError::Fatal(why.to_owned()))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let mut names = Vec::new();
        for entry in disk::unless_missing(fs_err::read_dir(self.workspace_dir()))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().into_string().ok();
            names.extend(name.filter(|name| name != DEFAULT_WORKSPACE && entry.path().is_dir()));
        }
        names.sort();
        names.insert(0, DEFAULT_WORKSPACE.to_owned());
        Ok(names)
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        self.unlock(workspace)?;
        Ok(disk::unless_missing(fs_err::remove_dir_all(self.workspace_dir().join(workspace))).map(drop)?)
    }
}

fn usual_backup(state: &Path) -> PathBuf {
    state.with_added_extension("backup")
}

/// `None` for a file with nothing in it. A power cut can leave zeros.
fn version(bytes: &[u8]) -> Option<Version> {
    bytes.iter().any(|byte| !byte.is_ascii_whitespace() && *byte != 0).then(|| Version(checksum(bytes)))
}

fn holds_resources(backup: &Path) -> bool {
    match State::decode(&std::fs::read(backup).unwrap_or_default()) {
        Ok(state) => !state.resources.is_empty(),
        Err(error) => error == FormatError::Encrypted,
    }
}
