//! `replace_triggered_by`.

use terrane_addr::{InstanceKey, Reference, Referenceable};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::Evaluator;
use terrane_syntax::{Expr, ExprKind, Step};
use terrane_value::{Path, PathStep, Type, Value, convert};

use super::planner::{Planner, Slot};
use crate::graph::NodeId;
use crate::schedule::Outcome;
use crate::walk::Shape;

impl Planner<'_> {
    pub(super) fn is_triggered(&self, slot: Slot<'_>) -> Outcome<bool> {
        for expr in &slot.resource.block.lifecycle.replace_triggered_by {
            let place = slot.instances.place_at(slot.position);
            let module = place.module;
            let found = self.walk.at(place, |evaluator| {
                evaluator.scope().admit(expr)?;
                self.watched(evaluator, module, &expr.as_native())
            });
            let (node, path) = self.walk.report.ok(found)?;
            if self
                .walk
                .report
                .ok(self.has_changed(node, slot.frame, &path).map_err(|error| error.at(expr.span)))?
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
        module: usize,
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
                match (&reference.subject, self.walk.graph.referent(module, &reference)?) {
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

    fn has_changed(&self, node: NodeId, frame: usize, path: &Path) -> Result<bool, Diagnostic> {
        let Some(instances) = self.walk.instances(node).get(frame).filter(|it| it.expansion.is_known) else {
            return Ok(false);
        };
        let (key, attribute) = match (instances.expansion.shape, path.split_first()) {
            (_, None) => return Ok(self.ledger.is_revised(node, &instances.address.module)),
            (Shape::Count, Some((PathStep::Index(key), rest))) => {
                (convert(key, &Type::Number).ok().and_then(|it| it.as_i64()).map(InstanceKey::Int), rest)
            }
            (Shape::ForEach, Some((PathStep::Index(key), rest))) => {
                (convert(key, &Type::String).ok().and_then(|it| it.as_str().map(InstanceKey::from)), rest)
            }
            _ => (Some(InstanceKey::None), path.steps()),
        };
        let is_stored =
            |key: &InstanceKey| self.moved.state.instance(&instances.address.instance(key.clone())).is_some();
        let Some(key) = key.filter(|key| instances.expansion.position(key).is_some() || is_stored(key))
        else {
            return Err(invalid(&format!("{} has no such instance.", instances.address)));
        };
        let Some((before, after)) = self.ledger.revision(&instances.address.instance(key)) else {
            return Ok(false);
        };
        let attribute: Path = attribute.to_vec().into();
        let part = |whole: &Value| attribute.get(whole).map(|value| value.unmark_deep().0);
        Ok(attribute.is_empty() || part(&before) != part(&after))
    }
}

fn steps_of(steps: &[Step]) -> Vec<PathStep> {
    crate::graph::path_of(steps).0
}

fn invalid(detail: &str) -> Diagnostic {
    Diagnostic::error("Invalid replace_triggered_by expression", detail)
}
