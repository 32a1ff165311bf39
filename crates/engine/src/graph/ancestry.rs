//! The resources that each node depends on, directly or not.
//!
//! Such sets grow with the square of a chain's length, so none is worked out before it is asked for. A plan asks only
//! for those that a state is to hold. A question that only needs a yes or a no goes to [`Downstream`].

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::ConfigResource;
use terrane_state::Dependencies;

use super::{Cause, Edge, Graph, NodeId, ResourceNode};
use crate::schedule::Dag;

index_vec::define_index_type! {
    /// The nodes that have the same sources, and so the same ancestors.
    struct FamilyId = u32;
}

/// The ancestors of each node among some of the resources. The rest of the graph is contracted away.
pub(crate) struct Ancestry {
    family_of: IndexVec<NodeId, FamilyId>,
    families: IndexVec<FamilyId, Family>,
}

#[derive(Default)]
struct Family {
    sources: Arc<[Source]>,
    /// Sorted.
    ancestors: OnceLock<Box<[NodeId]>>,
    dependencies: OnceLock<Dependencies>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Source {
    /// A resource that counts, and its ancestors.
    Resource(NodeId),
    /// The ancestors of a node that does not count.
    Family(FamilyId),
}

const ORPHANS: FamilyId = FamilyId::from_raw_unchecked(0);

impl Ancestry {
    pub fn among(graph: &Graph<'_>, counts: impl Fn(&ResourceNode<'_>) -> bool) -> Ancestry {
        let mut all = Ancestry {
            family_of: graph.per_node(ORPHANS),
            families: IndexVec::from_vec(vec![Family::default()]),
        };
        let counts: IndexVec<NodeId, bool> =
            graph.nodes.indices().map(|it| graph.resource(it).is_some_and(&counts)).collect();
        let (mut by_sources, mut sources) = (FxHashMap::<Arc<[Source]>, FamilyId>::default(), Vec::new());
        let counted = counts.iter().filter(|it| **it).count();
        by_sources.reserve(counted);
        all.families.reserve(counted);
        for &node in if counted > 0 { &graph.order[..] } else { &[] } {
            sources.clear();
            sources.extend(graph.dag.dependencies(node).iter().filter_map(|&it| match counts[it] {
                true => Some(Source::Resource(it)),
                false => Some(all.family_of[it]).filter(|&family| family != ORPHANS).map(Source::Family),
            }));
            sources.sort_unstable();
            sources.dedup();
            all.family_of[node] = match (&sources[..], by_sources.get(&sources[..])) {
                ([], _) => ORPHANS,
                (&[Source::Family(only)], _) | (_, Some(&only)) => only,
                _ => {
                    let sources: Arc<[Source]> = sources[..].into();
                    *by_sources
                        .entry(sources.clone())
                        .or_insert(all.families.push(Family { sources, ..Family::default() }))
                }
            };
        }
        all
    }

    /// Sorted.
    pub fn of(&self, node: NodeId) -> &[NodeId] {
        let start = self.family_of[node];
        self.families[start].ancestors.get_or_init(|| {
            let (mut found, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![start]);
            while let Some(family) = pending.pop() {
                for source in self.families[family].sources.iter() {
                    let above = match *source {
                        Source::Family(above) => above,
                        Source::Resource(resource) => {
                            found.push(resource);
                            self.family_of[resource]
                        }
                    };
                    if seen.insert(above) {
                        match self.families[above].ancestors.get() {
                            Some(known) => found.extend(known),
                            None => pending.push(above),
                        }
                    }
                }
            }
            found.sort();
            found.dedup();
            found.into()
        })
    }
}

/// All that depends on some nodes, which are added one by one. Together they cost one pass over the graph.
#[derive(Default)]
pub(crate) struct Downstream(Mutex<IndexVec<NodeId, bool>>);

impl Downstream {
    pub fn add(&self, graph: &Graph<'_>, node: NodeId) {
        let mut is_behind = self.0.lock();
        is_behind.resize(graph.nodes.len(), false);
        let mut pending = vec![node];
        while let Some(next) = pending.pop() {
            let dependents = graph.dependents().dependencies(next).iter();
            pending.extend(dependents.filter(|&&it| !std::mem::replace(&mut is_behind[it], true)));
        }
    }

    pub fn has(&self, node: NodeId) -> bool {
        self.0.lock().get(node) == Some(&true)
    }
}

/// What puts off the read of a data source or ephemeral resource, if it has a pending change.
#[derive(Default)]
pub(crate) struct ReadBarriers {
    /// Managed resources.
    pub direct: Vec<NodeId>,
    /// Nodes whose managed ancestors count, none of which is in the reader's module.
    pub outside: Vec<NodeId>,
    /// The same, but some may be.
    pub around: Vec<NodeId>,
}

impl ReadBarriers {
    /// All the managed resources, in order.
    pub fn resources(self, graph: &Graph<'_>) -> BTreeSet<NodeId> {
        let behind = self.outside.iter().chain(&self.around).flat_map(|&it| graph.resource_ancestors(it));
        let managed =
            behind.filter(|&&it| graph.resource(it).is_some_and(|it| it.address.resource.is_managed()));
        managed.copied().chain(self.direct).collect()
    }
}

impl Graph<'_> {
    /// The graph with its edges turned around.
    pub fn dependents(&self) -> &Dag<NodeId> {
        self.dependents.get_or_init(|| self.dag.reversed())
    }

    fn ancestry(&self) -> &Ancestry {
        self.ancestry.get_or_init(|| Ancestry::among(self, |_| true))
    }

    pub fn resource_ancestors(&self, node: NodeId) -> &[NodeId] {
        self.ancestry().of(node)
    }

    pub fn read_barriers(&self, node: NodeId) -> ReadBarriers {
        let mut found = ReadBarriers::default();
        if self.resource(node).is_some_and(|resource| resource.has_conditions()) {
            // A condition may be about anything upstream, so it must not be judged on values about to change.
            found.around.push(node);
        }
        let callers = std::iter::successors(Some(self.nodes[node].module), |&module| {
            self.modules[module].caller.map(|(parent, _)| parent)
        });
        let inherited = callers.flat_map(|module| &self.nodes[self.modules[module].expand].edges);
        // As in the reference, the `depends_on` of a module call reaches all that lies behind what it names.
        for edge in inherited.filter(|edge| edge.cause == Cause::DependsOn) {
            found.direct.push(edge.to);
            found.outside.push(edge.to);
        }
        for edge in &self.nodes[node].edges {
            match (edge.cause, self.resource(edge.to)) {
                (Cause::Value | Cause::DependsOn, Some(_)) => found.direct.push(edge.to),
                (Cause::DependsOn, None) => found.around.push(edge.to),
                (Cause::Value | Cause::Structure, _) => {}
            }
        }
        found
            .direct
            .retain(|&it| self.resource(it).is_some_and(|resource| resource.address.resource.is_managed()));
        found
    }

    /// Marks what must be replaced by creating first: the `chosen` resources that ask for it, and all that
    /// they depend on. Otherwise the order of their steps would be a loop.
    pub fn create_before_destroy(&self, chosen: impl Fn(NodeId) -> bool) -> IndexVec<NodeId, bool> {
        let asking = self.resources().filter(|(node, resource)| {
            resource.block.lifecycle.create_before_destroy == Some(true) && chosen(*node)
        });
        self.dag.closure(asking.map(|(node, _)| node))
    }

    /// What `users` take values from, through any chain of named values. It ends at other resources, which are left out.
    pub fn value_flow<'u>(&self, users: impl IntoIterator<Item = &'u NodeId> + Copy) -> Vec<NodeId> {
        let mut is_followed: IndexVec<NodeId, bool> =
            self.nodes.indices().map(|node| self.resource(node).is_none()).collect();
        users.into_iter().for_each(|&node| is_followed[node] = true);
        let sources = |node: NodeId| {
            let is_followed = is_followed[node];
            self.value_edges(node).filter(move |_| is_followed).map(|edge| edge.to)
        };
        let flow: Dag<NodeId> = self.nodes.indices().map(sources).collect();
        let reached = flow.closure(users.into_iter().copied());
        self.nodes.indices().filter(|&node| reached[node] && is_followed[node]).collect()
    }

    /// The references from which a node takes values.
    pub fn value_edges(&self, node: NodeId) -> impl Iterator<Item = &Edge> {
        self.nodes[node].edges.iter().filter(|edge| edge.cause == Cause::Value)
    }

    /// What the state records as the `dependencies` of a resource's objects. If that is what one of them has `stored`,
    /// all share that list.
    pub fn dependencies(&self, node: NodeId, stored: Option<&Dependencies>) -> &Dependencies {
        let ancestry = self.ancestry();
        ancestry.families[ancestry.family_of[node]].dependencies.get_or_init(|| {
            let ancestors = ancestry.of(node);
            let is_ancestor = |(guess, it): (&NodeId, &ConfigResource)| {
                // Both lists are mostly in the same order.
                self.resource(*guess).is_some_and(|guess| guess.address == *it)
                    || self.find_resource(it).is_some_and(|node| ancestors.binary_search(&node).is_ok())
            };
            let is_current = |stored: &&Dependencies| {
                stored.len() == ancestors.len() && ancestors.iter().zip(stored.iter()).all(is_ancestor)
            };
            match stored.filter(is_current) {
                Some(stored) => stored.clone(),
                None => ancestors.iter().filter_map(|&it| Some(self.resource(it)?.address.clone())).collect(),
            }
        })
    }
}
