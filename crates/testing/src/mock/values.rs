//! Making up the computed attributes of an object.

use terrane_diag::Diagnostic;
use terrane_value::schema::{Attribute, Block, NestedBlock};
use terrane_value::{Type, Value, convert};

/// `config` with each computed attribute that it leaves null taken from `given`, or else made up. The same
/// `seed` gives the same values, so that a second plan finds nothing to change.
pub fn complete(
    schema: &Block,
    config: &Value,
    given: Option<&Value>,
    seed: &str,
) -> Result<Value, Diagnostic> {
    if config.is_null() || !config.is_known() {
        return Ok(config.clone());
    }
    let mut members = Vec::new();
    for (name, written) in config.as_fields().into_iter().flatten() {
        let (given, seed) = (given.and_then(|given| given.get(name)), format!("{seed}.{name}"));
        let member = match (schema.attributes.get(name), schema.block_types.get(name)) {
            (Some(attribute), _) => complete_attribute(name, attribute, written, given, &seed)?,
            (None, Some(nested)) => complete_blocks(name, nested, written, given, &seed)?,
            (None, None) => written.clone(),
        };
        members.push((name.clone(), member));
    }
    Ok(Value::object(members))
}

fn invalid(name: &str, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(format!("Invalid mock/override field `{name}`"), detail)
}

fn complete_attribute(
    name: &str,
    attribute: &Attribute,
    written: &Value,
    given: Option<&Value>,
    seed: &str,
) -> Result<Value, Diagnostic> {
    match given {
        Some(_) if !attribute.computed => {
            Err(invalid(name, "Only computed attributes can be given a value."))
        }
        Some(_) if !written.is_null() => Err(invalid(name, "The configuration already sets this attribute.")),
        Some(given) => convert(&filled(given, &attribute.ty, seed), &attribute.ty).map_err(|error| {
            invalid(name, format!("The value does not have the attribute's type: {error}."))
        }),
        None if attribute.computed && written.is_null() => Ok(made_up(&attribute.ty, seed)),
        None => Ok(written.clone()),
    }
}

/// One object gives the values for all the blocks that are written.
fn complete_blocks(
    name: &str,
    nested: &NestedBlock,
    written: &Value,
    given: Option<&Value>,
    seed: &str,
) -> Result<Value, Diagnostic> {
    if given.is_some_and(|given| given.as_fields().is_none()) {
        return Err(invalid(
            name,
            "The values for a type of block are one object, which applies to each block.",
        ));
    }
    if nested.nesting.is_single() {
        return complete(&nested.block, written, given, seed);
    }
    let blocks = written.children().iter().map(|block| complete(&nested.block, block, given, seed));
    Ok(written.with_children(blocks.collect::<Result<_, _>>()?))
}

/// `given` with the attributes that its objects leave out.
fn filled(given: &Value, ty: &Type, seed: &str) -> Value {
    match (ty, given.as_fields(), given.as_seq()) {
        (Type::Object(object), Some(fields), _) => Value::object(object.iter().map(|(name, ty)| {
            let seed = format!("{seed}.{name}");
            (
                name.clone(),
                fields.get(name).map_or_else(|| made_up(ty, &seed), |given| filled(given, ty, &seed)),
            )
        })),
        (Type::Map(element), Some(fields), _) => {
            Value::object(fields.iter().map(|(key, given)| (key.clone(), filled(given, element, seed))))
        }
        (Type::List(element) | Type::Set(element), _, Some(items)) => {
            Value::tuple(items.iter().map(|given| filled(given, element, seed)).collect())
        }
        _ => given.clone(),
    }
}

fn made_up(ty: &Type, seed: &str) -> Value {
    match ty {
        Type::String => Value::string(word(seed)),
        Type::Number => Value::int(0),
        Type::Bool => Value::bool(false),
        Type::List(element) => Value::list((**element).clone(), Vec::new()),
        Type::Set(element) => Value::set((**element).clone(), Vec::new()),
        Type::Map(element) => Value::map::<&str>((**element).clone(), []),
        Type::Object(_) => filled(&Value::empty_object(), ty, seed),
        Type::Tuple(_) | Type::Dynamic => Value::null(ty.clone()),
    }
}

/// Twelve letters that look random.
fn word(seed: &str) -> String {
    let letter = |position: u32| crc32fast::hash(format!("{position}{seed}{position}").as_bytes()) % 26;
    (0..12).map(|position| char::from(b'a' + letter(position) as u8)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema() -> Block {
        Block::new([
            ("id", Attribute::computed(Type::String)),
            ("name", Attribute::optional(Type::String)),
            ("size", Attribute::computed(Type::Number)),
        ])
    }

    #[test]
    fn given_values_are_converted_and_the_rest_is_made_up_the_same_way_each_time() {
        let given = Value::object([("size", Value::string("3"))]);
        let make = || complete(&schema(), &schema().empty_value(), Some(&given), "thing").unwrap();
        assert_eq!(make().get("size").and_then(Value::as_i64), Some(3));
        assert_eq!(make().get("id").and_then(Value::as_str).map(str::len), Some(12));
        assert!(make().get("name").is_some_and(Value::is_null));
        assert_eq!(make(), make());
    }

    #[test]
    fn only_computed_attributes_take_values() {
        let given = Value::object([("name", Value::string("x"))]);
        let error = complete(&schema(), &schema().empty_value(), Some(&given), "thing").unwrap_err();
        assert_eq!(error.summary, "Invalid mock/override field `name`");
    }
}
