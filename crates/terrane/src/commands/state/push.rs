//! `terrane state push`

use std::io::Read;
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_root::failure;
use terrane_view::state_history::preview;

use crate::args::{LockFlags, VariableFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The state file, or "-" for standard input
    path: PathBuf,
    /// Overwrite a state that is newer, unrelated or damaged
    #[arg(long)]
    force: bool,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
    /// A workspace's version of Terraform is never checked
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let root = cli.root(&args.variables)?.with_locking(args.lock.options());
    let pushed = root.decode_state(&args.path, &read(&args.path, cli)?)?;
    match args.dry_run {
        true => root.preview_push(&pushed, args.force, |it| {
            cli.ui.print(preview(it, &pushed, None, cli.ui.style()))
        })?,
        false => root.push_state(pushed, args.force)?,
    }
    Ok(SUCCESS)
}

fn read(path: &Path, cli: &Cli) -> Result<Vec<u8>, Diagnostics> {
    if path != Path::new("-") {
        return fs_err::read(cli.resolve(path))
            .map_err(|it| failure("Cannot read the state", format!("{it}.")));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map_err(|error| failure("Cannot read standard input", error))?;
    Ok(bytes)
}
