//! `terrane state list` and `terrane state identities`

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostics;
use terrane_root::select_instances;
use terrane_state::State;

use super::{SourceFlags, target};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// List only what is in these modules, resources or instances; * stands for any part
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// List only the instances with this id
    #[arg(long)]
    id: Option<String>,
    /// Print JSON, which is the only form of identities
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: SourceFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    if args.addresses.is_empty() && args.id.is_none() && !cli.ui.wants_json(args.json) {
        let listing = cli.root(&args.source.variables)?.stored_listing(args.source.state.as_deref())?;
        cli.ui.print(terrane_view::human::listing(&listing));
        return Ok(SUCCESS);
    }
    let (state, instances) = select(&args, cli)?;
    cli.ui.show(args.json, |json| {
        Ok(if json {
            terrane_view::json::instances(&state, &instances)
        } else {
            terrane_view::human::addresses(&instances)
        })
    })?;
    crate::abandon((state, instances));
    Ok(SUCCESS)
}

pub fn identities(args: Args, cli: &Cli) -> Exit {
    let document = || select(&args, cli).map(|(state, it)| terrane_view::json::identities(&state, &it));
    cli.ui.show_only_json(args.json, "state identities", document).map(|()| SUCCESS)
}

fn select(args: &Args, cli: &Cli) -> Result<(State, Vec<AbsResourceInstance>), Diagnostics> {
    let state = cli.root(&args.source.variables)?.existing_state(args.source.state.as_deref())?;
    let targets = args.addresses.iter().map(|text| target(text)).collect::<Result<Vec<_>, _>>()?;
    let instances = select_instances(&state, &targets, args.id.as_deref())?;
    Ok((state, instances))
}
