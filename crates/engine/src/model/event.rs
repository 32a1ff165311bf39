//! Progress, as it happens.

use std::time::Duration;

use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_value::Value;

use super::{ActionProgress, Invocation};

/// Something done to one object. A replacement is a `Delete` and a `Create`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Refresh,
    Read,
    Import,
    Create,
    Update,
    Delete,
    Forget,
    Open,
    Renew,
    Close,
}

/// Values carry marks, those of the schema included, so that an observer can show an `id` safely.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// An apply begins, with this many operations of the kinds `Read`, `Create`, `Update` and `Delete`.
    ApplyStarted {
        total: usize,
    },
    /// `value` is the object before, null if there is none; for `Import` it is the id or the identity.
    Started {
        address: &'a AbsResourceInstance,
        deposed: Option<DeposedKey>,
        operation: Operation,
        value: &'a Value,
    },
    /// `value` is the object after. Provisioners run between `Started` and this.
    Finished {
        address: &'a AbsResourceInstance,
        deposed: Option<DeposedKey>,
        operation: Operation,
        value: &'a Value,
        elapsed: Duration,
        failed: bool,
    },
    /// A planned update has turned out to change nothing, now that all its values are known.
    UpdateUnneeded {
        address: &'a AbsResourceInstance,
    },
    /// A precondition or a postcondition has failed. As in the reference, its error names no instance.
    ConditionFailed {
        address: &'a AbsResourceInstance,
    },
    /// An ephemeral resource cannot be opened until the apply.
    OpenDeferred {
        address: &'a AbsResourceInstance,
    },
    Action {
        invocation: &'a Invocation,
        progress: ActionProgress<'a>,
    },
    ProvisionerStarted {
        address: &'a AbsResourceInstance,
        kind: &'a str,
    },
    /// One line, already suppressed if the provisioner's arguments are sensitive or ephemeral.
    ProvisionerOutput {
        address: &'a AbsResourceInstance,
        kind: &'a str,
        line: &'a str,
    },
    ProvisionerFinished {
        address: &'a AbsResourceInstance,
        kind: &'a str,
        failed: bool,
    },
}

/// Called from many threads.
pub trait Observer: Sync {
    fn observe(&self, event: Event<'_>);

    /// The same in a run over several roots, with the directory of the event's.
    fn observe_in(&self, _root: &str, event: Event<'_>) {
        self.observe(event);
    }
}

/// Shows nothing.
pub struct Silent;

impl Observer for Silent {
    fn observe(&self, _: Event<'_>) {}
}
