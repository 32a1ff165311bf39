//! `terrane apply` and `terrane destroy`

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_engine::{Inputs, Mode, Plan, PlanOptions, RootPlan};
use terrane_root::{
    Estate, LockedEstate, LockedRoot, Root, Rounds, SavedEstate, carry_over, ephemeral_inputs, failure,
    nothing_left, saved_plan_faults,
};
use terrane_store::{DEFAULT_WORKSPACE, LockPurpose};
use terrane_view::review::{losses, placed};

use crate::args::RootFlags;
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
    /// Let a destroy succeed although it leaves the objects with destroy = false in place
    #[arg(long)]
    suppress_forget_errors: bool,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    roots: RootFlags,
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
    if let Some(estate) = args.roots.estate(&root)? {
        return plan_and_apply_roots(run, (&root, &estate), options, args, is_destroy_command);
    }
    let mut locked = run.lock(&root, LockPurpose::Apply, options.mode != Mode::Destroy)?;
    let (mut options, mut rounds) = (PlanOptions { inputs: locked.inputs()?, ..options }, Rounds::default());
    loop {
        let (plan, errors) = run.settle_plan(&locked, locked.plan(&options), args.auto_approve)?;
        run.show_plan(&locked, &plan, errors)?;
        let is_last = !plan.needs_another_round();
        if !is_last {
            rounds.admit([(None, &plan)])?;
        }
        if plan.has_changes() && !args.auto_approve && !approve(run, &root, &[(None, &plan)])? {
            return Ok(FAILURE);
        }
        let ephemeral = ephemeral_inputs(&plan, options.inputs.clone());
        if is_last {
            return carry_out(run, args, locked, plan, &ephemeral, is_destroy_command);
        }
        run.apply_round(&mut locked, &plan, &ephemeral)?;
        run.show_round(rounds.number());
        carry_over(&mut options, &plan);
    }
}

fn plan_and_apply_roots(
    run: &Run,
    (top, estate): (&Root, &Estate),
    mut options: PlanOptions<'_>,
    args: &DestroyArgs,
    is_destroy_command: bool,
) -> Exit {
    let (mut locked, mut rounds) = (estate.lock(LockPurpose::Apply, run.observer())?, Rounds::default());
    loop {
        run.plan_roots((top, &mut locked), &options, args.auto_approve, |_| Ok(()))?;
        let plans = locked.plans();
        let is_last = !plans.iter().any(|root| root.plan.needs_another_round());
        if !is_last {
            rounds.admit(plans.iter().map(|root| (Some(root.directory), root.plan)))?;
            plans.iter().for_each(|root| carry_over(&mut options, root.plan));
        }
        if plans.iter().any(|root| root.plan.has_changes())
            && !args.auto_approve
            && !approve(run, top, &placed(&plans))?
        {
            return Ok(FAILURE);
        }
        run.apply_roots(top, &mut locked)?;
        if is_last {
            run.show_roots_applied(&locked, is_destroy_command);
            return close_roots(locked, args);
        }
        run.show_round(rounds.number());
    }
}

fn approve(run: &Run, root: &Root, plans: &[(Option<&str>, &Plan)]) -> Result<bool, Diagnostics> {
    let mode = plans.first().map(|(_, plan)| plan.mode).unwrap_or_default();
    run.cli.ui.print(losses(plans, run.cli.ui.style()));
    let (question, explanation) = match mode {
        _ if plans.iter().any(|(_, plan)| plan.invocations.requested.is_some()) => {
            ("Do you want to invoke these actions", "What they do cannot be undone.")
        }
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
    let is_approved = root.host().frontend.confirm(&format!("\n{question}{place}?"), explanation)?;
    if !is_approved {
        run.cli.ui.say(if mode == Mode::Destroy { "Destroy cancelled." } else { "Apply cancelled." });
    }
    Ok(is_approved)
}

fn apply_saved(run: &Run, path: &Path, args: &Args) -> Exit {
    let options = args.common.plan.options(run.cli)?;
    let mut root = run.root()?;
    let (bytes, ui) = (root.read_file(path)?, &run.cli.ui);
    if SavedEstate::is_in(&bytes) {
        let (estate, saved) = SavedEstate::open(&root, path, &bytes)?;
        let mut locked = saved.lock(&estate, run.observer())?;
        for RootPlan { directory, plan, .. } in locked.plans() {
            root.host().check(saved_plan_faults(plan, &options, args.common.roots.chooses()))?;
            ui.events().inspect(|events| events.in_root(directory, || events.saved_plan(plan)));
        }
        if args.verify {
            run.settle(&root, locked.verify())?;
        }
        run.show_digest(|| locked.planned())?;
        run.apply_roots(&root, &mut locked)?;
        run.show_roots_applied(&locked, false);
        return close_roots(locked, &args.common);
    }
    let saved = root.decode_plan(path, bytes)?;
    let (locked, plan) = root.lock_for_plan(saved)?;
    let locked = run.observed(locked);
    root.host().check(saved_plan_faults(&plan, &options, args.common.roots.chooses()))?;
    let ephemeral = locked.inputs_for_saved(&plan)?;
    if args.verify {
        run.settle(&root, locked.verify(&plan, &ephemeral))?;
    }
    run.show_digest(|| Ok(vec![locked.planned(&plan)?]))?;
    if let Some(events) = ui.events() {
        events.saved_plan(&plan);
    }
    carry_out(run, &args.common, locked, plan, &ephemeral, false)
}

fn carry_out(
    run: &Run,
    args: &DestroyArgs,
    locked: LockedRoot,
    plan: Plan,
    ephemeral: &Inputs,
    is_destroy_command: bool,
) -> Exit {
    let state = run.apply(locked, &plan, ephemeral)?;
    run.show_applied(is_destroy_command);
    run.show_remaining(&plan);
    if !is_destroy_command {
        run.show_outputs(&state);
    }
    let verdict = nothing_left([&plan], args.suppress_forget_errors);
    crate::abandon((plan, state));
    verdict.map(|()| SUCCESS)
}

fn close_roots(locked: LockedEstate, args: &DestroyArgs) -> Exit {
    let verdict = nothing_left(locked.plans().iter().map(|root| root.plan), args.suppress_forget_errors);
    locked.close().and(verdict).map(|()| SUCCESS)
}
