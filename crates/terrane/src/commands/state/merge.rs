//! `terrane state merge`

use std::path::PathBuf;

use terrane_root::StateMerge;

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The common ancestor, or an empty file if there is none
    base: PathBuf,
    /// Our state, which the result replaces
    ours: PathBuf,
    /// Their state
    theirs: PathBuf,
    /// Where the state is kept. The nearest configuration above it says how it is encrypted
    #[arg(long, value_name = "PATH")]
    path: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let Args { base, ours, theirs, path, variables } = args;
    StateMerge {
        base: &base,
        ours: &ours,
        theirs: &theirs,
        kept_at: path.as_deref(),
        variables: variables.0,
    }
    .run(&cli.host)?;
    Ok(SUCCESS)
}
