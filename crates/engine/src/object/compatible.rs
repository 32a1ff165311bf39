//! Whether a later value keeps the promises of a planned one.

use rustc_hash::FxHashSet;
use terrane_value::schema::{Block, Nesting};
use terrane_value::{Kind, PathError, PathStep, Value, conformance_errors};

use super::{Findings, member, same_shape};

/// Whatever is known in `planned` must be the same in `actual`, and unknowns must keep their promises.
pub fn assert_compatible(block: &Block, planned: &Value, actual: &Value) -> Vec<PathError> {
    Findings::of(|findings| object(findings, block, planned, actual))
}

/// The same for a value without a schema.
pub fn is_compatible(planned: &Value, actual: &Value) -> bool {
    Findings::accepts(|findings| value(findings, planned, actual))
}

fn object(findings: &mut Findings, block: &Block, planned: &Value, actual: &Value) {
    match (planned.is_null(), actual.is_null()) {
        _ if !planned.is_known() || planned.is_identical(actual) => return,
        (true, true) => return,
        (true, false) => return findings.report("was absent, but now is present"),
        (false, true) => return findings.report("was present, but now is absent"),
        _ if !actual.is_known() => return findings.report("was known, but now is unknown"),
        _ => {}
    }
    for (name, schema) in &block.attributes {
        let check = |findings: &mut Findings| value(findings, member(planned, name), member(actual, name));
        let is_secret =
            schema.sensitive || schema.nested.as_ref().is_some_and(|inner| inner.block.has_sensitive());
        findings.inside(
            || PathStep::Attr(name.clone()),
            |findings| {
                if !is_secret {
                    check(findings);
                } else if !Findings::accepts(check) {
                    findings.report("inconsistent values for sensitive attribute");
                }
            },
        );
    }
    for (name, nested) in &block.block_types {
        findings.inside(
            || PathStep::Attr(name.clone()),
            |findings| {
                blocks(findings, nested.nesting, &nested.block, member(planned, name), member(actual, name));
            },
        );
    }
}

fn blocks(findings: &mut Findings, nesting: Nesting, block: &Block, planned: &Value, actual: &Value) {
    match nesting {
        Nesting::Single | Nesting::Group => object(findings, block, planned, actual),
        _ if [planned, actual].iter().any(|blocks| blocks.is_null() || !blocks.is_known()) => {}
        Nesting::Set => set(findings, planned, actual, |findings, a, b| object(findings, block, a, b)),
        Nesting::List | Nesting::Map => {
            elements(findings, planned, actual, |findings, a, b| object(findings, block, a, b))
        }
    }
}

fn value(findings: &mut Findings, planned: &Value, actual: &Value) {
    if planned.ty().is_dynamic() || planned == actual || (planned.is_null() && actual.is_null()) {
        return;
    }
    let is_undecided = !actual.is_wholly_known() && actual.ty().has_dynamic();
    if !actual.is_null() && !is_undecided && !conformance_errors(actual.ty(), planned.ty()).is_empty() {
        return findings
            .report(format!("was planned as {}, but now has another type", planned.ty().friendly_name()));
    }
    match planned.kind() {
        Kind::Unknown(unknown) if unknown.refinement().excludes(actual) => {
            findings.report("is outside the range that was planned for it");
        }
        Kind::Unknown(_) => {}
        Kind::Null(_) => findings.report("was null, but now has a value"),
        _ if actual.is_null() => findings.report("had a value, but now is null"),
        _ if !actual.is_known() => findings.report("was known, but now is unknown"),
        Kind::Set(_) => set(findings, planned, actual, value),
        Kind::List(_) | Kind::Tuple(_) | Kind::Map(_) | Kind::Object(_) => {
            elements(findings, planned, actual, value)
        }
        Kind::Bool(_) | Kind::Number(_) | Kind::String(_) => {
            findings.report("differs from the planned value")
        }
    }
}

fn elements(
    findings: &mut Findings,
    planned: &Value,
    actual: &Value,
    check: impl Fn(&mut Findings, &Value, &Value),
) {
    if same_shape(planned, actual) {
        for ((step, planned), actual) in planned.steps().zip(actual.children()) {
            findings.inside(|| step.clone(), |findings| check(findings, planned, actual));
        }
        return;
    }
    for (from, to, message) in [(planned, actual, "has vanished"), (actual, planned, "has appeared")] {
        for (step, _) in from.steps().filter(|(step, _)| to.at(step).is_none()) {
            findings.inside(|| step.clone(), |findings| findings.report(message));
        }
    }
}

/// Every element on either side needs a counterpart. Unknown elements may turn out equal, so a set may shrink.
fn set(
    findings: &mut Findings,
    planned: &Value,
    actual: &Value,
    check: impl Fn(&mut Findings, &Value, &Value),
) {
    let fits =
        |planned: &Value, actual: &Value| Findings::accepts(|findings| check(findings, planned, actual));
    let (planned, actual) = (planned.children(), actual.children());
    let lacks = |from: &[Value], to: &[Value], fits: &dyn Fn(&Value, &Value) -> bool| {
        let exact: FxHashSet<&Value> = to.iter().collect();
        // Both sides are in much the same order, so the search starts at the element's own position.
        let candidates = |position: usize| to.iter().skip(position).chain(to.iter().take(position));
        from.iter().enumerate().any(|(position, element)| {
            !exact.contains(element) && !candidates(position).any(|other| fits(element, other))
        })
    };
    if lacks(planned, actual, &fits) {
        findings.report("a planned element of the set has no counterpart now");
    } else if lacks(actual, planned, &|actual, planned| fits(planned, actual)) {
        findings.report("an element of the set has no counterpart in the plan");
    } else if actual.len() > planned.len() {
        findings.report(format!("the set grew from {} to {} elements", planned.len(), actual.len()));
    }
}
