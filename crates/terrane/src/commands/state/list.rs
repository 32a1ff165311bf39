//! `terrane state list`

use std::fmt::Write;

use terrane_addr::{AbsResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_root::LIST_HINT;
use terrane_state::State;

use super::{SourceFlags, target};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// List only what is in these modules, resources or instances
    #[arg(value_name = "ADDRESS")]
    addresses: Vec<String>,
    /// List only the instances with this id
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    source: SourceFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let state = cli.root(&args.source.variables)?.existing_state(args.source.state.as_deref())?;
    let selected = args.addresses.iter().map(|text| select(&state, text)).collect::<Result<Vec<_>, _>>()?;
    let all = selected.is_empty().then(|| state.instances().map(|(address, _)| address));
    let id = args.id.filter(|id| !id.is_empty());
    let mut out = String::new();
    for address in all.into_iter().flatten().chain(selected.into_iter().flatten()) {
        if id.is_none() || state.object(&address, None).and_then(|object| object.id()) == id {
            let _ = writeln!(out, "{address}");
        }
    }
    cli.ui.print(out);
    crate::abandon(state);
    Ok(SUCCESS)
}

fn select(state: &State, text: &str) -> Result<Vec<AbsResourceInstance>, Diagnostics> {
    let target = target(text)?;
    let kind = match target {
        Target::Module(_) => "module",
        Target::Resource(_) => "resource",
        Target::Instance(_) => "resource instance",
    };
    let unknown =
        || Diagnostic::error(format!("Unknown {kind}"), format!("The state has no {kind} {target}."));
    Some(state.select(&target))
        .filter(|found| !found.is_empty())
        .ok_or_else(|| unknown().hint(LIST_HINT).into())
}
