//! Secrets that a provider has copied into an attribute which nothing marks, such as `output` or `tags_all`.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use terrane_value::schema::Block;
use terrane_value::{Marks, Value};

/// Anything shorter could be equal by chance.
const SHORTEST: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Copies {
    /// Strings and numbers that equal a secret.
    Whole,
    /// Also those that contain one, as an id or a connection string may.
    Parts,
}

/// Marks what a computed attribute of `object` repeats of its sensitive values.
pub fn hide_copies(object: &Value, schema: &Block, copies: Copies) -> Value {
    let members = object.children().iter();
    let originals: Vec<&Value> = members.filter(|value| value.deep_marks().is_sensitive()).collect();
    let Some(fields) = object.as_fields().filter(|_| !originals.is_empty()) else { return object.clone() };
    let mut secrets = HashSet::new();
    originals.iter().for_each(|original| collect(original, false, &mut secrets));
    let search = || AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&secrets);
    let search = (copies == Copies::Parts).then(search);
    // Secrets too large to search for are taken to be everywhere.
    let is_copy = |text: &str| match &search {
        Some(search) => search.as_ref().map_or(true, |search| search.is_match(text)),
        None => secrets.contains(text),
    };
    let member = |(name, value): (&terrane_value::Str, &Value)| {
        if !schema.attributes.get(name).is_some_and(|it| it.computed) {
            return value.clone();
        }
        // A copy of a whole collection also gives away numbers, keys and short strings.
        let is_copied = |it: &&&Value| !value.children().is_empty() && it.unmark_deep().0 == *value;
        let whole = originals.iter().find(is_copied).map_or(value, |original| original);
        mark(whole, &is_copy)
    };
    object.with_children(fields.iter().map(member).collect())
}

fn text(value: &Value) -> Option<String> {
    let text = value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string));
    text.filter(|text| text.len() >= SHORTEST)
}

fn collect(value: &Value, is_secret: bool, secrets: &mut HashSet<String>) {
    let is_secret = is_secret || value.is_sensitive();
    secrets.extend(is_secret.then(|| text(value)).flatten());
    value.children().iter().for_each(|child| collect(child, is_secret, secrets));
}

fn mark(value: &Value, is_copy: &dyn Fn(&str) -> bool) -> Value {
    match text(value) {
        Some(text) if is_copy(&text) => value.clone().with_marks(Marks::SENSITIVE),
        _ => value.map_children(|child| mark(child, is_copy)),
    }
}
