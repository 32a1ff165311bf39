//! `terrane providers`: which module needs which provider.

use std::collections::BTreeSet;
use std::path::PathBuf;

use terrane_config::Config;
use terrane_root::{Suite, configured_by_test, failure};

use crate::args::VariableFlags;
use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct TreeArgs {
    /// The root module's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Where the test files are, beside those in the root module's folder
    #[arg(long, value_name = "PATH", default_value = "tests")]
    test_directory: PathBuf,
    #[command(flatten)]
    variables: VariableFlags,
}

pub fn run(args: TreeArgs, cli: &Cli) -> Exit {
    let root = cli.root(&args.variables)?;
    let mut installed = root.installed_modules()?;
    let config = root.config_at(&args.dir, &mut installed)?;
    let suite = Suite::load(&root, &args.dir, &args.test_directory, &mut installed)?;
    if config.module.files.is_empty() {
        return Err(failure("No configuration files", format!("There are none in {}.", args.dir.display())));
    }
    let state = root.state()?.unwrap_or_default();
    let mut text = String::from("\nProviders required by configuration:\n.\n");
    let all: Vec<Branch> = branches(&config).into_iter().chain(test_branches(&suite, &config)).collect();
    draw(&all, "", &mut text);
    text.push('\n');
    let in_state: BTreeSet<_> = state.providers().collect();
    if !in_state.is_empty() {
        text.push_str("Providers required by state:\n\n");
        text.extend(in_state.iter().map(|provider| format!("    provider[{provider}]\n\n")));
    }
    cli.ui.print(text);
    Ok(SUCCESS)
}

struct Branch(String, Vec<Branch>);

fn branches(config: &Config) -> Vec<Branch> {
    let providers = config.own_provider_requirements().into_iter();
    let providers = providers.map(|(it, constraints)| {
        Branch(format!("provider[{it}] {constraints}").trim_end().into(), Vec::new())
    });
    providers
        .chain(config.children.iter().map(|(name, child)| Branch(format!("module.{name}"), branches(child))))
        .collect()
}

fn test_branches(suite: &Suite, root: &Config) -> impl Iterator<Item = Branch> {
    suite.files.iter().map(|file| {
        let runs = file.runs.iter().filter_map(|run| {
            Some(Branch(
                format!("run.{}", run.name),
                branches(suite.modules.get(&run.module.as_ref()?.path)?),
            ))
        });
        let name = file.name.trim_end_matches(".tftest.hcl").replace('/', ".");
        let providers = configured_by_test(file, &root.module)
            .into_iter()
            .map(|it| Branch(format!("provider[{it}]"), Vec::new()));
        Branch(format!("test.{name}"), providers.chain(runs).collect())
    })
}

fn draw(branches: &[Branch], margin: &str, text: &mut String) {
    for (index, Branch(label, children)) in branches.iter().enumerate() {
        // The reference keeps the trunk apart with no-break spaces.
        let (fork, below) = if index + 1 == branches.len() {
            ("└──", "    ")
        } else {
            ("├──", "│\u{a0}\u{a0} ")
        };
        text.push_str(&format!("{margin}{fork} {label}\n"));
        draw(children, &format!("{margin}{below}"), text);
    }
}
