//! `terrane force-unlock`

use terrane_root::Frontend;
use terrane_view::Paint;

use crate::args::VariableFlags;
use crate::{Cli, Exit, FAILURE, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The id that the error about the lock shows
    lock_id: String,
    /// Do not ask for approval
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let store = cli.root(&args.variables)?.storage()?.store;
    // A file's lock cannot be broken, so there is nothing to approve.
    let is_remote = store.backend().files(store.workspace()).is_none();
    let risk = "If the run that holds the lock is still going, others could then change the state under it.";
    if is_remote && !args.force && !cli.ui.confirm("Do you really want to force-unlock?", risk)? {
        cli.ui.say("force-unlock cancelled.");
        return Ok(FAILURE);
    }
    let unlocked = store.backend().force_unlock(store.workspace(), &args.lock_id);
    unlocked.map_err(|error| error.into_diagnostic("Failed to unlock state"))?;
    cli.ui.say_in(Paint::Success, "The state has been successfully unlocked!");
    Ok(SUCCESS)
}
