//! `terrane plan`

use std::io::Write;
use std::path::{Path, PathBuf};

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{ConfigGenerator, Mode, PlanOptions};
use terrane_root::failure;
use terrane_store::LockPurpose;

use crate::args::RootFlags;
use crate::run::{PlanFlags, Run, RunFlags};
use crate::ui::Ui;
use crate::{Cli, Exit, SUCCESS};

const HAS_CHANGES: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Save the plan to this file, for "terrane apply"
    #[arg(long, value_name = "PATH")]
    out: Option<String>,
    /// Exit with 2 if there are changes, and with 0 if there are none
    #[arg(long)]
    detailed_exitcode: bool,
    /// Write resource blocks for the import blocks that lack one to this new file
    #[arg(long, value_name = "PATH")]
    generate_config_out: Option<PathBuf>,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    roots: RootFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let run = Run::begin(&args.run, cli);
    let out = args.out.as_deref().filter(|path| !path.is_empty());
    let options = args.plan.options(cli)?;
    let generator = args
        .generate_config_out
        .as_deref()
        .map(|path| generator(&cli.resolve(path), options.mode))
        .transpose()?;
    let root = run.root()?;
    let finish = |has_changes: bool, generated| {
        if has_changes && cli.ui.shows_text() && !cli.ui.in_automation {
            advise(out, generated, &cli.ui);
        }
        if has_changes && args.detailed_exitcode { HAS_CHANGES } else { SUCCESS }
    };
    if let Some(estate) = args.roots.estate(&root)? {
        let (mut locked, options) =
            (estate.lock(LockPurpose::Plan, run.observer())?, PlanOptions { generator, ..options });
        run.plan_roots((&root, &mut locked), &options, false, |it| {
            out.map_or(Ok(()), |out| it.save_plan(&cli.ui.heard(&Diagnostics::new()), Path::new(out)))
        })?;
        let code = finish(locked.plans().iter().any(|root| root.plan.leaves_work()), None);
        return locked.close().map(|()| code);
    }
    let locked = run.lock(&root, LockPurpose::Plan, options.mode != Mode::Destroy)?;
    let options = PlanOptions { inputs: locked.inputs()?, generator, ..options };
    let (plan, mut errors) = run.settle_plan(&locked, locked.plan(&options), false)?;

    // Even after errors, which are often in the generated text and are mended there.
    let generated = args
        .generate_config_out
        .as_deref()
        .and_then(|path| Some((path, terrane_view::generated_file(&plan)?)));
    if let Some((path, text)) = &generated {
        errors.absorb(write_new(&cli.resolve(path), text));
    }
    if let Some(out) = out {
        let generated = generated.as_ref().map(|(_, text)| text.as_str());
        errors.absorb(locked.save_plan(&plan, generated, &cli.ui.heard(&errors), Path::new(out)));
    }
    run.show_plan(&locked, &plan, errors)?;

    let code = finish(plan.leaves_work(), generated.map(|(path, _)| path));
    crate::abandon((plan, locked.close()?));
    Ok(code)
}

pub(super) fn generator(path: &Path, mode: Mode) -> Result<&'static ConfigGenerator, Diagnostics> {
    if mode != Mode::Normal {
        return Err(failure(
            "Incompatible options",
            "-generate-config-out cannot be used with -destroy or -refresh-only.",
        ));
    }
    if path.symlink_metadata().is_ok() {
        let detail = format!("{} already exists, and is never overwritten.", path.display());
        return Err(Diagnostic::error("Target generated file already exists", detail)
            .hint("Name a new file.")
            .into());
    }
    Ok(&terrane_view::generate_config)
}

pub(super) fn write_new(path: &Path, text: &str) -> Result<(), Diagnostics> {
    let file = fs_err::OpenOptions::new().write(true).create_new(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| failure("Cannot write the generated configuration", error))
}

fn advise(out: Option<&str>, generated: Option<&Path>, ui: &Ui) {
    // Tools cut a plan's text at this rule.
    ui.print(format!("\n{}\n\n", "─".repeat(77)));
    if let Some(path) = generated {
        ui.print(format!(
            "Configuration was generated in {}. Review it before you apply.\n\n",
            path.display()
        ));
    }
    match out {
        Some(out) => {
            let word = shlex::try_quote(out).unwrap_or(out.into());
            ui.print(format!(
                "Saved the plan to: {out}\n\nTo carry out exactly this plan, run: terrane apply {word}\n"
            ));
        }
        None => {
            ui.print("Note: this plan was not saved with -out, so \"terrane apply\" will make a new one.\n")
        }
    }
}
