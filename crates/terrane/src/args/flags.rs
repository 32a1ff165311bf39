//! Flags that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use terrane_diag::Diagnostics;
use terrane_root::{DEFAULT_PARALLELISM, Estate, LockOptions, Root, RootChoice, StateFiles, VariableSource};

// Every command takes these.
#[derive(Args, Clone, Debug, Default)]
pub struct UiFlags {
    /// Use no colour
    #[arg(long)]
    pub no_color: bool,
    /// Show only the summary of each warning, unless there are errors
    #[arg(long)]
    pub compact_warnings: bool,
    /// Show every warning, rather than one of each kind
    #[arg(long, default_value_t = true)]
    pub consolidate_warnings: bool,
    /// Show one error of each kind
    #[arg(long)]
    pub consolidate_errors: bool,
    /// Only where there is `-json`.
    #[arg(skip)]
    pub json_into: Option<PathBuf>,
}

#[derive(Args, Clone, Debug)]
pub struct LockFlags {
    /// Do not lock the state, which is unsafe if others may be writing it
    #[arg(long, default_value_t = true)]
    pub lock: bool,
    /// How long to wait for the state's lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    pub lock_timeout: Duration,
}

impl LockFlags {
    pub fn options(&self) -> LockOptions {
        LockOptions { enabled: self.lock, timeout: self.lock_timeout }
    }
}

#[derive(Args, Clone, Debug)]
pub struct RootFlags {
    /// Take all the roots below this folder as one
    #[arg(long)]
    recursive: bool,
    /// With -recursive, take only the roots in and below this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    root: Vec<PathBuf>,
    /// With -root, also take the roots that read those
    #[arg(long)]
    with_dependents: bool,
    /// With -recursive, leave out this folder; may be repeated
    #[arg(long, value_name = "DIR")]
    exclude_root: Vec<PathBuf>,
}

impl RootFlags {
    pub fn chooses(&self) -> bool {
        !(self.root.is_empty() && self.exclude_root.is_empty())
    }

    /// `None` without `-recursive`.
    pub fn estate<'a>(&self, top: &'a Root) -> Result<Option<Estate<'a>>, Diagnostics> {
        let Self { recursive, root: only, with_dependents, exclude_root: except } = self.clone();
        RootChoice { recursive, only, with_dependents, except }.estate(top)
    }
}

// These have an effect only on the local backend.
#[derive(Args, Clone, Debug, Default)]
pub struct StateFlags {
    /// Read the local state from this file
    #[arg(long, value_name = "PATH")]
    pub state: Option<PathBuf>,
    /// Write the local state to this file
    #[arg(long, value_name = "PATH")]
    pub state_out: Option<PathBuf>,
    /// Keep the earlier local state in this file, or with "-" nowhere
    #[arg(long, value_name = "PATH")]
    pub backup: Option<PathBuf>,
}

impl StateFlags {
    pub fn files(&self) -> StateFiles {
        let StateFlags { state, state_out, backup } = self.clone();
        StateFiles { state, state_out, backup }
    }
}

fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let signed = text.parse::<jiff::SignedDuration>().ok();
    signed.and_then(|it| it.try_into().ok()).ok_or("expected a duration with its unit, such as 30s or 1m30s")
}

/// `-var` and `-var-file` in the order given, because the last of either kind wins.
#[derive(Clone, Debug, Default)]
pub struct VariableFlags(pub Vec<VariableSource>);

impl Args for VariableFlags {
    fn augment_args(command: Command) -> Command {
        let repeated = |name: &'static str| Arg::new(name).long(name).action(ArgAction::Append);
        command
            .arg(repeated("var").value_name("NAME=VALUE").help("Set a root variable; may be repeated"))
            .arg(
                repeated("var-file")
                    .value_name("PATH")
                    .help("Set root variables from a file; may be repeated"),
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for VariableFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned();
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let assignments = given("var").map(|(index, text)| (index, VariableSource::Assignment(text)));
        let files = given("var-file").map(|(index, path)| (index, VariableSource::File(path.into())));
        let mut sources: Vec<_> = assignments.chain(files).collect();
        sources.sort_by_key(|(index, _)| *index);
        Ok(VariableFlags(sources.into_iter().map(|(_, source)| source).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_reads_them() {
        assert_eq!(parse_duration("1m30s"), Ok(Duration::from_secs(90)));
        assert_eq!(parse_duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(parse_duration("250ms"), Ok(Duration::from_millis(250)));
        assert_eq!(parse_duration("0"), Ok(Duration::ZERO));
        assert!(parse_duration("10").is_err() && parse_duration("-1s").is_err());
    }
}

#[derive(clap::Args)]
pub struct InputFlag {
    /// Ask for nothing, and fail where an answer is needed
    #[arg(long = "input", default_value_t = true)]
    pub may_ask: bool,
}

#[derive(clap::Args)]
pub struct ParallelismFlag {
    /// How many provider operations run at once (10 by default)
    #[arg(long, value_name = "N")]
    parallelism: Option<usize>,
}

impl ParallelismFlag {
    pub fn count(&self) -> usize {
        self.parallelism.filter(|count| *count > 0).unwrap_or(DEFAULT_PARALLELISM)
    }
}
