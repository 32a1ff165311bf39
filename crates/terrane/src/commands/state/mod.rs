//! `terrane state ...`

mod diff;
mod git_setup;
mod history;
mod list;
mod merge;
mod mv;
mod pull;
mod push;
mod replace_provider;
mod rm;
mod show;

use std::path::PathBuf;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_root::{Root, StateEdit};

use crate::args::{LockFlags, VariableFlags};
use crate::{Cli, Exit};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what differs between two state files or versions
    #[command(after_help = "terrane state diff terraform.tfstate.backup terraform.tfstate")]
    Diff(diff::Args),
    /// Have git merge state files with "state merge"
    #[command(after_help = "terrane state git-setup")]
    GitSetup,
    /// List the earlier versions of the state
    #[command(after_help = "terrane state history aws_instance.web")]
    History(history::Args),
    /// Print what identifies each object to its provider
    #[command(after_help = "terrane state identities -json module.network")]
    Identities(list::Args),
    /// List the resource instances
    #[command(alias = "ls", after_help = "terrane state list module.network")]
    List(list::Args),
    /// Merge two state files that share an ancestor, as a git merge driver
    #[command(after_help = "terrane state merge base.tfstate terraform.tfstate theirs.tfstate")]
    Merge(merge::Args),
    /// Give a module, resource or instance another address
    #[command(alias = "move", after_help = "terrane state mv aws_instance.web module.site.aws_instance.web")]
    Mv(mv::Args),
    /// Print the state, with its secrets
    #[command(after_help = "terrane state pull")]
    Pull(pull::Args),
    /// Store a state file in the backend
    #[command(after_help = "terrane state push errored.tfstate")]
    Push(push::Args),
    /// Hand one provider's resources to another
    #[command(after_help = "terrane state replace-provider hashicorp/aws registry.example.com/acme/aws")]
    ReplaceProvider(replace_provider::Args),
    /// Bring back an earlier version, or some of its addresses
    #[command(after_help = "terrane state restore 12 aws_instance.web")]
    Restore(history::RestoreArgs),
    /// Forget instances without destroying them
    #[command(alias = "remove", after_help = "terrane state rm aws_instance.web")]
    Rm(rm::Args),
    /// Show one resource instance
    #[command(after_help = "terrane state show aws_instance.web")]
    Show(show::Args),
    /// Take back the last edit of the state
    #[command(after_help = "terrane state undo")]
    Undo(history::UndoArgs),
}

pub fn run(command: Command, cli: &Cli) -> Exit {
    match command {
        Command::Diff(args) => diff::run(args, cli),
        Command::GitSetup => git_setup::run(cli),
        Command::Identities(args) => list::identities(args, cli),
        Command::History(args) => history::run(args, cli),
        Command::List(args) => list::run(args, cli),
        Command::Merge(args) => merge::run(args, cli),
        Command::Mv(args) => mv::run(args, cli),
        Command::Pull(args) => pull::run(args, cli),
        Command::Push(args) => push::run(args, cli),
        Command::ReplaceProvider(args) => replace_provider::run(args, cli),
        Command::Restore(args) => history::restore(args, cli),
        Command::Rm(args) => rm::run(args, cli),
        Command::Show(args) => show::run(args, cli),
        Command::Undo(args) => history::go_back(None, &args, cli),
    }
}

// Which state a command works on.
#[derive(clap::Args)]
struct SourceFlags {
    /// Use this state file rather than the backend
    #[arg(long, value_name = "PATH")]
    state: Option<PathBuf>,
    #[command(flatten)]
    variables: VariableFlags,
}

// The same, for the commands that change it.
#[derive(clap::Args)]
struct EditFlags {
    #[command(flatten)]
    source: SourceFlags,
    /// Keep the earlier local state in this file, rather than in one named after the time
    #[arg(long, value_name = "PATH")]
    backup: Option<PathBuf>,
    #[command(flatten)]
    lock: LockFlags,
    /// A workspace's version of Terraform is never checked
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

impl EditFlags {
    fn root(&self, cli: &Cli) -> Result<Root, Diagnostics> {
        Ok(cli.root(&self.source.variables)?.with_locking(self.lock.options()))
    }

    fn place(&self) -> StateEdit<'_> {
        StateEdit { file: self.source.state.as_deref(), backup: self.backup.as_deref() }
    }
}

fn target<T: std::str::FromStr<Err = Diagnostic>>(text: &str) -> Result<T, Diagnostics> {
    text.parse().map_err(|mut error: Diagnostic| {
        error.summary = format!("Invalid address {text:?}");
        error.into()
    })
}
