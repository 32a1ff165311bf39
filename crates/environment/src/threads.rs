//! Threads whose stacks are deep enough to parse and evaluate.
//!
//! One that has done its job waits for the next: a short plan has seven, and a new stack and heap for each would
//! be a twentieth of its time. Pools such as `rayon` have a fixed size, which jobs that wait for services would exhaust.

use std::io;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, mpsc};

use parking_lot::{Condvar, Mutex};

use crate::{cores, memory};

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

struct Job {
    work: Work<'static>,
    tally: Arc<Tally>,
}

/// Of the jobs of one scope.
#[derive(Default)]
struct Tally {
    counts: Mutex<Counts>,
    changed: Condvar,
}

#[derive(Default)]
struct Counts {
    running: usize,
    panicked: usize,
}

static IDLE: Mutex<Vec<mpsc::Sender<Job>>> = Mutex::new(Vec::new());

/// Starts jobs that may borrow whatever outlives it.
pub struct Scope<'scope, 'env: 'scope> {
    tally: Arc<Tally>,
    /// Neither lifetime may shrink.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

/// Returns only when all jobs have ended. If one has panicked, so does the caller.
pub fn scope<'env, T>(own: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> T) -> T {
    let scope = Scope { tally: Arc::default(), lifetimes: PhantomData };
    let outcome = catch_unwind(AssertUnwindSafe(|| own(&scope)));
    let mut counts = scope.tally.counts.lock();
    scope.tally.changed.wait_while(&mut counts, |counts| counts.running > 0);
    match outcome {
        Ok(result) if counts.panicked == 0 => result,
        Ok(_) => pass_panic_on(),
        Err(panic) => resume_unwind(panic),
    }
}

impl<'scope> Scope<'scope, '_> {
    pub fn spawn<T: Send + 'scope>(
        &'scope self,
        work: impl FnOnce() -> T + Send + 'scope,
    ) -> io::Result<Task<T>> {
        let (report, result) = mpsc::sync_channel(1);
        let work: Work<'scope> = Box::new(move || drop(report.send(work())));
        // SAFETY: A job is counted as running until its work is done or dropped, and `scope` waits for that.
        let work = unsafe { std::mem::transmute::<Work<'scope>, Work<'static>>(work) };
        start(work, &self.tally).map(|()| Task(result))
    }
}

/// A job under way.
pub struct Task<T>(mpsc::Receiver<T>);

impl<T> Task<T> {
    pub fn finish(self) -> T {
        self.0.recv().unwrap_or_else(|_| pass_panic_on())
    }
}

/// Starts a job that nobody waits for.
pub(crate) fn detach(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    start(Box::new(work), &Arc::default())
}

/// The panic has been reported where it happened.
fn pass_panic_on() -> ! {
    resume_unwind(Box::new("another thread has panicked"))
}

fn start(work: Work<'static>, tally: &Arc<Tally>) -> io::Result<()> {
    let idle = IDLE.lock().pop();
    let thread = idle.map_or_else(new_thread, Ok)?;
    tally.counts.lock().running += 1;
    thread.send(Job { work, tally: tally.clone() }).map_err(|unsent| {
        drop(unsent);
        tally.end(false);
        io::Error::other("the thread has ended")
    })
}

fn new_thread() -> io::Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel();
    let own = sender.clone();
    std::thread::Builder::new().stack_size(memory::stack_bytes()).spawn(move || serve(&jobs, &own))?;
    Ok(sender)
}

fn serve(jobs: &mpsc::Receiver<Job>, own: &mpsc::Sender<Job>) {
    for Job { work, tally } in jobs {
        let has_panicked = catch_unwind(AssertUnwindSafe(work)).is_err();
        // Before the end is told, so that whoever waits for it finds this thread free.
        let stays = wait_for_more(own);
        tally.end(has_panicked);
        if !stays {
            return;
        }
    }
}

fn wait_for_more(own: &mpsc::Sender<Job>) -> bool {
    let mut idle = IDLE.lock();
    let is_wanted = idle.len() < cores::count();
    idle.extend(is_wanted.then(|| own.clone()));
    is_wanted
}

impl Tally {
    fn end(&self, has_panicked: bool) {
        let mut counts = self.counts.lock();
        counts.running -= 1;
        counts.panicked += usize::from(has_panicked);
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn any_number_of_jobs_run_at_once_and_may_start_more() {
        const JOBS: usize = 20;
        let (all_running, done) = (Barrier::new(JOBS), AtomicUsize::new(0));
        for round in 1..=3 {
            scope(|scope| {
                for _ in 0..JOBS {
                    let job = || {
                        all_running.wait();
                        scope.spawn(|| done.fetch_add(1, SeqCst)).unwrap();
                    };
                    scope.spawn(job).unwrap();
                }
            });
            assert_eq!(done.load(SeqCst), round * JOBS);
        }
    }

    #[test]
    fn a_caller_that_panics_still_waits_for_its_jobs() {
        let done = AtomicUsize::new(0);
        let outcome = catch_unwind(|| {
            scope(|scope| {
                let (_held, unwinding) = mpsc::channel::<()>();
                let done = &done;
                let job = move || {
                    assert!(unwinding.recv().is_err());
                    std::thread::sleep(std::time::Duration::from_millis(20));
                    done.fetch_add(1, SeqCst)
                };
                scope.spawn(job).unwrap();
                panic!("on purpose");
            })
        });
        assert!(outcome.is_err());
        assert_eq!(done.into_inner(), 1);
    }

    #[test]
    fn a_panic_of_a_job_reaches_the_caller_whether_or_not_it_asks_for_the_result() {
        let fail = || panic!("on purpose");
        assert!(catch_unwind(|| scope(|scope| scope.spawn(fail).map(Task::finish))).is_err());
        assert!(catch_unwind(|| scope(|scope| scope.spawn(fail).map(drop))).is_err());
        assert_eq!(scope(|scope| scope.spawn(|| 7).unwrap().finish()), 7);
    }
}
