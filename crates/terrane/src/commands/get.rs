//! `terrane get`

use std::path::PathBuf;

use crate::args::VariableFlags;
use crate::ui::Downloads;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Fetch modules again, at the newest versions that their constraints allow
    #[arg(long)]
    update: bool,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    /// Print a stream of JSON events
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.warn_on_stdout();
    cli.ui.start_events(args.json);
    cli.root(&args.variables)?.install_modules(
        args.update,
        &args.test_directory,
        &Downloads::new(&cli.ui),
    )?;
    Ok(SUCCESS)
}
