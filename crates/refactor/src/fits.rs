//! Which objects fit which addresses. An index makes the shortlist, and the provider's real plan judges.
//!
//! Identical objects form one class, and so do identical configurations, so twins cost one question.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use terrane_addr::Name;
use terrane_config::IgnoreChanges;
use terrane_engine::{Action, Difference, Verdict, differences, overlap};
use terrane_provider::RemoteObject;
use terrane_value::{Path, Str, Value};

use crate::IgnoreRule;
use crate::groups::grouped;
use crate::ids::ObjectId;
use crate::ignore::comparable;
use crate::index::{Index, Term};
use crate::inventory::{DeclaredInstance, Inventory, Unsettled};
use crate::leaves::{dotted, for_each_leaf};

/// How many different objects a provider is asked about for one configuration.
const SHORTLIST: usize = 24;

/// The sources and destinations of one resource type and provider configuration.
pub(crate) struct Candidates<'s> {
    pub sources: Vec<Vec<ObjectId>>,
    pub destinations: Vec<Vec<DeclaredInstance<'s>>>,
    pub fits: Vec<Fit>,
    pub misses: Vec<Miss>,
}

/// A class of sources that could stand at a class of destinations without being replaced.
pub(crate) struct Fit {
    pub source: usize,
    pub destination: usize,
    pub grade: Grade,
    /// In order.
    pub shared: Vec<Term>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    Identical,
    /// But for what `-ignore` covers.
    Equivalent,
    /// The plan is empty although configured values differ, as with `ignore_changes`.
    Tolerated,
    Edited,
    /// Nothing is configured, so the two share only their type.
    Bare,
    /// An edit leaves too little in common to go by, unless referrers vouch for the pair.
    Weak,
}

pub(crate) struct Miss {
    pub source: usize,
    pub destination: usize,
    pub would_be_replaced: bool,
    pub differences: Vec<Difference>,
}

#[derive(Default)]
struct Members<'s> {
    sources: Vec<ObjectId>,
    destinations: Vec<DeclaredInstance<'s>>,
    staying: Vec<ObjectId>,
}

pub(crate) fn candidates_by_kind<'s>(
    inventory: &Inventory<'_, '_>,
    unsettled: &Unsettled<'s>,
    rules: &[IgnoreRule],
) -> Vec<Candidates<'s>> {
    let mut all = IndexMap::<_, Members<'s>, FxBuildHasher>::default();
    for &source in &unsettled.sources {
        all.entry(inventory.kind(source)).or_default().sources.push(source);
    }
    for &instance in &unsettled.destinations {
        all.get_mut(&instance.kind(inventory))
            .into_iter()
            .for_each(|members| members.destinations.push(instance));
    }
    for &object in &unsettled.staying {
        all.get_mut(&inventory.kind(object)).into_iter().for_each(|members| members.staying.push(object));
    }
    all.values()
        .filter_map(|members| {
            Comparer::new(inventory, members, rules)?.candidates(members, &unsettled.doubtful)
        })
        .collect()
}

struct Comparer<'j, 'b, 'a> {
    inventory: &'j Inventory<'b, 'a>,
    rules: &'j [IgnoreRule],
    type_name: Name,
    /// The attributes and blocks that configuration decides.
    configurable: FxHashSet<Str>,
    /// Its documents are the classes of sources, and after them the objects that stay.
    index: Index,
    sources: Vec<Vec<ObjectId>>,
    /// The classes of sources with no configurable value.
    bare: Vec<usize>,
}

/// The configured values of a class of destinations.
#[derive(Default)]
struct Wanted {
    /// With the top-level attribute of each that is more than a flag.
    terms: BTreeMap<Term, Option<String>>,
    unknown: usize,
}

impl<'j, 'b, 'a> Comparer<'j, 'b, 'a> {
    fn new(inventory: &'j Inventory<'b, 'a>, members: &Members<'_>, rules: &'j [IgnoreRule]) -> Option<Self> {
        let sample = members.destinations.first()?;
        let address = &sample.surveyed.change.address;
        let schema = inventory.surveyors[sample.root].schema(&sample.surveyed.change)?;
        let schema = &schema.block;
        let is_set = |name: &str| {
            members.destinations.iter().any(|it| {
                it.surveyed.config.as_ref().and_then(|it| it.get(name)).is_some_and(|it| !it.is_null())
            })
        };
        let attributes =
            schema.attributes.iter().filter(|(name, it)| !it.computed || (it.optional && is_set(name)));
        let configurable =
            attributes.map(|(name, _)| name).chain(schema.block_types.keys()).cloned().collect();
        let type_name = address.resource.type_name.clone();
        Some(Comparer {
            inventory,
            rules,
            type_name,
            configurable,
            index: Index::default(),
            sources: Vec::new(),
            bare: Vec::new(),
        })
    }

    fn projection(&self, object: ObjectId) -> Value {
        let value = &self.inventory.objects[object].surveyed.change.before;
        let fields =
            value.as_fields().into_iter().flatten().filter(|(name, _)| self.configurable.contains(*name));
        Value::object(fields.map(|(name, value)| (name.clone(), value.unmark_deep().0)))
    }

    fn candidates<'s>(
        mut self,
        members: &Members<'s>,
        doubtful: &FxHashSet<ObjectId>,
    ) -> Option<Candidates<'s>> {
        let projections = members.sources.iter().map(|&it| (it, self.projection(it)));
        let classes = grouped(projections, |(object, value)| (value.clone(), doubtful.contains(object)));
        let staying = members.staying.iter().map(|&object| self.projection(object));
        let documents: Vec<Value> = classes.iter().map(|class| class[0].1.clone()).chain(staying).collect();
        for (document, value) in documents.iter().enumerate() {
            let terms = self.wanted(value).terms;
            terms.keys().for_each(|&term| self.index.add(document, term));
            self.bare.extend((document < classes.len() && self.is_blank(value)).then_some(document));
        }
        self.sources =
            classes.into_iter().map(|class| class.into_iter().map(|(object, _)| object).collect()).collect();
        let destinations = grouped(members.destinations.iter().copied(), |instance| self.class_of(*instance));
        let (mut fits, mut misses, mut shortlists) = (Vec::new(), Vec::new(), FxHashMap::default());
        for (destination, class) in destinations.iter().enumerate() {
            let wanted = self.wanted(class[0].surveyed.config.as_ref()?);
            let held: Vec<Term> =
                wanted.terms.keys().copied().filter(|&it| !self.source_holders(it).is_empty()).collect();
            let is_bare = wanted.unknown == 0 && wanted.terms.values().all(Option::is_none);
            let shortlist = shortlists
                .entry((held, is_bare))
                .or_insert_with_key(|(held, _)| self.shortlist(held, is_bare));
            for &source in shortlist.iter() {
                let is_doubtful = doubtful.contains(&self.sources[source][0]);
                if is_doubtful && !wanted.terms.keys().all(|&term| self.index.holds(source, term)) {
                    continue;
                }
                let assessment = self.assess(source, class[0], &wanted);
                let Some(Assessment { grade, shared, would_be_replaced, differences }) =
                    assessment.filter(|it| !is_doubtful || it.grade == Some(Grade::Identical))
                else {
                    continue;
                };
                fits.extend(grade.map(|grade| Fit { source, destination, grade, shared }));
                if grade.is_none_or(|grade| grade == Grade::Weak) {
                    misses.push(Miss { source, destination, would_be_replaced, differences });
                }
            }
        }
        Some(Candidates { sources: self.sources, destinations, fits, misses })
    }

    /// Equal configurations get equal answers, unless a block ignores changes.
    fn class_of(&self, instance: DeclaredInstance<'_>) -> impl std::hash::Hash + Eq + use<> {
        let address = instance.surveyed.change.address.config();
        let lifecycle =
            self.inventory.roots[instance.root].context.config.resource(&address).map(|it| &it.lifecycle);
        let is_plain = lifecycle
            .is_some_and(|it| matches!(&it.ignore_changes, IgnoreChanges::Paths(paths) if paths.is_empty()));
        (
            instance.surveyed.config.as_ref().map(|config| config.unmark_deep().0),
            (!is_plain).then_some((instance.root, address)),
        )
    }

    fn wanted(&mut self, value: &Value) -> Wanted {
        let mut wanted = Wanted::default();
        for_each_leaf(value, &mut |leaf| {
            let Some(text) =
                comparable(self.rules, &self.type_name, leaf.path, leaf.text.unwrap_or_default())
            else {
                return;
            };
            if leaf.text.is_none() {
                wanted.unknown += 1;
                return;
            }
            let attribute = leaf.path.split('.').next().filter(|_| !leaf.is_flag).map(str::to_owned);
            wanted.terms.insert(self.index.term(leaf.path, &text), attribute);
        });
        wanted
    }

    /// Whether nothing was configured. The old SDK stores an unset number as zero.
    fn is_blank(&self, value: &Value) -> bool {
        let mut is_blank = true;
        for_each_leaf(value, &mut |leaf| {
            let text = comparable(self.rules, &self.type_name, leaf.path, leaf.text.unwrap_or_default());
            is_blank &= leaf.is_flag || text.is_none_or(|text| text == "0");
        });
        is_blank
    }

    fn source_holders(&self, term: Term) -> &[usize] {
        let holders = self.index.holders(term);
        &holders[..holders.partition_point(|&document| document < self.sources.len())]
    }

    /// Those that share the rarest values. Where all values are common, those that share all of them.
    fn shortlist(&self, held: &[Term], is_bare: bool) -> Vec<usize> {
        if is_bare {
            return self.bare.iter().copied().take(SHORTLIST).collect();
        }
        let mut by_rarity: Vec<&[usize]> = held.iter().map(|&term| self.source_holders(term)).collect();
        by_rarity.sort_by_key(|holders| holders.len());
        let of_all = self.index.holders_of_all(held).take_while(|&document| document < self.sources.len());
        let mut chosen: Vec<usize> = of_all.take(SHORTLIST + 1).collect();
        match chosen.len() {
            // Too many are equally good for any to be proved.
            count if count > SHORTLIST => return Vec::new(),
            // A rival must share something that these do not, and there is nothing.
            1.. if by_rarity.first().is_some_and(|rarest| rarest.len() == chosen.len())
                && self.sources.len() > SHORTLIST =>
            {
                return chosen;
            }
            _ => {}
        }
        chosen.extend(
            by_rarity.into_iter().take_while(|holders| holders.len() <= SHORTLIST).take(SHORTLIST).flatten(),
        );
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }

    /// `None` if the provider refuses the question.
    fn assess(&self, source: usize, instance: DeclaredInstance<'_>, wanted: &Wanted) -> Option<Assessment> {
        let object = self.inventory.remote(self.sources[source][0]);
        let verdict = self.inventory.judge(instance, &object)?;
        let mut edits = differences(&object.value, &verdict.planned);
        if verdict.action.is_replace() {
            edits.retain(|edit| verdict.replace_paths.iter().any(|path| overlap(path, &edit.path)));
            return Some(Assessment {
                grade: None,
                shared: Vec::new(),
                would_be_replaced: true,
                differences: edits,
            });
        }
        let is_unchanged = edits.is_empty();
        edits.retain(|edit| {
            edit.path.first().and_then(|it| it.name()).is_some_and(|it| self.configurable.contains(it))
        });
        let shared: Vec<Term> =
            wanted.terms.keys().copied().filter(|&term| self.index.holds(source, term)).collect();
        let is_dropped = |edit: &&Difference| {
            edit.after.is_null() && comparable(self.rules, &self.type_name, &dotted(&edit.path), "").is_some()
        };
        let differing =
            wanted.terms.len() - shared.len() + wanted.unknown + edits.iter().filter(is_dropped).count();
        let telling: Vec<&String> = shared.iter().filter_map(|term| wanted.terms[term].as_ref()).collect();
        let grade = match (differing, is_unchanged) {
            (0, true) if telling.is_empty() => Some(Grade::Bare),
            _ if telling.is_empty() => None,
            (0, true) => Some(Grade::Identical),
            (0, false) => Some(Grade::Equivalent),
            _ if !self.is_distinctive(&shared)
                || (telling.len() < differing && !self.any_forces(instance, &object, &telling)) =>
            {
                Some(Grade::Weak)
            }
            (_, true) => Some(Grade::Tolerated),
            (_, false) => Some(Grade::Edited),
        };
        Some(Assessment { grade, shared, would_be_replaced: false, differences: edits })
    }

    /// What a bystander has too, such as the name of the environment, is no sign of identity.
    fn is_distinctive(&self, shared: &[Term]) -> bool {
        let staying = |term: &Term| &self.index.holders(*term)[self.source_holders(*term).len()..];
        let rarest = shared.iter().map(staying).min_by_key(|holders| holders.len()).unwrap_or_default();
        !rarest.iter().any(|&document| shared.iter().all(|&term| self.index.holds(document, term)))
    }

    /// Whether a shared attribute is part of the object's identity: without it, it would be replaced.
    fn any_forces(
        &self,
        instance: DeclaredInstance<'_>,
        object: &RemoteObject,
        attributes: &[&String],
    ) -> bool {
        let blank = |value: Value, name: &&String| {
            value.update_at(&Path::attr(name.as_str()), |it| Value::null(it.ty().clone()))
        };
        let without =
            RemoteObject { value: attributes.iter().fold(object.value.clone(), blank), ..object.clone() };
        matches!(
            self.inventory.judge(instance, &without),
            Some(Verdict { action: Action::DeleteThenCreate, .. })
        )
    }
}

/// How a class of sources would do at a class of destinations.
struct Assessment {
    /// `None` if it does not fit.
    grade: Option<Grade>,
    shared: Vec<Term>,
    would_be_replaced: bool,
    differences: Vec<Difference>,
}
