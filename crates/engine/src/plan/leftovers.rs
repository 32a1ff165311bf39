//! Stored objects that nothing declares: orphans, deposed objects, and everything in a destroy.

use terrane_addr::{AbsResourceInstance, InstanceKey};
use terrane_diag::Diagnostic;
use terrane_state::{Object, Update};
use terrane_value::Value;

use super::inventory::{Group, Stored};
use super::planner::{Planner, Purpose};
use crate::dependencies::StoredDependencies;
use crate::graph::NodeId;
use crate::schedule::Outcome;
use crate::walk::{Place, Shape, Subject};
use crate::{Action, Mode, Reason, ResourceChange, Selection};

impl Planner<'_> {
    /// The provider that the block names now, if there is a block; or else the one that made the object.
    pub(super) fn leftover_provider(&self, group: &Group, stored: &Stored) -> Option<NodeId> {
        let graph = self.walk.graph;
        let bound = group.node.and_then(|node| graph.resource(node)?.binding).map(|binding| binding.node);
        bound
            .or_else(|| graph.find_provider(&stored.provider.config))
            .filter(|_| group.address.resource.is_managed())
    }

    fn leftover_subject<'s>(&'s self, group: &Group, stored: &Stored) -> Outcome<Subject<'s>> {
        let graph = self.walk.graph;
        let resource = group.node.and_then(|node| graph.resource(node));
        let connection = match resource.and_then(|resource| resource.binding) {
            Some(binding) if binding.key.is_none() => {
                self.walk.bound_connection(Some(binding), &Place::root())?
            }
            // The key's expression went with the instance, so the state says which provider instance it had.
            binding => {
                let config = binding
                    .and_then(|it| graph.provider(it.node))
                    .map_or(&stored.provider.config, |it| &it.address);
                self.walk.stored_connection(&config.instance(stored.provider.key.clone()), &stored.address)?
            }
        };
        Ok(Subject {
            deposed: stored.deposed,
            ..self.walk.subject(stored.address.clone(), resource, connection)?
        })
    }

    pub(super) fn plan_leftover(&self, group: &Group, stored: &Stored) -> Outcome {
        if let Purpose::Import(_) = self.purpose {
            return Ok(());
        }
        let may_be_declared = self.options.mode != Mode::Destroy
            && self.walk.coverage.is_partial()
            && self.is_undecided(&stored.address);
        if !group.address.resource.is_managed() {
            if !may_be_declared {
                self.drop_data(stored);
            }
            return Ok(());
        }
        let subject = self.leftover_subject(group, stored)?;
        let live = self.load(stored, &subject)?;
        if let Some(node) = group.node.filter(|_| self.options.mode == Mode::RefreshOnly) {
            self.show_surplus(
                node,
                stored,
                live.map(|live| subject.schema.block.mark_sensitive(live.value())),
            );
        }
        let Some(live) = live else { return Ok(()) };
        self.keep(&subject, Some(stored), live.object.clone());
        if self.options.mode == Mode::RefreshOnly || may_be_declared {
            return Ok(());
        }
        let is_forgotten = self.is_forgotten(group, stored);
        if !is_forgotten && self.is_still_used(stored) {
            return Ok(());
        }
        let action = if is_forgotten { Action::Forget } else { Action::Delete };
        let provider = subject.connection.address.clone();
        let change = ResourceChange {
            deposed: stored.deposed,
            moved_from: self.moved_from(&stored.address).cloned(),
            reason: self.delete_reason(group, stored),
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
        let permitted = subject.block.map_or(Ok(()), |block| self.permit(block, &change));
        self.ledger.change(group.node, change);
        permitted
    }

    /// Whether the instances of its block, or of a module around it, could not be told.
    pub(super) fn is_undecided(&self, address: &AbsResourceInstance) -> bool {
        self.walk.graph.find_resource(&address.config()).is_some_and(|node| {
            let is_known = |(_, frame): (_, usize)| self.walk.instances(node)[frame].expansion.is_known;
            !self.walk.find_frame(&address.module).is_ok_and(|frame| frame.is_none_or(is_known))
        })
    }

    /// Lets expressions see an instance that is no longer declared, and that the run does not delete.
    pub(super) fn show_surplus(&self, node: NodeId, stored: &Stored, value: Option<Value>) {
        if let (None, Ok(Some((_, frame)))) = (stored.deposed, self.walk.find_frame(&stored.address.module)) {
            self.walk.instances(node)[frame].set_surplus(&stored.address.key, value);
            self.walk.coverage.note_gap(node);
        }
    }

    /// An object outside the selection is not updated, so it goes on using what it was made with. That is deleted
    /// only if a `-target` names it.
    fn is_still_used(&self, stored: &Stored) -> bool {
        let may_stay = match &self.options.selection {
            Selection::All => false,
            Selection::Only(_) => !self.options.selection.covers(&stored.address),
            Selection::Except(_) => true,
        };
        let relied_on = || {
            let is_left_out = |it: &AbsResourceInstance| {
                !self.selected.has_instance(self.walk.graph.find_resource(&it.config()), it)
            };
            StoredDependencies::new(&self.moved.state, &self.moved.results.moved).needed_by(is_left_out)
        };
        let is_still_used = may_stay
            && self.options.mode == Mode::Normal
            && self.relied_on.get_or_init(relied_on).contains(&stored.address);
        if is_still_used && matches!(self.purpose, Purpose::Plan) {
            let detail = format!(
                "{} is due to be deleted, but an object that this run leaves out may still use it.",
                stored.address
            );
            let warning = Diagnostic::warning("A deletion is put off", detail).about(&stored.address);
            self.walk.report.add(warning.hint("Plan without -target and -exclude, or name it in a -target."));
        }
        is_still_used
    }

    /// As in the reference, a destroy does not honour `removed` blocks. That deserves a warning.
    fn is_forgotten(&self, group: &Group, stored: &Stored) -> bool {
        let removal = self.setting.removals.lookup(&group.address);
        let Some(removal) = removal else { return self.spares(&stored.address, &stored.object) };
        if removal.block.destroy || stored.object.skips_destroy() {
            return !removal.block.destroy;
        }
        if self.options.mode == Mode::Destroy {
            let detail = format!(
                "{} is still in the state, so it is destroyed although this block would keep it.",
                group.address
            );
            let warning = Diagnostic::warning("A destroy does not honour removed blocks", detail)
                .at(removal.block.span);
            self.walk.report.add(warning.hint("To keep the object, apply the block first."));
        }
        self.options.mode != Mode::Destroy
    }

    /// Whether an object that would be deleted is forgotten because the state says so.
    pub(super) fn spares(&self, address: &AbsResourceInstance, object: &Object) -> bool {
        // The search for moves must still see the object as one that has lost its block.
        if !object.skips_destroy() || matches!(self.purpose, Purpose::Survey) {
            return false;
        }
        if self.purpose.judges(address) {
            let detail = format!(
                "The state marks {address} with \"skip_destroy\", so its object stays, and is no longer managed."
            );
            let hint =
                "To delete it, put a removed block with destroy = true in the place of its resource block.";
            self.walk
                .report
                .add(Diagnostic::warning("An object is forgotten and not deleted", detail).hint(hint));
        }
        true
    }

    /// A result that nothing declares leaves the state without a change. A destroy drops it when it is applied.
    fn drop_data(&self, stored: &Stored) {
        if self.options.mode != Mode::Destroy {
            let (addr, provider) = (stored.address.clone(), stored.provider.clone());
            self.ledger.update(Update::Object { addr, deposed: stored.deposed, provider, object: None });
        }
    }

    fn delete_reason(&self, group: &Group, stored: &Stored) -> Option<Reason> {
        if self.options.mode == Mode::Destroy || stored.deposed.is_some() {
            return None;
        }
        let Some(resource) = group.node.and_then(|node| self.walk.graph.resource(node)) else {
            let has_moved = self.moved_from(&stored.address).is_some();
            return Some(if has_moved {
                Reason::DeleteBecauseNoMoveTarget
            } else {
                Reason::DeleteBecauseNoResourceConfig
            });
        };
        if let Ok(None) = self.walk.find_frame(&stored.address.module) {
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
