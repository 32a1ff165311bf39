//! `terrane taint` and `terrane untaint`

use terrane_addr::AbsResourceInstance;
use terrane_state::Status;

use crate::args::{LockFlags, StateFlags, VariableFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// One resource instance, with its key if it has one
    address: String,
    /// Succeed even if the state has no such instance
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    state: StateFlags,
    #[command(flatten)]
    variables: VariableFlags,
    /// A workspace's version of Terraform is never checked
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

pub fn run(args: Args, status: Status, cli: &Cli) -> Exit {
    let address: AbsResourceInstance = args.address.parse()?;
    let root =
        cli.root(&args.variables)?.with_locking(args.lock.options()).with_state_files(args.state.files());
    if root.set_status(&address, status, args.allow_missing)? {
        let result = if status == Status::Tainted { "marked as tainted" } else { "successfully untainted" };
        cli.ui.say(format!("Resource instance {address} has been {result}."));
    }
    Ok(SUCCESS)
}
