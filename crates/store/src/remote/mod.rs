//! The backends that keep state on a server, in the reference's layout and under its locks.
//!
//! Each needs about six calls of its service, and makes them itself. `object_store` is ruled out: it refuses names
//! with `.`, `..` or empty segments, which the reference stores, and it has no leases for Azure's locks. The makers'
//! SDKs would each bring their own retries and proxy rules, and take credentials from the process's variables.
//!
//! Any request may be carried out although its reply is lost, so each is safe to repeat.

pub(crate) mod aws;
mod azure;
mod consul;
mod gcs;
mod hosted;
mod http;
pub(crate) mod names;
mod pg;
mod s3;
pub(crate) mod settings;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use md5::{Digest, Md5};
use parking_lot::Mutex;
use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_value::Value;
use terrane_value::schema::Block;

pub use self::hosted::{DEFAULT_HOST, Discovery, Hosted};
use self::settings::Settings;
use crate::{Backend, BackendError, BackendResult, DEFAULT_WORKSPACE, LockInfo};

pub struct Kind {
    pub name: &'static str,
    pub schema: LazyLock<Block>,
    open: Opener,
}

type Opened = Result<Arc<dyn Backend>, String>;

enum Opener {
    Direct(fn(Settings) -> Opened),
    /// Its address and token are found as a registry's are.
    Discovered(fn(Settings, Arc<dyn Discovery>) -> Opened),
}

pub static KINDS: [Kind; 8] = [
    Kind { name: "azurerm", schema: LazyLock::new(azure::schema), open: Opener::Direct(azure::open) },
    Kind {
        name: "cloud",
        schema: LazyLock::new(hosted::cloud_schema),
        open: Opener::Discovered(hosted::open_cloud),
    },
    Kind { name: "consul", schema: LazyLock::new(consul::schema), open: Opener::Direct(consul::open) },
    Kind { name: "gcs", schema: LazyLock::new(gcs::schema), open: Opener::Direct(gcs::open) },
    Kind { name: "http", schema: LazyLock::new(http::schema), open: Opener::Direct(http::open) },
    Kind { name: "pg", schema: LazyLock::new(pg::schema), open: Opener::Direct(pg::open) },
    Kind {
        name: "remote",
        schema: LazyLock::new(hosted::remote_schema),
        open: Opener::Discovered(hosted::open_remote),
    },
    Kind { name: "s3", schema: LazyLock::new(s3::schema), open: Opener::Direct(s3::open) },
];

impl Kind {
    /// Checks the settings. Nothing is contacted before the first call.
    pub fn open(
        &self,
        environment: &Environment,
        settings: &Value,
        discovery: Arc<dyn Discovery>,
    ) -> Result<Arc<dyn Backend>, Diagnostic> {
        let open = |settings| match self.open {
            Opener::Direct(open) => open(settings),
            Opener::Discovered(open) => open(settings, discovery),
        };
        Settings::new(environment, &self.schema, settings).and_then(open).map_err(|cause| {
            let detail = format!("In the settings of the {} backend, {cause}.", self.name);
            Diagnostic::error("Invalid backend configuration", detail)
        })
    }
}

impl From<terrane_http::Error> for BackendError {
    fn from(error: terrane_http::Error) -> BackendError {
        match error {
            terrane_http::Error::Transient(message) => BackendError::Transient(message),
            other => BackendError::Fatal(other.to_string()),
        }
    }
}

/// The locks that a backend took, by workspace.
struct Held<T>(Mutex<HashMap<String, T>>);

impl<T: Clone> Held<T> {
    fn new() -> Self {
        Held(Mutex::default())
    }

    fn get(&self, workspace: &str) -> Option<T> {
        self.0.lock().get(workspace).cloned()
    }

    fn insert(&self, workspace: &str, lock: T) {
        self.0.lock().insert(workspace.to_owned(), lock);
    }

    fn update(&self, workspace: &str, change: impl FnOnce(&mut T)) {
        if let Some(lock) = self.0.lock().get_mut(workspace) {
            change(lock);
        }
    }

    /// Forgets the lock only once it is released, so that a failed release can be tried again.
    fn release(&self, workspace: &str, release: impl FnOnce(T) -> BackendResult<()>) -> BackendResult<()> {
        self.get(workspace).map_or(Ok(()), release)?;
        self.0.lock().remove(workspace);
        Ok(())
    }
}

/// An attempt to lock that got no answer may have taken the lock, which nobody would release. `undo` must
/// leave another run's lock alone.
fn undone_if_unanswered<T>(
    attempt: BackendResult<T>,
    undo: impl FnOnce() -> BackendResult<()>,
) -> BackendResult<T> {
    if matches!(attempt, Err(BackendError::Transient(_))) {
        // The first error is the one to tell.
        let _ = undo();
    }
    attempt
}

/// Turns a refusal into an error that names the permission which the request needs.
fn needing(permission: &str, reply: terrane_http::Reply) -> BackendResult<terrane_http::Reply> {
    // S3 gives the same status for a version in cold storage.
    if reply.status != 403 || reply.has_error_code("InvalidObjectState") {
        return Ok(reply);
    }
    Err(BackendError::Fatal(format!("{}\nThis needs the permission {permission}.", reply.error())))
}

fn with_default_first(others: impl IntoIterator<Item = String>) -> Vec<String> {
    let is_other = |name: &String| !name.is_empty() && name != DEFAULT_WORKSPACE && !name.contains('/');
    let others: std::collections::BTreeSet<String> = others.into_iter().filter(is_other).collect();
    std::iter::once(DEFAULT_WORKSPACE.to_owned()).chain(others).collect()
}

/// For `force_unlock`: the lock may go only if it is the one that the user named.
fn expect_holder(holder: Option<LockInfo>, id: &str) -> BackendResult<()> {
    match holder {
        Some(holder) if holder.id == id => Ok(()),
        Some(holder) => Err(BackendError::Fatal(format!("The lock's ID is not {id:?}.\n{holder}"))),
        None => Err(BackendError::Fatal("The state is not locked.".into())),
    }
}

/// For `check_lock`.
fn expect_still_held(holder: Option<LockInfo>, id: &str) -> BackendResult<()> {
    match holder {
        Some(holder) if holder.id == id => Ok(()),
        Some(holder) => Err(BackendError::LockLost(format!("another run holds it now.\n{holder}"))),
        None => Err(BackendError::LockLost("somebody removed it.".into())),
    }
}

fn md5(bytes: &[u8]) -> [u8; 16] {
    Md5::digest(bytes).into()
}

fn sha256(bytes: &[u8]) -> aws_lc_rs::digest::Digest {
    aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes)
}

pub(crate) fn to_base64(bytes: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    base64::engine::general_purpose::STANDARD.decode(text.trim()).ok()
}
