//! `terrane graph`

use std::path::PathBuf;

use terrane_root::failure;
use terrane_view::{dot, mermaid};

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Draw the configuration of this saved plan
    #[arg(long, value_name = "PATH")]
    plan: Option<PathBuf>,
    /// plan, plan-refresh-only, plan-destroy or apply; one graph serves them all
    #[arg(long = "type", value_name = "TYPE", value_parser = ["plan", "plan-refresh-only", "plan-destroy", "apply"])]
    kind: Option<String>,
    /// dot (the default) or mermaid
    #[arg(long, value_name = "FORMAT", value_parser = ["dot", "mermaid"])]
    format: Option<String>,
    /// A cycle is always reported, with the place of each reference
    #[arg(long)]
    draw_cycles: bool,
    /// Has no effect in OpenTofu either
    #[arg(long, hide = true)]
    module_depth: Option<i64>,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let mut root = cli.root(&args.variables)?;
    let config = match &args.plan {
        Some(path) => root.open_plan(path)?.config,
        None if args.kind.as_deref() == Some("apply") => {
            return Err(failure("No saved plan", "-type=apply needs -plan=PATH."));
        }
        None => root.config()?,
    };
    let providers = root.providers()?;
    let graph = cli.host.accept(terrane_engine::graph(&root.context(&config, &providers)?))?;
    cli.ui.print(if args.format.as_deref() == Some("mermaid") {
        mermaid::graph(&graph)
    } else {
        dot::graph(&graph)
    });
    Ok(SUCCESS)
}
