//! What every place that keeps state offers: bytes by workspace, conditional writes and locks.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;
use terrane_environment::Environment;

pub const DEFAULT_WORKSPACE: &str = "default";

/// Why a state is locked, which others are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockPurpose {
    /// Nothing is ever written under this lock.
    Plan,
    Apply,
    Refresh,
    /// Another command that writes, by the reference's word for it, such as `state-mv`.
    Edit(&'static str),
}

impl LockPurpose {
    fn word(self) -> &'static str {
        match self {
            LockPurpose::Plan => "OperationTypePlan",
            LockPurpose::Apply => "OperationTypeApply",
            LockPurpose::Refresh => "OperationTypeRefresh",
            LockPurpose::Edit(command) => command,
        }
    }
}

/// A place that keeps one state per workspace. Calls block, and may come from any thread.
///
/// A backend remembers the locks that it took, because some services want the lock named in each write.
/// Remote backends retry passing faults for some seconds before they give [`BackendError::Transient`].
pub trait Backend: Send + Sync {
    /// Names a workspace's state, alike on every run and machine, and without credentials.
    fn locate(&self, workspace: &str) -> String;

    /// The server, where the settings choose one and [`Backend::locate`] leaves it out.
    fn server(&self) -> Option<&str> {
        None
    }

    /// The files of a state that is kept on this machine.
    fn files(&self, _workspace: &str) -> Option<LocalFiles> {
        None
    }

    /// What only HCP Terraform and Terraform Enterprise have.
    fn hosted(&self) -> Option<&crate::Hosted> {
        None
    }

    /// For a state that is missing: a warning if the name that the first release made of the same settings holds one.
    fn misplaced_state(&self, _workspace: &str) -> Option<Diagnostic> {
        None
    }

    /// Creates nothing. An absent or empty object is `None`.
    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>>;

    /// Stores `bytes` if the state still is as `expected` (`None`: there is none), and creates the workspace.
    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version>;

    /// For a service that can keep what is overwritten.
    fn versions(&self) -> Option<&dyn crate::Versions> {
        None
    }

    /// Has the backup hold these bytes rather than the stored ones, whose encryption is outdated.
    fn back_up_as(&self, _workspace: &str, _bytes: Vec<u8>) {}

    /// Has what is stored kept apart from the backup, since it cannot be read.
    fn back_up_as_damaged(&self) {}

    /// Tries once. Succeeds without effect when the backend is configured not to lock.
    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()>;

    /// Gives [`BackendError::LockLost`] if a lock that this value took is no longer its own.
    fn check_lock(&self, workspace: &str) -> BackendResult<()>;

    /// Releases the lock that this value took, if any, and never another's.
    fn unlock(&self, workspace: &str) -> BackendResult<()>;

    /// Removes another run's lock, if it has this id.
    fn force_unlock(&self, workspace: &str, id: &str) -> BackendResult<()>;

    /// Whether there can be other workspaces than the default one.
    fn has_workspaces(&self) -> bool {
        true
    }

    /// The default workspace first, if there is one, then the others by name.
    fn workspaces(&self) -> BackendResult<Vec<String>>;

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalFiles {
    /// Where the state is written.
    pub state: PathBuf,
    /// The state is read from another file, so it must be written even if nothing changes.
    pub is_copy: bool,
    /// Where this run keeps the previous state.
    pub backup: Option<PathBuf>,
    /// Where earlier runs kept theirs, unless they were told otherwise.
    pub usual_backup: PathBuf,
}

/// A state as stored, so possibly encrypted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blob {
    pub bytes: Vec<u8>,
    pub version: Version,
}

/// Changes whenever the stored bytes do. Only the backend that gave it knows what it means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(pub String);

/// Who holds a lock, in the form that OpenTofu and Terraform read and write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct LockInfo {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub info: String,
    pub who: String,
    pub version: String,
    /// RFC 3339.
    pub created: String,
    /// Filled in by the backend.
    pub path: String,
    /// Known only for a lock of this process.
    #[serde(skip)]
    pub purpose: Option<LockPurpose>,
}

impl LockInfo {
    /// Describes a new lock by this process.
    pub fn new(purpose: LockPurpose, environment: &Environment) -> LockInfo {
        LockInfo {
            id: random_uuid(),
            operation: purpose.word().to_owned(),
            purpose: Some(purpose),
            who: user_and_host(environment),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            created: jiff::Timestamp::now().to_string(),
            ..LockInfo::default()
        }
    }

    pub fn is_for_plan(&self) -> bool {
        self.purpose == Some(LockPurpose::Plan)
    }

    /// The stored form of this lock when it guards `path`.
    pub fn to_json(&self, path: &str) -> String {
        serde_json::to_string(&LockInfo { path: path.to_owned(), ..self.clone() }).unwrap_or_default()
    }

    pub fn from_json(bytes: &[u8]) -> Option<LockInfo> {
        serde_json::from_slice(bytes).ok()
    }
}

/// The block that scripts search for a lock's id.
impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LockInfo { id, operation, info, who, version, created, path, .. } = self;
        write!(f, "Lock Info:\n  ID:        {id}\n  Path:      {path}\n  Operation: {operation}\n")?;
        write!(f, "  Who:       {who}\n  Version:   {version}\n  Created:   {created}\n  Info:      {info}")
    }
}

pub(crate) fn random_uuid() -> String {
    let mut bytes = [0; 16];
    if getrandom::fill(&mut bytes).is_err() {
        // An id has to be unique, not secret.
        bytes =
            (jiff::Timestamp::now().as_nanosecond() ^ (i128::from(std::process::id()) << 96)).to_be_bytes();
    }
    [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex::encode).join("-")
}

pub(crate) fn user_and_host(environment: &Environment) -> String {
    format!("{}@{}", user_name(environment), whoami::hostname().unwrap_or_default())
}

/// As in the reference, the account's name comes first. A container's user may have neither that nor a variable.
fn user_name(environment: &Environment) -> String {
    let from_variable =
        || ["USER", "LOGNAME"].iter().find_map(|name| environment.variable(name).map(String::from));
    let number = || format!("uid-{}", rustix::process::geteuid().as_raw());
    whoami::username().ok().or_else(from_variable).unwrap_or_else(number)
}

pub type BackendResult<T> = Result<T, BackendError>;

/// Why a backend call failed, told apart by what the caller should do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackendError {
    /// Read again, merge, and write again.
    #[error("Another run changed the state since it was read.")]
    Conflict,
    /// Wait, or give up. The holder is given where the service tells it.
    #[error("Another run holds the lock.{}", .0.as_ref().map(|holder| format!("\n{holder}")).unwrap_or_default())]
    Locked(Option<Box<LockInfo>>),
    /// Stop: others may be writing.
    #[error("The state lock was lost: {0}")]
    LockLost(String),
    /// Do not take it for no state: something cut the file short.
    #[error("{} is empty, but its backup {} holds resources.", state.display(), backup.display())]
    Emptied { state: PathBuf, backup: PathBuf },
    /// What is stored is not what another service has recorded of it.
    #[error("{message}")]
    Unverified { message: String, stored: Option<Blob> },
    /// The call may succeed later. A write that ends this way may have been stored all the same.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Fatal(String),
}

impl From<std::io::Error> for BackendError {
    fn from(error: std::io::Error) -> BackendError {
        BackendError::Fatal(error.to_string())
    }
}

impl BackendError {
    pub fn locked_by(holder: Option<LockInfo>) -> BackendError {
        BackendError::Locked(holder.map(Box::new))
    }

    pub fn into_diagnostic(self, summary: &str) -> Diagnostic {
        Diagnostic::error(summary, self.to_string())
    }
}
