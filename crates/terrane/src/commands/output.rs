//! `terrane output`

use std::path::PathBuf;

use terrane_diag::{Diagnostic, did_you_mean};
use terrane_root::{Frontend, StateFiles, failure};
use terrane_view::{Style, human, json};

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// One output, which is shown even if it is sensitive
    name: Option<String>,
    /// Print JSON, with sensitive values
    #[arg(long)]
    json: bool,
    /// Print a string, number or boolean as it is, without quotes or a line break
    #[arg(long)]
    raw: bool,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    /// Read the local state from this file
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    if args.raw && (args.json || args.name.is_none()) {
        return Err(failure(
            "Invalid output format",
            "-raw needs the name of one output, and cannot be used with -json.",
        ));
    }
    let files = StateFiles { state: args.state, ..StateFiles::default() };
    let state = cli.root(&args.variables)?.with_state_files(files).outputs()?.unwrap_or_default();
    let style = Style { show_sensitive: args.show_sensitive, ..cli.ui.style() };
    cli.ui.show(args.json, |json| match &args.name {
        None if json => Ok(json::outputs(&state)),
        _ if state.outputs.is_empty() && !json => {
            let warning = Diagnostic::warning("No outputs found", "The state holds no outputs.");
            cli.ui.warn(warning.hint("Declare one, and apply."));
            Ok(String::new())
        }
        None => Ok(human::outputs(&state, style)),
        Some(name) => match state.outputs.get(name.as_str()) {
            Some(output) if json => Ok(json::output(output)),
            Some(output) if args.raw => Ok(human::raw_output(name, output)?),
            Some(output) => Ok(human::output(output)),
            None => {
                let detail = "The state holds no output of this name.";
                let error = Diagnostic::error(format!("Output {name:?} not found"), detail)
                    .hint("An output is stored by the next apply, unless it is null.");
                Err(error.maybe_hint(did_you_mean(name, state.outputs.keys())).into())
            }
        },
    })?;
    crate::abandon(state);
    Ok(SUCCESS)
}
