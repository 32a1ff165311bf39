//! `terrane show`

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_engine::PlannedRoot;
use terrane_root::{Root, SavedEstate, SavedPlan, failure};
use terrane_state::State;
use terrane_view::review::{COMMENT_LIMIT, Review};
use terrane_view::{Style, human, json};

use crate::args::VariableFlags;
use crate::ui::Ui;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// A saved plan or a state file
    file: Option<PathBuf>,
    /// Show the current state, which is the default
    #[arg(long)]
    state: bool,
    /// Show this saved plan
    #[arg(long, value_name = "PATH")]
    plan: Option<PathBuf>,
    /// Show the configuration; needs -json
    #[arg(long)]
    config: bool,
    /// Show the one module in this folder, without providers or children; needs -json
    #[arg(long, value_name = "DIR")]
    module: Option<PathBuf>,
    /// Print JSON, with sensitive values
    #[arg(long)]
    json: bool,
    /// Print a saved plan as Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
    /// How many characters the Markdown may have, 65536 by default; 0 for any number
    #[arg(long, value_name = "N")]
    max_size: Option<usize>,
    /// Print a saved plan as one page that needs nothing else
    #[arg(long)]
    html: bool,
    /// Print a saved plan with like changes as one group, and losses first
    #[arg(long)]
    digest: bool,
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    args.check()?;
    let mut root = cli.root(&args.variables)?;
    if args.config {
        let document = || Ok(json::configuration(&root.config()?, &root.providers()?, root.provisioners())?);
        cli.ui.show_only_json(args.json, "show -config", document)?
    } else if let Some(path) = &args.plan {
        let bytes = root.read_file(path)?;
        show_plan(&args, &mut root, path, bytes, &cli.ui)?
    } else if let Some(path) = &args.file {
        show_file(&args, &mut root, path, &cli.ui)?
    } else {
        show_state(&args, &root, root.state()?, &cli.ui)?
    }
    Ok(SUCCESS)
}

impl Args {
    fn style(&self, ui: &Ui) -> Style {
        Style { show_sensitive: self.show_sensitive, ..ui.style() }
    }

    fn is_review(&self) -> bool {
        self.digest || self.markdown || self.html
    }

    fn review(&self, roots: &[PlannedRoot<'_>], ui: &Ui) -> Result<(), Diagnostics> {
        let review = Review::new(roots, self.show_sensitive)?;
        ui.show(self.json, |json| match json {
            true => Ok(review.json()),
            _ if self.html => Ok(review.html()?),
            _ if self.markdown => Ok(review.markdown(self.max_size.unwrap_or(COMMENT_LIMIT))),
            _ => Ok(review.text(self.style(ui)) + &review.notice_text()),
        })
    }

    fn check(&self) -> Result<(), Diagnostics> {
        let subjects = [self.file.is_some(), self.state, self.plan.is_some(), self.config];
        let fault = if self.module.is_some() {
            "-module is not supported. Use -config."
        } else if subjects.iter().filter(|chosen| **chosen).count() > 1 {
            "Choose one of a file, -state, -plan and -config."
        } else if (self.markdown || self.html)
            && (self.json || self.show_sensitive || self.markdown == self.html)
        {
            "-markdown and -html cannot be used with -json, -show-sensitive or each other."
        } else if self.max_size.is_some() && !self.markdown {
            "-max-size needs -markdown."
        } else if self.is_review() && self.file.is_none() && self.plan.is_none() {
            "Each of -digest, -html and -markdown needs a saved plan."
        } else {
            return Ok(());
        };
        Err(failure("Incompatible options", fault))
    }
}

fn show_file(args: &Args, root: &mut Root, path: &Path, ui: &Ui) -> Result<(), Diagnostics> {
    let bytes = root.read_file(path)?;
    // A state is JSON. So is anything encrypted, which only trying can tell apart.
    if args.is_review() || !bytes.trim_ascii_start().starts_with(b"{") {
        return show_plan(args, root, path, bytes, ui);
    }
    match root.decode_state(path, &bytes) {
        Ok(state) => show_state(args, root, Some(state), ui),
        Err(as_state) => show_plan(args, root, path, bytes, ui)
            .map_err(|as_plan| as_state.into_iter().chain(as_plan).collect()),
    }
}

fn show_plan(args: &Args, root: &mut Root, path: &Path, bytes: Vec<u8>, ui: &Ui) -> Result<(), Diagnostics> {
    if args.is_review() {
        return root.review_saved(path, bytes, |roots| args.review(roots, ui));
    }
    if SavedEstate::is_in(&bytes) {
        let (estate, saved) = SavedEstate::open(root, path, &bytes)?;
        return saved.show(&estate, |plans| {
            ui.show(args.json, |json| {
                Ok(if json { json::roots(plans)? } else { human::roots(plans, args.style(ui))? })
            })
        });
    }
    let SavedPlan { file, config } = root.decode_plan(path, bytes)?;
    let providers = root.providers()?;
    ui.show(args.json, |json| match json {
        true => Ok(json::plan(&file.plan, &config, &providers, root.provisioners())?),
        false => Ok(human::plan(&file.plan, &providers, args.style(ui))?),
    })?;
    crate::abandon((file, config));
    Ok(())
}

fn show_state(args: &Args, root: &Root, state: Option<State>, ui: &Ui) -> Result<(), Diagnostics> {
    ui.show(args.json, |json| match (&state, json) {
        (None, false) => Ok("No state.\n".to_owned()),
        (None, true) => Ok(json::state(&State::default(), &root.providers()?)?),
        (Some(state), true) => Ok(json::state(state, &root.providers()?)?),
        (Some(state), false) => Ok(human::state(state, &root.providers()?, args.style(ui))?),
    })?;
    crate::abandon(state);
    Ok(())
}
