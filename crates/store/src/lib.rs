//! Where a state is kept, and how no result is lost on the way there: backends, locks, the journal and encryption.
//!
//! A [`Backend`] keeps bytes: a file, an object in a bucket, a row. It knows nothing of their meaning, and writes
//! only if they are still what was read. A [`Store`] makes one workspace's state of them, through a [`Cipher`] if there
//! is one. [`Store::read`] takes no lock and writes nothing. [`Store::open`] locks and gives a [`Session`], through
//! which all writes go:
//!
//! ```text
//! let store = Store::new(backend, workspace, data_dir).with_cipher(cipher);
//! let session = store.open(Locking::new(LockPurpose::Apply))?;
//! let (state, diags) = apply(.., session.state(), &session);    // a Sink: journals each result
//! let findings = session.finish(&state, Coverage::Whole);       // or `save`, after a plain edit
//! session.release()?;
//! ```
//!
//! Storing a whole state after each result would cost time quadratic in its size. So a session appends results to a
//! *journal* on the local disk, where it has claimed room for each before its operation starts, and uploads the
//! state only now and then. The journal is deleted when the run ends with everything stored. If the run dies, the
//! next one finds the journal and takes its results over.
//!
//! A lock does not make us the only writer. Other engines do not read the journal, people run without locks, and git
//! puts old files back. So **an upload is never taken to have lasted**. A run keeps its whole history, reads the
//! state before each upload, and if that is not what it left there, judges each object again
//! (`journal/reconcile.rs`). A dead run's journal is judged by the same rules. Where they cannot tell whose result is
//! the later one, they name the object to the user, and never guess.
//!
//! The journal helps only on the machine that has it. So a remote state also carries a *note* of what an apply is about
//! to create (`note.rs`), and every write goes into the state's `history`.
//!
//! `tests/simulation` plays random histories of all this against a model of the world.
//!
//! Internal to terrane: this crate offers no public API.

mod backend;
mod cipher;
mod disk;
mod encryption;
mod history;
mod journal;
mod kinds;
mod local;
mod note;
mod remote;
mod session;
mod store;
#[cfg(test)]
mod tests;

pub use backend::{
    Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LocalFiles, LockInfo, LockPurpose, Version,
};
pub use cipher::{Cipher, Opened};
pub use encryption::{Encryption, KeyProvider, Method};
pub use history::{Effect, Invocation, KeptBytes, KeptVersion, Label, Revision, RunId, Versions, by_run};
pub use journal::check_journal;
pub use kinds::{backend_schema, open_backend};
pub use local::{Local, LocalPaths};
pub use remote::{DEFAULT_HOST, Discovery, Hosted};
pub use session::{Coverage, Session};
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
