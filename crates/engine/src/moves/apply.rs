//! Carrying the moves out on a state.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use terrane_addr::{AbsResource, AbsResourceInstance};
use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_state::{ByKey, ResourceState, State};

use super::Moves;
use super::statement::Movable;
use super::tree::{Mover, Tree};

/// The original address of each instance that moved, by its new address.
pub type PreviousAddresses = IndexMap<AbsResourceInstance, AbsResourceInstance, FxBuildHasher>;

#[derive(Clone, Debug, Default)]
pub struct MoveResults {
    pub moved: PreviousAddresses,
    /// What could not move, and the occupied address that it was meant for.
    pub blocked: BTreeMap<Movable, Movable>,
    /// Where written moves left objects, in the order in which they were applied.
    pub(super) landings: Vec<Landing>,
    /// For each of `moved`.
    is_written: Vec<bool>,
}

#[derive(Clone, Debug)]
pub(super) struct Landing {
    pub destination: Movable,
    pub span: Span,
    /// The final addresses of the instances that no later written move took further.
    pub instances: Vec<AbsResourceInstance>,
}

impl Moves {
    /// Nothing moves if the statements form a cycle, which [`Moves::validate`] reports.
    pub fn apply(&self, state: &mut State, diags: &mut Diagnostics) -> MoveResults {
        let mut results = MoveResults::default();
        let Some(order) = self.order.as_ref().ok().filter(|order| !order.is_empty()) else { return results };
        let mut tree = Tree::of(state);
        results.landings.reserve(order.len());
        let mut blocking_spans = BTreeSet::new();
        for statement in order.iter().map(|&index| &self.statements[index]).filter(|s| s.from != s.to) {
            let modules = match &statement.implied_in {
                Some(module) => vec![module.clone()],
                None => tree.instances_of(statement.module.names()),
            };
            for module in modules {
                let destination = statement.to.within(&module);
                let mark = (!statement.is_implied()).then_some(results.landings.len());
                let mut mover = Mover { tree: &mut tree, mark, blocked: Vec::new() };
                mover.carry(&statement.from.within(&module), &destination);
                blocking_spans.extend(mover.blocked.first().map(|_| statement.span));
                results.blocked.extend(mover.blocked);
                results.landings.push(Landing { destination, span: statement.span, instances: Vec::new() });
            }
        }
        results.record_arrivals(tree);
        relocate(state, &results.moved);
        if let Some(&span) = blocking_spans.first() {
            diags.push(blocked_warning(&results.blocked).at(span));
        }
        results
    }
}

impl MoveResults {
    /// Whether a `moved` block, rather than an implied move, brought an object to `address`.
    pub fn is_written(&self, address: &AbsResourceInstance) -> bool {
        self.moved.get_index_of(address).is_some_and(|index| self.is_written[index])
    }

    fn record_arrivals(&mut self, tree: Tree) {
        self.moved.reserve(self.landings.len());
        for (address, occupant) in tree.into_occupants().filter(|(now, then)| *now != then.origin) {
            if let Some(landing) = occupant.mark.and_then(|mark| self.landings.get_mut(mark)) {
                landing.instances.reserve_exact(usize::from(landing.instances.is_empty()));
                landing.instances.push(address.clone());
            }
            self.is_written.push(occupant.mark.is_some());
            self.moved.insert(address, occupant.origin);
        }
        self.landings.retain(|landing| !landing.instances.is_empty());
    }
}

/// All leave before any arrives, since one may be headed for the address that another vacates. An instance
/// keeps its own provider, which the planner needs for a move across types.
fn relocate(state: &mut State, moved: &PreviousAddresses) {
    let mut departures = Vec::with_capacity(moved.len());
    departures.extend(moved.iter().filter_map(|(to, from)| {
        let unknown_fields = state.resources.get(&from.abs_resource())?.unknown_fields.clone();
        Some((to, state.remove_instance(from)?, unknown_fields))
    }));
    // In order, the new resources can join the state all at once.
    departures.sort_by(|a, b| a.0.cmp(b.0));
    let mut fresh: Vec<(AbsResource, Arc<ResourceState>)> = Vec::new();
    for (to, instance, unknown_fields) in departures {
        let address = to.abs_resource();
        let started = fresh.last_mut().filter(|(last, _)| *last == address).map(|(_, resource)| resource);
        let Some(resource) = started.or_else(|| state.resources.get_mut(&address)) else {
            let instances = ByKey::from_iter([(to.key.clone(), instance)]);
            fresh.push((address, Arc::new(ResourceState { instances, unknown_fields })));
            continue;
        };
        Arc::make_mut(resource).instances.insert(to.key.clone(), instance);
    }
    state.resources.append(&mut BTreeMap::from_iter(fresh));
}

fn blocked_warning(blocked: &BTreeMap<Movable, Movable>) -> Diagnostic {
    let mut detail =
        String::from("These moves were skipped, because the state already has an object at the destination:");
    for (from, to) in blocked {
        let _ = write!(detail, "\n  - {from} could not move to {to}");
    }
    detail.push_str("\n\nWhat stays at an address that is no longer declared is planned for deletion.");
    Diagnostic::warning("Unresolved resource instance address changes", detail).hint(
        "To keep the object that could not move, first free its destination with \"terrane state mv\" or \
         \"terrane state rm\", then plan again.",
    )
}
