//! The commands. Each has a file with its `Args` and `run`, and an entry in the list here.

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

use crate::args::{Command, Group};

/// In the order of the help: the main commands, then the others by name.
pub fn all() -> Vec<Command> {
    vec![
        Command::new("init", init::run)
            .about("Install the modules and providers, and set up the backend")
            .example("terrane init -upgrade"),
        Command::new("validate", validate::run)
            .about("Check the configuration, without variables, state or remote calls")
            .example("terrane validate -json"),
        Command::new("plan", plan::run)
            .about("Show what an apply would change")
            .example("terrane plan -var size=large -out=changes.plan"),
        Command::new("apply", apply::run)
            .about("Plan, ask, and change the infrastructure; or carry out a saved plan")
            .example("terrane apply -verify changes.plan"),
        Command::new("destroy", apply::destroy)
            .about("Destroy everything that the state holds")
            .example("terrane destroy -target=module.preview"),
        Command::new("automove", automove::run)
            .about("Find what was renamed, prove it, and write the moved blocks")
            .example("terrane automove -dry-run -explain"),
        Command::new("completion", completion::run)
            .about("Print a completion script for a shell")
            .example("terrane completion bash"),
        Command::new("console", console::run)
            .about("Evaluate expressions against the configuration and the state")
            .example("terrane console -var size=large"),
        Command::new("fmt", fmt::run)
            .about("Rewrite configuration files in the canonical layout")
            .example("terrane fmt -check -recursive"),
        Command::new("force-unlock", force_unlock::run)
            .about("Remove the lock that a dead run left on a remote state")
            .example("terrane force-unlock 3f0c1b52-0000-4000-8000-000000000001"),
        Command::new("get", get::run).about("Install the modules alone").example("terrane get -update"),
        Command::new("graph", graph::run)
            .about("Print the dependency graph, for Graphviz or Mermaid")
            .example("terrane graph -type=plan"),
        Command::new("import", import::run)
            .about("Adopt an existing object, unless the next apply would replace it")
            .example("terrane import aws_s3_bucket.logs example-logs"),
        Command::new("login", login::login)
            .about("Get and store a token for HCP Terraform, Terraform Enterprise or a registry")
            .example("terrane login tfe.example.com"),
        Command::new("logout", login::logout)
            .about("Remove a stored token")
            .example("terrane logout tfe.example.com"),
        Command::new("metadata", |Group { command }, cli| metadata::run(command, cli))
            .about("Describe the language, for editors")
            .example("terrane metadata functions -json"),
        Command::new("modules", modules::run)
            .about("List the module calls, with their sources and versions")
            .example("terrane modules -json"),
        Command::new("output", output::run)
            .about("Show the root module's outputs")
            .example("terrane output -raw address"),
        Command::new("providers", providers::run)
            .about("Show which module needs which provider")
            .example("terrane providers"),
        Command::new("query", query::run)
            .about("List the objects that exist, and write the imports for them")
            .example("terrane query -generate-config-out=found.tf"),
        Command::new("recover", recover::run)
            .about("Find what an interrupted apply made and never recorded, and write import blocks")
            .example("terrane recover -json"),
        Command::new("refresh", refresh::run)
            .about("Update the state to match the real objects")
            .example("terrane refresh -target=aws_instance.web"),
        Command::new("show", show::run)
            .about("Show the state, a saved plan or the configuration")
            .example("terrane show -markdown changes.plan"),
        Command::new("state", |Group { command }, cli| state::run(command, cli))
            .about("Inspect, edit, compare and merge state")
            .example("terrane state list"),
        Command::new("taint", |args, cli| taint::run(args, Status::Tainted, cli))
            .about("Have the next apply replace an instance")
            .example("terrane taint aws_instance.web"),
        Command::new("test", test::run)
            .about("Run the module's test files, and destroy what they made")
            .example("terrane test -filter=tests/defaults.tftest.hcl"),
        Command::new("untaint", |args, cli| taint::run(args, Status::Ready, cli))
            .about("Keep an instance that is marked for replacement")
            .example("terrane untaint aws_instance.web"),
        Command::new("version", version::run)
            .about("Show the versions of terrane and of the locked providers")
            .example("terrane version -json"),
        Command::new("why", why::run)
            .about("Follow a planned change back to its cause")
            .example("terrane why aws_db_instance.main changes.plan"),
        Command::new("workspace", |Group { command }, cli| workspace::run(command, cli))
            .about("Keep several states for one configuration")
            .example("terrane workspace list")
            .alias("env"),
    ]
}
