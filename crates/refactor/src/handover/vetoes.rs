//! Imports that must not be written, because another entry of a state stands for the same object.
//!
//! An imported object is not created, so nothing would bring it back after the other entry is destroyed.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, Name};
use terrane_engine::Importing;
use terrane_state::{Attributes, State};
use terrane_value::{Value, json};

use super::facts::{Fact, Facts};
use super::keys::Found;
use super::outlook::Holders;
use super::{Entry, Handover, HandoverKind, Outlook};

/// A handover with an import, and the values that name its object.
pub(super) struct Import {
    pub handover: Handover,
    names: Vec<Fact>,
}

impl Import {
    pub fn new(
        outlook: &Outlook<'_>,
        kind: HandoverKind,
        from: &Entry<'_>,
        to: &Entry<'_>,
        found: Found,
    ) -> Import {
        let mut names: Vec<Fact> = found.key_facts().filter(|fact| fact.is_telling()).cloned().collect();
        if let (true, Importing::Id(id)) = (names.is_empty(), &found.key) {
            names = Facts::within("id", &Value::string(found.id().unwrap_or(id))).0;
        }
        let (from, to) = (outlook.location(from), outlook.location(to));
        Import { handover: Handover { kind, from, to, import: Some(found.key), edits: found.edits }, names }
    }

    fn type_name(&self) -> &Name {
        &self.handover.to.address.resource.type_name
    }

    /// One name alone is usually a parent's, which all of its children hold.
    fn is_held_by(&self, other: &Other) -> bool {
        let facts = Facts::of(&other.object, |_| true);
        let from = &self.handover.from.address;
        if other.address.resource.type_name == *self.type_name() {
            self.names.iter().all(|name| facts.under_its_name(name) == Some(true))
        } else {
            let is_like_source =
                self.handover.releases() && other.address.resource.type_name == from.resource.type_name;
            (is_like_source || self.names.len() > 1)
                && self.names.iter().all(|name| facts.has_text(&name.text))
        }
    }
}

/// An entry that may stand for an imported object.
#[derive(PartialEq)]
struct Other {
    address: AbsResourceInstance,
    object: Value,
}

/// `released` leave the state unharmed. `elsewhere` are the states of the other roots.
pub(super) fn without_vetoed<'a>(
    outlook: &Outlook<'_>,
    mut imports: Vec<Import>,
    released: impl Iterator<Item = &'a AbsResourceInstance>,
    elsewhere: &[&State],
) -> Vec<Handover> {
    let types: FxHashSet<Name> = imports.iter().map(|it| it.type_name().clone()).collect();
    let released: FxHashSet<AbsResourceInstance> = released.cloned().collect();
    let others = if imports.is_empty() { Vec::new() } else { others(outlook, &types, elsewhere) };
    let holders = Holders::new(others.iter().map(|it| (it, &it.object)));
    let mut counts = FxHashMap::<_, usize>::default();
    let key =
        |it: &Import| (it.type_name().clone(), it.names.iter().map(|it| it.text.clone()).collect::<Vec<_>>());
    imports.iter().for_each(|import| *counts.entry(key(import)).or_default() += 1);
    // A source that loses one of its imports is destroyed after all, which may veto more.
    loop {
        let sources = imports.iter().filter(|it| it.handover.releases()).map(|it| &it.handover.from.address);
        let spared: FxHashSet<_> = sources.chain(&released).collect();
        let is_vetoed = |import: &&Import| {
            let rarest = import.names.iter().map(|name| holders.of(&name.text)).min_by_key(|all| all.len());
            let mut rivals =
                rarest.unwrap_or_default().iter().filter(|other| !spared.contains(&other.address));
            counts[&key(import)] > 1 || rivals.any(|other| import.is_held_by(other))
        };
        let lost = |it: &Import| {
            if it.handover.releases() { it.handover.from.clone() } else { it.handover.to.clone() }
        };
        let vetoed: FxHashSet<_> = imports.iter().filter(is_vetoed).map(lost).collect();
        if vetoed.is_empty() {
            return imports.into_iter().map(|it| it.handover).collect();
        }
        imports.retain(|import| !vetoed.contains(&lost(import)));
    }
}

/// The objects of the imported types, and all that are to be destroyed.
fn others(outlook: &Outlook<'_>, types: &FxHashSet<Name>, elsewhere: &[&State]) -> Vec<Other> {
    let changes = outlook.survey.instances.iter().map(|it| &it.change);
    let own = changes.filter(|it| it.action.destroys() || types.contains(&it.address.resource.type_name));
    let own = own.map(|it| Other { address: it.address.clone(), object: it.before.clone() });
    let stored = elsewhere.iter().flat_map(|state| state.instances());
    let foreign = stored
        .filter(|(address, _)| address.resource.is_managed() && types.contains(&address.resource.type_name));
    let foreign = foreign.filter_map(|(address, instance)| match &instance.current.as_ref()?.attributes {
        Attributes::Json(text) => Some(Other { address, object: json::decode_implied(text.as_str()).ok()? }),
        Attributes::Flat(_) => None,
    });
    own.chain(foreign).collect()
}
