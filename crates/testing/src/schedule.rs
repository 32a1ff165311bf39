//! The order of a file's runs, and running those that may overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use index_vec::{IndexVec, index_vec};
use terrane_config::TestRun;
use terrane_engine::{RunResult, TestStatus};
use terrane_root::{failure, spawn_evaluator};

use crate::needs::Needs;

index_vec::define_index_type! {
    /// A run's place in its file.
    struct RunId = usize;
}

index_vec::define_index_type! {
    /// A run's place in one order that has each run after those that it waits for. It does not depend on timing.
    pub struct Turn = usize;
}

type Waits = IndexVec<RunId, BTreeSet<RunId>>;

pub struct Schedule<'a> {
    runs: IndexVec<RunId, (&'a TestRun, Needs<'a>)>,
    waits: Waits,
    turns: IndexVec<RunId, Turn>,
}

impl<'a> Schedule<'a> {
    pub fn new(runs: Vec<(&'a TestRun, Needs<'a>)>) -> Schedule<'a> {
        let runs: IndexVec<RunId, _> = runs.into();
        let mut waits = index_vec![BTreeSet::new(); runs.len()];
        let mut previous: &[RunId] = &[];
        let ids: Vec<RunId> = runs.indices().collect();
        // A run that is not parallel is a group of its own, so one side of each border is a single run.
        for group in ids.chunk_by(|&a, &b| runs[a].0.is_parallel && runs[b].0.is_parallel) {
            group.iter().for_each(|&id| waits[id].extend(previous));
            link_group(group, &runs, &mut waits);
            previous = group;
        }
        let turns = put_in_order(&mut waits);
        Schedule { runs, waits, turns }
    }

    /// The results, in the order written. A run is skipped if one that it waits for was skipped or had an error.
    pub fn carry_out(
        &self,
        limit: usize,
        work: impl Fn(Turn, &'a TestRun, &Needs<'a>) -> RunResult + Sync,
    ) -> Vec<RunResult> {
        let mut results: IndexVec<RunId, _> =
            self.runs.iter().map(|(run, _)| RunResult::skipped(&run.name)).collect();
        let (mut queue, mut running) = (Queue::new(&self.waits), 0);
        let (sender, receiver) = mpsc::channel();
        terrane_environment::threads::scope(|scope| {
            loop {
                while running < limit
                    && let Some(id) = queue.ready.pop_first()
                {
                    let (work, done) = (&work, sender.clone());
                    match spawn_evaluator(scope, move || _ = done.send((id, self.guarded(id, work)))) {
                        Ok(_) => running += 1,
                        Err(errors) => results[id] = RunResult::errored(&self.runs[id].0.name, errors),
                    }
                }
                let Some((id, result)) = (running > 0).then(|| receiver.recv().ok()).flatten() else { break };
                running -= 1;
                if matches!(result.status, TestStatus::Pass | TestStatus::Fail) {
                    queue.release(id);
                }
                results[id] = result;
            }
        });
        results.raw
    }

    /// A fault of our own must not keep the file's objects from being destroyed.
    fn guarded(&self, id: RunId, work: &impl Fn(Turn, &'a TestRun, &Needs<'a>) -> RunResult) -> RunResult {
        let (run, needs) = &self.runs[id];
        catch_unwind(AssertUnwindSafe(|| work(self.turns[id], run, needs))).unwrap_or_else(|_| {
            RunResult::errored(
                &run.name,
                failure("Internal error", "terrane met a fault of its own in this run."),
            )
        })
    }
}

/// Within a group, a run waits for the one before it in its state, and for those that it reads.
fn link_group(group: &[RunId], runs: &IndexVec<RunId, (&TestRun, Needs)>, waits: &mut Waits) {
    // The latest earlier run of each name, or else the first.
    let mut named: BTreeMap<_, _> = group.iter().rev().map(|&id| (&runs[id].0.name, id)).collect();
    let mut last_in_state = BTreeMap::new();
    for (position, &id) in group.iter().enumerate() {
        let (run, needs) = &runs[id];
        waits[id].extend(last_in_state.insert(&run.state_key, id));
        waits[id].extend(needs.runs.iter().filter_map(|name| named.get(name)).filter(|&&other| other != id));
        if needs.every_run {
            waits[id].extend(&group[..position]);
        }
        named.insert(&run.name, id);
    }
}

/// In a cycle the first run stops waiting for later ones, and so fails where it reads them.
fn put_in_order(waits: &mut Waits) -> IndexVec<RunId, Turn> {
    let mut queue = Queue::new(waits);
    let mut turns = index_vec![Turn::new(0); waits.len()];
    let mut left: BTreeSet<RunId> = waits.indices().collect();
    while let Some(id) = queue.ready.pop_first().or(left.first().copied()) {
        let turn = Turn::new(waits.len() - left.len());
        if left.remove(&id) {
            waits[id].retain(|other| !left.contains(other));
            turns[id] = turn;
            queue.release(id);
        }
    }
    turns
}

/// The runs that wait for nothing any more.
struct Queue {
    ready: BTreeSet<RunId>,
    unmet: IndexVec<RunId, usize>,
    followers: IndexVec<RunId, Vec<RunId>>,
}

impl Queue {
    fn new(waits: &Waits) -> Queue {
        let mut followers = index_vec![Vec::new(); waits.len()];
        for (id, earlier) in waits.iter_enumerated() {
            earlier.iter().for_each(|&other| followers[other].push(id));
        }
        let ready = waits.indices().filter(|&id| waits[id].is_empty()).collect();
        Queue { ready, unmet: waits.iter().map(BTreeSet::len).collect(), followers }
    }

    fn release(&mut self, done: RunId) {
        for &id in &self.followers[done] {
            self.unmet[id] -= 1;
            if self.unmet[id] == 0 {
                self.ready.insert(id);
            }
        }
    }
}
