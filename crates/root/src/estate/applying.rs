//! Applying the plans of all roots.

use index_vec::IndexVec;
use parking_lot::Mutex;
use terrane_diag::Diagnostics;
use terrane_engine::{Action, Dag, Event, Mode, Plan, Stages, Wish, require_applicable};
use terrane_state::State;

use super::exchange::Offer;
use super::locking::LockedMember;
use super::planning::guarded;
use super::staging::Staging;
use super::{LockedEstate, RootId};
use crate::{ephemeral_inputs, failure};

/// How far the apply of one root got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Done,
    Failed,
    /// Some of its changes were made, and the others waited for a root that failed.
    Unfinished,
    Skipped,
}

impl Fate {
    pub fn word(self) -> &'static str {
        match self {
            Fate::Done => "done",
            Fate::Failed => "failed",
            Fate::Unfinished => "unfinished",
            Fate::Skipped => "skipped",
        }
    }
}

const STAGES: [Wish; 3] = [Wish::First, Wish::Main, Wish::Last];

index_vec::define_index_type! {
    /// One stage of one root.
    struct StageId = u32;
}

struct Progress<'m, 'a> {
    member: &'m mut LockedMember<'a>,
    /// What the last stage has left.
    state: Option<State>,
    fate: Fate,
    diagnostics: Diagnostics,
}

impl<'a> LockedEstate<'a> {
    /// Gives the fate of each root, in order, and none if nothing was begun. What was done is stored.
    pub fn apply(&mut self) -> (Vec<(&'a str, Fate)>, Diagnostics) {
        let staging = match self.require_applicable().and_then(|()| self.staging()) {
            Ok(staging) => staging,
            Err(errors) => return (Vec::new(), errors),
        };
        self.roots.indices().for_each(|id| self.exchange.offer(id, Offer::Stored));
        self.observer.observe(Event::ApplyStarted {
            total: self.roots.iter().flat_map(|it| &it.plan).map(operations).sum(),
        });
        let (dag, host, exchange) = (self.steps(&staging), self.top.host(), &self.exchange);
        let start = |member| {
            Mutex::new(Progress { member, state: None, fate: Fate::Skipped, diagnostics: Diagnostics::new() })
        };
        let all: IndexVec<RootId, _> = self.roots.iter_mut().map(start).collect();
        dag.run(host.parallelism, |step| {
            let (id, stage) = (RootId::new(step.index() / STAGES.len()), STAGES[step.index() % STAGES.len()]);
            let stages = &staging.stages[id];
            if (stage == Wish::First && !stages.has_first()) || (stage == Wish::Last && !stages.has_last()) {
                return true;
            }
            if host.interrupt.is_requested() {
                return false;
            }
            let progress = &mut *all[id].lock();
            progress.carry_out(stages, stage);
            exchange.store(id, Some(progress.member.locked.state()));
            progress.fate != Fate::Failed
        });
        let mut ends: IndexVec<RootId, _> =
            all.into_iter().map(Mutex::into_inner).map(|it| (it.fate, it.diagnostics)).collect();
        let mut diagnostics: Diagnostics =
            self.order.iter().flat_map(|&id| std::mem::take(&mut ends[id].1)).collect();
        if !diagnostics.has_errors() && ends.iter().any(|(fate, _)| *fate != Fate::Done) {
            diagnostics.extend(failure(
                "Interrupted",
                "The operations under way were allowed to finish, and no others were started.",
            ));
        }
        self.hide_secrets(&mut diagnostics);
        (self.order.iter().map(|&id| (self.roots[id].name, ends[id].0)).collect(), diagnostics)
    }

    /// Each root's outputs as they are stored now, for showing.
    pub fn outputs(&self) -> Vec<(&'a str, State)> {
        let secrets = self.secrets();
        self.order
            .iter()
            .map(|&id| (self.roots[id].name, secrets[id].hidden_in_outputs(self.roots[id].locked.state())))
            .collect()
    }

    /// Every root, before the first change in any.
    fn require_applicable(&self) -> Result<(), Diagnostics> {
        let faults = |member: &LockedMember<'_>| match &member.plan {
            Some(plan) => {
                member
                    .locked
                    .call(|context| {
                        (
                            Some(()),
                            require_applicable(context, plan, &member.inputs).err().unwrap_or_default(),
                        )
                    })
                    .1
            }
            None => failure("Cannot apply an incomplete plan", "This root has none."),
        };
        let errors: Diagnostics =
            self.roots.iter().flat_map(|member| faults(member).in_root(member.name)).collect();
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// Three steps for each root. A step waits for no more than it must, since a failure skips all that is behind it.
    fn steps(&self, staging: &Staging) -> Dag<StageId> {
        let step = |id: RootId, stage: Wish| StageId::new(id.index() * STAGES.len() + stage as usize);
        let mut dag = Dag::with_steps(self.roots.len() * STAGES.len());
        for (id, member) in self.roots.iter_enumerated() {
            if member.destroys() {
                dag.wait(step(id, Wish::Main), step(id, Wish::First));
            }
            dag.wait(step(id, Wish::Last), step(id, Wish::Main));
            let is_destroy = member.plan.as_ref().is_some_and(|plan| plan.mode == Mode::Destroy);
            for &upstream in staging.uses.dependencies(id) {
                if is_destroy {
                    dag.wait(step(upstream, Wish::Main), step(id, Wish::Main));
                    continue;
                }
                if member.links.current.iter().any(|link| link.upstream == upstream) {
                    dag.wait(step(id, Wish::Main), step(upstream, Wish::Main));
                }
                if staging.is_shaken[upstream] {
                    dag.wait(step(upstream, Wish::First), step(id, Wish::First));
                }
                dag.wait(step(upstream, Wish::Last), step(id, Wish::Last));
            }
        }
        dag
    }
}

impl Progress<'_, '_> {
    fn carry_out(&mut self, stages: &Stages, stage: Wish) {
        let LockedMember { name, locked, inputs, plan: Some(plan), .. } = self.member else { return };
        let apply = || {
            let staged = match (stage, self.state.take()) {
                (Wish::First, _) => Some(stages.first(plan)),
                (Wish::Last, Some(state)) => Some(stages.last(plan, state)),
                (_, state) => (stages.has_first() || stages.has_last()).then(|| stages.main(plan, state)),
            };
            locked.apply(staged.as_ref().unwrap_or(plan), &ephemeral_inputs(plan, inputs.clone()))
        };
        let (state, diagnostics) = guarded(apply).unwrap_or_else(|errors| (None, errors));
        let is_last = stage == Wish::Last || (stage == Wish::Main && !stages.has_last());
        self.fate = match diagnostics.has_errors() {
            true => Fate::Failed,
            false if is_last => Fate::Done,
            false => Fate::Unfinished,
        };
        self.state = state.filter(|_| !is_last);
        self.diagnostics.extend(diagnostics.in_root(name));
    }
}

/// The reads, creates, updates and deletes.
fn operations(plan: &Plan) -> usize {
    let makes = |action: Action| action.creates() || matches!(action, Action::Read | Action::Update);
    plan.changes.iter().map(|it| usize::from(makes(it.action)) + usize::from(it.destroys())).sum()
}
