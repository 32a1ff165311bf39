//! The events of the stream that report progress.

use std::time::Duration;

use terrane_addr::AbsResourceInstance;
use terrane_engine::{Event, Operation};

use super::stream::{line, resource};
use super::writer::Writer;
use crate::progress::lines::{elapsed, suffix, verbs, whole_seconds};
use crate::progress::tracker::{Label, Task, label};

fn hook(
    kind: &str,
    address: &AbsResourceInstance,
    message: &str,
    members: impl FnOnce(&mut Writer),
) -> String {
    line("info", kind, &format!("{address}: {message}"), |json| {
        json.key("hook").object(|json| {
            resource(json.key("resource"), address);
            members(json);
        });
    })
}

/// For what the stream counts as applying: the `action`, the verb and the noun.
fn applied(operation: Operation) -> Option<(&'static str, &'static str, &'static str)> {
    match operation {
        Operation::Read => Some(("read", "Refreshing", "Refresh")),
        Operation::Create => Some(("create", "Creating", "Creation")),
        Operation::Update => Some(("update", "Modifying", "Modifications")),
        Operation::Delete => Some(("delete", "Destroying", "Destruction")),
        Operation::Refresh | Operation::Import | Operation::Forget => None,
        Operation::Open | Operation::Renew | Operation::Close => None,
    }
}

fn is_ephemeral(operation: Operation) -> bool {
    matches!(operation, Operation::Open | Operation::Renew | Operation::Close)
}

fn ephemeral(kind: &str, address: &AbsResourceInstance, message: &str) -> String {
    hook(kind, address, message, |json| json.key("Msg").string(message))
}

fn labelled(json: &mut Writer, label: &Label) {
    if let Some((key, value)) = label {
        json.key("id_key").string(key);
        json.key("id_value").string(value);
    }
}

pub(super) fn of_event(event: &Event<'_>) -> Option<String> {
    let provisioner = |name: &str, address, kind: &str, message: String, output: &str| {
        Some(hook(name, address, &message, |json| {
            json.key("provisioner").string(kind);
            json.text("output", output);
        }))
    };
    match *event {
        Event::Started { address, operation, value, .. } => started(address, operation, &label(value)),
        Event::Finished { address, operation, value, elapsed, failed, .. } => {
            finished(address, operation, (!failed).then(|| label(value)), elapsed)
        }
        Event::Action { invocation, progress } => Some(super::invocations::hook(invocation, progress)),
        Event::ProvisionerStarted { address, kind } => {
            provisioner("provision_start", address, kind, format!("Provisioning with '{kind}'..."), "")
        }
        Event::ProvisionerOutput { line, .. } if line.trim().is_empty() => None,
        Event::ProvisionerOutput { address, kind, line } => provisioner(
            "provision_progress",
            address,
            kind,
            format!("({kind}): {}", line.trim_end()),
            line.trim_end(),
        ),
        Event::ProvisionerFinished { address, kind, failed } => {
            let outcome = if failed { "errored" } else { "complete" };
            provisioner(
                &format!("provision_{outcome}"),
                address,
                kind,
                format!("({kind}) Provisioning {outcome}"),
                "",
            )
        }
        Event::ApplyStarted { .. }
        | Event::OpenDeferred { .. }
        | Event::UpdateUnneeded { .. }
        | Event::ConditionFailed { .. } => None,
    }
}

fn started(address: &AbsResourceInstance, operation: Operation, label: &Label) -> Option<String> {
    if is_ephemeral(operation) {
        return Some(ephemeral("ephemeral_action_started", address, &format!("{}...", verbs(operation).0)));
    }
    if operation == Operation::Refresh {
        let message = format!("Refreshing state...{}", suffix(label));
        return Some(hook("refresh_start", address, &message, |json| labelled(json, label)));
    }
    let (action, verb, _) = applied(operation)?;
    Some(hook("apply_start", address, &format!("{verb}...{}", suffix(label)), |json| {
        json.key("action").string(action);
        labelled(json, label);
    }))
}

/// `result` is `None` after a failure.
fn finished(
    address: &AbsResourceInstance,
    operation: Operation,
    result: Option<Label>,
    took: Duration,
) -> Option<String> {
    if is_ephemeral(operation) {
        return result.map(|_| ephemeral("ephemeral_action_complete", address, verbs(operation).1));
    }
    if operation == Operation::Refresh {
        let label = result?;
        let message = format!("Refresh complete{}", suffix(&label));
        return Some(hook("refresh_complete", address, &message, |json| labelled(json, &label)));
    }
    let (action, _, noun) = applied(operation)?;
    let outcome = if result.is_some() { "complete" } else { "errored" };
    let label = result.flatten();
    let message = format!("{noun} {outcome} after {}{}", elapsed(took), suffix(&label));
    Some(hook(&format!("apply_{outcome}"), address, &message, |json| {
        json.key("action").string(action);
        labelled(json, &label);
        json.key("elapsed_seconds").literal(whole_seconds(took));
    }))
}

pub(super) fn reminder(task: &Task, duration: Duration) -> Option<String> {
    let (action, verb, _) = applied(task.operation)?;
    let message = format!("Still {}... [{} elapsed]", verb.to_lowercase(), elapsed(duration));
    Some(hook("apply_progress", &task.address, &message, |json| {
        json.key("action").string(action);
        json.key("elapsed_seconds").literal(whole_seconds(duration));
    }))
}
