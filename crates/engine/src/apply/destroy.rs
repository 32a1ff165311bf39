//! Destroying and forgetting.

use std::sync::Arc;

use terrane_config::{Provisioner, When};
use terrane_provider::{ApplyRequest, RemoteObject};
use terrane_state::{Object, Update};

use super::{Applier, Batch, Finished};
use crate::graph::ModuleId;
use crate::order::ChangeId;
use crate::schedule::{Failed, Reported};
use crate::walk::{FIRST_FRAME, Place, Repeat, Subject};
use crate::{Action, ActionEvent, Operation, ResourceChange};

impl<'a> Applier<'a> {
    pub(super) fn destroy<'s>(&'s self, id: ChangeId, batch: &mut Batch<'s>) -> Reported {
        let change = self.plan.change_at(id);
        let graph = self.walk.graph;
        let resource = graph.find_resource(&change.address.config()).and_then(|node| graph.resource(node));
        let connection = self.walk.stored_connection(&change.provider, &change.address)?;
        let deposed = match change.action {
            Action::CreateThenDelete => Some(*self.deposed.lock().get(&id).ok_or(Failed)?),
            _ => change.deposed,
        };
        let subject = Subject { deposed, ..self.walk.subject(change.address.clone(), resource, connection)? };
        let Some(object) = self.plan.prior_state.object(&change.address, change.deposed) else {
            return Ok(());
        };
        self.invoke_before(change, ActionEvent::BeforeDestroy, &change.before)?;
        let started = subject.start(Operation::Delete, &change.before);
        let outcome = self
            .provision_before_destroy(&subject, change, object)
            .and_then(|()| self.delete(&subject, change, object, batch));
        let value = subject.null();
        batch.finished.push(Finished {
            subject,
            operation: Operation::Delete,
            started,
            value,
            failed: outcome.is_err(),
        });
        let following = outcome.map(|()| self.plan.invocations.at(change, ActionEvent::AfterDestroy))?;
        if !following.is_empty() {
            self.note_due(change, ActionEvent::AfterDestroy)?;
            self.commit(batch)?;
        }
        self.invoke_each(following, Some(&change.before))
    }

    /// A tainted object may be half made, and a deposed one has a successor, so neither is provisioned.
    fn provision_before_destroy(
        &self,
        subject: &Subject<'_>,
        change: &ResourceChange,
        object: &Object,
    ) -> Reported {
        let wanted = !object.is_tainted() && subject.deposed.is_none();
        let Some((module, provisioners)) = wanted.then(|| self.destroy_provisioners(change)).flatten() else {
            return Ok(());
        };
        let own = subject.schema.block.mark_sensitive(&change.before);
        let place = Place::new(module, FIRST_FRAME).repeating(Repeat::of_key(&change.address.key));
        self.provision(
            subject,
            place.with_self(self.walk.graph.modules[module].close, own),
            provisioners,
            When::Destroy,
        )
    }

    /// Those of the resource's block, or else of the `removed` block that took its place.
    fn destroy_provisioners(&self, change: &ResourceChange) -> Option<(ModuleId, &'a [Provisioner])> {
        let (graph, address) = (self.walk.graph, change.address.config());
        match graph.find_resource(&address) {
            Some(node) => Some((graph.nodes[node].module, &graph.resource(node)?.block.provisioners)),
            None => {
                let removal = self.removals.lookup(&address)?;
                Some((graph.find_module(removal.module)?, &removal.block.provisioners))
            }
        }
    }

    fn delete(
        &self,
        subject: &Subject<'_>,
        change: &ResourceChange,
        object: &Arc<Object>,
        batch: &mut Batch<'_>,
    ) -> Reported {
        self.intend(subject, terrane_state::Mutation::Delete, &subject.null())?;
        let ((prior, marks), null) = (change.before.unmark_deep_with_paths(), subject.null());
        let response = subject.provider().apply(ApplyRequest {
            type_name: subject.type_name(),
            prior: &prior,
            planned: &null,
            config: &null,
            // A replacement's private bytes are those of the new object.
            private: if change.action == Action::Delete { &change.private } else { &object.private },
            identity: change.before_identity.as_ref(),
            provider_meta: subject.meta,
        });
        let (applied, outcome) = subject.hear(response, &change.before);
        let left = applied.ok_or(Failed)?.object;
        if left.value.is_null() {
            batch.updates.push(subject.update(outcome.is_err().then(|| object.clone())));
            return outcome;
        }
        subject.require_conformance(&left.value, "Provider produced invalid object")?;
        let value =
            subject.marked(&subject.schema.block.without_write_only(&left.value.unknown_as_null()), &marks);
        let kept = if value.is_null() {
            object.clone()
        } else {
            subject.revise(object, RemoteObject { value, ..left })?.object
        };
        batch.updates.push(subject.update(Some(kept)));
        outcome?;
        Err(subject.broken_contract(
            "Provider returned invalid result object after apply",
            "kept the object that it was to destroy",
            &[],
        ))
    }

    pub(super) fn forget(&self, ids: &[ChangeId]) -> Reported {
        let changes = || ids.iter().map(|&id| self.plan.change_at(id));
        let forgotten = changes().map(|change| Update::Object {
            addr: change.address.clone(),
            deposed: change.deposed,
            provider: change.provider.clone(),
            object: None,
        });
        self.record(forgotten.collect())?;
        changes().for_each(|change| self.announce(change, Operation::Forget, &change.after));
        Ok(())
    }
}
