//! Which nodes wait for a later round.
//!
//! A node *waits* if its own instances, settings or imports cannot be told, if only in part. All that depends on it
//! is *behind* it, and waits as a whole. The graph has no loop, so what the first waiting node needs never waits
//! itself, and each round gets further.

use std::sync::OnceLock;

use index_vec::IndexVec;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::AbsResourceInstance;

use super::Walk;
use crate::graph::NodeId;
use crate::{Deferral, DeferralReason};

/// Empty in a walk that defers nothing.
#[derive(Default)]
pub(crate) struct Deferrals {
    nodes: IndexVec<NodeId, Standing>,
    /// What providers have put off.
    requests: Mutex<FxHashMap<AbsResourceInstance, DeferralReason>>,
}

#[derive(Default)]
struct Standing {
    /// The nearest node upstream that waits.
    behind: OnceLock<NodeId>,
    /// With the nodes that must be applied first.
    own: OnceLock<(Deferral, Vec<NodeId>)>,
}

impl Deferrals {
    pub fn for_nodes(count: usize) -> Self {
        Deferrals {
            nodes: std::iter::repeat_with(Standing::default).take(count).collect(),
            ..Self::default()
        }
    }

    pub fn are_allowed(&self) -> bool {
        !self.nodes.is_empty()
    }

    pub fn defer(&self, node: NodeId, deferral: Deferral) {
        // A provider does not say what it waits for, so all that the node depends on counts.
        self.nodes[node].own.get_or_init(|| (deferral, vec![node]));
    }

    /// What has to be applied for the next round to know more.
    pub fn awaited_nodes(&self) -> impl Iterator<Item = NodeId> {
        let first = self.nodes.iter().filter(|it| it.behind.get().is_none());
        first.filter_map(|it| it.own.get()).flat_map(|(_, awaited)| awaited).copied()
    }

    pub fn own(&self, node: NodeId) -> Option<&Deferral> {
        Some(&self.nodes.get(node)?.own.get()?.0)
    }

    pub fn behind(&self, node: NodeId) -> Option<NodeId> {
        self.nodes.get(node)?.behind.get().copied()
    }

    /// The node itself if it waits, or else the one that it is behind.
    pub fn cause(&self, node: NodeId) -> Option<NodeId> {
        self.own(node).map(|_| node).or_else(|| self.behind(node))
    }

    pub fn put_behind(&self, node: NodeId, cause: NodeId) {
        self.nodes[node].behind.get_or_init(|| cause);
    }

    pub fn note_request(&self, address: &AbsResourceInstance, reason: DeferralReason) {
        self.requests.lock().insert(address.clone(), reason);
    }

    pub fn request(&self, address: &AbsResourceInstance) -> Option<DeferralReason> {
        self.are_allowed().then(|| self.requests.lock().get(address).copied()).flatten()
    }
}

impl Walk<'_> {
    /// Called when all that the node depends on is done.
    pub fn inherit_deferral(&self, node: NodeId) {
        let upstream = self.graph.dag.dependencies(node).iter().filter(|_| self.deferrals.are_allowed());
        if let Some(cause) = upstream.copied().find_map(|it| self.deferrals.cause(it)) {
            self.deferrals.put_behind(node, cause);
        }
    }

    /// Why a node waits as a whole because of another.
    pub fn inherited_deferral(&self, node: NodeId) -> Option<Deferral> {
        let cause = self.deferrals.behind(node)?;
        let binding = self.graph.resource(node).and_then(|resource| resource.binding);
        let of_provider = binding.and_then(|binding| self.deferrals.own(binding.node)).cloned();
        Some(of_provider.unwrap_or_else(|| Deferral {
            reason: DeferralReason::DeferredPrereq,
            awaited: vec![self.graph.name(cause)],
        }))
    }

    /// Makes a node wait for the values of others.
    pub fn defer_for(&self, node: NodeId, reason: DeferralReason, awaited: Vec<NodeId>) -> Deferral {
        let deferral = Deferral { reason, awaited: awaited.iter().map(|&it| self.graph.name(it)).collect() };
        self.deferrals.nodes[node].own.get_or_init(|| (deferral.clone(), awaited));
        deferral
    }
}
