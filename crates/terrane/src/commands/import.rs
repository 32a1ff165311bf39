//! `terrane import`

use std::path::PathBuf;

use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{ImportGuard, ImportRequest};
use terrane_root::failure;
use terrane_store::LockPurpose;
use terrane_view::Paint;

use crate::args::{InputFlag, LockFlags, ParallelismFlag, StateFlags, VariableFlags};
use crate::run::GuardFlag;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The resource instance, which the configuration must declare
    address: String,
    /// What the provider calls the object
    id: String,
    #[command(flatten)]
    guard: GuardFlag,
    /// The same as -import-guard=off
    #[arg(long)]
    force: bool,
    /// The folder of the configuration
    #[arg(long, value_name = "PATH", default_value = ".")]
    config: PathBuf,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    parallelism: ParallelismFlag,
    #[command(flatten)]
    state: StateFlags,
    /// A workspace's version of Terraform is never checked
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.warn_on_stdout();
    cli.ui.allow_input(args.input.may_ask);
    let address = managed_address(&args.address)?;
    let root = cli.root(&args.variables)?.with_locking(args.lock.options());
    let root = root.with_state_files(args.state.files()).with_parallelism(args.parallelism.count());
    let progress = cli.ui.progress(false);
    let mut locked = root.lock_with_config_at(&args.config, LockPurpose::Edit("import"))?;
    let guard = if args.force { ImportGuard::Off } else { args.guard.import_guard };
    let request = ImportRequest { address, id: args.id, inputs: locked.inputs()?, guard };

    locked.observer = &*progress;
    let diags = locked.import(&request);
    progress.finish();
    cli.host.check(diags)?;
    crate::abandon(locked.close()?);

    cli.ui.report(Diagnostics::new());
    cli.ui.say_in(Paint::Success, "\nImport successful!");
    cli.ui.say(format!("\n{} is now in the state, and terrane manages it.", request.address));
    Ok(SUCCESS)
}

fn managed_address(text: &str) -> Result<AbsResourceInstance, Diagnostics> {
    let summary = format!("Invalid import address {text:?}");
    let address: AbsResourceInstance =
        text.parse().map_err(|error: Diagnostic| failure(&summary, &error.detail))?;
    if address.resource.is_managed() {
        Ok(address)
    } else {
        Err(failure(summary, "Only managed resources can be imported."))
    }
}
