//! Evaluating expressions of one's own in the root module, as `console` and `test` do.

use terrane_addr::ResourceMode;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Budget, Evaluator, ProviderCall, ProviderFunction, Scope};
use terrane_state::State;
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use crate::graph::{Graph, NodeKind, Selected};
use crate::schedule::{Outcome, Steps};
use crate::walk::{Coverage, Phase, Place, ProviderPool, Walk};
use crate::{Context, InputValue, Inputs, Mode, Plan};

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
    let mut walk = Walk::new(context, &graph, &pool, Phase::Explore, &inputs);
    match values {
        Values::State(_) => walk.functions.pure_only = false,
        Values::Plan(plan) => {
            walk.functions.plan_timestamp = Some(plan.timestamp);
            walk.coverage = Coverage::new(Selected::new(&graph, &plan.selection), plan.mode == Mode::Normal);
        }
    }
    walk.run(&graph.dag, &Recollection { walk: &walk, values });
    let result = walk.at(Place::root(), |root| {
        work(&Evaluator::new(&CheckedScope { walk: &walk, root: root.scope() }, &walk.functions))
    });
    (Some(result), walk.finish())
}

/// Holds references against the schemas, as the graph does for those of the configuration. Otherwise `try` and
/// `can` would hide a misspelt attribute.
struct CheckedScope<'w, 'a> {
    walk: &'w Walk<'a>,
    root: &'w dyn Scope,
}

impl Scope for CheckedScope<'_, '_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.walk.graph.reference_fault(self.walk.context, traversal) {
            Some(fault) => Err(fault),
            None => self.root.resolve(traversal),
        }
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.root.provider_function(call)
    }

    fn budget(&self) -> Option<&Budget> {
        self.root.budget()
    }

    fn note_deprecated(&self, expr: &Expr) {
        self.root.note_deprecated(expr);
    }
}

struct Recollection<'w, 'a> {
    walk: &'w Walk<'a>,
    values: Values<'w>,
}

impl Steps for Recollection<'_, '_> {
    fn begin(&self, node: usize) -> Outcome<usize> {
        match (&self.walk.graph.nodes[node].kind, self.values) {
            (NodeKind::Provider(_) | NodeKind::Check(_), _) => {}
            (NodeKind::Resource(resource), _) if resource.mode() == ResourceMode::Ephemeral => {}
            (NodeKind::Resource(resource), Values::State(state)) => {
                self.walk.recall_resource(node, resource, state)?
            }
            (NodeKind::Resource(resource), Values::Plan(plan)) => {
                self.walk.foresee_resource(node, resource, plan)?
            }
            (NodeKind::Local(_) | NodeKind::Output(_), values) => {
                // An apply skips what no change needs, and so leaves the plan's unknowns there.
                let usable = |value: &Value| matches!(values, Values::Plan(_)) || value.is_wholly_known();
                if self.walk.replay(node, usable).is_none() {
                    self.walk.visit(node)?;
                }
            }
            _ => self.walk.visit(node)?,
        }
        Ok(0)
    }
}
