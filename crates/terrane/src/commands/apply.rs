//! `terrane apply` and `terrane destroy`

use std::path::{Path, PathBuf};

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Inputs, Mode, Plan, PlanOptions, Selection};
use terrane_root::{Frontend, LockedRoot, Root, ephemeral_inputs, failure};
use terrane_store::{DEFAULT_WORKSPACE, LockPurpose};

use crate::run::{PlanFlags, Run, RunFlags};
use crate::{Cli, Exit, FAILURE, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// A saved plan, which is carried out without asking
    #[arg(value_name = "PLAN")]
    saved: Option<PathBuf>,
    /// First read every object of the saved plan again, and refuse if any has changed
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    common: DestroyArgs,
}

#[derive(clap::Args)]
pub struct DestroyArgs {
    /// Do not ask for approval
    #[arg(long)]
    auto_approve: bool,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let run = Run::begin(&args.common.run, cli);
    match &args.saved {
        Some(path) => apply_saved(&run, path, &args),
        None if args.verify => {
            Err(failure("-verify needs a saved plan", "Without one, every object is read anyway."))
        }
        None => plan_and_apply(&run, &args.common, false),
    }
}

pub fn destroy(mut args: DestroyArgs, cli: &Cli) -> Exit {
    args.plan.destroy = true;
    plan_and_apply(&Run::begin(&args.run, cli), &args, true)
}

fn plan_and_apply(run: &Run, args: &DestroyArgs, is_destroy_command: bool) -> Exit {
    let options = args.plan.options(run.cli)?;
    if args.run.json && !args.auto_approve {
        return Err(failure("Plan file or auto-approve required", "Nothing can be asked under -json."));
    }
    let root = run.root()?;
    let locked = run.lock(&root, LockPurpose::Apply, options.mode != Mode::Destroy)?;
    let options = PlanOptions { inputs: locked.inputs()?, ..options };
    let (plan, errors) = if args.auto_approve {
        run.plan_unattended(&locked, &options)?
    } else {
        run.plan(&locked, &options)?
    };
    run.show_plan(&locked, &plan, errors)?;
    if plan.has_changes() && !args.auto_approve && !approve(&root, plan.mode)? {
        run.cli.ui.say(if plan.mode == Mode::Destroy { "Destroy cancelled." } else { "Apply cancelled." });
        return Ok(FAILURE);
    }
    let ephemeral = ephemeral_inputs(&plan, options.inputs);
    carry_out(run, locked, plan, &ephemeral, is_destroy_command)
}

fn approve(root: &Root, mode: Mode) -> Result<bool, Diagnostics> {
    let (question, explanation) = match mode {
        Mode::Normal => {
            ("Do you want to perform these actions", "terrane will make the changes shown above.")
        }
        Mode::Destroy => {
            ("Do you really want to destroy all resources", "What is shown above cannot be undone.")
        }
        Mode::RefreshOnly => {
            ("Do you want to record these changes in the state", "No real object will be changed.")
        }
    };
    let place = match root.workspace()? {
        DEFAULT_WORKSPACE => String::new(),
        name => format!(" in workspace {name:?}"),
    };
    root.host().frontend.confirm(&format!("\n{question}{place}?"), explanation)
}

fn apply_saved(run: &Run, path: &Path, args: &Args) -> Exit {
    let options = args.common.plan.options(run.cli)?;
    let mut root = run.root()?;
    let saved = root.open_plan(path)?;
    let (locked, plan) = root.lock_for_plan(saved)?;
    let (locked, ui) = (run.observed(locked), &run.cli.ui);
    if !options.replace.is_empty() || !matches!(options.selection, Selection::All) {
        let detail = "A saved plan is applied whole, so -target, -exclude and -replace have no effect.";
        ui.warn(Diagnostic::warning("Planning options are ignored", detail));
    }
    if options.mode != Mode::Normal && options.mode != plan.mode {
        return Err(failure(
            "Incompatible options",
            "The saved plan was not made with this -destroy or -refresh-only.",
        ));
    }
    let ephemeral = locked.inputs_for_saved(&plan)?;
    if args.verify {
        run.settle(&root, locked.verify(&plan, &ephemeral))?;
    }
    if let Some(events) = ui.events() {
        events.saved_plan(&plan);
    }
    carry_out(run, locked, plan, &ephemeral, false)
}

fn carry_out(
    run: &Run,
    locked: LockedRoot,
    plan: Plan,
    ephemeral: &Inputs,
    is_destroy_command: bool,
) -> Exit {
    let state = run.apply(locked, &plan, ephemeral)?;
    run.show_applied(is_destroy_command);
    if !is_destroy_command {
        run.show_outputs(&state);
    }
    crate::abandon((plan, state));
    Ok(SUCCESS)
}
