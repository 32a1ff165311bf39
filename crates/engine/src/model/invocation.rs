//! One planned run of an action.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsActionInstance, AbsResourceInstance, DeposedKey, ProviderInstance};
pub use terrane_config::{ActionEvent, ActionFailure};
use terrane_value::Value;

use super::{Action, ResourceChange};

#[derive(Clone, Debug, Default)]
pub struct Invocations {
    /// By caller and event, and then in the order in which they run.
    pub all: Vec<Invocation>,
    /// `-invoke`
    pub requested: Option<AbsActionInstance>,
    /// Whether the configuration has any `action` block.
    pub are_possible: bool,
}

#[derive(Clone, Debug)]
pub struct Invocation {
    pub address: AbsActionInstance,
    pub provider: ProviderInstance,
    /// With marks, and with nulls for the write-only arguments.
    pub config: Value,
    /// Whether `config` is all that the provider gets. If not, the apply evaluates it again.
    pub is_settled: bool,
    /// The instance that triggers it. With `-invoke`, the one that the action reads as `caller`, if it does.
    pub caller: Option<AbsResourceInstance>,
    /// `None` with `-invoke`.
    pub trigger: Option<Trigger>,
}

/// The entry of an `action_trigger` block that causes an invocation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trigger {
    pub event: ActionEvent,
    /// Present if the object that is destroyed was deposed by an earlier apply.
    pub deposed: Option<DeposedKey>,
    /// Among the resource's `action_trigger` blocks.
    pub block: usize,
    /// In that block's `actions`.
    pub position: usize,
    pub on_failure: ActionFailure,
}

/// How far an invocation has come.
#[derive(Clone, Copy, Debug)]
pub enum ActionProgress<'a> {
    Started,
    /// Already suppressed if the action's arguments hold a secret.
    Said(&'a str),
    Completed,
    Failed(&'a str),
}

/// The caller, its deposed key and the event.
type Occasion<'a> = (Option<&'a AbsResourceInstance>, Option<DeposedKey>, Option<ActionEvent>);

impl Invocation {
    pub fn event(&self) -> Option<ActionEvent> {
        self.trigger.map(|trigger| trigger.event)
    }

    pub(crate) fn occasion(&self) -> Occasion<'_> {
        (self.caller.as_ref(), self.trigger.and_then(|it| it.deposed), self.event())
    }
}

impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.caller, self.event()) {
            (Some(caller), Some(event)) => write!(f, "{} ({} of {caller})", self.address, event.keyword()),
            (Some(caller), None) => write!(f, "{} (for {caller})", self.address),
            (None, _) => self.address.fmt(f),
        }
    }
}

impl Invocations {
    /// The positions of those that one event of a change triggers.
    pub(crate) fn at(&self, change: &ResourceChange, event: ActionEvent) -> Range<usize> {
        let occasion = (Some(&change.address), change.deposed, Some(event));
        let start = self.all.partition_point(|it| it.occasion() < occasion);
        start..start + self.all[start..].partition_point(|it| it.occasion() == occasion)
    }
}

impl ResourceChange {
    /// An import, a move and a forget are no events.
    pub(crate) fn causes(&self, event: ActionEvent) -> bool {
        match event {
            ActionEvent::BeforeDestroy | ActionEvent::AfterDestroy => self.destroys(),
            ActionEvent::BeforeCreate | ActionEvent::AfterCreate => self.action.creates(),
            ActionEvent::BeforeUpdate | ActionEvent::AfterUpdate => self.action == Action::Update,
        }
    }
}
