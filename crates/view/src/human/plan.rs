//! A whole plan.

use rustc_hash::FxHashMap;
use terrane_diag::Diagnostic;
use terrane_engine::{Action, Mode, Plan, Summary};
use terrane_environment::cores;

use super::change;
use crate::Schemas;
use crate::diff::{Edit, Options, Pair, Renderer, padded};
use crate::style::{Paint, Style, put};
use crate::wording::{applied_line, planned_counts, unread_note};

const LEGEND: [(Action, &str); 8] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place (current -> planned)"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::ForgetThenCreate, "forget and then create replacement"),
    (Action::Read, "read (data resources)"),
    (Action::Forget, "forget"),
];

pub fn plan(plan: &Plan, schemas: &dyn Schemas, style: Style) -> Result<String, Diagnostic> {
    let mut out = String::from("\n");
    if !body(&mut out, plan, schemas, style, true)? {
        no_changes(&mut out, plan.mode, style);
    }
    Ok(out + &footnote(&[plan], style))
}

/// Whether any object or action is listed.
pub(super) fn has_entries(plan: &Plan) -> bool {
    plan.changes.iter().any(change::is_shown) || !plan.invocations.all.is_empty()
}

/// False if there is nothing to say. `is_alone` adds the lines that a plan has once.
pub(super) fn body(
    out: &mut String,
    plan: &Plan,
    schemas: &dyn Schemas,
    style: Style,
    is_alone: bool,
) -> Result<bool, Diagnostic> {
    let has_resources = has_entries(plan);
    let outputs = output_changes(plan, style);
    let is_empty = !has_resources && outputs.is_empty();
    let drift = if is_empty && plan.mode != Mode::RefreshOnly {
        String::new()
    } else {
        relevant_drift(plan, schemas, style)?
    };
    if !drift.is_empty() {
        drift_section(out, &drift, plan.mode, style);
    }
    if has_resources && is_alone {
        heading(out, &[plan], style);
    }
    entries(out, plan, schemas, style)?;
    out.push_str(&super::invocations::entries(plan, schemas, style)?);
    if has_resources && is_alone {
        counts(out, plan.summary(), style);
    }
    if !outputs.is_empty() {
        put!(*out, "Changes to Outputs:\n{outputs}\n");
        if !has_resources && is_alone {
            out.push_str(
                "Applying this plan saves these output values to the state, and changes no real object.\n\n",
            );
        }
    }
    *out += &super::waiting(&plan.deferred, style);
    if is_empty && plan.errored {
        put!(*out, "{} The errors below stopped it.\n\n", style.tint(Paint::Danger, "Planning failed."));
    }
    Ok(!is_empty || plan.errored || !drift.is_empty() || !plan.deferred.is_empty())
}

fn entries(out: &mut String, plan: &Plan, schemas: &dyn Schemas, style: Style) -> Result<(), Diagnostic> {
    /// Fewer are drawn before a thread has started.
    const LEAST_PART: usize = 200;
    let shown: Vec<_> = plan.changes.iter().filter(|it| change::is_shown(it)).collect();
    let parts = cores::in_parts(shown.len(), LEAST_PART, |range| {
        shown[range].iter().try_fold(String::new(), |mut text, entry| {
            change::planned(&mut text, entry, &schemas.of_change(entry)?.block, style);
            Ok(text)
        })
    });
    parts.into_iter().try_for_each(|text| text.map(|text| out.push_str(&text)))
}

pub(super) fn no_changes(out: &mut String, mode: Mode, style: Style) {
    put!(
        *out,
        "{} {}\n\n",
        style.tint(Paint::Success, "No changes."),
        style.tint(Paint::Bold, all_is_well(mode))
    );
}

pub(super) fn footnote(plans: &[&Plan], style: Style) -> String {
    unread_note(plans.iter().copied()).map(|note| note + "\n\n").unwrap_or_default()
        + &style
            .paint(Paint::Dim, "Any refresh was in memory only: planning does not change the stored state.")
        + "\n"
}

/// The last line of an apply.
pub fn applied(summary: Summary, destroy: bool, style: Style) -> String {
    format!("\n{}\n", style.tint(Paint::Success, &applied_line(summary, destroy)))
}

pub(crate) fn all_is_well(mode: Mode) -> &'static str {
    match mode {
        Mode::Normal => "Your infrastructure matches the configuration.",
        Mode::Destroy => "No objects need to be destroyed.",
        Mode::RefreshOnly => "Your infrastructure still matches the configuration.",
    }
}

/// The entries for what changed outside: all in a refresh-only plan, and otherwise what the changes read.
fn relevant_drift(plan: &Plan, schemas: &dyn Schemas, style: Style) -> Result<String, Diagnostic> {
    let mut out = String::new();
    let mut read = FxHashMap::<_, Vec<_>>::default();
    for attribute in plan.relevant_attributes.iter().filter(|_| !plan.drift.is_empty()) {
        read.entry(&attribute.resource).or_default().push(&attribute.path);
    }
    for drift in &plan.drift {
        let relevant = match read.get(&drift.address) {
            _ if plan.mode == Mode::RefreshOnly => None,
            Some(paths) => Some(paths.as_slice()),
            None => continue,
        };
        change::drifted(&mut out, drift, &schemas.of_change(drift)?.block, relevant, style);
    }
    Ok(out)
}

/// The names under which a title is printed. Plain text may be read by a script that knows the title with
/// terrane's name, or by a review bot that knows it only with a peer's, so it has both.
fn names(peer: &'static str, style: Style) -> impl Iterator<Item = &'static str> {
    std::iter::once("terrane").chain((!style.color).then_some(peer))
}

/// tfcmt takes what lies between the title and the sentence that starts with "Unless", and crashes on one without
/// the other. Atlantis knows the title only with the name Terraform.
fn drift_section(out: &mut String, drift: &str, mode: Mode, style: Style) {
    for name in names("Terraform", style) {
        let title = format!("Objects have changed outside of {name}");
        put!(*out, "{} {}\n", style.tint(Paint::Cyan, "Note:"), style.tint(Paint::Bold, &title));
    }
    put!(*out, "\n{drift}");
    out.push_str("Unless you have made equivalent changes to your configuration, ");
    out.push_str(if mode == Mode::RefreshOnly {
        "a later plan may undo these.\nThis plan is refresh-only: applying it records these values in the state, and undoes nothing.\n\n"
    } else {
        "the plan below may undo these.\n\n"
    });
    put!(*out, "{}\n\n", style.tint(Paint::Dim, &"─".repeat(77)));
}

pub(super) fn heading(out: &mut String, plans: &[&Plan], style: Style) {
    let shown = || plans.iter().flat_map(|plan| &plan.changes).filter(|it| change::is_shown(it));
    if shown().any(|change| change.action.is_change()) {
        out.push_str("Resource actions are indicated with the following symbols:\n");
        for (action, meaning) in
            LEGEND.into_iter().filter(|(action, _)| shown().any(|it| it.action == *action))
        {
            put!(*out, "{} {meaning}\n", change::symbol(action, style));
        }
        out.push('\n');
    }
    if plans.iter().any(|plan| plan.errored) {
        out.push_str("terrane planned the following actions, but then encountered a problem:\n");
    } else {
        // tfcmt finds the changes by this whole line.
        names("OpenTofu", style).for_each(|name| put!(*out, "{name} will perform the following actions:\n"));
    }
    out.push('\n');
}

pub(super) fn counts(out: &mut String, summary: Summary, style: Style) {
    put!(*out, "{} {}\n\n", style.tint(Paint::Bold, "Plan:"), planned_counts(summary));
}

fn output_changes(plan: &Plan, style: Style) -> String {
    let mut out = String::new();
    let width = plan.outputs.keys().map(|name| name.len()).max().unwrap_or(0);
    for (name, output) in &plan.outputs {
        let pair = Pair::new(&output.before, &output.after).sensitive(output.sensitive);
        let diff = pair.by_shape();
        if diff.edit != Edit::Keep {
            let mut renderer = Renderer { out: &mut out, style, symbols: true };
            renderer.margin(0, diff.edit);
            put!(renderer.out, "{} = ", padded(name, width));
            renderer.diff(&diff, Options::default());
            out.push('\n');
        }
    }
    out
}
