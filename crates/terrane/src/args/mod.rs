//! Reads the command line as Go programs do, and hands it to `clap`.
//!
//! Commands declare flags in the ordinary way. Here every `bool` becomes a flag that also takes `=true` or
//! `=false` (give it `default_value_t = true` to have it on), one dash is as good as two, and the last of a
//! repeated flag wins. A command's `after_help` is its example. A command that has `-json` gets `-json-into` too.

mod command;
mod flags;
mod help;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Args, FromArgMatches};
use terrane_diag::{Diagnostic, did_you_mean};

pub use command::{Command, Group, Invocation};
pub use flags::{InputFlag, LockFlags, ParallelismFlag, RootFlags, StateFlags, UiFlags, VariableFlags};

use crate::{FAILURE, SUCCESS, commands};

const JSON_INTO: &str = "json-into";

pub enum Parsed {
    Run { directory: Option<PathBuf>, name: String, flags: UiFlags, invocation: Invocation },
    Help { text: String, code: u8 },
}

/// The whole tree of commands.
pub fn definition() -> clap::Command {
    definition_of(&commands::all(), None)
}

/// With `words`, only the commands that they name can be parsed, which is quicker to set up.
fn definition_of(commands: &[Command], words: Option<&[String]>) -> clap::Command {
    let root = clap::Command::new("terrane").subcommands(commands.iter().map(Command::declare));
    adapt(root.about("A fast, safe engine for Terraform and OpenTofu configurations"), words)
}

fn adapt(command: clap::Command, words: Option<&[String]>) -> clap::Command {
    let is_named = |inner: &clap::Command| {
        let mut names = inner.get_all_aliases().chain([inner.get_name()]);
        words.is_none_or(|words| names.any(|name| words.iter().any(|word| word == name)))
    };
    let command = command.mut_subcommands(|inner| if is_named(&inner) { adapt(inner, words) } else { inner });
    let (about, long_about) = (command.get_about().cloned(), command.get_long_about().cloned());
    let command = UiFlags::augment_args(offer_json_into(command)).mut_args(accept_go_booleans);
    let command = command.about(about.unwrap_or_default()).long_about(None);
    let command = long_about.into_iter().fold(command, clap::Command::long_about);
    command.args_override_self(true).disable_help_flag(true).disable_help_subcommand(true)
}

fn offer_json_into(command: clap::Command) -> clap::Command {
    if command.get_arguments().all(|arg| arg.get_id() != "json") {
        return command;
    }
    let arg = Arg::new(JSON_INTO).long(JSON_INTO).value_name("PATH").conflicts_with("json");
    command.arg(arg.help("Write what -json would print to this file, and print the usual text"))
}

fn accept_go_booleans(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let arg = if arg.get_default_values().is_empty() { arg.default_value("false") } else { arg };
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_parser(|text: &str| parse_boolean(text).ok_or("expected true or false"))
}

pub fn parse_boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

fn is_boolean(arg: &Arg) -> bool {
    arg.is_require_equals_set()
}

pub fn parse(arguments: Vec<OsString>, env: &dyn Fn(&str) -> Option<String>) -> Result<Parsed, Diagnostic> {
    let words = arguments.into_iter().map(OsString::into_string).collect::<Result<Vec<_>, _>>();
    let mut words =
        words.map_err(|word| misuse(format!("The argument {word:?} is not valid UTF-8."), &[]))?;
    let directory = take_global_options(&mut words)?;
    let commands = commands::all();
    let named = words.first().and_then(|word| commands.iter().find(|it| it.answers_to(word)));
    let root = definition_of(named.map_or(&commands, std::slice::from_ref), Some(&words));
    let (command, path) = select(&root, &mut words)?;
    if words.iter().take_while(|word| *word != "--").any(|word| is_help(word)) {
        return Ok(Parsed::Help { text: help::render(command, &path), code: SUCCESS });
    }
    let Some(named) = named.filter(|_| !command.is_subcommand_required_set()) else {
        return Ok(Parsed::Help { text: help::render(command, &path), code: FAILURE });
    };
    let words = words_from_environment(&path, env)?.into_iter().chain(words);
    let canonical = canonical_words(command, &path, words)?;
    let all = ["terrane".to_owned()].into_iter().chain(path.iter().cloned()).chain(canonical);
    let explain = |error: clap::Error| misuse(help::explain(&error), &path);
    let matches = root.try_get_matches_from(all).map_err(explain)?;
    let innermost = std::iter::successors(Some(&matches), |outer| outer.subcommand().map(|it| it.1)).last();
    let innermost = innermost.unwrap_or(&matches);
    let json_into = innermost.try_get_one::<String>(JSON_INTO).ok().flatten().map(PathBuf::from);
    let flags = UiFlags { json_into, ..UiFlags::from_arg_matches(innermost).map_err(explain)? };
    let invocation = (named.read_flags)(matches.subcommand().map_or(&matches, |it| it.1)).map_err(explain)?;
    Ok(Parsed::Run { directory, name: path.join(" "), flags, invocation })
}

/// Whether even a fault in these arguments should be reported in the `-json` event stream.
pub fn asks_for_events(arguments: &[OsString]) -> bool {
    let mut words =
        arguments.iter().filter_map(|word| word.to_str()).skip_while(|word| word.starts_with('-'));
    matches!(words.next(), Some("plan" | "apply" | "destroy" | "refresh"))
        && words.any(|word| matches!(word, "-json" | "--json"))
}

fn is_help(word: &str) -> bool {
    matches!(word, "-h" | "-help" | "--help")
}

/// Removes what stands before the command's name, and returns the folder of `-chdir`.
fn take_global_options(words: &mut Vec<String>) -> Result<Option<PathBuf>, Diagnostic> {
    let count = words.iter().take_while(|word| word.starts_with('-')).count();
    let mut directory = None;
    for word in words.drain(..count).collect::<Vec<_>>() {
        match split_flag(&word) {
            ("chdir", Some(folder)) if !folder.is_empty() => directory = Some(PathBuf::from(folder)),
            ("chdir", _) => return Err(misuse("Write -chdir with its folder, as in -chdir=example.", &[])),
            ("v" | "version", None) => words.insert(0, "version".to_owned()),
            ("install-autocomplete" | "uninstall-autocomplete", _) => {
                let detail = format!("{word} is not supported: terrane does not edit your shell's files.");
                return Err(misuse(detail, &["completion".to_owned()]));
            }
            _ if is_help(&word) => words.push(word),
            _ => {
                return Err(misuse(
                    format!("There is no global option {word}. Put it after the command."),
                    &[],
                ));
            }
        }
    }
    if words.first().is_some_and(|word| word == "help") {
        words.remove(0);
        words.push("-help".to_owned());
    }
    Ok(directory)
}

/// Follows the leading words down the tree of commands, and removes them.
fn select<'a>(
    root: &'a clap::Command,
    words: &mut Vec<String>,
) -> Result<(&'a clap::Command, Vec<String>), Diagnostic> {
    let (mut command, mut path) = (root, Vec::new());
    while let Some(word) = words.first().filter(|word| command.has_subcommands() && !word.starts_with('-')) {
        match command.find_subcommand(word) {
            Some(inner) => command = inner,
            None if command.get_positionals().next().is_some() => break,
            None if word == "stacks" => return Err(misuse("Stacks are not supported.", &path)),
            None => {
                let names = command.get_subcommands().map(clap::Command::get_name);
                let error = misuse(format!("There is no command named {word:?}."), &path);
                return Err(error.maybe_hint(did_you_mean(word, names)));
            }
        }
        words.remove(0);
        path.push(command.get_name().to_owned());
    }
    Ok((command, path))
}

/// `TF_CLI_ARGS_state_list`, then `TF_CLI_ARGS`. Both come before what was typed, which therefore wins.
fn words_from_environment(
    path: &[String],
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<String>, Diagnostic> {
    let mut words = Vec::new();
    for name in [format!("TF_CLI_ARGS_{}", path.join("_").replace('-', "_")), "TF_CLI_ARGS".to_owned()] {
        let split = shlex::split(&env(&name).unwrap_or_default());
        words.extend(
            split.ok_or_else(|| misuse(format!("{name} ends inside a quotation or an escape."), path))?,
        );
    }
    Ok(words)
}

/// Every flag as `--name=value`, then `--` and the other arguments.
fn canonical_words(
    command: &clap::Command,
    path: &[String],
    mut words: impl Iterator<Item = String>,
) -> Result<Vec<String>, Diagnostic> {
    let (mut flags, mut others) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        if word == "--" {
            others.extend(words.by_ref());
            break;
        }
        let (name, value) = split_flag(&word);
        let is_flag = word.starts_with('-') && word != "-";
        let named = |arg: &&Arg| {
            arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|it| it.contains(&name))
        };
        match (command.get_arguments().find(named).filter(|_| is_flag), value) {
            (Some(_), Some(value)) => flags.push(format!("--{name}={value}")),
            (Some(arg), None) if is_boolean(arg) => flags.push(format!("--{name}=true")),
            (Some(_), None) => {
                let value = words.next().ok_or_else(|| misuse(format!("-{name} needs a value."), path))?;
                flags.push(format!("--{name}={value}"));
            }
            // Go reads no flags after the first other argument, so an import id may start with a dash.
            (None, _) if !is_flag || !others.is_empty() => others.push(word),
            (None, _) => return Err(unknown_flag(command, path, name)),
        }
    }
    if !others.is_empty() {
        flags.push("--".to_owned());
    }
    flags.append(&mut others);
    Ok(flags)
}

fn split_flag(word: &str) -> (&str, Option<&str>) {
    let flag = word.strip_prefix("--").or_else(|| word.strip_prefix('-')).unwrap_or(word);
    flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)))
}

fn unknown_flag(command: &clap::Command, path: &[String], name: &str) -> Diagnostic {
    let flags = command.get_arguments().filter_map(Arg::get_long).map(|flag| format!("-{flag}"));
    // Scripts search for these words of Go's flag package.
    misuse(format!("flag provided but not defined: -{name}"), path)
        .maybe_hint(did_you_mean(&format!("-{name}"), flags))
}

fn misuse(detail: impl Into<String>, path: &[String]) -> Diagnostic {
    let command: String = path.iter().map(|name| format!("{name} ")).collect();
    Diagnostic::error("Invalid command line", detail).hint(format!("See \"terrane {command}-help\"."))
}
