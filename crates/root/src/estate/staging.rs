//! Putting the destroys of several roots in the order that they would have in one.
//!
//! A state does not say which object of another root one of its own uses, only that it read that root's outputs. So
//! such an object is destroyed before anything that is destroyed upstream. And an old object that is to outlast its
//! users (`create_before_destroy`) stays until the roots downstream are done.

use std::collections::BTreeSet;

use index_vec::{IndexVec, index_vec};
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostics;
use terrane_engine::{Action, Dag, Deferral, DeferralReason, Mode, Plan, ResourceChange, Stages, Wish};
use terrane_state::Object;

use super::links::using_order;
use super::locking::LockedMember;
use super::{LockedEstate, RootId};

pub(super) struct Staging {
    /// Each root waits for those whose objects it may use.
    pub uses: Dag<RootId>,
    /// Whether it destroys anything, or a root upstream does.
    pub is_shaken: IndexVec<RootId, bool>,
    pub stages: IndexVec<RootId, Stages>,
}

/// What the roots downstream still do after the first stage, to objects that may use those of one root.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remainder {
    Nothing,
    Updates,
    Destroys,
}

impl LockedMember<'_> {
    pub(super) fn changes(&self) -> impl Iterator<Item = (usize, &ResourceChange)> {
        self.plan.iter().flat_map(|plan| plan.changes.iter().enumerate())
    }

    pub(super) fn destroys(&self) -> bool {
        self.changes().any(|(_, change)| change.destroys())
    }

    /// The object that a change starts from.
    pub(super) fn object_of(&self, change: &ResourceChange) -> Option<&Object> {
        Some(self.plan.as_ref()?.prior_state.object(&change.address, change.deposed)?)
    }

    /// The stored objects that are left to a later round.
    pub(super) fn waiting_objects(&self) -> impl Iterator<Item = (AbsResourceInstance, &Object)> {
        self.plan.iter().filter(|plan| !plan.deferred.is_empty()).flat_map(|plan| {
            let blocks: BTreeSet<_> =
                plan.deferred.changes.iter().map(|it| it.change.address.config()).collect();
            let waiting = plan
                .prior_state
                .instances()
                .filter(move |(it, _)| it.resource.is_managed() && blocks.contains(&it.config()));
            waiting.filter_map(|(address, instance)| Some((address, &**instance.objects().next()?.1)))
        })
    }

    /// Whether an object depends on the outputs of one of the `chosen` roots.
    pub(super) fn has_read(&self, object: &Object, chosen: impl Fn(RootId) -> bool) -> bool {
        let mut links = self.links.current.iter().chain(&self.links.stored);
        links.any(|link| chosen(link.upstream) && object.dependencies.contains(&link.source))
    }

    fn stages(&self, plan: &Plan, wish: impl Fn(&ResourceChange) -> Wish) -> Result<Stages, Diagnostics> {
        let (found, errors) = self.locked.call(|context| match Stages::new(context, plan, wish) {
            Ok(stages) => (Some(stages), Diagnostics::new()),
            Err(errors) => (None, errors),
        });
        found.ok_or_else(|| errors.in_root(self.name))
    }
}

impl LockedEstate<'_> {
    pub(super) fn staging(&self) -> Result<Staging, Diagnostics> {
        let uses = using_order(self.roots.iter().map(|it| &it.links));
        let is_shaken = uses.reversed().closure(self.roots.indices().filter(|&id| self.roots[id].destroys()));
        let mut stages: IndexVec<RootId, Stages> = self.roots.iter().map(|_| Stages::default()).collect();
        let mut remainders = index_vec![Remainder::Nothing; self.roots.len()];
        for id in uses.order().into_iter().rev() {
            let member = &self.roots[id];
            let Some(plan) = member.plan.as_ref().filter(|plan| plan.mode == Mode::Normal) else { continue };
            let reads = |change: &ResourceChange, chosen: &dyn Fn(RootId) -> bool| {
                member.object_of(change).is_some_and(|object| member.has_read(object, chosen))
            };
            let remainder = remainders[id];
            let wish = |change: &ResourceChange| match remainder {
                Remainder::Updates | Remainder::Destroys if outlasts_users(plan, change) => Wish::Last,
                // As `create_before_destroy` spreads to what an object depends on.
                Remainder::Destroys if change.action == Action::Delete => Wish::Last,
                _ if reads(change, &|it| is_shaken[it]) => Wish::First,
                _ => Wish::Main,
            };
            stages[id] = member.stages(plan, wish)?;
            for &upstream in uses.dependencies(id) {
                let left = member.changes().filter(|(at, it)| {
                    stages[id].place_of(*at) != Wish::First && reads(it, &|root| root == upstream)
                });
                let own = left.map(|(_, change)| match change.action {
                    Action::Update => Remainder::Updates,
                    _ if change.destroys() => Remainder::Destroys,
                    _ => Remainder::Nothing,
                });
                remainders[upstream] =
                    own.chain([remainder, remainders[upstream]]).max().unwrap_or(remainder);
            }
        }
        Ok(Staging { uses, is_shaken, stages })
    }

    /// As in one root, a delete waits for a later round if an object that may use it does.
    pub(super) fn hold_deletes(&mut self) -> Result<(), Diagnostics> {
        let uses = using_order(self.roots.iter().map(|it| &it.links));
        let mut users: IndexVec<RootId, Option<&str>> = index_vec![None; self.roots.len()];
        for id in uses.order().into_iter().rev() {
            let member = &mut self.roots[id];
            if let Some((plan, user)) =
                member.plan.as_ref().filter(|it| it.mode == Mode::Normal).zip(users[id])
            {
                let wish = |it: &ResourceChange| {
                    if it.action == Action::DeleteThenCreate { Wish::Main } else { Wish::Last }
                };
                let awaited = vec![format!("what waits in {user}")];
                let deferral = Deferral { reason: DeferralReason::DeferredPrereq, awaited };
                member.plan = Some(member.stages(plan, wish)?.without_last(plan, &deferral));
            }
            for &upstream in uses.dependencies(id) {
                let is_used =
                    member.waiting_objects().any(|(_, object)| member.has_read(object, |it| it == upstream));
                users[upstream] = users[upstream].or(users[id]).or(is_used.then_some(member.name));
            }
        }
        Ok(())
    }
}

fn outlasts_users(plan: &Plan, change: &ResourceChange) -> bool {
    let is_flagged =
        || plan.prior_state.object(&change.address, None).is_some_and(|it| it.create_before_destroy);
    change.action == Action::CreateThenDelete
        || (change.action == Action::Delete && (change.deposed.is_some() || is_flagged()))
}
