//! `terrane refresh`

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::PlanOptions;
use terrane_root::{Frontend, ephemeral_inputs};
use terrane_store::LockPurpose;

use crate::run::{PlanFlags, Run, RunFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub fn run(mut args: Args, cli: &Cli) -> Exit {
    let run = Run::begin(&args.run, cli);
    args.plan.refresh_only = true;
    let options = args.plan.options(cli)?;
    let root = run.root()?;
    let locked = run.lock(&root, LockPurpose::Refresh, false)?;
    if !locked.state().has_managed_resources() {
        cli.ui.warn(Diagnostic::warning(
            "Empty or non-existent state",
            "The state holds no object to refresh.",
        ));
    }
    let options = PlanOptions { inputs: locked.inputs()?, ..options };
    let plan = run.accept(&root, locked.refresh(&options))?;
    run.show_digest(|| Ok(vec![locked.planned(&plan)?]))?;
    let state = run.apply(locked, &plan, &ephemeral_inputs(&plan, options.inputs))?;
    cli.ui.report(Diagnostics::new());
    run.show_outputs(&state);
    crate::abandon((plan, state));
    Ok(SUCCESS)
}
