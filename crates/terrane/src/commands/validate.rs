//! `terrane validate`

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_root::{Root, Suite, failure};
use terrane_view::{Paint, json};

use crate::args::{RootFlags, VariableFlags};
use crate::{Cli, Exit, FAILURE, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// The root module's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
    /// Check the query files too
    #[arg(long)]
    query: bool,
    /// Do not check the test files
    #[arg(long)]
    no_tests: bool,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    #[command(flatten)]
    variables: VariableFlags,
    #[command(flatten)]
    roots: RootFlags,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    cli.ui.warn_on_stdout();
    cli.ui.allow_input(!args.json);
    let root = cli.root(&args.variables)?;
    let root = if args.query { root.with_queries_in(&args.dir) } else { root };
    let checked = args.roots.estate(&root).and_then(|estate| match estate {
        Some(_) if args.dir != Path::new(".") => {
            Err(failure("Incompatible options", "With -recursive, name folders with -root."))
        }
        Some(_) if args.query => Err(failure("Incompatible options", "-query checks one root at a time.")),
        Some(estate) => estate.each(!args.json, |root| check(&args, root)),
        None => check(&args, &root),
    });
    let errors = checked.err().unwrap_or_default();
    let code = if errors.has_errors() { FAILURE } else { SUCCESS };
    let findings = cli.ui.findings(errors);
    cli.ui.document(args.json, || Ok(json::validation(&findings)))?;
    if args.json {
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
    findings.extend(config.module.backend.as_ref().and_then(|backend| backend.unknown_kind()));
    crate::abandon(config);
    let suite = (!args.no_tests).then(|| Suite::load(root, &args.dir, &args.test_directory, &mut installed));
    for module in suite.and_then(|it| findings.absorb(it)).iter().flat_map(|suite| suite.modules.values()) {
        findings.extend(terrane_engine::validate(&root.context(module, &providers)?));
    }
    root.host().check(findings)
}
