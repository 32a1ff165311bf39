//! `action` blocks, and the `action_trigger` blocks by which resources invoke them.

use serde::{Deserialize, Serialize};
use terrane_addr::{self as addr, InstanceKey};
use terrane_diag::Span;
use terrane_syntax::{Body, Expr};

use super::{ProviderRef, Repetition};

#[derive(Clone, Debug)]
pub struct ActionBlock {
    pub address: addr::Action,
    /// The body of its `config` block, or an empty one.
    pub config: Body,
    pub repetition: Repetition,
    pub provider: addr::Provider,
    /// The `provider` argument, or else the default configuration that the type implies.
    pub provider_ref: ProviderRef,
    pub type_span: Span,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ActionTrigger {
    pub events: Vec<ActionEvent>,
    pub condition: Option<Expr>,
    /// In the order in which they run.
    pub actions: Vec<ActionRef>,
    pub on_failure: ActionFailure,
    pub span: Span,
}

/// An entry of a trigger's `actions`.
#[derive(Clone, Debug)]
pub struct ActionRef {
    pub action: addr::Action,
    pub key: ActionKey,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ActionKey {
    Constant(InstanceKey),
    /// From `count.index` or `each.key` of the resource.
    Computed(Expr),
}

/// In the order in which an ordinary replacement meets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionEvent {
    BeforeDestroy,
    AfterDestroy,
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
}

/// What a failed action does to the apply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionFailure {
    #[default]
    Halt,
    Continue,
    Taint,
}

impl ActionEvent {
    pub const ALL: [ActionEvent; 6] = [
        ActionEvent::BeforeDestroy,
        ActionEvent::AfterDestroy,
        ActionEvent::BeforeCreate,
        ActionEvent::AfterCreate,
        ActionEvent::BeforeUpdate,
        ActionEvent::AfterUpdate,
    ];

    pub fn keyword(self) -> &'static str {
        match self {
            ActionEvent::BeforeDestroy => "before_destroy",
            ActionEvent::AfterDestroy => "after_destroy",
            ActionEvent::BeforeCreate => "before_create",
            ActionEvent::AfterCreate => "after_create",
            ActionEvent::BeforeUpdate => "before_update",
            ActionEvent::AfterUpdate => "after_update",
        }
    }

    pub fn is_destroy(self) -> bool {
        matches!(self, ActionEvent::BeforeDestroy | ActionEvent::AfterDestroy)
    }
}

impl ActionTrigger {
    pub fn is_for_destroy(&self) -> bool {
        self.events.iter().any(|event| event.is_destroy())
    }

    pub fn reads_each_value(&self) -> bool {
        let mut references = self.condition.iter().flat_map(Expr::free_traversals);
        references.any(|it| &*it.root == "each" && it.attr(0).is_some_and(|name| &**name == "value"))
    }
}
