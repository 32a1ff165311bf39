//! `terrane state replace-provider`

use terrane_addr::Provider;
use terrane_root::Frontend;
use terrane_store::LockPurpose;
use terrane_view::Paint;

use super::EditFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The provider's source address as the state has it
    from: String,
    /// The source address that takes its place
    to: String,
    /// Do not ask for approval
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    edit: EditFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let (from, to): (Provider, Provider) = (args.from.parse()?, args.to.parse()?);
    // Without a host, either default registry is meant. With one, the command can change just the spelling.
    let names_host = args.from.matches('/').count() == 2 && !from.is_legacy();
    let held =
        args.edit.root(cli)?.hold_for_edit(args.edit.place(), LockPurpose::Edit("state-replace-provider"))?;
    let (mut state, mut resources) = (held.state().clone(), Vec::new());
    state.replace_providers(|address, provider| {
        let matches = if names_host { *provider == from } else { provider.same_as(&from) };
        resources.extend(matches.then(|| format!("  {address}\n")));
        matches.then(|| to.clone())
    });
    if resources.is_empty() {
        cli.ui.say("No matching resources found.");
    } else {
        let sign = |paint, sign| cli.ui.style().paint(paint, sign);
        cli.ui.say(format!(
            "terrane will perform the following actions:\n\n  {} Updating provider:\n    {} {from}\n    {} {to}\n",
            sign(Paint::Yellow, "~"),
            sign(Paint::Red, "-"),
            sign(Paint::Green, "+"),
        ));
        cli.ui.say(format!("Changing {} resources:\n\n{}", resources.len(), resources.concat()));
        if args.auto_approve
            || cli.ui.confirm("Do you want to make these changes?", "Only the state changes.")?
        {
            held.save(&state)?;
            cli.ui.say(format!("Successfully replaced provider for {} resources.", resources.len()));
        } else {
            cli.ui.say("Cancelled replacing providers.");
        }
    }
    held.release()?;
    Ok(SUCCESS)
}
