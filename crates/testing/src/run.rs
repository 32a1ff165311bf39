//! Carrying out one run.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use terrane_config::TestRun;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Mode, Plan, PlanOptions, RunResult, Selection, TestStatus, Values};
use terrane_state::State;

use crate::mock::Foresight;
use crate::runner::Runner;
use crate::schedule::Turn;
use crate::stage::Stage;
use crate::states::States;
use crate::{assertions, expectations};

impl Runner<'_> {
    pub(crate) fn run<'f>(
        &self,
        run: &TestRun,
        turn: Turn,
        stage: Result<Stage<'f>, Diagnostics>,
        states: &States<'f>,
    ) -> RunResult {
        let (started, stopwatch) = ((self.root.host().clock)(), Instant::now());
        let mut result = RunResult::skipped(&run.name);
        let ended = stage.and_then(|stage| self.perform(run, turn, stage, states, &mut result));
        result.status = result.diags.absorb(ended).unwrap_or(TestStatus::Error);
        RunResult { timing: Some((started, stopwatch.elapsed())), ..result }
    }

    /// Warnings and failed assertions go into `result`.
    fn perform<'f>(
        &self,
        run: &TestRun,
        turn: Turn,
        mut stage: Stage<'f>,
        states: &States<'f>,
        result: &mut RunResult,
    ) -> Result<TestStatus, Diagnostics> {
        let (file, tracked) = (stage.scope.file, states.of(run));
        let prior = tracked.current();
        let (plan, mut diags) = self.plan_with_fallback(run, &mut stage, &prior)?;
        stage.functions.plan_timestamp = plan.as_ref().map(|plan| plan.timestamp);
        if run.only_plans {
            let values = plan.as_ref().map_or(Values::State(&prior), Values::Plan);
            // After an expected failure there may be no plan, and the state's outputs are an earlier run's.
            if plan.is_some() {
                file.publish(run, assertions::outputs(&stage, values));
            }
            return self.conclude(run, &stage, values, diags, result);
        }
        let Some(plan) = plan.filter(|_| !diags.has_errors()) else { return Err(diags) };
        let stage = Arc::new(stage);
        states.entrust(run, turn, stage.clone());
        let (state, applied) = tracked.apply(&self.context(&stage)?, &plan, &stage.inputs);
        diags.extend(applied);
        expectations::settle(run, &stage.config.module, &state.check_results, &mut diags);
        file.publish(run, assertions::outputs(&stage, Values::State(&state)));
        self.conclude(run, &stage, Values::State(&state), diags, result)
    }

    /// Without `override_during`, a plan knows mocked values in OpenTofu and does not in Terraform. So a test that
    /// was written for Terraform may fail on them here, and then gets a second plan that knows less.
    fn plan_with_fallback(
        &self,
        run: &TestRun,
        stage: &mut Stage,
        prior: &State,
    ) -> Result<(Option<Plan>, Diagnostics), Diagnostics> {
        let first = self.plan(run, stage, prior)?;
        let foresight = match run.only_plans {
            // What a test gives stays known, or a condition that it breaks would go unnoticed.
            true => Foresight::Given,
            // The apply will judge everything, and only there does an expected failure count.
            false if !run.expected_failures.is_empty() => Foresight::Nothing,
            false => return Ok(first),
        };
        if !first.1.has_errors() || !stage.has_untimed_mocks() || self.root.host().interrupt.is_requested() {
            return Ok(first);
        }
        stage.restart(foresight);
        let second = self.plan(run, stage, prior)?;
        if second.1.has_errors() {
            return Ok((None, telling_errors(first.1, second.1)));
        }
        if run.only_plans {
            stage.scope.file.remarks.add(made_up_values_withheld(&stage.scope.file.file.name));
        }
        Ok(second)
    }

    /// The diagnostics of a run that only plans are already held against what it expects.
    fn plan(
        &self,
        run: &TestRun,
        stage: &Stage,
        prior: &State,
    ) -> Result<(Option<Plan>, Diagnostics), Diagnostics> {
        let (plan, mut diags) = terrane_engine::plan(&self.context(stage)?, prior, &options(run, stage));
        if run.only_plans {
            diags.extend(plan.iter().flat_map(|plan| expectations::undecided_checks(plan, &stage.config)));
            let results = plan.as_ref().map(|plan| plan.checks.clone()).unwrap_or_default();
            expectations::settle(run, &stage.config.module, &results, &mut diags);
        } else if !run.options.refresh_only {
            expectations::drop_check_results(&mut diags);
        }
        Ok((plan, diags))
    }

    fn conclude(
        &self,
        run: &TestRun,
        stage: &Stage,
        values: Values<'_>,
        diags: Diagnostics,
        result: &mut RunResult,
    ) -> Result<TestStatus, Diagnostics> {
        if diags.has_errors() {
            return Err(diags);
        }
        result.diags = diags;
        result.shown = self.show.map(|show| show(values, &stage.config)).transpose()?;
        if run.asserts.is_empty() {
            return Ok(TestStatus::Pass);
        }
        let judge = |evaluator: &terrane_lang::Evaluator<'_>| {
            assertions::judge(&run.asserts, stage, values, evaluator.scope())
        };
        let (verdict, errors) = terrane_engine::evaluate(&self.context(stage)?, values, &stage.inputs, judge);
        let (status, failures) = verdict.ok_or(errors)?;
        result.diags.extend(failures);
        Ok(status)
    }
}

/// What to report when both plans fail. An error that both have owes nothing to mocked values, so it comes alone.
fn telling_errors(mut first: Diagnostics, second: Diagnostics) -> Diagnostics {
    let place = |it: &Diagnostic| (it.span, it.address.clone());
    let errors = second.into_iter().filter(Diagnostic::is_error).collect::<Vec<_>>();
    let places: HashSet<_> = errors.iter().map(place).collect();
    if first.iter().any(|it| it.is_error() && places.contains(&place(it))) {
        first.retain(|it| !it.is_error() || places.contains(&place(it)));
    } else {
        first.extend(errors);
    }
    first
}

fn made_up_values_withheld(file: &str) -> Diagnostic {
    let detail = format!(
        "A plan in {file} failed on the values that mocks make up for computed attributes. It was made again \
         with those unknown, as they are in Terraform."
    );
    let hint = "Write override_during = apply in the mock_provider block to say so, or give the values with defaults.";
    Diagnostic::warning("Mocked values were left unknown", detail).hint(hint)
}

fn options(run: &TestRun, stage: &Stage) -> PlanOptions<'static> {
    let written = &run.options;
    PlanOptions {
        mode: if written.refresh_only { Mode::RefreshOnly } else { Mode::Normal },
        skip_refresh: written.skip_refresh,
        inputs: stage.inputs.clone(),
        selection: if written.targets.is_empty() {
            Selection::All
        } else {
            Selection::Only(written.targets.iter().cloned().map(Into::into).collect())
        },
        replace: written.replace.clone(),
        ..PlanOptions::default()
    }
}
