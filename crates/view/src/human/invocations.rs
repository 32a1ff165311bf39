//! The actions that a plan invokes, and their progress.

use terrane_diag::Diagnostic;
use terrane_engine::{ActionEvent, ActionFailure, ActionProgress, Invocation, Plan};

use crate::Schemas;
use crate::diff::{Options, Pair, Renderer};
use crate::style::{Paint, Style, put};

/// An entry for each invocation, with its arguments.
pub(crate) fn entries(plan: &Plan, schemas: &dyn Schemas, style: Style) -> Result<String, Diagnostic> {
    let mut out = String::new();
    for invocation in &plan.invocations.all {
        let (address, schema) = (&invocation.address, schemas.of_invocation(invocation)?);
        put!(out, "  {} {}\n", style.tint(Paint::Bold, &format!("# {address}")), predicate(invocation));
        match invocation.trigger.map(|trigger| trigger.on_failure) {
            Some(ActionFailure::Continue) => out.push_str("  # (if it fails, the apply goes on)\n"),
            Some(ActionFailure::Taint) => out.push_str("  # (if it fails, the object is tainted)\n"),
            Some(ActionFailure::Halt) | None => {}
        }
        let mut config = String::from("config ");
        let diff = Pair::unchanged(&invocation.config).by_block(&schema.block);
        Renderer { out: &mut config, style, symbols: false }.diff(&diff, Options::showing_unchanged(true));
        put!(out, "    action \"{}\" \"{}\" {{\n", address.action.type_name, address.action.name);
        config
            .lines()
            .for_each(|line| put!(out, "{}{line}\n", if line.is_empty() { "" } else { "        " }));
        out.push_str("    }\n\n");
    }
    Ok(out)
}

pub(crate) fn predicate(invocation: &Invocation) -> String {
    let Some(caller) = &invocation.caller else { return "will be invoked".to_owned() };
    let deposed = invocation.trigger.and_then(|trigger| trigger.deposed);
    let caller = deposed.map_or_else(|| caller.to_string(), |key| format!("{caller} (deposed object {key})"));
    let (when, change) = match invocation.event() {
        None => return format!("will be invoked for {caller}"),
        Some(ActionEvent::BeforeDestroy) => ("before", "destroyed"),
        Some(ActionEvent::AfterDestroy) => ("after", "destroyed"),
        Some(ActionEvent::BeforeCreate) => ("before", "created"),
        Some(ActionEvent::AfterCreate) => ("after", "created"),
        Some(ActionEvent::BeforeUpdate) => ("before", "updated"),
        Some(ActionEvent::AfterUpdate) => ("after", "updated"),
    };
    format!("will be invoked {when} {caller} is {change}")
}

pub(crate) fn progress_line(invocation: &Invocation, progress: ActionProgress<'_>) -> Option<String> {
    let caller = invocation.caller.as_ref().filter(|_| invocation.trigger.is_some());
    let cause = caller.map_or_else(|| "CLI".to_owned(), ToString::to_string);
    let name = format!("{} (triggered by {cause})", invocation.address);
    match progress {
        ActionProgress::Started => Some(format!("Action started: {name}")),
        ActionProgress::Said(message) => {
            let lines = message.lines().map(str::trim_end).filter(|line| !line.is_empty());
            lines.map(|line| format!("Action {name}: {line}")).reduce(|all, line| all + "\n" + &line)
        }
        ActionProgress::Completed => Some(format!("Action complete: {name}")),
        ActionProgress::Failed(_) => Some(format!("Action failed: {name}")),
    }
}
