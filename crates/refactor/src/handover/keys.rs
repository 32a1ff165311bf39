//! Finding the key with which a provider imports an object.
//!
//! An identity schema says what names an object, but nothing says how an id is spelled. So ids are put together
//! from the values that the old and the new form share, and the provider is asked about each. Neither an import
//! nor a read changes anything, and most misspellings fail without a request.

use rustc_hash::{FxHashMap, FxHashSet};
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

/// After this many searches in vain, no long id is tried for a type.
const MOST_FAILURES: usize = 2;

/// The values of one configured attribute.
#[derive(Clone, Debug)]
pub(crate) struct Part(pub Vec<Fact>);

impl Part {
    pub fn attribute(&self) -> &str {
        &self.0[0].attribute
    }
}

/// What a key may be made of.
pub(crate) struct Clues<'c> {
    /// The first one leads an id of several parts.
    pub parts: Vec<Part>,
    /// Texts that may be the whole id.
    pub ids: Vec<&'c str>,
    /// The object in its old form, whose secrets no key may hold.
    pub earlier: &'c Value,
}

/// An object that the provider would keep at the destination.
pub(crate) struct Found {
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

    pub fn edits_any(&self, parts: &[Part]) -> bool {
        let mut edited = self.edits.iter().filter_map(|edit| edit.path.first()?.name());
        edited.any(|name| parts.iter().any(|part| part.attribute() == name))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Miss {
    Absent,
    /// The provider read an object, but it is another, or would be replaced.
    Unfit,
}

/// The attributes of `destination` that could be in a key, and whose values all pass. A key is written down, so no
/// secret is in it.
pub(crate) fn parts(destination: &Entry<'_>, is_held: impl Fn(&Fact) -> bool) -> Vec<Part> {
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

impl Format {
    fn all(order: Vec<&str>) -> [Format; SEPARATORS.len()] {
        SEPARATORS
            .map(|separator| Format { attributes: order.iter().map(|&it| it.into()).collect(), separator })
    }

    fn spell(&self, parts: &[Part]) -> Option<(String, Vec<Part>)> {
        let part = |name: &String| parts.iter().find(|part| part.attribute() == name).cloned();
        let used: Vec<Part> = self.attributes.iter().map(part).collect::<Option<_>>()?;
        let texts: Vec<&str> = used.iter().flat_map(|part| &part.0).map(|fact| &*fact.text).collect();
        Some((texts.join(self.separator), used))
    }
}

#[derive(Default)]
struct Experience {
    formats: Vec<Format>,
    failures: usize,
}

/// Remembers how each type's ids are spelled, so that only its first instance costs a search.
#[derive(Default)]
pub(crate) struct KeyFinder(FxHashMap<Name, Experience>);

impl KeyFinder {
    /// Prefers an id to an identity, which only recent engines can import by.
    pub fn find(
        &mut self,
        outlook: &Outlook<'_>,
        destination: &Entry<'_>,
        clues: &Clues<'_>,
        is_right: &dyn Fn(&Found) -> bool,
    ) -> Option<Found> {
        self.search(outlook, destination, clues, is_right).ok()
    }

    /// The same, and tells why there is none.
    pub fn search(
        &mut self,
        outlook: &Outlook<'_>,
        destination: &Entry<'_>,
        clues: &Clues<'_>,
        is_right: &dyn Fn(&Found) -> bool,
    ) -> Result<Found, Miss> {
        let mut probe =
            Probe { outlook, destination, clues, is_right, reads: 0, by_identity: None, miss: Miss::Absent };
        if let Some((identity, parts)) = identity(destination, clues) {
            probe.by_identity = Some(probe.fetch(Importing::Identity(identity), parts).ok_or(probe.miss)?);
        }
        let experience = self.0.entry(destination.type_name().clone()).or_default();
        let long = long_orders(destination, &clues.parts).filter(|_| experience.failures < MOST_FAILURES);
        let is_thorough = long.is_some();
        let orders = short_orders(destination, &clues.parts).into_iter().chain(long.into_iter().flatten());
        let formats = experience.formats.iter().cloned().chain(orders.flat_map(Format::all));
        let Some((found, format)) = probe.by_id(formats) else {
            experience.failures += usize::from(is_thorough);
            return probe.by_identity.ok_or(probe.miss);
        };
        experience.formats.extend(format.filter(|it| !experience.formats.contains(it)));
        Ok(found)
    }
}

/// The search for one instance.
struct Probe<'p> {
    outlook: &'p Outlook<'p>,
    destination: &'p Entry<'p>,
    clues: &'p Clues<'p>,
    is_right: &'p dyn Fn(&Found) -> bool,
    reads: usize,
    /// If there is one, only an id for this very object will do.
    by_identity: Option<Found>,
    miss: Miss,
}

impl Probe<'_> {
    /// Tries the whole ids, and then each format.
    fn by_id(&mut self, formats: impl Iterator<Item = Format>) -> Option<(Found, Option<Format>)> {
        let (clues, own_id) = (self.clues, self.by_identity.as_ref().and_then(Found::id).map(str::to_owned));
        let whole = own_id.into_iter().chain(clues.ids.iter().map(|&id| id.to_owned()));
        let spelled =
            formats.filter_map(|it| it.spell(&clues.parts).map(|(id, parts)| (id, parts, Some(it))));
        let guesses = whole.map(|id| (id, Vec::new(), None)).chain(spelled);
        let (mut tried, mut first) = (FxHashSet::default(), None);
        for (id, parts, format) in guesses.filter(|(id, ..)| tried.insert(id.clone())) {
            if self.reads >= MOST_READS || self.outlook.context.interrupt.is_requested() {
                break;
            }
            let parts = self.by_identity.as_ref().map_or(parts, |named| named.parts.clone());
            match self.fetch(Importing::Id(id), parts) {
                // A longer id may give the provider a value that it cannot read.
                Some(found) if found.edits_any(&clues.parts) => first = first.or(Some((found, format))),
                Some(found) => return Some((found, format)),
                None => {}
            }
        }
        first
    }

    fn fetch(&mut self, key: Importing, parts: Vec<Part>) -> Option<Found> {
        let (surveyor, destination) = (self.outlook.surveyor, self.destination.surveyed);
        let stub = surveyor.import(destination, &key).filter(|_| !self.gives_away_a_secret(&key))?;
        // Some importers only copy the id into an attribute, and leave it to the read to take it apart.
        let is_copy = |it: &Value| matches!(&key, Importing::Id(id) if it.as_str() == Some(id));
        if contradicts(
            &stub
                .value
                .map_children(|it| if is_copy(it) { Value::null(it.ty().clone()) } else { it.clone() }),
            &parts,
        ) {
            return None;
        }
        self.reads += 1;
        let object = surveyor.read(destination, &stub)?;
        self.miss = Miss::Unfit;
        let edits = self.outlook.edits(self.destination, &object)?;
        let found = Found { key, parts, object, edits };
        // The provider may have read a value in another spelling, which its plan then takes for the same.
        let is_another = (contradicts(&found.object.value, &found.parts) && found.edits_any(&found.parts))
            || self.by_identity.as_ref().is_some_and(|it| it.object.identity != found.object.identity);
        (!is_another && (self.is_right)(&found)).then_some(found)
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

fn is_required(destination: &Entry<'_>, name: &str) -> bool {
    destination.schema.block.attributes.get(name).is_some_and(|it| it.required)
}

/// A part that could be a name by itself, and the first part with any other.
fn short_orders<'p>(destination: &Entry<'_>, parts: &'p [Part]) -> Vec<Vec<&'p str>> {
    let Some((first, rest)) = parts.split_first() else { return Vec::new() };
    let (first, rest) = (first.attribute(), rest.iter().map(Part::attribute));
    let alone = rest.clone().filter(|&name| name == "name" || is_required(destination, name));
    let pairs = rest.flat_map(|name| [vec![first, name], vec![name, first]]);
    [first].into_iter().chain(alone).map(|name| vec![name]).chain(pairs).collect()
}

/// The first part, then the required ones in any order, then perhaps another. `None` if the parts are too few to
/// name the object, so that a failure would say nothing of its type.
fn long_orders<'p>(destination: &Entry<'_>, held: &'p [Part]) -> Option<Vec<Vec<&'p str>>> {
    let (first, rest) = held.split_first()?;
    let split = |name: &&str| is_required(destination, name);
    let (required, optional): (Vec<&str>, Vec<&str>) = rest.iter().map(Part::attribute).partition(split);
    let configured = parts(destination, |_| true);
    let mut missing =
        configured.iter().map(Part::attribute).filter(|&name| held.iter().all(|it| it.attribute() != name));
    if missing.any(|name| optional.is_empty() || is_required(destination, name))
        || required.len() > MOST_ORDERED
    {
        return None;
    }
    let endings = optional.into_iter().take(MOST_ENDINGS).map(Some).chain([None]);
    let whole = |ending| {
        permutations(&required)
            .into_iter()
            .map(move |order| [first.attribute()].into_iter().chain(order).chain(ending).collect())
    };
    Some(endings.flat_map(whole).collect())
}

fn permutations<'n>(names: &[&'n str]) -> Vec<Vec<&'n str>> {
    names.iter().fold(vec![Vec::new()], |orders, &name| {
        let inserted = |order: &Vec<&'n str>, at: usize| [&order[..at], &[name], &order[at..]].concat();
        orders.iter().flat_map(|order| (0..=order.len()).map(move |at| inserted(order, at))).collect()
    })
}
