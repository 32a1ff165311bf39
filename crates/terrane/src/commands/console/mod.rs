//! `terrane console`

mod editor;

use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;

use terrane_addr::ModuleInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::Evaluator;
use terrane_root::console::answer;
use terrane_root::{StateFiles, failure};
use terrane_syntax::is_unfinished;

use crate::args::VariableFlags;
use crate::ui::Ui;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Use the values of a new plan, rather than those of the state
    #[arg(long)]
    plan: bool,
    /// Evaluate in this module instance, such as module.site[0]
    #[arg(long, value_name = "ADDRESS")]
    scope: Option<String>,
    /// Read the local state from this file
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    // Standard input holds the expressions.
    cli.ui.allow_input(false);
    let files = StateFiles { state: args.state, ..StateFiles::default() };
    let root = cli.root(&args.variables)?.with_state_files(files);
    let scope = args.scope.map_or(Ok(ModuleInstance::root()), |text| text.parse());
    let scope = scope.map_err(|error: Diagnostic| failure("Invalid -scope address", &error.detail))?;
    root.console(&scope, args.plan, |evaluator, module| match io::stdin().is_terminal() {
        true => editor::converse(evaluator, module, root.cli_config()?.cache_dir.as_deref(), &cli.ui),
        false => answer_piped(evaluator, &cli.ui),
    })?;
    Ok(SUCCESS)
}

/// Stops at the first error.
fn answer_piped(evaluator: &Evaluator<'_>, ui: &Ui) -> Result<(), Diagnostics> {
    let mut lines = io::stdin().lock().lines().peekable();
    let mut entry = String::new();
    while let Some(line) = lines.next() {
        entry.push_str(&line.map_err(|error| failure("Cannot read standard input", error))?);
        entry.push('\n');
        if is_unfinished(&entry) && lines.peek().is_some() {
            continue;
        }
        let Some(answer) = answer(&std::mem::take(&mut entry), evaluator)? else { break };
        ui.say(answer);
    }
    Ok(())
}
