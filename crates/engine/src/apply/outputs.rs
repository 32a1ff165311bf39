//! The root outputs that an apply stores. What the plan showed of one is never worked out again, since a file
//! or a folder that it was read from may have changed since the review.

use terrane_config::Output;
use terrane_diag::Diagnostic;
use terrane_state::{State, Update};
use terrane_value::Value;

use super::Applier;
use crate::Action;
use crate::graph::NodeId;
use crate::object::{assert_compatible, is_compatible};
use crate::stored::stored_output;
use crate::walk::FIRST_FRAME;

impl Applier<'_> {
    /// The value of a root output, if the plan knew all of it.
    pub(super) fn settled_output(&self, block: &Output) -> Option<&Value> {
        self.plan.outputs.get(&block.name).map(|change| &change.after).filter(|it| it.is_wholly_known())
    }

    pub(super) fn output_updates(&self, state: &State) -> Vec<Update> {
        let gone = self.plan.outputs.iter().filter(|(_, change)| change.action == Action::Delete);
        let found = self.walk.graph.root_outputs().filter_map(|(node, block)| {
            let value = self.final_output(node, block)?;
            // It reads something that this run left out, and other states may rely on the value that it has.
            let is_kept = !value.is_wholly_known() && state.outputs.contains_key(&block.name);
            (!is_kept).then(|| (block.name.clone(), stored_output(block, &value)))
        });
        let outputs = gone.map(|(name, _)| (name.clone(), None)).chain(found);
        let changed = outputs.filter(|(name, output)| state.outputs.get(name) != output.as_ref());
        changed.map(|(name, output)| Update::Output { name, output }).collect()
    }

    fn final_output(&self, node: NodeId, block: &Output) -> Option<Value> {
        let planned = &self.plan.outputs.get(&block.name)?.after;
        let actual = self.walk.value(node, FIRST_FRAME)?.unmark_deep().0;
        if is_compatible(planned, &actual) || self.reads_surprising_result(node) {
            return Some(actual);
        }
        let completed = completed(planned, &actual).filter(|it| is_compatible(planned, it));
        if completed.is_none() {
            let detail = format!(
                "The output {:?} no longer fits what the plan showed, so it keeps its stored value. A file that it \
                 reads may have changed.",
                block.name
            );
            let error = Diagnostic::error("Output changed since the plan", detail).at(block.span);
            self.walk.report.add(error.hint("Plan again."));
        }
        completed
    }

    /// Providers built on the old SDK may give other values than they planned. Those are the object's real ones.
    fn reads_surprising_result(&self, node: NodeId) -> bool {
        self.walk.graph.resource_ancestors(node).iter().any(|&ancestor| {
            let Some(resource) = self.walk.graph.resource(ancestor) else { return false };
            self.walk.instances(ancestor).iter().any(|instances| {
                instances.expansion.keys.iter().any(|key| {
                    let change = self.plan.change(&instances.address.instance(key.clone()));
                    let made = change.filter(|it| it.action.is_change()).zip(instances.get(key));
                    made.is_some_and(|(change, actual)| {
                        let [planned, actual] = [&change.after, &actual].map(|it| it.unmark_deep().0);
                        !assert_compatible(&resource.schema.block, &planned, &actual).is_empty()
                    })
                })
            })
        })
    }
}

/// `planned`, with its unknown parts taken from `actual`. `None` if they cannot be found there.
fn completed(planned: &Value, actual: &Value) -> Option<Value> {
    let fill = &mut |path: &terrane_value::Path, part: Value| {
        if part.is_known() {
            return Ok(part);
        }
        path.get(actual).filter(|found| found.ty().conforms_to(part.ty())).cloned().ok_or(())
    };
    planned.try_transform(fill).ok()
}
