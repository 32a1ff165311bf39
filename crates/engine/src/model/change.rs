//! One planned change.

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsResourceInstance, DeposedKey, ProviderInstance};
use terrane_value::{Marks, Path, Value};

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

/// Why an object is replaced, deleted, forgotten or read late. Every view matches it exhaustively.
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
    /// Its block has `destroy = false`.
    ForgetBecauseConfigured,
    /// Its block had that when it was last applied.
    ForgetBecauseMarked,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

impl Reason {
    /// Whether it is `destroy = false` that keeps the object from being deleted.
    pub fn is_retention(self) -> bool {
        matches!(self, Reason::ForgetBecauseConfigured | Reason::ForgetBecauseMarked)
    }
}

/// What names the remote object that a change adopts.
#[derive(Clone, Debug, PartialEq)]
pub enum Importing {
    Id(String),
    Identity(Value),
}

impl Importing {
    /// The id or the identity, marked sensitive if it holds a sensitive string of `object`. Some objects, such
    /// as a `random_password`, are imported by the secret itself.
    pub fn shown(&self, object: &Value) -> Value {
        match self {
            Importing::Id(id) if gives_away(id, object, false) => {
                Value::string(id.as_str()).with_marks(Marks::SENSITIVE)
            }
            Importing::Id(id) => Value::string(id.as_str()),
            Importing::Identity(identity) => identity.clone(),
        }
    }
}

fn gives_away(id: &str, value: &Value, is_secret: bool) -> bool {
    /// Anything shorter is part of many ids by chance.
    const SHORTEST_PART: usize = 4;
    let is_secret = is_secret || value.is_sensitive();
    match value.as_str() {
        Some(text) => is_secret && (id == text || (text.len() >= SHORTEST_PART && id.contains(text))),
        None => value.children().iter().any(|child| gives_away(id, child, is_secret)),
    }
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
    /// A replacement that creates first leaves the old object deposed, because something that waits still uses it.
    pub keeps_old_object: bool,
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
            keeps_old_object: false,
        }
    }

    /// Whether this plan destroys an object.
    pub fn destroys(&self) -> bool {
        self.action.destroys() && !self.keeps_old_object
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
