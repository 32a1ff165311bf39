//! Arguments as source text, which the formatter then lays out.

use terrane_engine::GeneratedResource;
use terrane_syntax::{is_identifier, quote};
use terrane_value::schema::{Attribute, Block, NestedBlock, Nesting};
use terrane_value::{Kind, Str, Type, Value, json};

use crate::style::put;

pub(super) fn resource(resource: &GeneratedResource<'_>, config: &Value, ignored: &[String]) -> String {
    let address = &resource.address.resource;
    let mut out = format!("resource {} {} {{\n", quote(&address.type_name), quote(&address.name));
    if let Some(provider) = resource.provider {
        let alias = provider.alias.as_ref().map(|alias| format!(".{alias}")).unwrap_or_default();
        put!(out, "provider = {}{alias}\n", provider.local_name);
    }
    let written = |(name, attribute): &(&Str, &Attribute)| !(attribute.computed && &***name == "id");
    let schema =
        Block::new(resource.schema.attributes.iter().filter(written).map(|(k, v)| (k.clone(), v.clone())));
    // The peers take blocks for an attribute only from a schema without nested attributes.
    let takes_blocks = schema.attributes.values().all(|it| it.nested.is_none());
    let is_listed = |(name, it): &(Str, Attribute)| {
        takes_blocks
            && !it.sensitive
            && config.get(name).is_some_and(|value| reads_better_as_blocks(value, it))
    };
    let (listed, plain): (Vec<_>, Vec<_>) = schema.attributes.into_iter().partition(is_listed);
    attributes(&mut out, config, &Block::new(plain));
    for (name, _) in &listed {
        config
            .get(name)
            .into_iter()
            .flat_map(Value::children)
            .for_each(|it| element_block(&mut out, name, it));
    }
    blocks(&mut out, config, resource.schema);
    if !ignored.is_empty() {
        put!(out, "lifecycle {{\nignore_changes = [{}] # until they are set above\n}}\n", ignored.join(", "));
    }
    out + "}\n"
}

/// An object in a list must spell out every null, while the block that can stand for it need not.
fn reads_better_as_blocks(value: &Value, attribute: &Attribute) -> bool {
    let elements = || value.children().iter();
    matches!(&attribute.ty, Type::List(it) | Type::Set(it) if it.as_object().is_some())
        && !elements().any(Value::is_null)
        && elements().flat_map(Value::children).any(Value::is_null)
}

fn element_block(out: &mut String, name: &str, element: &Value) {
    put!(*out, "{name} {{\n");
    for (name, value) in element.as_fields().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        put!(*out, "{name} = ");
        argument(out, value);
        out.push('\n');
    }
    out.push_str("}\n");
}

fn attributes(out: &mut String, object: &Value, schema: &Block) {
    for (name, attribute) in schema.attributes.iter().filter(|(_, it)| it.required || it.optional) {
        let is_needed = attribute.required || attribute.sensitive;
        let Some(value) = object.get(name).filter(|value| is_needed || !value.is_null()) else { continue };
        put!(*out, "{name} = ");
        match &attribute.nested {
            // Should the object ever be made anew from this, its secret is at least not one that can be guessed.
            _ if attribute.sensitive && value.as_str().is_some() => {
                out.push_str("uuid() # sensitive: a stand-in, to be replaced with the real value");
            }
            _ if attribute.sensitive => out.push_str("null # sensitive"),
            Some(nested) if !value.is_null() => nested_attribute(out, value, nested.nesting, &nested.block),
            _ => argument(out, value),
        }
        out.push('\n');
    }
}

fn nested_attribute(out: &mut String, value: &Value, nesting: Nesting, schema: &Block) {
    let object = |out: &mut String, object: &Value| {
        if object.is_null() {
            return out.push_str("null");
        }
        out.push_str("{\n");
        attributes(out, object, schema);
        out.push('}');
    };
    match nesting {
        Nesting::Single | Nesting::Group => object(out, value),
        Nesting::Map => members(out, value, &object),
        Nesting::List | Nesting::Set => {
            out.push_str("[\n");
            for element in value.children() {
                object(out, element);
                out.push_str(",\n");
            }
            out.push(']');
        }
    }
}

fn blocks(out: &mut String, object: &Value, schema: &Block) {
    for (name, NestedBlock { nesting, block: schema, .. }) in &schema.block_types {
        let Some(value) = object.get(name).filter(|value| !value.is_null()) else { continue };
        let items = if nesting.is_single() { std::slice::from_ref(value) } else { value.children() };
        let mut labels =
            value.as_fields().filter(|_| *nesting == Nesting::Map).into_iter().flat_map(|it| it.keys());
        for item in items {
            put!(*out, "{name} {} {{\n", labels.next().map(|label| quote(label)).unwrap_or_default());
            attributes(out, item, schema);
            blocks(out, item, schema);
            out.push_str("}\n");
        }
    }
}

/// A JSON document becomes a call of `jsonencode`, if that gives the same bytes.
fn argument(out: &mut String, value: &Value) {
    let text = value.as_str().filter(|text| text.starts_with(['{', '[']));
    let document = text.and_then(|text| json::decode_implied(text).ok());
    match document.filter(|document| json::encode_plain(document).ok().as_deref() == text) {
        Some(document) => {
            out.push_str("jsonencode(");
            literal(out, &document);
            out.push(')');
        }
        None => literal(out, value),
    }
}

pub(super) fn literal(out: &mut String, value: &Value) {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(_) => out.push_str("null"),
        Kind::Bool(value) => put!(*out, "{value}"),
        Kind::Number(number) => put!(*out, "{number}"),
        Kind::String(text) => out.push_str(&quote(text)),
        Kind::Map(_) | Kind::Object(_) => members(out, value, &literal),
        Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
            out.push('[');
            for (position, item) in items.iter().enumerate() {
                out.push_str(if position == 0 { "" } else { ", " });
                literal(out, item);
            }
            out.push(']');
        }
    }
}

fn members(out: &mut String, value: &Value, member: &dyn Fn(&mut String, &Value)) {
    out.push_str(if value.children().is_empty() { "{" } else { "{\n" });
    for (key, value) in value.as_fields().into_iter().flat_map(|fields| fields.iter()) {
        // A leading `for` would start a `for` expression.
        let is_bare = is_identifier(key) && &**key != "for";
        put!(*out, "{} = ", if is_bare { key.to_string() } else { quote(key) });
        member(out, value);
        out.push('\n');
    }
    out.push('}');
}
