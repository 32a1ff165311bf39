//! `terrane validate`

use std::path::PathBuf;

use terrane_diag::Diagnostics;
use terrane_root::{Root, Suite};
use terrane_view::{Paint, json};

use crate::args::VariableFlags;
use crate::{Cli, Exit, FAILURE, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The root module's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Do not check the test files
    #[arg(long)]
    no_tests: bool,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.warn_on_stdout();
    cli.ui.allow_input(!args.json);
    let errors = check(&args, &cli.root(&args.variables)?).err().unwrap_or_default();
    let code = if errors.has_errors() { FAILURE } else { SUCCESS };
    let findings = cli.ui.findings(errors);
    if args.json {
        cli.ui.print(json::validation(&findings));
        return Ok(code);
    }
    let (gap, ending) = if findings.is_empty() { ("", "") } else { ("\n", ", but there are warnings above") };
    cli.ui.report(findings);
    if code == SUCCESS {
        cli.ui.say(format!(
            "{gap}{} The configuration is valid{ending}.",
            cli.ui.style().paint(Paint::Success, "Success!")
        ));
    }
    Ok(code)
}

fn check(args: &Args, root: &Root) -> Result<(), Diagnostics> {
    let mut installed = root.installed_modules()?;
    let config = root.config_at(&args.dir, &mut installed)?;
    let providers = root.start_providers(&config)?;
    let mut findings = terrane_engine::validate(&root.context(&config, &providers)?);
    crate::abandon(config);
    let suite = (!args.no_tests).then(|| Suite::load(root, &args.dir, &args.test_directory, &mut installed));
    for module in suite.and_then(|it| findings.absorb(it)).iter().flat_map(|suite| suite.modules.values()) {
        findings.extend(terrane_engine::validate(&root.context(module, &providers)?));
    }
    root.host().check(findings)
}
