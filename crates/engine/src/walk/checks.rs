//! Conditions: judging them, and keeping their results.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{Checkable, ModuleInstance};
use terrane_config::{Check, Condition};
use terrane_diag::{Diagnostic, Diagnostics, Kind, Severity};
use terrane_lang::Evaluator;
use terrane_state::{CheckObject, CheckResult, CheckResults, CheckStatus};
use terrane_value::{Type, Value};

use super::{Conditions, Instances, Place, Walk, each};
use crate::Event;
use crate::graph::{NodeId, ResourceNode};
use crate::schedule::{Failed, Reported};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    Validation,
    Output,
    Precondition,
    Postcondition,
    Assertion,
}

#[derive(Default)]
pub(crate) struct CheckLog {
    results: Mutex<FxHashMap<NodeId, BTreeMap<Checkable, CheckObject>>>,
    /// Why the data source of a `check` block could not be read.
    unreadable: Mutex<BTreeMap<Checkable, Vec<String>>>,
}

/// The result of some conditions, and whether the run may go on.
pub(crate) type Judgement = (CheckObject, Reported);

impl Rule {
    fn kind(self) -> Kind {
        if self == Rule::Assertion { Kind::FailedCheck } else { Kind::FailedCondition }
    }

    fn summary(self) -> &'static str {
        match self {
            Rule::Validation => "Invalid value for variable",
            Rule::Output => "Module output value precondition failed",
            Rule::Precondition => "Resource precondition failed",
            Rule::Postcondition => "Resource postcondition failed",
            Rule::Assertion => "Check block assertion failed",
        }
    }
}

fn worst(mut first: CheckObject, second: CheckObject) -> CheckObject {
    first.status = first.status.max(second.status);
    first.failure_messages.extend(second.failure_messages);
    first
}

fn with_status(status: CheckStatus) -> CheckObject {
    CheckObject { status, failure_messages: Vec::new() }
}

pub(super) fn unjudged() -> Judgement {
    (CheckObject::default(), Ok(()))
}

impl Walk<'_> {
    /// `None` if a gap may be why a condition would stop the run, which changes nothing that the condition guards.
    pub(super) fn judge_unless_excused(
        &self,
        node: NodeId,
        module: &ModuleInstance,
        evaluator: &Evaluator<'_>,
        conditions: &[Condition],
        rule: Rule,
    ) -> Option<Judgement> {
        let guards_nothing = || {
            !self.policy.follows_configuration
                || rule == Rule::Assertion
                || (rule == Rule::Output && module.is_root())
                || self.coverage.selected.leaves_out_module(module)
        };
        if self.policy.conditions != Conditions::Skipped && self.reads_gap(node) {
            let obstacle = |condition: &Condition| match self.judge_one(evaluator, condition) {
                Err(errors) if rule == Rule::Output || guards_nothing() => Some(errors),
                // A variable's validation also holds for what a refresh finds.
                Ok(Err(message))
                    if self.policy.follows_configuration && rule != Rule::Assertion && guards_nothing() =>
                {
                    Some(Diagnostic::error(rule.summary(), message).at(condition.condition.span).into())
                }
                _ => None,
            };
            if let Some(errors) = conditions.iter().find_map(obstacle) {
                self.excuse(node, module, errors);
                return None;
            }
        }
        Some(self.judge(evaluator, conditions, rule))
    }

    pub fn judge(&self, evaluator: &Evaluator<'_>, conditions: &[Condition], rule: Rule) -> Judgement {
        if self.policy.conditions == Conditions::Skipped {
            return unjudged();
        }
        let only_warns = rule == Rule::Assertion
            || (self.policy.conditions == Conditions::Warned && rule != Rule::Validation);
        let severity = if only_warns { Severity::Warning } else { Severity::Error };
        let (mut result, mut outcome) = (with_status(CheckStatus::Pass), Ok(()));
        for condition in conditions {
            let found = match self.report.ok(self.judge_one(evaluator, condition)) {
                Err(Failed) => {
                    outcome = Err(Failed);
                    with_status(CheckStatus::Error)
                }
                // Validation cannot know whether the block will have any instance. Arguments are there anyway.
                Ok(Err(_)) if self.policy.is_generic && rule != Rule::Validation => CheckObject::default(),
                Ok(Ok(status)) => with_status(status),
                Ok(Err(message)) => {
                    let mut failure = Diagnostic::new(severity, rule.summary(), &message)
                        .of_kind(rule.kind())
                        .at(condition.condition.span);
                    failure.values = evaluator.explain(&condition.condition);
                    outcome = outcome.and(self.report.add_all(failure.into()));
                    CheckObject { status: CheckStatus::Fail, failure_messages: vec![message] }
                }
            };
            result = worst(result, found);
        }
        (result, outcome)
    }

    /// The status of a condition that did not fail, or else its message.
    fn judge_one(
        &self,
        evaluator: &Evaluator<'_>,
        rule: &Condition,
    ) -> Result<Result<CheckStatus, String>, Diagnostics> {
        let holds = evaluator.eval_as(&rule.condition, &Type::Bool)?;
        if holds.is_null() {
            let error =
                Diagnostic::error("Invalid condition result", "A condition must be true or false, not null.");
            return Err(error.at(rule.condition.span).into());
        }
        let message = evaluator.eval_as(&rule.error_message, &Type::String)?;
        Ok(match (holds.as_bool(), message.as_str()) {
            (None, _) => Ok(CheckStatus::Unknown),
            (Some(true), _) => Ok(CheckStatus::Pass),
            (Some(false), _) if !message.marks().is_empty() => Err(
                "The condition failed. Its message holds a sensitive or ephemeral value, so it is not shown."
                    .into(),
            ),
            (Some(false), Some(text)) => Err(text.trim().to_owned()),
            (Some(false), None) => {
                Err("The condition failed, and its message is null or not known yet.".into())
            }
        })
    }

    /// Judges the preconditions, gives the instance the value that `work` finds, if any, and judges the
    /// postconditions.
    pub fn between_conditions(
        &self,
        node: NodeId,
        resource: &ResourceNode<'_>,
        instances: &Instances,
        position: usize,
        work: impl FnOnce() -> Reported<Option<Value>>,
    ) -> Reported {
        let work = || {
            let value = work()?;
            value.iter().for_each(|value| instances.set(position, value.clone()));
            Ok(value)
        };
        if !resource.has_conditions() {
            return work().map(drop);
        }
        let (lifecycle, place) = (&resource.block.lifecycle, instances.place_at(position));
        let object = Checkable::Resource(instances.address_at(position));
        let judge = |place, conditions, rule| {
            let module = &instances.address.module;
            let judgement = self.among(place, &instances.memo, |it| {
                self.judge_unless_excused(node, module, it, conditions, rule)
            });
            if let Some((_, Err(Failed))) = judgement {
                self.context
                    .observer
                    .observe(Event::ConditionFailed { address: &instances.address_at(position) });
            }
            judgement.unwrap_or_else(unjudged)
        };
        let (before, outcome) = judge(place.clone(), &lifecycle.preconditions, Rule::Precondition);
        let judgement = match outcome.and_then(|()| work()) {
            Ok(value) => {
                let place = place.with_self(node, value.unwrap_or_else(Value::dynamic));
                let (after, outcome) = judge(place, &lifecycle.postconditions, Rule::Postcondition);
                (worst(before, after), outcome)
            }
            Err(failed) if lifecycle.postconditions.is_empty() => (before, Err(failed)),
            Err(failed) => (worst(before, Default::default()), Err(failed)),
        };
        self.record_check(node, object, judgement)
    }

    /// Notes the instances of a block with conditions, so that those never judged show as unknown.
    pub fn expect_checks(&self, node: NodeId, objects: impl Iterator<Item = Checkable>) {
        if self.graph.checkable(node).is_some() {
            let unknown = objects.map(|object| (object, CheckObject::default())).collect();
            self.checks.results.lock().insert(node, unknown);
        }
    }

    pub fn record_check(&self, node: NodeId, object: Checkable, (result, outcome): Judgement) -> Reported {
        self.checks.results.lock().entry(node).or_default().insert(object, result);
        outcome
    }

    /// Turns the errors of a data source in a `check` block into warnings, and into a failure of that block.
    pub fn fail_check_softly(&self, check: Checkable, diagnostics: Diagnostics) {
        for mut diagnostic in diagnostics {
            if diagnostic.is_error() {
                let message = format!("{}: {}", diagnostic.summary, diagnostic.detail);
                self.checks.unreadable.lock().entry(check.clone()).or_default().push(message);
                diagnostic.kind = Kind::FailedCheck;
            }
            diagnostic.severity = Severity::Warning;
            self.report.add(diagnostic);
        }
    }

    pub(super) fn check_block(&self, node: NodeId, check: &Check) -> Reported {
        let module = self.graph.nodes[node].module;
        self.expect_checks(node, std::iter::empty());
        let frames = self.frames_of(node)?.filter(|(_, frame)| self.overridden(&frame.address).is_none());
        each(frames, |(position, frame)| {
            let object = Checkable::Check { module: frame.address.clone(), name: check.name.clone() };
            let place = Place::new(module, position);
            let judgement = self.at(place, |evaluator| {
                self.judge_unless_excused(node, &frame.address, evaluator, &check.asserts, Rule::Assertion)
            });
            let (mut result, outcome) = judgement.unwrap_or_else(unjudged);
            if let Some(failure_messages) = self.checks.unreadable.lock().remove(&object) {
                result = worst(CheckObject { status: CheckStatus::Fail, failure_messages }, result);
            }
            self.record_check(node, object, (result, outcome))
        })
        .map(drop)
    }

    /// The results of every block with conditions. What this walk did not judge is taken from `earlier`.
    pub fn check_results(&self, earlier: &CheckResults) -> CheckResults {
        let mut found = std::mem::take(&mut *self.checks.results.lock());
        let all = self.graph.nodes.indices().filter_map(|node| {
            let address = self.graph.checkable(node)?;
            let before = earlier.get(&address);
            let result = match (found.remove(&node), before) {
                (Some(objects), None) => CheckResult::of_objects(objects),
                (Some(objects), Some(before)) => {
                    CheckResult::of_objects(before.objects.clone().into_iter().chain(objects).collect())
                }
                (None, before) => before.cloned().unwrap_or_default(),
            };
            Some((address, result))
        });
        all.collect()
    }
}
