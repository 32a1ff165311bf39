//! The note of an apply, as another machine and the same one see it.

use std::sync::Arc;

use tempfile::tempdir;
use terrane_state::{Mutation, Sink, State};

use super::server::Server;
use super::{Apply, at, client, create, finish, intend, open, store_in, update};
use crate::{BackendError, Coverage, LockPurpose, Locking, Store};

fn announce(store: &Store, addresses: &[&str]) -> Apply {
    let session = open(store);
    session.expect_creates(addresses.iter().map(|it| at(it)));
    Apply::begin(session)
}

fn unrecorded(store: &Store) -> Vec<String> {
    store
        .open(Locking::new(LockPurpose::Plan))
        .unwrap()
        .unrecorded()
        .iter()
        .map(ToString::to_string)
        .collect()
}

fn is_plain(server: &Server) -> bool {
    let bytes = server.bytes.lock().clone().unwrap();
    State::decode(&bytes).unwrap().encode() == bytes
}

#[test]
fn a_note_shrinks_with_each_snapshot_and_goes_with_the_last_write() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [ours, theirs] = ["ours", "theirs"].map(|machine| client(&server, dir.path(), machine));
    create(&ours, "t.old", "0");
    let mut apply = announce(&ours, &["t.a", "t.b", "t.old"]);
    assert_eq!(unrecorded(&theirs), ["t.a", "t.b", "t.old"]);
    apply.create("t.a", "1").and_then(|()| apply.session.snapshot()).unwrap();
    assert_eq!(unrecorded(&theirs), ["t.b", "t.old"]);
    apply.create("t.old", "2").and_then(|()| apply.session.snapshot()).unwrap();
    assert_eq!(unrecorded(&theirs), ["t.b"]);
    assert!(theirs.read().unwrap().state.unknown_fields.is_empty() && !is_plain(&server));
    finish(&apply.session, &apply.state, Coverage::Failed).unwrap();
    assert!(is_plain(&server));
}

#[test]
fn a_note_outlives_all_but_a_whole_apply() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [gone, ours] = ["gone", "ours"].map(|machine| client(&server, dir.path(), machine));
    drop(announce(&gone, &["t.a", "t.b", "t.c"]));
    let session = open(&ours);
    assert!(session.warnings()[0].detail.contains("3 objects"));
    let mut state = session.state().clone();
    state.apply(&update("t.a", Some("imported")));
    session.save(&state).unwrap();
    drop(session);
    for coverage in [Coverage::Failed, Coverage::Refresh, Coverage::Part, Coverage::Whole] {
        assert_eq!(unrecorded(&ours), ["t.b", "t.c"]);
        let apply = announce(&ours, &["t.b", "t.other"]);
        finish(&apply.session, &apply.state, coverage).unwrap();
    }
    assert!(is_plain(&server));
}

#[test]
fn the_journal_narrows_the_note_for_every_machine() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [ours, theirs] = ["ours", "theirs"].map(|machine| client(&server, dir.path(), machine));
    let apply = announce(&ours, &["t.begun", "t.waiting"]);
    intend(&apply.session, "t.begun", Mutation::Create).unwrap();
    drop(apply);
    assert_eq!(unrecorded(&ours), ["t.begun"]);
    assert_eq!(unrecorded(&theirs), ["t.begun", "t.waiting"]);
    let session = open(&ours);
    assert_eq!((session.serial_found(), session.state().serial), (1, 2));
    assert_eq!(unrecorded(&theirs), ["t.begun"]);
}

#[test]
fn a_second_interrupt_leaves_the_creates_that_were_under_way() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [ours, theirs] = ["ours", "theirs"].map(|machine| client(&server, dir.path(), machine));
    let apply = announce(&ours, &["t.begun", "t.waiting"]);
    intend(&apply.session, "t.begun", Mutation::Create).unwrap();
    assert!(apply.session.emergency_stop()().is_empty());
    assert_eq!(unrecorded(&theirs), ["t.begun"]);
}

#[test]
fn an_apply_without_a_lock_leaves_the_note_of_another_alone() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [ours, theirs, third] =
        ["ours", "theirs", "third"].map(|machine| client(&server, dir.path(), machine));
    let mut apply = announce(&ours, &["t.a"]);
    drop(announce(&theirs, &["t.b"]));
    assert_eq!(unrecorded(&third), ["t.a", "t.b"]);
    apply.create("t.a", "1").and_then(|()| apply.finish()).unwrap();
    assert_eq!(unrecorded(&third), ["t.b"]);
}

#[test]
fn nothing_begins_unless_the_note_is_stored_and_a_local_state_gets_none() {
    let (dir, server) = (tempdir().unwrap(), Arc::<Server>::default());
    let session = open(&client(&server, dir.path(), "ours"));
    session.expect_creates([at("t.a")].into_iter());
    *server.fault.lock() = Some(BackendError::Fatal("denied".to_owned()));
    assert!(session.begin(&State::default()).is_err());
    drop(announce(&store_in(dir.path()), &["t.a"]));
    assert!(!store_in(dir.path()).read().unwrap().exists);
}

#[test]
fn a_note_of_a_later_format_is_still_a_warning() {
    let (dir, server) = (tempdir().unwrap(), Arc::<Server>::default());
    *server.bytes.lock() = Some(br#"{"version":4,"terrane_unfinished":{"version":2,"applies":{}}}"#.into());
    assert!(open(&client(&server, dir.path(), "ours")).warnings()[0].detail.contains("cannot read"));
}
