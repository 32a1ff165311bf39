//! Pairs that fit without evidence of identity. The likeliest are suggested, and the user decides.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;
use terrane_addr::InstanceKey;
use terrane_engine::Difference;
use terrane_value::{Type, Value};

use crate::comparison::Comparer;
use crate::fits::{Candidates, Fit, Grade};
use crate::groups::{grouped, unique_pairs};
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Inventory};
use crate::names::Naming;
use crate::rivals::connected;
use crate::secrets::conceal;
use crate::{Ambiguity, Doubt, Location, Suggestion};

/// Each pass can pair those whose better rival the last one took.
const PASSES: usize = 3;

/// The members of each class that nothing else has a claim on.
pub(crate) struct Unclaimed<'u, 's> {
    inventory: &'u Inventory<'u, 'u>,
    candidates: &'u Candidates<'s>,
    sources: Vec<Vec<ObjectId>>,
    destinations: Vec<Vec<Location>>,
}

impl<'u, 's> Unclaimed<'u, 's> {
    pub fn new(
        inventory: &'u Inventory<'u, 'u>,
        candidates: &'u Candidates<'s>,
        objects: &FxHashSet<ObjectId>,
        locations: &FxHashSet<Location>,
    ) -> Self {
        let sources = candidates
            .sources
            .iter()
            .map(|it| it.iter().copied().filter(|it| objects.contains(it)).collect());
        let destinations = (candidates.destinations.iter()).map(|it| {
            it.iter().map(DeclaredInstance::location).filter(|it| locations.contains(it)).collect()
        });
        Unclaimed { inventory, candidates, sources: sources.collect(), destinations: destinations.collect() }
    }

    /// The pairs to suggest, and the groups in which none is likelier than another.
    pub fn pair(mut self) -> (Vec<(ObjectId, Location)>, Vec<Ambiguity>) {
        let mut pairs = self.by_keys();
        for _ in 0..PASSES {
            self.remove(&pairs);
            pairs.extend(self.by_likeness());
        }
        self.remove(&pairs);
        let plausible = self.open_fits().filter(|it| it.grade == Grade::Plausible).collect();
        let ambiguities = connected(self.candidates, plausible).into_iter().map(|fits| {
            let sources =
                grouped(&fits, |it| it.source).into_iter().flat_map(|it| &self.sources[it[0].source]);
            let destinations = grouped(&fits, |it| it.destination).into_iter();
            Ambiguity {
                from: sources.map(|&it| self.inventory.objects[it].home.clone()).collect(),
                to: destinations.flat_map(|it| self.destinations[it[0].destination].clone()).collect(),
            }
        });
        (pairs, ambiguities.collect())
    }

    fn open_fits(&self) -> impl Iterator<Item = &'u Fit> {
        self.candidates.fits.iter().filter(|it| {
            !it.grade.is_firm()
                && !self.sources[it.source].is_empty()
                && !self.destinations[it.destination].is_empty()
        })
    }

    fn remove(&mut self, pairs: &[(ObjectId, Location)]) {
        let (objects, locations): (FxHashSet<&ObjectId>, FxHashSet<&Location>) =
            pairs.iter().map(|(from, to)| (from, to)).unzip();
        self.sources.iter_mut().for_each(|class| class.retain(|it| !objects.contains(it)));
        self.destinations.iter_mut().for_each(|class| class.retain(|it| !locations.contains(it)));
    }

    fn by_keys(&self) -> Vec<(ObjectId, Location)> {
        let fitting: FxHashSet<_> = self.open_fits().map(|it| (it.source.0, it.destination.0)).collect();
        let key =
            |it: &Location| matches!(it.address.key, InstanceKey::Str(_)).then(|| it.address.key.clone());
        let sources = self.sources.iter().enumerate().flat_map(|(class, members)| {
            members.iter().filter_map(move |&it| Some(((class, it), key(&self.inventory.objects[it].home)?)))
        });
        let destinations = (self.destinations.iter().enumerate())
            .flat_map(|(class, members)| members.iter().filter_map(move |it| Some(((class, it), key(it)?))));
        let pairs = unique_pairs(sources, destinations).into_iter();
        pairs
            .filter(|(from, to)| fitting.contains(&(from.0, to.0)))
            .map(|(from, to)| (from.1, to.1.clone()))
            .collect()
    }

    /// Those that are each other's one best fit.
    fn by_likeness(&self) -> Vec<(ObjectId, Location)> {
        let order = |a: &Fit, b: &Fit| b.grade.cmp(&a.grade).then(a.shared.len().cmp(&b.shared.len()));
        let best = |rivals: Vec<&Fit>| {
            let best = *rivals.iter().max_by(|a, b| order(a, b))?;
            let equals = rivals.iter().filter(|it| order(it, best) == Ordering::Equal).count();
            (equals == 1).then_some((best.source, best.destination))
        };
        let for_sources: FxHashSet<_> =
            grouped(self.open_fits(), |it| it.source).into_iter().filter_map(best).collect();
        let mutual = grouped(self.open_fits(), |it| it.destination).into_iter().filter_map(best);
        let pairs = mutual.filter(|it| for_sources.contains(it)).filter_map(|(source, destination)| {
            match (&self.sources[source][..], &self.destinations[destination][..]) {
                ([object], [to]) => Some((*object, to.clone())),
                _ => None,
            }
        });
        pairs.collect()
    }
}

/// `None` if the object no longer fits.
pub(crate) fn describe(
    comparer: &Comparer<'_, '_, '_>,
    object: ObjectId,
    instance: DeclaredInstance<'_>,
    is_withheld: bool,
) -> Option<Suggestion> {
    let mut differences = comparer.fit(object, instance)?.differences;
    let stored = &comparer.inventory.objects[object];
    let doubt = match comparer.naming(object, instance) {
        Naming::Other { path, .. } => {
            // No plan shows a name that the new block leaves out, or whose changes it ignores.
            if !differences.iter().any(|it| terrane_engine::overlap(&it.path, &path)) {
                let values = [&stored.surveyed.change.before, instance.surveyed.config.as_ref()?];
                let [before, after] =
                    values.map(|it| path.get(it).cloned().unwrap_or(Value::null(Type::Dynamic)));
                differences.insert(0, Difference { path, before, after });
                conceal(&mut differences, comparer.inventory, object, instance);
            }
            Doubt::OtherName
        }
        _ if is_withheld => Doubt::OtherSiblings,
        Naming::Same(_) | Naming::Silent => Doubt::OnlySettings,
    };
    let from = Location { root: stored.home.root, address: stored.written_address().clone() };
    Some(Suggestion { from, to: instance.location(), doubt, differences })
}
