//! Which objects fit which addresses. An index makes the shortlist, and the provider's real plan judges.
//!
//! Identical objects form one class, and so do identical configurations, so twins cost one question.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use terrane_addr::Name;
use terrane_config::IgnoreChanges;
use terrane_engine::Difference;
use terrane_value::schema::Schema;
use terrane_value::{Str, Value};

use crate::comparison::{Comparer, Comparison};
use crate::groups::grouped;
use crate::ids::{DestinationClass, ObjectId, SourceClass, Term};
use crate::ignore::comparable;
use crate::index::Index;
use crate::inventory::{DeclaredInstance, Unsettled};
use crate::leaves::for_each_leaf;
use crate::names::Naming;

/// How many different objects a provider is asked about for one configuration.
const SHORTLIST: usize = 24;

/// The sources and destinations of one kind.
pub(crate) struct Candidates<'s> {
    pub sources: Vec<Vec<ObjectId>>,
    pub destinations: Vec<Vec<DeclaredInstance<'s>>>,
    pub fits: Vec<Fit>,
    /// By destination.
    pub misses: Vec<Miss>,
}

/// A class of sources that could stand at a class of destinations without being replaced.
pub(crate) struct Fit {
    pub source: SourceClass,
    pub destination: DestinationClass,
    pub grade: Grade,
    /// In order.
    pub shared: Vec<Term>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grade {
    Identical,
    /// But for what `-ignore` covers, or what configuration does not decide.
    Equivalent,
    /// The plan is empty although configured values differ, as with `ignore_changes`.
    Tolerated,
    /// It needs an edit, and keeps its real name.
    Named,
    /// Nothing is configured, and nothing would change.
    Bare,
    /// It needs an edit, and shares more settings than it differs in.
    Plausible,
    Weak,
}

impl Grade {
    /// Whether a pair without a rival is written. The others need something else to vouch for them.
    pub fn is_firm(self) -> bool {
        self < Grade::Plausible
    }
}

pub(crate) struct Miss {
    pub source: SourceClass,
    pub destination: DestinationClass,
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
    comparer: &Comparer<'_, '_, '_>,
    unsettled: &Unsettled<'s>,
) -> Vec<Candidates<'s>> {
    let inventory = comparer.inventory;
    let mut all = IndexMap::<_, Members<'s>, FxBuildHasher>::default();
    for &source in &unsettled.sources {
        all.entry(inventory.kind(source)).or_default().sources.push(source);
    }
    for &instance in &unsettled.destinations {
        all.get_mut(&instance.kind(inventory)).into_iter().for_each(|it| it.destinations.push(instance));
    }
    for &object in &unsettled.staying {
        all.get_mut(&inventory.kind(object)).into_iter().for_each(|members| members.staying.push(object));
    }
    all.values().filter_map(|it| Some(Grader::new(comparer, it, &unsettled.doubtful)?.candidates())).collect()
}

struct Grader<'g, 'b, 'a, 's> {
    comparer: &'g Comparer<'g, 'b, 'a>,
    doubtful: &'g FxHashSet<ObjectId>,
    type_name: Name,
    schema: Arc<Schema>,
    /// Its documents are the classes of sources, and after them the objects that stay.
    index: Index,
    /// The classes of sources whose attributes are unset.
    bare: Vec<SourceClass>,
    found: Candidates<'s>,
}

/// The configured values of a class of destinations.
#[derive(Default)]
struct Wanted {
    /// With whether each is more than a flag.
    terms: BTreeMap<Term, bool>,
    unknown: usize,
}

impl<'g, 'b, 'a, 's> Grader<'g, 'b, 'a, 's> {
    fn new(
        comparer: &'g Comparer<'g, 'b, 'a>,
        members: &Members<'s>,
        doubtful: &'g FxHashSet<ObjectId>,
    ) -> Option<Self> {
        let sample = members.destinations.first()?;
        let mut grader = Grader {
            comparer,
            doubtful,
            type_name: sample.surveyed.change.address.resource.type_name.clone(),
            schema: comparer.inventory.surveyors[sample.root].schema(&sample.surveyed.change)?,
            index: Index::default(),
            bare: Vec::new(),
            found: Candidates {
                sources: Vec::new(),
                destinations: Vec::new(),
                fits: Vec::new(),
                misses: Vec::new(),
            },
        };
        grader.index_objects(members);
        grader.found.destinations = grouped(members.destinations.iter().copied(), |&instance| {
            (instance.surveyed.config.as_ref().map(|it| it.unmark_deep().0), grader.own_rules(instance))
        });
        Some(grader)
    }

    /// The attributes and blocks in which objects can differ for these destinations.
    fn telling_attributes(&self, destinations: &[DeclaredInstance<'_>]) -> FxHashSet<Str> {
        let is_set = |name: &str| {
            let mut configs = destinations.iter().filter_map(|it| it.surveyed.config.as_ref());
            configs.any(|config| config.get(name).is_some_and(|it| !it.is_null()))
        };
        let block = &self.schema.block;
        let attributes =
            block.attributes.iter().filter(|(name, it)| !it.computed || (it.optional && is_set(name)));
        attributes.map(|(name, _)| name).chain(block.block_types.keys()).cloned().collect()
    }

    fn index_objects(&mut self, members: &Members<'_>) {
        let (inventory, telling) = (self.comparer.inventory, self.telling_attributes(&members.destinations));
        let projection = |object: ObjectId| {
            let fields = inventory.objects[object].surveyed.change.before.as_fields().into_iter().flatten();
            let fields = fields.filter(|(name, _)| telling.contains(*name));
            Value::object(fields.map(|(name, value)| (name.clone(), value.unmark_deep().0)))
        };
        let classes = grouped(members.sources.iter().map(|&it| (it, projection(it))), |(object, value)| {
            (
                value.clone(),
                self.doubtful.contains(object),
                self.given_up_name(*object, members.destinations[0], &telling),
            )
        });
        let staying = members.staying.iter().map(|&object| projection(object));
        let documents: Vec<Value> = classes.iter().map(|class| class[0].1.clone()).chain(staying).collect();
        for (document, value) in documents.iter().enumerate() {
            let terms = self.wanted(value).terms;
            terms.keys().for_each(|&term| self.index.add(document, term));
            self.bare
                .extend((document < classes.len() && self.is_blank(value)).then_some(SourceClass(document)));
        }
        self.found.sources =
            classes.into_iter().map(|class| class.into_iter().map(|it| it.0).collect()).collect();
    }

    /// A name that no destination sets still keeps an object apart from its nameless twins.
    fn given_up_name(
        &self,
        object: ObjectId,
        sample: DeclaredInstance<'_>,
        telling: &FxHashSet<Str>,
    ) -> Option<ObjectId> {
        let is_untold = |name: &str| !telling.contains(name);
        let may_have = self.may_give_up_name(sample);
        (may_have && self.comparer.with_names(object, |it| it.has_chosen_name(is_untold))?).then_some(object)
    }

    /// Whether the provider would keep a text that the configuration leaves out.
    fn may_give_up_name(&self, instance: DeclaredInstance<'_>) -> bool {
        let is_unset = |name: &str| {
            instance.surveyed.config.as_ref().and_then(|it| it.get(name)).is_some_and(Value::is_null)
        };
        let mut attributes = self.schema.block.attributes.iter();
        attributes.any(|(name, it)| it.optional && it.computed && &**name != "id" && is_unset(name))
    }

    fn candidates(mut self) -> Candidates<'s> {
        let (mut shortlists, mut asked) = (FxHashMap::default(), Vec::new());
        for destination in (0..self.found.destinations.len()).map(DestinationClass) {
            let config = self.found.destinations[destination][0].surveyed.config.as_ref();
            // The state never holds a write-only value, so that is neither shared nor different.
            let config = config.map(|it| self.schema.block.without_write_only(it));
            let wanted = config.map(|it| self.wanted(&it)).unwrap_or_default();
            let held: Vec<Term> =
                wanted.terms.keys().copied().filter(|&it| !self.source_holders(it).is_empty()).collect();
            let is_bare = wanted.unknown == 0 && !wanted.terms.values().any(|&is_telling| is_telling);
            let shortlist = shortlists
                .entry((held, is_bare))
                .or_insert_with_key(|(held, _)| self.shortlist(held, is_bare));
            let known = self.found.fits.len();
            shortlist.iter().for_each(|&source| self.assess(source, destination, &wanted));
            if wanted.unknown == 0 && !self.found.fits[known..].iter().any(|it| it.grade.is_firm()) {
                asked.push((destination, wanted, shortlist.clone()));
            }
        }
        self.assess_remainder(&asked);
        self.found
    }

    /// An edit may have left no value in common, and a referrer may still vouch for the pair.
    fn assess_remainder(&mut self, destinations: &[(DestinationClass, Wanted, Vec<SourceClass>)]) {
        if destinations.is_empty() {
            return;
        }
        let firm: FxHashSet<_> =
            self.found.fits.iter().filter(|it| it.grade.is_firm()).map(|it| it.source).collect();
        let remainder: Vec<_> = SourceClass::enumerate(&self.found.sources)
            .filter(|(class, members)| !firm.contains(class) || members.len() > 1)
            .map(|(class, _)| class)
            .collect();
        for (destination, wanted, asked) in destinations.iter().filter(|_| remainder.len() <= SHORTLIST) {
            remainder
                .iter()
                .filter(|it| !asked.contains(it))
                .for_each(|&it| self.assess(it, *destination, wanted));
        }
    }

    /// Equal configurations get equal answers, unless a block ignores changes.
    fn own_rules(&self, instance: DeclaredInstance<'_>) -> Option<impl std::hash::Hash + Eq + use<>> {
        let address = instance.surveyed.change.address.config();
        let block = self.comparer.inventory.roots[instance.root].context.config.resource(&address);
        let is_plain = matches!(block.map(|it| &it.lifecycle.ignore_changes), Some(IgnoreChanges::Paths(it)) if it.is_empty());
        (!is_plain).then_some((instance.root, address))
    }

    fn wanted(&mut self, value: &Value) -> Wanted {
        let mut wanted = Wanted::default();
        for_each_leaf(value, &mut |leaf| {
            let text =
                comparable(self.comparer.rules, &self.type_name, leaf.path, leaf.text.unwrap_or_default());
            match (text, leaf.text) {
                (None, _) => {}
                (Some(_), None) => wanted.unknown += 1,
                (Some(text), Some(_)) => {
                    _ = wanted.terms.insert(self.index.term(leaf.path, &text), !leaf.is_flag)
                }
            }
        });
        wanted
    }

    /// Whether no attribute is set. The old SDK stores an unset number as zero. Blocks do not count, since a
    /// refresh fills them with what other resources have set.
    fn is_blank(&self, value: &Value) -> bool {
        let mut is_blank = true;
        for_each_leaf(value, &mut |leaf| {
            let text =
                comparable(self.comparer.rules, &self.type_name, leaf.path, leaf.text.unwrap_or_default());
            let is_block = || {
                leaf.path.split('.').next().is_some_and(|it| self.schema.block.block_types.contains_key(it))
            };
            is_blank &= leaf.is_flag || text.is_none_or(|text| text == "0") || is_block();
        });
        is_blank
    }

    fn source_holders(&self, term: Term) -> &[usize] {
        let holders = self.index.holders(term);
        &holders[..holders.partition_point(|&document| document < self.found.sources.len())]
    }

    /// Those that share the rarest values. Where all values are common, those that share all of them.
    fn shortlist(&self, held: &[Term], is_bare: bool) -> Vec<SourceClass> {
        let classes = self.found.sources.len();
        if is_bare {
            // Defaults make an object look configured, so the provider is asked about all if they are few.
            let all = (0..classes).map(SourceClass);
            let chosen: Vec<_> = if classes <= SHORTLIST { all.collect() } else { self.bare.clone() };
            return if chosen.len() <= SHORTLIST { chosen } else { Vec::new() };
        }
        let mut by_rarity: Vec<&[usize]> = held.iter().map(|&term| self.source_holders(term)).collect();
        by_rarity.sort_by_key(|holders| holders.len());
        let of_all = self.index.holders_of_all(held).take_while(|&document| document < classes);
        let mut chosen: Vec<usize> = of_all.take(SHORTLIST + 1).collect();
        match chosen.len() {
            // Too many are equally good for any to be proved.
            count if count > SHORTLIST => return Vec::new(),
            // A rival must share something that these do not, and there is nothing.
            1.. if by_rarity.first().is_some_and(|rarest| rarest.len() == chosen.len())
                && classes > SHORTLIST => {}
            _ => chosen.extend(
                by_rarity.into_iter().take_while(|it| it.len() <= SHORTLIST).take(SHORTLIST).flatten(),
            ),
        }
        chosen.sort_unstable();
        chosen.dedup();
        chosen.into_iter().map(SourceClass).collect()
    }

    /// Notes a fit or a miss, unless the provider refuses the question.
    fn assess(&mut self, source: SourceClass, destination: DestinationClass, wanted: &Wanted) {
        let (object, instance) = (self.found.sources[source][0], self.found.destinations[destination][0]);
        let shared: Vec<Term> =
            wanted.terms.keys().copied().filter(|&it| self.index.holds(source.0, it)).collect();
        let is_doubtful = self.doubtful.contains(&object);
        if is_doubtful && (shared.is_empty() || shared.len() < wanted.terms.len()) {
            return;
        }
        let Some(comparison) = self.comparer.compare(object, instance) else { return };
        let grade = (!comparison.would_be_replaced)
            .then(|| self.grade(object, instance, wanted, &shared, &comparison));
        if is_doubtful && grade != Some(Grade::Identical) {
            return;
        }
        if !shared.is_empty() && grade.is_none_or(|grade| grade == Grade::Weak) {
            let Comparison { would_be_replaced, differences, .. } = comparison;
            self.found.misses.push(Miss { source, destination, would_be_replaced, differences });
        }
        self.found.fits.extend(grade.map(|grade| Fit { source, destination, grade, shared }));
    }

    fn grade(
        &self,
        object: ObjectId,
        instance: DeclaredInstance<'_>,
        wanted: &Wanted,
        shared: &[Term],
        comparison: &Comparison,
    ) -> Grade {
        let missing = wanted.terms.len() - shared.len() + wanted.unknown;
        let lost =
            comparison.differences.iter().filter(|it| self.comparer.loses_value(&self.type_name, it)).count();
        let telling = shared.iter().filter(|term| wanted.terms[term]).count();
        let is_exact = missing + lost == 0;
        let naming = match !is_exact || self.may_give_up_name(instance) {
            true => self.comparer.naming(object, instance),
            false => Naming::Silent,
        };
        let is_plausible = || telling > 0 && telling >= missing.max(lost) && self.is_distinctive(shared);
        let is_tolerated = || naming.is_same() || self.own_rules(instance).is_none() || is_plausible();
        match naming {
            Naming::Other { .. } if is_plausible() => Grade::Plausible,
            Naming::Other { .. } => Grade::Weak,
            _ if is_exact && telling == 0 => Grade::Bare,
            _ if is_exact && comparison.is_unchanged => Grade::Identical,
            _ if is_exact => Grade::Equivalent,
            _ if comparison.is_unchanged && is_tolerated() => Grade::Tolerated,
            Naming::Same(_) => Grade::Named,
            Naming::Silent if is_plausible() => Grade::Plausible,
            Naming::Silent => Grade::Weak,
        }
    }

    /// What a bystander has too, such as the name of the environment, does not make a pair likely.
    fn is_distinctive(&self, shared: &[Term]) -> bool {
        let staying = |term: &Term| &self.index.holders(*term)[self.source_holders(*term).len()..];
        let rarest = shared.iter().map(staying).min_by_key(|holders| holders.len()).unwrap_or_default();
        !rarest.iter().any(|&document| shared.iter().all(|&term| self.index.holds(document, term)))
    }
}
