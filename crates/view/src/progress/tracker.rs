//! What is running and what is done, with a clock thread that lets a view report on it.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_engine::{ActionProgress, Event, Operation, Summary};
use terrane_value::{Str, Value};

const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

/// The attribute by which people know an object, and its value.
pub(crate) type Label = Option<(&'static str, Str)>;

pub(crate) fn label(value: &Value) -> Label {
    let text = |value: &Value| value.as_shared_str().filter(|_| !value.is_marked()).cloned();
    if value.is_marked() {
        return None;
    }
    let by_attribute = || ["id", "name"].into_iter().find_map(|key| Some((key, text(value.get(key)?)?)));
    text(value).map(|id| ("id", id)).or_else(by_attribute).filter(|(_, text)| !text.is_empty())
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Task {
    pub root: Option<String>,
    pub address: AbsResourceInstance,
    pub deposed: Option<DeposedKey>,
    pub operation: Operation,
}

pub(crate) struct Running {
    pub label: Label,
    pub since: Instant,
    reminders: u32,
}

#[derive(Default)]
pub(crate) struct Tracker {
    pub running: FxHashMap<Task, Running>,
    /// What has succeeded, in all applies so far.
    pub tally: Summary,
    pub done: usize,
    /// Known once an apply has started.
    pub total: Option<usize>,
}

impl Tracker {
    pub fn record(&mut self, root: Option<&str>, event: &Event<'_>, now: Instant) {
        match *event {
            Event::ApplyStarted { total } => (self.total, self.done) = (Some(total), 0),
            Event::Started { address, deposed, operation, value } => {
                let running = Running { label: label(value), since: now, reminders: 0 };
                self.running.insert(
                    Task { root: root.map(str::to_owned), address: address.clone(), deposed, operation },
                    running,
                );
            }
            Event::Finished { address, deposed, operation, failed, .. } => {
                self.running.remove(&Task {
                    root: root.map(str::to_owned),
                    address: address.clone(),
                    deposed,
                    operation,
                });
                // A plan fetches what is to be imported, too.
                let is_fetch = operation == Operation::Import && self.total.is_none();
                self.count(operation, !failed && address.resource.is_managed() && !is_fetch);
            }
            Event::Action { progress: ActionProgress::Completed, .. } => self.tally.invoke += 1,
            _ => {}
        }
    }

    /// What follows is planning again.
    pub fn end_apply(&mut self) {
        (self.total, self.done) = (None, 0);
    }

    fn count(&mut self, operation: Operation, succeeded: bool) {
        use Operation::{Close, Create, Delete, Forget, Import, Open, Read, Refresh, Renew, Update};
        self.done +=
            usize::from(self.total.is_none() || matches!(operation, Read | Create | Update | Delete));
        let counter = match operation {
            Create => &mut self.tally.add,
            Update => &mut self.tally.change,
            Delete => &mut self.tally.destroy,
            Import => &mut self.tally.import,
            Forget => &mut self.tally.forget,
            Refresh | Read | Open | Renew | Close => return,
        };
        *counter += usize::from(succeeded);
    }

    /// The tasks that have run for another interval, with their labels and how long they have run.
    pub fn overdue(&mut self, now: Instant) -> Vec<(Task, Label, Duration)> {
        let mut overdue = Vec::new();
        for (task, running) in &mut self.running {
            let elapsed = now.saturating_duration_since(running.since);
            if elapsed >= REMINDER_INTERVAL * (running.reminders + 1) {
                running.reminders = elapsed.div_duration_f32(REMINDER_INTERVAL) as u32;
                overdue.push((task.clone(), running.label.clone(), REMINDER_INTERVAL * running.reminders));
            }
        }
        overdue.sort_by(|a, b| a.0.address.cmp(&b.0.address));
        overdue
    }
}

/// Calls a function at intervals until it is dropped.
pub(crate) struct Clock(Option<(Sender<()>, JoinHandle<()>)>);

impl Clock {
    pub fn start(interval: Duration, tick: impl Fn() + Send + 'static) -> Clock {
        let (stop, stopped) = mpsc::channel();
        let run = move || {
            while stopped.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        };
        // Without the thread there are no reminders, which is no reason to fail a run.
        Clock(
            std::thread::Builder::new().name("progress".into()).spawn(run).ok().map(|thread| (stop, thread)),
        )
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
