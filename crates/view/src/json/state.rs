//! `show -json` of a state, `output -json` and `state identities -json`.

use std::collections::BTreeMap;

use terrane_addr::{AbsResourceInstance, DeposedKey, Provider};
use terrane_diag::Diagnostic;
use terrane_state::{Instance, LANGUAGE_VERSION, Object, Output, State};
use terrane_value::Value;

use super::values::ModuleTree;
use super::writer::{Writer, indented};
use crate::Schemas;
use crate::schemas::{current_object, decode, with_secrets_marked};

pub fn state(state: &State, schemas: &dyn Schemas) -> Result<String, Diagnostic> {
    Writer::try_line(|json| {
        members(json, state, schemas)?;
        if !state.is_empty() {
            json.checks(&state.check_results);
        }
        Ok(())
    })
}

/// `state show -json`: the current object of one instance, as [`state`] gives it.
pub fn instance(
    state: &State,
    address: &AbsResourceInstance,
    schemas: &dyn Schemas,
) -> Result<String, Diagnostic> {
    let (instance, object) = current_object(state, address)?;
    let provider = &instance.provider.config.provider;
    Writer::try_line(|json| {
        json.key("address").display(address);
        ObjectEntry { address: address.clone(), provider, deposed: None, object }.write(json, schemas)
    })
}

/// `state list -json`, which holds no attribute.
pub fn instances(state: &State, addresses: &[AbsResourceInstance]) -> String {
    let entry = |json: &mut Writer, address: &AbsResourceInstance, instance: &Instance| {
        json.key("address").display(address);
        json.text("module_address", &address.module.to_string());
        json.resource_names(address, &instance.provider.config.provider);
        json.flag("tainted", instance.current.as_ref().is_some_and(|object| object.is_tainted()));
        json.optional("deposed_keys", |json| json.strings(instance.deposed.keys()));
    };
    let found = addresses.iter().filter_map(|address| Some((address, state.instance(address)?)));
    Writer::line(|json| {
        json.key("format_version").string("1.0");
        json.key("instances")
            .array(|json| found.for_each(|(address, it)| json.object(|json| entry(json, address, it))));
    })
}

pub fn outputs(state: &State) -> String {
    indented(&Writer::line(|json| {
        for (name, output) in &state.outputs {
            json.key(name).object(|json| output_members(json, output, true));
        }
    }))
}

pub fn output(output: &Output) -> String {
    let mut json = Writer::default();
    json.value(&output.value);
    json.into_line()
}

/// The identities of those `instances` that have one, by address.
pub fn identities(state: &State, instances: &[AbsResourceInstance]) -> String {
    let entry =
        |address| Some((ToString::to_string(address), state.object(address, None)?.identity.as_ref()?));
    let found: BTreeMap<_, _> = instances.iter().filter_map(entry).collect();
    indented(&Writer::line(|json| {
        found.iter().for_each(|(name, it)| json.key(name).literal(it.json.as_str()))
    }))
}

pub(super) fn output_members(json: &mut Writer, output: &Output, with_value: bool) {
    json.key("sensitive").literal(output.sensitive);
    json.text("deprecated", output.deprecated.as_deref().unwrap_or_default());
    json.key("type").ty(output.value.ty());
    if with_value {
        json.key("value").value(&output.value);
    }
}

pub(super) fn members(json: &mut Writer, state: &State, schemas: &dyn Schemas) -> Result<(), Diagnostic> {
    json.key("format_version").string("1.0");
    if state.is_empty() {
        return Ok(());
    }
    json.key("terraform_version").display(LANGUAGE_VERSION);
    let mut tree = ModuleTree::new();
    for (address, instance) in state.instances() {
        for (deposed, object) in instance.objects() {
            let provider = &instance.provider.config.provider;
            tree.insert(&address, ObjectEntry { address: address.clone(), provider, deposed, object });
        }
    }
    json.key("values").object(|json| {
        json.optional("outputs", |json| json.object(|json| stored_outputs(json, state)));
        tree.write(json.key("root_module"), "", &|json, stored| stored.write(json, schemas))
    })
}

fn stored_outputs(json: &mut Writer, state: &State) {
    for (name, output) in &state.outputs {
        json.key(name).object(|json| {
            json.key("sensitive").literal(output.sensitive);
            json.text("deprecated", output.deprecated.as_deref().unwrap_or_default());
            json.key("value").value(&output.value);
            json.key("type").ty(output.value.ty());
        });
    }
}

struct ObjectEntry<'a> {
    address: AbsResourceInstance,
    provider: &'a Provider,
    deposed: Option<DeposedKey>,
    object: &'a Object,
}

impl ObjectEntry<'_> {
    fn write(&self, json: &mut Writer, schemas: &dyn Schemas) -> Result<(), Diagnostic> {
        let schema = schemas.of_object(self.provider, &self.address.resource, self.object)?;
        let value = decode(&self.address, self.object, &schema)?;
        let value = with_secrets_marked(&value, &schema.block, &self.address.resource);
        json.resource_names(&self.address, self.provider);
        json.key("schema_version").literal(self.object.schema_version);
        json.optional("values", |json| json.value(&value));
        json.key("sensitive_values").mask(&value, Value::is_sensitive);
        json.optional("depends_on", |json| json.strings(self.object.dependencies.iter()));
        json.flag("tainted", self.object.is_tainted());
        if let Some(key) = self.deposed {
            json.key("deposed_key").display(key);
        }
        if let Some(identity) = &self.object.identity {
            json.key("identity_schema_version").literal(identity.schema_version);
            json.key("identity").literal(identity.json.as_str());
        }
        Ok(())
    }
}
