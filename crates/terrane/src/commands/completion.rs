//! `terrane completion`

use crate::{Cli, Exit, SUCCESS, args};

#[derive(clap::Args)]
pub struct Args {
    /// bash, elvish, fish, powershell or zsh
    shell: clap_complete::Shell,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut args::definition(), "terrane", &mut script);
    cli.ui.print(script);
    Ok(SUCCESS)
}
