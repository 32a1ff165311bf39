//! Carrying out the runs of one file.

use std::collections::BTreeMap;

use terrane_config::{Config, TestFile, TestRun};
use terrane_diag::Diagnostics;
use terrane_engine::{Context, Mode, Plan, PlanOptions, Selection, Values};
use terrane_provider::Factories;
use terrane_root::{Root, Suite, ephemeral_inputs};
use terrane_state::State;

use super::cleanup::{Deployment, Unsaved};
use super::report::{Reporter, RunResult};
use super::stage::Stage;
use super::variables::{RunOutputs, TestScope, assign, read_folder};
use super::{Status, assertions, expectations};

pub struct Runner<'a> {
    pub root: &'a Root,
    pub config: &'a Config,
    pub providers: &'a Factories,
    pub suite: &'a Suite,
}

/// What the runs of a file have done so far.
#[derive(Default)]
struct Progress<'a> {
    /// By the source of the module, which for the root module is empty.
    deployments: BTreeMap<String, Deployment<'a>>,
    outputs: RunOutputs,
}

impl<'a> Runner<'a> {
    pub fn run_file(&self, file: &'a TestFile, reporter: &mut dyn Reporter) {
        let mut progress = Progress::default();
        let mut results = Vec::<RunResult>::new();
        let mut has_stopped = false;
        for (position, run) in file.runs.iter().enumerate() {
            let mut result = RunResult {
                name: run.name.clone(),
                status: Status::Skip,
                diags: Diagnostics::new(),
                shown: None,
            };
            if !has_stopped && !self.root.host().interrupt.is_requested() {
                let ended = self.run(file, position, &mut progress, &mut result, reporter);
                result.status = result.diags.absorb(ended).unwrap_or(Status::Error);
                has_stopped = result.status == Status::Error;
            }
            results.push(result);
        }
        reporter.file(&file.name, results);
        let mut deployments: Vec<_> = progress.deployments.into_values().collect();
        // A later run may rest on what an earlier one made.
        deployments.sort_by_key(|deployment| std::cmp::Reverse(deployment.position));
        for deployment in deployments {
            self.clean_up(file, deployment, reporter);
        }
    }

    pub(super) fn context<'c>(&'c self, stage: &'c Stage) -> Result<Context<'c>, Diagnostics> {
        Ok(Context { substitutes: Some(stage), ..self.root.context(&stage.config, self.providers)? })
    }

    fn stage(
        &self,
        file: &'a TestFile,
        run: &'a TestRun,
        outputs: &RunOutputs,
    ) -> Result<Stage<'a>, Diagnostics> {
        let config =
            run.module.as_ref().and_then(|it| self.suite.modules.get(&it.path)).unwrap_or(self.config);
        let mut inputs = self.root.variables()?.everything(&config.module)?;
        let functions = self.root.functions();
        read_folder(&mut inputs, self.root.environment(), &self.suite.test_dir)?;
        assign(&mut inputs, &file.variables, &config.module, outputs, &functions)?;
        assign(&mut inputs, &run.variables, &config.module, outputs, &functions)?;
        let scope = TestScope::new(&inputs, &config.module, outputs);
        Stage::new((file, run), config, (inputs, scope), self.providers, functions)
    }

    /// Warnings and failed assertions go into `result`.
    fn run(
        &self,
        file: &'a TestFile,
        position: usize,
        progress: &mut Progress<'a>,
        result: &mut RunResult,
        reporter: &dyn Reporter,
    ) -> Result<Status, Diagnostics> {
        let run = &file.runs[position];
        let mut stage = self.stage(file, run, &progress.outputs)?;
        let key = run.module.as_ref().map(|module| module.source.to_string()).unwrap_or_default();
        let empty = State::default();
        let prior = progress.deployments.get(&key).map_or(&empty, |deployment| &deployment.state);
        let (plan, mut diags) = terrane_engine::plan(&self.context(&stage)?, prior, &options(run, &stage));
        stage.functions.plan_timestamp = plan.as_ref().map(|plan| plan.timestamp);
        diags.extend(std::mem::take(&mut stage.warnings));
        if run.only_plans {
            let values = plan.as_ref().map_or(Values::State(prior), Values::Plan);
            diags.extend(plan.iter().flat_map(|plan| expectations::undecided_checks(plan, &stage.config)));
            let results = plan.as_ref().map(|plan| plan.checks.clone()).unwrap_or_default();
            expectations::settle(run, &stage.config.module, &results, &mut diags);
            // After an expected failure there may be no plan, and the state's outputs are an earlier run's.
            let outputs = plan.as_ref().map(|_| assertions::outputs(&stage, values));
            progress.outputs.extend(outputs.map(|outputs| (run.name.clone(), outputs)));
            return self.conclude(run, &stage, values, diags, result, reporter);
        }
        if !run.options.refresh_only {
            expectations::drop_check_results(&mut diags);
        }
        let Some(plan) = plan.filter(|_| !diags.has_errors()) else { return Err(diags) };
        let (state, applied) = apply(&self.context(&stage)?, &plan, &stage);
        diags.extend(applied);
        expectations::settle(run, &stage.config.module, &state.check_results, &mut diags);
        let status = self.conclude(run, &stage, Values::State(&state), diags, result, reporter);
        progress.outputs.insert(run.name.clone(), assertions::outputs(&stage, Values::State(&state)));
        progress.deployments.insert(key, Deployment { state, stage, position });
        status
    }

    fn conclude(
        &self,
        run: &TestRun,
        stage: &Stage,
        values: Values<'_>,
        diags: Diagnostics,
        result: &mut RunResult,
        reporter: &dyn Reporter,
    ) -> Result<Status, Diagnostics> {
        if diags.has_errors() {
            return Err(diags);
        }
        result.diags = diags;
        result.shown = reporter.show(values, &stage.config, self.providers)?;
        if run.asserts.is_empty() {
            return Ok(Status::Pass);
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

pub(super) fn apply(context: &Context<'_>, plan: &Plan, stage: &Stage) -> (State, Diagnostics) {
    terrane_engine::apply(context, plan, &ephemeral_inputs(plan, stage.inputs.clone()), &Unsaved)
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
            Selection::Only(written.targets.clone())
        },
        replace: written.replace.clone(),
        ..PlanOptions::default()
    }
}
