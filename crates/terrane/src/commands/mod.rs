//! The commands. Each has a file with its `Args` and `run`, and a line in each of the two lists here.

mod apply;
mod automove;
mod completion;
mod console;
mod fmt;
mod force_unlock;
mod get;
mod graph;
mod import;
mod init;
mod login;
mod metadata;
mod modules;
mod output;
mod plan;
mod providers;
mod query;
mod recover;
mod refresh;
mod show;
mod state;
mod taint;
mod test;
mod validate;
mod version;
mod why;
mod workspace;

use terrane_state::Status;

use crate::{Cli, Exit};

// In the order of the help: the main commands, then the others by name.
#[derive(clap::Subcommand)]
pub enum Command {
    /// Install the modules and providers, and set up the backend
    #[command(after_help = "terrane init -upgrade")]
    Init(init::Args),
    /// Check the configuration, without variables, state or remote calls
    #[command(after_help = "terrane validate -json")]
    Validate(validate::Args),
    /// Show what an apply would change
    #[command(after_help = "terrane plan -var size=large -out=changes.plan")]
    Plan(plan::Args),
    /// Plan, ask, and change the infrastructure; or carry out a saved plan
    #[command(after_help = "terrane apply -verify changes.plan")]
    Apply(apply::Args),
    /// Destroy everything that the state holds
    #[command(after_help = "terrane destroy -target=module.preview")]
    Destroy(apply::DestroyArgs),

    /// Find what was renamed, prove it, and write the moved blocks
    #[command(after_help = "terrane automove -dry-run -explain")]
    Automove(automove::Args),
    /// Print a completion script for a shell
    #[command(after_help = "terrane completion bash")]
    Completion(completion::Args),
    /// Evaluate expressions against the configuration and the state
    #[command(after_help = "terrane console -var size=large")]
    Console(console::Args),
    /// Rewrite configuration files in the canonical layout
    #[command(after_help = "terrane fmt -check -recursive")]
    Fmt(fmt::Args),
    /// Remove the lock that a dead run left on a remote state
    #[command(after_help = "terrane force-unlock 3f0c1b52-0000-4000-8000-000000000001")]
    ForceUnlock(force_unlock::Args),
    /// Install the modules alone
    #[command(after_help = "terrane get -update")]
    Get(get::Args),
    /// Print the dependency graph, for Graphviz or Mermaid
    #[command(after_help = "terrane graph -type=plan")]
    Graph(graph::Args),
    /// Adopt an existing object, unless the next apply would replace it
    #[command(after_help = "terrane import aws_s3_bucket.logs example-logs")]
    Import(import::Args),
    /// Get and store a token for HCP Terraform, Terraform Enterprise or a registry
    #[command(after_help = "terrane login tfe.example.com")]
    Login(login::Args),
    /// Remove a stored token
    #[command(after_help = "terrane logout tfe.example.com")]
    Logout(login::Args),
    /// Describe the language, for editors
    #[command(subcommand, after_help = "terrane metadata functions -json")]
    Metadata(metadata::Command),
    /// List the module calls, with their sources and versions
    #[command(after_help = "terrane modules -json")]
    Modules(modules::Args),
    /// Show the root module's outputs
    #[command(after_help = "terrane output -raw address")]
    Output(output::Args),
    /// Show which module needs which provider
    #[command(after_help = "terrane providers")]
    Providers(providers::Args),
    /// List the objects that exist, and write the imports for them
    #[command(after_help = "terrane query -generate-config-out=found.tf")]
    Query(query::Args),
    /// Find what an interrupted apply made and never recorded, and write import blocks
    #[command(after_help = "terrane recover -json")]
    Recover(recover::Args),
    /// Update the state to match the real objects
    #[command(after_help = "terrane refresh -target=aws_instance.web")]
    Refresh(refresh::Args),
    /// Show the state, a saved plan or the configuration
    #[command(after_help = "terrane show -markdown changes.plan")]
    Show(show::Args),
    /// Inspect, edit, compare and merge state
    #[command(subcommand, after_help = "terrane state list")]
    State(state::Command),
    /// Have the next apply replace an instance
    #[command(after_help = "terrane taint aws_instance.web")]
    Taint(taint::Args),
    /// Run the module's test files, and destroy what they made
    #[command(after_help = "terrane test -filter=tests/defaults.tftest.hcl")]
    Test(test::Args),
    /// Keep an instance that is marked for replacement
    #[command(after_help = "terrane untaint aws_instance.web")]
    Untaint(taint::Args),
    /// Show the versions of terrane and of the locked providers
    #[command(after_help = "terrane version -json")]
    Version(version::Args),
    /// Follow a planned change back to its cause
    #[command(after_help = "terrane why aws_db_instance.main changes.plan")]
    Why(why::Args),
    /// Keep several states for one configuration
    #[command(subcommand, alias = "env", after_help = "terrane workspace list")]
    Workspace(workspace::Command),
}

impl Command {
    pub fn run(self, cli: &Cli) -> Exit {
        match self {
            Command::Init(args) => init::run(args, cli),
            Command::Validate(args) => validate::run(args, cli),
            Command::Plan(args) => plan::run(args, cli),
            Command::Apply(args) => apply::run(args, cli),
            Command::Destroy(args) => apply::destroy(args, cli),

            Command::Automove(args) => automove::run(args, cli),
            Command::Completion(args) => completion::run(args, cli),
            Command::Console(args) => console::run(args, cli),
            Command::Fmt(args) => fmt::run(args, cli),
            Command::ForceUnlock(args) => force_unlock::run(args, cli),
            Command::Get(args) => get::run(args, cli),
            Command::Graph(args) => graph::run(args, cli),
            Command::Import(args) => import::run(args, cli),
            Command::Login(args) => login::login(args, cli),
            Command::Logout(args) => login::logout(args, cli),
            Command::Metadata(args) => metadata::run(args, cli),
            Command::Modules(args) => modules::run(args, cli),
            Command::Output(args) => output::run(args, cli),
            Command::Providers(args) => providers::run(args, cli),
            Command::Query(args) => query::run(args, cli),
            Command::Recover(args) => recover::run(args, cli),
            Command::Refresh(args) => refresh::run(args, cli),
            Command::Show(args) => show::run(args, cli),
            Command::State(command) => state::run(command, cli),
            Command::Taint(args) => taint::run(args, Status::Tainted, cli),
            Command::Test(args) => test::run(args, cli),
            Command::Untaint(args) => taint::run(args, Status::Ready, cli),
            Command::Version(args) => version::run(args, cli),
            Command::Why(args) => why::run(args, cli),
            Command::Workspace(command) => workspace::run(command, cli),
        }
    }
}
