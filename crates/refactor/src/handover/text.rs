//! The blocks for moves between types and for handovers.

use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResource, AbsResourceInstance, ConfigResource};
use terrane_config::RemovedTarget;
use terrane_engine::Importing;
use terrane_syntax::quote;
use terrane_value::Value;

use super::{Handover, Outlook};
use crate::Move;
use crate::groups::grouped;

pub(crate) fn moved_block(from: &dyn Display, to: &dyn Display) -> String {
    format!("moved {{\n  from = {from}\n  to   = {to}\n}}\n")
}

/// One block for a resource whose instances all keep their keys, and otherwise one for each instance.
pub(super) fn conversion_blocks(outlook: &Outlook<'_>, moves: &[Move]) -> Vec<String> {
    let stored = |resource: &AbsResource| {
        outlook.survey.state.resources.get(resource).map_or(0, |it| it.instances.len())
    };
    let resources = |it: &&Move| (it.from.address.abs_resource(), it.to.address.abs_resource());
    let blocks = grouped(moves, resources).into_iter().flat_map(|moves| {
        let (from, to) = resources(&moves[0]);
        let is_whole = moves.iter().all(|it| it.from.address.key == it.to.address.key)
            && [stored(&from), stored(&to)] == [moves.len(), 0]
            && outlook.context.config.resource(&from.config()).is_none();
        match is_whole {
            true => vec![moved_block(&from, &to)],
            false => moves.iter().map(|it| moved_block(&it.from.address, &it.to.address)).collect(),
        }
    });
    blocks.collect()
}

/// An id names an object of one state, so with `workspace` the import is only for that one.
pub(crate) fn import_block(to: &AbsResourceInstance, key: &Importing, workspace: Option<&str>) -> String {
    let condition = workspace
        .map(|name| ("for_each", format!("toset(terraform.workspace == {0} ? [{0}] : [])", quote(name))));
    let key = match key {
        Importing::Id(id) => ("id", quote(id)),
        Importing::Identity(identity) => ("identity", literal(identity)),
    };
    let arguments: Vec<_> = condition.into_iter().chain([("to", to.to_string()), key]).collect();
    let width = arguments.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines: String =
        arguments.iter().map(|(name, value)| format!("  {name:width$} = {value}\n")).collect();
    format!("import {{\n{lines}}}\n")
}

/// An identity has only primitives and lists of them.
fn literal(value: &Value) -> String {
    if let Some(fields) = value.as_fields() {
        let set = fields.iter().filter(|(_, it)| !it.is_null());
        format!(
            "{{ {} }}",
            set.map(|(name, it)| format!("{name} = {}", literal(it))).collect::<Vec<_>>().join(", ")
        )
    } else if value.as_seq().is_some() {
        format!("[{}]", value.children().iter().map(literal).collect::<Vec<_>>().join(", "))
    } else {
        value.as_str().map_or_else(|| terrane_value::json::encode_plain(value).unwrap_or_default(), quote)
    }
}

/// The blocks that take objects out of the state, and the address at which each is forgotten.
#[derive(Default)]
pub(super) struct Releases {
    pub blocks: Vec<String>,
    pub places: FxHashMap<AbsResourceInstance, AbsResourceInstance>,
}

/// A `removed` block is about every instance of a resource in every instance of its module. Where that is too
/// much, the objects are first moved to a resource that nothing declares.
pub(super) fn releases(outlook: &Outlook<'_>, handovers: &[Handover]) -> Releases {
    let sources = handovers.iter().filter(|it| it.releases()).map(|it| &it.from.address);
    let sources = grouped(sources, |it| *it).into_iter().map(|same| same[0]);
    let mut stored = FxHashMap::<ConfigResource, usize>::default();
    for (address, resource) in &outlook.survey.state.resources {
        *stored.entry(address.config()).or_default() += resource.instances.len();
    }
    let mut releases = Releases::default();
    for sources in grouped(sources, |it| it.config()) {
        let mut resource = sources[0].config();
        let is_whole = stored.get(&resource) == Some(&sources.len())
            && outlook.context.config.resource(&resource).is_none();
        if !is_whole {
            resource = spare_resource(outlook, resource, &stored);
        }
        for &source in &sources {
            let place = AbsResourceInstance { resource: resource.resource.clone(), ..source.clone() };
            releases.blocks.extend((!is_whole).then(|| moved_block(source, &place)));
            releases.places.insert(source.clone(), place);
        }
        let block =
            format!("removed {{\n  from = {resource}\n  lifecycle {{\n    destroy = false\n  }}\n}}\n");
        releases.blocks.push(block);
    }
    releases
}

fn spare_resource(
    outlook: &Outlook<'_>,
    mut resource: ConfigResource,
    stored: &FxHashMap<ConfigResource, usize>,
) -> ConfigResource {
    let config = outlook.context.config;
    let removed: FxHashSet<&RemovedTarget> = config.module.removed.iter().map(|it| &it.from).collect();
    let stem = format!("{}_released", resource.resource.name);
    for attempt in 1.. {
        resource.resource.name = if attempt == 1 { stem.clone() } else { format!("{stem}_{attempt}") }.into();
        let is_taken = stored.contains_key(&resource)
            || config.resource(&resource).is_some()
            || removed.contains(&RemovedTarget::Resource(resource.clone()));
        if !is_taken {
            break;
        }
    }
    resource
}
