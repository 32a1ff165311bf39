//! `terrane providers`: which module needs which provider.

use std::path::PathBuf;

use terrane_root::{Suite, configured_by_test, failure};
use terrane_view::tree;

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct TreeArgs {
    /// The root module's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: TreeArgs, cli: &Cli) -> Exit {
    let root = cli.root(&args.variables)?;
    let mut installed = root.installed_modules()?;
    let config = root.config_at(&args.dir, &mut installed)?;
    let suite = Suite::load(&root, &args.dir, &args.test_directory, &mut installed)?;
    if config.module.files.is_empty() {
        return Err(failure("No configuration files", format!("There are none in {}.", args.dir.display())));
    }
    let state = root.state()?.unwrap_or_default();
    let files = suite.files.iter().map(|file| (file, configured_by_test(file, &config.module))).collect();
    cli.ui.print(tree::providers(&config, &tree::Tests { files, modules: &suite.modules }, &state));
    Ok(SUCCESS)
}
