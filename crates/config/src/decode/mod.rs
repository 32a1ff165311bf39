//! Turning the files of one folder into a [`Module`].

mod actions;
mod arguments;
mod checks;
mod compatibility;
mod declarations;
mod lists;
mod mocks;
mod module_call;
mod named_values;
mod providers;
mod provisioners;
mod refactoring;
mod resource;
mod settings;
mod test_file;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;

use terrane_diag::{Diagnostic, Diagnostics, Source, Span};
use terrane_environment::cores;
use terrane_syntax::{Body, parse_file};

use crate::{Module, Resource};
pub(crate) use arguments::Arguments;
use arguments::{check_name, reference};
use declarations::Declarations;
pub(crate) use mocks::mock_file;
pub(crate) use providers::ComputedRequirements;
use providers::{passed_providers, provider_config};
pub(crate) use test_file::test_file;

/// Fewer are decoded before a thread has started.
const MANY_MOVES: usize = 400;

/// A parsed file.
pub(crate) struct File {
    pub name: String,
    pub body: Body,
    pub is_override: bool,
}

pub(crate) fn module(
    dir: &Path,
    files: &[File],
    computed: &ComputedRequirements,
    diags: &mut Diagnostics,
) -> Module {
    let found = Declarations::gather(files, diags);
    let names = files.iter().map(|file| file.name.clone()).collect();
    let mut module = Module { dir: dir.to_owned(), files: names, ..Module::default() };
    if let Err(unsupported) = settings::decode(&found, computed, &mut module, diags) {
        // The other errors may only be features of a later version.
        *diags = unsupported;
        return module;
    }
    module.locals = found.locals.clone();
    for declaration in found.of_type("variable") {
        let variable = named_values::variable(declaration, diags);
        module.variables.entry(variable.name.clone()).or_insert(variable);
    }
    for output in found.of_type("output").map(|it| named_values::output(it, diags)) {
        module.outputs.entry(output.name.clone()).or_insert(output);
    }
    for declaration in found.of_type("provider") {
        let config = provider_config(&declaration.merged(), &module, diags);
        module.provider_configs.entry(config.address.clone()).or_insert(config);
    }
    let calls = found.of_type("module").filter_map(|it| module_call::decode(it, diags));
    module.module_calls = first_of_each(calls.map(Box::new), |call| &call.name);
    let (resources, (moved, faults)) = cores::side_by_side(
        found.of_type("moved").count() >= MANY_MOVES,
        || resources(&found, &module, diags),
        || refactoring::moves(&found),
    );
    module.resources = resources;
    module.moved = moved;
    diags.extend(faults);
    for declaration in found.of_type("action") {
        let action = actions::action(declaration, &module, diags);
        module.actions.entry(action.address.clone()).or_insert(action);
    }
    module.lists = found.of_type("list").filter_map(|it| lists::list(&it.block, &module, diags)).collect();
    found.of_type("check").for_each(|it| checks::add_check(&it.block, &mut module, diags));
    refactoring::removals_and_imports(&found, &mut module, diags);
    module
}

fn resources(
    found: &Declarations,
    module: &Module,
    diags: &mut Diagnostics,
) -> BTreeMap<terrane_addr::Resource, Box<Resource>> {
    let declared = ["resource", "data", "ephemeral"].into_iter().flat_map(|kind| found.of_type(kind));
    first_of_each(declared.map(|it| Box::new(resource::decode(it, module, diags))), |it| &it.address)
}

/// Repeats have been reported. Built at once, a map is quicker to make and half the size.
fn first_of_each<K: Ord + Clone, V>(all: impl Iterator<Item = V>, key: fn(&V) -> &K) -> BTreeMap<K, V> {
    let mut all: Vec<V> = all.collect();
    all.sort_by(|a, b| key(a).cmp(key(b)));
    all.dedup_by(|later, first| key(later) == key(first));
    all.into_iter().map(|value| (key(&value).clone(), value)).collect()
}

/// Reads a source that holds one `resource` block, as if it stood in `module`.
pub fn parse_resource(source: &Source, module: &Module) -> Result<Resource, Diagnostics> {
    let mut diags = Diagnostics::new();
    let file = File { name: source.name.clone(), body: parse_file(source, &mut diags), is_override: false };
    let found = Declarations::gather(&[file], &mut diags);
    let resource = found.of_type("resource").next().map(|it| resource::decode(it, module, &mut diags));
    match resource {
        _ if diags.has_errors() => Err(diags),
        Some(resource) => Ok(resource),
        None => Err(Diagnostic::error("Missing resource block", "One resource block is expected here.")
            .at(source.span(0, 0))
            .into()),
    }
}

/// Adds an entry, unless its key is taken. Then the result is the place of the earlier entry.
fn insert_new<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: V, span: fn(&V) -> Span) -> Option<Span> {
    match map.entry(key) {
        Entry::Occupied(first) => Some(span(first.get())),
        Entry::Vacant(vacant) => {
            vacant.insert(value);
            None
        }
    }
}

/// `subject` starts a sentence: `The variable "a"`.
pub(crate) fn duplicate(summary: impl Into<String>, subject: &str, first: Span, again: Span) -> Diagnostic {
    Diagnostic::error(summary, format!("{subject} was already declared at {first}."))
        .at(again)
        .label(first, "first declared here")
        .hint("Rename or remove one of the two.")
}
