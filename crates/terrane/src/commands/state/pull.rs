//! `terrane state pull`

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    if let Some(state) = cli.root(&args.variables)?.state()? {
        cli.ui.print(state.encode());
        crate::abandon(state);
    }
    Ok(SUCCESS)
}
