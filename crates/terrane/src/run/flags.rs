//! The flags of the commands that plan, and their meaning for the engine.

use std::path::PathBuf;

use terrane_addr::{AbsResourceInstance, Pattern, Selector};
use terrane_diag::Diagnostics;
use terrane_engine::{ImportGuard, Mode, PlanOptions, Selection};
use terrane_root::{failure, flag_addresses};

use crate::Cli;
use crate::args::{InputFlag, LockFlags, ParallelismFlag, StateFlags, VariableFlags};

// What to plan.
#[derive(clap::Args)]
pub struct PlanFlags {
    /// Destroy every object in the state
    #[arg(long)]
    pub destroy: bool,
    /// Only bring the state up to date with the real objects
    #[arg(long)]
    pub refresh_only: bool,
    /// Trust the state, and do not read the real objects
    #[arg(long, default_value_t = true)]
    refresh: bool,
    /// Read only the objects that would change
    #[arg(long)]
    minimal_refresh: bool,
    /// Replace this instance even if nothing forces it; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Run this action, and change nothing
    #[arg(long, value_name = "ADDRESS")]
    invoke: Vec<String>,
    /// Cover only this and what it depends on; * stands for any part; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// The same, for each line of a file
    #[arg(long, value_name = "PATH")]
    target_file: Vec<PathBuf>,
    /// Leave out this and what depends on it; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<String>,
    /// The same, for each line of a file
    #[arg(long, value_name = "PATH")]
    exclude_file: Vec<PathBuf>,
    /// Let what cannot be planned yet wait, and apply in rounds
    #[arg(long)]
    allow_deferral: bool,
    #[command(flatten)]
    guard: GuardFlag,
}

#[derive(clap::Args)]
pub struct GuardFlag {
    /// Refuse an import that leads to a replacement (no-destroy, the default), to any change (no-change), or never (off)
    #[arg(long, value_name = "LEVEL", default_value = "no-destroy", value_parser = parse_guard)]
    pub import_guard: ImportGuard,
}

fn parse_guard(text: &str) -> Result<ImportGuard, &'static str> {
    match text {
        "no-destroy" => Ok(ImportGuard::NoDestroy),
        "no-change" => Ok(ImportGuard::NoChange),
        "off" => Ok(ImportGuard::Off),
        _ => Err("expected no-destroy, no-change or off"),
    }
}

// How to run.
#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub variables: VariableFlags,
    #[command(flatten)]
    pub input: InputFlag,
    #[command(flatten)]
    pub lock: LockFlags,
    #[command(flatten)]
    pub parallelism: ParallelismFlag,
    /// Print a stream of JSON events
    #[arg(long)]
    pub json: bool,
    /// Show like changes as one group, and losses first
    #[arg(long, conflicts_with = "json")]
    pub digest: bool,
    /// Show no progress
    #[arg(long)]
    pub concise: bool,
    /// Show sensitive values
    #[arg(long)]
    pub show_sensitive: bool,
    /// Whose deprecated variables and outputs to warn of: module:all, module:local or module:none
    #[arg(long, value_name = "module:WHICH", default_value = "module:all", value_parser = parse_deprecation)]
    pub deprecation: Deprecation,
    #[command(flatten)]
    pub state: StateFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deprecation {
    All,
    Local,
    None,
}

fn parse_deprecation(text: &str) -> Result<Deprecation, &'static str> {
    match text {
        "module:all" => Ok(Deprecation::All),
        "module:local" => Ok(Deprecation::Local),
        "module:none" => Ok(Deprecation::None),
        _ => Err("expected module:all, module:local or module:none"),
    }
}

impl PlanFlags {
    /// Everything but the inputs and the generator.
    pub fn options(&self, cli: &Cli) -> Result<PlanOptions<'static>, Diagnostics> {
        let mode = self.mode()?;
        let (patterns, named): (Vec<_>, Vec<_>) =
            self.replace.iter().cloned().partition(|it| Pattern::is_in(it));
        let replace: Vec<AbsResourceInstance> =
            flag_addresses("replace", &named, &[], &cli.host.environment)?;
        if let Some(address) = replace.iter().find(|address| !address.resource.is_managed()) {
            return Err(failure("Invalid -replace address", format!("{address} is not a managed resource.")));
        }
        if mode != Mode::Normal && !self.replace.is_empty() {
            return Err(incompatible("-replace cannot be used with -destroy or -refresh-only."));
        }
        if self.invoke.len() > 1 {
            return Err(incompatible("Only one action can be invoked at a time."));
        }
        let (selection, import_guard) = (self.selection(cli)?, self.guard.import_guard);
        Ok(PlanOptions {
            mode,
            skip_refresh: !self.refresh,
            minimal_refresh: self.minimal_refresh,
            selection,
            replace,
            replace_matching: flag_addresses("replace", &patterns, &[], &cli.host.environment)?,
            invoke: flag_addresses("invoke", &self.invoke, &[], &cli.host.environment)?.pop(),
            import_guard,
            allows_deferral: self.allow_deferral,
            ..PlanOptions::default()
        })
    }

    fn mode(&self) -> Result<Mode, Diagnostics> {
        match (self.destroy, self.refresh_only) {
            (true, true) => Err(incompatible("-destroy and -refresh-only cannot be used together.")),
            (false, true) if !self.refresh => {
                Err(incompatible("-refresh-only with -refresh=false leaves nothing to do."))
            }
            (true, false) => Ok(Mode::Destroy),
            (false, true) => Ok(Mode::RefreshOnly),
            (false, false) => Ok(Mode::Normal),
        }
    }

    fn selection(&self, cli: &Cli) -> Result<Selection, Diagnostics> {
        let only: Vec<Selector> =
            flag_addresses("target", &self.target, &self.target_file, &cli.host.environment)?;
        let except: Vec<Selector> =
            flag_addresses("exclude", &self.exclude, &self.exclude_file, &cli.host.environment)?;
        match (only.is_empty(), except.is_empty()) {
            (true, true) => Ok(Selection::All),
            (false, true) => Ok(Selection::Only(only)),
            (true, false) => Ok(Selection::Except(except)),
            (false, false) => Err(incompatible("-target and -exclude cannot be used together.")),
        }
    }
}

fn incompatible(detail: &str) -> Diagnostics {
    failure("Incompatible options", detail)
}
