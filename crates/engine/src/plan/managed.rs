//! Planning one declared instance of a managed resource.

use terrane_addr::AbsResourceInstance;
use terrane_config::Resource;
use terrane_diag::Diagnostic;
use terrane_state::Dependencies;
use terrane_value::Value;

use super::inventory::Stored;
use super::planner::{Planner, Purpose, Slot};
use crate::decide::{Decision, Question};
use crate::schedule::Outcome;
use crate::stored::Live;
use crate::walk::Subject;
use crate::{Action, Importing, Mode, Reason, ResourceChange};

/// The object that an instance starts from.
struct Prior<'s> {
    stored: Option<&'s Stored>,
    live: Live,
    importing: Option<Importing>,
}

impl Planner<'_> {
    pub(super) fn plan_managed(&self, slot: Slot<'_>) -> Outcome {
        let Slot { node, resource, instances, position, .. } = slot;
        let subject = self.walk.subject_at(resource, instances, position)?;
        let prior = self.prior(slot, &subject)?;
        let mut action = None;
        let outcome = self.walk.between_conditions(node, resource, instances, position, || {
            if self.options.mode == Mode::RefreshOnly {
                let value =
                    prior.as_ref().map(|prior| subject.schema.block.mark_sensitive(prior.live.value()));
                let is_exploring = self.walk.phase == crate::walk::Phase::Explore;
                return Ok(value.or_else(|| {
                    is_exploring.then(|| Value::unknown(subject.schema.block.implied_type().clone()))
                }));
            }
            let change = self.change(slot, &subject, prior.as_ref())?;
            let (after, permitted) = (change.after.clone(), self.permit(resource.block, &change));
            action = Some(change.action);
            self.ledger.change(Some(node), change);
            permitted.map(|()| Some(after))
        });
        if let Some(prior) = prior {
            self.keep_ordered(slot, &subject, &prior, action);
        }
        outcome
    }

    fn prior<'s>(&'s self, slot: Slot<'_>, subject: &Subject<'_>) -> Outcome<Option<Prior<'s>>> {
        if let Some(stored) = self.inventory.current(slot.node, &subject.address) {
            let live = self.load(stored, subject)?.cloned();
            return Ok(live.map(|live| Prior { stored: Some(stored), live, importing: None }));
        }
        let Some(order) = slot.work.imports.get(&subject.address) else { return Ok(None) };
        let (key, mut remote) = self.fetch(subject, order)?;
        // Otherwise what the configuration holds secret would show as an old value, and as a change.
        let place = slot.instances.place_at(slot.position);
        let config = self
            .walk
            .at(place, |evaluator| evaluator.decode(&slot.resource.block.body, &subject.schema.block));
        remote.value = subject.marked(&remote.value, &config.map(|it| it.marked_paths()).unwrap_or_default());
        let object = subject.encode(&remote)?.into();
        Ok(Some(Prior { stored: None, live: Live { remote, object }, importing: Some(key) }))
    }

    fn change(
        &self,
        slot: Slot<'_>,
        subject: &Subject<'_>,
        prior: Option<&Prior<'_>>,
    ) -> Outcome<ResourceChange> {
        if let Purpose::Verify(saved) = self.purpose
            && let Some(change) = saved.change(&subject.address).filter(|change| !change.after.is_null())
        {
            return Ok(change.clone());
        }
        let place = slot.instances.place_at(slot.position);
        let config =
            self.walk.among(place, &slot.instances.memo, |evaluator| subject.configuration(evaluator))?;
        if self.walk.coverage.follows_configuration {
            self.walk.require_unexcused(slot.node, &config)?;
        }
        if let Purpose::Survey = self.purpose {
            self.ledger.configuration(&subject.address, &config);
        }
        let live = prior.map(|prior| &prior.live);
        let is_triggered = self.is_triggered(slot)?;
        let decision = subject.decide(&Question {
            config: &config,
            prior: live.map(|live| &live.remote),
            forced: self.forced(&subject.address, live, is_triggered),
            create_before_destroy: self.create_before_destroy[slot.node],
        })?;
        let mut change = self.describe(subject, live, decision);
        if change.action.is_replace() && live.is_some_and(|live| self.spares(&change.address, &live.object)) {
            change.action = Action::ForgetThenCreate;
        }
        // The reference names a trigger even for a tainted object, and where there is nothing to replace yet.
        change.reason = is_triggered.then_some(Reason::ReplaceByTriggers).or(change.reason);
        change.importing = prior.and_then(|prior| prior.importing.clone());
        if change.importing.is_some()
            || matches!(self.purpose, Purpose::Guard(adopted) if *adopted == change.address)
        {
            self.guard(Some(slot.node), subject, &change, &config)?;
        }
        Ok(change)
    }

    pub(super) fn describe(
        &self,
        subject: &Subject<'_>,
        prior: Option<&Live>,
        decision: Decision,
    ) -> ResourceChange {
        let before = prior.map_or_else(|| subject.null(), |live| live.value().clone());
        let (address, provider) = (subject.address.clone(), subject.connection.address.clone());
        ResourceChange {
            moved_from: self.moved_from(&address).cloned(),
            reason: decision.reason,
            replace_paths: decision.replace_paths,
            private: decision.planned.private,
            before_identity: prior.and_then(|live| live.remote.identity.clone()),
            after_identity: decision.planned.identity,
            ..ResourceChange::new(address, provider, decision.action, before, decision.planned.value)
        }
    }

    fn forced(
        &self,
        address: &AbsResourceInstance,
        prior: Option<&Live>,
        is_triggered: bool,
    ) -> Option<Reason> {
        if prior.is_some_and(|live| live.object.is_tainted()) {
            Some(Reason::ReplaceBecauseTainted)
        } else if is_triggered {
            Some(Reason::ReplaceByTriggers)
        } else {
            self.replace.contains(address).then_some(Reason::ReplaceByRequest)
        }
    }

    /// Enforces `prevent_destroy`.
    pub(super) fn permit(&self, block: &Resource, change: &ResourceChange) -> Outcome {
        let is_judged = self.purpose.judges(&change.address);
        if !(is_judged
            && block.lifecycle.prevent_destroy
            && change.action.destroys()
            && change.deposed.is_none())
        {
            return Ok(());
        }
        let detail = format!(
            "{} has lifecycle.prevent_destroy set, but the plan calls for it to be destroyed.",
            change.address
        );
        let hint = "Undo the change that causes this, leave the resource out with -exclude, or switch prevent_destroy off.";
        let error =
            Diagnostic::error("Instance cannot be destroyed", detail).at(block.span).about(&change.address);
        Err(self.walk.report.fail(error.hint(hint)))
    }

    /// Until its change is applied, an object depends on what it used to and on what it is going to.
    fn keep_ordered(&self, slot: Slot<'_>, subject: &Subject<'_>, prior: &Prior<'_>, action: Option<Action>) {
        let (old, new) = (&prior.live.object.dependencies, &slot.work.dependencies);
        let object = match self.purpose {
            // The command adopts one object, and leaves the others as they are.
            Purpose::Import(_) if prior.stored.is_some() => return,
            Purpose::Survey if prior.stored.is_none() => return,
            Purpose::Import(_) | Purpose::Survey => prior.live.object.clone(),
            _ => {
                let is_settled = action == Some(Action::NoOp) || old.is_empty() || old == new;
                let all: Dependencies =
                    if is_settled { new.clone() } else { old.iter().chain(new.iter()).cloned().collect() };
                // As in the reference, an imported object gets the flag with its next plan.
                prior.live.ordered(&all, self.create_before_destroy[slot.node] && prior.stored.is_some())
            }
        };
        self.keep(subject, prior.stored, object);
    }
}
