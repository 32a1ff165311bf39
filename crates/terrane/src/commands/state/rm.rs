//! `terrane state rm`

use super::{EditFlags, target};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The modules, resources or instances to forget
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<String>,
    /// Only show what would be forgotten
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    edit: EditFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let targets = args.addresses.iter().map(|text| target(text)).collect::<Result<Vec<_>, _>>()?;
    let removed = args.edit.root(cli)?.forget(args.edit.place(), &targets, args.dry_run)?;
    let lines = |verb: &str| removed.iter().map(|address| format!("{verb} {address}\n")).collect::<String>();
    match (args.dry_run, removed.len()) {
        (true, 0) => cli.ui.say("Would have removed nothing."),
        (true, _) => cli.ui.print(lines("Would remove")),
        (false, count) => {
            cli.ui.say(format!("{}Successfully removed {count} resource instance(s).", lines("Removed")));
        }
    }
    Ok(SUCCESS)
}
