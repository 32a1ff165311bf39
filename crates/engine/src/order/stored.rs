//! The order that stored dependencies impose. The configuration cannot tell it, since what is destroyed
//! may no longer be there.
//!
//! An object is destroyed before what it depends on. A destroy also comes before the creates and updates on
//! either side of it, except with `create_before_destroy`, where it comes after them. Steps meet at one
//! barrier for each resource, so two large resources cost their sum rather than their product.

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsProviderConfig, ConfigResource};
use terrane_state::Object;

use super::{ChangeId, Halves};
use crate::dependencies::DependencyTarget;
use crate::graph::{Ancestry, Graph};
use crate::schedule::{Dag, StepId};
use crate::{Action, Plan, ResourceChange};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Maker,
    EarlyDestroyer,
    LateDestroyer,
}

impl Role {
    const ALL: [Role; 3] = [Role::Maker, Role::EarlyDestroyer, Role::LateDestroyer];

    /// Whether a step in this role goes before a step for something that it depends on.
    fn precedes(self, dependency: Role) -> Option<bool> {
        match (self, dependency) {
            (Role::Maker, Role::Maker) => None,
            (Role::Maker, Role::EarlyDestroyer) | (Role::LateDestroyer, Role::Maker) => Some(false),
            (Role::Maker, Role::LateDestroyer)
            | (Role::EarlyDestroyer, Role::Maker)
            | (Role::EarlyDestroyer | Role::LateDestroyer, Role::EarlyDestroyer | Role::LateDestroyer) => {
                Some(true)
            }
        }
    }
}

/// Which waits give way where they would close a loop. Each level adds to the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Yielding {
    Nothing,
    /// A plan adds the configured dependencies to the stored ones. If one has turned around, destroys get both
    /// directions, and the configured one gives way: the old objects were not made by it.
    Turned,
    /// Whether a destroy comes before or after the creates and updates around it. A stored `create_before_destroy`
    /// can ask for "after" although its dependency has lost the flag, and must go before it is made again.
    Timing,
}

struct Party<'p> {
    step: StepId,
    role: Role,
    change: &'p ResourceChange,
    object: Option<&'p Object>,
}

impl Party<'_> {
    fn is_new(&self) -> bool {
        self.object.is_none()
    }

    /// A new object and a deferred read have none stored, so those of their block count, as far as they are `destroyed`.
    fn dependencies<'g>(
        &'g self,
        graph: &'g Graph<'_>,
        destroyed: &'g Ancestry,
    ) -> impl Iterator<Item = &'g ConfigResource> {
        let node = self.is_new().then(|| graph.find_resource(&self.change.address.config())).flatten();
        let ancestors = node.into_iter().flat_map(|node| destroyed.of(node));
        let written = ancestors.filter_map(|&node| Some(&graph.resource(node)?.address));
        self.object.into_iter().flat_map(|object| object.dependencies.iter()).chain(written)
    }
}

struct Members<'p> {
    steps: Vec<StepId>,
    provider: &'p AbsProviderConfig,
    /// They are known by this address only from before a move.
    is_former: bool,
    /// One of them is replaced.
    has_successor: bool,
    /// The barriers before and after them.
    barriers: [Option<StepId>; 2],
}

/// `base` with the stored order added, or the loops that this makes.
pub(super) fn arrange(
    graph: &Graph<'_>,
    base: &Dag<StepId>,
    plan: &Plan,
    halves: &IndexVec<ChangeId, Halves>,
) -> Result<Dag<StepId>, Vec<Vec<StepId>>> {
    let mut parties = parties(graph, plan, halves);
    // The graph has no loop, but what an action has to wait for can close one.
    if parties.iter().all(|party| party.role == Role::Maker) && plan.invocations.all.is_empty() {
        return Ok(base.clone());
    }
    connect(graph, base, &parties, Yielding::Nothing).or_else(|_| {
        postpone_dependencies(&mut parties);
        let attempt = |yielding| connect(graph, base, &parties, yielding);
        attempt(Yielding::Nothing)
            .or_else(|_| attempt(Yielding::Turned))
            .or_else(|_| attempt(Yielding::Timing))
    })
}

fn parties<'p>(graph: &Graph<'_>, plan: &'p Plan, halves: &IndexVec<ChangeId, Halves>) -> Vec<Party<'p>> {
    let mut seen = FxHashSet::default();
    let mut parties = Vec::new();
    for (change, halves) in plan.changes.iter().zip(halves).filter(|(change, _)| change.action.is_change()) {
        // The data source of a `check` block comes after everything.
        let is_scoped =
            || graph.find_resource(&change.address.config()).is_some_and(|it| graph.is_in_check(it));
        if change.action == Action::Read && is_scoped() {
            continue;
        }
        let object = plan.prior_state.object(&change.address, change.deposed).map(|object| &**object);
        let is_late = match change.action {
            Action::Delete => change.deposed.is_some() || object.is_some_and(|it| it.create_before_destroy),
            action => action == Action::CreateThenDelete,
        };
        let destroyer = if is_late { Role::LateDestroyer } else { Role::EarlyDestroyer };
        let steps = [(halves.make, Role::Maker), (halves.destroy, destroyer)];
        let fresh = steps
            .into_iter()
            .filter_map(|(step, role)| Some((step.filter(|step| seen.insert(*step))?, role)));
        parties.extend(fresh.map(|(step, role)| Party { step, role, change, object }));
    }
    parties
}

/// `create_before_destroy` may have been added together with the removal of a dependency, which then never
/// inherited it.
fn postpone_dependencies(parties: &mut [Party<'_>]) {
    let late = parties.iter().filter(|party| party.role == Role::LateDestroyer);
    let needed: FxHashSet<&ConfigResource> =
        late.filter_map(|it| it.object).flat_map(|it| it.dependencies.iter()).collect();
    for party in parties.iter_mut().filter(|party| party.change.action == Action::Delete) {
        if needed.contains(&party.change.address.config()) {
            party.role = Role::LateDestroyer;
        }
    }
}

fn connect(
    graph: &Graph<'_>,
    base: &Dag<StepId>,
    parties: &[Party<'_>],
    yielding: Yielding,
) -> Result<Dag<StepId>, Vec<Vec<StepId>>> {
    let mut dag = base.clone();
    order_within_instances(&mut dag, parties);
    let mut groups = members(parties);
    let destroyers = parties.iter().filter(|it| it.role != Role::Maker).map(|it| it.change);
    let blocks: FxHashSet<_> =
        destroyers.flat_map(|it| it.moved_from.iter().chain([&it.address])).map(|it| it.config()).collect();
    let destroyed = Ancestry::among(graph, |it| blocks.contains(&it.address));
    let (mut optional, mut timed, mut wished) = (Vec::new(), Vec::new(), Vec::new());
    for party in parties {
        let own = party.change.address.config();
        for dependency in party.dependencies(graph, &destroyed).filter(|dependency| **dependency != own) {
            let target = DependencyTarget::of(dependency, &party.change.address.module);
            let Some(by_role) = groups.get_mut(&target) else { continue };
            for (role, members) in Role::ALL.into_iter().zip(by_role) {
                let (Some(is_first), Some(members)) = (party.role.precedes(role), members) else { continue };
                let barrier = members.barrier(&mut dag, is_first);
                let edge = if is_first { (barrier, party.step) } else { (party.step, barrier) };
                // One provider may be configured from the other's objects, which turns the order around.
                let are_destroys = party.role != Role::Maker && role != Role::Maker;
                let is_turned = || yielding >= Yielding::Turned && is_configured(graph, &own, dependency);
                if party.is_new() || (are_destroys && is_turned()) {
                    wished.push(edge);
                } else if yielding == Yielding::Timing && !are_destroys {
                    // Only an object that is replaced by creating first must outlast the update of its users.
                    if party.role == Role::Maker && role == Role::LateDestroyer && members.has_successor {
                        dag.wait(edge.0, edge.1);
                    } else if party.role == Role::Maker {
                        timed.push(edge);
                    } else {
                        wished.push(edge);
                    }
                } else if members.is_former || !members.provider.same_as(&party.change.provider.config) {
                    optional.push(edge);
                } else {
                    dag.wait(edge.0, edge.1);
                }
            }
        }
    }
    optional.extend(timed.into_iter().chain(wished));
    add_unless_cyclic(&mut dag, &optional);
    if dag.order().len() == dag.len() { Ok(dag) } else { Err(dag.shortest_cycles()) }
}

fn is_configured(graph: &Graph<'_>, dependent: &ConfigResource, dependency: &ConfigResource) -> bool {
    let nodes = graph.find_resource(dependent).zip(graph.find_resource(dependency));
    nodes.is_some_and(|(node, ancestor)| graph.resource_ancestors(node).binary_search(&ancestor).is_ok())
}

fn order_within_instances(dag: &mut Dag<StepId>, parties: &[Party<'_>]) {
    for together in parties.chunk_by(|a, b| a.change.address == b.change.address) {
        let Some(maker) = together.iter().find(|party| party.role == Role::Maker) else { continue };
        for party in together {
            match party.role {
                Role::Maker => {}
                Role::EarlyDestroyer => dag.wait(maker.step, party.step),
                Role::LateDestroyer => dag.wait(party.step, maker.step),
            }
        }
    }
}

fn members<'p>(parties: &[Party<'p>]) -> FxHashMap<DependencyTarget, [Option<Members<'p>>; 3]> {
    let mut groups = FxHashMap::<_, [Option<Members<'p>>; 3]>::default();
    for party in parties {
        let (address, provider) = (&party.change.address, &party.change.provider.config);
        let former = party.change.moved_from.iter().filter(|from| from.config() != address.config());
        for (name, is_former) in [(address, false)].into_iter().chain(former.map(|from| (from, true))) {
            for target in DependencyTarget::containing(&name.config(), &name.module) {
                let empty = || Members {
                    steps: Vec::new(),
                    provider,
                    is_former,
                    has_successor: false,
                    barriers: [None; 2],
                };
                let members =
                    groups.entry(target).or_default()[party.role as usize].get_or_insert_with(empty);
                members.steps.push(party.step);
                members.is_former |= is_former;
                members.has_successor |= party.change.action.is_replace();
            }
        }
    }
    groups
}

impl Members<'_> {
    /// The step that they all wait for, or the one that waits for them all.
    fn barrier(&mut self, dag: &mut Dag<StepId>, is_before: bool) -> StepId {
        *self.barriers[usize::from(is_before)].get_or_insert_with(|| {
            let barrier = dag.add_step();
            for &step in &self.steps {
                if is_before { dag.wait(step, barrier) } else { dag.wait(barrier, step) }
            }
            barrier
        })
    }
}

/// Drops only edges that lie on a loop. Of those, as many are kept as a bounded search allows.
pub(super) fn add_unless_cyclic(dag: &mut Dag<StepId>, edges: &[(StepId, StepId)]) {
    const MOST_SEARCHES: usize = 2000;
    if edges.is_empty() {
        return;
    }
    let mut trial = dag.clone();
    edges.iter().for_each(|&(step, dependency)| trial.wait(step, dependency));
    let component = trial.components();
    let (looping, free): (Vec<_>, Vec<_>) =
        edges.iter().partition(|(step, other)| component[*step] == component[*other]);
    free.into_iter().for_each(|(step, dependency)| dag.wait(step, dependency));
    for (step, dependency) in looping.into_iter().take(MOST_SEARCHES) {
        if !dag.closure([dependency])[step] {
            dag.wait(step, dependency);
        }
    }
}
