//! From fits to groups that compete with each other. A pair is accepted only if it is alone in its group.

use rustc_hash::FxHashSet;

use crate::fits::{Candidates, Fit, Grade};
use crate::groups::grouped;
use crate::ids::{DestinationClass, ObjectId, SourceClass};
use crate::inventory::DeclaredInstance;

/// Sources and destinations that are connected by firm fits. Each comes with its class.
pub(crate) struct RivalGroup<'s> {
    pub sources: Vec<(ObjectId, SourceClass)>,
    pub destinations: Vec<(DeclaredInstance<'s>, DestinationClass)>,
    /// Pairs of classes.
    pub fitting: FxHashSet<(SourceClass, DestinationClass)>,
    /// That of its worst fit.
    pub grade: Grade,
}

/// Better fits go first, and use up their members whether or not they can be told apart. A side that has more
/// members than the other is not used up, since whichever is left over is a rival in the worse fits.
pub(crate) fn rival_groups<'s>(candidates: &Candidates<'s>) -> Vec<RivalGroup<'s>> {
    let mut fits: Vec<&Fit> = candidates.fits.iter().filter(|it| it.grade.is_firm()).collect();
    fits.sort_by_key(|fit| fit.grade);
    let (mut used, mut kept) = (Classes::default(), Vec::new());
    for equals in fits.chunk_by(|a, b| a.grade == b.grade) {
        kept.extend(undominated(used.free(equals)));
        for fits in connected(candidates, kept.clone()) {
            let RivalGroup { sources, destinations, .. } = rival_group(candidates, &fits);
            if sources.len() <= destinations.len() {
                used.sources.extend(fits.iter().map(|fit| fit.source));
            }
            if destinations.len() <= sources.len() {
                used.destinations.extend(fits.iter().map(|fit| fit.destination));
            }
        }
    }
    connected(candidates, kept).iter().map(|fits| rival_group(candidates, fits)).collect()
}

#[derive(Default)]
struct Classes {
    sources: FxHashSet<SourceClass>,
    destinations: FxHashSet<DestinationClass>,
}

impl Classes {
    /// The fits that need none of these.
    fn free<'f>(&self, fits: &[&'f Fit]) -> Vec<&'f Fit> {
        let is_free =
            |fit: &&Fit| !self.sources.contains(&fit.source) && !self.destinations.contains(&fit.destination);
        fits.iter().copied().filter(is_free).collect()
    }
}

/// Drops a fit if a rival at either end shares all that it shares, and more.
fn undominated(fits: Vec<&Fit>) -> Vec<&Fit> {
    let mut beaten = FxHashSet::default();
    let by_source = grouped(fits.iter().copied(), |fit| fit.source);
    let by_destination = grouped(fits.iter().copied(), |fit| fit.destination);
    // Among exact fits nothing is left to differ in, and more settings in common do not decide who has a name.
    for rivals in by_source.into_iter().chain(by_destination).filter(|it| it[0].grade == Grade::Tolerated) {
        let alike = grouped(rivals, |fit| fit.shared.clone());
        for losers in &alike {
            let shared = &losers[0].shared;
            let beats = |other: &Fit| {
                other.shared.len() > shared.len()
                    && shared.iter().all(|it| other.shared.binary_search(it).is_ok())
            };
            if alike.iter().any(|others| beats(others[0])) {
                beaten.extend(losers.iter().map(|fit| (fit.source, fit.destination)));
            }
        }
    }
    fits.into_iter().filter(|fit| !beaten.contains(&(fit.source, fit.destination))).collect()
}

pub(crate) fn connected<'f>(candidates: &Candidates<'_>, fits: Vec<&'f Fit>) -> Vec<Vec<&'f Fit>> {
    let offset = candidates.sources.len();
    let mut parents: Vec<usize> = (0..offset + candidates.destinations.len()).collect();
    fn leader(parents: &mut [usize], mut member: usize) -> usize {
        while parents[member] != member {
            parents[member] = parents[parents[member]];
            member = parents[member];
        }
        member
    }
    for fit in &fits {
        let (source, destination) =
            (leader(&mut parents, fit.source.0), leader(&mut parents, offset + fit.destination.0));
        parents[destination] = source;
    }
    grouped(fits, |fit| leader(&mut parents, fit.source.0))
}

fn rival_group<'s>(candidates: &Candidates<'s>, fits: &[&Fit]) -> RivalGroup<'s> {
    fn members<T: Copy, C: Copy + Ord>(all: &[Vec<T>], classes: impl Iterator<Item = C>) -> Vec<(T, C)>
    where
        [Vec<T>]: std::ops::Index<C, Output = Vec<T>>,
    {
        let classes: std::collections::BTreeSet<C> = classes.collect();
        classes.into_iter().flat_map(|class| all[class].iter().map(move |&member| (member, class))).collect()
    }
    RivalGroup {
        sources: members(&candidates.sources, fits.iter().map(|fit| fit.source)),
        destinations: members(&candidates.destinations, fits.iter().map(|fit| fit.destination)),
        fitting: fits.iter().map(|fit| (fit.source, fit.destination)).collect(),
        grade: fits.iter().map(|fit| fit.grade).fold(Grade::Identical, Grade::max),
    }
}
