//! Backends, locks, the journal and encryption.
//!
//! A [`Backend`] keeps bytes, and a [`Store`] makes one workspace's state of them. [`Store::read`] takes no
//! lock and writes nothing. [`Store::open`] locks and gives a [`Session`], through which all writes go:
//!
//! ```text
//! let store = Store::new(Arc::new(Local::new(paths)), workspace, data_dir).with_cipher(cipher);
//! let session = store.open(Locking::new("OperationTypeApply"))?;
//! let (state, diags) = apply(.., session.state(), &session);    // a Sink: journals each result
//! session.finish(&state, !diags.has_errors())?;                 // or `save`, after a plain edit
//! session.release()?;
//! ```
//!
//! Every write is conditional on what was read. When another run came between, this run's changes are
//! replayed onto that run's state object by object, just as a dead run's journal is.
//!
//! Internal to terrane: this crate offers no public API.

mod backend;
mod cipher;
mod disk;
mod encryption;
mod journal;
mod kinds;
mod local;
mod remote;
mod session;
mod store;
#[cfg(test)]
mod tests;

pub use backend::{
    Backend, BackendError, BackendResult, DEFAULT_WORKSPACE, LocalFiles, LockInfo, PLAN_OPERATION, Stored,
    Version,
};
pub use cipher::{Cipher, Opened};
pub use encryption::{Encryption, KeyProvider, Method};
pub use journal::check_journal;
pub use kinds::{backend_schema, open_backend};
pub use local::{Local, LocalPaths};
pub use session::Session;
pub use store::{Loaded, Locking, Store};

/// Tells contents apart.
fn digest(bytes: &[u8]) -> String {
    hex::encode(&aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes).as_ref()[..16])
}

/// A list to follow a colon in a message.
fn bulleted(items: &[String]) -> String {
    const SHOWN: usize = 100;
    let more = items.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    items.iter().take(SHOWN).chain(&more).map(|item| format!("\n  - {item}")).collect()
}
