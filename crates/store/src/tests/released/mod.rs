//! What version 0.1.0 stored still opens whole. The samples are its own files, and must never be made again.
//!
//! Each folder is what `kill -9` left of an apply that creates, updates, replaces and destroys, and `pulled.json` is
//! what that version's `state pull` made of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::{TempDir, tempdir};
use terrane_state::State;
use terrane_value::Value;

use super::{Apply, file_names, open, store_in};
use crate::{Cipher, Encryption, KeyProvider, Method, Store};

fn sample(folder: &str, file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests/released").join(folder).join(file)
}

fn unpack(folder: &str, files: &[(&str, &str)]) -> TempDir {
    let dir = tempdir().unwrap();
    for (from, to) in files {
        std::fs::copy(sample(folder, from), dir.path().join(to)).unwrap();
    }
    dir
}

const STATE: (&str, &str) = ("state.json", "terraform.tfstate");
const JOURNAL: (&str, &str) = ("journal", ".terraform.tfstate.run.1.journal");

fn cipher() -> Option<Arc<dyn Cipher>> {
    let settings =
        [("passphrase", Value::string("correct horse battery staple")), ("iterations", Value::int(200_000))];
    let keys = Arc::new(
        KeyProvider::new(&Default::default(), "pbkdf2", "main", &Value::object(settings), None).unwrap(),
    );
    let method = Method::AesGcm { keys, associated_data: Vec::new() };
    Some(Arc::new(Encryption { subject: "state", method, fallbacks: Vec::new() }))
}

/// Readers see what the release saw, and the next apply stores that.
fn check_recovery(folder: &str, store: &Store, dir: &Path) {
    let pulled = State::decode(&std::fs::read(sample(folder, "pulled.json")).unwrap()).unwrap();
    let loaded = store.read().unwrap();
    assert_eq!(loaded.state.lineage, pulled.lineage);
    assert_eq!((&loaded.state.resources, &loaded.state.outputs), (&pulled.resources, &pulled.outputs));
    let [warning] = &loaded.warnings[..] else { panic!("{:?}", loaded.warnings) };
    assert!(warning.detail.ends_with("time_sleep.interrupted[0]"));
    Apply::begin(open(store)).finish().unwrap();
    assert_eq!(store.read().unwrap().state, loaded.state);
    assert!(file_names(dir).iter().all(|name| !name.ends_with(".journal")));
}

#[test]
fn a_plain_state_is_written_again_byte_for_byte() {
    for folder in ["before-snapshot", "after-snapshot"] {
        let dir = unpack(folder, &[STATE]);
        let state = store_in(dir.path()).read().unwrap().state;
        assert_eq!(state.encode(), std::fs::read(sample(folder, "state.json")).unwrap());
    }
}

#[test]
fn a_plain_journal_is_recovered() {
    for (folder, files) in [
        ("first-run", &[JOURNAL][..]),
        ("before-snapshot", &[STATE, JOURNAL]),
        ("after-snapshot", &[STATE, JOURNAL]),
        ("after-snapshot", &[("backup.json", STATE.1), JOURNAL]),
    ] {
        let dir = unpack(folder, files);
        check_recovery(folder, &store_in(dir.path()), dir.path());
    }
}

#[test]
fn an_encrypted_state_and_journal_are_recovered() {
    let dir = unpack("encrypted", &[STATE, JOURNAL]);
    assert!(store_in(dir.path()).read().is_err());
    check_recovery("encrypted", &store_in(dir.path()).with_cipher(cipher()), dir.path());
}
