//! The command line: flags, prompts, signals and exit codes. What a command does is in `terrane-root`.
//!
//! Each command is one file under `commands`, with its flags as a `clap` struct and a `run(args, &Cli) -> Exit`.
//! It checks the flags, opens a root, calls it, and draws the result with `terrane-view`. Everything that is said
//! to the user, or asked, goes through the `Ui`, which is also the roots' frontend.
//!
//! Internal to terrane: this crate offers no public API.

mod args;
mod cli;
mod commands;
mod platform;
mod run;
mod signals;
mod ui;

use std::ffi::OsString;
use std::sync::Arc;

use terrane_diag::Diagnostics;
use terrane_environment::threads;
use terrane_root::{Host, spawn_evaluator};

use args::Parsed;
use cli::Cli;
use ui::Ui;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
/// After a panic, which its hook has reported. It must not be 2, which means "changes".
const CRASH: u8 = 11;

/// The exit code, or the errors that are printed before exiting with [`FAILURE`].
type Exit = Result<u8, Diagnostics>;

/// Runs one command line, given without the program's name, and ends the process.
pub fn run(arguments: Vec<OsString>) -> ! {
    // The thread exits by itself, since winding it up would take a noticeable part of a short run.
    let work = || threads::scope(|scope| spawn_evaluator(scope, || exit(dispatch(arguments))).map(drop));
    let ended = std::panic::catch_unwind(work).unwrap_or(Ok(()));
    exit(Ui::default().finish(ended.map(|()| CRASH)))
}

fn exit(code: u8) -> ! {
    terrane_provider::end_plugins();
    std::process::exit(code.into())
}

fn dispatch(arguments: Vec<OsString>) -> u8 {
    let (host, wants_events) = (Host::from_process(), args::asks_for_events(&arguments));
    let parsed = args::parse(arguments, &|name| host.environment.variable(name).map(str::to_owned));
    match parsed {
        Ok(Parsed::Run { directory, name, flags, invocation }) => {
            let host = Host { invocation: Some(terrane_store::Invocation::new(name)), ..host };
            let ui = Arc::new(Ui::new(flags, &host.environment));
            ui.finish(Cli::new(host, ui.clone(), directory.as_deref()).and_then(|cli| invocation(&cli)))
        }
        Ok(Parsed::Help { text, code }) => {
            let ui = Ui::default();
            ui.print(&text);
            ui.finish(Ok(code))
        }
        Err(error) => {
            let ui = Ui::default();
            ui.start_events(wants_events);
            ui.finish(Err(error.into()))
        }
    }
}

/// Skips the destructors of something large, since the process is about to end.
fn abandon<T>(data: T) {
    std::mem::forget(data);
}
