//! Ephemeral resources: opened when their node is reached, renewed meanwhile, and closed when the walk ends.

use std::time::{Duration, SystemTime};

use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_addr::AbsResourceInstance;
use terrane_provider::Lease;
use terrane_value::{Marks, Value};

use super::{Connection, Subject, Walk};
use crate::Operation;
use crate::graph::ResourceNode;
use crate::schedule::Reported;

/// Providers that ask for ever sooner renewals must not keep a thread spinning.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub(super) struct Leases<'a> {
    book: Mutex<Book<'a>>,
    changed: Condvar,
}

#[derive(Default)]
struct Book<'a> {
    /// In the order of opening, so each comes after those it depends on.
    open: Vec<Opened<'a>>,
    is_walking: bool,
}

#[derive(Clone)]
struct Opened<'a> {
    address: AbsResourceInstance,
    resource: Option<&'a ResourceNode<'a>>,
    connection: Connection,
    lease: Lease,
    value: Value,
}

impl Walk<'_> {
    pub fn open_ephemeral(&self, subject: &Subject<'_>, config: &Value) -> Reported<Value> {
        let (plain, marks) = config.unmark_deep_with_paths();
        let open = || {
            let opened =
                subject.answer(subject.provider().open_ephemeral(subject.type_name(), &plain), config)?;
            let value = subject.schema.block.mark_sensitive(&opened.value.mark_paths(&marks));
            let value = value.with_marks(Marks::EPHEMERAL);
            let node = self.graph.find_resource(&subject.address.config());
            self.leases.book.lock().open.push(Opened {
                address: subject.address.clone(),
                resource: node.and_then(|node| self.graph.resource(node)),
                connection: subject.connection.clone(),
                lease: opened.lease,
                value: value.clone(),
            });
            self.leases.changed.notify_all();
            subject.require_conformance(&opened.value, "Provider produced invalid object")?;
            if opened.value.is_null() || !opened.value.is_wholly_known() {
                return Err(subject.broken_contract(
                    "Provider produced invalid object",
                    "gave no complete value",
                    &[],
                ));
            }
            Ok(value)
        };
        subject.observed(Operation::Open, &subject.null(), open, |_| subject.null())
    }

    pub(super) fn with_renewals(&self, work: impl FnOnce()) {
        self.leases.book.lock().is_walking = true;
        std::thread::scope(|scope| {
            scope.spawn(|| self.renew_until_done());
            work();
            self.leases.book.lock().is_walking = false;
            self.leases.changed.notify_all();
        });
    }

    fn renew_until_done(&self) {
        let mut book = self.leases.book.lock();
        while book.is_walking {
            let due =
                book.open.iter().enumerate().filter_map(|(at, it)| Some((it.lease.renew_at?, at))).min();
            let Some((time, position)) = due else {
                self.leases.changed.wait(&mut book);
                continue;
            };
            let pause = time.duration_since(SystemTime::now()).unwrap_or_default().max(SHORTEST_PAUSE);
            if self.leases.changed.wait_for(&mut book, pause).timed_out() {
                let opened = book.open[position].clone();
                let renewed = MutexGuard::unlocked(&mut book, || {
                    self.tend(&opened, Operation::Renew, |it| {
                        it.provider().renew_ephemeral(it.type_name(), &opened.lease.private)
                    })
                });
                book.open[position].lease = renewed.unwrap_or(Lease { renew_at: None, ..opened.lease });
            }
        }
    }

    pub(super) fn close_ephemerals(&self) {
        let open = std::mem::take(&mut self.leases.book.lock().open);
        for opened in open.iter().rev() {
            // A failure is reported, and the others must still be closed.
            let _ = self.tend(opened, Operation::Close, |it| {
                it.provider().close_ephemeral(it.type_name(), &opened.lease.private)
            });
        }
    }

    fn tend<T>(
        &self,
        opened: &Opened<'_>,
        operation: Operation,
        call: impl FnOnce(&Subject<'_>) -> terrane_provider::Response<T>,
    ) -> Reported<T> {
        let subject = self.subject(opened.address.clone(), opened.resource, &opened.connection)?;
        let null = subject.null();
        subject.observed(operation, &null, || subject.answer(call(&subject), &opened.value), |_| null.clone())
    }
}
