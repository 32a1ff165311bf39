//! The reference's progress lines.

use std::time::Duration;

use terrane_engine::{Event, Operation};

use super::tracker::{Label, Task, label};
use crate::human::change::object_name;

/// `Creating` and `Creation complete`.
pub(crate) fn verbs(operation: Operation) -> (&'static str, &'static str) {
    match operation {
        Operation::Refresh => ("Refreshing state", "Refresh complete"),
        Operation::Read => ("Reading", "Read complete"),
        Operation::Import => ("Importing", "Import complete"),
        Operation::Create => ("Creating", "Creation complete"),
        Operation::Update => ("Modifying", "Modifications complete"),
        Operation::Delete => ("Destroying", "Destruction complete"),
        Operation::Forget => ("Forgetting", "Forgotten"),
        Operation::Open => ("Opening", "Open complete"),
        Operation::Renew => ("Renewing", "Renew complete"),
        Operation::Close => ("Closing", "Close complete"),
    }
}

/// ` [id=abc]`, or nothing.
pub(crate) fn suffix(label: &Label) -> String {
    suffix_pieces(label).collect()
}

fn suffix_pieces(label: &Label) -> impl Iterator<Item = &str> {
    label.iter().flat_map(|(key, value)| [" [", key, "=", value, "]"])
}

pub(crate) fn whole_seconds(duration: Duration) -> u64 {
    (duration + Duration::from_millis(500)).as_secs()
}

/// `7s`, `1m0s` or `2h0m7s`.
pub(crate) fn elapsed(duration: Duration) -> String {
    let seconds = whole_seconds(duration);
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

pub(super) fn subject(task: &Task) -> String {
    in_root(task.root.as_deref(), object_name(&task.address, task.deposed))
}

pub(super) fn in_root(root: Option<&str>, line: String) -> String {
    match root {
        Some(root) => format!("[{root}] {line}"),
        None => line,
    }
}

pub(super) fn of_event(event: &Event<'_>, applying: bool) -> Option<String> {
    Some(match *event {
        Event::Started { operation: Operation::Forget, .. } => return None,
        Event::Started { address, deposed, operation, value } => {
            let verb = if operation == Operation::Import && !applying {
                "Preparing import"
            } else {
                verbs(operation).0
            };
            let mut line = object_name(address, deposed);
            line.extend([": ", verb, "..."]);
            line.extend(suffix_pieces(&label(value)));
            line
        }
        Event::Finished { failed: true, .. } => return None,
        Event::Finished { operation: Operation::Refresh | Operation::Forget, .. } => return None,
        Event::Finished { operation: Operation::Import, .. } if !applying => return None,
        Event::Finished { address, operation: Operation::Import, value, .. } => {
            format!("{address}: Import complete{}", suffix(&label(value)))
        }
        Event::Finished { address, operation, value, elapsed: duration, .. } => {
            format!("{address}: {} after {}{}", verbs(operation).1, elapsed(duration), suffix(&label(value)))
        }
        Event::UpdateUnneeded { .. } | Event::ConditionFailed { .. } => return None,
        Event::OpenDeferred { address } => format!("{address}: Configuration unknown, deferring..."),
        Event::Action { invocation, progress } => {
            crate::human::invocations::progress_line(invocation, progress)?
        }
        Event::ProvisionerStarted { address, kind } => format!("{address}: Provisioning with '{kind}'..."),
        Event::ProvisionerOutput { line, .. } if line.trim().is_empty() => return None,
        Event::ProvisionerOutput { address, kind, line } => {
            format!("{address} ({kind}): {}", line.trim_end())
        }
        Event::ApplyStarted { .. } | Event::ProvisionerFinished { .. } => return None,
    })
}

pub(super) fn reminder(task: &Task, label: &Label, duration: Duration) -> String {
    let label = label.as_ref().map(|(key, value)| format!("{key}={value}, ")).unwrap_or_default();
    let verb = verbs(task.operation).0.to_lowercase();
    format!("{}: Still {verb}... [{label}{} elapsed]", subject(task), elapsed(duration))
}
