//! Which actions the changes of a plan trigger. That is decided once the walk is over, since a condition or an
//! action may read anything, the triggering resource and its dependents too.

use rustc_hash::FxHashMap;
use terrane_addr::{AbsActionInstance, AbsResourceInstance, InstanceKey};
use terrane_config::{ActionKey, ActionRef, ActionTrigger};
use terrane_diag::Diagnostic;
use terrane_value::Value;

use super::invocations::{Demand, UNDECLARED_HINT};
use super::planning::Planning;
use crate::copies::{Copies, hide_copies};
use crate::graph::{Declared, NodeId, ResourceNode};
use crate::schedule::{Failed, Reported};
use crate::walk::{Expansion, FrameId, Place, Repeat};
use crate::{ActionEvent, ResourceChange, Trigger};

pub(super) struct Triggered<'p, 'a> {
    planning: &'p Planning<'a>,
    /// The declared instances of resources that a destroy takes from the state.
    expansions: FxHashMap<(NodeId, FrameId), Option<Expansion>>,
}

/// An instance whose triggers are evaluated.
pub(super) struct Caller<'c> {
    pub node: NodeId,
    pub address: &'c AbsResourceInstance,
    pub place: Place,
    /// If not, the actions that were repeated along with it may be gone too.
    pub is_declared: bool,
}

impl<'p, 'a> Triggered<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>) -> Self {
        Triggered { planning, expansions: FxHashMap::default() }
    }

    /// Adds what one change triggers. Errors are reported, and the other triggers still are looked at.
    pub fn add(&mut self, change: &ResourceChange, demands: &mut Vec<Demand>) {
        let graph = self.planning.walk.graph;
        let Some(node) = graph.find_resource(&change.address.config()) else { return };
        for (_, trigger) in graph.triggers_of(node) {
            for &event in trigger.block.events.iter().filter(|&&event| change.causes(event)) {
                let caller = self.caller(node, change, trigger.block);
                let object = if event.is_destroy() { &change.before } else { &change.after };
                let object = graph.resource(node).map(|resource| resource.as_caller(object));
                if !matches!(self.fires(trigger.block, &caller, object.clone(), event), Ok(true)) {
                    continue;
                }
                for (position, called) in trigger.block.actions.iter().enumerate() {
                    let Ok((action, address)) = self.planning.called_instance(called, &caller) else {
                        continue;
                    };
                    let (deposed, block, on_failure) =
                        (change.deposed, trigger.position, trigger.block.on_failure);
                    demands.push(Demand {
                        action,
                        address,
                        caller: object.clone().map(|object| (change.address.clone(), object)),
                        trigger: Some(Trigger { event, deposed, block, position, on_failure }),
                        span: called.span,
                    });
                }
            }
        }
    }

    /// The block of a change, and what an action that it may trigger waits for.
    pub fn awaited_by(&mut self, change: &ResourceChange) -> Option<(NodeId, NodeId)> {
        let walk = &self.planning.walk;
        let node = walk.graph.find_resource(&change.address.config())?;
        walk.graph.triggers_of(node).find_map(|(id, trigger)| {
            let cause = walk.deferrals.cause(id)?;
            let place = self.caller(node, change, trigger.block).place.called_by(Some(Value::dynamic()));
            let is_off = trigger.block.condition.as_ref().is_some_and(|condition| {
                walk.at(place, |it| it.eval(condition)).is_ok_and(|value| value.as_bool() == Some(false))
            });
            (!is_off && trigger.block.events.iter().any(|&event| change.causes(event)))
                .then_some((node, cause))
        })
    }

    fn caller<'c>(
        &mut self,
        node: NodeId,
        change: &'c ResourceChange,
        trigger: &ActionTrigger,
    ) -> Caller<'c> {
        let (walk, address) = (&self.planning.walk, &change.address);
        let place = walk.place_in(node, &address.module);
        let expansion = match walk.graph.resource(node) {
            _ if place.is_departed() => None,
            Some(resource) if self.planning.policy.blocks.are_recalled() => {
                let expand = || {
                    let repetition = &resource.block.repetition;
                    walk.at(place.clone(), |evaluator| Expansion::evaluate(evaluator, repetition, 0)).ok()
                };
                let entry = trigger.reads_each_value().then(|| self.expansions.entry((node, place.frame)));
                entry.and_then(|entry| entry.or_insert_with(expand).as_ref())
            }
            _ => walk.instances(node).get(place.frame).map(|instances| &instances.expansion),
        };
        let declared = expansion.and_then(|all| Some(all.repeat(all.position(&address.key)?)));
        let is_declared = declared.is_some() && !self.planning.policy.blocks.are_recalled();
        let place = place.repeating(declared.unwrap_or_else(|| Repeat::of_key(&address.key)));
        Caller { node, address, place, is_declared }
    }

    fn fires(
        &self,
        trigger: &ActionTrigger,
        caller: &Caller<'_>,
        object: Option<Value>,
        event: ActionEvent,
    ) -> Reported<bool> {
        let walk = &self.planning.walk;
        walk.trigger_condition(trigger, caller.place.clone().called_by(object))?.ok_or_else(|| {
            let detail = format!(
                "The plan has to show whether {} of {} invokes these actions, but the condition is unknown.",
                event.keyword(),
                caller.address
            );
            let hint = if caller.is_declared { "Use values that are known now." } else { UNDECLARED_HINT };
            let span = trigger.condition.as_ref().map_or(trigger.span, |condition| condition.span);
            walk.report.fail(Diagnostic::error("Condition must be known", detail).at(span).hint(hint))
        })
    }
}

impl Planning<'_> {
    /// The action instance that an entry of `actions` means for one caller.
    pub(super) fn called_instance(
        &self,
        called: &ActionRef,
        caller: &Caller<'_>,
    ) -> Reported<(NodeId, AbsActionInstance)> {
        let (walk, graph) = (&self.walk, self.walk.graph);
        let node =
            graph.find(graph.nodes[caller.node].module, Declared::Action(&called.action)).ok_or(Failed)?;
        let address = called.action.instance(&caller.address.module, self.called_key(called, caller)?);
        let is_admitted = graph.action(node).is_some_and(|action| action.admits(&address.key));
        let follows_caller = !caller.is_declared && matches!(called.key, ActionKey::Computed(_));
        let instances = walk.action_instances(node, &address.module);
        if is_admitted && (follows_caller || instances.is_none_or(|all| all.position(&address.key).is_some()))
        {
            return Ok((node, address));
        }
        let detail =
            format!("{} triggers {address}, which is not an instance of that action.", caller.address);
        let hint =
            if is_admitted { None } else { Some("Give a key that fits its count or for_each.".to_owned()) };
        let error = Diagnostic::error("Reference to non-existent action instance", detail);
        Err(walk.report.fail(error.at(called.span).maybe_hint(hint)))
    }

    fn called_key(&self, called: &ActionRef, caller: &Caller<'_>) -> Reported<InstanceKey> {
        let expr = match &called.key {
            ActionKey::Constant(key) => return Ok(key.clone()),
            ActionKey::Computed(expr) => expr,
        };
        let value = self.walk.report.ok(self.walk.at(caller.place.clone(), |it| it.eval(expr)))?;
        let text = value.as_shared_str().cloned().map(InstanceKey::Str);
        text.or_else(|| value.as_i64().map(InstanceKey::Int)).filter(|_| !value.is_marked()).ok_or_else(
            || {
                let detail = "The key of an action is a string or a whole number, known and not sensitive.";
                self.walk.report.fail(Diagnostic::error("Invalid action reference", detail).at(expr.span))
            },
        )
    }
}

impl ResourceNode<'_> {
    /// What `caller` is. An object that another provider made may not fit the schema.
    pub fn as_caller(&self, object: &Value) -> Value {
        let block = &self.schema.block;
        if object.ty().conforms_to(block.implied_type()) {
            hide_copies(&block.mark_sensitive(object), block, Copies::Whole)
        } else {
            object.clone()
        }
    }
}
