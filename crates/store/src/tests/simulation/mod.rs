//! Drives the real store and journal through random histories, and checks them against a model of the world.
//!
//! `SIMULATION_SEEDS=0..100000` plays other seeds than the first few hundred. A failure prints its history.

/// Prints only when a history is played again to show how it failed.
macro_rules! log {
    ($simulation:ident, $($line:tt)*) => {
        if $simulation.is_shown {
            println!($($line)*);
        }
    };
}

mod machine;
mod peer;
mod terrane;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use terrane_diag::Diagnostic;

use self::machine::Machine;
use self::world::{Breach, Told, World};
use crate::{LockPurpose, Locking};

const QUICK_SEEDS: Range<u64> = 0..400;
/// Histories that only a long run has reached.
const RARE_SEEDS: [u64; 2] = [71_939, 84_728];
const APPLIES: usize = 4;

struct Simulation {
    rng: Rng,
    machine: Machine,
    world: World,
    /// Whether another engine applies.
    has_peer: bool,
    /// Whether the state is restored, deleted and replaced.
    has_meddling: bool,
    /// Whether an apply says beforehand what it creates.
    has_notes: bool,
    /// Every state that was stored, with the world's clock at that time.
    archive: Vec<(Vec<u8>, u64)>,
    /// What a command would say now, until something happens.
    told: Told,
    was_refused: bool,
    /// The last run was a whole apply that stored everything.
    has_ended_well: bool,
    is_shown: bool,
}

impl Simulation {
    fn new(seed: u64, has_notes: bool, dir: &Path) -> Simulation {
        let mut rng = Rng::with_seed(seed);
        let (is_local, has_peer, has_meddling) = (rng.bool(), rng.u8(..3) > 0, rng.bool());
        Simulation {
            rng,
            machine: Machine::new(dir, is_local),
            world: World::default(),
            has_peer,
            has_meddling,
            has_notes,
            archive: Vec::new(),
            told: Told::default(),
            was_refused: false,
            has_ended_well: false,
            is_shown: false,
        }
    }

    fn play(&mut self) -> Result<(), Breach> {
        for _ in 0..APPLIES {
            let warnings = self.apply()?;
            self.audit(warnings)?;
            while self.rng.bool() && self.disturb(false) {
                self.audit(String::new())?;
            }
            if !self.told.refusal.is_empty() && !self.one_in(4) {
                self.obey_refusal()?;
            }
        }
        Ok(())
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    /// Lets someone else write the state. `may_be_joined` if a first run is under way that expects company.
    fn disturb(&mut self, may_be_joined: bool) -> bool {
        self.keep_in_archive();
        match self.rng.u8(..10) {
            0..5 if self.has_peer => self.peer_applies(),
            5..8 if self.has_meddling && !self.archive.is_empty() => self.restore(),
            8 if self.has_meddling => self.delete(),
            9 if self.has_meddling => self.replace(may_be_joined),
            _ => return false,
        }
        self.keep_in_archive();
        true
    }

    fn keep_in_archive(&mut self) {
        if let Some(bytes) = self.machine.bytes().filter(|it| self.archive.iter().all(|(old, _)| old != it)) {
            self.archive.push((bytes, self.world.clock));
        }
    }

    /// Compares what a command would now see with the world. `warnings` are those of a run that has just ended.
    fn audit(&mut self, warnings: String) -> Result<(), Breach> {
        self.keep_in_archive();
        let loaded = self.machine.store().read().map_err(|error| Breach::Unreadable(error.to_string()))?;
        // A reader gets refusals as warnings. The next apply shows that they are refusals.
        let (refusals, others): (Vec<_>, Vec<_>) = loaded.warnings.iter().partition(|it| is_refusal(it));
        let text =
            |all: Vec<&Diagnostic>| all.iter().map(|it| format!("{}\n", it.detail)).collect::<String>();
        self.told = Told { refusal: text(refusals), warnings: warnings + &text(others) };
        log!(self, "sees {} {:?}", world::listing(&loaded.state), self.told);
        self.was_refused |= !self.told.refusal.is_empty();
        if self.was_refused && !self.has_peer && !self.has_meddling {
            return Err(Breach::RefusedAlone);
        }
        self.world.audit(&loaded.state, &self.told)?;
        self.audit_elsewhere()
    }

    /// A machine without the journal has only the note, which any other writer may drop.
    fn audit_elsewhere(&self) -> Result<(), Breach> {
        let Some(store) =
            self.machine.store_elsewhere().filter(|_| self.has_notes && !self.has_peer && !self.has_meddling)
        else {
            return Ok(());
        };
        let session =
            store.open(Locking::new(LockPurpose::Plan)).map_err(|it| Breach::Unreadable(it.to_string()))?;
        if self.has_ended_well && self.machine.bytes() != Some(session.state().encode()) {
            return Err(Breach::NoteLeft);
        }
        self.world.audit_note(session.state(), &session.unrecorded())
    }

    /// Does what a refusal advises: pulls the state, moves the journal away, and pushes.
    fn obey_refusal(&mut self) -> Result<(), Breach> {
        log!(self, "the user gives up the journal");
        let state = self.machine.store().read().unwrap().state;
        self.machine.remove_journals();
        self.machine.put((!state.lineage.is_empty()).then(|| state.encode()), false);
        self.world.give_up(&state);
        self.audit(String::new())
    }
}

fn is_refusal(finding: &Diagnostic) -> bool {
    finding.summary == "The journal is in conflict with the state"
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("SIMULATION_SEEDS") else { return QUICK_SEEDS };
    let (first, end) = range.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_history_loses_a_result_or_overwrites_a_later_one() {
    // A folder in memory makes a history several times cheaper.
    let dir = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (mut breaches, mut refused) = (BTreeMap::<&str, Vec<u64>>::new(), 0);
    let mut played = 0;
    for (seed, has_notes) in seeds().chain(RARE_SEEDS).flat_map(|seed| [(seed, false), (seed, true)]) {
        let mut simulation = Simulation::new(seed, has_notes, dir.path());
        if has_notes && simulation.machine.server.is_none() {
            continue;
        }
        played += 1;
        if let Err(breach) = simulation.play() {
            let seeds = breaches.entry(breach.kind()).or_default();
            if seeds.is_empty() {
                println!("\nseed {seed}, local: {}, {breach:?}", simulation.machine.server.is_none());
                drop(Simulation { is_shown: true, ..Simulation::new(seed, has_notes, dir.path()) }.play());
            }
            seeds.push(seed);
        }
        refused += u64::from(simulation.was_refused);
    }
    println!("{played} histories, {refused} with a refusal");
    for (kind, seeds) in &breaches {
        println!("{} {kind}, such as {:?}", seeds.len(), &seeds[..seeds.len().min(10)]);
    }
    assert!(breaches.is_empty());
}
