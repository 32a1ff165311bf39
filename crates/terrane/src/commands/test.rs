//! `terrane test`

use std::mem::take;
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_engine::{Cleanup, FileResult, TestStatus};
use terrane_root::{Suite, failure};
use terrane_testing::{Reporter, Runner, Show};
use terrane_view::test_report::{self, Summary};

use crate::args::{ParallelismFlag, VariableFlags};
use crate::ui::{Ui, print_error};
use crate::{Cli, Exit, FAILURE, SUCCESS, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Run only this test file; may be repeated
    #[arg(long, value_name = "FILE")]
    filter: Vec<String>,
    /// Print a stream of JSON events
    #[arg(long)]
    json: bool,
    /// Also write the results to this file, as a JUnit report
    #[arg(long, value_name = "FILE")]
    junit_xml: Option<PathBuf>,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    /// Show the plan or the state of each run
    #[arg(long)]
    verbose: bool,
    /// Refused
    #[arg(long, hide = true)]
    cloud_run: Option<String>,
    #[command(flatten)]
    parallelism: ParallelismFlag,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let ui = &*cli.ui;
    ui.warn_on_stdout();
    ui.allow_input(false);
    let events = ui.start_events(args.json);
    if args.cloud_run.is_some() {
        return Err(failure("Remote execution is not supported", "Without -cloud-run, the tests run here."));
    }
    let root = cli.root(&args.variables)?.with_parallelism(args.parallelism.count());
    let config = root.config()?;
    let mut suite = Suite::load(&root, Path::new("."), &args.test_directory, &mut root.installed_modules()?)?;
    let warnings = suite.filter(&args.filter);
    let providers = root.start_providers(&config)?;
    signals::listen();
    ui.report(warnings);
    events.inspect(|events| events.test_abstract(&suite.files));
    let (text, json) = (ui.shows_text().then(|| ui.style()), events.is_some());
    let show: &Show<'_> =
        &|values, config| test_report::shown(values, config, &providers, root.provisioners(), text, json);
    let show = args.verbose.then_some(show);
    let runner = Runner { root: &root, config: &config, providers: &providers, suite: &suite, show };
    let files: Vec<_> = suite.files.iter().map(|file| runner.run_file(file, ui)).collect();
    let summary = Summary::new(&files, root.host().interrupt.is_requested());
    events.inspect(|events| events.test_summary(&summary));
    if ui.shows_text() {
        ui.print(format!("\n{}\n", summary.line(ui.style())));
    }
    if let Some(path) = &args.junit_xml {
        std::fs::write(root.environment().resolve(path), test_report::junit(&files)).map_err(|error| {
            failure("Cannot write the JUnit report", format!("{}: {error}.", path.display()))
        })?;
    }
    Ok(if summary.status == TestStatus::Pass { SUCCESS } else { FAILURE })
}

impl Reporter for Ui {
    fn prepare(&self, diagnostics: &mut Diagnostics) {
        *diagnostics = self.findings(take(diagnostics));
    }

    fn file(&self, file: &FileResult) {
        self.events().inspect(|events| events.test_file(file));
        if self.shows_text() {
            self.print(test_report::file_line(file, self.style()));
            for run in &file.runs {
                self.print(test_report::run_text(run, self.style()));
                self.print_diagnostics(run.diags.clone());
            }
            self.print_diagnostics(file.diags.clone());
        }
    }

    fn cleanup(&self, path: &str, cleanup: &Cleanup) {
        self.events().inspect(|events| events.test_cleanup(path, cleanup));
        if self.shows_text() {
            self.print_diagnostics(cleanup.errors.clone());
            print_error(&test_report::cleanup_text(path, cleanup));
        }
    }
}
