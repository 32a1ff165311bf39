//! The real objects, what providers confirmed about them, and what the state therefore owes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_state::{Attributes, Identity, Json, Object, State, Update};

use crate::tests::at;

/// A `random` object gets a new id each time. A `named` one has its name for an id, so it can be made again
/// byte for byte.
const ADDRESSES: [&str; 6] = ["random.a", "random.b", "random.c", "named.a", "named.b", "named.c"];
const NAMES: u8 = 3;
/// Few, so that an update often puts an earlier value back.
const VALUES: u8 = 3;

pub(super) type Key = (AbsResourceInstance, Option<DeposedKey>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Author {
    Terrane,
    Peer,
}

/// The latest that a provider confirmed about one object.
struct Fact {
    /// `None` once it is destroyed.
    value: Option<u8>,
    key: Key,
    author: Author,
    time: u64,
    /// False once the user has been told, or has thrown the result away with the state that held it.
    is_owed: bool,
    /// Its run has not ended, so it is owed whatever happens to the state.
    is_journalled: bool,
    /// That run made the object, so nothing else knows it.
    is_new: bool,
    /// The process died before it heard the provider's answer.
    is_unheard: bool,
}

#[derive(Debug, Default)]
pub(super) struct Told {
    pub refusal: String,
    pub warnings: String,
}

#[derive(Debug)]
#[expect(dead_code, reason = "the fields are for the report")]
pub(super) enum Breach {
    /// An object exists, and is neither in the state nor in a refusal.
    Lost(String),
    /// Another engine's later result was overwritten.
    Overwritten(String),
    /// An update or a delete is not in the state, and nothing says so.
    Dropped(String),
    Twice(String),
    /// An object was put into an unrelated state.
    Joined(String),
    /// With no other writer there is nothing to refuse.
    RefusedAlone,
    NotRefused,
    /// An object exists, and neither the stored state nor its note tells of it.
    Unnoted(String),
    NoteLeft,
    Unreadable(String),
}

impl Breach {
    pub fn kind(&self) -> &'static str {
        match self {
            Breach::Lost(_) => "lost an object",
            Breach::Overwritten(_) => "overwrote a later result",
            Breach::Dropped(_) => "dropped an update or a delete",
            Breach::Twice(_) => "put an object at two addresses",
            Breach::Joined(_) => "joined an unrelated state",
            Breach::RefusedAlone => "refused without another writer",
            Breach::NotRefused => "wrote in spite of a conflict",
            Breach::Unnoted(_) => "left an object out of the note",
            Breach::NoteLeft => "left a note behind",
            Breach::Unreadable(_) => "left the state unreadable",
        }
    }
}

#[derive(Default)]
pub(super) struct World {
    pub clock: u64,
    /// By id.
    facts: BTreeMap<String, Fact>,
    /// Lineages, each with an id that does not belong in it.
    strangers: BTreeSet<(String, String)>,
    /// The ids whose move or end the user has thrown away with a state, so that they may turn up at an old address.
    strays: BTreeSet<String>,
}

impl World {
    pub fn value(&self, id: &str) -> Option<u8> {
        self.facts.get(id)?.value
    }

    /// An id that a create at `address` can get, if the name that it asks for is free.
    pub fn free_id(&self, rng: &mut Rng, address: &AbsResourceInstance, known: &State) -> Option<String> {
        if &*address.resource.type_name == "random" {
            return Some(format!("i-{}-", self.clock));
        }
        let name = format!("name-{}", rng.u8(..NAMES));
        (self.value(&name).is_none() && find(known, &name).is_empty()).then_some(name)
    }

    /// A provider creates, updates or, with no `value`, destroys an object.
    pub fn confirm(&mut self, author: Author, key: &Key, id: &str, value: Option<u8>) {
        self.clock += 1;
        let is_journalled = author == Author::Terrane;
        let is_new = is_journalled && self.facts.get(id).is_none_or(|it| it.value.is_none() || it.is_new);
        let (key, time) = (key.clone(), self.clock);
        let fact = Fact { value, key, author, time, is_owed: true, is_journalled, is_new, is_unheard: false };
        self.facts.insert(id.to_owned(), fact);
    }

    /// A peer that moves an object has taken it over, as one that updates it has.
    pub fn moved(&mut self, author: Author, id: &str, to: &Key) {
        let Some(fact) = self.facts.get_mut(id) else { return };
        fact.key = to.clone();
        if author == Author::Peer {
            (fact.is_journalled, fact.is_new, fact.time) = (false, false, self.clock + 1);
            self.clock += 1;
        }
    }

    pub fn unheard(&mut self, id: &str) {
        self.facts.get_mut(id).into_iter().for_each(|fact| fact.is_unheard = true);
    }

    /// The results that `stored` holds are now as safe as the state is, and no safer.
    pub fn hand_over(&mut self, stored: &State) {
        for (_, fact) in self.facts.iter_mut().filter(|(id, fact)| fact.is_stored(stored, id)) {
            (fact.is_journalled, fact.is_new) = (false, false);
        }
    }

    /// Another engine has taken the objects in `state` over. Its backup then vouches for them, even if the user puts
    /// back a state from another branch, so that a warning is all that is owed for them.
    pub fn vouch(&mut self, state: &State) {
        self.facts.iter_mut().for_each(|(id, fact)| fact.is_new &= find(state, id).is_empty());
    }

    /// The user puts `state` in place of the stored one. It was stored at `time`.
    pub fn put_back(&mut self, state: &State, time: u64) {
        for (id, fact) in &mut self.facts {
            let is_elsewhere = find(state, id).iter().any(|(key, _)| *key != fact.key);
            let is_kept = fact.time <= time && fact.is_in(state, id);
            fact.is_owed &= if fact.is_journalled { !is_elsewhere } else { is_kept };
            if is_elsewhere || (fact.value.is_none() && !(fact.is_owed && fact.is_in(state, id))) {
                self.strays.insert(id.clone());
            }
        }
    }

    /// No unfinished run's object belongs in a state of this lineage.
    pub fn estrange(&mut self, lineage: &str) {
        let journalled = self.facts.iter().filter(|(id, fact)| fact.is_new && id.starts_with("i-"));
        self.strangers.extend(journalled.map(|(id, _)| (lineage.to_owned(), id.clone())));
    }

    /// The user keeps `state`, and sees to what it lacks, which the last audit found named in the refusal.
    pub fn give_up(&mut self, state: &State) {
        for (id, fact) in &mut self.facts {
            fact.is_owed &= fact.is_in(state, id);
        }
        self.hand_over(state);
    }

    pub fn audit_note(&self, stored: &State, noted: &BTreeSet<AbsResourceInstance>) -> Result<(), Breach> {
        let existing = self.facts.iter().filter(|(_, fact)| fact.value.is_some() && fact.is_owed);
        let mut unknown =
            existing.filter(|(id, fact)| find(stored, id).is_empty() && !noted.contains(&fact.key.0));
        unknown.next().map_or(Ok(()), |(id, _)| Err(Breach::Unnoted(id.clone())))
    }

    pub fn audit(&mut self, state: &State, told: &Told) -> Result<(), Breach> {
        for (id, fact) in self.facts.iter_mut().filter(|(_, fact)| fact.is_owed) {
            let found = find(state, id);
            if !found.is_empty() && self.strangers.contains(&(state.lineage.clone(), id.clone())) {
                return Err(Breach::Joined(id.clone()));
            }
            if std::mem::take(&mut fact.is_unheard) && told.warnings.contains(&fact.key.0.to_string()) {
                fact.is_owed = false;
            }
            let is_stray = self.strays.contains(id) && found.iter().any(|(key, _)| *key != fact.key);
            // An object that is destroyed is named by the address that still has it.
            let is_named = |text: &str| {
                text.contains(&format!("{id:?}"))
                    || (fact.value.is_none()
                        && found.iter().any(|(key, _)| text.contains(&key.0.to_string())))
            };
            if !fact.is_owed || is_stray || fact.is_in(state, id) || is_named(&told.refusal) {
                continue;
            }
            let breach = match fact.author {
                _ if found.len() > 1 => Breach::Twice,
                _ if found.is_empty() && (fact.is_new || !is_named(&told.warnings)) => Breach::Lost,
                Author::Peer => Breach::Overwritten,
                Author::Terrane if !is_named(&told.warnings) => Breach::Dropped,
                Author::Terrane => {
                    fact.is_owed = false;
                    continue;
                }
            };
            return Err(breach(id.clone()));
        }
        Ok(())
    }
}

impl Fact {
    /// Also if a restored state has brought back an old entry with the same name.
    fn is_stored(&self, state: &State, id: &str) -> bool {
        self.is_in(state, id)
            || self.value.is_some_and(|it| find(state, id).contains(&(self.key.clone(), it)))
    }

    fn is_in(&self, state: &State, id: &str) -> bool {
        find(state, id).iter().map(|(_, value)| *value).eq(self.value)
    }
}

pub(super) fn any_address(rng: &mut Rng) -> AbsResourceInstance {
    at(ADDRESSES[rng.usize(..ADDRESSES.len())])
}

pub(super) fn any_value(rng: &mut Rng) -> u8 {
    rng.u8(..VALUES)
}

/// terrane keeps an object's identity, and the peer drops it. The value stands in for the schema's version too, so
/// that reading it back is cheap.
pub(super) fn object(author: Author, id: &str, value: u8) -> Object {
    let name = if id.starts_with("name") { id } else { "" };
    let json = Json::parse(&format!(r#"{{"id":"{id}","name":"{name}","value":{value}}}"#)).unwrap();
    let identity = (author == Author::Terrane).then(|| Identity { schema_version: 0, json: json.clone() });
    Object { identity, ..Object::new(value.into(), Attributes::Json(json)) }
}

pub(super) fn update((addr, deposed): &Key, object: Option<Object>) -> Update {
    thread_local!(static PROVIDER: terrane_addr::ProviderInstance = "provider[\"a.example/b/t\"]".parse().unwrap());
    let provider = PROVIDER.with(Clone::clone);
    Update::Object { addr: addr.clone(), deposed: *deposed, provider, object: object.map(Arc::new) }
}

pub(super) fn id_at(state: &State, (address, deposed): &Key) -> Option<String> {
    state.object(address, *deposed)?.id()
}

pub(super) fn objects(state: &State) -> impl Iterator<Item = (Key, &Object)> {
    state.instances().flat_map(|(address, instance)| {
        instance.objects().map(move |(deposed, object)| ((address.clone(), deposed), &**object))
    })
}

/// Where `state` has the object, and with which value.
pub(super) fn find(state: &State, id: &str) -> Vec<(Key, u8)> {
    let has_id = |object: &Object| match &object.attributes {
        Attributes::Json(json) => json.as_str()[r#"{"id":""#.len()..].starts_with(id),
        Attributes::Flat(_) => false,
    };
    objects(state).filter(|(_, it)| has_id(it)).map(|(key, it)| (key, it.schema_version as u8)).collect()
}

pub(super) fn listing(state: &State) -> String {
    let entry = |((address, deposed), object): (Key, &Object)| {
        let marks =
            [if deposed.is_some() { "~" } else { "" }, if object.is_tainted() { "!" } else { "" }].concat();
        format!(" {address}{marks}={}/{}", object.id().unwrap_or_default(), object.schema_version)
    };
    format!("[{:.4} {}{}]", state.lineage, state.serial, objects(state).map(entry).collect::<String>())
}
