//! Updates that remember what they replaced and why, so that they can be laid over another state.

use serde::{Deserialize, Serialize};
use terrane_state::{Object, State, UnknownFields, Update};

use super::ObjectKey;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    pub update: Update,
    /// The digest of the object that was there.
    pub(super) before: Option<String>,
    /// Its id, if the change removes or replaces it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) removed_id: Option<String>,
    #[serde(default)]
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// No real object changed: a refresh, a move, an import, the end of a provisioner.
    #[default]
    Bookkeeping,
    /// A command such as `state rm`, which means exactly what it says.
    Edit,
    /// A provider made the object.
    Created,
    /// A provider updated or deleted it.
    Changed,
    /// An earlier run created it, and this one took it from that run's journal.
    Recovered,
    /// Another run has changed it since, and this is what that run stored.
    Superseded,
    /// The same, but which of the two came later is not certain, so the user is told.
    Doubted,
}

impl Cause {
    pub fn is_creation(self) -> bool {
        matches!(self, Cause::Created | Cause::Recovered)
    }

    pub fn is_another_runs(self) -> bool {
        matches!(self, Cause::Superseded | Cause::Doubted)
    }
}

impl Change {
    /// `update`, as it changes `state`.
    pub fn to(state: &State, update: Update, cause: Cause) -> Change {
        let Update::Object { addr, deposed, object, .. } = &update else {
            return Change { update, before: None, removed_id: None, cause };
        };
        let earlier = state.object(addr, *deposed);
        let removed_id = earlier.filter(|_| object.is_none() || cause.is_creation()).and_then(|it| it.id());
        Change { before: earlier.map(|it| digest(it)), removed_id, update, cause }
    }

    pub fn key(&self) -> Option<ObjectKey> {
        match &self.update {
            Update::Object { addr, deposed, .. } => Some((addr.clone(), *deposed)),
            Update::Output { .. } => None,
        }
    }

    /// What it leaves at its key.
    pub fn object(&self) -> Option<&Object> {
        match &self.update {
            Update::Object { object, .. } => object.as_deref(),
            Update::Output { .. } => None,
        }
    }

    /// The built-in provider has no real objects, and never repeats an id.
    pub fn is_built_in(&self) -> bool {
        matches!(&self.update, Update::Object { provider, .. } if provider.config.provider.is_builtin())
    }

    /// Whether it gives an object to an address, by creating, importing or moving.
    pub fn is_arrival(&self) -> bool {
        self.object().is_some() && (self.before.is_none() || self.cause.is_creation())
    }
}

/// Leaves out what another engine drops when it merely writes the state again.
pub(super) fn digest(object: &Object) -> String {
    digest_with_identity(&Object { identity: None, ..object.clone() })
}

/// What version 1 of the journal recorded.
pub(super) fn digest_with_identity(object: &Object) -> String {
    let known = Object { skip_destroy: false, unknown_fields: UnknownFields::new(), ..object.clone() };
    crate::digest(&serde_json::to_vec(&known).unwrap_or_default())
}

pub(super) fn name((address, deposed): &ObjectKey) -> String {
    deposed.map_or_else(|| address.to_string(), |key| format!("{address} (deposed object {key})"))
}

/// A result, with what a user needs in order to find its object again.
pub(crate) fn describe(key: &ObjectKey, result: Option<&Object>) -> String {
    match result.map(Object::public_id) {
        None => format!("{} (destroyed)", name(key)),
        Some(None) => name(key),
        Some(Some(id)) => format!("{} (id {id:?})", name(key)),
    }
}
