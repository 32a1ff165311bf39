//! Crashes an apply before each of its writes and syncs, and checks that no result is lost.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tempfile::tempdir;
use terrane_state::{Mutation, State};

use super::{APPLY, Apply, at, create, faults, file_names, finish, intend, listing, open, store_in, update};
use crate::disk::Step;
use crate::{Coverage, LockPurpose, Locking, Store};

type Files = BTreeMap<String, Vec<u8>>;

/// What the engine had been told at some moment.
#[derive(Clone, Default)]
struct Told {
    /// With every result that the sink took, which must survive a kill.
    confirmed: Vec<String>,
    /// With every result that a later operation may depend on, which must survive a power cut.
    relied_on: Vec<String>,
    /// With the latest result too.
    received: Vec<String>,
    /// The create that was started last.
    creating: Option<String>,
}

impl Told {
    fn after_power_cut(&self) -> Told {
        Told { confirmed: self.relied_on.clone(), ..self.clone() }
    }
}

/// A folder as a crash finds it.
#[derive(Clone, Default)]
struct Moment {
    told: Told,
    /// What survives `kill -9`.
    written: Files,
    /// Each file's content when it was last synced.
    synced: Files,
    /// The names that the folder had when it was last synced.
    synced_names: Vec<String>,
}

fn read_files(dir: &Path) -> Files {
    file_names(dir).into_iter().map(|name| (name.clone(), std::fs::read(dir.join(name)).unwrap())).collect()
}

fn random(seed: u8) -> TestRng {
    TestRng::from_seed(RngAlgorithm::XorShift, &[seed + 1; 16])
}

fn below(random: &mut TestRng, bound: usize) -> usize {
    random.next_u32() as usize % bound
}

/// Creates, changes and destroys objects of many sizes, with snapshots in between.
fn random_apply(store: &Store, random: &mut TestRng, told: &Mutex<Told>) -> Option<()> {
    let mut apply = Apply::begin(store.open(Locking::new(APPLY)).ok()?);
    let mut operate = |apply: &mut Apply, step: usize| {
        let address = format!("t.n[{}]", below(random, 5));
        let id = format!("{step}{}", "x".repeat(below(random, 700)));
        let (operation, id) = match apply.state.instance(&at(&address)) {
            None => (Mutation::Create, Some(id)),
            Some(_) if below(random, 2) == 0 => (Mutation::Update, Some(id)),
            Some(_) => (Mutation::Delete, None),
        };
        intend(&apply.session, &address, operation).ok()?;
        told.lock().relied_on = listing(&apply.state);
        let result = update(&address, id.as_deref());
        apply.state.apply(&result);
        told.lock().creating = (operation == Mutation::Create).then_some(address);
        told.lock().received = listing(&apply.state);
        apply.record(result).ok()?;
        told.lock().confirmed = listing(&apply.state);
        if below(random, 3) == 0 { apply.session.snapshot().ok() } else { Some(()) }
    };
    let succeeded = (0..8).try_for_each(|step| operate(&mut apply, step));
    let coverage = if succeeded.is_some() { Coverage::Whole } else { Coverage::Failed };
    finish(&apply.session, &apply.state, coverage).and(apply.session.release()).ok().and(succeeded)
}

/// Makes a state to start from, for every other seed.
fn prepare(dir: &Path, seed: u8) -> Told {
    if seed % 2 == 1 {
        create(&store_in(dir), "t.n[0]", "first");
        create(&store_in(dir), "t.n[1]", "second");
    }
    let confirmed = listing(&store_in(dir).read().unwrap().state);
    Told { received: confirmed.clone(), relied_on: confirmed.clone(), confirmed, creating: None }
}

/// Runs `work`, and returns the folder as it was before each step and at the end.
fn moments_of(dir: &Path, told: &Arc<Mutex<Told>>, work: impl FnOnce()) -> Vec<Moment> {
    let start = Moment { synced: read_files(dir), synced_names: file_names(dir), ..Moment::default() };
    let log = Arc::new(Mutex::new((start, Vec::new())));
    let (root, told, shared_log) = (dir.to_owned(), told.clone(), log.clone());
    let note = move |step: Step, path: &Path| {
        let (now, moments) = &mut *shared_log.lock();
        (now.told, now.written) = (told.lock().clone(), read_files(&root));
        moments.push(now.clone());
        let name = path.file_name().unwrap().to_str().unwrap();
        match step {
            Step::Sync if path == root => now.synced_names = file_names(&root),
            Step::Sync => drop(now.synced.insert(name.to_owned(), now.written[name].clone())),
            Step::Create => drop(now.synced.remove(name)),
            _ => {}
        }
        Ok(())
    };
    faults::watch(dir, note.clone());
    work();
    note(Step::Write(0), dir).unwrap();
    faults::watch(dir, |_, _| Ok(()));
    std::mem::take(&mut log.lock().1)
}

/// What a power cut may leave: of whatever was not synced, any sectors, either length, and either name.
fn after_power_cut(moment: &Moment, random: &mut TestRng) -> Files {
    let mut files = Files::new();
    let names: std::collections::BTreeSet<&String> =
        moment.written.keys().chain(&moment.synced_names).collect();
    for name in names {
        let is_settled = moment.written.contains_key(name) && moment.synced_names.contains(name);
        if !is_settled && below(random, 2) == 0 {
            continue;
        }
        let old = moment.synced.get(name).cloned().unwrap_or_default();
        let versions = [&old, moment.written.get(name).unwrap_or(&old)];
        let mut bytes = vec![0; versions[below(random, 2)].len()];
        for (sector, chunk) in bytes.chunks_mut(512).enumerate() {
            let source = versions[below(random, 2)].iter().skip(sector * 512);
            chunk.iter_mut().zip(source).for_each(|(byte, source)| *byte = *source);
        }
        files.insert(name.clone(), bytes);
    }
    files
}

fn unpack(files: &Files) -> tempfile::TempDir {
    let dir = tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(dir.path().join(name), bytes).unwrap());
    dir
}

/// Checks what readers and plans see, that they write nothing, and that the next apply stores just that.
fn check_recovery(dir: &Path, told: &Told) {
    let before = read_files(dir);
    let loaded = store_in(dir).read().unwrap();
    assert_eq!(
        listing(store_in(dir).open(Locking::new(LockPurpose::Plan)).unwrap().state()),
        listing(&loaded.state)
    );
    assert_eq!(read_files(dir), before);
    let found = listing(&loaded.state);
    assert!(found == told.confirmed || found == told.received, "{found:?} instead of {:?}", told.confirmed);
    if let Some(address) = told.creating.as_ref().filter(|_| found != told.received) {
        assert!(
            loaded.warnings.iter().any(|warning| warning.detail.contains(address)),
            "{address} is not named"
        );
    }
    Apply::begin(open(&store_in(dir))).finish().unwrap();
    assert_eq!(
        listing(&State::decode(&std::fs::read(dir.join("terraform.tfstate")).unwrap()).unwrap()),
        found
    );
    assert!(file_names(dir).iter().all(|name| !name.ends_with(".journal") && !name.ends_with(".sidecar")));
}

#[test]
fn no_result_is_lost_to_a_kill_or_a_power_cut_at_any_step() {
    for seed in 0..4 {
        let (dir, mut random) = (tempdir().unwrap(), random(seed));
        let told = Arc::new(Mutex::new(prepare(dir.path(), seed)));
        let moments = moments_of(dir.path(), &told, || {
            random_apply(&store_in(dir.path()), &mut random, &told).unwrap()
        });
        assert!(moments.len() > 50);
        for moment in moments {
            check_recovery(unpack(&moment.written).path(), &moment.told);
            for _ in 0..2 {
                check_recovery(
                    unpack(&after_power_cut(&moment, &mut random)).path(),
                    &moment.told.after_power_cut(),
                );
            }
        }
    }
}

#[test]
fn no_result_is_lost_to_a_crash_during_recovery() {
    let (dir, mut random) = (tempdir().unwrap(), random(9));
    let told = Arc::new(Mutex::new(prepare(dir.path(), 9)));
    let moments =
        moments_of(dir.path(), &told, || random_apply(&store_in(dir.path()), &mut random, &told).unwrap());
    for first in moments.iter().step_by(9) {
        let dir = unpack(&after_power_cut(first, &mut random));
        *told.lock() = first.told.clone();
        for second in moments_of(dir.path(), &told, || drop(open(&store_in(dir.path())))) {
            check_recovery(
                unpack(&after_power_cut(&second, &mut random)).path(),
                &first.told.after_power_cut(),
            );
        }
    }
}

#[test]
fn no_result_is_lost_when_the_disk_fills_at_any_step() {
    for (seed, good_steps) in (0..2).flat_map(|seed| (0..90).map(move |steps| (seed, steps))) {
        let dir = tempdir().unwrap();
        let (told, steps) = (Mutex::new(prepare(dir.path(), seed)), AtomicUsize::new(0));
        faults::watch(dir.path(), move |step, _| {
            let needs_space = matches!(step, Step::Create | Step::Write(_) | Step::Reserve(_) | Step::Sync);
            let is_full = needs_space && steps.fetch_add(1, SeqCst) >= good_steps;
            if is_full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        });
        random_apply(&store_in(dir.path()), &mut random(seed), &told);
        faults::watch(dir.path(), |_, _| Ok(()));
        let stored = std::fs::read(dir.path().join("terraform.tfstate")).unwrap_or_default();
        assert!(
            stored.trim_ascii().is_empty() || State::decode(&stored).is_ok(),
            "the peers could not read it"
        );
        check_recovery(dir.path(), &told.lock());
    }
}
