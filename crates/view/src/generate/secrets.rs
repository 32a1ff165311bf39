//! Keeping secrets out of generated configuration, without planning to erase them.

use std::collections::BTreeSet;

use terrane_syntax::quote;
use terrane_value::schema::{Attribute, Block, Nesting};
use terrane_value::{Path, PathStep, Str, Value};

use super::settle::without;

/// Gives `config` with nulls for the secrets that the provider can do without, and the entries of
/// `ignore_changes` that keep the object's secrets. Those that are left are written as stand-ins.
pub(super) fn withhold(
    config: &Value,
    schema: &Block,
    rejected: &dyn Fn(&Value) -> Vec<Path>,
) -> (Value, Vec<String>) {
    let mut secrets = Vec::new();
    find(config, schema, &Place::default(), &mut secrets);
    if secrets.is_empty() {
        return (config.clone(), Vec::new());
    }
    let (mut kept, errors) = (config.clone(), rejected(config).len());
    let mut needed = BTreeSet::new();
    for names in secrets.iter().map(|(place, _)| &place.names).collect::<BTreeSet<_>>() {
        let fewer = without(&kept, schema, &|path, _, _| attribute_names(path).eq(names));
        if fewer != kept && rejected(&fewer).len() <= errors {
            kept = fewer;
        } else {
            needed.insert(names);
        }
    }
    // A null leaves a computed attribute as it is.
    let at_risk = secrets.iter().filter(|(place, it)| !it.computed || needed.contains(&place.names));
    let ignored: BTreeSet<String> = at_risk.map(|(place, _)| place.reference.clone()).collect();
    (kept, ignored.into_iter().collect())
}

fn attribute_names(path: &Path) -> impl Iterator<Item = &Str> {
    path.iter().filter_map(|step| match step {
        PathStep::Attr(name) => Some(name),
        PathStep::Index(_) => None,
    })
}

/// Where something is in an object.
#[derive(Clone, Default)]
struct Place {
    /// Without positions and keys.
    names: Vec<Str>,
    /// As `ignore_changes` takes it. It ends at the first set, whose elements cannot be named.
    reference: String,
    is_in_set: bool,
}

impl Place {
    fn member(&self, name: &Str) -> Place {
        let mut place = self.followed_by(&format!("{}{name}", if self.names.is_empty() { "" } else { "." }));
        place.names.push(name.clone());
        place
    }

    fn followed_by(&self, step: &str) -> Place {
        let step = if self.is_in_set { "" } else { step };
        Place { reference: format!("{}{step}", self.reference), ..self.clone() }
    }
}

/// Collects the sensitive arguments that have a value.
fn find<'s>(object: &Value, schema: &'s Block, place: &Place, found: &mut Vec<(Place, &'s Attribute)>) {
    for (name, value) in object.as_fields().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match (schema.attributes.get(name), schema.inner_block(name)) {
            (Some(attribute), _) if attribute.sensitive => found.push((place.member(name), attribute)),
            (_, Some((nesting, inner))) if inner.has_sensitive() => {
                for (place, element) in elements(value, nesting, place.member(name)) {
                    find(element, inner, &place, found);
                }
            }
            _ => {}
        }
    }
}

fn elements(value: &Value, nesting: Nesting, place: Place) -> Vec<(Place, &Value)> {
    let children = value.children().iter();
    match nesting {
        Nesting::Single | Nesting::Group => vec![(place, value)],
        Nesting::Set => children.map(|it| (Place { is_in_set: true, ..place.clone() }, it)).collect(),
        Nesting::List => {
            children.enumerate().map(|(at, it)| (place.followed_by(&format!("[{at}]")), it)).collect()
        }
        Nesting::Map => {
            let entries = value.as_fields().into_iter().flatten();
            entries.map(|(key, it)| (place.followed_by(&format!("[{}]", quote(key))), it)).collect()
        }
    }
}
