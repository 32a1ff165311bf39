//! Planning data sources and ephemeral resources: now if possible, or else during the apply.

use terrane_addr::ResourceMode;
use terrane_lang::Evaluator;
use terrane_value::{Marks, Value};

use super::planner::{Planner, Purpose, Slot};
use crate::graph::NodeId;
use crate::schedule::Outcome;
use crate::walk::{Instances, Subject};
use crate::{Action, Event, Mode, Reason, ResourceChange};

impl Planner<'_> {
    /// For each module instance, whether a resource that must be applied first has a change.
    pub(super) fn blocked_frames(&self, node: NodeId, all: &[Instances]) -> Vec<bool> {
        let graph = self.walk.graph;
        let (near, far): (Vec<_>, Vec<_>) = graph
            .read_barriers(node)
            .into_iter()
            .partition(|&it| graph.nodes[it].module == graph.nodes[node].module);
        let is_blocked = far.into_iter().any(|it| self.ledger.is_pending(it, None));
        // Other instances of the same module are no concern of this one.
        let is_blocked_in = |instances: &Instances| {
            near.iter().any(|&it| self.ledger.is_pending(it, Some(&instances.address.module)))
        };
        all.iter().map(|instances| is_blocked || is_blocked_in(instances)).collect()
    }

    pub(super) fn plan_reading(&self, slot: Slot<'_>) -> Outcome {
        let Slot { node, resource, instances, position, .. } = slot;
        let place = instances.place_at(position);
        let subject = self.walk.subject_at(resource, instances, position)?;
        self.walk.between_conditions(node, resource, instances, position, || {
            let follows_configuration = self.walk.coverage.follows_configuration;
            if !follows_configuration && self.walk.reads_gap(node) {
                let decode = |it: &Evaluator<'_>| it.decode(&resource.block.body, &subject.schema.block);
                if let Err(errors) = self.walk.at(place.clone(), decode) {
                    self.walk.excuse(node, &instances.address.module, errors);
                    return Ok(Some(Value::dynamic()));
                }
            }
            let config =
                self.walk.among(place, &instances.memo, |evaluator| subject.configuration(evaluator))?;
            if follows_configuration {
                self.walk.require_unexcused(node, &config)?;
            }
            let delay = if config.is_wholly_known() {
                slot.work.is_blocked[slot.frame].then_some(Reason::ReadBecauseDependencyPending)
            } else {
                Some(Reason::ReadBecauseConfigUnknown)
            };
            match resource.mode() {
                ResourceMode::Ephemeral => self.plan_ephemeral(&subject, &config, delay.is_some()),
                ResourceMode::Data | ResourceMode::Managed => self.plan_data(slot, &subject, &config, delay),
            }
            .map(Some)
        })
    }

    fn plan_data(
        &self,
        slot: Slot<'_>,
        subject: &Subject<'_>,
        config: &Value,
        delay: Option<Reason>,
    ) -> Outcome<Value> {
        let read = delay.is_none().then(|| self.walk.read_leniently(subject, config)).transpose()?;
        let (value, update) =
            read.map_or_else(|| (subject.unread(config), None), |(value, it)| (value, Some(it)));
        // A destroy may need the old result to configure a provider.
        let is_dropped = matches!(self.purpose, Purpose::Plan | Purpose::Guard(_))
            && !self.walk.coverage.is_excused(slot.node);
        if let Some(update) = update.or_else(|| is_dropped.then(|| subject.update(None))) {
            self.ledger.update(update);
        }
        let is_scoped = slot.resource.block.check.is_some();
        let reason = delay.or(is_scoped.then_some(Reason::ReadBecauseCheckNested));
        if reason.is_some() && self.options.mode == Mode::Normal {
            // As in the reference, the change lists only what the configuration made sensitive.
            let after = value.unmark_deep().0.mark_paths(&config.marked_paths());
            let moved_from = self.moved_from(&subject.address).cloned();
            self.ledger.change(
                None,
                ResourceChange { reason, moved_from, ..unchanged(subject, Action::Read, after) },
            );
        }
        Ok(value)
    }

    fn plan_ephemeral(&self, subject: &Subject<'_>, config: &Value, is_delayed: bool) -> Outcome<Value> {
        if self.options.mode == Mode::Normal {
            self.ledger.change(None, unchanged(subject, Action::Open, subject.null()));
        }
        if !is_delayed {
            return self.walk.open_ephemeral(subject, config);
        }
        subject.observer.observe(Event::OpenDeferred { address: &subject.address });
        Ok(subject.unread(config).with_marks(Marks::EPHEMERAL))
    }
}

fn unchanged(subject: &Subject<'_>, action: Action, after: Value) -> ResourceChange {
    ResourceChange::new(
        subject.address.clone(),
        subject.connection.address.clone(),
        action,
        subject.null(),
        after,
    )
}
