//! `terrane automove`

mod choices;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_refactor::{Findings, IgnoreRule, commands, rearrange};
use terrane_root::automove::{self, Folder};
use terrane_root::{Frontend, failure};
use terrane_view::Paint;
use terrane_view::automove::Report;

use crate::args::{InputFlag, LockFlags, ParallelismFlag, RootFlags, VariableFlags};
use crate::ui::{Ui, print_error};
use crate::{Cli, Exit, SUCCESS};
use choices::{Accepted, Choices};

/// The exit code of `-detailed-exitcode` when moves are pending.
const PENDING: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// The root modules to search, and to search between (the current folder by default)
    #[arg(id = "DIR")]
    folders: Vec<PathBuf>,
    /// Also change the state, for the moves that no moved block can express
    #[arg(long, conflicts_with = "dry_run")]
    apply: bool,
    /// Take the move that is suggested from this address (ADDRESS or DIR:ADDRESS); may be repeated
    #[arg(long, value_name = "FROM")]
    accept: Vec<Accepted>,
    /// Do not ask before changing the state, and take no suggestion
    #[arg(long)]
    auto_approve: bool,
    /// Only report, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write a block that holds for every call of a local module into that module
    #[arg(long)]
    in_modules: bool,
    /// The Terragrunt unit that gets the blocks, if its cache lies elsewhere
    #[arg(long, value_name = "DIR", conflicts_with = "DIR")]
    unit: Option<PathBuf>,
    /// Show the evidence for each move, and how each near miss differs
    #[arg(long)]
    explain: bool,
    /// Overlook a difference: everything:TYPE:PATH, whitespace:TYPE:PATH or prefix:TYPE:PATH:PREFIX; may be repeated
    #[arg(long, value_name = "RULE")]
    ignore: Vec<IgnoreRule>,
    /// Write moved blocks (blocks, the default), or only print "state mv" commands (commands)
    #[arg(long, value_name = "FORM", default_value = "blocks", value_parser = ["blocks", "commands"], hide_possible_values = true)]
    output: String,
    /// Print the result as one JSON document
    #[arg(long)]
    json: bool,
    /// Exit with 2 if moves were found that the state or the configuration did not have
    #[arg(long)]
    detailed_exitcode: bool,
    /// Trust the state, and do not read the real objects
    #[arg(long, default_value_t = true)]
    refresh: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    roots: RootFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    lock: LockFlags,
    #[command(flatten)]
    parallelism: ParallelismFlag,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let ui = &*cli.ui;
    let prints_commands = args.output == "commands";
    if prints_commands && (args.apply || args.json || args.in_modules) {
        return Err(failure(
            "Incompatible options",
            "-output=commands cannot be combined with -apply, -json or -in-modules.",
        ));
    }
    ui.allow_input(args.input.may_ask && !args.json);
    let folders = open(&args, cli)?;
    let names: Vec<String> = folders.iter().map(|folder| folder.name.clone()).collect();
    let mut findings = search(&args, &folders, &names, ui)?;
    if args.in_modules {
        automove::prefer_modules(&folders, &mut findings)?;
    }
    findings.warnings.iter().cloned().for_each(|warning| ui.warn(warning));
    let report = Report { findings: &findings, folders: &names };
    let text = |explain| report.findings(explain, ui.style());
    let mut is_pending = !findings.moves.is_empty();
    if prints_commands {
        ui.print(script(&folders, &findings, &names, ui)?);
        print_error(&(text(args.explain) + &report.summaries()));
    } else if args.json {
        carry_out(&args, &folders, &findings, ui, &|_| {})?;
    } else {
        ui.print(text(args.explain));
        carry_out(&args, &folders, &findings, ui, &|line| ui.say_in(Paint::Success, line))?;
        if !args.apply && findings.state_moves().next().is_some() {
            ui.say("The state was not changed. To make those moves, run again with -apply.");
        }
        ui.print(report.summaries());
    }
    ui.document(args.json, || Ok(report.json(!args.dry_run, args.apply)))?;
    is_pending &= !args.apply || findings.moves.iter().any(|found| found.obstacle.is_none());
    is_pending |= !findings.handovers.is_empty();
    folders.iter().try_for_each(Folder::release)?;
    crate::abandon((findings, folders));
    Ok(if args.detailed_exitcode && is_pending { PENDING } else { SUCCESS })
}

fn search(args: &Args, folders: &[Folder], names: &[String], ui: &Ui) -> Result<Findings, Diagnostics> {
    let is_attended = io::stdin().is_terminal() && io::stdout().is_terminal() && ui.can_ask();
    let asks = is_attended && !args.dry_run && !args.auto_approve && args.output == "blocks";
    let choices = Choices::new(&args.accept, names, asks.then_some(ui));
    let findings = automove::search(folders, &args.ignore, args.refresh, &|it| choices.takes(it))?;
    choices.check(&findings).map(|()| findings)
}

fn open(args: &Args, cli: &Cli) -> Result<Vec<Folder>, Diagnostics> {
    let given = if args.folders.is_empty() { &[PathBuf::from(".")][..] } else { &args.folders };
    let open = |dir: &PathBuf| -> Result<_, Diagnostics> {
        let root = cli.root_at(dir, &args.variables)?.with_locking(args.lock.options());
        Ok((dir.display().to_string(), root.with_parallelism(args.parallelism.count())))
    };
    let roots = match args.roots.estate(&open(&PathBuf::from("."))?.1)? {
        Some(_) if !args.folders.is_empty() || args.unit.is_some() => {
            return Err(failure("Incompatible options", "With -recursive, name folders with -root."));
        }
        Some(estate) => estate.into_roots()?,
        None => given.iter().map(open).collect::<Result<_, _>>()?,
    };
    let mut folders = automove::open_all(roots, args.apply)?;
    if let Some((folder, unit)) = folders.first_mut().zip(args.unit.as_ref()) {
        folder.set_unit(&cli.resolve(unit))?;
    }
    Ok(folders)
}

fn carry_out(
    args: &Args,
    folders: &[Folder],
    findings: &Findings,
    ui: &Ui,
    tell: &dyn Fn(&str),
) -> Result<(), Diagnostics> {
    let additions = automove::additions(folders, findings)?;
    if args.apply && findings.state_moves().next().is_some() {
        let explanation = "The state is changed as shown above, after a backup. No real object is touched.";
        if !args.auto_approve && !ui.confirm("Make these moves in the state?", explanation)? {
            return Err(failure("Not approved", "Nothing was changed."));
        }
        automove::move_in_states(folders, findings, &|path| {
            tell(&format!("Saved the earlier state as {}.", path.display()))
        })?;
        tell("The state has been changed.");
    }
    for addition in additions {
        let kind = if findings.handovers.is_empty() { "moved block" } else { "block" };
        let blocks =
            format!("{} {kind}{}", addition.block_count, if addition.block_count == 1 { "" } else { "s" });
        let file = addition.path.display();
        if args.dry_run {
            tell(&format!("Without -dry-run, {blocks} would be added to {file}."));
        } else {
            addition.write()?;
            tell(&format!("Added {blocks} to {file}."));
        }
    }
    Ok(())
}

/// No command changes an object's type.
fn script(folders: &[Folder], findings: &Findings, names: &[String], ui: &Ui) -> Result<String, Diagnostics> {
    let moves: Vec<_> = findings.moves.iter().filter(|found| !found.changes_type()).collect();
    if moves.len() < findings.moves.len() || !findings.handovers.is_empty() {
        let warning = Diagnostic::warning(
            "The script is incomplete",
            "It leaves out the objects that change their type.",
        );
        ui.warn(
            warning.hint("After the script, run automove without -output=commands to write their blocks."),
        );
    }
    let states: Vec<_> = folders.iter().map(Folder::state).collect();
    Ok(commands(&rearrange(&states, &moves)?, names))
}
