//! `expect_failures`: matching failed conditions with the objects that were expected to fail.

use terrane_addr::{Checkable, ConfigCheckable, InstanceKey, ModulePath, Resource};
use terrane_config::{Condition, Config, ExpectedFailure, Module, TestRun};
use terrane_diag::{Diagnostic, Diagnostics, Kind, Severity};
use terrane_engine::Plan;
use terrane_state::{CheckResults, CheckStatus};

/// A `check` block is judged again by an ordinary apply, and only that verdict counts.
pub fn drop_check_results(diags: &mut Diagnostics) {
    diags.retain(|it| it.kind != Kind::FailedCheck);
}

/// A failure for each `check` block that a plan cannot decide, in a run that will not apply it.
pub fn undecided_checks(plan: &Plan, config: &Config) -> Diagnostics {
    let failures = plan.checks.iter().filter(|_| !plan.errored).filter_map(|(address, result)| {
        let ConfigCheckable::Check { module, name } = address else { return None };
        result.objects.values().find(|object| object.status == CheckStatus::Unknown)?;
        let check = config.descendant(module)?.module.checks.get(name)?;
        let detail = format!("A condition of check.{name} depends on values that a plan does not know.");
        let failure = Diagnostic::error("Check block assertion known after apply", detail);
        let hint = "Use command = apply, give the values with a mock or an override, or list the check in expect_failures.";
        Some(failure.of_kind(Kind::FailedCheck).at(check.span).hint(hint))
    });
    failures.collect()
}

/// Removes the failures that were expected, and reports the expected ones that are missing.
pub fn settle(run: &TestRun, module: &Module, results: &CheckResults, diags: &mut Diagnostics) {
    let all = || run.expected_failures.iter().map(|(expected, _)| expected);
    let unmet = run.expected_failures.iter().filter(|(expected, _)| {
        let is_the_instance = match expected {
            ExpectedFailure::Resource(resource, key) => {
                key.is_none() || failed_keys(resource, results).any(|it| it == key)
            }
            _ => true,
        };
        !is_the_instance || !diags.iter().any(|it| is_failure_of(expected, module, it))
    });
    let missing: Vec<_> = unmet
        .map(|(_, span)| {
            let detail = format!("{} was expected to fail a condition, but did not.", span.text());
            Diagnostic::error("Missing expected failure", detail).at(*span)
        })
        .collect();
    for expected in all() {
        // The instances of a block fail at one place, so its failures go only if every instance was expected.
        let covers_the_block = match expected {
            ExpectedFailure::Resource(resource, key) if !key.is_none() => failed_keys(resource, results)
                .all(|key| all().any(|it| *it == ExpectedFailure::Resource(resource.clone(), key.clone()))),
            _ => true,
        };
        diags.retain(|it| !(covers_the_block && is_failure_of(expected, module, it)));
    }
    // Outside a test, a failed check is only a warning.
    diags.iter_mut().filter(|it| it.kind == Kind::FailedCheck).for_each(|it| it.severity = Severity::Error);
    diags.extend(missing);
}

fn failed_keys<'r>(
    resource: &Resource,
    results: &'r CheckResults,
) -> impl Iterator<Item = &'r InstanceKey> + use<'r> {
    let result = results.get(&ConfigCheckable::Resource(resource.in_module(&ModulePath::root())));
    result.into_iter().flat_map(|result| &result.objects).filter_map(|(address, object)| match address {
        Checkable::Resource(instance) if object.status == CheckStatus::Fail => Some(&instance.key),
        _ => None,
    })
}

fn is_failure_of(expected: &ExpectedFailure, module: &Module, diagnostic: &Diagnostic) -> bool {
    let is_among =
        |rules: &[Condition]| rules.iter().any(|rule| Some(rule.condition.span) == diagnostic.span);
    // A condition that only warns, as in a refresh-only run, has not failed.
    (diagnostic.kind == Kind::FailedCheck
        || (diagnostic.kind == Kind::FailedCondition && diagnostic.is_error()))
        && match expected {
            ExpectedFailure::Variable(name) => {
                module.variables.get(name).is_some_and(|it| is_among(&it.validations))
            }
            ExpectedFailure::Output(name) => {
                module.outputs.get(name).is_some_and(|it| is_among(&it.preconditions))
            }
            ExpectedFailure::Resource(address, _) => module.resources.get(address).is_some_and(|it| {
                is_among(&it.lifecycle.preconditions) || is_among(&it.lifecycle.postconditions)
            }),
            ExpectedFailure::Check(name) => module.checks.get(name).is_some_and(|check| {
                let is_about_its_data =
                    check.data.as_ref().is_some_and(|it| diagnostic.address == Some(it.to_string()));
                is_among(&check.asserts) || diagnostic.span == Some(check.span) || is_about_its_data
            }),
        }
}
