//! A world as configuration files. The arguments of block N are `local.argumentsN` in the root module and
//! are handed down from there, and its ids are handed up as `idsN`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use terrane_config::Snapshot;

use crate::world::{Argument, Block, Past, Repetition, World};

/// A data source whose one output is zero, under a name that moves with its block.
fn data_source(name: &str) -> String {
    format!(
        "data \"terraform_remote_state\" \"{name}\" {{\n  backend = \"local\"\n  defaults = {{ zero = 0 }}\n}}\n"
    )
}

fn moved(from: &str, to: &str) -> String {
    format!("moved {{\n  from = terraform_data.{from}\n  to = terraform_data.{to}\n}}\n")
}

/// The module around a wrapped block.
fn wrapper(block: &Block) -> String {
    let name = block.inner_name();
    let (data, position) = match block.reads_data {
        true => (data_source("this"), "data.terraform_remote_state.this.outputs.zero"),
        false => (String::new(), "0"),
    };
    let past = match block.past {
        Past::None => String::new(),
        Past::Applied => moved("first", "this"),
        Past::Pending => moved("first", "this") + &moved("this", "main"),
    };
    format!(
        "variable \"forcing\" {{}}\nvariable \"editable\" {{}}\n{data}{past}\
         resource \"terraform_data\" \"{name}\" {{\n  \
         triggers_replace = [var.forcing][{position}]\n  input = var.editable\n}}\n\
         output \"id\" {{ value = terraform_data.{name}.id }}\n"
    )
}

pub fn render(world: &World) -> Snapshot {
    let mut files = Snapshot::default();
    add_module(world, &[], &mut files);
    files
}

fn add_folder(path: &[String], text: String, files: &mut Snapshot) {
    let folder = PathBuf::from(if path.is_empty() { ".".into() } else { path.join("/") });
    let call: Vec<_> = path.iter().map(|name| format!("module.{name}")).collect();
    files.calls.insert(call.join("."), (folder.clone(), None));
    files.folders.entry(folder).or_default().insert("main.tf".into(), text);
}

fn add_module(world: &World, path: &[String], files: &mut Snapshot) {
    let below = || world.blocks.iter().enumerate().filter(|(_, block)| block.module.starts_with(path));
    let scope = if path.is_empty() { "local" } else { "var" };
    let inside = |name: &String| [path, std::slice::from_ref(name)].concat();
    let mut text = String::new();
    for (number, block) in below() {
        let ids = match block.module.get(path.len()) {
            Some(child) => format!("module.{child}.ids{number}"),
            None => {
                text += &declaration(block, &format!("{scope}.arguments{number}"));
                if block.is_wrapped {
                    add_folder(&inside(&block.name), wrapper(block), files);
                }
                ids(block)
            }
        };
        text += &match path {
            [] => format!(
                "locals {{\n  arguments{number} = {}\n  ids{number} = {ids}\n}}\n",
                table(world, block)
            ),
            _ => format!("variable \"arguments{number}\" {{}}\noutput \"ids{number}\" {{ value = {ids} }}\n"),
        };
    }
    for child in below().filter_map(|(_, block)| block.module.get(path.len())).collect::<BTreeSet<_>>() {
        text += &format!("module \"{child}\" {{\n  source = \"./{child}\"\n");
        for (number, _) in below().filter(|(_, block)| block.module.get(path.len()) == Some(child)) {
            text += &format!("  arguments{number} = {scope}.arguments{number}\n");
        }
        text += "}\n";
        add_module(world, &inside(child), files);
    }
    add_folder(path, text, files);
}

fn declaration(block: &Block, table: &str) -> String {
    let keys = block.objects.iter().enumerate().map(|(at, object)| format!("{:?} = {at}", object.key));
    let (repetition, row) = match block.repetition {
        Repetition::Single => (String::new(), "0"),
        Repetition::Count => (format!("  count = {}\n", block.objects.len()), "count.index"),
        Repetition::ForEach => (format!("  for_each = {{ {} }}\n", joined(keys)), "each.value"),
    };
    let name = &block.name;
    let (header, forcing, editable) = match block.is_wrapped {
        true => (format!("module \"{name}\" {{\n  source = \"./{name}\""), "forcing", "editable"),
        false => (format!("resource \"terraform_data\" \"{name}\" {{"), "triggers_replace", "input"),
    };
    let (mut others, mut first) = (String::new(), "0".to_owned());
    if block.reads_data && !block.is_wrapped {
        (others, first) = (data_source(name), format!("data.terraform_remote_state.{name}.outputs.zero"));
    }
    if block.past != Past::None && !block.is_wrapped {
        let key = if block.repetition == Repetition::Count { "[0]" } else { "" };
        others += &moved(&format!("was_{name}"), &format!("{name}{key}"));
    }
    format!(
        "{others}{header}\n{repetition}  {forcing} = {table}[{row}][{first}]\n  {editable} = {table}[{row}][1]\n}}\n"
    )
}

fn ids(block: &Block) -> String {
    let kind = if block.is_wrapped { "module" } else { "terraform_data" };
    let ids = (0..block.objects.len()).map(|at| format!("{kind}.{}{}.id", block.name, block.key(at)));
    format!("[{}]", joined(ids))
}

fn table(world: &World, block: &Block) -> String {
    let rows = block.objects.iter().map(|it| {
        format!("[{}, {}]", value(world, &it.forcing, None), value(world, &it.editable, it.name.as_ref()))
    });
    format!("[{}]", joined(rows))
}

fn value(world: &World, arguments: &[Argument], name: Option<&String>) -> String {
    let field = |(number, argument): (usize, &Argument)| match argument {
        Argument::Text(text) => format!("a{number} = {text:?}"),
        Argument::IdOf(identity) => {
            let place = world.blocks.iter().enumerate().find_map(|(block, it)| {
                Some((block, it.objects.iter().position(|object| object.identity == *identity)?))
            });
            let (block, position) = place.expect("what is referred to is never removed");
            format!("a{number} = local.ids{block}[{position}]")
        }
    };
    let name = name.map(|name| format!("name = {name:?}"));
    let fields = joined(arguments.iter().enumerate().map(field).chain(name));
    if fields.is_empty() { "null".into() } else { format!("{{ {fields} }}") }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
