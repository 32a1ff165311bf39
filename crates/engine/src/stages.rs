//! Cutting a plan into three, so that its destroys can take their places among the changes of other roots.
//!
//! The *first* stage holds destroys that go before the changes of the roots upstream, the *last* those that wait for
//! the roots downstream, and the *main* stage the rest. Each is a plan of its own, and starts from the state that the
//! one before has stored, so a crash between two is like one within any apply.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::DeposedKey;
use terrane_config::ActionEvent;
use terrane_diag::Diagnostics;
use terrane_state::State;
use terrane_value::Value;

use crate::graph::Graph;
use crate::order::{ChangeId, Order, Step};
use crate::schedule::StepId;
use crate::{Action, Context, Deferral, DeferredChange, Invocations, Plan, ResourceChange, Selection};

const DESTROY_EVENTS: [ActionEvent; 2] = [ActionEvent::BeforeDestroy, ActionEvent::AfterDestroy];

/// Where a destroy would best be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    First,
    Main,
    Last,
}

/// Positions in a plan's changes.
#[derive(Default)]
pub struct Stages {
    first: BTreeSet<usize>,
    last: BTreeSet<usize>,
}

impl Stages {
    /// Grants each wish that the order within the root allows, and takes along the destroys that this requires.
    pub fn new(
        context: &Context<'_>,
        plan: &Plan,
        wish: impl Fn(&ResourceChange) -> Wish,
    ) -> Result<Stages, Diagnostics> {
        if plan.changes.iter().all(|change| !change.destroys() || wish(change) == Wish::Main) {
            return Ok(Stages::default());
        }
        let graph = Graph::build(context, &plan.prior_state)?;
        let Order { dag, steps, .. } = Order::new(&graph, plan)?;
        let destroyed = |step: StepId| match &steps[step] {
            Step::Destroy(changes) => changes.as_slice(),
            _ => &[],
        };
        let wishing = |wanted| {
            let wish = &wish;
            steps.indices().filter(move |&step| {
                destroyed(step).first().is_some_and(|&it| wish(plan.change_at(it)) == wanted)
            })
        };
        let positions = |chosen: index_vec::IndexVec<StepId, bool>| {
            steps.indices().filter(|&step| chosen[step]).flat_map(destroyed).map(|it| it.index()).collect()
        };
        let dependents = dag.reversed();
        // What is known of another root's outputs is in the plan. If a provider needs more, it is unsettled.
        let is_work = |&step: &StepId| match &steps[step] {
            Step::Make(node, _) => {
                !graph.resource(*node).is_some_and(|it| it.reads_state() || it.block.check.is_some())
            }
            _ => false,
        };
        let is_unsettled = |it: &ChangeId| plan.unsettled_providers.contains(&plan.change_at(*it).provider);
        let work = || steps.indices().filter(is_work);
        let follows_work = dependents
            .closure(work().chain(steps.indices().filter(|&it| destroyed(it).iter().any(is_unsettled))));
        let first = dag.closure(wishing(Wish::First).filter(|&step| !follows_work[step]));
        let precedes_work = dag.closure(work().chain(steps.indices().filter(|&step| first[step])));
        let last = dependents.closure(wishing(Wish::Last).filter(|&step| !precedes_work[step]));
        Ok(Stages { first: positions(first), last: positions(last) })
    }

    /// Where the destroy of the change at a position is.
    pub fn place_of(&self, position: usize) -> Wish {
        match (self.first.contains(&position), self.last.contains(&position)) {
            (true, _) => Wish::First,
            (_, true) => Wish::Last,
            _ => Wish::Main,
        }
    }

    pub fn has_first(&self) -> bool {
        !self.first.is_empty()
    }

    pub fn has_last(&self) -> bool {
        !self.last.is_empty()
    }

    pub fn first(&self, plan: &Plan) -> Plan {
        let stage = |(position, change): (usize, &ResourceChange)| match change.action {
            _ if self.first.contains(&position) => delete(change, change.deposed, &plan.prior_state),
            // It is not read yet, and providers get its planned value.
            Action::Read if change.provider.config.provider.is_builtin() => Some(ResourceChange {
                action: Action::NoOp,
                after: change.after.unmark_deep().0,
                ..change.clone()
            }),
            _ => None,
        };
        only(plan, plan.changes.iter().enumerate().filter_map(stage).collect(), plan.prior_state.clone())
    }

    /// `state` is what the first stage has left, if there was one.
    pub fn main(&self, plan: &Plan, state: Option<State>) -> Plan {
        let stage = |(position, change): (usize, &ResourceChange)| match self.place_of(position) {
            Wish::Main => Some(change.clone()),
            _ if change.action == Action::Delete => None,
            Wish::First => Some(ResourceChange {
                action: Action::Create,
                before: nothing(change),
                importing: None,
                ..change.clone()
            }),
            Wish::Last => Some(ResourceChange { keeps_old_object: true, ..change.clone() }),
        };
        let changes = plan.changes.iter().enumerate().filter_map(stage).collect();
        Plan { changes, prior_state: state.unwrap_or_else(|| plan.prior_state.clone()), ..plan.clone() }
    }

    /// The plan with its last stage left to a later round.
    pub fn without_last(&self, plan: &Plan, deferral: &Deferral) -> Plan {
        let mut rest = self.main(plan, None);
        rest.deferred.changes.extend(self.last.iter().map(|&position| {
            let change = &plan.changes[position];
            let change = ResourceChange { action: Action::Delete, after: nothing(change), ..change.clone() };
            DeferredChange { change, pattern: None, deferral: deferral.clone() }
        }));
        rest.deferred.changes.sort_by(|a, b| a.change.address.cmp(&b.change.address));
        // The actions around a destroy wait with it.
        let waiting: BTreeSet<usize> = (self.last.iter())
            .flat_map(|&position| {
                DESTROY_EVENTS.map(|event| plan.invocations.at(&plan.changes[position], event))
            })
            .flatten()
            .collect();
        let staying =
            plan.invocations.all.iter().enumerate().filter(|(position, _)| !waiting.contains(position));
        rest.invocations.all = staying.map(|(_, invocation)| invocation.clone()).collect();
        rest
    }

    /// `state` is what the main stage has left.
    pub fn last(&self, plan: &Plan, state: State) -> Plan {
        let stage = |&position: &usize| {
            let change = &plan.changes[position];
            let is_new = |key: &&DeposedKey| plan.prior_state.object(&change.address, Some(**key)).is_none();
            let deposed = match change.action {
                Action::Delete => change.deposed,
                _ => Some(*state.instance(&change.address)?.deposed.keys().find(is_new)?),
            };
            delete(change, deposed, &state)
        };
        let mut changes: Vec<ResourceChange> = self.last.iter().filter_map(stage).collect();
        changes.sort_by(|a, b| (&a.address, a.deposed).cmp(&(&b.address, b.deposed)));
        let invocations = following_deposed(plan, &changes);
        Plan { invocations, ..only(plan, changes, state) }
    }
}

/// The actions for the destroy of a replaced object, which has been deposed by now.
fn following_deposed(plan: &Plan, deletes: &[ResourceChange]) -> Invocations {
    let is_new = |it: &&ResourceChange| plan.prior_state.object(&it.address, it.deposed).is_none();
    let keys: BTreeMap<_, _> = deletes.iter().filter(is_new).map(|it| (&it.address, it.deposed)).collect();
    let mut invocations = plan.invocations.clone();
    for invocation in &mut invocations.all {
        let key = invocation.caller.as_ref().and_then(|caller| keys.get(caller).copied()).flatten();
        invocation.trigger.iter_mut().for_each(|trigger| trigger.deposed = trigger.deposed.or(key));
    }
    invocations.all.sort_by(|a, b| a.occasion().cmp(&b.occasion()));
    invocations
}

/// The destroy of `change` alone.
fn delete(change: &ResourceChange, deposed: Option<DeposedKey>, state: &State) -> Option<ResourceChange> {
    // A replacement's private bytes are those of the new object.
    let private = if change.action == Action::Delete {
        &change.private
    } else {
        &state.object(&change.address, deposed)?.private
    };
    let (after, private) = (nothing(change), private.clone());
    Some(ResourceChange {
        action: Action::Delete,
        deposed,
        after,
        private,
        importing: None,
        ..change.clone()
    })
}

fn nothing(change: &ResourceChange) -> Value {
    Value::null(change.before.ty().clone())
}

/// A plan that covers nothing but `changes`.
fn only(plan: &Plan, changes: Vec<ResourceChange>, prior_state: State) -> Plan {
    let selection = Selection::Only(Vec::new());
    Plan {
        changes,
        prior_state,
        selection,
        outputs: Default::default(),
        files: Default::default(),
        ..plan.clone()
    }
}
