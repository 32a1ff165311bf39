//! The flags of the commands that plan, and their meaning for the engine.

use std::path::PathBuf;
use std::str::FromStr;

use terrane_addr::{AbsResourceInstance, Target};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{ImportGuard, Mode, PlanOptions, Selection};
use terrane_root::failure;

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
    /// Replace this instance even if nothing forces it; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Cover only this and what it depends on; may be repeated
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
        let replace: Vec<AbsResourceInstance> = addresses("replace", &self.replace, &[], cli)?;
        if let Some(address) = replace.iter().find(|address| !address.resource.is_managed()) {
            return Err(failure("Invalid -replace address", format!("{address} is not a managed resource.")));
        }
        if mode != Mode::Normal && !replace.is_empty() {
            return Err(incompatible("-replace cannot be used with -destroy or -refresh-only."));
        }
        let (selection, import_guard) = (self.selection(cli)?, self.guard.import_guard);
        Ok(PlanOptions {
            mode,
            skip_refresh: !self.refresh,
            selection,
            replace,
            import_guard,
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
        let only: Vec<Target> = addresses("target", &self.target, &self.target_file, cli)?;
        let except: Vec<Target> = addresses("exclude", &self.exclude, &self.exclude_file, cli)?;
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

/// The addresses given to a flag, and those in its files, where a line may be empty or a `#` comment.
fn addresses<T: FromStr<Err = Diagnostic>>(
    flag: &str,
    given: &[String],
    files: &[PathBuf],
    cli: &Cli,
) -> Result<Vec<T>, Diagnostics> {
    let parse = |text: &str, place: &str| {
        text.parse().map_err(|error: Diagnostic| {
            failure(format!("Invalid -{flag} address {text:?}{place}"), &error.detail)
        })
    };
    let mut addresses = given.iter().map(|text| parse(text, "")).collect::<Result<Vec<T>, _>>()?;
    for path in files {
        let text = fs_err::read_to_string(cli.resolve(path))
            .map_err(|error| failure(format!("Cannot read -{flag}-file"), error))?;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                addresses.push(parse(line, &format!(" at {}:{number}", path.display()))?);
            }
        }
    }
    Ok(addresses)
}
