//! `expect_failures`: matching failed conditions with the objects that were expected to fail.

use terrane_config::{Condition, ExpectedFailure, Module, TestRun};
use terrane_diag::{Diagnostic, Diagnostics, Kind, Severity, Span};

fn is_failed_condition(diagnostic: &Diagnostic) -> bool {
    matches!(diagnostic.kind, Kind::FailedCheck | Kind::FailedCondition)
}

/// A `check` block is judged again by the apply, and only that verdict counts.
pub fn drop_check_results(diags: &mut Diagnostics) {
    diags.retain(|it| it.kind != Kind::FailedCheck);
}

/// Removes the failures that were expected, and reports the expected ones that are missing.
pub fn settle(run: &TestRun, module: &Module, diags: &mut Diagnostics) {
    let mut missing = Vec::new();
    for (expected, span) in &run.expected_failures {
        let places = condition_spans(expected, module);
        let before = diags.len();
        diags.retain(|it| !is_failed_condition(it) || it.span.is_none_or(|span| !places.contains(&span)));
        if diags.len() == before {
            let detail = format!("{} was expected to fail a condition, but did not.", span.text());
            missing.push(Diagnostic::error("Missing expected failure", detail).at(*span));
        }
    }
    // Outside a test, a failed check is only a warning.
    diags.iter_mut().filter(|it| it.kind == Kind::FailedCheck).for_each(|it| it.severity = Severity::Error);
    diags.extend(missing);
}

fn condition_spans(expected: &ExpectedFailure, module: &Module) -> Vec<Span> {
    let lists: Option<[&[Condition]; 2]> = match expected {
        ExpectedFailure::Variable(name) => module.variables.get(name).map(|it| [&it.validations[..], &[]]),
        ExpectedFailure::Output(name) => module.outputs.get(name).map(|it| [&it.preconditions[..], &[]]),
        ExpectedFailure::Check(name) => module.checks.get(name).map(|it| [&it.asserts[..], &[]]),
        ExpectedFailure::Resource(address) => module
            .resources
            .get(address)
            .map(|it| [&it.lifecycle.preconditions[..], &it.lifecycle.postconditions]),
    };
    lists.into_iter().flatten().flatten().map(|rule| rule.condition.span).collect()
}
