//! What validation, plan and apply all do with an action: finding its instances, and its arguments.

use std::fmt::Display;

use index_vec::IndexVec;
use terrane_addr::{AbsActionInstance, InstanceKey, ModuleInstance};
use terrane_config::ActionTrigger;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::path_span;
use terrane_provider::{Provider, Response};
use terrane_value::{Marks, Type, Value};

use super::subject::place_answer;
use super::{Cell, Expansion, FrameId, Place, Repeat, Walk, each};
use crate::graph::{ActionNode, NodeId};
use crate::schedule::Reported;

impl Walk<'_> {
    pub(super) fn expand_action(
        &self,
        node: NodeId,
        action: &ActionNode<'_>,
    ) -> Reported<IndexVec<FrameId, Expansion>> {
        let (module, mut taken) = (self.graph.nodes[node].module, 0);
        let all = each(self.frames_of(node)?, |(frame, _)| {
            let place = Place::new(module, frame).read_for(node);
            let expansion = self.expand(node, place, &action.block.repetition, taken)?;
            taken += expansion.keys.len();
            Ok(expansion)
        })?;
        Ok(all.into())
    }

    /// Where the expressions of a node's block are evaluated. Its module instance may no longer be declared.
    pub fn place_in(&self, node: NodeId, module: &ModuleInstance) -> Place {
        match self.find_frame(module) {
            Ok(Some((module, frame))) => Place::new(module, frame),
            _ => Place::departed(self.graph.nodes[node].module, module),
        }
    }

    /// `None` if they cannot be told.
    pub fn action_instances(&self, node: NodeId, module: &ModuleInstance) -> Option<&Expansion> {
        let (_, frame) = self.find_frame(module).ok()??;
        match self.cells[node].get()? {
            Cell::Expansions(all) => all.get(frame).filter(|it| it.is_known),
            _ => None,
        }
    }

    /// Of an instance that is not declared, only the key is left.
    pub fn action_place(&self, node: NodeId, address: &AbsActionInstance, caller: Option<Value>) -> Place {
        let declared = self.action_instances(node, &address.module);
        let repeat = declared.and_then(|all| Some(all.repeat(all.position(&address.key)?)));
        let place = self.place_in(node, &address.module).read_for(node).called_by(caller);
        place.repeating(repeat.unwrap_or_else(|| Repeat::of_key(&address.key)))
    }

    /// Evaluates the `config` block, and has the provider validate it. The schema's secrets are marked too.
    pub fn action_config(
        &self,
        action: &ActionNode<'_>,
        place: Place,
        provider: &dyn Provider,
        about: &dyn Display,
    ) -> Reported<Value> {
        let (block, schema) = (action.block, &action.schema.block);
        let config = self.at(place, |evaluator| evaluator.decode(&block.config, schema));
        let config = self.report.ok(config.map_err(|errors| {
            errors.into_iter().map(|it| it.or_at(block.span).about(about)).collect::<Diagnostics>()
        }))?;
        let stored = schema.without_write_only(&config).paths_with(Marks::EPHEMERAL);
        let errors = stored.iter().map(|path| {
            let detail = format!(
                "{}{path} would be in the plan, so it cannot take an ephemeral value.",
                block.address
            );
            Diagnostic::error("Ephemeral value used in non-ephemeral context", detail)
                .at(path_span(&block.config, path))
                .hint("Only write-only arguments take ephemeral values.")
        });
        self.report.add_all(errors.collect())?;
        let mut write_only = schema.write_only_paths(&config);
        write_only.retain(|path| path.get(&config).is_none_or(|value| !value.is_null()));
        let config = schema.mark_sensitive(&config).mark_each(&write_only, Marks::EPHEMERAL);
        let answer = provider.validate_action_config(&block.address.type_name, &config.unmark_deep().0);
        self.report.add_all(action.hear(answer, about, &config)).map(|()| config)
    }

    /// Whether a trigger fires; `None` if that is unknown.
    pub fn trigger_condition(&self, trigger: &ActionTrigger, place: Place) -> Reported<Option<bool>> {
        let Some(condition) = &trigger.condition else { return Ok(Some(true)) };
        let value = self.report.ok(self.at(place, |evaluator| evaluator.eval_as(condition, &Type::Bool)))?;
        if value.marks().is_ephemeral() {
            let detail = "This condition is ephemeral, but the plan records whether the actions run.";
            return Err(self.report.fail(Diagnostic::error("Invalid condition", detail).at(condition.span)));
        }
        Ok(value.is_known().then(|| value.as_bool() == Some(true)))
    }
}

impl ActionNode<'_> {
    /// What the provider said, pointed into the `config` block, and without the secrets of `config`.
    pub fn hear(&self, response: Response<()>, about: &dyn Display, config: &Value) -> Diagnostics {
        place_answer(response, Some((&self.block.config, self.block.span)), about, config).1
    }

    pub fn admits(&self, key: &InstanceKey) -> bool {
        super::Shape::of(&self.block.repetition).admits(key)
    }
}
