//! One planned change.

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsResourceInstance, DeposedKey, ProviderInstance};
use terrane_value::{Path, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    NoOp,
    Create,
    /// A data source that is read during the apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    /// A replacement that leaves the old object where it is.
    ForgetThenCreate,
    Delete,
    /// Leaves the state without being destroyed.
    Forget,
    /// An ephemeral resource. It changes nothing, and its values are null here.
    Open,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate)
    }

    /// Whether there is anything to show or to approve.
    pub fn is_change(self) -> bool {
        !matches!(self, Action::NoOp | Action::Open)
    }

    pub fn destroys(self) -> bool {
        matches!(self, Action::Delete | Action::DeleteThenCreate | Action::CreateThenDelete)
    }

    pub fn forgets(self) -> bool {
        matches!(self, Action::Forget | Action::ForgetThenCreate)
    }

    pub fn creates(self) -> bool {
        self == Action::Create || self.is_replace()
    }
}

/// Why an object is replaced, deleted or read late. Every view matches it exhaustively.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceByRequest,
    ReplaceByTriggers,
    ReplaceBecauseCannotUpdate,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseEnabledFalse,
    DeleteBecauseNoModule,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

/// What names the remote object that a change adopts.
#[derive(Clone, Debug, PartialEq)]
pub enum Importing {
    Id(String),
    Identity(Value),
}

/// The change of one object. `before` and `after` are null where there is no object, and carry
/// sensitivity as marks. Views still add what the schema declares sensitive.
#[derive(Clone, Debug)]
pub struct ResourceChange {
    pub address: AbsResourceInstance,
    /// Where the object was before a move; `None` if it did not move.
    pub moved_from: Option<AbsResourceInstance>,
    pub deposed: Option<DeposedKey>,
    pub provider: ProviderInstance,
    pub action: Action,
    pub reason: Option<Reason>,
    pub before: Value,
    pub after: Value,
    /// The changed attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    pub importing: Option<Importing>,
    /// The `resource` block written for `-generate-config-out`.
    pub generated_config: Option<String>,
    /// The provider's own bytes, handed back to it at apply.
    pub private: Vec<u8>,
    pub before_identity: Option<Value>,
    pub after_identity: Option<Value>,
}

impl ResourceChange {
    pub fn new(
        address: AbsResourceInstance,
        provider: ProviderInstance,
        action: Action,
        before: Value,
        after: Value,
    ) -> Self {
        ResourceChange {
            address,
            moved_from: None,
            deposed: None,
            provider,
            action,
            reason: None,
            before,
            after,
            replace_paths: Vec::new(),
            importing: None,
            generated_config: None,
            private: Vec::new(),
            before_identity: None,
            after_identity: None,
        }
    }
}

/// The change of a root module output. Its values are unmarked.
#[derive(Clone, Debug)]
pub struct OutputChange {
    pub action: Action,
    pub before: Value,
    pub after: Value,
    /// Whether it is sensitive before or after.
    pub sensitive: bool,
}
