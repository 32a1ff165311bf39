//! `terrane why`

use std::path::PathBuf;

use terrane_diag::Diagnostics;
use terrane_view::review::Answer;

use crate::args::{InputFlag, LockFlags, RootFlags, VariableFlags};
use crate::run::PlanFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// A resource instance, or output.NAME
    address: String,
    /// A saved plan; without one, a plan is made first
    #[arg(value_name = "PLAN")]
    saved: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    roots: RootFlags,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    lock: LockFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.allow_input(args.input.may_ask && !args.json);
    let options = args.plan.options(cli)?;
    let mut root = cli.root(&args.variables)?.with_locking(args.lock.options());
    let explain = |roots: &[terrane_engine::PlannedRoot<'_>]| {
        let answer = Answer::about(&args.address, roots)?;
        cli.ui.show(args.json, |json| Ok(if json { answer.json() } else { answer.text(cli.ui.style()) }))?;
        cli.host.check(Diagnostics::from_iter(answer.warning))
    };
    match &args.saved {
        None => root.review_new(args.roots.estate(&root)?, options, explain),
        Some(_) if options.chooses_changes() || args.roots.chooses() => {
            Err(terrane_root::failure("Incompatible options", "A saved plan is explained as it was made."))
        }
        Some(path) => {
            let given = cli.root(&args.variables)?;
            root.review_saved(path, root.read_file(path)?, |roots| {
                let variables = given.variables()?;
                roots
                    .iter()
                    .try_for_each(|it| variables.check_repeats(&it.context.config.module, it.plan))?;
                explain(roots)
            })
        }
    }
    .map(|()| SUCCESS)
}
