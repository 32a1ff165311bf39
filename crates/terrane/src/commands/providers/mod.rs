//! `terrane providers` and its subcommands.

mod packages;
mod tree;

use terrane_root::add_state_requirements;
use terrane_view::json;

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    tree: tree::TreeArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Record the providers' checksums for other platforms in the lock file
    #[command(after_help = "terrane providers lock -platform=linux_amd64 -platform=darwin_arm64")]
    Lock(packages::LockArgs),
    /// Download the providers into a folder that serves as a mirror
    #[command(after_help = "terrane providers mirror -platform=linux_arm64 ../mirror")]
    Mirror(packages::MirrorArgs),
    /// Print the providers' schemas
    #[command(after_help = "terrane providers schema -json")]
    Schema(SchemaArgs),
}

#[derive(clap::Args)]
struct SchemaArgs {
    /// Print JSON, which is the only form
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    match args.command {
        None => tree::run(args.tree, cli),
        Some(Command::Lock(args)) => packages::lock(args, cli),
        Some(Command::Mirror(args)) => packages::mirror(args, cli),
        Some(Command::Schema(args)) => schema(args, cli),
    }
}

fn schema(args: SchemaArgs, cli: &Cli) -> Exit {
    cli.ui.show_only_json(args.json, "providers schema", || {
        let root = cli.root(&args.variables)?;
        let config = root.config()?;
        let (factories, mut required) = (root.start_providers(&config)?, config.provider_requirements());
        root.state()?.inspect(|state| add_state_requirements(&mut required, state));
        Ok(json::provider_schemas(&required.into_keys().collect::<Vec<_>>(), &factories)?)
    })?;
    Ok(SUCCESS)
}
