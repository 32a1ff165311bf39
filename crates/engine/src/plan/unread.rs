//! `-minimal-refresh`: an instance is first planned from its stored object, and is read only if that would change it.

use terrane_provider::RemoteObject;
use terrane_value::{Kind, Value};

use super::inventory::StoredObject;
use super::planning::Planning;
use crate::decide::Decision;
use crate::schedule::Reported;
use crate::stored::Live;
use crate::walk::{Report, Subject};
use crate::{Action, decode_object};

impl Planning<'_> {
    /// The stored object, if it can be planned from as it is. One that another schema or another provider
    /// configuration wrote has to be upgraded, and only a read can then fill in what it lacks.
    pub(super) fn as_stored(&self, stored: &StoredObject, subject: &Subject<'_>) -> Option<Live> {
        let object = &stored.object;
        let type_name = &stored.address.resource.type_name;
        let is_current = object.schema_version == subject.schema.version
            && stored.provider.same_as(&subject.connection.address)
            && self.moved_from(&stored.address).is_none_or(|from| from.resource.type_name == *type_name);
        let value = is_current.then(|| decode_object(object, &subject.schema.block))?.ok()?;
        let report = Report::default();
        let quiet = Subject { report: &report, ..subject.clone() };
        let remote = RemoteObject {
            value,
            private: object.private.clone(),
            identity: quiet.identity_of(object).ok()?,
        };
        quiet.revise(object, remote).ok().filter(|live| live.object.attributes == object.attributes)
    }

    /// What `decide` gives, if that is to do nothing. Any other outcome may be due to stale values, errors too, so
    /// nothing of it is reported.
    pub(super) fn unless_changed(
        &self,
        subject: &Subject<'_>,
        decide: impl FnOnce(&Subject<'_>) -> Reported<Decision>,
    ) -> Option<Decision> {
        let report = Report::default();
        let decision = decide(&Subject { report: &report, ..subject.clone() }).ok();
        let no_op = decision.filter(|it| it.action == Action::NoOp)?;
        subject.report.add_all(report.take()).ok()?;
        self.draft.note_unread();
        Some(no_op)
    }
}

/// Whether each value that `config` sets is in the stored object already. The provider has then accepted them before,
/// and need not validate them again unless something is to change.
pub(super) fn holds_all_of(stored: &Value, config: &Value) -> bool {
    match (stored.kind(), config.kind()) {
        (_, Kind::Null(_)) => true,
        (Kind::Object(_), Kind::Object(set)) | (Kind::Map(_), Kind::Map(set)) => {
            set.iter().all(|(name, value)| stored.get(name).is_some_and(|held| holds_all_of(held, value)))
        }
        (Kind::List(held), Kind::List(set)) | (Kind::Set(held), Kind::Set(set)) => {
            held.len() == set.len()
                && held.iter().zip(set.iter()).all(|(held, value)| holds_all_of(held, value))
        }
        _ => stored.known_equals(config) == Some(true),
    }
}
