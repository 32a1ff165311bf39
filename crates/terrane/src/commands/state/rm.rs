//! `terrane state rm`

use terrane_diag::Diagnostic;
use terrane_root::LIST_HINT;
use terrane_store::LockPurpose;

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
    let held = args.edit.root(cli)?.hold_for_edit(
        args.edit.place(),
        if args.dry_run { LockPurpose::Plan } else { LockPurpose::Edit("state-rm") },
    )?;
    let mut state = held.state().clone();
    let mut removed: Vec<_> = targets.iter().flat_map(|target| held.state().select(target)).collect();
    removed.retain(|address| state.remove_instance(address).is_some());
    let lines = |verb: &str| removed.iter().map(|address| format!("{verb} {address}\n")).collect::<String>();
    match (args.dry_run, removed.len()) {
        (true, 0) => cli.ui.say("Would have removed nothing."),
        (true, _) => cli.ui.print(lines("Would remove")),
        (false, 0) => {
            let detail =
                format!("No matching objects found: the state has no {}.", args.addresses.join(" or "));
            return Err(Diagnostic::error("Invalid target address", detail).hint(LIST_HINT).into());
        }
        (false, count) => {
            held.save(&state)?;
            cli.ui.say(format!("{}Successfully removed {count} resource instance(s).", lines("Removed")));
        }
    }
    held.release()?;
    Ok(SUCCESS)
}
