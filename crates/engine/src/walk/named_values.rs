//! Variables, locals and outputs.

use terrane_addr::Checkable;
use terrane_config::{Local, Output, Variable};
use terrane_diag::{Diagnostic, Span};
use terrane_lang::{Memo, conversion_failure, has_assumptions, is_pure};
use terrane_value::{Marks, Type, Value};

use super::checks::unjudged;
use super::{FrameId, Place, Rule, Walk, each};
use crate::graph::{Cause, Edge, NodeId, NodeKind, ROOT};
use crate::schedule::Reported;

impl Walk<'_> {
    pub(super) fn variable(&self, node: NodeId, variable: &Variable) -> Reported<Vec<Value>> {
        let module = self.graph.nodes[node].module;
        let frames = self.frames_of(node)?;
        let checkable =
            |module: &_| Checkable::Variable { module: Clone::clone(module), name: variable.name.clone() };
        self.expect_checks(node, frames.clone().map(|(_, frame)| checkable(&frame.address)));
        // The instances of one call share what does not depend on their key.
        let mut shared = (None, Memo::default());
        let mut last = None;
        each(frames, |(position, frame)| {
            if shared.0 != Some(frame.parent) {
                shared = (Some(frame.parent), Memo::default());
            }
            let given = self.given_value(node, variable, position, &shared.1)?;
            let value = shared_final_value(variable, given, &mut last);
            let value = self.unless_excused(node, &frame.address, value)?;
            if !variable.validations.is_empty() {
                let place = Place::new(module, position).with_self(node, value.clone());
                let judgement = self.at(place, |evaluator| {
                    self.judge_unless_excused(
                        node,
                        &frame.address,
                        evaluator,
                        &variable.validations,
                        Rule::Validation,
                    )
                });
                self.record_check(node, checkable(&frame.address), judgement.unwrap_or_else(unjudged))?;
            }
            // A module is validated for any caller.
            let any = || Value::unknown(variable.constraint.value_type()).with_marks(variable.marks());
            Ok(if self.policy.is_generic { any() } else { value })
        })
    }

    fn given_value(
        &self,
        node: NodeId,
        variable: &Variable,
        frame: FrameId,
        memo: &Memo,
    ) -> Reported<Option<(Value, Span)>> {
        let module = self.graph.nodes[node].module;
        let given = match self.graph.modules[module].caller {
            None if self.policy.is_generic => return Ok(Some((Value::dynamic(), variable.span))),
            None => self.inputs.get(&variable.name).map(|input| (input.value.clone(), input.span)),
            Some((_, call)) => match call.arguments.get(&variable.name) {
                Some(argument) => {
                    let place = self.caller_place(module, frame)?.read_for(node);
                    let value = self.among(place, memo, |evaluator| evaluator.eval(&argument.expr));
                    let address = &self.frames(module)?.all[frame].address;
                    Some((self.unless_excused(node, address, value)?, argument.expr.span))
                }
                None => None,
            },
        };
        if let (Some(message), Some((value, span))) = (&variable.deprecated, &given)
            && !value.is_null()
        {
            let detail = format!("The variable {:?} is deprecated: {message}", variable.name);
            let warning = Diagnostic::warning("Variable marked as deprecated by the module author", detail);
            self.report.add(warning.of_kind(terrane_diag::Kind::Deprecation).at(*span).or_at(variable.span));
        }
        Ok(given)
    }

    pub(super) fn local(&self, node: NodeId, local: &Local) -> Reported<Vec<Value>> {
        let module = self.graph.nodes[node].module;
        each(self.frames_of(node)?, |(position, frame)| {
            if self.overridden(&frame.address).is_some() {
                return Ok(Value::dynamic());
            }
            if let Some(constant) = local.constant.get() {
                return Ok(constant.clone());
            }
            let value =
                self.at(Place::new(module, position).read_for(node), |evaluator| evaluator.eval(&local.expr));
            match value {
                // No later walk is charged for what is kept, so not much may be.
                Ok(value) if self.is_constant(node, position, local) && !self.budget.is_much_used() => {
                    Ok(local.constant.get_or_init(|| value).clone())
                }
                value => self.unless_excused(node, &frame.address, value),
            }
        })
    }

    /// Whether a local has just been computed from literals and constant locals alone.
    fn is_constant(&self, node: NodeId, frame: FrameId, local: &Local) -> bool {
        let is_settled = |edge: &Edge| match self.graph.nodes[edge.to].kind {
            NodeKind::Local(read) => {
                let values = read.constant.get().zip(self.value(edge.to, frame));
                values.is_some_and(|(constant, seen)| constant.is_identical(seen))
            }
            _ => edge.cause == Cause::Structure,
        };
        self.graph.nodes[node].edges.iter().all(is_settled)
            && local.expr.free_traversals().iter().all(|reference| &*reference.root == "local")
            && is_pure(&local.expr)
    }

    pub(super) fn output(
        &self,
        node: NodeId,
        output: &Output,
        settled: Option<&Value>,
    ) -> Reported<Vec<Value>> {
        let module = self.graph.nodes[node].module;
        let frames = self.frames_of(node)?;
        let checkable =
            |module: &_| Checkable::Output { module: Clone::clone(module), name: output.name.clone() };
        self.expect_checks(node, frames.clone().map(|(_, frame)| checkable(&frame.address)));
        each(frames, |(position, frame)| {
            let value = self.at(Place::new(module, position).read_for(node), |evaluator| {
                if let Some(given) = self.overridden(&frame.address) {
                    return Ok(given.get(&output.name).cloned().unwrap_or(Value::null(Type::Dynamic)));
                }
                if !output.preconditions.is_empty() {
                    let conditions = &output.preconditions;
                    let Some(judgement) =
                        self.judge_unless_excused(node, &frame.address, evaluator, conditions, Rule::Output)
                    else {
                        return Ok(Value::dynamic());
                    };
                    self.record_check(node, checkable(&frame.address), judgement)?;
                }
                let value = match settled {
                    None => evaluator.eval(&output.expr).and_then(|value| Ok(typed(output, value)?)),
                    // The plan knew the value only on the author's word, which is checked now.
                    Some(value) if has_assumptions(&output.expr) => {
                        evaluator.eval(&output.expr).map(|_| value.clone())
                    }
                    Some(value) => Ok(value.clone()),
                };
                self.unless_excused(node, &frame.address, value)
            })?;
            if module == ROOT {
                self.report.ok(self.budget.spell_out(&value, output.expr.span))?;
            }
            self.report.ok(exported(output, value, module == ROOT))
        })
    }
}

fn marks_if(sensitive: bool, ephemeral: bool) -> Marks {
    let chosen = [(sensitive, Marks::SENSITIVE), (ephemeral, Marks::EPHEMERAL)];
    chosen.into_iter().filter_map(|(is_set, mark)| is_set.then_some(mark)).collect()
}

/// `last` is the previous argument and its result. Instances often get the same large value, which is then
/// converted once.
fn shared_final_value(
    variable: &Variable,
    given: Option<(Value, Span)>,
    last: &mut Option<(Value, Value)>,
) -> Result<Value, Diagnostic> {
    let Some((argument, span)) = given else { return final_value(variable, None) };
    if let Some((_, value)) = last.as_ref().filter(|(earlier, _)| earlier.is_identical(&argument)) {
        return Ok(value.clone());
    }
    let value = final_value(variable, Some((argument.clone(), span)))?;
    *last = Some((argument, value.clone()));
    Ok(value)
}

/// Converts what was given, or falls back on the default.
fn final_value(variable: &Variable, given: Option<(Value, Span)>) -> Result<Value, Diagnostic> {
    let value = match given {
        None => variable.default.clone().ok_or_else(|| unset_variable(variable))?,
        Some((value, span)) if value.deep_marks().is_ephemeral() && !variable.ephemeral => {
            let detail =
                format!("The value for var.{} is ephemeral, but the variable is not.", variable.name);
            let error = Diagnostic::error("Variable does not allow ephemeral value", detail).at(span);
            return Err(error.or_at(variable.span).hint("Add \"ephemeral = true\" to the variable."));
        }
        Some((value, span)) => variable.settle(Some(&value), span)?,
    };
    Ok(value.with_marks(variable.marks()))
}

fn typed(output: &Output, value: Value) -> Result<Value, Diagnostic> {
    output.constraint.convert(&value).map_err(|error| {
        let shown = value.with_marks(marks_if(output.sensitive, output.ephemeral));
        let reason = conversion_failure(&error, &shown, &output.constraint.ty);
        let detail = format!("The value of output {:?} does not fit its type: {reason}.", output.name);
        Diagnostic::error("Invalid output value", detail).at(output.expr.span)
    })
}

/// The value that an output hands on, if it may.
fn exported(output: &Output, value: Value, is_root: bool) -> Result<Value, Diagnostic> {
    let name = &output.name;
    if value.deep_marks().is_ephemeral() && (is_root || !output.ephemeral) {
        let detail = format!("The value of output {name:?} is derived from an ephemeral value.");
        let hint = if is_root {
            "Outputs of the root module are stored, so they cannot be ephemeral."
        } else {
            "Add \"ephemeral = true\" to the output."
        };
        return Err(Diagnostic::error("Output does not allow ephemeral value", detail)
            .at(output.expr.span)
            .hint(hint));
    }
    if is_root && value.deep_marks().is_sensitive() && !output.sensitive {
        let detail =
            format!("The value of output {name:?} holds sensitive data, which would be shown in plain text.");
        return Err(Diagnostic::error("Output refers to sensitive values", detail)
            .at(output.span)
            .hint("If you mean to export it, add \"sensitive = true\" to the output."));
    }
    let deprecation = if output.deprecated.is_some() && !is_root { Marks::DEPRECATED } else { Marks::NONE };
    Ok(value.with_marks(marks_if(output.sensitive, output.ephemeral) | deprecation))
}

pub(crate) fn unset_variable(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error(
        "No value for required variable",
        format!("The variable {name:?} is not set. It needs a value, since it has no default."),
    )
    .at(variable.span)
    .hint(format!("Set it with -var, -var-file or TF_VAR_{name}."))
}
