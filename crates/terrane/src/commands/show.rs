//! `terrane show`

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_root::{Root, SavedPlan, failure};
use terrane_state::State;
use terrane_view::{Style, human, json, markdown};

use crate::args::VariableFlags;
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
    /// Show sensitive values
    #[arg(long)]
    show_sensitive: bool,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    args.check()?;
    let mut root = cli.root(&args.variables)?;
    let style = Style { show_sensitive: args.show_sensitive, ..cli.ui.style() };
    let text = if args.config {
        json::configuration(&root.config()?, &root.providers()?, root.provisioners())?
    } else if let Some(path) = &args.plan {
        let bytes = root.read_file(path)?;
        show_plan(&args, &mut root, path, bytes, style)?
    } else if let Some(path) = &args.file {
        show_file(&args, &mut root, path, style)?
    } else {
        show_state(&args, &root, root.state()?, style)?
    };
    cli.ui.print(text);
    Ok(SUCCESS)
}

impl Args {
    fn check(&self) -> Result<(), Diagnostics> {
        let subjects = [self.file.is_some(), self.state, self.plan.is_some(), self.config];
        let fault = if self.module.is_some() {
            "-module is not supported. Use -config."
        } else if subjects.iter().filter(|chosen| **chosen).count() > 1 {
            "Choose one of a file, -state, -plan and -config."
        } else if self.config && !self.json {
            "-config needs -json."
        } else if self.markdown && (self.json || self.show_sensitive) {
            "-markdown cannot be used with -json or -show-sensitive."
        } else if self.markdown && self.file.is_none() && self.plan.is_none() {
            "-markdown needs a saved plan."
        } else {
            return Ok(());
        };
        Err(failure("Incompatible options", fault))
    }
}

fn show_file(args: &Args, root: &mut Root, path: &Path, style: Style) -> Result<String, Diagnostics> {
    let bytes = root.read_file(path)?;
    // A state is JSON. So is anything encrypted, which only trying can tell apart.
    if args.markdown || !bytes.trim_ascii_start().starts_with(b"{") {
        return show_plan(args, root, path, bytes, style);
    }
    match root.decode_state(path, &bytes) {
        Ok(state) => show_state(args, root, Some(state), style),
        Err(as_state) => show_plan(args, root, path, bytes, style)
            .map_err(|as_plan| as_state.into_iter().chain(as_plan).collect()),
    }
}

fn show_plan(
    args: &Args,
    root: &mut Root,
    path: &Path,
    bytes: Vec<u8>,
    style: Style,
) -> Result<String, Diagnostics> {
    let SavedPlan { file, config } = root.decode_plan(path, bytes)?;
    let providers = root.providers()?;
    let text = match (args.json, args.markdown) {
        (true, _) => json::plan(&file.plan, &config, &providers, root.provisioners()),
        (_, true) => markdown::plan(&file.plan, &providers),
        _ => human::plan(&file.plan, &providers, style),
    };
    crate::abandon((file, config));
    Ok(text?)
}

fn show_state(args: &Args, root: &Root, state: Option<State>, style: Style) -> Result<String, Diagnostics> {
    let text = match (&state, args.json) {
        (None, false) => "No state.\n".to_owned(),
        (None, true) => json::state(&State::default(), &root.providers()?)?,
        (Some(state), true) => json::state(state, &root.providers()?)?,
        (Some(state), false) => human::state(state, &root.providers()?, style)?,
    };
    crate::abandon(state);
    Ok(text)
}
