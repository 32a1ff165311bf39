//! The worker threads. A step is queued only when all it waits for is done, so no worker ever waits for
//! another, and the number of workers is the number of operations that run at once.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use index_vec::{IndexVec, index_vec};
use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_environment::threads::{self, Scope};
use terrane_environment::{cores, memory};

use super::dag::Dependents;
use super::{Dag, StepId};

/// The cause has been reported. What waits for the step is skipped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Failed;

pub(crate) type Reported<T = ()> = Result<T, Failed>;

pub(crate) trait Steps: Sync {
    /// Does a step, or prepares it and says how many parts it has. Parts run side by side.
    fn begin(&self, step: StepId) -> Reported<usize>;

    fn part(&self, _step: StepId, _part: usize) -> Reported {
        Ok(())
    }

    /// Whether beginning a step only computes. Waking another thread would then cost more than it saves.
    fn is_quick(&self, _step: StepId) -> bool {
        false
    }

    /// Whether a step's parts mostly wait for a service. They take turns with all other work, which then
    /// computes while they wait, and not after them.
    fn is_background(&self, _step: StepId) -> bool {
        false
    }

    /// Whether to start nothing more.
    fn is_stopped(&self) -> bool {
        false
    }

    /// A step panicked. The run goes on, so that finished work is still saved.
    fn crashed(&self) {}
}

enum Job {
    Begin(StepId),
    Parts(StepId, Range<usize>),
}

#[derive(Default)]
struct Progress {
    queue: VecDeque<Job>,
    background: VecDeque<Job>,
    is_backgrounds_turn: bool,
    /// For each step: the dependencies still open, then the parts still open.
    open: IndexVec<StepId, usize>,
    failed: IndexVec<StepId, bool>,
    workers: usize,
    idle: usize,
    running: usize,
}

struct Pool<'a> {
    steps: &'a dyn Steps,
    dependents: Dependents<StepId>,
    width: usize,
    progress: Mutex<Progress>,
    wake: Condvar,
}

/// Runs each step whose dependencies succeeded, on at most `width` threads. The caller's is one of them.
pub(crate) fn run(dag: &Dag<StepId>, width: usize, steps: &dyn Steps) {
    let width = width.min(memory::most_threads());
    let open: IndexVec<StepId, usize> =
        (0..dag.len()).map(StepId::new).map(|step| dag.dependencies(step).len()).collect();
    let queue = open.indices().filter(|&step| open[step] == 0).map(Job::Begin).collect();
    let progress =
        Progress { queue, open, failed: index_vec![false; dag.len()], workers: 1, ..Progress::default() };
    let pool = Pool {
        steps,
        dependents: dag.dependents(),
        width,
        progress: Mutex::new(progress),
        wake: Condvar::new(),
    };
    threads::scope(|scope| pool.work(scope));
}

impl Pool<'_> {
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let (mut progress, mut follower) = (self.progress.lock(), None);
        loop {
            if self.steps.is_stopped() {
                progress.queue.clear();
                progress.background.clear();
            }
            let next = follower.take().filter(|_| !self.steps.is_stopped());
            let Some((step, part)) = next.map(|step| (step, None)).or_else(|| progress.take()) else {
                if progress.running == 0 {
                    self.wake.notify_all();
                    return;
                }
                progress.idle += 1;
                self.wake.wait(&mut progress);
                continue;
            };
            let may_wait = part.is_some() || !self.steps.is_quick(step);
            let has_more = !(progress.queue.is_empty() && progress.background.is_empty());
            let wants_help = if may_wait { has_more } else { progress.is_worth_another_core() };
            let hire = wants_help && self.find_help(&mut progress);
            progress.running += 1;
            let outcome = MutexGuard::unlocked(&mut progress, || {
                if hire {
                    // Without the thread the others do its share.
                    let _ = scope.spawn(|| self.work(scope));
                }
                self.perform(step, part)
            });
            progress.running -= 1;
            self.settle(&mut progress, step, part.is_some(), outcome, (!may_wait).then_some(&mut follower));
        }
    }

    /// Wakes an idle worker, or says whether to start another.
    fn find_help(&self, progress: &mut Progress) -> bool {
        if progress.idle > 0 {
            progress.idle -= 1;
            self.wake.notify_one();
            return false;
        }
        let hire = progress.workers < self.width;
        progress.workers += usize::from(hire);
        hire
    }

    fn perform(&self, step: StepId, part: Option<usize>) -> Reported<usize> {
        let attempt = AssertUnwindSafe(|| match part {
            None => self.steps.begin(step),
            Some(part) => self.steps.part(step, part).map(|()| 0),
        });
        catch_unwind(attempt).unwrap_or_else(|_| {
            self.steps.crashed();
            Err(Failed)
        })
    }

    /// A quick step that can now begin becomes the `follower`, which this core does while its inputs are at hand.
    fn settle(
        &self,
        progress: &mut Progress,
        step: StepId,
        was_part: bool,
        outcome: Reported<usize>,
        mut follower: Option<&mut Option<StepId>>,
    ) {
        progress.open[step] -= usize::from(was_part);
        match outcome {
            Err(Failed) => progress.failed[step] = true,
            Ok(0) => {}
            Ok(parts) => {
                progress.open[step] = parts;
                let queue = if self.steps.is_background(step) {
                    &mut progress.background
                } else {
                    &mut progress.queue
                };
                queue.push_back(Job::Parts(step, 0..parts));
            }
        }
        if progress.open[step] == 0 && !progress.failed[step] {
            for &dependent in self.dependents.of(step) {
                progress.open[dependent] -= 1;
                if progress.open[dependent] == 0 {
                    match follower.take_if(|_| self.steps.is_quick(dependent)) {
                        Some(follower) => *follower = Some(dependent),
                        None => progress.queue.push_back(Job::Begin(dependent)),
                    }
                }
            }
        }
    }
}

impl Progress {
    fn is_worth_another_core(&self) -> bool {
        /// Fewer quick steps are done before a thread has woken.
        const BACKLOG: usize = 128;
        self.queue.len() >= BACKLOG && self.workers - self.idle < cores::count()
    }

    fn take(&mut self) -> Option<(StepId, Option<usize>)> {
        let is_background =
            self.queue.is_empty() || (self.is_backgrounds_turn && !self.background.is_empty());
        self.is_backgrounds_turn = !is_background;
        let queue = if is_background { &mut self.background } else { &mut self.queue };
        match queue.pop_front()? {
            Job::Begin(step) => Some((step, None)),
            Job::Parts(step, mut parts) => {
                let part = parts.next();
                if !parts.is_empty() {
                    queue.push_front(Job::Parts(step, parts));
                }
                Some((step, part))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Step 0 has three parts, step 1 fails and step 2 panics.
    #[derive(Default)]
    struct Recorder(Mutex<Vec<String>>);

    impl Steps for Recorder {
        fn begin(&self, step: StepId) -> Reported<usize> {
            self.0.lock().push(step.index().to_string());
            assert_ne!(step, 2);
            if step == 1 { Err(Failed) } else { Ok(if step == 0 { 3 } else { 0 }) }
        }
        fn part(&self, _: StepId, _: usize) -> Reported {
            self.0.lock().push("part".into());
            Ok(())
        }
        fn crashed(&self) {
            self.0.lock().push("crash".into());
        }
    }

    /// Each step has three parts, and step 0 is in the background.
    #[derive(Default)]
    struct Turns(Mutex<Vec<usize>>);

    impl Steps for Turns {
        fn begin(&self, _: StepId) -> Reported<usize> {
            Ok(3)
        }
        fn part(&self, step: StepId, _: usize) -> Reported {
            self.0.lock().push(step.index());
            Ok(())
        }
        fn is_background(&self, step: StepId) -> bool {
            step == 0
        }
    }

    #[test]
    fn background_parts_take_turns_with_the_others() {
        let turns = Turns::default();
        run(&Dag::with_steps(2), 1, &turns);
        assert_eq!(turns.0.into_inner(), [0, 0, 1, 0, 1, 1]);
    }

    #[test]
    fn dependents_wait_for_all_parts_and_skip_after_a_failure() {
        let mut dag = Dag::with_steps(5);
        [(1, 0), (2, 0), (3, 1), (4, 2)]
            .into_iter()
            .for_each(|(step, dependency)| dag.wait(StepId::new(step), StepId::new(dependency)));
        let recorder = Recorder::default();
        run(&dag, 4, &recorder);
        let mut log = recorder.0.into_inner();
        log[4..].sort();
        assert_eq!(log, ["0", "part", "part", "part", "1", "2", "crash"]);
    }
}
