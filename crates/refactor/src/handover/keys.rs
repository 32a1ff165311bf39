//! Finding the key with which a provider imports an object.
//!
//! An identity schema says what names an object, but nothing says how an id is spelled. So ids are put together
//! from the values that the old and the new form share, and the provider is asked about each. Neither an import
//! nor a read changes anything, and most misspellings fail without a request.

use rustc_hash::FxHashMap;
use terrane_addr::Name;
use terrane_engine::{Difference, Importing};
use terrane_provider::RemoteObject;
use terrane_value::{Marks, Value};

use super::facts::{Fact, Facts};
use super::{Entry, Outlook};

const SEPARATORS: [&str; 5] = ["_", ":", "/", ",", "|"];

/// How many objects are read for one instance.
const MOST_READS: usize = 16;

/// How many required values besides the first are tried in every order.
const MOST_ORDERED: usize = 4;

/// How many optional values are tried at the end of an id.
const MOST_ENDINGS: usize = 3;

/// After this many searches in vain, a type's ids are taken not to be made of its values.
const MOST_FAILURES: usize = 2;

/// The values of one configured attribute.
#[derive(Clone, Debug)]
pub(super) struct Part(pub Vec<Fact>);

impl Part {
    pub fn attribute(&self) -> &str {
        &self.0[0].attribute
    }
}

/// What a key may be made of.
pub(super) struct Clues<'c> {
    /// The first one leads an id of several parts.
    pub parts: Vec<Part>,
    /// Texts that may be the whole id.
    pub ids: Vec<&'c str>,
    /// The old form. It may have attributes of the identity that no configuration sets.
    pub earlier: &'c Value,
}

/// An object that the provider would keep at the destination.
pub(super) struct Found {
    pub key: Importing,
    /// The configured values in the key.
    pub parts: Vec<Part>,
    pub object: RemoteObject,
    pub edits: Vec<Difference>,
}

impl Found {
    pub fn id(&self) -> Option<&str> {
        self.object.value.get("id")?.as_str().filter(|id| !id.is_empty())
    }

    pub fn key_facts(&self) -> impl Iterator<Item = &Fact> {
        self.parts.iter().flat_map(|part| &part.0)
    }

    fn edits_any(&self, parts: &[Part]) -> bool {
        let mut edited = self.edits.iter().filter_map(|edit| edit.path.first()?.name());
        edited.any(|name| parts.iter().any(|part| part.attribute() == name))
    }
}

/// The attributes of `destination` that could be in a key, and whose values all pass. A key is written down, so no
/// secret is in it.
pub(super) fn parts(destination: &Entry<'_>, is_held: impl Fn(&Fact) -> bool) -> Vec<Part> {
    let is_word = |fact: &Fact| fact.name == fact.attribute && !fact.text.starts_with(['{', '[']);
    let config = destination.schema.block.mark_sensitive(destination.config());
    let fields = config.as_fields().into_iter().flatten();
    let plain = fields.filter(|(name, value)| {
        destination.is_setting(name) && value.deep_marks().is_empty() && value.is_wholly_known()
    });
    let all = plain.map(|(name, value)| Part(Facts::within(name, value).0));
    all.filter(|part| !part.0.is_empty() && part.0.iter().all(|fact| is_word(fact) && is_held(fact)))
        .collect()
}

/// The attributes in an id, and what stands between them.
#[derive(Clone, PartialEq, Eq)]
struct Format {
    attributes: Vec<String>,
    separator: &'static str,
}

#[derive(Default)]
struct Experience {
    formats: Vec<Format>,
    failures: usize,
}

/// Remembers how each type's ids are spelled, so that only its first instance costs a search.
#[derive(Default)]
pub(super) struct KeyFinder(FxHashMap<Name, Experience>);

impl KeyFinder {
    /// Prefers an id to an identity, which only recent engines can import by.
    pub fn find(
        &mut self,
        outlook: &Outlook<'_>,
        destination: &Entry<'_>,
        clues: &Clues<'_>,
        is_right: &dyn Fn(&Found) -> bool,
    ) -> Option<Found> {
        let experience = self.0.entry(destination.type_name().clone()).or_default();
        let mut probe = Probe { outlook, destination, clues, reads: 0 };
        let by_identity = match identity(destination, clues) {
            Some((identity, parts)) => {
                Some(probe.fetch(Importing::Identity(identity), parts).filter(is_right)?)
            }
            None => None,
        };
        let own_id = by_identity.as_ref().and_then(Found::id);
        let whole =
            own_id.into_iter().chain(clues.ids.iter().copied()).map(|id| (id.to_owned(), Vec::new(), None));
        let searched = (experience.failures < MOST_FAILURES).then(|| formats(destination, &clues.parts));
        let formats = experience.formats.iter().cloned().chain(searched.into_iter().flatten());
        let spelled =
            formats.filter_map(|it| spell(&it, &clues.parts).map(|(id, parts)| (id, parts, Some(it))));
        let (mut tried, mut best) = (rustc_hash::FxHashSet::default(), None);
        for (id, parts, format) in whole.chain(spelled).filter(|(id, ..)| tried.insert(id.clone())) {
            if probe.reads >= MOST_READS || outlook.context.interrupt.is_requested() {
                break;
            }
            let parts = by_identity.as_ref().map_or(parts, |named| named.parts.clone());
            let is_same = |found: &Found| {
                by_identity.as_ref().is_none_or(|it| it.object.identity == found.object.identity)
            };
            let Some(found) = probe.fetch(Importing::Id(id), parts).filter(|it| is_same(it) && is_right(it))
            else {
                continue;
            };
            // A longer id can give the provider a value that it cannot read.
            let is_final = !found.edits_any(&clues.parts);
            if is_final || best.is_none() {
                best = Some((found, format));
            }
            if is_final {
                break;
            }
        }
        let Some((found, format)) = best else {
            experience.failures += 1;
            return by_identity;
        };
        experience.formats.extend(format.filter(|it| !experience.formats.contains(it)));
        Some(found)
    }
}

struct Probe<'p> {
    outlook: &'p Outlook<'p>,
    destination: &'p Entry<'p>,
    clues: &'p Clues<'p>,
    reads: usize,
}

impl Probe<'_> {
    fn fetch(&mut self, key: Importing, parts: Vec<Part>) -> Option<Found> {
        let (surveyor, destination) = (self.outlook.surveyor, self.destination.surveyed);
        let stub = surveyor.import(destination, &key).filter(|_| !self.gives_away_a_secret(&key))?;
        if contradicts(&stub.value, &parts) {
            return None;
        }
        self.reads += 1;
        let object = surveyor.read(destination, &stub)?;
        let edits = self.outlook.edits(self.destination, &object)?;
        // The provider may have read a value in another spelling, which its plan then takes for the same.
        let found = Found { key, parts, object, edits };
        (!(contradicts(&found.object.value, &found.parts) && found.edits_any(&found.parts))).then_some(found)
    }

    /// An id that a provider made up can hold a name that the configuration keeps secret.
    fn gives_away_a_secret(&self, key: &Importing) -> bool {
        let shown = match key {
            Importing::Id(id) => Facts::within("id", &Value::string(id.as_str())),
            Importing::Identity(identity) => Facts::within("id", identity),
        };
        [self.destination.config(), self.clues.earlier].into_iter().any(|value| {
            let paths = value.paths_with(Marks::SENSITIVE);
            let secrets = paths.iter().filter_map(|path| path.get(value)?.as_str());
            secrets
                .filter(|it| !it.is_empty())
                .any(|secret| shown.0.iter().any(|it| it.text.contains(secret)))
        })
    }
}

fn contradicts(object: &Value, parts: &[Part]) -> bool {
    parts.iter().any(|part| {
        let read = Facts::of(object, |name| name == part.attribute());
        !read.is_blank() && !part.0.iter().all(|fact| read.has_text(&fact.text))
    })
}

/// `None` unless the type has an identity, and the clues give all of it.
fn identity(destination: &Entry<'_>, clues: &Clues<'_>) -> Option<(Value, Vec<Part>)> {
    let block = &destination.schema.identity.as_ref()?.block;
    let (mut fields, mut parts) = (Vec::new(), Vec::new());
    for (name, attribute) in &block.attributes {
        let configured = destination.config().get(name).filter(|it| !it.is_null());
        let value = match configured {
            Some(value) if destination.is_scope(name) => value,
            Some(value) => {
                parts.push(clues.parts.iter().find(|part| part.attribute() == &**name)?.clone());
                value
            }
            None if attribute.required => return None,
            None => continue,
        };
        fields.push((name.clone(), value.clone()));
    }
    let identity = Value::object(fields);
    let is_usable = identity.is_wholly_known() && identity.deep_marks().is_empty() && !parts.is_empty();
    Some((block.coerce(&identity).ok().filter(|_| is_usable)?, parts))
}

/// One part; the first with any other; the first, then the required ones in any order, then perhaps another.
fn formats(destination: &Entry<'_>, parts: &[Part]) -> Vec<Format> {
    let names: Vec<&str> = parts.iter().map(Part::attribute).collect();
    let Some((&first, rest)) = names.split_first() else { return Vec::new() };
    let is_required =
        |name: &&str| destination.schema.block.attributes.get(*name).is_some_and(|it| it.required);
    let alone = rest.iter().copied().filter(|name| is_required(name) || *name == "name");
    let mut orders: Vec<Vec<&str>> = [first].into_iter().chain(alone).map(|name| vec![name]).collect();
    orders.extend(rest.iter().flat_map(|&name| [vec![first, name], vec![name, first]]));
    let (required, optional): (Vec<&str>, Vec<&str>) = rest.iter().copied().partition(is_required);
    if (1..=MOST_ORDERED).contains(&required.len()) {
        let endings = optional.into_iter().take(MOST_ENDINGS).map(Some).chain([None]);
        for ending in endings {
            let whole = |order: Vec<_>| [first].into_iter().chain(order).chain(ending).collect();
            orders.extend(permutations(&required).into_iter().map(whole));
        }
    }
    let with_separators = |order: Vec<&str>| {
        let attributes: Vec<String> = order.into_iter().map(str::to_owned).collect();
        SEPARATORS.map(|separator| Format { attributes: attributes.clone(), separator })
    };
    orders.into_iter().flat_map(with_separators).collect()
}

fn permutations<'n>(names: &[&'n str]) -> Vec<Vec<&'n str>> {
    names.iter().fold(vec![Vec::new()], |orders, &name| {
        let inserted = |order: &Vec<&'n str>, at: usize| [&order[..at], &[name], &order[at..]].concat();
        orders.iter().flat_map(|order| (0..=order.len()).map(move |at| inserted(order, at))).collect()
    })
}

fn spell(format: &Format, parts: &[Part]) -> Option<(String, Vec<Part>)> {
    let part = |name: &String| parts.iter().find(|part| part.attribute() == name).cloned();
    let used: Vec<Part> = format.attributes.iter().map(part).collect::<Option<_>>()?;
    let texts: Vec<&str> = used.iter().flat_map(|part| &part.0).map(|fact| &*fact.text).collect();
    Some((texts.join(format.separator), used))
}
