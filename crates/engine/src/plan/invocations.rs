//! Planning the runs of actions: their arguments, and what their providers say to them.

use std::sync::OnceLock;

use terrane_addr::{AbsActionInstance, AbsResourceInstance};
use terrane_diag::{Diagnostic, Span};
use terrane_value::{Marks, Value};

use super::planning::Planning;
use super::policy::Actions;
use super::triggered::Triggered;
use crate::graph::{ActionNode, NodeId};
use crate::schedule::{Failed, Reported};
use crate::walk::{Connection, Place};
use crate::{ActionEvent, Invocation, Invocations, ResourceChange, Trigger};

pub(super) const UNDECLARED_HINT: &str = "Of an instance that is no longer declared, only its key and \"caller\" are \
    left. Read those, or declare it again and destroy it with -target.";

/// An invocation that is yet to be planned.
pub(super) struct Demand {
    pub action: NodeId,
    pub address: AbsActionInstance,
    pub caller: Option<(AbsResourceInstance, Value)>,
    pub trigger: Option<Trigger>,
    /// What asks for it.
    pub span: Span,
}

impl Planning<'_> {
    /// The actions and triggers that the walk has to reach.
    pub(super) fn wanted_for_actions(&self) -> Vec<NodeId> {
        let (graph, selected) = (self.walk.graph, &self.walk.coverage.selected);
        match self.policy.actions {
            Actions::None => Vec::new(),
            Actions::Triggered if self.policy.blocks.are_recalled() => {
                let groups =
                    self.inventory.groups.iter().filter(|it| it.objects.iter().any(|it| it.is_selected));
                let triggers = groups.filter_map(|group| group.node).flat_map(|node| graph.triggers_of(node));
                triggers.filter(|(_, trigger)| trigger.block.is_for_destroy()).map(|(node, _)| node).collect()
            }
            Actions::Triggered | Actions::Invoked { .. } => graph
                .nodes
                .indices()
                .filter(|&node| graph.is_for_actions(node) && selected.has_node(node))
                .collect(),
        }
    }

    /// Comes after the walk, and before its ephemeral resources are closed.
    pub(super) fn invocations(&self, changes: &[ResourceChange]) -> Invocations {
        let walk = &self.walk;
        let are_possible = walk.graph.modules.iter().any(|it| !it.config.module.actions.is_empty());
        let (mut demands, mut requested) = (Vec::new(), None);
        match self.policy.actions {
            // After an error, what an action reads may be missing.
            _ if !are_possible || walk.report.has_errors() => {}
            Actions::None => {}
            Actions::Triggered => {
                let mut triggered = Triggered::new(self);
                let changing = changes.iter().filter(|change| change.action.is_change());
                changing.for_each(|change| triggered.add(change, &mut demands));
            }
            Actions::Invoked { action, callers } => {
                requested = Some(action.clone());
                demands = self.requested_demands(action, callers).unwrap_or_default();
            }
        }
        let planned: Vec<_> = demands.iter().map(|_| OnceLock::new()).collect();
        walk.run_parts(demands.len(), |part| {
            self.plan_demand(&demands[part]).map(|it| _ = planned[part].set(it))
        });
        let mut all: Vec<Invocation> = planned.into_iter().filter_map(OnceLock::into_inner).collect();
        all.sort_by(|a, b| a.occasion().cmp(&b.occasion()));
        Invocations { all, requested, are_possible }
    }

    fn plan_demand(&self, demand: &Demand) -> Reported<Invocation> {
        let (walk, address) = (&self.walk, &demand.address);
        let action = walk.graph.action(demand.action).ok_or(Failed)?;
        let (caller, object) = demand.caller.clone().unzip();
        let place = walk.action_place(demand.action, address, object);
        let connection = self.action_connection(demand, action, &place)?;
        let config = walk.action_config(action, place, &*connection.provider, address).inspect_err(|_| {
            // A missing object may be why an index failed.
            let cause = demand.trigger.is_none().then(|| self.never_known(demand, action)).flatten();
            cause.into_iter().for_each(|error| walk.report.add(error.at(action.block.span)));
        })?;
        if !config.is_wholly_known() {
            walk.require_unexcused(demand.action, &config)?;
            if let Some(error) = self.never_known(demand, action) {
                return Err(walk.report.fail(error.or_at(demand.span).about(address)));
            }
        }
        let answer = connection.provider.plan_action(&address.action.type_name, &config.unmark_deep().0);
        walk.report.add_all(action.hear(answer, address, &config))?;
        Ok(Invocation {
            address: address.clone(),
            provider: connection.address.clone(),
            is_settled: config.is_wholly_known() && !config.deep_marks().is_ephemeral(),
            config: action.schema.block.without_write_only(&config).without_marks_deep(Marks::EPHEMERAL),
            caller,
            trigger: demand.trigger,
        })
    }

    fn action_connection(
        &self,
        demand: &Demand,
        action: &ActionNode<'_>,
        place: &Place,
    ) -> Reported<&Connection> {
        if place.is_departed() && action.binding.is_some_and(|binding| binding.key.is_some()) {
            let detail =
                format!("The key that picks the provider of {} went with its module.", demand.address);
            let error = Diagnostic::error("Provider instance not present", detail).at(demand.span);
            return Err(self
                .walk
                .report
                .fail(error.hint("Declare the module again, and destroy it with -target.")));
        }
        // A provider takes an unknown setting for an absent one, and no change of this plan will settle it.
        let unmade =
            action.binding.filter(|_| demand.trigger.is_none()).and_then(|it| self.unmade_source(it.node));
        if let Some(source) = unmade {
            let detail =
                format!("The provider of {} reads {source}, which does not exist yet.", demand.address);
            let error = Diagnostic::error("Action arguments must be known", detail).at(action.block.span);
            return Err(self.walk.report.fail(error.hint("Apply that first.")));
        }
        self.walk.bound_connection(action.binding, place)
    }

    /// Why the apply could not fill in the unknown arguments. It would find that out only after other changes.
    fn never_known(&self, demand: &Demand, action: &ActionNode<'_>) -> Option<Diagnostic> {
        let (address, graph) = (&demand.address, self.walk.graph);
        let error = |detail: String| Diagnostic::error("Action arguments must be known", detail);
        match (demand.trigger.map(|it| it.event), &demand.caller) {
            (None, _) => self.unmade_source(demand.action).map(|source| {
                error(format!("{address} reads {source}, which does not exist yet."))
                    .hint("Apply that first.")
            }),
            (Some(event), Some((caller, _))) if event.is_destroy() => {
                let detail = format!(
                    "{address} runs when {caller} is destroyed, so the plan has to know all its arguments."
                );
                let hint = if self.is_declared(caller) || self.policy.blocks.are_recalled() {
                    "Read the old object through \"caller\", and the time with plantimestamp()."
                } else {
                    UNDECLARED_HINT
                };
                Some(error(detail).hint(hint))
            }
            (Some(ActionEvent::BeforeCreate), Some((caller, object))) => {
                let schema = &graph.resource(graph.find_resource(&caller.config())?)?.schema.block;
                let is_result = |name: &str| {
                    schema.attributes.get(name).is_some_and(|it| it.computed && !it.optional)
                        && object.get(name).is_some_and(|value| !value.is_known())
                };
                let read =
                    action.caller_reads.iter().find(|it| it.attr(0).is_some_and(|name| is_result(name)))?;
                let detail =
                    format!("{address} runs before {caller} is created, when this has no value yet.");
                Some(error(detail).at(read.span()).hint("Use the event after_create."))
            }
            _ => None,
        }
    }

    fn is_declared(&self, address: &AbsResourceInstance) -> bool {
        let position = || {
            let node = self.walk.graph.find_resource(&address.config())?;
            let (_, frame) = self.walk.find_frame(&address.module).ok()??;
            self.walk.instances(node).get(frame)?.expansion.position(&address.key)
        };
        position().is_some()
    }
}
