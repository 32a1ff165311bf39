//! `-invoke`: a refresh-only plan of what one action reads, in which that action runs.

use std::collections::BTreeSet;

use terrane_addr::{AbsActionInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_state::State;

use super::Setting;
use super::invocations::Demand;
use super::planning::Planning;
use super::policy::Policy;
use super::triggered::Caller;
use crate::graph::{ActionNode, Graph, NodeId};
use crate::schedule::{Failed, Reported};
use crate::{Mode, Plan, PlanOptions, Selection};

impl Setting<'_> {
    pub(super) fn plan_invoke(
        &self,
        state: &State,
        options: &PlanOptions<'_>,
        action: &AbsActionInstance,
        diagnostics: &mut Diagnostics,
    ) -> Option<Plan> {
        diagnostics.extend(request_fault(&self.graph, action, &options.selection));
        let (moves, moved) = super::apply_moves(self.context.config, state, diagnostics);
        if diagnostics.has_errors() {
            return None;
        }
        // Moves are made in the whole state, so the plan has to show each.
        let ends: BTreeSet<_> = moved.results.moved.keys().cloned().collect();
        let selection = Selection::Only(ends.into_iter().map(|it| Target::Instance(it).into()).collect());
        let narrowed = PlanOptions { mode: Mode::RefreshOnly, selection, ..options.clone() };
        let policy = Policy::invoke(options, action);
        let mut plan =
            Planning::run(self, &moved, &narrowed, policy).finish(self, &narrowed, Some(&moves), diagnostics);
        plan.outputs.clear();
        plan.prior_state.outputs.clone_from(&moved.state.outputs);
        Some(plan)
    }
}

fn request_fault(
    graph: &Graph<'_>,
    address: &AbsActionInstance,
    selection: &Selection,
) -> Option<Diagnostic> {
    let Some((_, action)) = graph.find_action(address) else {
        let hint = graph.find_module(&address.module.path());
        let hint = hint.and_then(|module| graph.undeclared_action(module, &address.action).hint.clone());
        return Some(not_found(format!("No action block declares {address}.")).maybe_hint(hint));
    };
    (action.caller_reads.is_empty() && !matches!(selection, Selection::All)).then(|| {
        let detail = format!(
            "With -invoke, -target and -exclude choose among an action's callers, but {address} does not use \"caller\"."
        );
        Diagnostic::error("Incompatible options", detail)
    })
}

fn not_found(detail: String) -> Diagnostic {
    Diagnostic::error("Invalid -invoke address", detail)
}

impl Graph<'_> {
    /// What a plan for one action covers, with all that these depend on.
    pub(super) fn needed_to_invoke(&self, address: &AbsActionInstance) -> Vec<NodeId> {
        let Some((node, action)) = self.find_action(address) else { return Vec::new() };
        let callers = if action.caller_reads.is_empty() { Vec::new() } else { self.callers_of(node) };
        [vec![node], callers].concat()
    }
}

impl Planning<'_> {
    /// Each instance that `-invoke` names, once for each of its callers if it reads them.
    pub(super) fn requested_demands(
        &self,
        request: &AbsActionInstance,
        callers: &Selection,
    ) -> Reported<Vec<Demand>> {
        let walk = &self.walk;
        let (node, action) = walk.graph.find_action(request).ok_or(Failed)?;
        let refuse = |detail| walk.report.fail(not_found(detail).at(action.block.span));
        if let Ok(None) = walk.find_frame(&request.module) {
            return Err(refuse(format!(
                "{request} does not exist: {} is no module instance.",
                request.module
            )));
        }
        let Some(instances) = walk.action_instances(node, &request.module) else {
            return Err(refuse(format!(
                "The instances of {request} depend on objects that do not exist yet."
            )));
        };
        if !request.key.is_none() && instances.position(&request.key).is_none() {
            return Err(refuse(format!("{request} is not an instance of that action.")));
        }
        if instances.keys.is_empty() {
            let detail = format!("{request} has no instances.");
            walk.report.add(Diagnostic::warning("Nothing to invoke", detail).at(action.block.span));
            return Ok(Vec::new());
        }
        if action.caller_reads.is_empty() {
            let keys = instances.keys.iter().filter(|key| request.key.is_none() || **key == request.key);
            let addresses = keys.map(|key| request.action.instance(&request.module, key.clone()));
            let span = action.block.span;
            let demand = |address| Demand { action: node, address, caller: None, trigger: None, span };
            return Ok(addresses.map(demand).collect());
        }
        let mut demands = Vec::new();
        for resource in walk.graph.callers_of(node) {
            self.add_calls(resource, (node, action), request, callers, &mut demands)?;
        }
        if demands.is_empty() {
            return Err(refuse(format!(
                "{request} uses \"caller\", and no selected object has a trigger for it."
            )));
        }
        Ok(demands)
    }

    /// Events and conditions have no say, because the user asks for the action.
    fn add_calls(
        &self,
        resource: NodeId,
        (node, action): (NodeId, &ActionNode<'_>),
        request: &AbsActionInstance,
        callers: &Selection,
        demands: &mut Vec<Demand>,
    ) -> Reported {
        let (graph, frame) = (self.walk.graph, self.walk.place_in(resource, &request.module).frame);
        let Some(instances) = self.walk.instances(resource).get(frame) else { return Ok(()) };
        let entries = graph.triggers_of(resource).flat_map(|(_, trigger)| &trigger.block.actions);
        let entries: Vec<_> = entries.filter(|called| called.action == action.block.address).collect();
        let callers = callers.addresses();
        for position in 0..instances.len() {
            let address = instances.address_at(position);
            let Some(object) = instances.get(&address.key).filter(|_| callers.covers(&address)) else {
                continue;
            };
            let caller = Caller {
                node: resource,
                address: &address,
                place: instances.place_at(position),
                is_declared: true,
            };
            let called = entries.iter().map(|called| Ok(self.called_instance(called, &caller)?.1));
            let called = called.collect::<Reported<BTreeSet<_>>>()?;
            demands.extend(
                called.into_iter().filter(|it| request.key.is_none() || it.key == request.key).map(|it| {
                    let caller = Some((address.clone(), object.clone()));
                    Demand { action: node, address: it, caller, trigger: None, span: Span::default() }
                }),
            );
        }
        Ok(())
    }

    /// A resource that a node depends on, and that has an instance without an object.
    pub(super) fn unmade_source(&self, reader: NodeId) -> Option<String> {
        let graph = self.walk.graph;
        let is_unmade = |&&node: &&NodeId| {
            graph.resource(node).is_some_and(|it| it.address.resource.is_managed())
                && self.walk.instances(node).iter().any(|instances| {
                    let expansion = &instances.expansion;
                    !expansion.is_known || expansion.keys.iter().any(|key| instances.get(key).is_none())
                })
        };
        graph.resource_ancestors(reader).iter().find(is_unmade).map(|&node| graph.name(node))
    }
}
