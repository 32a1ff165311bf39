//! `terrane workspace ...`

use std::path::PathBuf;

use crate::args::{LockFlags, VariableFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete a workspace and its state
    #[command(after_help = "terrane workspace delete preview")]
    Delete(DeleteArgs),
    /// List the workspaces, with a star at the current one
    #[command(after_help = "terrane workspace list")]
    List(VariableFlags),
    /// Create a workspace and select it
    #[command(after_help = "terrane workspace new staging")]
    New(NewArgs),
    /// Select a workspace
    #[command(after_help = "terrane workspace select -or-create staging")]
    Select(SelectArgs),
    /// Print the current workspace's name
    #[command(after_help = "terrane workspace show")]
    Show(VariableFlags),
}

#[derive(clap::Args)]
pub struct NewArgs {
    /// The workspace to create
    name: String,
    /// Start with a copy of this state file
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Args)]
pub struct SelectArgs {
    /// The workspace to select
    name: String,
    /// Create it if it does not exist
    #[arg(long)]
    or_create: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(clap::Args)]
pub struct DeleteArgs {
    /// The workspace to delete
    name: String,
    /// Delete it even if it has resources, which are then forgotten rather than destroyed
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(command: Command, cli: &Cli) -> Exit {
    match command {
        Command::Delete(args) => {
            cli.root(&args.variables)?
                .with_locking(args.lock.options())
                .delete_workspace(&args.name, args.force)?;
        }
        Command::List(variables) => {
            let root = cli.root(&variables)?;
            let (names, current) = (root.workspaces()?, root.workspace()?);
            let line = |name: &String| format!("{} {name}\n", if name == current { '*' } else { ' ' });
            cli.ui.say(names.iter().map(line).collect::<String>());
        }
        Command::New(args) => {
            let root = cli.root(&args.variables)?.with_locking(args.lock.options());
            root.create_workspace(&args.name, args.state.as_deref())?;
        }
        Command::Select(args) => cli.root(&args.variables)?.select_workspace(&args.name, args.or_create)?,
        Command::Show(variables) => cli.ui.say(cli.root(&variables)?.workspace()?),
    }
    Ok(SUCCESS)
}
