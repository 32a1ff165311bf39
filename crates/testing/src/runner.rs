//! Carrying out the runs of one file.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::Provider;
use terrane_config::{Config, TestFile, TestRun};
use terrane_diag::Diagnostics;
use terrane_engine::{Context, FileResult, RunResult};
use terrane_provider::Factories;
use terrane_root::{DEFAULT_PARALLELISM, Root, Suite};

use crate::needs::Needs;
use crate::overrides::missing_targets;
use crate::providers::passed_to;
use crate::report::{Reporter, Show};
use crate::schedule::Schedule;
use crate::stage::Stage;
use crate::states::States;
use crate::variables::FileValues;

pub struct Runner<'a> {
    pub root: &'a Root,
    pub config: &'a Config,
    pub providers: &'a Factories,
    pub suite: &'a Suite,
    /// For `-verbose`.
    pub show: Option<&'a Show<'a>>,
}

impl<'a> Runner<'a> {
    pub fn run_file(&self, file: &TestFile, reporter: &dyn Reporter) -> FileResult {
        let report = |mut runs: Vec<RunResult>, mut diags: Diagnostics| {
            reporter.prepare(&mut diags);
            runs.iter_mut().for_each(|run| reporter.prepare(&mut run.diags));
            let result = FileResult { path: file.name.clone(), runs, diags, cleanups: Vec::new() };
            reporter.file(&result);
            result
        };
        let values = match FileValues::new(file, self.root, &self.config.module, &self.suite.test_dir) {
            Ok(values) if file.faults.is_empty() => values,
            failed => {
                let (runs, diags) = refuse(file, failed.err().unwrap_or_else(|| file.faults.clone()));
                return report(runs, diags);
            }
        };
        let states = States::new(file, self.root.host());
        let runs = self.run_all(&values, &states);
        let mut result = report(runs, values.remarks.take());
        for deployment in states.into_deployments() {
            let mut cleanup = self.clean_up(deployment);
            reporter.prepare(&mut cleanup.errors);
            reporter.cleanup(&file.name, &cleanup);
            result.cleanups.push(cleanup);
        }
        result
    }

    fn run_all<'f>(&'f self, values: &'f FileValues<'f>, states: &States<'f>) -> Vec<RunResult> {
        let (file, host) = (values.file, self.root.host());
        // A run destroys what earlier ones left in its state, and must do so with the same mocks.
        let mut required = BTreeMap::<&str, BTreeSet<Provider>>::new();
        let with_needs = |run: &'f TestRun| {
            let (config, required) = (self.config_of(run), required.entry(&run.state_key).or_default());
            required.extend(config.provider_requirements().into_keys());
            let providers = passed_to(file, run, [&config.module, &self.config.module], required);
            (run, Needs::of_run(values, run, &config.module, providers))
        };
        let schedule = Schedule::new(file.runs.iter().map(with_needs).collect());
        // `-parallelism` is about the operations within a run, so a small one keeps no runs from overlapping.
        let results = schedule.carry_out(host.parallelism.max(DEFAULT_PARALLELISM), |turn, run, needs| {
            if host.interrupt.is_requested() || needs.variables.iter().any(|name| values.is_missing(name)) {
                return RunResult::skipped(&run.name);
            }
            self.run(run, turn, self.stage(run, needs, values), states)
        });
        values.check_unused();
        missing_targets(file, |run| self.config_of(run)).for_each(|warning| values.remarks.add(warning));
        results
    }

    fn stage<'f>(
        &'f self,
        run: &'f TestRun,
        needs: &Needs<'f>,
        values: &'f FileValues<'f>,
    ) -> Result<Stage<'f>, Diagnostics> {
        if !run.faults.is_empty() {
            return Err(run.faults.clone());
        }
        let config = self.config_of(run);
        Stage::new(
            run,
            config,
            values.scope_of(run, &config.module)?,
            needs.providers.clone(),
            self.providers,
        )
    }

    fn config_of(&self, run: &TestRun) -> &'a Config {
        run.module.as_ref().and_then(|it| self.suite.modules.get(&it.path)).unwrap_or(self.config)
    }

    pub(crate) fn context<'c>(&'c self, stage: &'c Stage) -> Result<Context<'c>, Diagnostics> {
        Ok(Context { substitutes: Some(stage), ..self.root.context(&stage.config, self.providers)? })
    }
}

/// The results of a file that cannot be run: its first run has the errors, if it has one.
fn refuse(file: &TestFile, errors: Diagnostics) -> (Vec<RunResult>, Diagnostics) {
    let Some((first, others)) = file.runs.split_first() else { return (Vec::new(), errors) };
    let others = others.iter().map(|run| RunResult::skipped(&run.name));
    (std::iter::once(RunResult::errored(&first.name, errors)).chain(others).collect(), Diagnostics::new())
}
