//! Finding out what a stored object is like now.

use std::sync::Arc;

use terrane_addr::AbsResourceInstance;
use terrane_provider::RemoteObject;
use terrane_state::Object;

use super::inventory::{Group, StoredObject};
use super::planning::Planning;
use crate::schedule::{Failed, Reported};
use crate::stored::Live;
use crate::walk::{Place, Subject};
use crate::{Action, ResourceChange};

impl Planning<'_> {
    pub(super) fn read_early(&self, group: &Group, stored: &StoredObject) -> Reported {
        if self.policy.reads_only_changed {
            return Ok(());
        }
        let resource = group.node.and_then(|node| self.walk.graph.resource(node)).ok_or(Failed)?;
        let connection = self.walk.bound_connection(resource.binding, &Place::root())?;
        // An object that another provider configuration made may be a leftover, which only that one may read.
        if stored.provider.same_as(&connection.address) {
            let subject = self.walk.subject(stored.address.clone(), Some(resource), connection)?;
            // A failure is kept for the step that plans this instance, so that the others still are planned.
            let _ = self.load(stored, &Subject { deposed: stored.deposed, ..subject });
        }
        Ok(())
    }

    /// The object, upgraded and refreshed. `None` if it is gone.
    pub(super) fn load<'s>(
        &self,
        stored: &'s StoredObject,
        subject: &Subject<'_>,
    ) -> Reported<Option<&'s Live>> {
        let loaded = stored.loaded.get_or_init(|| {
            let earlier = self.recall(stored, subject)?;
            let now = if !self.policy.refreshes {
                Some(earlier)
            } else {
                let now = subject.refresh(&earlier)?;
                self.note_drift(subject, &earlier, now.as_ref());
                now
            };
            let live = now.map(|remote| subject.revise(&stored.object, remote)).transpose()?;
            if live.is_none() {
                self.draft.update(subject.update(None));
            }
            Ok(live)
        });
        loaded.as_ref().map(Option::as_ref).map_err(|_| Failed)
    }

    fn recall(&self, stored: &StoredObject, subject: &Subject<'_>) -> Reported<RemoteObject> {
        let provider = &stored.provider.config.provider;
        let is_foreign = |from: &&AbsResourceInstance| {
            from.resource.type_name != stored.address.resource.type_name
                || !(provider.is_legacy() || provider.same_as(&subject.connection.address.config.provider))
        };
        match self.moved_from(&stored.address).filter(is_foreign) {
            Some(from) => subject.convert(&stored.object, from, provider),
            None => subject.upgrade(&stored.object),
        }
    }

    fn note_drift(&self, subject: &Subject<'_>, earlier: &RemoteObject, now: Option<&RemoteObject>) {
        let moved_from = self.moved_from(&subject.address);
        let action = match now {
            _ if subject.deposed.is_some() && !self.policy.notes_deposed_drift => return,
            None => Action::Delete,
            Some(now) if now.value.unmark_deep().0 != earlier.value.unmark_deep().0 => Action::Update,
            Some(_) if moved_from.is_some() && self.policy.notes_moves => Action::NoOp,
            Some(_) => return,
        };
        let after = now.map_or_else(|| subject.null(), |now| now.value.clone());
        let provider = subject.connection.address.clone();
        let change =
            ResourceChange::new(subject.address.clone(), provider, action, earlier.value.clone(), after);
        self.draft.drift(ResourceChange { moved_from: moved_from.cloned(), ..change });
    }

    /// Puts `object` into the state that the apply starts from.
    pub(super) fn keep(&self, subject: &Subject<'_>, stored: Option<&StoredObject>, object: Arc<Object>) {
        let is_there = |stored: &StoredObject| {
            Arc::ptr_eq(&stored.object, &object) && stored.provider.same_as(&subject.connection.address)
        };
        if !stored.is_some_and(is_there) {
            self.draft.update(subject.update(Some(object)));
        }
    }
}
