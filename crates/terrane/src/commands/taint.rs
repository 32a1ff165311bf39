//! `terrane taint` and `terrane untaint`

use std::sync::Arc;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_root::{Frontend, failure};
use terrane_state::{Object, Status};
use terrane_store::LockPurpose;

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
    /// Concerns only the remote backend, which is refused
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

pub fn run(args: Args, status: Status, cli: &Cli) -> Exit {
    let address: AbsResourceInstance = args.address.parse()?;
    let (command, result) = match status {
        Status::Tainted => ("taint", "marked as tainted"),
        Status::Ready => ("untaint", "successfully untainted"),
    };
    if status == Status::Tainted && !address.resource.is_managed() {
        return Err(failure(
            "Invalid address",
            format!("Resource instance {address} cannot be tainted: it is only read."),
        ));
    }
    let root =
        cli.root(&args.variables)?.with_locking(args.lock.options()).with_state_files(args.state.files());
    let held = root.hold(&root.storage()?.store, LockPurpose::Edit(command))?;
    match held
        .state()
        .instance(&address)
        .and_then(|instance| Some((&instance.provider, instance.current.as_ref()?)))
    {
        None if args.allow_missing => {
            cli.ui.warn(Diagnostic::warning(
                MISSING,
                format!("The state has no {address}, so nothing was changed."),
            ));
        }
        None => {
            let error = Diagnostic::error(MISSING, format!("The state has no {address}."));
            return Err(error.hint("\"terrane state list\" shows the addresses in the state.").into());
        }
        Some((_, object)) if status == Status::Ready && !object.is_tainted() => {
            return Err(failure(
                "Resource instance is not tainted",
                format!("{address} has no taint to remove."),
            ));
        }
        Some((provider, object)) => {
            let mut state = held.state().clone();
            state.set_object(
                &address,
                None,
                provider,
                Some(Arc::new(Object { status, ..Object::clone(object) })),
            );
            held.save(&state)?;
            cli.ui.say(format!("Resource instance {address} has been {result}."));
        }
    }
    held.release()?;
    Ok(SUCCESS)
}

const MISSING: &str = "No such resource instance";
