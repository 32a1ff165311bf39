//! The trees that `providers` and `modules` draw.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::{ModulePath, Provider};
use terrane_config::{Config, TestFile};
use terrane_state::State;

use crate::style::put;

struct Branch(String, Vec<Branch>);

/// A root module's tests.
pub struct Tests<'a> {
    /// Each with the providers that it configures.
    pub files: Vec<(&'a TestFile, BTreeSet<Provider>)>,
    /// The modules that runs name.
    pub modules: &'a BTreeMap<ModulePath, Config>,
}

/// Which module needs which provider.
pub fn providers(config: &Config, tests: &Tests<'_>, state: &State) -> String {
    let mut text = String::from("\nProviders required by configuration:\n.\n");
    let all: Vec<Branch> = requirements(config).into_iter().chain(test_requirements(tests)).collect();
    draw(&all, "", &mut text);
    text.push('\n');
    let in_state: BTreeSet<_> = state.providers().collect();
    if !in_state.is_empty() {
        text.push_str("Providers required by state:\n\n");
        text.extend(in_state.iter().map(|provider| format!("    provider[{provider}]\n\n")));
    }
    text
}

fn requirements(config: &Config) -> Vec<Branch> {
    let providers = config.own_provider_requirements().into_iter().map(|(it, constraints)| {
        Branch(format!("provider[{it}] {constraints}").trim_end().into(), Vec::new())
    });
    let children = config.children.iter();
    providers
        .chain(children.map(|(name, child)| Branch(format!("module.{name}"), requirements(child))))
        .collect()
}

fn test_requirements(tests: &Tests<'_>) -> impl Iterator<Item = Branch> {
    tests.files.iter().map(|(file, providers)| {
        let runs = file.runs.iter().filter_map(|run| {
            let module = tests.modules.get(&run.module.as_ref()?.path)?;
            Some(Branch(format!("run.{}", run.name), requirements(module)))
        });
        let name = file.name.trim_end_matches(".tftest.hcl").replace('/', ".");
        let providers = providers.iter().map(|it| Branch(format!("provider[{it}]"), Vec::new()));
        Branch(format!("test.{name}"), providers.chain(runs).collect())
    })
}

/// Each module call, with its source, its installed version and its constraints.
pub fn modules(config: &Config) -> String {
    if config.children.is_empty() {
        return "No modules found in configuration.\n".to_owned();
    }
    let mut text = String::from("\nModules declared by configuration:\n.\n");
    draw(&calls(config), "", &mut text);
    text + "\n"
}

fn calls(config: &Config) -> Vec<Branch> {
    let call = |name: &str, child: &Config| {
        let source = child.source.as_ref().map(ToString::to_string).unwrap_or_default();
        let mut label = format!("\"{name}\"[{source}]");
        if let Some(version) = &child.version {
            put!(label, " {version}");
        }
        if !child.constraints.is_empty() {
            put!(label, " ({})", child.constraints);
        }
        Branch(label, calls(child))
    };
    config.children.iter().map(|(name, child)| call(name, child)).collect()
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
