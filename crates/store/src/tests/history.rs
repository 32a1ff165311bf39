//! The versions that a machine keeps.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tempfile::tempdir;

use super::sessions::Hex;
use super::{Apply, confined_to, create, file_names, listing, open, store_in};
use crate::{Invocation, Store, by_run};

/// As a new run sees the state in `dir/project`.
fn run_in(dir: &Path, project: &str) -> Store {
    let environment = confined_to(dir).with_variable("XDG_STATE_HOME", dir.join("user"));
    let store = store_in(&dir.join(project)).with_environment(&environment);
    store.with_history(&Invocation::new("apply".to_owned()), |warning| panic!("{warning}"))
}

fn kept(dir: &Path) -> Vec<PathBuf> {
    let all = dir.join("user/terrane/history");
    let folders = file_names(&all).into_iter().map(|name| all.join(name)).filter(|it| it.is_dir());
    let files = folders.flat_map(|folder| file_names(&folder).into_iter().map(move |name| folder.join(name)));
    files.filter(|it| it.extension().is_none_or(|it| it != "root")).collect()
}

fn sizes(store: &Store) -> Vec<usize> {
    let warn = |warning| panic!("{warning}");
    by_run(store.revisions(&warn).unwrap()).map(|it| listing(&it.state).len()).collect()
}

#[test]
fn a_run_is_one_private_file_whatever_it_stores_and_even_if_another_finishes_it() {
    let dir = tempdir().unwrap();
    create(&run_in(dir.path(), "a"), "t.a", "1");
    let mut apply = Apply::begin(open(&run_in(dir.path(), "a")));
    for address in ["t.b", "t.c"] {
        apply.create(address, address).and_then(|()| apply.session.snapshot()).unwrap();
    }
    apply.create("t.d", "4").unwrap();
    drop(apply);
    create(&run_in(dir.path(), "a"), "t.e", "5");
    assert_eq!(sizes(&run_in(dir.path(), "a")), [5, 4, 1]);
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> = kept(dir.path()).iter().map(|it| (mode(it.parent().unwrap()), mode(it))).collect();
    assert_eq!(modes, [(0o700, 0o600); 3]);
}

#[test]
fn versions_are_bounded_in_number_and_age_even_of_a_state_that_is_no_longer_used() {
    let dir = tempdir().unwrap();
    (0..205).for_each(|id| create(&run_in(dir.path(), "old"), "t.a", &id.to_string()));
    assert_eq!(kept(dir.path()).len(), 200);
    let long_ago = SystemTime::now() - Duration::from_secs(91 * 24 * 60 * 60);
    for path in kept(dir.path()).into_iter().chain([dir.path().join("user/terrane/history/swept")]) {
        std::fs::File::open(path).unwrap().set_modified(long_ago).unwrap();
    }
    create(&run_in(dir.path(), "new"), "t.a", "1");
    assert_eq!(kept(dir.path()).len(), 1);
}

#[test]
fn encryption_purges_what_was_kept_in_the_clear() {
    let dir = tempdir().unwrap();
    (0..3).for_each(|id| create(&run_in(dir.path(), "a"), &format!("t.a[{id}]"), "secret"));
    let encrypted = || run_in(dir.path(), "a").with_cipher(Some(Arc::new(Hex)));
    create(&encrypted(), "t.b", "secret");
    assert!(kept(dir.path()).iter().all(|path| path.extension().unwrap() == "sealed"));
    assert_eq!(sizes(&encrypted()), [4, 3]);
}

#[test]
fn a_file_that_is_damaged_or_of_a_later_format_is_passed_over_with_a_warning() {
    let dir = tempdir().unwrap();
    (0..4).for_each(|id| create(&run_in(dir.path(), "a"), &format!("t.a[{id}]"), "1"));
    let files = kept(dir.path());
    let whole = std::fs::read(&files[1]).unwrap();
    std::fs::write(&files[1], &whole[..whole.len() - 3]).unwrap();
    std::fs::write(&files[2], "terrane history 2\n").unwrap();
    let (store, warnings) = (run_in(dir.path(), "a"), Mutex::new(Vec::new()));
    let warn = |warning: terrane_diag::Diagnostic| warnings.lock().push(warning.detail.clone());
    let serials: Vec<_> = store.revisions(&warn).unwrap().map(|it| it.state.serial).collect();
    assert_eq!(serials, [4, 1]);
    assert!(warnings.lock()[0].contains("Another version") && warnings.lock()[1].contains("damaged"));
}
