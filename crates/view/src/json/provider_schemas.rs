//! `providers schema -json`

use std::collections::BTreeMap;

use terrane_addr::Provider;
use terrane_diag::Diagnostic;
use terrane_provider::{FunctionSignature, Parameter, ProviderSchema};
use terrane_value::schema::{Attribute, Block, Description, IdentitySchema, NestedBlock, Nesting, Schema};

use super::writer::Writer;
use crate::Schemas;

pub fn provider_schemas(providers: &[Provider], schemas: &dyn Schemas) -> Result<String, Diagnostic> {
    let by_name: BTreeMap<_, _> = providers.iter().map(|it| (schemas.spelling(it).to_string(), it)).collect();
    let entry = |json: &mut Writer, (name, address): (String, &Provider)| {
        schemas.provider(address).map(|schema| json.key(&name).object(|json| provider(json, &schema)))
    };
    Writer::try_line(|json| {
        json.key("format_version").string("1.0");
        json.optional("provider_schemas", |json| {
            json.object(|json| by_name.into_iter().try_for_each(|it| entry(json, it)))
        })
    })
}

fn provider(json: &mut Writer, provider: &ProviderSchema) {
    schema(json.key("provider"), &provider.provider);
    for (name, set) in [
        ("resource_schemas", &provider.resources),
        ("data_source_schemas", &provider.data_sources),
        ("ephemeral_resource_schemas", &provider.ephemeral_resources),
        ("list_resource_schemas", &provider.lists),
    ] {
        json.optional(name, |json| {
            json.object(|json| set.iter().for_each(|(name, it)| schema(json.key(name), it)))
        });
    }
    json.optional("action_schemas", |json| {
        json.object(|json| {
            for (name, it) in provider.actions.iter() {
                json.key(name).object(|json| block(json.key("block"), &it.block));
            }
        })
    });
    json.optional("functions", |json| {
        json.object(|json| provider.functions.iter().for_each(|(name, it)| function(json.key(name), it)));
    });
    let identities = provider.resources.iter().filter_map(|(name, it)| Some((name, it.identity.as_ref()?)));
    json.optional("resource_identity_schemas", |json| {
        json.object(|json| identities.for_each(|(name, it)| identity(json.key(name), it)));
    });
}

fn identity(json: &mut Writer, identity: &IdentitySchema) {
    let member = |json: &mut Writer, attribute: &Attribute| {
        json.key("type").ty(&attribute.ty);
        json.text("description", &attribute.description.text);
        json.flag("required_for_import", attribute.required);
        json.flag("optional_for_import", attribute.optional);
    };
    json.object(|json| {
        json.key("version").literal(identity.version);
        json.key("attributes").object(|json| {
            identity
                .block
                .attributes
                .iter()
                .for_each(|(name, it)| json.key(name).object(|json| member(json, it)));
        });
    });
}

fn schema(json: &mut Writer, schema: &Schema) {
    json.object(|json| {
        json.key("version").literal(schema.version);
        block(json.key("block"), &schema.block);
    });
}

fn block(json: &mut Writer, block: &Block) {
    json.object(|json| {
        attributes(json, block);
        json.optional("block_types", |json| {
            json.object(|json| {
                block.block_types.iter().for_each(|(name, it)| nested_block(json.key(name), it))
            });
        });
        description(json, &block.description);
        json.flag("deprecated", block.deprecated);
    });
}

fn attributes(json: &mut Writer, block: &Block) {
    json.optional("attributes", |json| {
        json.object(|json| block.attributes.iter().for_each(|(name, it)| attribute(json.key(name), it)));
    });
}

fn attribute(json: &mut Writer, attribute: &Attribute) {
    json.object(|json| {
        match &attribute.nested {
            None => json.key("type").ty(&attribute.ty),
            Some(nested) => json.key("nested_type").object(|json| {
                attributes(json, &nested.block);
                json.key("nesting_mode").string(nesting(nested.nesting));
            }),
        }
        description(json, &attribute.description);
        json.flag("deprecated", attribute.deprecated);
        json.flag("required", attribute.required);
        json.flag("optional", attribute.optional);
        json.flag("computed", attribute.computed);
        json.flag("sensitive", attribute.sensitive);
        json.flag("write_only", attribute.write_only);
    });
}

fn nested_block(json: &mut Writer, nested: &NestedBlock) {
    json.object(|json| {
        json.key("nesting_mode").string(nesting(nested.nesting));
        block(json.key("block"), &nested.block);
        json.unless("min_items", &["0"], |json| json.literal(nested.min_items));
        json.unless("max_items", &["0"], |json| json.literal(nested.max_items));
    });
}

fn nesting(nesting: Nesting) -> &'static str {
    match nesting {
        Nesting::Single => "single",
        Nesting::Group => "group",
        Nesting::List => "list",
        Nesting::Set => "set",
        Nesting::Map => "map",
    }
}

fn description(json: &mut Writer, description: &Description) {
    json.text("description", &description.text);
    json.key("description_kind").string(if description.is_markdown { "markdown" } else { "plain" });
}

fn function(json: &mut Writer, function: &FunctionSignature) {
    json.object(|json| {
        json.key("description").string(&function.description.text);
        json.key("summary").string(&function.summary);
        json.key("return_type").ty(&function.return_type);
        json.optional("parameters", |json| {
            json.array(|json| function.parameters.iter().for_each(|it| parameter(json, it)))
        });
        if let Some(variadic) = &function.variadic {
            parameter(json.key("variadic_parameter"), variadic);
        }
    });
}

fn parameter(json: &mut Writer, parameter: &Parameter) {
    json.object(|json| {
        json.key("name").string(&parameter.name);
        json.key("description").string(&parameter.description.text);
        json.key("type").ty(&parameter.ty);
        json.flag("is_nullable", parameter.allow_null);
    });
}
