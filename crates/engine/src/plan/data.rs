//! Planning data sources and ephemeral resources: now if possible, or else during the apply.

use index_vec::IndexVec;
use terrane_addr::ResourceMode;
use terrane_lang::Evaluator;
use terrane_value::{Marks, Value};

use super::draft::ForecastRead;
use super::planner::DeclaredInstance;
use super::planning::Planning;
use crate::graph::{NodeId, ReadBarriers};
use crate::schedule::{Failed, Reported};
use crate::walk::{FrameId, Instances, Subject};
use crate::{Action, DeferralReason, Event, Reason, ResourceChange};

pub(super) struct ReadPlanner<'p, 'a> {
    planning: &'p Planning<'a>,
}

impl<'p, 'a> ReadPlanner<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>) -> Self {
        ReadPlanner { planning }
    }

    /// For each module instance, whether a resource that must be applied first has a change.
    pub fn blocked_frames(&self, node: NodeId) -> IndexVec<FrameId, bool> {
        let (graph, draft) = (self.planning.walk.graph, &self.planning.draft);
        let ReadBarriers { mut direct, mut outside, mut around } = graph.read_barriers(node);
        let follows_change = |it: &NodeId| draft.follows_change(graph, *it);
        around.retain(follows_change);
        // Only where the module has several instances does it matter which resource it is.
        if self.planning.walk.instances(node).len() > 1 {
            direct.extend(around.iter().flat_map(|&it| graph.resource_ancestors(it)));
        } else {
            outside.extend(around);
        }
        let (near, far): (Vec<_>, Vec<_>) =
            direct.into_iter().partition(|&it| graph.nodes[it].module == graph.nodes[node].module);
        let is_blocked =
            outside.iter().any(follows_change) || far.into_iter().any(|it| draft.is_pending(it, None));
        // Other instances of the same module are no concern of this one.
        let is_blocked_in = |instances: &Instances| {
            near.iter().any(|&it| self.planning.draft.is_pending(it, Some(&instances.address.module)))
        };
        self.planning
            .walk
            .instances(node)
            .iter()
            .map(|instances| is_blocked || is_blocked_in(instances))
            .collect()
    }

    pub fn plan(&self, declared: DeclaredInstance<'_>) -> Reported {
        let DeclaredInstance { node, resource, instances, position, .. } = declared;
        let place = instances.place_at(position);
        let subject = self.planning.walk.subject_at(resource, instances, position)?;
        self.planning.walk.between_conditions(node, resource, instances, position, || {
            let follows_configuration = self.planning.walk.policy.follows_configuration;
            if !follows_configuration && self.planning.walk.reads_gap(node) {
                let decode = |it: &Evaluator<'_>| it.decode(&resource.block.body, &subject.schema.block);
                if let Err(errors) = self.planning.walk.at(place.clone(), decode) {
                    self.planning.walk.excuse(node, &instances.address.module, errors);
                    return Ok(Some(Value::dynamic()));
                }
            }
            let config = self
                .planning
                .walk
                .among(place, &instances.memo, |evaluator| subject.configuration(evaluator))?;
            if follows_configuration {
                self.planning.walk.require_unexcused(node, &config)?;
            }
            let delay = if config.is_wholly_known() {
                let is_blocked =
                    declared.work.is_blocked[declared.frame] || self.awaits_other_root(declared, &config);
                is_blocked.then_some(Reason::ReadBecauseDependencyPending)
            } else {
                Some(Reason::ReadBecauseConfigUnknown)
            };
            match resource.mode() {
                ResourceMode::Ephemeral => self.plan_ephemeral(&subject, &config, delay.is_some()),
                ResourceMode::Data | ResourceMode::Managed => {
                    self.plan_data(declared, &subject, &config, delay)
                }
            }
            .map(Some)
        })
    }

    /// Whether it looks for something that another root is yet to create.
    fn awaits_other_root(&self, declared: DeclaredInstance<'_>, config: &Value) -> bool {
        let graph = self.planning.walk.graph;
        let is_awaited = |read: &ForecastRead| {
            let is_upstream = graph.resource_ancestors(declared.node).binary_search(&read.reader).is_ok();
            let awaited = if is_upstream { read.forecast.awaited_by(config) } else { Default::default() };
            // A text may hold a name by chance, so the output must be read too.
            !awaited.is_empty() && {
                let used =
                    &read.outputs_behind.get_or_init(|| graph.outputs_behind(read.reader))[declared.node];
                used.iter().any(|name| name.as_ref().is_none_or(|name| awaited.contains(name)))
            }
        };
        !declared.resource.reads_state() && self.planning.draft.forecasts().iter().any(|it| is_awaited(it))
    }

    fn plan_data(
        &self,
        declared: DeclaredInstance<'_>,
        subject: &Subject<'_>,
        config: &Value,
        delay: Option<Reason>,
    ) -> Reported<Value> {
        let read = delay.is_none().then(|| self.planning.walk.read_leniently(subject, config)).transpose()?;
        let forecast = self.planning.walk.context.neighbours.and_then(|it| it.forecast(&subject.address));
        if let Some(((value, _), forecast)) = read.as_ref().zip(forecast) {
            self.planning.draft.note_forecast(declared.node, &forecast);
            if forecast.is_waiting && self.planning.policy.walk.defers {
                subject.deferrals.note_request(&subject.address, DeferralReason::DeferredPrereq);
                return Err(Failed);
            }
            // It stays as it is stored, until the apply reads the real outputs.
            if forecast.is_changing && self.planning.policy.blocks.lists_changes() {
                let change = unchanged(subject, Action::Read, forecast.hide_secrets(value));
                let moved_from = self.planning.moved_from(&subject.address).cloned();
                let reason = Some(Reason::ReadBecauseDependencyPending);
                self.planning.draft.change(None, ResourceChange { reason, moved_from, ..change });
                return Ok(value.clone());
            }
        }
        let (value, update) =
            read.map_or_else(|| (subject.unread(config), None), |(value, it)| (value, Some(it)));
        let is_dropped =
            self.planning.policy.drops_unread_data && !self.planning.walk.is_excused(declared.node);
        if let Some(update) = update.or_else(|| is_dropped.then(|| subject.update(None))) {
            self.planning.draft.update(update);
        }
        let is_scoped = declared.resource.block.check.is_some();
        let reason = delay.or(is_scoped.then_some(Reason::ReadBecauseCheckNested));
        if reason.is_some() && self.planning.policy.blocks.lists_changes() {
            // As in the reference, the change lists only what the configuration made sensitive.
            let after = value.unmark_deep().0.mark_paths(&config.marked_paths());
            let moved_from = self.planning.moved_from(&subject.address).cloned();
            self.planning.draft.change(
                None,
                ResourceChange { reason, moved_from, ..unchanged(subject, Action::Read, after) },
            );
        }
        Ok(value)
    }

    fn plan_ephemeral(&self, subject: &Subject<'_>, config: &Value, is_delayed: bool) -> Reported<Value> {
        if self.planning.policy.blocks.lists_changes() {
            self.planning.draft.change(None, unchanged(subject, Action::Open, subject.null()));
        }
        if !is_delayed {
            return self.planning.walk.open_ephemeral(subject, config);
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
