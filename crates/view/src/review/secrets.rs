//! What the forms for review hide beyond the plan's text, since they have more readers.

use terrane_engine::{Copies, ResourceChange, hide_copies};
use terrane_value::schema::Block;
use terrane_value::{Marks, Str, Value};

use crate::schemas::with_secrets_marked;

/// The values before and after, with marks on every secret and on what a provider has copied of one.
pub(super) fn concealed(change: &ResourceChange, schema: &Block) -> [Value; 2] {
    let [before, after] =
        [&change.before, &change.after].map(|it| with_secrets_marked(it, schema, &change.address.resource));
    let [hidden, after] =
        [(&before, &after), (&after, &before)].map(|(it, other)| hide_as_in(it, other, schema));
    if !hidden.deep_marks().is_sensitive() {
        return [hidden, after];
    }
    // A copy that is made anew does not cease to be a secret.
    let after =
        map_members(&after, |name, new| match new.is_known() || before.get(name) == hidden.get(name) {
            true => new.clone(),
            false => new.clone().with_marks(Marks::SENSITIVE),
        });
    [hidden, after]
}

/// Also hides the copies of what is a secret only in `other`, the same object before or after its change.
fn hide_as_in(object: &Value, other: &Value, schema: &Block) -> Value {
    if !(object.deep_marks() | other.deep_marks()).is_sensitive() {
        return object.clone();
    }
    let marked = object.mark_each(&other.paths_with(Marks::SENSITIVE), Marks::SENSITIVE);
    let hidden = hide_short_copies(&hide_copies(&marked, schema, Copies::Parts), schema);
    map_members(object, |name, own| {
        hidden.get(name).filter(|it| marked.get(name) != Some(it)).unwrap_or(own).clone()
    })
}

/// Those that the plan takes for chance.
fn hide_short_copies(object: &Value, schema: &Block) -> Value {
    let is_secret =
        |it: &&Value| it.is_sensitive() && it.is_known() && !it.is_null() && it.as_str() != Some("");
    let secrets: Vec<_> = object.children().iter().filter(is_secret).map(|it| it.unmark_deep().0).collect();
    map_members(object, |name, value| {
        let is_copy = schema.attributes.get(name).is_some_and(|it| it.computed && !it.optional)
            && secrets.contains(value);
        if is_copy { value.clone().with_marks(Marks::SENSITIVE) } else { value.clone() }
    })
}

pub(super) fn map_members(object: &Value, member: impl Fn(&Str, &Value) -> Value) -> Value {
    let Some(fields) = object.as_fields() else { return object.clone() };
    object.with_children(fields.iter().map(|(name, value)| member(name, value)).collect())
}
