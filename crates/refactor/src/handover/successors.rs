//! Objects that a resource of another type can import, although the provider cannot move their state.

use terrane_value::Value;

use super::facts::{Fact, Facts, most};
use super::keys::{Clues, Found, KeyFinder, parts};
use super::outlook::{Holders, Parents};
use super::vetoes::Import;
use super::{Entry, HandoverKind, Outlook};
use crate::groups::grouped;

/// How many sources are tried for one destination.
const MOST_SOURCES: usize = 3;

/// How many of a source's computed values are tried as the id.
const MOST_IDS: usize = 6;

struct Pair<'p> {
    source: &'p Entry<'p>,
    destination: &'p Entry<'p>,
    found: Found,
}

pub(super) fn successors(
    outlook: &Outlook<'_>,
    finder: &mut KeyFinder,
    sources: &[Entry<'_>],
    destinations: &[Entry<'_>],
    parents: &Parents<'_>,
) -> Vec<Import> {
    let holders = Holders::new(sources.iter().map(|it| (it, it.object())));
    let pairs = destinations.iter().filter_map(|destination| {
        likely_sources(outlook, &holders, destination).into_iter().find_map(|source| {
            let is_right = |it: &Found| {
                (is_same(source, destination, it) && was_meant(source, destination, it))
                    || is_piece(source, it)
            };
            let found = finder.find(outlook, destination, &clues(source, destination, parents), &is_right)?;
            Some(Pair { source, destination, found })
        })
    });
    let whole =
        grouped(pairs, |pair| pair.source.address()).into_iter().filter(|pairs| is_all_taken_over(pairs));
    let import =
        |it: Pair<'_>| Import::new(outlook, HandoverKind::Successor, it.source, it.destination, it.found);
    whole.flatten().map(import).collect()
}

/// Those that have most of the destination's configured values, best first.
fn likely_sources<'s>(
    outlook: &Outlook<'_>,
    holders: &Holders<&'s Entry<'s>>,
    destination: &Entry<'_>,
) -> Vec<&'s Entry<'s>> {
    let wanted = destination.settings_of(destination.config());
    let score = |source: &'s Entry<'s>| {
        let held = source.settings_of(source.object());
        let count = wanted.telling().filter(|fact| held.has_text(&fact.text)).count();
        let is_possible =
            source.type_name() != destination.type_name() && outlook.share_provider(source, destination);
        (is_possible && 2 * count > wanted.telling().count()).then_some((count, source))
    };
    let mut scored: Vec<_> = holders.shortlist(destination.config()).into_iter().filter_map(score).collect();
    scored.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
    scored.into_iter().take(MOST_SOURCES).map(|(_, source)| source).collect()
}

fn clues<'c>(source: &Entry<'c>, destination: &Entry<'_>, parents: &Parents<'_>) -> Clues<'c> {
    let held = source.settings_of(source.object());
    let mut parts = parts(destination, |fact| !fact.is_telling() || held.has_text(&fact.text));
    parts.sort_by_key(|part| !parents.contains_key(&*part.0[0].text));
    let computed =
        source.object().as_fields().into_iter().flatten().filter(|(name, _)| source.is_computed_only(name));
    let ids = source.object().get("id").into_iter().chain(computed.map(|(_, value)| value));
    let ids = ids.filter(|it| !it.is_marked()).filter_map(Value::as_str).filter(|it| !it.is_empty());
    Clues { parts, ids: ids.take(MOST_IDS).collect(), earlier: source.object() }
}

/// An equal id is not enough: a user and a role can have one name, and all settings of a bucket have the bucket's.
fn is_same(source: &Entry<'_>, destination: &Entry<'_>, found: &Found) -> bool {
    let (old, new) = (source.object(), &found.object.value);
    let is_computed =
        |name: &str| name != "id" && source.is_computed_only(name) && destination.is_computed_only(name);
    let contradicts = old.as_fields().into_iter().flatten().any(|(name, value)| {
        let texts = value.as_str().zip(new.get(name).and_then(Value::as_str));
        is_computed(name) && texts.is_some_and(|(old, new)| !old.is_empty() && !new.is_empty() && old != new)
    });
    let settings = source.settings_of(old);
    let (read, configured) = (Facts::of(new, |_| true), Facts::of(destination.config(), |_| true));
    let lives_on = |fact: &Fact| {
        read.has_text(&fact.text)
            || configured.has_text(&fact.text)
            || destination.type_name().split('_').any(|word| word == fact.text)
    };
    let has_made_up_id = found.id().is_some_and(|id| {
        Facts::of(old, |name| name == "id" || source.is_computed_only(name)).has_text(id)
            && !configured.has_text(id)
            && is_made_up(id, &settings)
    });
    let block = &destination.schema.block;
    let has_same_form = settings.telling().all(|fact| {
        block.attributes.contains_key(&*fact.attribute) || block.block_types.contains_key(&*fact.attribute)
    });
    let has_same_key = match found.parts.is_empty() {
        true => found.id().is_some() && found.id() == old.get("id").and_then(Value::as_str),
        false => found.key_facts().all(|fact| settings.under_its_name(fact) == Some(true)),
    };
    !contradicts && most(settings.telling(), lives_on) && (has_made_up_id || (has_same_form && has_same_key))
}

/// An id imports the source's object into any resource that it can be edited into, such as another rule of its
/// group. So an edit that loses a value needs a name that stays: the object's own, or the one in its address.
fn was_meant(source: &Entry<'_>, destination: &Entry<'_>, found: &Found) -> bool {
    let loses_a_value = found.edits.iter().any(|edit| {
        let attribute = edit.path.first().and_then(|it| it.name()).unwrap_or_default();
        destination.is_setting(attribute) && !Facts::within(attribute, &edit.before).is_blank()
    });
    let (from, to) = (source.address(), destination.address());
    let keeps_address =
        from.resource.name == to.resource.name && from.key == to.key && from.module == to.module;
    let is_in_id =
        |fact: &Fact| found.id().is_some_and(|id| id.split(['/', ':']).any(|part| part == fact.text));
    let configured = destination.settings_of(destination.config());
    let keeps_name = configured.telling().any(|fact| fact.attribute == "name" && is_in_id(fact));
    !loses_a_value || keeps_address || keeps_name || !found.parts.is_empty()
}

/// Whether an id is more than the object's settings put together.
fn is_made_up(id: &str, settings: &Facts) -> bool {
    let mut texts: Vec<&str> = settings.telling().map(|fact| &*fact.text).collect();
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    texts.into_iter().fold(id.to_owned(), |rest, text| rest.replace(text, "")).contains(char::is_alphanumeric)
}

/// Whether it is one of several links that the source stands for, as with `role` and one element of `roles`.
fn is_piece(source: &Entry<'_>, found: &Found) -> bool {
    let settings = source.settings_of(source.object());
    let singular = |name: &str| name.trim_end_matches('s').to_owned();
    let is_held = |fact: &Fact| {
        settings.0.iter().any(|it| it.text == fact.text && singular(&it.name) == singular(&fact.name))
    };
    found.edits.is_empty()
        && found.key_facts().filter(|it| it.is_telling()).count() > 1
        && found.key_facts().all(is_held)
}

/// A source is forgotten as a whole, so a piece that nothing takes over would be left behind.
fn is_all_taken_over(pairs: &[Pair<'_>]) -> bool {
    let source = pairs[0].source;
    if let [only] = pairs
        && is_same(source, only.destination, &only.found)
    {
        return true;
    }
    let read: Vec<Facts> = pairs.iter().map(|pair| Facts::of(&pair.found.object.value, |_| true)).collect();
    let id = source.object().get("id").and_then(Value::as_str);
    let is_taken_over =
        |fact: &Fact| Some(&*fact.text) == id || read.iter().any(|it| it.has_text(&fact.text));
    pairs.iter().all(|pair| is_piece(source, &pair.found))
        && source.settings_of(source.object()).telling().all(is_taken_over)
}
