//! `terrane state push`

use std::io::Read;
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_root::failure;

use crate::args::{LockFlags, VariableFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The state file, or "-" for standard input
    path: PathBuf,
    /// Overwrite a state that is newer, unrelated or damaged
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
    /// Concerns only the remote backend, which is refused
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let root = cli.root(&args.variables)?.with_locking(args.lock.options());
    root.push_state(root.decode_state(&args.path, &read(&args.path, cli)?)?, args.force)?;
    Ok(SUCCESS)
}

fn read(path: &Path, cli: &Cli) -> Result<Vec<u8>, Diagnostics> {
    if path != Path::new("-") {
        return super::read_file(path, cli);
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map_err(|error| failure("Cannot read standard input", error))?;
    Ok(bytes)
}
