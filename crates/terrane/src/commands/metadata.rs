//! `terrane metadata functions`

use terrane_view::json;

use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the signature of every built-in function
    #[command(after_help = "terrane metadata functions -json")]
    Functions {
        /// Print JSON, which is the only form
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Command::Functions { json }: Command, cli: &Cli) -> Exit {
    cli.ui.show_only_json(json, "metadata functions", || Ok(json::functions()))?;
    Ok(SUCCESS)
}
