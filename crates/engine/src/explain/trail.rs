//! What the search has found so far.

use std::collections::BTreeSet;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, Reference, Referenceable};
use terrane_diag::Span;
use terrane_syntax::Expr;
use terrane_value::Path;

use super::expressions::Turns;
use super::parts::Part;
use super::scene::Scene;
use crate::graph::NodeId;
use crate::walk::FrameId;
use crate::{Action, Cause, CauseKind, Location, RootId, TracedAttribute};

/// The search recurses, so the hops of one chain are limited.
const LONGEST_CHAIN: usize = 1000;
/// Of the objects that change one value for certain, this many are followed.
const MOST_OBJECTS: usize = 20;
/// How many ends, and how many replaced objects, a hop remembers.
const MOST_KEPT: usize = 8;

index_vec::define_index_type! {
    pub(super) struct HopId = u32;
}

pub(super) struct Tracer<'t, 'a> {
    pub scenes: &'t [Scene<'a>],
    pub hops: IndexVec<HopId, Hop>,
    pub turns: Turns,
    answers: FxHashMap<(RootId, Query), Found>,
    depth: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Query {
    Object(AbsResourceInstance),
    Arguments(AbsResourceInstance),
    Attribute(AbsResourceInstance, Path),
    Node(NodeId, FrameId, Part),
}

/// Whom a hop is about.
#[derive(Clone)]
pub(super) struct Station {
    pub root: RootId,
    pub address: String,
    pub object: Option<(AbsResourceInstance, Action)>,
    pub span: Span,
}

pub(super) struct Hop {
    pub station: Station,
    pub attribute: Option<TracedAttribute>,
    pub found: Found,
    /// The first hops, from this one on, that have a cause.
    pub ends: Vec<HopId>,
    /// The nearest hops behind this one that are other objects, and are replaced.
    pub replaced: Vec<HopId>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    #[default]
    None,
    /// The default of a module's variable, which few people edit.
    Faint,
    Possible,
    Certain,
}

/// Why one value differs: because of other hops, or for a cause of its own.
#[derive(Clone, Default)]
pub(super) struct Found {
    pub hops: Vec<HopId>,
    pub causes: Vec<Cause>,
    pub evidence: Evidence,
}

impl Found {
    pub fn cause(kind: CauseKind, span: Span, is_certain: bool) -> Found {
        let evidence = if is_certain { Evidence::Certain } else { Evidence::Possible };
        Found {
            hops: Vec::new(),
            causes: vec![Cause { kind, location: Location::of(span), is_certain }],
            evidence,
        }
    }

    pub fn edit(span: Span, part: &Part) -> Found {
        Found::cause(CauseKind::Edit, span, part.old.is_some())
    }

    /// For expressions whose value differs, although nothing that they read changes in this plan.
    pub fn without_source(exprs: &[Expr], span: Span) -> Found {
        let traversals = exprs.iter().flat_map(Expr::free_traversals);
        let subjects = traversals.filter_map(|it| Some(Reference::from_traversal(it).ok()?.subject));
        let subjects = subjects.filter(|it| !matches!(it, Referenceable::Count(_) | Referenceable::Each(_)));
        let names: BTreeSet<String> = subjects.map(|it| it.to_string()).collect();
        let mut found = Found::cause(CauseKind::Edit, span, names.is_empty());
        if !names.is_empty() {
            found = found.and(Found::cause(CauseKind::ChangedEarlier(Vec::from_iter(names)), span, false));
        }
        found.for_certain()
    }

    pub fn is_empty(&self) -> bool {
        self.evidence == Evidence::None
    }

    pub fn is_full(&self) -> bool {
        self.evidence == Evidence::Certain && self.hops.len() >= MOST_OBJECTS
    }

    /// Rival explanations of one difference: the better evidence wins.
    pub fn or(self, other: Found) -> Found {
        match self.evidence.cmp(&other.evidence) {
            std::cmp::Ordering::Less => other,
            std::cmp::Ordering::Equal if !self.is_full() => self.and(other),
            _ => self,
        }
    }

    /// The explanations of two differences.
    pub fn and(mut self, other: Found) -> Found {
        self.hops.extend(other.hops);
        self.causes.extend(other.causes);
        Found { evidence: self.evidence.max(other.evidence), ..self }
    }

    /// For a value that does differ, whichever of its candidates did it.
    pub fn for_certain(self) -> Found {
        if self.is_empty() { self } else { Found { evidence: Evidence::Certain, ..self } }
    }

    pub fn or_else(self, other: impl FnOnce() -> Found) -> Found {
        if self.is_empty() { other() } else { self }
    }
}

impl FromIterator<Found> for Found {
    fn from_iter<I: IntoIterator<Item = Found>>(rivals: I) -> Found {
        let mut all = Found::default();
        for rival in rivals {
            all = all.or(rival);
            if all.is_full() {
                break;
            }
        }
        all
    }
}

impl<'t, 'a> Tracer<'t, 'a> {
    pub fn new(scenes: &'t [Scene<'a>]) -> Self {
        Tracer {
            scenes,
            hops: IndexVec::new(),
            turns: Turns::default(),
            answers: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn scene(&self, root: RootId) -> &'t Scene<'a> {
        self.scenes[root.index()].walked()
    }

    /// Answers each query once. One that leads back to itself finds nothing there.
    pub fn once(&mut self, root: RootId, query: Query, answer: impl FnOnce(&mut Self) -> Found) -> Found {
        let key = (root, query);
        if let Some(found) = self.answers.get(&key) {
            return found.clone();
        }
        if self.depth > 4 * LONGEST_CHAIN {
            return Found::cause(CauseKind::TooLong, Span::default(), true);
        }
        self.answers.insert(key.clone(), Found::default());
        self.depth += 1;
        let found = answer(self);
        self.depth -= 1;
        self.answers.insert(key, found.clone());
        found
    }

    /// Puts a hop before what was found behind it, if anything was.
    pub fn hop(&mut self, station: Station, attribute: Option<TracedAttribute>, found: Found) -> Found {
        if found.is_empty() {
            return found;
        }
        let (id, evidence) = (self.hops.next_idx(), found.evidence);
        let (mut ends, mut replaced) = (Vec::from_iter((!found.causes.is_empty()).then_some(id)), Vec::new());
        for &source in &found.hops {
            let Hop { station: other, ends: further, replaced: behind, .. } = &self.hops[source];
            let is_other = (other.root, &other.address) != (station.root, &station.address);
            let is_replaced =
                is_other && other.object.as_ref().is_some_and(|(_, action)| action.is_replace());
            keep(&mut ends, further);
            keep(&mut replaced, if is_replaced { std::slice::from_ref(&source) } else { behind });
        }
        self.hops.push(Hop { station, attribute, found, ends, replaced });
        Found { hops: vec![id], causes: Vec::new(), evidence }
    }
}

fn keep(kept: &mut Vec<HopId>, more: &[HopId]) {
    for hop in more {
        if kept.len() < MOST_KEPT && !kept.contains(hop) {
            kept.push(*hop);
        }
    }
}
