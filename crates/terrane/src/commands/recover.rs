//! `terrane recover`

use terrane_diag::{Diagnostics, Kind};
use terrane_store::LockPurpose;
use terrane_view::recover::Report;

use crate::args::{InputFlag, LockFlags, ParallelismFlag, StateFlags, VariableFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Only report, and write no import blocks
    #[arg(long)]
    dry_run: bool,
    /// Print the result as one JSON document
    #[arg(long)]
    json: bool,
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
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.allow_input(args.input.may_ask && !args.json);
    let root = cli.root(&args.variables)?.with_locking(args.lock.options());
    let root = root.with_parallelism(args.parallelism.count()).with_state_files(args.state.files());
    let locked = root.lock(LockPurpose::Plan)?;
    let (salvage, file) = locked.recover(args.dry_run)?;
    let report = Report { salvage: &salvage, file: &file, dry_run: args.dry_run };
    cli.ui.show(args.json, |json| Ok(if json { report.json() } else { report.human(cli.ui.style()) }))?;
    let mut warnings = cli.ui.findings(Diagnostics::from_iter(report.warning()));
    warnings.retain(|warning| warning.kind != Kind::Unrecorded);
    cli.ui.report(warnings);
    locked.close().map(|_| SUCCESS)
}
