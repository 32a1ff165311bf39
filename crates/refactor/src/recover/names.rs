//! What in a configuration names its object.

use terrane_value::{Type, Value};

use crate::handover::Entry;
use crate::handover::keys::{Part, parts};

const TAGS: &str = "tags";
const NAME_TAG: &str = "Name";

fn ends_in(attribute: &str, words: &[&str]) -> bool {
    attribute.rsplit('_').next().is_some_and(|last| words.contains(&last))
}

/// Providers say what an id is made of only where they have an identity schema, so this goes by their habits.
pub(super) fn is_name(attribute: &str) -> bool {
    ends_in(attribute, &["name", "bucket", "identifier"])
}

fn is_name_or_reference(attribute: &str) -> bool {
    is_name(attribute) || ends_in(attribute, &["id", "arn"])
}

/// The values that a key could be made of, with the object's own name first.
pub(super) fn key_parts(entry: &Entry<'_>) -> Vec<Part> {
    let mut all = parts(entry, |_| true);
    all.retain(|part| {
        let name = part.attribute();
        let is_word = text(entry, name).is_some_and(|it| !it.contains(char::is_whitespace));
        entry.schema.identity.as_ref().is_some_and(|it| it.block.attributes.contains_key(name))
            || is_name_or_reference(name)
            || (is_word && entry.schema.block.attributes.get(name).is_some_and(|it| it.required))
    });
    all.sort_by_key(|part| (part.attribute() != "name", !is_name(part.attribute())));
    all
}

fn text<'e>(entry: &Entry<'e>, attribute: &str) -> Option<&'e str> {
    entry.config().get(attribute)?.as_str()
}

/// Whether the provider says that something names the object which the configuration does not give, such as a URL.
pub(super) fn has_generated_identity(entry: &Entry<'_>) -> bool {
    let mut attributes = entry.schema.identity.iter().flat_map(|it| &it.block.attributes);
    attributes.any(|(name, it)| it.required && entry.config().get(name).is_none_or(Value::is_null))
}

/// A question to the data source that has the resource's type.
pub(super) struct Lookup {
    pub config: Value,
    /// Any number of objects can have one tag.
    pub is_by_tag: bool,
}

/// `None` unless that data source takes a name, and needs nothing but names and references. One that needs more, such
/// as the input of a function, may do more than look.
pub(super) fn lookup(entry: &Entry<'_>, parts: &[Part]) -> Option<Lookup> {
    let block = &entry.provider.data_sources.get(entry.type_name())?.block;
    let takes = |name: &str| block.attributes.get(name).is_some_and(|it| it.required || it.optional);
    let plain = |value: &&Value| value.is_wholly_known() && !value.is_null() && value.deep_marks().is_empty();
    let given = |name: &str| Some((name.to_owned(), entry.config().get(name).filter(plain)?.clone()));
    let names = parts.iter().map(Part::attribute).filter(|name| is_name_or_reference(name) && takes(name));
    let mut arguments: Vec<_> = names.filter_map(given).collect();
    let is_by_tag = !arguments.iter().any(|(name, _)| is_name(name));
    if is_by_tag {
        let tags = entry.config().get(TAGS).filter(|it| takes(TAGS) && !it.is_marked())?;
        arguments.push((
            TAGS.to_owned(),
            Value::map(Type::String, [(NAME_TAG, tags.get(NAME_TAG).filter(plain)?.clone())]),
        ));
    }
    let scopes = block.attributes.keys().filter(|name| entry.is_scope(name) && takes(name));
    arguments.extend(scopes.filter_map(|name| given(name)));
    let lacks = |name: &str| arguments.iter().all(|(given, _)| given != name);
    if block.attributes.iter().any(|(name, it)| it.required && lacks(name)) {
        return None;
    }
    Some(Lookup { config: block.coerce(&Value::object(arguments)).ok()?, is_by_tag })
}

/// What a data source has read that may be the key for an import.
pub(super) fn described_keys(described: &Value) -> Vec<String> {
    let [id, url, arn] = ["id", "url", "arn"].map(|name| described.get(name).and_then(Value::as_str));
    let public = url.and(arn).and_then(public_url);
    [id, url, arn].into_iter().flatten().map(str::to_owned).chain(public).collect()
}

/// Behind an endpoint of its own, a service gives URLs that the AWS provider refuses to import. It wants the public form.
fn public_url(arn: &str) -> Option<String> {
    let ["arn", "aws", service, region, account, name] = arn.splitn(6, ':').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(format!("https://{service}.{region}.amazonaws.com/{account}/{name}"))
}
