//! What a root knows of the others in a run over several.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use terrane_addr::AbsResourceInstance;
use terrane_config::Config;
use terrane_provider::Factories;

use super::{Plan, Provisioners};
use crate::Forecast;

pub trait Neighbours: Sync {
    /// The one limit on the operations of all roots.
    fn turns(&self) -> &Turns;

    /// What the plan of another root makes of the outputs that a `terraform_remote_state` has just read.
    fn forecast(&self, source: &AbsResourceInstance) -> Option<Arc<Forecast>>;
}

/// One root's part of a plan, with what a view needs.
#[derive(Clone, Copy)]
pub struct RootPlan<'a> {
    pub directory: &'a str,
    /// The directories of the roots whose outputs it reads.
    pub depends_on: &'a [String],
    pub plan: &'a Plan,
    pub config: &'a Config,
    pub providers: &'a Factories,
    pub provisioners: &'a dyn Provisioners,
}

/// A counting semaphore.
pub struct Turns {
    free: Mutex<usize>,
    returned: Condvar,
}

struct Turn<'a>(&'a Turns);

impl Turns {
    pub fn new(count: usize) -> Turns {
        Turns { free: Mutex::new(count), returned: Condvar::new() }
    }

    pub(crate) fn take<R>(&self, work: impl FnOnce() -> R) -> R {
        let mut free = self.free.lock();
        self.returned.wait_while(&mut free, |free| *free == 0);
        *free -= 1;
        drop(free);
        let _turn = Turn(self);
        work()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.0.free.lock() += 1;
        self.0.returned.notify_one();
    }
}
