//! Evaluating expressions of one's own in the root module, as `console` and `test` do.

use terrane_addr::ResourceMode;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Budget, Evaluator, ProviderCall, ProviderFunction, Scope};
use terrane_state::State;
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use crate::graph::{Graph, NodeId, NodeKind};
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

fn recollect(walk: &Walk<'_>, values: Values<'_>, node: NodeId) -> Reported {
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
