//! `terrane query`

use std::path::PathBuf;

use terrane_engine::Mode;
use terrane_view::human;

use super::plan::{generator, write_new};
use crate::args::{InputFlag, ParallelismFlag, VariableFlags};
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Write a resource block and an import for each result that the state lacks to this new file
    #[arg(long, value_name = "PATH")]
    generate_config_out: Option<PathBuf>,
    /// Print a stream of JSON events
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    input: InputFlag,
    #[command(flatten)]
    parallelism: ParallelismFlag,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let (ui, path) = (&cli.ui, args.generate_config_out.map(|path| cli.resolve(&path)));
    ui.warn_on_stdout();
    ui.allow_input(args.input.may_ask);
    let events = ui.start_events(args.json);
    let generator = path.as_deref().map(|path| generator(path, Mode::Normal)).transpose()?;
    let root = cli.root(&args.variables)?.with_parallelism(args.parallelism.count()).with_queries_in(".");
    let (mut listings, diagnostics) = root.query(generator)?;
    let generated = terrane_view::generated_imports(&mut listings);
    events.inspect(|events| events.listings(&listings));
    if ui.shows_text() {
        ui.print(human::listings(&listings, ui.style()));
    }
    cli.host.check(diagnostics)?;
    match (path, generated) {
        (Some(path), Some(text)) => write_new(&path, &text)?,
        (Some(_), None) => ui.say("There is nothing to import, so no file was written."),
        (None, _) => {}
    }
    Ok(SUCCESS)
}
