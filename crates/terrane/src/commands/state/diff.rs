//! `terrane state diff`

use std::path::PathBuf;

use terrane_diag::Diagnostic;
use terrane_root::Frontend;
use terrane_view::state_diff;

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier state: a file, @SERIAL or @current
    before: PathBuf,
    /// The later state
    after: PathBuf,
    /// Print JSON, without sensitive values
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let root = cli.root(&args.variables)?;
    let (before, after) = (root.named_state(&args.before)?, root.named_state(&args.after)?);
    if before.lineage != after.lineage {
        let detail = format!("Their lineages are {:?} and {:?}.", before.lineage, after.lineage);
        cli.ui.warn(Diagnostic::warning("The states are unrelated", detail));
    }
    let diff = terrane_state::diff(&before, &after);
    let style = cli.ui.style();
    cli.ui.show(args.json, |json| {
        Ok(if json { state_diff::json(&diff) } else { state_diff::human(&diff, style) })
    })?;
    crate::abandon((before, after));
    Ok(SUCCESS)
}
