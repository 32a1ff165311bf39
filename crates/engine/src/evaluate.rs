//! Evaluating expressions of one's own in a module, as `console` and `test` do.

use terrane_addr::{ModuleInstance, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Budget, Evaluator, ProviderCall, ProviderFunction, Scope};
use terrane_state::State;
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use crate::graph::{Graph, ModuleId, NodeId, NodeKind};
use crate::schedule::Reported;
use crate::walk::{Place, ProviderPool, Walk, WalkPolicy};
use crate::{Context, InputValue, Inputs, Mode, Plan, Selection};

/// Where the resources' values come from.
#[derive(Clone, Copy)]
pub enum Values<'a> {
    State(&'a State),
    Plan(&'a Plan),
}

/// Configures no provider and reads no object. What is not stored or not set is unknown.
pub fn evaluate<R>(
    context: &Context<'_>,
    values: Values<'_>,
    inputs: &Inputs,
    work: impl FnOnce(&Evaluator<'_>) -> R,
) -> (Option<R>, Diagnostics) {
    evaluate_in(context, values, inputs, &ModuleInstance::root(), work)
}

/// The same, with the names of one module instance.
pub fn evaluate_in<R>(
    context: &Context<'_>,
    values: Values<'_>,
    inputs: &Inputs,
    instance: &ModuleInstance,
    work: impl FnOnce(&Evaluator<'_>) -> R,
) -> (Option<R>, Diagnostics) {
    let graph = match Graph::build(context, &State::default()) {
        Ok(graph) => graph,
        Err(errors) => return (None, errors),
    };
    let mut inputs = inputs.clone();
    for variable in context.config.module.variables.values().filter(|variable| variable.default.is_none()) {
        inputs
            .entry(variable.name.clone())
            .or_insert(InputValue { value: Value::dynamic(), span: variable.span });
    }
    let pool = ProviderPool::default();
    let (policy, selection) = match values {
        Values::State(_) => (WalkPolicy::EXPLORE, &Selection::All),
        Values::Plan(plan) => {
            (WalkPolicy::EXPLORE.following_configuration(plan.mode == Mode::Normal), &plan.selection)
        }
    };
    let mut walk = Walk::new(context, &graph, &pool, policy, &inputs).selecting(selection);
    match values {
        Values::State(_) => walk.functions.pure_only = false,
        Values::Plan(plan) => walk.functions.plan_timestamp = Some(plan.timestamp),
    }
    walk.run_nodes(|node| recollect(&walk, values, node));
    let (module, frame) = match walk.find_frame(instance) {
        Ok(Some(found)) => found,
        missing => {
            walk.report.add(no_instance(instance, missing.is_ok()));
            return (None, walk.finish());
        }
    };
    let result = walk.at(Place::new(module, frame), |placed| {
        work(&Evaluator::new(&CheckedScope { walk: &walk, module, inner: placed.scope() }, &walk.functions))
    });
    (Some(result), walk.finish())
}

fn no_instance(instance: &ModuleInstance, is_certain: bool) -> Diagnostic {
    let error = |detail| Diagnostic::error("No such module instance", detail);
    match is_certain {
        true => error(format!("The configuration does not declare {instance}."))
            .hint("A call with count or for_each needs its key, as in module.example[0]."),
        false => error(format!("Whether {instance} exists cannot be told yet.")),
    }
}

/// Holds references against the schemas, as the graph does for those of the configuration. Otherwise `try` and
/// `can` would hide a misspelt attribute.
struct CheckedScope<'w, 'a> {
    walk: &'w Walk<'a>,
    module: ModuleId,
    inner: &'w dyn Scope,
}

impl Scope for CheckedScope<'_, '_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.walk.graph.reference_fault(self.walk.context, self.module, traversal) {
            Some(fault) => Err(fault),
            None => self.inner.resolve(traversal),
        }
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.inner.provider_function(call)
    }

    fn budget(&self) -> Option<&Budget> {
        self.inner.budget()
    }

    fn note_deprecated(&self, expr: &Expr) {
        self.inner.note_deprecated(expr);
    }
}

pub(crate) fn recollect(walk: &Walk<'_>, values: Values<'_>, node: NodeId) -> Reported {
    match (&walk.graph.nodes[node].kind, values) {
        (NodeKind::Provider(_) | NodeKind::Check(_), _) => {}
        (NodeKind::Resource(resource), _) if resource.mode() == ResourceMode::Ephemeral => {}
        (NodeKind::Resource(resource), Values::State(state)) => {
            walk.recall_resource(node, resource, state)?
        }
        (NodeKind::Resource(resource), Values::Plan(plan)) => walk.foresee_resource(node, resource, plan)?,
        (NodeKind::Local(_) | NodeKind::Output(_), values) => {
            // An apply skips what no change needs, and so leaves the plan's unknowns there.
            let usable = |value: &Value| matches!(values, Values::Plan(_)) || value.is_wholly_known();
            if walk.replay(node, usable).is_none() {
                walk.visit(node)?;
            }
        }
        _ => walk.visit(node)?,
    }
    Ok(())
}
