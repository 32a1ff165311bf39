//! Creating, updating and reading.

use std::sync::Arc;

use terrane_addr::DeposedKey;
use terrane_config::When;
use terrane_diag::Diagnostic;
use terrane_provider::{ApplyRequest, RemoteObject};
use terrane_state::{Object, Status};
use terrane_value::Value;

use super::{Applier, Batch, Finished};
use crate::decide::{Decision, Question, hide_secrets};
use crate::differences::attribute_name;
use crate::graph::NodeId;
use crate::object::{assert_compatible, is_compatible};
use crate::order::ChangeId;
use crate::schedule::{Failed, Reported};
use crate::walk::{Instances, Subject};
use crate::{Action, ActionEvent, Event, Operation, Reason, ResourceChange};

const INCONSISTENT_PLAN: &str = "Provider produced inconsistent final plan";
const INVALID_RESULT: &str = "Provider produced invalid result object after apply";

/// One create or update, planned again with what is known now.
struct Job<'j> {
    node: NodeId,
    id: ChangeId,
    instances: &'j Instances,
    index: usize,
    config: &'j Value,
    /// `None` for a create.
    prior: Option<RemoteObject>,
    decision: Decision,
}

impl Applier<'_> {
    pub(super) fn make<'s>(&'s self, node: NodeId, id: ChangeId, batch: &mut Batch<'s>) -> Reported {
        let change = self.plan.change_at(id);
        let resource = self.walk.graph.resource(node).ok_or(Failed)?;
        let found = self.walk.find_frame(&change.address.module)?.and_then(|(_, frame)| {
            let instances = self.walk.instances(node).get(frame)?;
            Some((instances, instances.expansion.position(&change.address.key)?))
        });
        let Some((instances, index)) = found else {
            let detail =
                format!("{} is in the plan, but its count or for_each no longer gives it.", change.address);
            let error = Diagnostic::error("Instances changed since the plan", detail).at(resource.block.span);
            return Err(self.walk.report.fail(error.hint("Plan again.")));
        };
        self.walk.between_conditions(node, resource, instances, index, || {
            if change.action == Action::NoOp {
                return Ok(Some(change.after.clone()));
            }
            let connection = self.walk.stored_connection(&change.provider, &change.address)?;
            let subject = self.walk.subject(change.address.clone(), Some(resource), connection)?;
            let place = instances.place_at(index);
            let config =
                self.walk.among(place, &instances.memo, |evaluator| subject.configuration(evaluator))?;
            if change.action == Action::Read {
                return self.read(&subject, change, &config, batch).map(Some);
            }
            require_known(&subject, &config)?;
            let prior = self.prior(change).filter(|_| change.action == Action::Update);
            let decision = replan(&subject, change, &config, prior.as_ref())?;
            let (before, after) = match change.action {
                Action::Update => (ActionEvent::BeforeUpdate, ActionEvent::AfterUpdate),
                _ => (ActionEvent::BeforeCreate, ActionEvent::AfterCreate),
            };
            self.invoke_before(change, before, &decision.planned.value)?;
            let value = self.carry_out(
                subject,
                &Job { node, id, instances, index, config: &config, prior, decision },
                batch,
            )?;
            self.note_due(change, after).map(|()| Some(value))
        })
    }

    fn read(
        &self,
        subject: &Subject<'_>,
        change: &ResourceChange,
        config: &Value,
        batch: &mut Batch<'_>,
    ) -> Reported<Value> {
        require_known(subject, config)?;
        require_planned_arguments(subject, change, config)?;
        let (value, update) = self.walk.read_leniently(subject, config)?;
        batch.updates.push(update);
        Ok(value)
    }

    fn prior(&self, change: &ResourceChange) -> Option<RemoteObject> {
        let private = self.plan.prior_state.object(&change.address, None)?.private.clone();
        Some(RemoteObject { value: change.before.clone(), private, identity: change.before_identity.clone() })
    }

    fn carry_out<'s>(&self, subject: Subject<'s>, job: &Job<'_>, batch: &mut Batch<'s>) -> Reported<Value> {
        let planned = &job.decision.planned;
        if let (Action::NoOp, Some(prior)) = (job.decision.action, &job.prior) {
            self.store(&subject, job, prior, Status::Ready, batch)?;
            subject.observer.observe(Event::UpdateUnneeded { address: &subject.address });
            return Ok(planned.value.clone());
        }
        let before = job.prior.as_ref().map_or_else(|| subject.null(), |prior| prior.value.clone());
        let operation = if job.prior.is_some() { Operation::Update } else { Operation::Create };
        let started = subject.start(operation, &before);
        let outcome = match &job.prior {
            // Only the sensitivity changes, which is no concern of the provider's.
            Some(prior)
                if prior.value.unmark_deep().0.known_equals(&planned.value.unmark_deep().0) == Some(true) =>
            {
                let relabelled = RemoteObject { value: planned.value.clone(), ..prior.clone() };
                self.store(&subject, job, &relabelled, Status::Ready, batch).map(|()| relabelled.value)
            }
            _ => self.call_provider(&subject, job, &before, batch),
        };
        let value = outcome.clone().unwrap_or(before);
        batch.finished.push(Finished { subject, operation, started, value, failed: outcome.is_err() });
        outcome
    }

    fn call_provider(
        &self,
        subject: &Subject<'_>,
        job: &Job<'_>,
        before: &Value,
        batch: &mut Batch<'_>,
    ) -> Reported<Value> {
        use terrane_state::Mutation::{Create, Update};
        self.intend(subject, if job.prior.is_some() { Update } else { Create }, &job.decision.planned.value)?;
        let (planned, marks) = job.decision.planned.value.unmark_deep_with_paths();
        let response = subject.provider().apply(ApplyRequest {
            type_name: subject.type_name(),
            prior: &before.unmark_deep().0,
            planned: &planned,
            config: &job.config.unmark_deep().0,
            private: &job.decision.planned.private,
            identity: job.decision.planned.identity.as_ref(),
            provider_meta: subject.meta,
        });
        // Without any answer the intent stays open, so the next run warns that an object may exist.
        let (applied, mut outcome) = subject.hear(response, job.config);
        let applied = applied.ok_or(Failed)?;
        subject.require_conformance(&applied.object.value, INVALID_RESULT)?;
        if applied.object.value.is_null() {
            batch.updates.push(subject.update(self.state.lock().object(&subject.address, None).cloned()));
            outcome?;
            return Err(subject.broken_contract(
                "Provider produced inconsistent result after apply",
                "gave no object",
                &[],
            ));
        }
        let value = subject.schema.block.without_write_only(&applied.object.value);
        outcome =
            outcome.and_then(|()| check_result(subject, job, &planned, &value, applied.legacy_type_system));
        let remote =
            RemoteObject { value: subject.marked(&value.unknown_as_null(), &marks), ..applied.object };
        if remote.value.is_null() {
            return Err(Failed);
        }
        self.finish_object(subject, job, &remote, outcome, batch).map(|()| remote.value)
    }

    /// A new object stays tainted until its provisioners have finished. A failed update taints nothing.
    fn finish_object(
        &self,
        subject: &Subject<'_>,
        job: &Job<'_>,
        remote: &RemoteObject,
        outcome: Reported,
        batch: &mut Batch<'_>,
    ) -> Reported {
        let block = subject.block.ok_or(Failed)?;
        let is_new = job.prior.is_none();
        let provisions =
            is_new && block.provisioners.iter().any(|provisioner| provisioner.when == When::Create);
        let status = if is_new && (provisions || outcome.is_err()) { Status::Tainted } else { Status::Ready };
        self.store(subject, job, remote, status, batch)?;
        let change = self.plan.change_at(job.id);
        match change.action {
            Action::CreateThenDelete => self.depose(subject, job.id, batch),
            Action::ForgetThenCreate => self.announce(change, Operation::Forget, &subject.null()),
            _ => {}
        }
        outcome?;
        if provisions {
            self.record(std::mem::take(&mut batch.updates))?;
            // A provisioner may also name its own instance in full.
            job.instances.set(job.index, remote.value.clone());
            let place = job.instances.place_at(job.index).with_self(job.node, remote.value.clone());
            self.provision(subject, place, &block.provisioners, When::Create)?;
            self.store(subject, job, remote, Status::Ready, batch)?;
        }
        Ok(())
    }

    /// The old object steps aside only together with the arrival of the new one, so nothing has to be put
    /// back after a failure or a crash.
    fn depose(&self, subject: &Subject<'_>, id: ChangeId, batch: &mut Batch<'_>) {
        let Some(instance) = self.plan.prior_state.instance(&subject.address) else { return };
        let mut bytes = [0; 4];
        // Any unused key will do, so a lack of randomness is no reason to stop.
        let _ = (self.walk.functions.randomness)(&mut bytes);
        let mut key = DeposedKey(u32::from_be_bytes(bytes));
        while instance.deposed.contains_key(&key) {
            key.0 = key.0.wrapping_add(1);
        }
        self.deposed.lock().insert(id, key);
        batch
            .updates
            .push(Subject { deposed: Some(key), ..subject.clone() }.update(instance.current.clone()));
    }

    fn store(
        &self,
        subject: &Subject<'_>,
        job: &Job<'_>,
        remote: &RemoteObject,
        status: Status,
        batch: &mut Batch<'_>,
    ) -> Reported {
        let stored = self.plan.prior_state.object(&subject.address, None).map(|it| &it.dependencies);
        let dependencies = self.walk.graph.dependencies(job.node, stored).clone();
        let create_before_destroy = self.order.create_before_destroy[job.node];
        let skip_destroy = subject.block.is_some_and(|block| block.lifecycle.skips_destroy);
        let object =
            Object { status, dependencies, create_before_destroy, skip_destroy, ..subject.encode(remote)? };
        batch.updates.push(subject.update(Some(Arc::new(object))));
        Ok(())
    }
}

pub(super) fn require_known(subject: &Subject<'_>, config: &Value) -> Reported {
    if config.is_wholly_known() {
        return Ok(());
    }
    let names: Vec<String> = config
        .unknown_paths()
        .into_iter()
        .map(|path| attribute_name(&path.iter().take(1).cloned().collect()))
        .collect();
    let detail =
        format!("In {}, these are still unknown during the apply: {}.", subject.address, names.join(", "));
    let hint = "They may read an object that -target or -exclude left out.";
    Err(subject.fail(Diagnostic::error("Configuration contains unknown value", detail).hint(hint)))
}

/// A data source is read with the arguments that the plan showed.
fn require_planned_arguments(subject: &Subject<'_>, change: &ResourceChange, config: &Value) -> Reported {
    // The plan of one inside a `check` block holds the result of an earlier read.
    if change.reason == Some(Reason::ReadBecauseCheckNested) {
        return Ok(());
    }
    let (planned, actual) = (change.after.unmark_deep().0, config.unmark_deep().0);
    let is_changed = |name: &&terrane_value::Str| {
        // The planned outputs of another root are no argument.
        if subject.schema.block.attributes[*name].computed && actual.get(name).is_some_and(Value::is_null) {
            return false;
        }
        let (planned, actual) = (planned.get(name), actual.get(name));
        planned.zip(actual).is_some_and(|(planned, actual)| {
            planned.is_wholly_known() && !planned.is_null() && !is_compatible(planned, actual)
        })
    };
    let Some(name) = subject.schema.block.attributes.keys().find(is_changed) else { return Ok(()) };
    let detail = format!(
        "In {}, {name:?} is no longer what the plan showed. A file that it reads may have changed.",
        subject.address
    );
    Err(subject.fail(Diagnostic::error("Data source changed since the plan", detail).hint("Plan again.")))
}

/// What was approved must still hold with the values that are known now.
fn replan(
    subject: &Subject<'_>,
    change: &ResourceChange,
    config: &Value,
    prior: Option<&RemoteObject>,
) -> Reported<Decision> {
    let decision = subject.decide(&Question { config, prior, forced: None, create_before_destroy: false })?;
    if decision.action.is_replace() {
        let deed =
            "turned the planned update into a replacement once all values were known. Nothing was changed";
        return Err(subject.broken_contract(INCONSISTENT_PLAN, deed, &[]));
    }
    let [approved, actual] = [&change.after, &decision.planned.value];
    let faults = assert_compatible(&subject.schema.block, &approved.unmark_deep().0, &actual.unmark_deep().0);
    if !faults.is_empty() {
        let deed = "now plans other values than those in the plan (or a file that the configuration reads has changed)";
        return Err(subject.broken_contract(
            INCONSISTENT_PLAN,
            deed,
            &hide_secrets(faults, &[approved, actual]),
        ));
    }
    Ok(decision)
}

fn check_result(
    subject: &Subject<'_>,
    job: &Job<'_>,
    planned: &Value,
    actual: &Value,
    is_legacy: bool,
) -> Reported {
    if !actual.is_wholly_known() {
        return Err(subject.broken_contract(
            INVALID_RESULT,
            "left values unknown, which were stored as null",
            &[],
        ));
    }
    let faults =
        if is_legacy { Vec::new() } else { assert_compatible(&subject.schema.block, planned, actual) };
    if faults.is_empty() {
        return Ok(());
    }
    let faults = hide_secrets(faults, &[&job.decision.planned.value]);
    Err(subject.broken_contract(
        "Provider produced inconsistent result after apply",
        "gave other values than it planned",
        &faults,
    ))
}
