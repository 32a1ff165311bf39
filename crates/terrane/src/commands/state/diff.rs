//! `terrane state diff`

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;
use terrane_root::Frontend;
use terrane_view::state_diff;

use super::read_file;
use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier state file
    before: PathBuf,
    /// The later state file
    after: PathBuf,
    /// Print JSON, without sensitive values
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let root = cli.root(&args.variables)?;
    let read = |path: &Path| root.decode_state(path, &read_file(path, cli)?);
    let (before, after) = (read(&args.before)?, read(&args.after)?);
    if before.lineage != after.lineage {
        let detail = format!("Their lineages are {:?} and {:?}.", before.lineage, after.lineage);
        cli.ui.warn(Diagnostic::warning("The states are unrelated", detail));
    }
    let diff = terrane_state::diff(&before, &after);
    cli.ui.print(if args.json { state_diff::json(&diff) } else { state_diff::human(&diff, cli.ui.style()) });
    crate::abandon((before, after));
    Ok(SUCCESS)
}
