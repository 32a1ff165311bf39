//! `terrane state show`

use terrane_view::{Style, human, json};

use super::SourceFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// One resource instance, with its key if it has one
    address: String,
    /// Print JSON, with sensitive values
    #[arg(long)]
    json: bool,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    source: SourceFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let address = args.address.parse()?;
    let root = cli.root(&args.source.variables)?;
    let state = root.existing_state(args.source.state.as_deref())?;
    let style = Style { show_sensitive: args.show_sensitive, ..cli.ui.style() };
    cli.ui.show(args.json, |json| match json {
        true => Ok(json::instance(&state, &address, &root.providers()?)?),
        false => Ok(human::instance(&state, &address, &root.providers()?, style)?),
    })?;
    crate::abandon(state);
    Ok(SUCCESS)
}
