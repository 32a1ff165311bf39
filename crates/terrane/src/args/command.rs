//! A command whose flags are declared only on demand. Declaring those of all takes a twentieth of a short run.

use clap::{ArgMatches, Args, Subcommand};

use crate::{Cli, Exit};

/// A command with its flags read.
pub type Invocation = Box<dyn FnOnce(&Cli) -> Exit>;

type ReadFlags = dyn Fn(&ArgMatches) -> Result<Invocation, clap::Error>;

pub struct Command {
    name: &'static str,
    alias: Option<&'static str>,
    about: &'static str,
    example: &'static str,
    declare_flags: fn(clap::Command) -> clap::Command,
    pub(super) read_flags: Box<ReadFlags>,
}

/// The arguments of a command that only leads to others.
#[derive(Args)]
pub struct Group<S: Subcommand> {
    #[command(subcommand)]
    pub command: S,
}

impl Command {
    pub fn new<A: Args + 'static>(name: &'static str, run: fn(A, &Cli) -> Exit) -> Command {
        let read_flags = Box::new(move |matches: &ArgMatches| {
            A::from_arg_matches(matches).map(|args| Box::new(move |cli: &Cli| run(args, cli)) as Invocation)
        });
        Command { name, alias: None, about: "", example: "", declare_flags: A::augment_args, read_flags }
    }

    pub fn about(self, about: &'static str) -> Command {
        Command { about, ..self }
    }

    pub fn example(self, example: &'static str) -> Command {
        Command { example, ..self }
    }

    pub fn alias(self, alias: &'static str) -> Command {
        Command { alias: Some(alias), ..self }
    }

    pub(super) fn answers_to(&self, word: &str) -> bool {
        self.name == word || self.alias == Some(word)
    }

    pub(super) fn declare(&self) -> clap::Command {
        let declared = (self.declare_flags)(clap::Command::new(self.name));
        declared.about(self.about).long_about(None).after_help(self.example).aliases(self.alias)
    }
}
