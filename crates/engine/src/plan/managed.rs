//! Planning one declared instance of a managed resource.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, Pattern};
use terrane_state::Dependencies;
use terrane_value::Value;

use super::guard::Guard;
use super::inventory::StoredObject;
use super::planner::DeclaredInstance;
use super::planning::Planning;
use super::policy::{Blocks, Stores};
use super::triggers::Triggers;
use super::unread::holds_all_of;
use crate::decide::{Decision, Question};
use crate::graph::NodeId;
use crate::schedule::Reported;
use crate::stored::{Live, with_skip_destroy};
use crate::walk::Subject;
use crate::{Action, Importing, PlanOptions, Reason, ResourceChange};

pub(super) struct ManagedPlanner<'p, 'a> {
    planning: &'p Planning<'a>,
    guard: Guard<'p, 'a>,
    /// What `-replace` names.
    replace: FxHashSet<&'a AbsResourceInstance>,
    replace_matching: &'a [Pattern],
    /// Written or inherited.
    create_before_destroy: IndexVec<NodeId, bool>,
}

/// The object that an instance starts from.
struct Prior<'s> {
    stored: Option<&'s StoredObject>,
    live: Live,
    importing: Option<Importing>,
    /// It is as the state has it, and is still to be read if it would change.
    is_unread: bool,
}

impl<'p, 'a> ManagedPlanner<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>, guard: Guard<'p, 'a>, options: &'a PlanOptions<'a>) -> Self {
        let walk = &planning.walk;
        let create_before_destroy =
            walk.graph.create_before_destroy(|node| walk.coverage.selected.has_node(node));
        let (replace, replace_matching) = (options.replace.iter().collect(), &options.replace_matching);
        ManagedPlanner { planning, guard, replace, replace_matching, create_before_destroy }
    }

    pub fn plan(&self, declared: DeclaredInstance<'_>) -> Reported {
        let DeclaredInstance { node, resource, instances, position, .. } = declared;
        let subject = self.planning.walk.subject_at(resource, instances, position)?;
        let mut prior = match self.unread_prior(declared, &subject) {
            None => self.prior(declared, &subject)?,
            unread => unread,
        };
        let mut action = None;
        let outcome = self.planning.walk.between_conditions(node, resource, instances, position, || {
            if self.planning.policy.blocks.keeps_values() {
                let value =
                    prior.as_ref().map(|prior| subject.schema.block.mark_sensitive(prior.live.value()));
                let is_awaited = matches!(self.planning.policy.blocks, Blocks::AwaitImport);
                return Ok(value.or_else(|| {
                    is_awaited.then(|| Value::unknown(subject.schema.block.implied_type().clone()))
                }));
            }
            let change = self.change(declared, &subject, &mut prior)?;
            let (after, permitted) = (change.after.clone(), self.planning.permit(node, &change));
            action = Some(change.action);
            self.planning.draft.change(Some(node), change);
            permitted.map(|()| Some(after))
        });
        if let Some(prior) = prior {
            if action == Some(Action::NoOp) && prior.stored.is_some_and(|it| !it.object.skip_destroy) {
                self.planning.note_unstored_mark(resource);
            }
            self.keep_ordered(declared, &subject, &prior, action);
        }
        outcome
    }

    fn unread_prior(&self, declared: DeclaredInstance<'_>, subject: &Subject<'_>) -> Option<Prior<'p>> {
        let planning = Some(self.planning).filter(|it| it.policy.reads_only_changed)?;
        let stored = planning.inventory.current(declared.node, &subject.address)?;
        Some(Prior {
            stored: Some(stored),
            live: planning.as_stored(stored, subject)?,
            importing: None,
            is_unread: true,
        })
    }

    fn prior<'s>(
        &'s self,
        declared: DeclaredInstance<'_>,
        subject: &Subject<'_>,
    ) -> Reported<Option<Prior<'s>>> {
        if let Some(stored) = self.planning.inventory.current(declared.node, &subject.address) {
            let live = self.planning.load(stored, subject)?.cloned();
            return Ok(live.map(|live| Prior {
                stored: Some(stored),
                live,
                importing: None,
                is_unread: false,
            }));
        }
        let Some(order) = declared.work.imports.get(&subject.address) else { return Ok(None) };
        let (key, mut remote) = order.fetch(subject)?;
        // Otherwise what the configuration holds secret would show as an old value, and as a change.
        let place = declared.instances.place_at(declared.position);
        let config = self
            .planning
            .walk
            .at(place, |evaluator| evaluator.decode(&declared.resource.block.body, &subject.schema.block));
        remote.value = subject.marked(&remote.value, &config.map(|it| it.marked_paths()).unwrap_or_default());
        let object = subject.encode(&remote)?.into();
        Ok(Some(Prior {
            stored: None,
            live: Live { remote, object },
            importing: Some(key),
            is_unread: false,
        }))
    }

    fn change<'s>(
        &'s self,
        declared: DeclaredInstance<'_>,
        subject: &Subject<'_>,
        prior: &mut Option<Prior<'s>>,
    ) -> Reported<ResourceChange> {
        if let Blocks::Replay(saved) = self.planning.policy.blocks
            && let Some(change) = saved.change(&subject.address).filter(|change| !change.after.is_null())
        {
            return Ok(change.clone());
        }
        let place = declared.instances.place_at(declared.position);
        let config = self
            .planning
            .walk
            .among(place, &declared.instances.memo, |evaluator| subject.arguments(evaluator))?;
        let is_familiar =
            prior.as_ref().is_some_and(|it| it.is_unread && holds_all_of(it.live.value(), &config));
        if !is_familiar {
            subject.validate(&config)?;
        }
        if self.planning.walk.policy.follows_configuration {
            self.planning.walk.require_unexcused(declared.node, &config)?;
        }
        if self.planning.policy.collects_configurations {
            self.planning.draft.configuration(&subject.address, &config);
        }
        let is_triggered = Triggers::new(self.planning).fire_for(declared)?;
        let decide = |subject: &Subject<'_>, live: Option<&Live>| {
            subject.decide(&Question {
                config: &config,
                prior: live.map(|live| &live.remote),
                forced: self.forced(&subject.address, live, is_triggered),
                create_before_destroy: self.create_before_destroy[declared.node],
            })
        };
        if let Some(Prior { live, is_unread: true, .. }) = prior {
            if let Some(no_op) = self.planning.unless_changed(subject, |it| decide(it, Some(live))) {
                return Ok(self.planning.describe(subject, Some(live), no_op));
            }
            if is_familiar {
                subject.validate(&config)?;
            }
            *prior = self.prior(declared, subject)?;
        }
        let prior = prior.as_ref();
        let live = prior.map(|prior| &prior.live);
        let mut change = self.planning.describe(subject, live, decide(subject, live)?);
        if change.action.is_replace() && self.planning.skips_destroy(declared.resource.block) {
            change.action = Action::ForgetThenCreate;
        }
        // The reference names a trigger even for a tainted object, and where there is nothing to replace yet.
        change.reason = is_triggered.then_some(Reason::ReplaceByTriggers).or(change.reason);
        change.importing = prior.and_then(|prior| prior.importing.clone());
        if change.importing.is_some() || self.planning.policy.protects.is_adopted(&change.address) {
            self.guard.judge(Some(declared.node), subject, &change, &config)?;
        }
        Ok(change)
    }

    fn forced(
        &self,
        address: &AbsResourceInstance,
        prior: Option<&Live>,
        is_triggered: bool,
    ) -> Option<Reason> {
        if prior.is_some_and(|live| live.object.is_tainted()) {
            Some(Reason::ReplaceBecauseTainted)
        } else if is_triggered {
            Some(Reason::ReplaceByTriggers)
        } else {
            let is_matched = self.replace_matching.iter().any(|pattern| pattern.contains(address));
            (is_matched || self.replace.contains(address)).then_some(Reason::ReplaceByRequest)
        }
    }

    /// Until its change is applied, an object depends on what it used to and on what it is going to.
    fn keep_ordered(
        &self,
        declared: DeclaredInstance<'_>,
        subject: &Subject<'_>,
        prior: &Prior<'_>,
        action: Option<Action>,
    ) {
        let marked = |object| with_skip_destroy(object, declared.resource.block.lifecycle.skips_destroy);
        let object = match (self.planning.policy.stores, prior.stored) {
            (Stores::Imported, Some(_)) | (Stores::Existing, None) => return,
            (Stores::Existing, Some(_)) => prior.live.object.clone(),
            (Stores::Imported, None) => marked(prior.live.object.clone()),
            (Stores::All, _) => {
                let old = &prior.live.object.dependencies;
                let new = self.planning.walk.graph.dependencies(declared.node, Some(old));
                let is_settled = action == Some(Action::NoOp) || old.is_empty() || old == new;
                let all: Dependencies =
                    if is_settled { new.clone() } else { old.iter().chain(new.iter()).cloned().collect() };
                // As in the reference, an imported object gets the flag with its next plan.
                marked(
                    prior
                        .live
                        .ordered(&all, self.create_before_destroy[declared.node] && prior.stored.is_some()),
                )
            }
        };
        self.planning.keep(subject, prior.stored, object);
    }
}

impl Planning<'_> {
    pub(super) fn describe(
        &self,
        subject: &Subject<'_>,
        prior: Option<&Live>,
        decision: Decision,
    ) -> ResourceChange {
        let before = prior.map_or_else(|| subject.null(), |live| live.value().clone());
        // Most objects of a large state do not change, and are then held once.
        let is_same = decision.action == Action::NoOp && decision.planned.value == before;
        let after = if is_same { before.clone() } else { decision.planned.value };
        let (address, provider) = (subject.address.clone(), subject.connection.address.clone());
        ResourceChange {
            moved_from: self.moved_from(&address).cloned(),
            reason: decision.reason,
            replace_paths: decision.replace_paths,
            private: decision.planned.private,
            before_identity: prior.and_then(|live| live.remote.identity.clone()),
            after_identity: decision.planned.identity,
            ..ResourceChange::new(address, provider, decision.action, before, after)
        }
    }
}
