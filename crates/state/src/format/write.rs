//! Writing a state and its resources, with the members in the reference's order.

use terrane_addr::{AbsResource, InstanceKey};

use super::object::ObjectWriter;
use super::{LANGUAGE_VERSION, Writer, checks, output};
use crate::{ResourceState, State};

/// How much text is gathered before it is handed on.
const PIECE: usize = 64 << 10;

/// Hands the text to `take` in pieces, each of which ends between two values.
pub(super) fn state(state: &State, take: &mut dyn FnMut(&str)) {
    let mut resources: Vec<_> = state
        .resources
        .iter()
        .map(|(address, resource)| (address.module.to_string(), address, resource))
        .collect();
    // The reference orders modules by their text.
    resources.sort_by(|a, b| a.0.cmp(&b.0));
    let (mut out, mut objects) = (Writer::default(), ObjectWriter::default());
    out.object(|out| {
        out.key("version").number(4);
        out.key("terraform_version").string(LANGUAGE_VERSION);
        out.key("serial").number(state.serial);
        out.key("lineage").string(&state.lineage);
        out.key("outputs").object(|out| {
            state.outputs.iter().for_each(|(name, each)| output::write(out.key(name), each));
        });
        out.key("resources").array(resources, |out, (module, address, each)| {
            out.object(|out| resource(out, &mut objects, &module, address, each, take));
        });
        checks::write(out.key("check_results"), state);
        out.unknown_fields(&state.unknown_fields);
    });
    take(&out.finish());
}

fn resource(
    out: &mut Writer,
    objects: &mut ObjectWriter,
    module: &str,
    address: &AbsResource,
    resource: &ResourceState,
    take: &mut dyn FnMut(&str),
) {
    if !module.is_empty() {
        out.key("module").string(module);
    }
    out.key("mode").string(address.resource.mode.as_str());
    out.key("type").string(&address.resource.type_name);
    out.key("name").string(&address.resource.name);
    // Only OpenTofu reads a provider on each instance, so it is written there only when it has a key.
    let keyed = resource.instances.values().any(|instance| !instance.provider.key.is_none());
    if let Some(config) = resource.provider_config().filter(|_| !keyed) {
        out.key("provider").string(&config.to_string());
    }
    let entries = resource.instances.iter().flat_map(|(key, instance)| {
        instance.objects().map(move |(deposed, object)| (key, instance, deposed, object))
    });
    out.key("instances").array(entries, |out, (key, instance, deposed, object)| {
        if out.0.len() >= PIECE {
            take(&out.0);
            out.0.clear();
        }
        out.object(|out| {
            match key {
                InstanceKey::None => {}
                InstanceKey::Int(index) => out.key("index_key").number(*index),
                InstanceKey::Str(key) => out.key("index_key").string(key),
            }
            ObjectWriter::status(out, object);
            if let Some(deposed) = deposed {
                out.key("deposed").string(&deposed.to_string());
            }
            if keyed {
                out.key("provider").string(&instance.provider.to_string());
            }
            objects.content(out, object);
        });
    });
    out.unknown_fields(&resource.unknown_fields);
}
