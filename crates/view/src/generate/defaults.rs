//! Leaves out the arguments that only repeat a default.
//!
//! Schemas do not give defaults, so the provider is asked what it would plan without each argument. It is not enough
//! that the object stays as it is: a provider keeps any computed argument that is left out, even a network's range.

use terrane_engine::GeneratedResource;
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Path, PathStep, Str, Value};

use super::settle::{is_zero, without};

/// One argument with one value, in all the nested blocks that have it.
#[derive(PartialEq)]
struct Setting {
    names: Vec<Str>,
    value: Value,
}

pub(super) fn leave_out(mut config: Value, resource: &GeneratedResource<'_>) -> Value {
    let GeneratedResource { schema, rejected, foresee, .. } = resource;
    let Some(updated) = foresee(&config, true) else { return config };
    let (created, errors) = (foresee(&config, false), rejected(&config).len());
    for (setting, attribute) in settings(&config, schema) {
        let fewer = without(&config, schema, &|path, _, value| {
            *value == setting.value && names(path).eq(&setting.names)
        });
        // The legacy SDK stores a zero value for whatever was never set.
        let is_unset = is_zero(&setting.value) && !(attribute.computed && setting.value.ty().is_primitive());
        let is_default = || created.is_some() && foresee(&fewer, false) == created;
        let is_harmless =
            || rejected(&fewer).len() <= errors && foresee(&fewer, true).as_ref() == Some(&updated);
        if (is_unset || is_default()) && is_harmless() {
            config = fewer;
        }
    }
    config
}

fn names(path: &Path) -> impl Iterator<Item = &Str> {
    path.iter().filter_map(|step| match step {
        PathStep::Attr(name) => Some(name),
        PathStep::Index(_) => None,
    })
}

/// The optional arguments that have a value and hold no secret, last name first: of `tags` and the `tags_all` that
/// is computed from it, the second goes.
fn settings<'s>(config: &Value, schema: &'s Block) -> Vec<(Setting, &'s Attribute)> {
    let mut found = Vec::new();
    config.walk(&mut |path, value| {
        let attribute = schema.attribute_at(path).filter(|_| matches!(path.last(), Some(PathStep::Attr(_))));
        let Some(attribute) = attribute else { return true };
        let setting = Setting { names: names(path).cloned().collect(), value: value.clone() };
        let has_secret =
            attribute.sensitive || attribute.nested.as_ref().is_some_and(|it| it.block.has_sensitive());
        if attribute.optional && !has_secret && !value.is_null() && found.iter().all(|(it, _)| *it != setting)
        {
            found.push((setting, attribute));
        }
        attribute.nested.is_some() && !attribute.sensitive
    });
    found.reverse();
    found
}
