//! From a provider's description of itself to a [`ProviderSchema`].

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;
use terrane_value::schema::{Attribute, Block, Description, IdentitySchema, NestedBlock, Nesting, Schema};
use terrane_value::{Str, Type, json};

use super::cache::RawSchema;
use super::wire::{Protocol, calls, schema as wire};
use crate::schema::{CheckedBlocks, Decode, Encoded};
use crate::{Capabilities, FunctionSignature, Parameter, ProviderSchema, SchemaSet};

/// How deeply blocks may nest, and attributes within a block.
const DEEPEST: usize = 100;

/// Decodes all but the schemas of types.
pub fn provider_schema(raw: &RawSchema) -> Result<ProviderSchema, String> {
    let protocol = Protocol::from_number(raw.protocol).ok_or("the protocol is unknown")?;
    let response: wire::SchemaResponse = decode(&raw.schemas)?;
    let identities: wire::IdentitySchemasResponse = decode(&raw.identities)?;
    let mut findings = response.diagnostics.iter().chain(&identities.diagnostics);
    if let Some(error) = findings.find(|found| found.severity != calls::WARNING) {
        return Err(format!("{}: {}", error.summary, error.detail));
    }
    let decode_type: Decode = match protocol {
        Protocol::V5 => |encoded, checked| type_schema(encoded, Protocol::V5, checked),
        Protocol::V6 => |encoded, checked| type_schema(encoded, Protocol::V6, checked),
    };
    let set = |entries: Vec<wire::Entry>, identities: Vec<wire::Entry>| {
        let mut identities: HashMap<_, _> =
            identities.into_iter().map(|entry| (entry.key, entry.value)).collect();
        SchemaSet::lazy(entries.into_iter().map(|entry| {
            let identity = identities.remove(&entry.key);
            (entry.key, Encoded { schema: entry.value, identity, decode: decode_type })
        }))
    };
    let capabilities = response.server_capabilities.unwrap_or_default();
    let functions =
        response.functions.into_iter().map(|entry| Ok((entry.key, function(decode(&entry.value)?)?)));
    let actions = response.action_schemas.into_iter().map(|entry| {
        Ok(wire::Entry { value: decode::<wire::ActionSchema>(&entry.value)?.schema, key: entry.key })
    });
    Ok(ProviderSchema {
        provider: schema(&response.provider.unwrap_or_default(), protocol, None)?,
        provider_meta: response.provider_meta.map(|meta| schema(&meta, protocol, None)).transpose()?,
        resources: set(response.resource_schemas, identities.identity_schemas),
        data_sources: set(response.data_source_schemas, Vec::new()),
        ephemeral_resources: set(response.ephemeral_resource_schemas, Vec::new()),
        actions: set(actions.collect::<Result<_, String>>()?, Vec::new()),
        lists: set(response.list_resource_schemas, Vec::new()),
        functions: functions.collect::<Result<_, String>>()?,
        capabilities: Capabilities {
            plan_destroy: capabilities.plan_destroy,
            schema_optional: capabilities.get_provider_schema_optional,
            move_state: capabilities.move_resource_state,
        },
    })
}

fn decode<M: Message + Default>(bytes: &Bytes) -> Result<M, String> {
    M::decode(bytes.clone()).map_err(|error| error.to_string())
}

fn type_schema(
    encoded: &Encoded,
    protocol: Protocol,
    checked: Option<&mut CheckedBlocks>,
) -> Result<Schema, String> {
    let identity = encoded.identity.as_ref().map(|bytes| identity(decode(bytes)?)).transpose()?;
    Ok(Schema { identity, ..schema(&encoded.schema, protocol, checked)? })
}

fn schema(bytes: &Bytes, protocol: Protocol, checked: Option<&mut CheckedBlocks>) -> Result<Schema, String> {
    let wire::Schema { version, block: body } = decode(bytes)?;
    Ok(Schema::new(natural(version)?, block(&body, protocol, 0, checked)?))
}

fn block(
    bytes: &Bytes,
    protocol: Protocol,
    depth: usize,
    mut checked: Option<&mut CheckedBlocks>,
) -> Result<Block, String> {
    if depth > DEEPEST {
        return Err(format!("blocks nest beyond the limit of {DEEPEST} levels"));
    } else if checked.as_mut().is_some_and(|checked| !checked.insert((depth, bytes.clone()))) {
        return Ok(Block::default());
    }
    let wire: wire::Block = decode(bytes)?;
    let mut result = attributes(&wire.attributes, protocol, 0)?;
    result.description = description(wire.description, wire.description_kind);
    result.deprecated = wire.deprecated;
    for nested in wire.block_types {
        let decoded = NestedBlock {
            nesting: nesting(nested.nesting)?,
            block: block(&nested.block, protocol, depth + 1, checked.as_deref_mut())?,
            min_items: natural(nested.min_items)?,
            max_items: natural(nested.max_items)?,
        };
        result.block_types.insert(nested.type_name.into(), decoded);
    }
    Ok(if checked.is_some() { Block::default() } else { result })
}

fn attributes(encoded: &[Bytes], protocol: Protocol, depth: usize) -> Result<Block, String> {
    if depth > DEEPEST {
        return Err(format!("attributes nest beyond the limit of {DEEPEST} levels"));
    }
    let decoded = encoded.iter().map(|bytes| attribute(bytes, protocol, depth));
    Ok(Block::new(decoded.collect::<Result<Vec<_>, _>>()?))
}

fn attribute(bytes: &Bytes, protocol: Protocol, depth: usize) -> Result<(Str, Attribute), String> {
    let common: wire::Attribute = decode(bytes)?;
    let wire::Attribute6 { nested_type, write_only } = match protocol {
        Protocol::V5 => {
            wire::Attribute6 { nested_type: None, write_only: decode::<wire::Attribute5>(bytes)?.write_only }
        }
        Protocol::V6 => decode(bytes)?,
    };
    let typed = match nested_type {
        Some(object) => {
            Attribute::nested(nesting(object.nesting)?, attributes(&object.attributes, protocol, depth + 1)?)
        }
        None => Attribute::new(ty(&common.r#type)?),
    };
    let attribute = Attribute {
        required: common.required,
        optional: common.optional,
        computed: common.computed,
        sensitive: common.sensitive,
        write_only,
        deprecated: common.deprecated,
        description: description(common.description, common.description_kind),
        ..typed
    };
    Ok((common.name.into(), attribute))
}

fn identity(wire: wire::IdentitySchema) -> Result<IdentitySchema, String> {
    let attributes = wire.identity_attributes.into_iter().map(|wire| {
        let attribute = Attribute {
            required: wire.required_for_import,
            optional: wire.optional_for_import,
            description: description(wire.description, 0),
            ..Attribute::new(ty(&wire.r#type)?)
        };
        Ok((wire.name, attribute))
    });
    let block = Block::new(attributes.collect::<Result<Vec<_>, String>>()?);
    Ok(IdentitySchema { version: natural(wire.version)?, block })
}

fn function(wire: wire::Function) -> Result<FunctionSignature, String> {
    Ok(FunctionSignature {
        parameters: wire.parameters.into_iter().map(parameter).collect::<Result<_, _>>()?,
        variadic: wire.variadic_parameter.map(parameter).transpose()?,
        return_type: ty(&wire.r#return.unwrap_or_default().r#type)?,
        summary: wire.summary,
        description: description(wire.description, wire.description_kind),
        deprecation: Some(wire.deprecation_message).filter(|message| !message.is_empty()),
    })
}

fn parameter(wire: wire::Parameter) -> Result<Parameter, String> {
    Ok(Parameter {
        name: wire.name,
        ty: ty(&wire.r#type)?,
        allow_null: wire.allow_null_value,
        allow_unknown: wire.allow_unknown_values,
        description: description(wire.description, wire.description_kind),
    })
}

fn ty(bytes: &[u8]) -> Result<Type, String> {
    json::decode_type(&String::from_utf8_lossy(bytes)).map_err(|error| error.to_string())
}

fn nesting(mode: i32) -> Result<Nesting, String> {
    match mode {
        1 => Ok(Nesting::Single),
        2 => Ok(Nesting::List),
        3 => Ok(Nesting::Set),
        4 => Ok(Nesting::Map),
        5 => Ok(Nesting::Group),
        _ => Err(format!("the nesting mode {mode} is unknown")),
    }
}

fn natural(number: i64) -> Result<u64, String> {
    number.try_into().map_err(|_| format!("a version or a count is negative ({number})"))
}

fn description(text: String, kind: i32) -> Description {
    Description { text, is_markdown: kind == wire::MARKDOWN }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A provider with one type for each of `depths`, which has a block with this nesting mode so deep down.
    fn described(depths: &[usize], mode: i32) -> ProviderSchema {
        let around = |block: Bytes, nesting| -> Bytes {
            let nested =
                wire::NestedBlock { type_name: "inner".into(), block, nesting, ..Default::default() };
            wire::Block { block_types: vec![nested], ..Default::default() }.encode_to_vec().into()
        };
        let entry = |depth: &usize| {
            let block = (1..*depth).fold(around(Bytes::new(), mode), |block, _| around(block, 2));
            let value = wire::Schema { version: 0, block }.encode_to_vec().into();
            wire::Entry { key: format!("t{depth}"), value }
        };
        let resource_schemas = depths.iter().map(entry).collect();
        let schemas = wire::SchemaResponse { resource_schemas, ..Default::default() }.encode_to_vec().into();
        provider_schema(&RawSchema { protocol: 5, schemas, identities: Bytes::new() }).unwrap()
    }

    #[test]
    fn the_check_finds_whatever_would_stop_a_later_decoding() {
        let sound = described(&[1, 3, DEEPEST], 3);
        assert_eq!(sound.check(), Ok(()));
        assert_eq!(sound.resources.iter().count(), 3);
        assert_eq!(sound.resources.get("t1").unwrap().block.block_types["inner"].nesting, Nesting::Set);

        assert_eq!(described(&[3], 9).check().unwrap_err(), "in t3, the nesting mode 9 is unknown");
        // All but the outermost block of the second were seen in the first, one level higher up.
        let too_deep = described(&[DEEPEST, DEEPEST + 1], 2);
        assert!(too_deep.check().unwrap_err().starts_with("in t101, blocks nest beyond"));
    }
}
