//! Stored objects that nothing declares: orphans, deposed objects, and everything in a destroy.

use terrane_addr::{AbsResourceInstance, InstanceKey};
use terrane_diag::Diagnostic;
use terrane_state::{Object, Update};

use super::inventory::{Group, Stored};
use super::planner::{Planner, Purpose};
use crate::graph::NodeId;
use crate::schedule::Outcome;
use crate::walk::{Place, Shape, Subject};
use crate::{Action, Mode, Reason, ResourceChange};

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
        if !group.address.resource.is_managed() {
            self.drop_data(stored);
            return Ok(());
        }
        let subject = self.leftover_subject(group, stored)?;
        let Some(live) = self.load(stored, &subject)? else { return Ok(()) };
        self.keep(&subject, Some(stored), live.object.clone());
        if self.options.mode == Mode::RefreshOnly {
            return Ok(());
        }
        let is_forgotten = self.is_forgotten(group, stored);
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
