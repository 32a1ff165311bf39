//! What keeps an object from being destroyed: `prevent_destroy` refuses the plan, and `destroy = false` forgets it.

use terrane_config::Resource;
use terrane_diag::Diagnostic;
use terrane_value::{Type, convert};

use super::inventory::StoredObject;
use super::planning::Planning;
use crate::graph::{Graph, NodeId, ResourceNode};
use crate::schedule::Reported;
use crate::{Reason, ResourceChange};

const REFUSED: &str = "Instance cannot be destroyed";
const INVALID: &str = "Invalid value for prevent_destroy";

impl Planning<'_> {
    /// Enforces the `prevent_destroy` of the block at `node`. Only a plain `false` lets an object go.
    pub(super) fn permit(&self, node: NodeId, change: &ResourceChange) -> Reported {
        let address = &change.address;
        let is_at_stake =
            change.action.destroys() && change.deposed.is_none() && self.policy.protects.covers(address);
        let block = self.walk.graph.resource(node).filter(|_| is_at_stake).map(|resource| resource.block);
        let Some((block, expr)) = block.and_then(|it| Some((it, it.lifecycle.prevent_destroy.as_ref()?)))
        else {
            return Ok(());
        };
        let value = self.walk.report.ok(self.walk.eval_in_instance(node, &address.module, expr))?;
        let refusal = |summary: &str, cause: &str| {
            Diagnostic::error(summary, format!("This plan would destroy {address}, {cause}.")).at(expr.span)
        };
        let error = match convert(&value, &Type::Bool).ok() {
            _ if value.deep_marks().is_sensitive() => refusal(INVALID, "and its prevent_destroy is sensitive")
                .hint("The verdict would give the value away. If it is no secret, use nonsensitive()."),
            _ if value.deep_marks().is_ephemeral() => {
                refusal(INVALID, "and its prevent_destroy is ephemeral, so it may differ during the apply")
            }
            None => refusal(INVALID, "and its prevent_destroy is not a bool"),
            Some(it) if it.is_null() => {
                refusal(INVALID, "and its prevent_destroy is null").hint("To allow that, give false.")
            }
            Some(it) if it.as_bool() == Some(false) => return Ok(()),
            Some(it) if it.is_known() => refusal(REFUSED, "which its lifecycle.prevent_destroy forbids").at(block.span).hint(
                "Undo the change that causes this, leave the resource out with -exclude, or switch prevent_destroy off.",
            ),
            Some(_) if matches!(self.walk.find_frame(&address.module), Ok(None)) => {
                refusal(INVALID, "and its prevent_destroy cannot be worked out, since its module instance is gone")
                    .hint(format!("Declare it again, and run: terrane destroy -target='{}'", address.module))
            }
            Some(_) => refusal(INVALID, "and its prevent_destroy is not known until the apply")
                .hint("First apply what it depends on, leaving this resource out with -exclude."),
        };
        Err(self.walk.report.fail(error.about(address)))
    }

    /// Whether a replacement of one of the block's instances leaves the old object in place.
    pub(super) fn skips_destroy(&self, block: &Resource) -> bool {
        block.lifecycle.skips_destroy && self.policy.honours_skip_destroy
    }

    /// A pipeline may skip the apply of a plan without changes, and the block may be deleted next.
    pub(super) fn note_unstored_mark(&self, resource: &ResourceNode<'_>) {
        if self.policy.is_shown && self.skips_destroy(resource.block) {
            let detail = format!(
                "It outlives the block of {} only once an apply has stored it, even one without changes.",
                resource.address
            );
            self.walk.report.add(
                Diagnostic::warning("destroy = false is not stored yet", detail).at(resource.block.span),
            );
        }
    }

    /// Why an object that nothing declares is forgotten and not deleted, if it is. No apply can clear its mark now.
    pub(super) fn reason_to_forget(&self, block: Option<&Resource>, stored: &StoredObject) -> Option<Reason> {
        if block.is_some_and(|block| self.skips_destroy(block)) {
            return Some(Reason::ForgetBecauseConfigured);
        }
        if !(stored.object.skip_destroy && self.policy.honours_skip_destroy) {
            return None;
        }
        if self.policy.protects.covers(&stored.address) {
            let detail = format!(
                "The state marks {} with \"skip_destroy\", so its object stays, and is no longer managed.",
                stored.address
            );
            let hint = "To delete it, first apply it without destroy = false, or put a removed block with \
                        destroy = true in the place of its resource block.";
            self.walk
                .report
                .add(Diagnostic::warning("An object is forgotten and not deleted", detail).hint(hint));
        }
        Some(Reason::ForgetBecauseMarked)
    }
}

/// What has to be evaluated before the `prevent_destroy` of the block at `node` can be.
pub(super) fn protection_inputs(graph: &Graph<'_>, node: NodeId) -> Vec<NodeId> {
    let written = graph.resource(node).and_then(|resource| resource.block.lifecycle.prevent_destroy.as_ref());
    let Some(span) = written.map(|expr| expr.span) else { return Vec::new() };
    graph.nodes[node].edges.iter().filter(|edge| span.encloses(edge.span)).map(|edge| edge.to).collect()
}
