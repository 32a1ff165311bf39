//! `terrane modules`

use terrane_view::{json, tree};

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let config = cli.root(&args.variables)?.config()?;
    cli.ui.show(args.json, |json| Ok(if json { json::modules(&config) } else { tree::modules(&config) }))?;
    Ok(SUCCESS)
}
