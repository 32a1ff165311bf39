//! The plan of several roots.

use terrane_diag::Diagnostic;
use terrane_engine::{Plan, RootPlan, Summary};

use super::plan::{body, counts, footnote, has_entries, heading, no_changes};
use crate::style::{Paint, Style, put};

/// A section for each root that changes, between one title and one `Plan:` line.
pub fn roots(roots: &[RootPlan<'_>], style: Style) -> Result<String, Diagnostic> {
    let plans: Vec<&Plan> = roots.iter().map(|root| root.plan).collect();
    let (mut out, mut unchanged) = (String::from("\n"), Vec::new());
    let has_resources = plans.iter().any(|plan| has_entries(plan));
    if has_resources {
        heading(&mut out, &plans, style);
    }
    for root in roots {
        let mut section = String::new();
        if body(&mut section, root.plan, root.providers, style, false)? {
            put!(out, "{}\n\n{section}", root_title(root.directory, style));
        } else {
            unchanged.push(root.directory);
        }
    }
    match plans.first() {
        Some(plan) if unchanged.len() == roots.len() => no_changes(&mut out, plan.mode, style),
        _ if unchanged.is_empty() => {}
        _ => put!(out, "Nothing changes in {}.\n\n", unchanged.join(", ")),
    }
    if has_resources {
        counts(&mut out, Summary::of_all(plans.iter().copied()), style);
    }
    Ok(out + &footnote(&plans, style))
}

pub fn root_title(directory: &str, style: Style) -> String {
    style.paint(Paint::Bold, &format!("=== Root {directory} ==="))
}

/// How far an apply that failed has got, from each root and its word.
pub fn fates(fates: &[(&str, &str)], style: Style) -> String {
    let mut out = String::new();
    for word in ["done", "failed", "unfinished", "skipped"] {
        let names: Vec<&str> = fates.iter().filter(|(_, it)| *it == word).map(|(name, _)| *name).collect();
        if !names.is_empty() {
            put!(out, "\n{} {}", style.tint(Paint::Bold, &format!("Roots {word}:")), names.join(", "));
        }
    }
    if out.is_empty() { out } else { out + "\n" }
}
