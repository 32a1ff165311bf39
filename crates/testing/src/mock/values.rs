//! Making up the computed attributes of an object.

use std::hash::{DefaultHasher, Hash, Hasher};

use terrane_diag::{Diagnostic, did_you_mean};
use terrane_value::schema::{Attribute, Block, Nesting};
use terrane_value::{Type, Value, convert};

use super::{Foresight, Recipe};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Fills what the configuration leaves null.
    Create,
    /// The same, but an object keeps the values that it has.
    Update,
    /// Fills what the plan left unknown.
    Apply,
}

/// Completes one object. The configuration always stands: given values only fill what it leaves to the provider.
pub struct Completion<'a> {
    pub recipe: &'a Recipe,
    pub step: Step,
}

/// The same place in the object so far, in its configuration and in the given values.
#[derive(Clone, Copy)]
struct Part<'v> {
    base: &'v Value,
    /// `None` inside a set, whose elements cannot be paired.
    config: Option<&'v Value>,
    given: Option<&'v Value>,
}

impl Completion<'_> {
    /// `base` with a value for each computed attribute that is open.
    pub fn resource(&self, schema: &Block, base: &Value, config: &Value) -> Result<Value, Diagnostic> {
        let given = self.recipe.given.as_ref().map(|given| &given.values);
        self.object(schema, Part { base, config: Some(config), given }, &self.recipe.seed)
    }

    fn object(&self, schema: &Block, part: Part<'_>, seed: &str) -> Result<Value, Diagnostic> {
        let Some(fields) = part.base.as_fields() else { return Ok(part.base.clone()) };
        let names = part.given.and_then(Value::as_fields).into_iter().flat_map(|it| it.keys());
        for name in names.filter(|name| fields.get(name).is_none()) {
            self.warn(
                format!("The schema has no attribute or block {name:?}"),
                did_you_mean(name, fields.keys()),
            );
        }
        let mut members = Vec::new();
        for (name, base) in fields {
            let inner = Part {
                base,
                config: part.config.and_then(|config| config.get(name)),
                given: part.given.and_then(|given| given.get(name)),
            };
            let seed = format!("{seed}.{name}");
            let member = match (schema.attributes.get(name), schema.block_types.get(name)) {
                (Some(attribute), _) => self.attribute(name, attribute, inner, &seed)?,
                (None, Some(nested)) => self.nested(name, (&nested.block, nested.nesting), inner, &seed)?,
                (None, None) => base.clone(),
            };
            members.push((name.clone(), member));
        }
        Ok(Value::object(members))
    }

    fn attribute(
        &self,
        name: &str,
        attribute: &Attribute,
        part: Part<'_>,
        seed: &str,
    ) -> Result<Value, Diagnostic> {
        if attribute.computed && self.is_open(part) {
            return self.computed(name, attribute, part.given, seed);
        }
        let written = part.config.unwrap_or(part.base);
        if let Some(nested) = attribute.nested.as_ref().filter(|_| !written.is_null()) {
            return self.nested(name, (&nested.block, nested.nesting), part, seed);
        }
        // The defaults of a type are meant to give way where one of its resources says otherwise.
        let may_differ =
            attribute.computed && (written.is_null() || part.config.is_none() || !self.recipe.is_override);
        let differs = |given: &Value| {
            written.is_wholly_known()
                && !convert(&given.unmark_deep().0, &attribute.ty).is_ok_and(|it| it == *written)
        };
        if !may_differ && part.given.is_some_and(differs) {
            self.warn(format!("The configuration decides {name:?}"), None);
        }
        Ok(part.base.clone())
    }

    fn is_open(&self, part: Part<'_>) -> bool {
        // OpenTofu gives a stored object the values of the latest run. `override_during` shows a test for Terraform.
        let follows_given = || self.recipe.given.as_ref().is_some_and(|given| given.during.is_none());
        match self.step {
            Step::Apply => !part.base.is_known(),
            Step::Update
                if part.given.is_some() && part.config.is_some_and(Value::is_null) && follows_given() =>
            {
                true
            }
            Step::Create | Step::Update => part.base.is_null(),
        }
    }

    fn computed(
        &self,
        name: &str,
        attribute: &Attribute,
        given: Option<&Value>,
        seed: &str,
    ) -> Result<Value, Diagnostic> {
        let ty = &attribute.ty;
        let foresight = if self.step == Step::Create { self.recipe.foresight } else { Foresight::All };
        // One object stands for each element of a nested list, and without a configuration there is none.
        let is_repeated =
            attribute.nested.as_ref().is_some_and(|it| matches!(it.nesting, Nesting::List | Nesting::Set));
        let given = given.filter(|given| !(is_repeated && given.as_fields().is_some()));
        match (given, foresight) {
            (_, Foresight::Nothing) | (None, Foresight::Given) => Ok(Value::unknown(ty.clone())),
            (None, Foresight::All) => Ok(made_up(ty, seed)),
            (Some(given), _) => convert(&filled(given, ty, seed), ty).or_else(|error| {
                if foresight == Foresight::Given {
                    self.warn(format!("What is given for {name:?} does not have its type"), None);
                    return Ok(Value::unknown(ty.clone()));
                }
                // The reason may quote a key.
                let reason = if given.deep_marks().is_empty() { format!(": {error}") } else { String::new() };
                let detail = format!("The value does not have the attribute's type{reason}.");
                Err(Diagnostic::error(format!("Invalid mock/override field `{name}`"), detail))
            }),
        }
    }

    /// One given object applies to all the blocks or nested objects that are written. A list gives one to each.
    fn nested(
        &self,
        name: &str,
        (schema, nesting): (&Block, Nesting),
        part: Part<'_>,
        seed: &str,
    ) -> Result<Value, Diagnostic> {
        let listed = part.given.and_then(Value::as_seq);
        if part.given.is_some_and(|given| listed.is_none() && given.as_fields().is_none() && !given.is_null())
        {
            self.warn(format!("What is given for {name:?} is no object"), None);
        }
        // What is unknown can move a set's elements between plan and apply, so they are all treated alike.
        let place = |position: usize| if nesting == Nesting::Set { 0 } else { position };
        let given_at = |position| listed.map_or(part.given, |all| all.get(place(position)));
        if nesting.is_single() {
            return self.object(schema, Part { given: given_at(0), ..part }, seed);
        }
        let configs = part.config.filter(|_| nesting != Nesting::Set).map_or(&[][..], Value::children);
        let elements = part.base.children().iter().enumerate().map(|(position, base)| {
            let inner = Part { base, config: configs.get(position), given: given_at(position) };
            self.object(schema, inner, &format!("{seed}[{}]", place(position)))
        });
        Ok(part.base.with_children(elements.collect::<Result<_, _>>()?))
    }

    /// Terraform passes over such a value in silence, and published tests have many.
    fn warn(&self, reason: String, hint: Option<String>) {
        let Some(given) = &self.recipe.given else { return };
        let summary =
            if self.recipe.is_override { "Override has no effect" } else { "Default has no effect" };
        let warning = Diagnostic::warning(summary, format!("{reason}, so the value is not used."));
        self.recipe.remarks.add(warning.at(given.span).maybe_hint(hint));
    }
}

/// `given` with the attributes that its objects leave out.
fn filled(given: &Value, ty: &Type, seed: &str) -> Value {
    let whole = match (ty, given.as_fields(), given.as_seq()) {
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
    };
    whole.with_marks(given.marks())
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

/// Eight letters that look random. Terraform's strings are as long, and names with a limit rely on that.
fn word(seed: &str) -> String {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    (0..8).map(|position| char::from(b'a' + (hasher.finish() / 26u64.pow(position) % 26) as u8)).collect()
}

#[cfg(test)]
mod tests {
    use terrane_diag::Span;
    use terrane_value::schema::NestedType;

    use super::*;
    use crate::mock::Given;

    fn schema() -> Block {
        Block::new([
            ("id", Attribute::computed(Type::String)),
            ("name", Attribute::optional(Type::String)),
            ("size", Attribute::computed(Type::Number)),
        ])
    }

    fn recipe(name: &str, value: Value) -> Recipe {
        let given = Given { values: Value::object([(name, value)]), during: None, span: Span::default() };
        Recipe { given: Some(given), ..Recipe::default() }
    }

    fn create(recipe: &Recipe, schema: &Block, config: &Value) -> Value {
        Completion { recipe, step: Step::Create }.resource(schema, config, config).unwrap()
    }

    #[test]
    fn given_values_are_converted_and_the_rest_is_made_up_the_same_way_each_time() {
        let make = || create(&recipe("size", Value::string("3")), &schema(), &schema().empty_value());
        assert_eq!(make().get("size").and_then(Value::as_i64), Some(3));
        assert_eq!(make().get("id").and_then(Value::as_str).map(str::len), Some(8));
        assert!(make().get("name").is_some_and(Value::is_null));
        assert_eq!(make(), make());
    }

    #[test]
    fn only_computed_attributes_take_values() {
        let recipe = recipe("name", Value::string("x"));
        assert!(create(&recipe, &schema(), &schema().empty_value()).get("name").is_some_and(Value::is_null));
        assert_eq!(recipe.remarks.take()[0].summary, "Default has no effect");
    }

    #[test]
    fn one_object_completes_each_element_of_a_nested_attribute() {
        let element = schema().implied_type().clone();
        let nested = Some(NestedType { nesting: Nesting::List, block: schema() });
        let outer =
            Block::new([("disks", Attribute { nested, ..Attribute::optional(Type::list(element.clone())) })]);
        let config = Value::object([("disks", Value::list(element, vec![schema().empty_value(); 2]))]);
        let made = create(&recipe("disks", Value::object([("size", Value::int(7))])), &outer, &config);
        let [first, second] = made.get("disks").unwrap().children() else { panic!("{made:?}") };
        assert_eq!([first.get("size"), second.get("size")], [Some(&Value::int(7)); 2]);
        assert_ne!(first.get("id"), second.get("id"));
    }
}
