//! Running actions. Each is journalled before it starts, because nothing in the state shows that it ran.

use std::ops::Range;
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Severity};
use terrane_state::{ActionStage, Object, Status, Update};
use terrane_value::Value;

use super::Applier;
use crate::graph::{ActionNode, NodeId};
use crate::object::is_compatible;
use crate::schedule::{Failed, Reported};
use crate::walk::Connection;
use crate::{ActionEvent, ActionFailure, ActionProgress, Event, Invocation, ResourceChange};

impl Applier<'_> {
    /// Runs what comes before a change. `object` is the `caller`.
    pub(super) fn invoke_before(
        &self,
        change: &ResourceChange,
        event: ActionEvent,
        object: &Value,
    ) -> Reported {
        let range = self.plan.invocations.at(change, event);
        if range.is_empty() {
            return Ok(());
        }
        self.invoke_each(range, Some(object))?;
        self.may_go_on()
    }

    /// Notes that a change has happened, so that its actions are missed if they do not follow.
    pub(super) fn note_due(&self, change: &ResourceChange, event: ActionEvent) -> Reported {
        for position in self.plan.invocations.at(change, event) {
            self.due.lock().insert(position);
            self.journal(&self.plan.invocations.all[position], ActionStage::Due)?;
        }
        Ok(())
    }

    /// Runs the actions of one step, for an instance that has its value by now.
    pub(super) fn invoke_step(&self, range: Range<usize>) -> Reported {
        let object = self.plan.invocations.all[range.start].caller.as_ref().and_then(|caller| {
            let node = self.walk.graph.find_resource(&caller.config())?;
            let (_, frame) = self.walk.find_frame(&caller.module).ok()??;
            self.walk.instances(node).get(frame)?.get(&caller.key)
        });
        self.invoke_each(range, object.as_ref())
    }

    pub(super) fn invoke_each(&self, range: Range<usize>, object: Option<&Value>) -> Reported {
        for position in range {
            self.may_go_on()?;
            let invocation = &self.plan.invocations.all[position];
            let (node, action) = self.walk.graph.find_action(&invocation.address).ok_or(Failed)?;
            let connection = self.walk.stored_connection(&invocation.provider, &invocation.address)?;
            let config = self.arguments(invocation, (node, action), connection, object)?;
            self.journal(invocation, ActionStage::Started)?;
            self.due.lock().remove(&position);
            let (has_ended, findings) = self.call(invocation, action, connection, &config);
            let outcome = self.judge(invocation, findings);
            if has_ended {
                self.journal(invocation, ActionStage::Finished)?;
            }
            outcome?;
        }
        Ok(())
    }

    /// The walk reports the interrupt.
    fn may_go_on(&self) -> Reported {
        if self.walk.context.interrupt.is_requested() { Err(Failed) } else { Ok(()) }
    }

    fn journal(&self, invocation: &Invocation, stage: ActionStage) -> Reported {
        self.sunk(self.sink.action(&invocation.to_string(), stage))
    }

    /// Those of the plan, with what it left unknown or could not hold.
    fn arguments(
        &self,
        invocation: &Invocation,
        (node, action): (NodeId, &ActionNode<'_>),
        connection: &Connection,
        object: Option<&Value>,
    ) -> Reported<Value> {
        if invocation.is_settled {
            return Ok(invocation.config.clone());
        }
        let (graph, address) = (self.walk.graph, &invocation.address);
        let resource =
            invocation.caller.as_ref().and_then(|it| graph.resource(graph.find_resource(&it.config())?));
        let object = resource.zip(object).map(|(resource, object)| resource.as_caller(object));
        let place = self.walk.action_place(node, address, object);
        let config = self.walk.action_config(action, place, &*connection.provider, address)?;
        let shown = action.schema.block.without_write_only(&config).unmark_deep().0;
        let (summary, fault) = if !config.is_wholly_known() {
            ("Configuration contains unknown value", "are still unknown when it is to run")
        } else if !is_compatible(&invocation.config.unmark_deep().0, &shown) {
            ("Action changed since the plan", "are no longer those that the plan showed")
        } else {
            return Ok(config);
        };
        let error =
            Diagnostic::error(summary, format!("Some arguments of {invocation} {fault}. It was not run."));
        Err(self.walk.report.fail(error.at(action.block.span).about(address)))
    }

    /// Whether the provider said how the action ended, and what it found. An action can print any part of a secret,
    /// so all that it says is withheld if it is given one.
    fn call(
        &self,
        invocation: &Invocation,
        action: &ActionNode<'_>,
        connection: &Connection,
        config: &Value,
    ) -> (bool, Diagnostics) {
        const WITHHELD: &str = "(output suppressed due to a sensitive or write-only value in config)";
        let tell = |progress: ActionProgress<'_>| {
            self.walk.context.observer.observe(Event::Action { invocation, progress });
        };
        let is_secret = holds_secret(config);
        tell(ActionProgress::Started);
        let said = |message: &str| tell(ActionProgress::Said(if is_secret { WITHHELD } else { message }));
        let type_name = &invocation.address.action.type_name;
        let answer = connection.provider.invoke_action(type_name, &config.unmark_deep().0, &said);
        let has_ended = answer.value.is_some();
        let mut findings = action.hear(answer, invocation, config);
        findings.iter_mut().filter(|_| is_secret && has_ended).for_each(|it| it.detail = WITHHELD.to_owned());
        match findings.iter().find(|it| it.is_error()) {
            Some(error) => tell(ActionProgress::Failed(&format!("{}: {}", error.summary, error.detail))),
            None => tell(ActionProgress::Completed),
        }
        (has_ended, findings)
    }

    /// Does what `on_failure` says.
    fn judge(&self, invocation: &Invocation, mut findings: Diagnostics) -> Reported {
        let on_failure = invocation.trigger.filter(|_| findings.has_errors()).map(|it| it.on_failure);
        let remark = match on_failure {
            Some(ActionFailure::Continue) => Some("The apply went on, because of on_failure = continue."),
            Some(ActionFailure::Taint) if self.taint(invocation) => {
                Some("The object is tainted, because of on_failure = taint. The next apply replaces it.")
            }
            _ => None,
        };
        for error in findings.iter_mut().filter(|it| it.is_error() && remark.is_some()) {
            error.hint = remark.map(str::to_owned);
            if on_failure == Some(ActionFailure::Continue) {
                error.severity = Severity::Warning;
            }
        }
        self.walk.report.add_all(findings)
    }

    /// Before a create and around a destroy, there is no object that could be at fault.
    fn taint(&self, invocation: &Invocation) -> bool {
        use ActionEvent::{AfterCreate, AfterUpdate, BeforeUpdate};
        let update = || {
            let addr = invocation.caller.clone()?;
            let instance = self.state.lock().instance(&addr)?.clone();
            let object = Object { status: Status::Tainted, ..Object::clone(instance.current.as_ref()?) };
            Some(Update::Object {
                addr,
                deposed: None,
                provider: instance.provider,
                object: Some(Arc::new(object)),
            })
        };
        let update =
            matches!(invocation.event(), Some(AfterCreate | BeforeUpdate | AfterUpdate)).then(update);
        update.flatten().is_some_and(|update| self.record(vec![update]).is_ok())
    }

    /// No later plan has these again, since their changes are made.
    pub(super) fn missed_actions(&self) -> Option<Diagnostic> {
        let due = self.due.lock();
        let list: String = due.iter().map(|&it| format!("\n  - {}", self.plan.invocations.all[it])).collect();
        let detail = format!("The changes that trigger these were made, so no later apply runs them:{list}");
        let warning = Diagnostic::warning("Actions did not run", detail);
        (!due.is_empty())
            .then(|| warning.hint("Run each that you need with \"terrane apply -invoke=ADDRESS\". If it reads \"caller\", add -target=INSTANCE, or it runs for every instance."))
    }
}

/// A schema marks its sensitive arguments even where they are not set.
fn holds_secret(value: &Value) -> bool {
    !value.is_null() && (!value.marks().is_empty() || value.children().iter().any(holds_secret))
}
