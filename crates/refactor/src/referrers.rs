//! Telling twins apart by what refers to them.
//!
//! The twins are put at their possible addresses in any order, and the configuration is evaluated. Where a
//! stored object mentions the id of one twin, its configuration now mentions the id of whichever twin stands
//! at the address that it refers to. That address is where the first twin belongs.

use aho_corasick::{AhoCorasick, MatchKind};
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_engine::Survey;
use terrane_value::{Path, Value};

use crate::Location;
use crate::comparison::Comparer;
use crate::groups::grouped;
use crate::ids::{ObjectId, Term};
use crate::index::Index;
use crate::inventory::{DeclaredInstance, Inventory, Placement, declared, declared_at, find};
use crate::leaves::for_each_leaf;
use crate::search::indexes;

/// Anything shorter counts only as a whole word.
const LONG_TOKEN: usize = 8;

/// The values by which single objects can be recognised inside other values.
pub(crate) struct Tokens {
    searcher: AhoCorasick,
    /// For each token: whose it is, and the path at which it has it.
    owners: Vec<(ObjectId, String)>,
}

/// A value with the tokens cut out, so that those of twins look alike.
#[derive(Default)]
struct Template {
    /// Path, text with holes, and whose tokens were in the holes.
    leaves: Vec<(String, String, Vec<ObjectId>)>,
}

impl Tokens {
    /// What an object's configuration gave it does not single it out; what its provider made up does.
    pub fn new(inventory: &Inventory<'_, '_>, objects: impl Iterator<Item = ObjectId>) -> Option<Tokens> {
        let mut found = Vec::<(String, ObjectId, String, bool)>::new();
        let wanted: FxHashSet<ObjectId> = objects.collect();
        let type_of = |object: &ObjectId| &inventory.objects[*object].home.address.resource.type_name;
        let types: FxHashSet<_> = wanted.iter().map(type_of).collect();
        // Nor does what others of its type have too, such as the account.
        for object in inventory.ids().filter(|it| types.contains(type_of(it))) {
            let surveyed = inventory.objects[object].surveyed;
            let schema = inventory.surveyors[inventory.objects[object].home.root].schema(&surveyed.change);
            let (mut computed, mut given) = (Vec::new(), FxHashSet::default());
            for_each_leaf(&surveyed.change.before, &mut |leaf| {
                let attribute =
                    leaf.path.split('.').next().and_then(|name| schema.as_ref()?.block.attributes.get(name));
                match leaf.text.filter(|&text| !leaf.is_flag && text != "0").map(str::to_owned) {
                    Some(text) if attribute.is_some_and(|it| it.computed) => {
                        computed.push((text, object, leaf.path.to_owned(), leaf.path == "id"));
                    }
                    text => given.extend(text),
                }
            });
            found.extend(computed.into_iter().filter(|(text, .., is_id)| *is_id || !given.contains(text)));
        }
        // An id that others merely repeat still belongs to the object that has it as its own.
        let owned = grouped(found, |it| it.0.clone()).into_iter().filter_map(|mut holders| {
            if holders.iter().any(|it| it.3) {
                holders.retain(|it| it.3);
            }
            let owner = holders[0].1;
            (wanted.contains(&owner) && holders.iter().all(|it| it.1 == owner))
                .then(|| holders.swap_remove(0))
        });
        let (texts, owners): (Vec<_>, Vec<_>) =
            owned.map(|(text, object, path, _)| (text, (object, path))).unzip();
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts).ok()?;
        Some(Tokens { searcher, owners })
    }

    /// The objects that a value mentions.
    pub fn mentioned(&self, value: &Value) -> FxHashSet<ObjectId> {
        self.template(value).mentions().collect()
    }

    fn template(&self, value: &Value) -> Template {
        let mut template = Template::default();
        for_each_leaf(value, &mut |leaf| {
            let Some(text) = leaf.text else { return };
            let is_word_part = |at: Option<usize>| {
                at.and_then(|at| text.as_bytes().get(at)).is_some_and(u8::is_ascii_alphanumeric)
            };
            let (mut holed, mut mentions, mut copied) = (String::new(), Vec::new(), 0);
            for found in self.searcher.find_iter(text) {
                if found.len() >= LONG_TOKEN
                    || !(is_word_part(found.start().checked_sub(1)) || is_word_part(Some(found.end())))
                {
                    let (owner, path) = &self.owners[found.pattern().as_usize()];
                    holed.extend([&text[copied..found.start()], "\0", path, "\0"]);
                    mentions.push(*owner);
                    copied = found.end();
                }
            }
            holed.push_str(&text[copied..]);
            template.leaves.push((leaf.path.to_owned(), holed, mentions));
        });
        template
    }
}

impl Template {
    fn mentions(&self) -> impl Iterator<Item = ObjectId> {
        self.leaves.iter().flat_map(|(_, _, mentions)| mentions).copied()
    }

    /// The mentions by place. Elements of a set that look alike have no place of their own.
    fn places(&self) -> FxHashMap<(&str, &str), &[ObjectId]> {
        let mentioning = self.leaves.iter().filter(|(_, _, mentions)| !mentions.is_empty());
        let single =
            grouped(mentioning, |(path, text, _)| (path, text)).into_iter().filter(|group| group.len() == 1);
        single.map(|group| ((group[0].0.as_str(), group[0].1.as_str()), &group[0].2[..])).collect()
    }
}

/// How sure it is that a referrer is the same object before and after. From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Witness {
    /// It is known only by what it refers to. A stranger can come with just such a referrer of its own.
    Circular,
    /// It stays, is matched already, or keeps its real name.
    Independent,
}

/// What the referrers say for one object at one address.
#[derive(Clone, Copy)]
pub(crate) struct Testimony {
    /// The best of them.
    pub witness: Witness,
    /// Whether one of them moves between the same indexes itself.
    pub is_parallel: bool,
}

/// Each claim that an object belongs at an address. They may contradict each other.
pub(crate) type Votes = FxHashMap<(ObjectId, Location), Testimony>;

/// The claims that no other contradicts.
pub(crate) type Pins = FxHashMap<ObjectId, (Location, Witness)>;

/// One trial: `trial` put objects somewhere on top of `settled`, and `surveys` is what came of it.
pub(crate) struct Trial<'t, 'b, 'a> {
    pub inventory: &'t Inventory<'b, 'a>,
    pub comparer: &'t Comparer<'t, 'b, 'a>,
    pub settled: &'t Placement,
    /// The surveys of `settled` alone, unless the contenders have a place there too.
    pub baseline: Option<&'t [Survey]>,
    /// The objects that fit their own address there, or may once more is known.
    pub staying: &'t FxHashSet<ObjectId>,
    pub trial: &'t Placement,
    pub surveys: &'t [Survey],
    pub tokens: &'t Tokens,
}

impl Trial<'_, '_, '_> {
    pub fn add_votes(&self, votes: &mut Votes) {
        let (mut pending, mut heard) = (self.known_referrers(), FxHashSet::default());
        while let Some((referrer, location, witness)) = pending.pop() {
            let Some(config) = self.config_at(&location) else { continue };
            let (stored, declared) = (self.stored_template(referrer), self.tokens.template(config));
            let mut wanted = declared.places();
            // What is there without the trial is a coincidence, and says nothing about where a twin stands.
            let before = self.baseline.and_then(|it| declared_at(it, &location)?.surveyed.config.as_ref());
            let before = before.map(|config| self.tokens.template(config)).unwrap_or_default();
            for (place, _) in before.places() {
                wanted.remove(&place);
            }
            for (place, mentioned) in stored.places() {
                for (&object, stand_in) in
                    mentioned.iter().zip(wanted.get(&place).copied().unwrap_or_default())
                {
                    let Some(to) = self.trial.get(stand_in) else { continue };
                    let home = |object: ObjectId| &self.inventory.objects[object].home.address;
                    let is_parallel = indexes(home(referrer)).eq(indexes(home(object)))
                        && indexes(&location.address).eq(indexes(&to.address));
                    let all = votes.entry((object, to.clone())).or_insert(Testimony { witness, is_parallel });
                    *all = Testimony {
                        witness: all.witness.max(witness),
                        is_parallel: all.is_parallel || is_parallel,
                    };
                    // A twin that is placed in this way is itself a referrer to the twins before it.
                    if heard.insert((object, to, witness)) {
                        pending.push((object, to.clone(), witness));
                    }
                }
            }
        }
    }

    /// How far a referrer that has another address is the same object, whatever it refers to.
    fn credibility(&self, referrer: ObjectId, at: &Location) -> Witness {
        let instance = self.baseline.and_then(|it| declared_at(it, at));
        let keeps_name = instance.is_some_and(|it| self.comparer.naming(referrer, it).is_same());
        if keeps_name { Witness::Independent } else { Witness::Circular }
    }

    fn config_at(&self, location: &Location) -> Option<&Value> {
        find(&self.surveys[location.root], &location.address)?.config.as_ref()
    }

    /// What is replaced whatever the twins do may be another object, and is no witness.
    fn may_stand(&self, object: ObjectId, at: &Location) -> bool {
        let Some(surveyed) = find(&self.surveys[at.root], &at.address) else { return false };
        let (Some(config), stored) = (&surveyed.config, &self.inventory.objects[object]) else {
            return false;
        };
        let shape = |value: &Value| -> Vec<_> {
            self.tokens.template(value).leaves.into_iter().map(|(path, text, _)| (path, text)).collect()
        };
        let differs_only_in_tokens = |path: &Path| {
            let before = path.get(&stored.surveyed.change.before);
            path.get(config)
                .is_none_or(|wanted| wanted.is_wholly_known() && Some(shape(wanted)) == before.map(shape))
        };
        if surveyed.change.before == stored.surveyed.change.before {
            return surveyed.change.replace_paths.iter().all(differs_only_in_tokens);
        }
        let verdict = self
            .inventory
            .judge(DeclaredInstance { root: at.root, surveyed }, &self.inventory.remote(object));
        verdict.is_some_and(|it| it.replace_paths.iter().all(differs_only_in_tokens))
    }

    fn stored_template(&self, object: ObjectId) -> Template {
        self.tokens.template(&self.inventory.objects[object].surveyed.change.before)
    }

    /// The objects whose address is known without the twins: they stay, are matched, or are unique once
    /// the tokens are cut out.
    fn known_referrers(&self) -> Vec<(ObjectId, Location, Witness)> {
        let mut known: Vec<_> =
            self.settled.iter().map(|(&object, to)| (object, to.clone(), Witness::Independent)).collect();
        let mut taken: FxHashSet<&Location> = self.settled.values().collect();
        let mut loose = Vec::new();
        for (id, object) in self.inventory.all().filter(|(id, _)| !self.settled.contains_key(id)) {
            if (self.staying.contains(&id) || object.surveyed.is_spoken_for)
                && !self.trial.contains_key(&id)
                && self.may_stand(id, &object.home)
                && taken.insert(&object.home)
            {
                known.push((id, object.home.clone(), Witness::Independent));
            } else {
                loose.push(id);
            }
        }
        for (object, at) in self.renamed_referrers(&loose, &taken) {
            let witness = self.credibility(object, &at);
            known.push((object, at, witness));
        }
        known
    }

    fn renamed_referrers(
        &self,
        loose: &[ObjectId],
        taken: &FxHashSet<&Location>,
    ) -> Vec<(ObjectId, Location)> {
        let mut index = Index::default();
        let terms_of = |index: &mut Index, type_name: &str, template: Template| -> Vec<Term> {
            let leaves = template.leaves.iter().map(|(path, text, _)| (path.as_str(), text.as_str()));
            leaves.chain([("", type_name)]).map(|(path, text)| index.term(path, text)).collect()
        };
        let mut mentions = Vec::new();
        for (document, &object) in loose.iter().enumerate() {
            let template = self.stored_template(object);
            mentions.push(template.mentions().filter(|&it| it != object).collect::<Vec<_>>());
            let type_name = &self.inventory.objects[object].home.address.resource.type_name;
            terms_of(&mut index, type_name, template).into_iter().for_each(|term| index.add(document, term));
        }
        let wanting = declared(self.surveys).filter_map(|instance| {
            let location = instance.location();
            let template = self
                .tokens
                .template(instance.surveyed.config.as_ref().filter(|_| !taken.contains(&location))?);
            let mentions = Some(template.mentions().collect::<Vec<_>>()).filter(|it| !it.is_empty())?;
            Some((terms_of(&mut index, &location.address.resource.type_name, template), mentions, location))
        });
        // Twins that mention the same objects bear the same witness, so it does not matter which is which.
        let groups = grouped(wanting, |(terms, ..)| terms.clone());
        let unanimous = groups.iter().filter(|group| group.iter().all(|it| it.1 == group[0].1));
        let claims = unanimous.filter_map(|group| {
            let (terms, _, location) = &group[0];
            let mut holders = index.holders_of_all(terms);
            let first = holders.next()?;
            let is_alone = holders.all(|other| mentions[other] == mentions[first]);
            (is_alone && self.may_stand(loose[first], location)).then(|| (loose[first], location.clone()))
        });
        grouped(claims, |(object, _)| *object)
            .into_iter()
            .filter(|claims| claims.len() == 1)
            .flatten()
            .collect()
    }
}

pub(crate) fn uncontested(votes: &Votes) -> Pins {
    let (mut by_object, mut by_location) =
        (FxHashMap::<_, usize>::default(), FxHashMap::<_, usize>::default());
    for (object, location) in votes.keys() {
        *by_object.entry(object).or_default() += 1;
        *by_location.entry(location).or_default() += 1;
    }
    let alone = votes.iter().filter(|((object, to), _)| by_object[object] == 1 && by_location[to] == 1);
    alone.map(|((object, to), testimony)| (*object, (to.clone(), testimony.witness))).collect()
}
