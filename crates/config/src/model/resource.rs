//! `resource`, `data` and `ephemeral` blocks.

use terrane_addr as addr;
use terrane_diag::Span;
use terrane_syntax::{Body, Expr, Traversal};
use terrane_value::Path;

use super::{ActionTrigger, Condition, Name, ProviderRef};

#[derive(Clone, Debug)]
pub struct Resource {
    pub address: addr::Resource,
    /// Without the meta-arguments.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: addr::Provider,
    /// The `provider` argument, or else the default configuration that the type implies (its span is nowhere).
    pub provider_ref: ProviderRef,
    pub depends_on: Vec<Traversal>,
    pub lifecycle: Lifecycle,
    pub connection: Option<Connection>,
    pub provisioners: Vec<Provisioner>,
    /// The `check` block that a scoped data source belongs to.
    pub check: Option<Name>,
    pub type_span: Span,
    pub span: Span,
}

/// How many instances a resource or a module call has.
#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Expr),
    ForEach(Expr),
    Enabled(Expr),
}

impl Repetition {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Repetition::Single => None,
            Repetition::Count(expr) | Repetition::ForEach(expr) | Repetition::Enabled(expr) => Some(expr),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    /// `None` when it is not written.
    pub create_before_destroy: Option<bool>,
    /// `None` when it is not written, or is a constant `false`.
    pub prevent_destroy: Option<Expr>,
    /// `destroy = false`: an object is forgotten where it would be destroyed.
    pub skips_destroy: bool,
    pub ignore_changes: IgnoreChanges,
    /// References to resources, whose only variable keys are `count.index` and `each.key`.
    pub replace_triggered_by: Vec<Expr>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub action_triggers: Vec<ActionTrigger>,
}

#[derive(Clone, Debug)]
pub enum IgnoreChanges {
    All,
    /// Steps are as written: `tags.a` is two attribute steps, even where `tags` is a map.
    Paths(Vec<(Path, Span)>),
}

impl Default for IgnoreChanges {
    fn default() -> Self {
        IgnoreChanges::Paths(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: Name,
    /// Without the meta-arguments.
    pub body: Body,
    /// Its own block, whose arguments replace those of the resource's.
    pub connection: Option<Connection>,
    pub when: When,
    pub on_failure: OnFailure,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Connection {
    pub body: Body,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Create,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Fail,
    Continue,
}
