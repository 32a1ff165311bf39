//! Making up the computed attributes of an object.

use terrane_diag::{Diagnostic, did_you_mean};
use terrane_value::schema::{Attribute, Block, NestedBlock};
use terrane_value::{Type, Value, convert};

/// Completes one object. The configuration always stands: given values only fill what it leaves to the provider.
#[derive(Default)]
pub struct Completion {
    /// An override may repeat its target's arguments, as in Terraform. The defaults of a type may not contradict one.
    pub is_override: bool,
    pub warnings: Vec<Diagnostic>,
}

impl Completion {
    /// `config` with each computed attribute that it leaves null taken from `given`, or else made up. The same
    /// `seed` gives the same values, so that a second plan finds nothing to change.
    pub fn object(
        &mut self,
        schema: &Block,
        config: &Value,
        given: Option<&Value>,
        seed: &str,
    ) -> Result<Value, Diagnostic> {
        let Some(fields) = config.as_fields() else { return Ok(config.clone()) };
        let mut names = given.and_then(Value::as_fields).into_iter().flat_map(|it| it.keys());
        if let Some(name) = names.find(|name| fields.get(name).is_none()) {
            let error = invalid(name, "The schema has no attribute or block of this name.");
            return Err(error.maybe_hint(did_you_mean(name, fields.keys())));
        }
        let mut members = Vec::new();
        for (name, written) in fields {
            let (given, seed) = (given.and_then(|given| given.get(name)), format!("{seed}.{name}"));
            let member = match (schema.attributes.get(name), schema.block_types.get(name)) {
                (Some(attribute), _) => self.attribute(name, attribute, written, given, &seed)?,
                (None, Some(nested)) => self.blocks(name, nested, written, given, &seed)?,
                (None, None) => written.clone(),
            };
            members.push((name.clone(), member));
        }
        Ok(Value::object(members))
    }

    fn attribute(
        &mut self,
        name: &str,
        attribute: &Attribute,
        written: &Value,
        given: Option<&Value>,
        seed: &str,
    ) -> Result<Value, Diagnostic> {
        let is_open = attribute.computed && written.is_null();
        let Some(given) = given else {
            return Ok(if is_open { made_up(&attribute.ty, seed) } else { written.clone() });
        };
        if is_open {
            return convert(&filled(given, &attribute.ty, seed), &attribute.ty).map_err(|error| {
                invalid(name, format!("The value does not have the attribute's type: {error}."))
            });
        }
        let may_agree =
            || !written.is_wholly_known() || convert(given, &attribute.ty).is_ok_and(|it| it == *written);
        if self.is_override && !may_agree() {
            let detail = format!("The configuration decides {name:?}, so the override's value is not used.");
            self.warnings.push(Diagnostic::warning("Override has no effect", detail));
        } else if !attribute.computed && !may_agree() {
            return Err(invalid(name, "Only computed attributes can be given a value."));
        }
        Ok(written.clone())
    }

    /// One object gives the values for all the blocks that are written.
    fn blocks(
        &mut self,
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
            return self.object(&nested.block, written, given, seed);
        }
        let blocks = written.children().iter().map(|block| self.object(&nested.block, block, given, seed));
        Ok(written.with_children(blocks.collect::<Result<_, _>>()?))
    }
}

fn invalid(name: &str, detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error(format!("Invalid mock/override field `{name}`"), detail)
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
        let make = || {
            Completion::default().object(&schema(), &schema().empty_value(), Some(&given), "thing").unwrap()
        };
        assert_eq!(make().get("size").and_then(Value::as_i64), Some(3));
        assert_eq!(make().get("id").and_then(Value::as_str).map(str::len), Some(12));
        assert!(make().get("name").is_some_and(Value::is_null));
        assert_eq!(make(), make());
    }

    #[test]
    fn only_computed_attributes_take_values() {
        let given = Value::object([("name", Value::string("x"))]);
        let error = Completion::default()
            .object(&schema(), &schema().empty_value(), Some(&given), "thing")
            .unwrap_err();
        assert_eq!(error.summary, "Invalid mock/override field `name`");
    }
}
