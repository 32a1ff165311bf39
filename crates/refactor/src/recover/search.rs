//! Looking for one instance's object, and for many at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{Name, ProviderInstance};
use terrane_engine::Importing;
use terrane_value::Value;

use super::Uncertainty;
use super::names::{described_keys, has_generated_identity, is_name, key_parts, lookup};
use crate::handover::keys::{Clues, Found, KeyFinder, Miss, Part};
use crate::handover::{Entry, Outlook};

/// Makes a name that no object has.
const UNUSED: &str = "-terrane-0";

type Search = Result<Found, Uncertainty>;

#[derive(Default)]
pub(super) struct Searcher {
    /// Whether a type's provider finds only what exists.
    is_discerning: Mutex<FxHashMap<Name, bool>>,
}

impl Searcher {
    /// Gives a result for each entry, unless it is interrupted.
    pub fn search_all(&self, outlook: &Outlook<'_>, entries: &[Entry<'_>]) -> Vec<Search> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || {
            let mut finder = KeyFinder::default();
            while !outlook.context.interrupt.is_requested() {
                let position = next.fetch_add(1, Relaxed);
                let Some(entry) = entries.get(position) else { break };
                let result = self.search(&mut finder, outlook, entry);
                results.lock().push((position, result));
            }
        };
        terrane_environment::threads::scope(|scope| {
            for _ in 1..outlook.context.parallelism.min(entries.len()) {
                // Without a further thread, the others do its share.
                drop(scope.spawn(work));
            }
            work();
        });
        let mut results = results.into_inner();
        results.sort_by_key(|(position, _)| *position);
        without_twins(outlook, entries, results.into_iter().map(|(_, result)| result))
    }

    fn search(&self, finder: &mut KeyFinder, outlook: &Outlook<'_>, entry: &Entry<'_>) -> Search {
        if entry.surveyed.change.provider.config.provider.is_builtin() {
            return Err(Uncertainty::Unverifiable);
        }
        let parts = key_parts(entry);
        let lookup = lookup(entry, &parts);
        if parts.is_empty() && lookup.is_none() {
            return Err(Uncertainty::Unnamed);
        }
        let described = lookup.as_ref().and_then(|it| outlook.surveyor.look_up(entry.surveyed, &it.config));
        let keys = described.as_ref().map(described_keys).unwrap_or_default();
        let names: Vec<Part> = parts.iter().filter(|part| is_name(part.attribute())).cloned().collect();
        // A guess that cannot be right can still cost the provider many seconds of retries.
        let is_guessed = lookup.is_none() || !has_generated_identity(entry);
        let clues = Clues {
            parts: if is_guessed { parts } else { Vec::new() },
            ids: keys.iter().map(String::as_str).collect(),
            earlier: &entry.schema.block.mark_sensitive(entry.config()),
        };
        let is_by_tag = lookup.is_some_and(|it| it.is_by_tag);
        let is_right = |found: &Found| match is_by_tag && found.parts.is_empty() {
            true => found.edits.is_empty(),
            false => !found.edits_any(&names) && !found.edits_any(&found.parts),
        };
        let found = finder.search(outlook, entry, &clues, &is_right).map_err(|miss| match miss {
            Miss::Unfit => Uncertainty::Unfit,
            Miss::Absent if names.is_empty() && !is_by_tag => Uncertainty::Unnamed,
            Miss::Absent => Uncertainty::NotFound,
        })?;
        if self.discerns(outlook, entry, &found) { Ok(found) } else { Err(Uncertainty::Unverifiable) }
    }

    /// Some providers import any key without looking. So each part of the first key of a type is misspelt once.
    fn discerns(&self, outlook: &Outlook<'_>, entry: &Entry<'_>, found: &Found) -> bool {
        if found.parts.is_empty() {
            return true;
        }
        let known = self.is_discerning.lock().get(entry.type_name()).copied();
        known.unwrap_or_else(|| {
            let exists = |key: Importing| {
                let stub = outlook.surveyor.import(entry.surveyed, &key);
                stub.and_then(|stub| outlook.surveyor.read(entry.surveyed, &stub)).is_some()
            };
            let is_discerning =
                !found.key_facts().filter_map(|fact| misspelt(&found.key, &fact.text)).any(exists);
            self.is_discerning.lock().insert(entry.type_name().clone(), is_discerning);
            is_discerning
        })
    }
}

fn misspelt(key: &Importing, part: &str) -> Option<Importing> {
    let unused = format!("{part}{UNUSED}");
    let other =
        match key {
            Importing::Id(id) => Importing::Id(id.replace(part, &unused)),
            Importing::Identity(identity) => Importing::Identity(identity.map_children(|it| {
                if it.as_str() == Some(part) { Value::string(&*unused) } else { it.clone() }
            })),
        };
    (other != *key).then_some(other)
}

/// An object belongs at one address. The guard only warns of a second, since a person may mean it.
fn without_twins(
    outlook: &Outlook<'_>,
    entries: &[Entry<'_>],
    results: impl Iterator<Item = Search>,
) -> Vec<Search> {
    let key = |type_name: &Name, provider: &ProviderInstance, object: &Value| {
        let text = |name: &str| Some(object.get(name)?.as_str()?.to_owned());
        // An ARN is the same through every provider configuration, and however the id is spelled.
        Some(match text("arn").zip(text("name")) {
            Some((arn, name)) => (type_name.clone(), None, arn, Some(name)),
            None => (type_name.clone(), Some(provider.clone()), text("id")?, text("region")),
        })
    };
    let changes = outlook.survey.instances.iter().map(|it| &it.change);
    let mut taken: FxHashSet<_> =
        changes.filter_map(|it| key(&it.address.resource.type_name, &it.provider, &it.before)).collect();
    let judge = |(entry, result): (&Entry<'_>, Search)| {
        let found = result?;
        let key = key(entry.type_name(), &entry.surveyed.change.provider, &found.object.value);
        if key.is_none_or(|key| taken.insert(key)) { Ok(found) } else { Err(Uncertainty::Managed) }
    };
    entries.iter().zip(results).map(judge).collect()
}
