//! Stored objects that nothing declares: orphans, deposed objects, and everything in a destroy.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, InstanceKey};
use terrane_diag::Diagnostic;
use terrane_state::Update;

use super::inventory::{Group, StoredObject};
use super::planning::Planning;
use super::policy::Leftovers;
use crate::dependencies::StoredDependencies;
use crate::moves::Removals;
use crate::schedule::Reported;
use crate::walk::{Place, Shape, Subject};
use crate::{Action, Reason, ResourceChange, Selection, schema_for_kept_store};

pub(super) struct LeftoverPlanner<'p, 'a> {
    planning: &'p Planning<'a>,
    removals: &'a Removals<'a>,
    /// The stored instances that those outside the selection depend on.
    relied_on: OnceLock<FxHashSet<AbsResourceInstance>>,
}

impl<'p, 'a> LeftoverPlanner<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>, removals: &'a Removals<'a>) -> Self {
        LeftoverPlanner { planning, removals, relied_on: OnceLock::new() }
    }

    fn is_destroying(&self) -> bool {
        self.planning.policy.leftovers == Leftovers::Destroy
    }

    fn subject<'s>(&'s self, group: &Group, stored: &StoredObject) -> Reported<Subject<'s>> {
        let graph = self.planning.walk.graph;
        let resource = group.node.and_then(|node| graph.resource(node));
        let connection = match resource.and_then(|resource| resource.binding) {
            Some(binding) if binding.key.is_none() => {
                self.planning.walk.bound_connection(Some(binding), &Place::root())?
            }
            // The key's expression went with the instance, so the state says which provider instance it had.
            binding => {
                let config = binding
                    .and_then(|it| graph.provider(it.node))
                    .map_or(&stored.provider.config, |it| &it.address);
                self.planning
                    .walk
                    .stored_connection(&config.instance(stored.provider.key.clone()), &stored.address)?
            }
        };
        let subject = self.planning.walk.subject(stored.address.clone(), resource, connection)?;
        let kept =
            schema_for_kept_store(&stored.provider.config.provider, &stored.address.resource, &stored.object);
        Ok(Subject { deposed: stored.deposed, schema: kept.unwrap_or(subject.schema), ..subject })
    }

    pub fn plan(&self, group: &Group, stored: &StoredObject) -> Reported {
        let fate = self.planning.policy.leftovers;
        if fate == Leftovers::Skip {
            return Ok(());
        }
        let may_be_declared = !self.is_destroying()
            && self.planning.walk.is_partial()
            && self.planning.is_undecided(&stored.address);
        if !group.address.resource.is_managed() {
            if !may_be_declared {
                self.drop_data(stored);
            }
            return Ok(());
        }
        let subject = self.subject(group, stored)?;
        let live = self.planning.load(stored, &subject)?;
        if let Some(node) = group.node.filter(|_| fate == Leftovers::Keep) {
            self.planning.show_surplus(
                node,
                stored,
                live.map(|live| subject.schema.block.mark_sensitive(live.value())),
            );
        }
        let Some(live) = live else { return Ok(()) };
        self.planning.keep(&subject, Some(stored), live.object.clone());
        if fate == Leftovers::Keep || may_be_declared {
            return Ok(());
        }
        let (is_forgotten, reason) = self.fate(group, stored);
        if !is_forgotten && self.is_still_used(stored) {
            return Ok(());
        }
        let action = if is_forgotten { Action::Forget } else { Action::Delete };
        let provider = subject.connection.address.clone();
        let change = ResourceChange {
            deposed: stored.deposed,
            moved_from: self.planning.moved_from(&stored.address).cloned(),
            reason: reason.or_else(|| self.delete_reason(group, stored)),
            private: if is_forgotten { Vec::new() } else { subject.plan_destruction(&live.remote)? },
            before_identity: live.remote.identity.clone(),
            ..ResourceChange::new(
                stored.address.clone(),
                provider,
                action,
                live.value().clone(),
                subject.null(),
            )
        };
        let permitted = group.node.map_or(Ok(()), |node| self.planning.permit(node, &change));
        self.planning.draft.change(group.node, change);
        permitted
    }

    /// An object outside the selection is not updated, so it goes on using what it was made with. That is deleted
    /// only if a `-target` names it.
    fn is_still_used(&self, stored: &StoredObject) -> bool {
        let selected = &self.planning.walk.coverage.selected;
        let may_stay = match selected.selection {
            Selection::All => false,
            Selection::Only(_) => !selected.addresses.covers(&stored.address),
            Selection::Except(_) => true,
        };
        let relied_on = || {
            let is_left_out = |it: &AbsResourceInstance| {
                !selected.has_instance(self.planning.walk.graph.find_resource(&it.config()), it)
            };
            StoredDependencies::new(&self.planning.moved.state, &self.planning.moved.results.moved)
                .needed_by(is_left_out)
        };
        let is_still_used = may_stay
            && !self.is_destroying()
            && self.relied_on.get_or_init(relied_on).contains(&stored.address);
        if is_still_used && self.planning.policy.is_shown {
            let detail = format!(
                "{} is due to be deleted, but an object that this run leaves out may still use it.",
                stored.address
            );
            let warning = Diagnostic::warning("A deletion is put off", detail).about(&stored.address);
            self.planning
                .walk
                .report
                .add(warning.hint("Plan without -target and -exclude, or name it in a -target."));
        }
        is_still_used
    }

    /// Whether an object is forgotten, with the reason if that is `destroy = false`.
    fn fate(&self, group: &Group, stored: &StoredObject) -> (bool, Option<Reason>) {
        let Some(removal) = self.removals.lookup(&group.address) else {
            let block =
                group.node.and_then(|node| self.planning.walk.graph.resource(node)).map(|it| it.block);
            let reason = self.planning.reason_to_forget(block, stored);
            return (reason.is_some(), reason);
        };
        if removal.block.destroy || stored.object.skip_destroy {
            return (!removal.block.destroy, None);
        }
        // As in the reference, a destroy does not honour `removed` blocks. That deserves a warning.
        if self.is_destroying() {
            let detail = format!(
                "{} is still in the state, so it is destroyed although this block would keep it.",
                group.address
            );
            let warning = Diagnostic::warning("A destroy does not honour removed blocks", detail)
                .at(removal.block.span);
            self.planning.walk.report.add(warning.hint("To keep the object, apply the block first."));
        }
        (!self.is_destroying(), None)
    }

    /// A result that nothing declares leaves the state without a change. A destroy drops it when it is applied.
    fn drop_data(&self, stored: &StoredObject) {
        if !self.is_destroying() {
            let (addr, provider) = (stored.address.clone(), stored.provider.clone());
            self.planning.draft.update(Update::Object {
                addr,
                deposed: stored.deposed,
                provider,
                object: None,
            });
        }
    }

    fn delete_reason(&self, group: &Group, stored: &StoredObject) -> Option<Reason> {
        if self.is_destroying() || stored.deposed.is_some() {
            return None;
        }
        let Some(resource) = group.node.and_then(|node| self.planning.walk.graph.resource(node)) else {
            let has_moved = self.planning.moved_from(&stored.address).is_some();
            return Some(if has_moved {
                Reason::DeleteBecauseNoMoveTarget
            } else {
                Reason::DeleteBecauseNoResourceConfig
            });
        };
        if let Ok(None) = self.planning.walk.find_frame(&stored.address.module) {
            return Some(Reason::DeleteBecauseNoModule);
        }
        Some(match (Shape::of(&resource.block.repetition), &stored.address.key) {
            (Shape::Count, InstanceKey::Int(_)) => Reason::DeleteBecauseCountIndex,
            (Shape::ForEach, InstanceKey::Str(_)) => Reason::DeleteBecauseEachKey,
            (Shape::Enabled, InstanceKey::None) => Reason::DeleteBecauseEnabledFalse,
            _ => Reason::DeleteBecauseWrongRepetition,
        })
    }
}
