//! Visiting the parts of an expression.

use smallvec::SmallVec;

use crate::{Call, Expr, ExprKind, Traversal};

impl Call {
    /// Whether what follows the first argument is a type, in which `string` is a keyword and no reference.
    pub fn takes_type(&self) -> bool {
        matches!(&*self.name, "convert" | "core::convert")
    }
}

impl ExprKind {
    /// Calls `visit` with each direct subexpression, in source order.
    pub fn for_each_child<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        match self {
            ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Number(_)
            | ExprKind::String(_)
            | ExprKind::Traversal(_)
            | ExprKind::SplatItem
            | ExprKind::Invalid => {}
            ExprKind::JsonString(string) => string.template().into_iter().for_each(visit),
            ExprKind::Template(items) | ExprKind::Tuple(items) => items.iter().for_each(visit),
            ExprKind::Call(call) => call.arguments.iter().for_each(visit),
            ExprKind::TemplateWrap(inner)
            | ExprKind::TemplateJoin(inner)
            | ExprKind::Parentheses(inner)
            | ExprKind::RelativeTraversal { source: inner, .. }
            | ExprKind::Unary { operand: inner, .. } => visit(inner),
            ExprKind::Index { collection: left, key: right }
            | ExprKind::Splat { source: left, each: right }
            | ExprKind::Binary { left, right, .. } => [left, right].into_iter().for_each(visit),
            ExprKind::Conditional { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().for_each(visit);
            }
            ExprKind::Object(items) => items.iter().flat_map(|item| [&item.key, &item.value]).for_each(visit),
            ExprKind::For(each) => {
                let parts =
                    [Some(&each.collection), each.key.as_ref(), Some(&each.value), each.condition.as_ref()];
                parts.into_iter().flatten().for_each(visit);
            }
        }
    }
}

impl Expr {
    /// Calls `visit` with this expression and everything in it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.descend(|expr| {
            visit(expr);
            true
        });
    }

    /// The references whose root no `for` within this expression binds, in source order.
    pub fn free_traversals(&self) -> Vec<&Traversal> {
        let mut found = Vec::new();
        self.collect_free(&mut Vec::new(), &mut found);
        found
    }

    /// Visits in source order without recursion. `enter` says whether to visit a node's children.
    fn descend<'a>(&'a self, mut enter: impl FnMut(&'a Expr) -> bool) {
        let mut pending = SmallVec::<[&Expr; 16]>::new();
        let mut next = Some(self);
        while let Some(expr) = next {
            if enter(expr) {
                let first = pending.len();
                expr.kind.for_each_child(|child| pending.push(child));
                pending[first..].reverse();
            }
            next = pending.pop();
        }
    }

    fn collect_free<'a>(&'a self, bound: &mut Vec<&'a str>, found: &mut Vec<&'a Traversal>) {
        self.descend(|expr| {
            match &expr.kind {
                ExprKind::Traversal(traversal) if !bound.contains(&&*traversal.root) => found.push(traversal),
                ExprKind::Call(call) if call.takes_type() => {
                    call.arguments.iter().take(1).for_each(|value| value.collect_free(bound, found));
                }
                ExprKind::For(each) => {
                    each.collection.collect_free(bound, found);
                    let outer = bound.len();
                    bound.extend(each.key_variable.as_deref());
                    bound.push(&each.value_variable);
                    let scoped = [each.key.as_ref(), Some(&each.value), each.condition.as_ref()];
                    scoped.into_iter().flatten().for_each(|part| part.collect_free(bound, found));
                    bound.truncate(outer);
                }
                _ => return true,
            }
            false
        });
    }
}
