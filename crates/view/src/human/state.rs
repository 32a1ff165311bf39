//! `show` and `state show`.

use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_diag::Diagnostic;
use terrane_state::{Instance, Listing, Object, State};

use crate::Schemas;
use crate::diff::{Options, Pair, Renderer};
use crate::schemas::{current_object, decode, with_secrets_marked};
use crate::style::{Style, put};

pub fn state(state: &State, schemas: &dyn Schemas, style: Style) -> Result<String, Diagnostic> {
    if state.is_empty() {
        return Ok("The state file is empty. No resources are represented.\n".into());
    }
    let mut out = String::new();
    let mut instances: Vec<_> = state.instances().collect();
    // The order of the reference's JSON, from which it draws this.
    instances.sort_by_cached_key(|(address, _)| {
        address.module.steps().iter().map(ToString::to_string).collect::<Vec<_>>()
    });
    let mut module = instances.first().map(|(address, _)| &address.module);
    for (address, instance) in &instances {
        if module.replace(&address.module) != Some(&address.module) {
            out.push('\n');
        }
        for (deposed, object) in instance.objects() {
            if !out.is_empty() {
                out.push('\n');
            }
            Entry { address, instance, deposed, object }.write(&mut out, schemas, style)?;
        }
    }
    if !state.outputs.is_empty() {
        out.push_str("\n\nOutputs:\n\n");
    }
    for (name, output) in &state.outputs {
        let pair = Pair::unchanged(&output.value).sensitive(output.sensitive);
        put!(out, "{name} = ");
        Renderer { out: &mut out, style, symbols: false }
            .diff(&pair.by_type(output.value.ty()), Options::showing_unchanged(true));
        out.push('\n');
    }
    Ok(out)
}

/// The current object of one instance.
pub fn instance(
    state: &State,
    address: &AbsResourceInstance,
    schemas: &dyn Schemas,
    style: Style,
) -> Result<String, Diagnostic> {
    let (instance, object) = current_object(state, address)?;
    let mut out = String::new();
    Entry { address, instance, deposed: None, object }.write(&mut out, schemas, style)?;
    Ok(out)
}

struct Entry<'a> {
    address: &'a AbsResourceInstance,
    instance: &'a Instance,
    deposed: Option<DeposedKey>,
    object: &'a Object,
}

impl Entry<'_> {
    fn write(&self, out: &mut String, schemas: &dyn Schemas, style: Style) -> Result<(), Diagnostic> {
        let resource = &self.address.resource;
        let schema = schemas.of_object(&self.instance.provider.config.provider, resource, self.object)?;
        let value =
            with_secrets_marked(&decode(self.address, self.object, &schema)?, &schema.block, resource);
        put!(*out, "# {}:", self.address);
        match self.deposed {
            Some(key) => put!(*out, " (deposed object {key})"),
            None if self.object.is_tainted() => out.push_str(" (tainted)"),
            None => {}
        }
        put!(*out, "\n{} \"{}\" \"{}\" ", resource.mode.block_type(), resource.type_name, resource.name);
        let diff = Pair::unchanged(&value).by_block(&schema.block);
        Renderer { out, style, symbols: false }.diff(&diff, Options::showing_unchanged(true));
        out.push('\n');
        Ok(())
    }
}

/// One on each line.
pub fn addresses(instances: &[AbsResourceInstance]) -> String {
    let mut out = String::new();
    instances.iter().for_each(|address| put!(out, "{address}\n"));
    out
}

/// The same for a whole state.
pub fn listing(listing: &Listing) -> String {
    const USUAL_LINE: usize = 64;
    let mut out = String::with_capacity(USUAL_LINE * listing.values().map(Vec::len).sum::<usize>());
    for (resource, keys) in listing {
        let resource = resource.to_string();
        for key in keys {
            out.push_str(&resource);
            put!(out, "{key}\n");
        }
    }
    out
}
