use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tempfile::tempdir;
use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_state::{Intent, Mutation, Sink, State};

use super::server::{Reply, Server};
use super::{
    APPLY, Apply, at, client, create, faults, file_names, finish, intend, listing, open, store_in, update,
};
use crate::disk::Step;
use crate::{BackendError, Cipher, Coverage, Locking, Opened, Store};

fn seen(store: &Store) -> Vec<String> {
    listing(&store.read().unwrap().state)
}

#[test]
fn two_applies_without_a_lock_are_merged() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [ours, theirs] = ["ours", "theirs"].map(|machine| client(&server, dir.path(), machine));
    let mut apply = Apply::begin(open(&ours));
    apply.create("t.a", "1").and_then(|()| apply.create("t.witness", "9")).unwrap();
    create(&theirs, "t.b", "2");
    apply.session.snapshot().unwrap();
    create(&theirs, "t.a", "changed after the snapshot");
    apply.create("t.c", "3").unwrap();
    let warnings = finish(&apply.session, &apply.state, Coverage::Whole).unwrap();
    assert!(warnings[0].detail.contains("t.a (id \"1\")"));
    assert_eq!(seen(&theirs), ["t.a=changed after the snapshot", "t.b=2", "t.c=3", "t.witness=9"]);
    assert_eq!(theirs.read().unwrap().state.serial, 4);
}

#[test]
fn a_conflict_stops_the_run_and_keeps_its_results() {
    let (dir, server) = (tempdir().unwrap(), Arc::default());
    let [ours, theirs] = ["ours", "theirs"].map(|machine| client(&server, dir.path(), machine));
    let mut apply = Apply::begin(open(&ours));
    apply.create("t.a", "mine").and_then(|()| apply.create("t.b", "2")).unwrap();
    create(&theirs, "t.a", "theirs");
    assert!(apply.finish().unwrap_err().detail.contains("t.a (id \"mine\")"));
    assert_eq!(seen(&theirs), ["t.a=theirs"]);
    assert_eq!(seen(&ours), ["t.a=theirs", "t.b=2"]);
    assert!(ours.open(Locking::new(APPLY)).err().unwrap().summary.contains("conflict"));
    assert_eq!(seen(&Store::file(&dir.path().join("ours/errored.tfstate"), None)), ["t.a=mine", "t.b=2"]);
}

#[test]
fn a_lost_lock_or_server_stops_new_operations_and_the_next_run_finishes_the_upload() {
    for fault in [BackendError::LockLost("expired".to_owned()), BackendError::Transient("gone".to_owned())] {
        let (dir, server) = (tempdir().unwrap(), Arc::<Server>::default());
        let [ours, theirs] = ["ours", "theirs"].map(|machine| client(&server, dir.path(), machine));
        let mut apply = Apply::begin(open(&ours));
        apply.create("t.a", "1").unwrap();
        intend(&apply.session, "t.b", Mutation::Create).unwrap();
        *server.fault.lock() = Some(fault);
        assert!(apply.session.snapshot().is_err() && apply.create("t.c", "3").is_err());
        apply.record(update("t.b", Some("2"))).unwrap();
        assert!(apply.finish().is_err());
        *server.fault.lock() = None;
        assert!(seen(&theirs).is_empty());
        assert!(open(&ours).warnings().is_empty());
        assert_eq!(seen(&theirs), ["t.a=1", "t.b=2"]);
    }
}

#[test]
fn an_interrupted_create_is_named_until_a_whole_apply_succeeds() {
    let dir = tempdir().unwrap();
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    apply.create("t.a", "1").unwrap();
    intend(&apply.session, "t.slow", Mutation::Create).unwrap();
    assert!(std::thread::spawn(apply.session.emergency_stop()).join().unwrap().is_empty());
    assert!(apply.create("t.late", "2").is_err());
    drop(apply);
    for coverage in [Coverage::Failed, Coverage::Refresh, Coverage::Part, Coverage::Whole] {
        let apply = Apply::begin(open(&store_in(dir.path())));
        assert_eq!(listing(&apply.state), ["t.a=1"]);
        assert!(apply.session.warnings()[0].hint.as_ref().unwrap().contains("import 't.slow'"));
        finish(&apply.session, &apply.state, coverage).unwrap();
    }
    assert_eq!(file_names(dir.path()), ["terraform.tfstate"]);
}

#[test]
fn a_partial_apply_or_an_import_settles_only_the_creates_that_it_answers() {
    let dir = tempdir().unwrap();
    let apply = Apply::begin(open(&store_in(dir.path())));
    ["t.a", "t.b", "t.c"]
        .into_iter()
        .try_for_each(|it| intend(&apply.session, it, Mutation::Create))
        .unwrap();
    drop(apply);
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    apply.create("t.a", "1").unwrap();
    finish(&apply.session, &apply.state, Coverage::Part).unwrap();
    apply.state.apply(&update("t.b", Some("imported")));
    drop(apply.session);
    open(&store_in(dir.path())).save(&apply.state).unwrap();
    assert!(store_in(dir.path()).read().unwrap().warnings[0].detail.ends_with(":\n  - t.c"));
}

#[test]
fn a_write_whose_reply_is_lost_has_succeeded() {
    for reply in [Reply::Lost, Reply::LostAndRetried] {
        let (dir, server) = (tempdir().unwrap(), Arc::<Server>::default());
        let store = client(&server, dir.path(), "ours");
        let lose = || *server.reply.lock() = reply;
        lose();
        create(&store, "t.a", "1");
        let state = store.read().unwrap().state;
        assert_eq!(state.serial, 1);
        lose();
        open(&store).replace(&State { serial: 5, ..state.clone() }).unwrap();
        lose();
        store.overwrite(Locking::new(APPLY), &State { serial: 3, ..state }).unwrap();
    }
}

#[test]
fn a_state_that_is_put_back_after_the_last_result_gets_the_results_again() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("terraform.tfstate");
    create(&store_in(dir.path()), "t.a", "1");
    let old = std::fs::read(&path).unwrap();
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    apply.create("t.b", "2").and_then(|()| apply.session.snapshot()).unwrap();
    std::fs::write(&path, old).unwrap();
    apply.finish().unwrap();
    let state = store_in(dir.path()).read().unwrap().state;
    assert_eq!((listing(&state), state.serial), (vec!["t.a=1".to_owned(), "t.b=2".to_owned()], 3));
}

#[test]
fn a_state_from_before_the_runs_start_is_not_merged_with() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("terraform.tfstate");
    create(&store_in(dir.path()), "t.a", "1");
    let old = std::fs::read(&path).unwrap();
    create(&store_in(dir.path()), "t.b", "2");
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    apply.create("t.c", "3").unwrap();
    std::fs::write(&path, old).unwrap();
    assert!(apply.finish().unwrap_err().detail.contains("older"));
    assert_eq!(seen(&Store::file(&dir.path().join("errored.tfstate"), None)), ["t.a=1", "t.b=2", "t.c=3"]);
}

#[test]
fn an_edit_is_not_undone_by_the_results_that_its_run_recovered() {
    let dir = tempdir().unwrap();
    abandon_apply(&store_in(dir.path()), dir.path());
    let session = open(&store_in(dir.path()));
    let mut state = session.state().clone();
    state.apply(&update("t.b", None));
    let root = dir.path().to_owned();
    faults::watch(dir.path(), move |step, path| {
        let is_edited =
            || !std::fs::read_to_string(root.join("terraform.tfstate")).unwrap().contains("secret");
        let is_journal = path.extension().is_some_and(|it| it == "journal");
        if step == Step::Remove && is_journal && is_edited() {
            Err(std::io::Error::other("killed"))
        } else {
            Ok(())
        }
    });
    session.save(&state).and(session.release()).unwrap();
    assert_eq!(seen(&store_in(dir.path())), ["t.c=3"]);
}

/// From now on, no file under `dir` can grow past `limit`.
fn limit_files(dir: &Path, limit: u64) {
    faults::watch(dir, move |step, _| match step {
        Step::Write(end) | Step::Reserve(end) if end > limit => Err(std::io::ErrorKind::StorageFull.into()),
        _ => Ok(()),
    });
}

#[test]
fn an_operation_does_not_start_without_room_for_its_result() {
    let dir = tempdir().unwrap();
    let mut apply = Apply::begin(open(&store_in(dir.path())));
    limit_files(dir.path(), 200_000);
    apply.create("t.small", "1").unwrap();
    let large = Intent { addr: &at("t.large"), deposed: None, mutation: Mutation::Create, size: 150_000 };
    assert!(apply.session.intent(large).is_err());
    finish(&apply.session, &apply.state, Coverage::Failed).unwrap();
    assert!(store_in(dir.path()).read().unwrap().warnings.is_empty());
}

#[test]
fn a_result_that_outgrows_its_room_goes_to_another_disk_and_spares_the_others() {
    let (dir, other_disk) = (tempdir().unwrap(), tempdir().unwrap());
    let environment = Environment::default().with_variable("TMPDIR", other_disk.path());
    let store = store_in(dir.path()).with_environment(&environment);
    let mut apply = Apply::begin(open(&store));
    limit_files(dir.path(), 100_000);
    ["t.huge", "t.small"]
        .into_iter()
        .try_for_each(|it| intend(&apply.session, it, Mutation::Create))
        .unwrap();
    let id_and_secret = format!("1\",\"password\":\"{}", "swordfish".repeat(20_000));
    assert!(apply.record(update("t.huge", Some(&id_and_secret))).is_err());
    apply.record(update("t.small", Some("2"))).unwrap();
    let error = apply.finish().unwrap_err();
    assert!(error.detail.ends_with("t.huge (id \"1\")") && !format!("{error:?}").contains("swordfish"));
    assert_eq!(seen(&store), ["t.small=2"]);
    let copy = other_disk.path().join(&file_names(other_disk.path())[0]);
    assert!(error.hint.as_ref().unwrap().contains(copy.to_str().unwrap()));
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let copied = Store::file(&copy, None).read().unwrap().state;
    assert_eq!(listing(&copied), ["t.huge=1", "t.small=2"]);
    assert!(copied.serial > store.read().unwrap().state.serial);
}

#[test]
fn a_persist_interval_that_is_no_number_of_seconds_is_refused_before_the_plan() {
    let dir = tempdir().unwrap();
    let open = |interval| {
        let environment = Environment::default().with_variable("TF_STATE_PERSIST_INTERVAL", interval);
        store_in(dir.path()).with_environment(&environment).open(Locking::new(APPLY)).is_ok()
    };
    assert_eq!(["20", "", "0", "-1", "1.5", "20s"].map(open), [true, true, false, false, false, false]);
}

/// Leaves a journal with two results, and returns its path.
fn abandon_apply(store: &Store, dir: &Path) -> std::path::PathBuf {
    let mut apply = Apply::begin(open(store));
    apply.create("t.b", "secret").and_then(|()| apply.create("t.c", "3")).unwrap();
    dir.join(file_names(dir).iter().find(|name| name.ends_with(".journal")).unwrap())
}

#[test]
fn only_a_torn_tail_of_the_journal_is_dropped() {
    let dir = tempdir().unwrap();
    let journal = abandon_apply(&store_in(dir.path()), dir.path());
    let whole = std::fs::read_to_string(&journal).unwrap();
    std::fs::write(&journal, &whole[..whole.len() - 9]).unwrap();
    assert_eq!(seen(&store_in(dir.path())), ["t.b=secret"]);
    std::fs::write(&journal, whole.replace("secret", "sacred")).unwrap();
    assert!(store_in(dir.path()).read().unwrap_err().detail.contains("damaged"));
}

#[test]
fn a_journal_is_not_replayed_onto_an_unrelated_state() {
    let dir = tempdir().unwrap();
    create(&store_in(dir.path()), "t.a", "1");
    abandon_apply(&store_in(dir.path()), dir.path());
    std::fs::remove_file(dir.path().join("terraform.tfstate")).unwrap();
    assert!(store_in(dir.path()).open(Locking::new(APPLY)).err().unwrap().detail.contains("lineage"));
}

pub(super) struct Hex;

impl Cipher for Hex {
    fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        Ok(format!("{:?}", hex::encode(plain)).into_bytes())
    }

    fn open(&self, stored: &[u8]) -> Result<Opened, Diagnostic> {
        Ok(match hex::decode(&stored[1..stored.len() - 1]) {
            Ok(plain) => Opened { plain, outdated: false },
            Err(_) => Opened { plain: stored.to_vec(), outdated: true },
        })
    }
}

#[test]
fn a_cipher_covers_state_backup_and_journal_from_the_first_apply_on() {
    let dir = tempdir().unwrap();
    let encrypted = || store_in(dir.path()).with_cipher(Some(Arc::new(Hex)));
    create(&store_in(dir.path()), "t.a", "secret");
    Apply::begin(open(&encrypted())).finish().unwrap();
    abandon_apply(&encrypted(), dir.path());
    assert_eq!(file_names(dir.path()).len(), 3);
    for name in file_names(dir.path()) {
        assert!(!std::fs::read_to_string(dir.path().join(&name)).unwrap().contains("secret"), "{name}");
    }
    assert_eq!(seen(&encrypted()), ["t.a=secret", "t.b=secret", "t.c=3"]);
}

#[test]
fn results_wait_for_no_sync_and_intents_that_arrive_during_one_share_the_next() {
    const INTENTS: usize = 9;
    let dir = tempdir().unwrap();
    let session = open(&store_in(dir.path()));
    let syncs = Arc::new(AtomicUsize::new(0));
    let counter = syncs.clone();
    faults::watch(dir.path(), move |step, path| {
        if step == Step::Sync && path.is_file() && counter.fetch_add(1, SeqCst) == 0 {
            while std::fs::read_to_string(path)?.matches("intent").count() < INTENTS {
                std::thread::yield_now();
            }
        }
        Ok(())
    });
    session.record(vec![update("t.a", Some("x"))]).unwrap();
    assert_eq!(syncs.load(SeqCst), 0);
    std::thread::scope(|scope| {
        for address in (0..INTENTS).map(|index| format!("t.n[{index}]")) {
            let session = &session;
            scope.spawn(move || intend(session, &address, Mutation::Create).unwrap());
        }
    });
    assert!((1..=2).contains(&syncs.load(SeqCst)));
}
