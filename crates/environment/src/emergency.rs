//! What is done at a second interrupt, before the process ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// Acts such as saving a state or ending a child process. Clones share them.
#[derive(Clone, Default)]
pub struct EmergencyStops(Arc<Mutex<Acts>>);

#[derive(Default)]
struct Acts {
    added: u64,
    pending: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
}

/// Its act is withdrawn when it is dropped.
#[must_use]
pub struct EmergencyStop {
    stops: EmergencyStops,
    id: u64,
}

impl EmergencyStops {
    pub fn add(&self, act: impl FnOnce() + Send + 'static) -> EmergencyStop {
        let mut acts = self.0.lock();
        acts.added += 1;
        let id = acts.added;
        acts.pending.insert(id, Box::new(act));
        EmergencyStop { stops: self.clone(), id }
    }

    /// Does every act, the oldest first. The process must end next: other threads stop for good where they
    /// would drop an [`EmergencyStop`], so that none carries on past what was saved.
    pub fn pull(&self) {
        let mut acts = self.0.lock();
        std::mem::take(&mut acts.pending).into_values().for_each(|act| act());
        std::mem::forget(acts);
    }
}

impl Drop for EmergencyStop {
    fn drop(&mut self) {
        self.stops.0.lock().pending.remove(&self.id);
    }
}
