//! `terrane console`

mod editor;

use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;

use terrane_diag::{Diagnostics, Source};
use terrane_engine::Values;
use terrane_lang::{Evaluator, render_type, render_value};
use terrane_root::{StateFiles, failure};
use terrane_syntax::{is_unfinished, parse_expression};

use crate::args::VariableFlags;
use crate::ui::Ui;
use crate::{Cli, Exit, SUCCESS};

const HELP: &str =
    "Type an expression to see its value. It may use the root module's variables, local values,
resources and modules, as the state holds them. type(EXPRESSION) shows a type.

To leave, type \"exit\", or press Control-D.";

#[derive(clap::Args)]
pub struct Args {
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
    let storage = root.storage()?;
    let config = root.config()?;
    let providers = root.start_providers(&config)?;
    let state = root.read(&storage.store)?.unwrap_or_default();
    let (context, inputs) = (root.context(&config, &providers)?, root.inputs(&config)?);
    let session = |evaluator: &Evaluator<'_>| match io::stdin().is_terminal() {
        true => editor::converse(evaluator, &config.module, root.cli_config()?.cache_dir.as_deref(), &cli.ui),
        false => answer_piped(evaluator, &cli.ui),
    };
    cli.host.accept(terrane_engine::evaluate(&context, Values::State(&state), &inputs, session))??;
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

/// `None` ends the session.
fn answer(entry: &str, evaluator: &Evaluator<'_>) -> Result<Option<String>, Diagnostics> {
    Ok(Some(match entry.trim() {
        "" => String::new(),
        "exit" => return Ok(None),
        "help" => HELP.to_owned(),
        text => {
            let mut errors = Diagnostics::new();
            let expr =
                parse_expression(&Source::register("<console-input>", format!("{text}\n")), &mut errors);
            // As in a module, a bad reference counts even where it is never evaluated.
            errors.extend(
                expr.free_traversals()
                    .into_iter()
                    .filter_map(|it| evaluator.scope().resolve(it).err().map(|error| error.or_at(it.span()))),
            );
            if errors.has_errors() {
                return Err(errors);
            }
            match expr.as_call().filter(|call| &*call.name == "type" && call.arguments.len() == 1) {
                Some(call) => render_type(evaluator.eval(&call.arguments[0])?.ty()),
                None => render_value(&evaluator.eval(&expr)?),
            }
        }
    }))
}
