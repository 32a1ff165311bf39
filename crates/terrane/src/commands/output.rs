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
    let state = cli.root(&args.variables)?.with_state_files(files).state()?.unwrap_or_default();
    match &args.name {
        None if args.json => cli.ui.print(json::outputs(&state)),
        _ if state.outputs.is_empty() && !args.json => {
            cli.ui.warn(
                Diagnostic::warning("No outputs found", "The state holds no outputs.")
                    .hint("Declare one, and apply."),
            );
        }
        None => cli
            .ui
            .print(human::outputs(&state, Style { show_sensitive: args.show_sensitive, ..cli.ui.style() })),
        Some(name) => {
            let output = state.outputs.get(name.as_str()).ok_or_else(|| {
                Diagnostic::error(
                    format!("Output {name:?} not found"),
                    "The state holds no output of this name.",
                )
                .hint("An output is stored by the next apply, unless it is null.")
                .maybe_hint(did_you_mean(name, state.outputs.keys()))
            })?;
            cli.ui.print(match (args.json, args.raw) {
                (true, _) => json::output(output),
                (_, true) => human::raw_output(name, output)?,
                _ => human::output(output),
            });
        }
    }
    crate::abandon(state);
    Ok(SUCCESS)
}
