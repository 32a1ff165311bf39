//! `terrane state history`, `restore` and `undo`

use terrane_root::{Frontend, failure};
use terrane_view::state_history::{Listing, preview};

use super::{SourceFlags, target};
use crate::args::LockFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// List only the versions that changed this module, resource or instance
    address: Option<String>,
    /// List only this many
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Delete the versions that this machine keeps
    #[arg(long, conflicts_with_all = ["address", "limit", "json", "json-into"])]
    purge: bool,
    #[command(flatten)]
    source: SourceFlags,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The version, as "state history" lists it
    serial: String,
    /// Restore only these modules, resources or instances
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    #[command(flatten)]
    common: UndoArgs,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// Do not ask for approval
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    lock: LockFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let (root, file) = (cli.root(&args.source.variables)?, args.source.state.as_deref());
    if args.purge {
        cli.ui.say(format!("Purged {} version(s) from this machine.", root.purge_history(file)?));
        return Ok(SUCCESS);
    }
    let mut listing = Listing::new(cli.ui.style());
    let (only, mut counts) = (args.address.as_deref().map(target).transpose()?, 1..);
    root.state_history(file, only.as_ref(), |entry| {
        let line = listing.add(&entry);
        (!args.json).then(|| cli.ui.print(line));
        counts.next() != args.limit.map(usize::from)
    })?;
    cli.ui.show(args.json, |json| Ok(if json { listing.json() } else { listing.ending().to_owned() }))?;
    Ok(SUCCESS)
}

pub fn restore(args: RestoreArgs, cli: &Cli) -> Exit {
    go_back(Some((&args.serial, &args.addresses)), &args.common, cli)
}

/// To a serial for some addresses, or else to before the last edit.
pub fn go_back(to: Option<(&str, &[String])>, args: &UndoArgs, cli: &Cli) -> Exit {
    let root = cli.root(&args.source.variables)?.with_locking(args.lock.options());
    let file = args.source.state.as_deref();
    let reversal = match to {
        Some((serial, only)) => root.plan_restore(
            file,
            serial,
            &only.iter().map(|it| target(it)).collect::<Result<Vec<_>, _>>()?,
        )?,
        None => root.plan_undo(file)?,
    };
    cli.ui.print(preview(&reversal.current, &reversal.result, reversal.undone.as_ref(), cli.ui.style()));
    cli.ui.report(terrane_diag::Diagnostics::new());
    if reversal.is_needless() {
        return Ok(SUCCESS);
    } else if !args.auto_approve && !cli.ui.confirm("\nStore this state?", "No real object is touched.")? {
        return Err(failure("Not approved", "Nothing was changed."));
    }
    let serial = reversal.store()?;
    cli.ui.say(format!("\nStored as serial {serial}."));
    Ok(SUCCESS)
}
