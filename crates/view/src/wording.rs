//! What each action and reason is called, in every view. The matches are exhaustive on purpose.

use terrane_addr::InstanceKey;
use terrane_engine::{Action, Importing, Reason, ResourceChange, Summary};

/// The `actions` of `show -json`.
pub(crate) fn action_words(action: Action) -> &'static [&'static str] {
    match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::ForgetThenCreate => &["forget", "create"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
        Action::Open => &["open"],
    }
}

/// The `action` of the event stream.
pub(crate) fn streamed_action(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete | Action::ForgetThenCreate => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
        Action::Open => "open",
    }
}

/// The `action_reason` of `show -json`.
pub(crate) fn reason_code(reason: Reason) -> &'static str {
    match reason {
        Reason::ReplaceBecauseTainted => "replace_because_tainted",
        Reason::ReplaceByRequest => "replace_by_request",
        Reason::ReplaceByTriggers => "replace_by_triggers",
        Reason::ReplaceBecauseCannotUpdate => "replace_because_cannot_update",
        Reason::DeleteBecauseNoResourceConfig => "delete_because_no_resource_config",
        Reason::DeleteBecauseWrongRepetition => "delete_because_wrong_repetition",
        Reason::DeleteBecauseCountIndex => "delete_because_count_index",
        Reason::DeleteBecauseEachKey => "delete_because_each_key",
        Reason::DeleteBecauseEnabledFalse => "delete_because_enabled_false",
        Reason::DeleteBecauseNoModule => "delete_because_no_module",
        Reason::DeleteBecauseNoMoveTarget => "delete_because_no_move_target",
        Reason::ForgetBecauseConfigured => "forgot_because_lifecycle_destroy_in_config",
        Reason::ForgetBecauseMarked => "forgot_because_lifecycle_destroy_in_state",
        Reason::ReadBecauseConfigUnknown => "read_because_config_unknown",
        Reason::ReadBecauseDependencyPending => "read_because_dependency_pending",
        Reason::ReadBecauseCheckNested => "read_because_check_nested",
    }
}

/// The `reason` of the event stream, which has its own words for replacements.
pub(crate) fn streamed_reason(reason: Reason) -> &'static str {
    match reason {
        Reason::ReplaceBecauseTainted => "tainted",
        Reason::ReplaceByRequest => "requested",
        Reason::ReplaceByTriggers => "replace_triggered_by",
        Reason::ReplaceBecauseCannotUpdate => "cannot_update",
        _ => reason_code(reason),
    }
}

/// A reason in the human plan.
pub(crate) enum Explanation {
    /// Follows the address.
    Predicate(&'static str),
    /// Has a line of its own, in parentheses.
    Remark(String),
}

pub(crate) fn explain(reason: Reason, change: &ResourceChange) -> Explanation {
    let address = &change.address;
    Explanation::Remark(match reason {
        Reason::ReplaceBecauseTainted => return Explanation::Predicate("is tainted, so it must be replaced"),
        Reason::ReplaceByRequest => return Explanation::Predicate("will be replaced, as requested"),
        Reason::ReplaceByTriggers => {
            return Explanation::Predicate("will be replaced due to changes in replace_triggered_by");
        }
        Reason::ReplaceBecauseCannotUpdate => return Explanation::Predicate("must be replaced"),
        Reason::DeleteBecauseNoResourceConfig => {
            format!("because {} is not in configuration", address.resource)
        }
        Reason::DeleteBecauseWrongRepetition => match address.key {
            InstanceKey::None => "because resource uses count or for_each".into(),
            InstanceKey::Int(_) => "because resource does not use count".into(),
            InstanceKey::Str(_) => "because resource does not use for_each".into(),
        },
        Reason::DeleteBecauseCountIndex => format!("because index {} is out of range for count", address.key),
        Reason::DeleteBecauseEachKey => format!("because key {} is not in for_each map", address.key),
        Reason::DeleteBecauseEnabledFalse => "because enabled is false".into(),
        Reason::DeleteBecauseNoModule => format!("because {} is not in configuration", address.module),
        Reason::DeleteBecauseNoMoveTarget => {
            let source = change.moved_from.as_ref().unwrap_or(address);
            format!("because {source} was moved to {address}, which is not in configuration")
        }
        Reason::ForgetBecauseConfigured => "because its lifecycle has destroy = false".into(),
        Reason::ForgetBecauseMarked => "because it was last applied with destroy = false".into(),
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known".into(),
        Reason::ReadBecauseDependencyPending => {
            "depends on a resource or a module with changes pending".into()
        }
        Reason::ReadBecauseCheckNested => "config will be reloaded to verify a check block".into(),
    })
}

/// What `-minimal-refresh` has left out of some plans, if they were made with it.
pub(crate) fn unread_note<'p>(plans: impl IntoIterator<Item = &'p terrane_engine::Plan>) -> Option<String> {
    Some(match plans.into_iter().filter_map(|plan| plan.unread).reduce(|a, b| a + b)? {
        0 => "Minimal refresh: 0 objects were not read.".to_owned(),
        1 => "Minimal refresh: 1 object was not read, so this plan cannot show its drift.".to_owned(),
        count => {
            format!("Minimal refresh: {count} objects were not read, so this plan cannot show their drift.")
        }
    })
}

/// The id that a change imports, unless it gives a secret away.
pub(crate) fn public_import_id(change: &ResourceChange) -> Option<&str> {
    match &change.importing {
        Some(importing @ Importing::Id(id)) if !importing.shown(&change.before).is_marked() => Some(id),
        _ => None,
    }
}

fn counts(summary: Summary, [import, add, change, destroy, forget]: [&str; 5]) -> String {
    let parts = [
        (summary.import, import, false),
        (summary.add, add, true),
        (summary.change, change, true),
        (summary.destroy, destroy, true),
        (summary.forget, forget, false),
    ];
    let shown = parts.into_iter().filter(|(count, _, always)| *always || *count > 0);
    shown.map(|(count, word, _)| format!("{count} {word}")).collect::<Vec<_>>().join(", ")
}

fn action_count(summary: Summary, word: &str) -> String {
    if summary.invoke == 0 { String::new() } else { format!(" Actions: {} {word}.", summary.invoke) }
}

/// What follows `Plan: `.
pub(crate) fn planned_counts(summary: Summary) -> String {
    counts(summary, ["to import", "to add", "to change", "to destroy", "to forget"])
        + "."
        + &action_count(summary, "to invoke")
}

pub(crate) fn applied_line(summary: Summary, destroy: bool) -> String {
    let actions = action_count(summary, "invoked");
    if destroy {
        return format!("Destroy complete! Resources: {} destroyed.{actions}", summary.destroy);
    }
    format!(
        "Apply complete! Resources: {}.{actions}",
        counts(summary, ["imported", "added", "changed", "destroyed", "forgotten"])
    )
}
