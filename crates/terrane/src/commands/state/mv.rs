//! `terrane state mv`

use std::path::PathBuf;

use terrane_root::{StateEdit, StateMove};

use super::{EditFlags, target};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// A module, resource or instance in the state
    #[arg(id = "SOURCE")]
    from: String,
    /// Its new address
    #[arg(id = "DESTINATION")]
    to: String,
    /// Only show what would move
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    edit: EditFlags,
    /// Move into this state file, which is created if need be
    #[arg(long, value_name = "PATH")]
    state_out: Option<PathBuf>,
    /// Keep the earlier content of that file here
    #[arg(long, value_name = "PATH")]
    backup_out: Option<PathBuf>,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let request = StateMove {
        from: target(&args.from)?,
        to: target(&args.to)?,
        source: args.edit.place(),
        destination: StateEdit { file: args.state_out.as_deref(), backup: args.backup_out.as_deref() },
        dry_run: args.dry_run,
    };
    let moved = args.edit.root(cli)?.move_in_state(&request)?;
    let lines = |verb: &str| {
        moved.iter().map(|(from, to)| format!("{verb} {from:?} to {to:?}\n")).collect::<String>()
    };
    if args.dry_run {
        cli.ui.print(lines("Would move"));
    } else {
        cli.ui.say(format!("{}Successfully moved {} object(s).", lines("Move"), moved.len()));
    }
    Ok(SUCCESS)
}
