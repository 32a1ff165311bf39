//! `replace_triggered_by`.

use terrane_addr::{InstanceKey, Reference, Referenceable};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::Evaluator;
use terrane_syntax::{Expr, ExprKind, Step};
use terrane_value::{Path, PathStep, Type, Value, convert};

use super::planner::DeclaredInstance;
use super::planning::Planning;
use crate::graph::{Edge, Graph, ModuleId, NodeId};
use crate::schedule::Reported;
use crate::walk::{FrameId, Shape};

pub(super) struct Triggers<'p, 'a> {
    planning: &'p Planning<'a>,
}

impl<'p, 'a> Triggers<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>) -> Self {
        Triggers { planning }
    }

    pub fn fire_for(&self, declared: DeclaredInstance<'_>) -> Reported<bool> {
        for expr in &declared.resource.block.lifecycle.replace_triggered_by {
            let place = declared.instances.place_at(declared.position);
            let module = place.module;
            let found = self.planning.walk.at(place, |evaluator| {
                evaluator.scope().admit(expr)?;
                self.watched(evaluator, module, &expr.as_native())
            });
            let (node, path) = self.planning.walk.report.ok(found)?;
            if self
                .planning
                .walk
                .report
                .ok(self.has_changed(node, declared.frame, &path).map_err(|error| error.at(expr.span)))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The resource that an expression names, and the steps after its name, the instance's key included.
    fn watched(
        &self,
        evaluator: &Evaluator<'_>,
        module: ModuleId,
        expr: &Expr,
    ) -> Result<(NodeId, Path), Diagnostics> {
        let extended = |inner: &Expr, steps: Vec<PathStep>| {
            let (node, mut path) = self.watched(evaluator, module, inner)?;
            path.extend(steps);
            Ok((node, path))
        };
        match &expr.kind {
            ExprKind::Traversal(traversal) => {
                let reference = Reference::from_traversal(traversal)?;
                match (&reference.subject, self.planning.walk.graph.referent(module, &reference)?) {
                    (Referenceable::Resource { key, .. }, Some(node)) => Ok((
                        node,
                        steps_of(&traversal.steps[reference.consumed - usize::from(!key.is_none())..]).into(),
                    )),
                    _ => Err(invalid("Only resources can trigger a replacement.").at(expr.span).into()),
                }
            }
            ExprKind::RelativeTraversal { source, steps } => extended(source, steps_of(steps)),
            ExprKind::Index { collection, key } => {
                extended(collection, vec![PathStep::Index(evaluator.eval(key)?)])
            }
            ExprKind::Parentheses(inner) | ExprKind::TemplateWrap(inner) => extended(inner, Vec::new()),
            _ => Err(invalid("This is not a reference to a resource.").at(expr.span).into()),
        }
    }

    fn has_changed(&self, node: NodeId, frame: FrameId, path: &Path) -> Result<bool, Diagnostic> {
        let Some(instances) =
            self.planning.walk.instances(node).get(frame).filter(|it| it.expansion.is_known)
        else {
            return Ok(false);
        };
        let (key, attribute) = match (instances.expansion.shape, path.split_first()) {
            (_, None) => return Ok(self.planning.draft.is_revised(node, &instances.address.module)),
            (Shape::Count, Some((PathStep::Index(key), rest))) => {
                (convert(key, &Type::Number).ok().and_then(|it| it.as_i64()).map(InstanceKey::Int), rest)
            }
            (Shape::ForEach, Some((PathStep::Index(key), rest))) => {
                (convert(key, &Type::String).ok().and_then(|it| it.as_str().map(InstanceKey::from)), rest)
            }
            _ => (Some(InstanceKey::None), path.steps()),
        };
        let is_stored = |key: &InstanceKey| {
            self.planning.moved.state.instance(&instances.address.instance(key.clone())).is_some()
        };
        let Some(key) = key.filter(|key| instances.expansion.position(key).is_some() || is_stored(key))
        else {
            return Err(invalid(&format!("{} has no such instance.", instances.address)));
        };
        let Some((before, after)) = self.planning.draft.revision(&instances.address.instance(key)) else {
            return Ok(false);
        };
        let attribute: Path = attribute.to_vec().into();
        let part = |whole: &Value| attribute.get(whole).map(|value| value.unmark_deep().0);
        Ok(attribute.is_empty() || part(&before) != part(&after))
    }
}

/// The edges that the `replace_triggered_by` of a block makes.
pub(super) fn trigger_edges<'g>(graph: &'g Graph<'_>, node: NodeId) -> impl Iterator<Item = &'g Edge> {
    let triggers = graph.resource(node).map_or(&[][..], |it| &it.block.lifecycle.replace_triggered_by);
    graph.nodes[node].edges.iter().filter(|edge| triggers.iter().any(|it| it.span.encloses(edge.span)))
}

fn steps_of(steps: &[Step]) -> Vec<PathStep> {
    crate::graph::path_of(steps).0
}

fn invalid(detail: &str) -> Diagnostic {
    Diagnostic::error("Invalid replace_triggered_by expression", detail)
}
