use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use tempfile::tempdir;
use terrane_state::State;

use super::{APPLY, Apply, create, file_names, listing, open, store_in};
use crate::{Local, LocalPaths, LockPurpose, Locking, Store};

fn stored(path: impl AsRef<std::path::Path>) -> State {
    State::decode(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn a_change_keeps_the_inode_raises_the_serial_once_and_leaves_a_backup() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("terraform.tfstate");
    create(&store_in(dir.path()), "t.a", "1");
    let (inode, first) = (path.metadata().unwrap().ino(), stored(&path));
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    apply.create("t.b", "2").unwrap();
    apply.session.snapshot().unwrap();
    apply.create("t.c", "3").unwrap();
    apply.finish().unwrap();
    assert_eq!(
        (path.metadata().unwrap().ino(), stored(&path).serial, stored(&path).lineage),
        (inode, 2, first.lineage.clone())
    );
    assert_eq!(stored(dir.path().join("terraform.tfstate.backup")), first);
    assert_eq!(file_names(dir.path()), ["terraform.tfstate", "terraform.tfstate.backup"]);
}

#[test]
fn an_apply_without_changes_leaves_even_a_peers_layout_alone() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("terraform.tfstate");
    create(&store_in(dir.path()), "t.a", "1");
    let compact = stored(&path).encode_compact();
    std::fs::write(&path, &compact).unwrap();
    Apply::begin(open(&store_in(dir.path()))).finish().unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), compact);
    assert_eq!(file_names(dir.path()), ["terraform.tfstate"]);
}

#[test]
fn locking_where_there_is_no_state_leaves_nothing() {
    let dir = tempdir().unwrap();
    let plan = store_in(&dir.path().join("absent")).open(Locking::new(LockPurpose::Plan)).unwrap();
    assert!(!plan.exists() && plan.save(&State::default()).is_err());
    drop(open(&store_in(dir.path())));
    assert!(file_names(dir.path()).is_empty());
}

#[test]
fn the_lock_names_its_holder_and_can_be_waited_for() {
    let dir = tempdir().unwrap();
    let holder = open(&store_in(dir.path()));
    let refusal = store_in(dir.path()).open(Locking::new(LockPurpose::Refresh)).err().unwrap();
    assert!(refusal.detail.contains("OperationTypeApply"), "{refusal}");
    let keep_waiting = |_| holder.release().is_ok();
    let patient = Locking {
        timeout: Duration::from_secs(60),
        keep_waiting: &keep_waiting,
        ..Locking::new(LockPurpose::Refresh)
    };
    assert!(store_in(dir.path()).open(patient).is_ok());
}

#[test]
fn an_emptied_or_cut_state_points_at_the_backup_and_can_be_overwritten() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("terraform.tfstate");
    std::fs::write(&path, "").unwrap();
    create(&store_in(dir.path()), "t.a", "1");
    create(&store_in(dir.path()), "t.b", "2");
    let whole = stored(&path);
    for length in [0, 100] {
        std::fs::write(&path, &whole.encode()[..length]).unwrap();
        let refusal = store_in(dir.path()).open(Locking::new(APPLY)).err().unwrap();
        assert!(format!("{refusal} {:?}", refusal.hint).contains("terraform.tfstate.backup"));
        store_in(dir.path()).overwrite(Locking::new(APPLY), &whole).unwrap();
        assert_eq!(listing(&stored(dir.path().join("terraform.tfstate.backup"))), ["t.a=1"]);
    }
    std::fs::remove_file(&path).unwrap();
    assert!(!open(&store_in(dir.path())).exists());
}

#[test]
fn state_out_gets_a_copy_and_leaves_the_input() {
    let dir = tempdir().unwrap();
    let [state, out] = ["terraform.tfstate", "out"].map(|name| dir.path().join(name));
    create(&store_in(dir.path()), "t.a", "1");
    let paths =
        LocalPaths { state: Some(state.clone()), state_out: Some(out.clone()), ..LocalPaths::default() };
    let store = || Store::new(Arc::new(Local::new(paths.clone())), "default", dir.path());
    Apply::begin(open(&store())).finish().unwrap();
    assert_eq!(listing(&stored(&out)), ["t.a=1"]);
    create(&store(), "t.b", "2");
    assert_eq!((listing(&stored(&state)).len(), listing(&stored(&out)).len()), (1, 2));
}

#[test]
fn a_file_that_is_replaced_under_the_lock_is_followed() {
    let dir = tempdir().unwrap();
    let [path, copy] = ["terraform.tfstate", "copy"].map(|name| dir.path().join(name));
    create(&store_in(dir.path()), "t.a", "1");
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    std::fs::copy(&path, &copy).and_then(|_| std::fs::rename(&copy, &path)).unwrap();
    apply.create("t.b", "2").and_then(|()| apply.finish()).unwrap();
    assert_eq!(listing(&stored(&path)), ["t.a=1", "t.b=2"]);
}

#[test]
fn workspaces_are_folders() {
    let dir = tempdir().unwrap();
    let local = Local::new(LocalPaths { workspace_dir: Some(dir.path().join("d")), ..LocalPaths::default() });
    let store = Store::new(Arc::new(local), "b", dir.path());
    store.create_workspace(Locking::new(APPLY)).unwrap();
    create(&store.with_workspace("a"), "t.a", "1");
    assert_eq!(store.backend().workspaces().unwrap(), ["default", "a", "b"]);
    store.backend().delete_workspace("a").unwrap();
    assert_eq!(file_names(&dir.path().join("d")), ["b"]);
}
