//! Whether a provider's plan respects the configuration.

use terrane_value::schema::{Attribute, Block, Nesting};
use terrane_value::{PathError, PathStep, Value};

use super::{Findings, member, same, same_shape};

/// A provider may fill in computed attributes that are unset, or keep a prior value that it considers equal
/// to the configured one. Everything else must be planned as configured.
pub fn assert_plan_valid(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<PathError> {
    Findings::of(|findings| object(findings, block, Values { prior, config, planned }))
}

#[derive(Clone, Copy)]
struct Values<'v> {
    prior: &'v Value,
    config: &'v Value,
    planned: &'v Value,
}

impl<'v> Values<'v> {
    fn member(self, name: &str) -> Values<'v> {
        let [prior, config, planned] =
            [self.prior, self.config, self.planned].map(|value| member(value, name));
        Values { prior, config, planned }
    }

    /// Reports what rules out a look inside, and says whether to look.
    fn are_comparable(self, findings: &mut Findings) -> bool {
        let Values { config, planned, .. } = self;
        match (config.is_null(), planned.is_null()) {
            (true, true) => {}
            (true, false) => findings.report("it is planned to exist, but is not configured"),
            (false, true) => findings.report("it is configured, but planned to be absent"),
            _ if config.is_known() && planned.is_known() => return true,
            _ if config.is_known() => findings.report("it is configured, but planned to be unknown"),
            _ if planned.is_known() => {
                findings.report("it has a planned value, but its configuration is unknown")
            }
            _ => {}
        }
        false
    }
}

fn object(findings: &mut Findings, block: &Block, values: Values<'_>) {
    if !values.are_comparable(findings) {
        return;
    }
    for (name, schema) in &block.attributes {
        findings.inside(
            || PathStep::Attr(name.clone()),
            |findings| attribute(findings, schema, values.member(name)),
        );
    }
    for (name, nested) in &block.block_types {
        let check =
            |findings: &mut Findings| objects(findings, nested.nesting, &nested.block, values.member(name));
        findings.inside(|| PathStep::Attr(name.clone()), check);
    }
}

fn attribute(findings: &mut Findings, schema: &Attribute, values: Values<'_>) {
    let Values { prior, config, planned } = values;
    if schema.write_only {
        if !planned.is_null() {
            findings.report("it is write-only, but has a planned value");
        }
        return;
    }
    let keeps_prior = || !prior.is_null() && !config.is_null() && same(planned, prior);
    // Only `ignore_changes` puts a value into an attribute that cannot be configured, and that binds nobody.
    let is_the_providers = schema.computed && (config.is_null() || !schema.optional);
    if same(planned, config) || keeps_prior() || is_the_providers {
        return;
    }
    match &schema.nested {
        _ if config.is_null() => {
            findings.report("it has a planned value, but is neither configured nor computed")
        }
        // The keys inside a sensitive attribute are secret too.
        Some(inner) if schema.sensitive => {
            if !Findings::accepts(|findings| objects(findings, inner.nesting, &inner.block, values)) {
                findings.report("the planned sensitive value does not match the configuration");
            }
        }
        Some(inner) => objects(findings, inner.nesting, &inner.block, values),
        None => findings.report("the planned value matches neither the configured value nor the prior one"),
    }
}

fn objects(findings: &mut Findings, nesting: Nesting, block: &Block, values: Values<'_>) {
    let Values { prior, config, planned } = values;
    if nesting.is_single() {
        return object(findings, block, values);
    }
    if same(planned, config) || !values.are_comparable(findings) {
        return;
    }
    if nesting == Nesting::Set {
        // Elements of sets cannot be paired up, and unknown ones may yet coincide.
        let ((least, most), (planned_least, planned_most)) =
            (config.length_bounds(), planned.length_bounds());
        if Some(planned_least) > most || planned_most < Some(least) {
            findings.report(count_mismatch(values));
        }
    } else if !same_shape(planned, config) {
        findings.report(count_mismatch(values));
    } else {
        let absent = block.null_value();
        for ((step, planned), config) in planned.steps().zip(config.children()) {
            let prior = prior.at(&step).unwrap_or(&absent);
            findings.inside(
                || step.clone(),
                |findings| object(findings, block, Values { prior, config, planned }),
            );
        }
    }
}

fn count_mismatch(values: Values<'_>) -> String {
    match (values.planned.children().len(), values.config.children().len()) {
        (planned, configured) if planned == configured => {
            "the planned keys are not the configured ones".to_owned()
        }
        (planned, configured) => format!("{planned} elements are planned, but {configured} are configured"),
    }
}
