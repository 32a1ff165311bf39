//! `terrane test`

mod report;

use std::path::{Path, PathBuf};

use terrane_config::clean_path;
use terrane_diag::Diagnostic;
use terrane_root::{Frontend, Suite};
use terrane_testing::{Runner, Status};

use self::report::Printer;
use crate::args::VariableFlags;
use crate::ui::Ui;
use crate::{Cli, Exit, FAILURE, SUCCESS, signals};

#[derive(clap::Args)]
pub struct Args {
    /// Run only this test file; may be repeated
    #[arg(long, value_name = "FILE")]
    filter: Vec<String>,
    /// Print a stream of JSON events
    #[arg(long)]
    json: bool,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    /// Show the plan or the state of each run
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.warn_on_stdout();
    cli.ui.allow_input(false);
    if args.json {
        cli.ui.start_events();
    }
    let root = cli.root(&args.variables)?;
    let config = root.config()?;
    let mut installed = root.installed_modules()?;
    let mut suite = Suite::load(&root, Path::new("."), &args.test_directory, &mut installed)?;
    apply_filter(&mut suite, &args.filter, &cli.ui);
    let providers = root.start_providers(&config)?;
    signals::listen();
    let mut reporter = Printer::begin(&cli.ui, &root, &suite, args.verbose);
    let runner = Runner { root: &root, config: &config, providers: &providers, suite: &suite };
    for file in &suite.files {
        runner.run_file(file, &mut reporter);
    }
    Ok(if reporter.finish() == Status::Pass { SUCCESS } else { FAILURE })
}

fn apply_filter(suite: &mut Suite, filter: &[String], ui: &Ui) {
    let wanted: Vec<String> = filter.iter().map(|name| clean_path(name)).collect();
    for name in wanted.iter().filter(|name| suite.files.iter().all(|file| file.name != **name)) {
        let warning = Diagnostic::warning("Unknown test file", format!("There is no test file {name:?}."));
        ui.warn(warning.hint("Give -filter a path from the working directory."));
    }
    suite.files.retain(|file| wanted.is_empty() || wanted.contains(&file.name));
}
