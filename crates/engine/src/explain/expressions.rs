//! Which operands of an expression give a part of its value.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use terrane_diag::Span;
use terrane_syntax::{Expr, ExprId, ExprKind, ForExpr, ObjectItem};
use terrane_value::{Kind, PathStep, Value};

use super::parts::{Part, any, name, position, step_for};
use super::scene::{Binding, Site};
use super::trail::{Evidence, Found, Tracer};
use crate::graph::path_of;
use crate::walk::FrameId;
use crate::{CauseKind, RootId};

/// For each key or position of a `for` expression's result, the element that it is made from.
type Elements = FxHashMap<String, (PathStep, Value)>;

/// The `for` expressions that have been gone through, so that their instances need not do it again.
#[derive(Default)]
pub(super) struct Turns(FxHashMap<(RootId, crate::graph::ModuleId, FrameId, ExprId), Rc<Elements>>);

impl Tracer<'_, '_> {
    pub(super) fn eval(&self, expr: &Expr, site: &Site) -> Option<Value> {
        self.scene(site.root).eval(expr, site)
    }

    pub(super) fn expression(&mut self, expr: &Expr, site: &Site, part: &Part) -> Found {
        match &expr.kind {
            ExprKind::Null | ExprKind::Bool(_) | ExprKind::Number(_) | ExprKind::String(_) => {
                Found::edit(expr.span, part)
            }
            ExprKind::Parentheses(inner) | ExprKind::TemplateWrap(inner) => {
                self.expression(inner, site, part)
            }
            ExprKind::JsonString(text) => {
                text.template().map(|it| self.expression(it, site, part)).unwrap_or_default()
            }
            ExprKind::Traversal(traversal) => self.reference(traversal, site, part),
            ExprKind::RelativeTraversal { source, steps } => {
                self.expression(source, site, &part.behind(path_of(steps).0))
            }
            ExprKind::Index { collection, key } => {
                let step = step_for(self.eval(key, site));
                self.selection(collection, key, step, site, part)
            }
            ExprKind::Splat { source, each } => self.splat(expr, source, each, site, part),
            ExprKind::Tuple(items) => self.tuple(items, expr.span, site, part),
            ExprKind::Object(items) => self.members(items, expr.span, site, part),
            ExprKind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, [then, otherwise], site, part)
            }
            ExprKind::For(each) => self.comprehension(expr, each, site, part),
            ExprKind::Call(call) => self.function(expr, call, site, part),
            ExprKind::Template(pieces) => self.template(expr, pieces, site, part),
            _ => self.operands(expr, site),
        }
    }

    pub(super) fn operands(&mut self, expr: &Expr, site: &Site) -> Found {
        let mut operands = Vec::new();
        expr.kind.for_each_child(|operand| operands.push(operand));
        self.mixture(operands.into_iter(), expr.span, site)
    }

    /// Any of these may have done it. Their literals count as one edit, and only if nothing else is left.
    pub(super) fn mixture<'e>(
        &mut self,
        exprs: impl Iterator<Item = &'e Expr>,
        span: Span,
        site: &Site,
    ) -> Found {
        let mut found: Found = exprs.map(|expr| self.expression(expr, site, &Part::default())).collect();
        found.causes.retain(|cause| cause.kind != CauseKind::Edit);
        let only_literals = !found.is_empty() && found.hops.is_empty() && found.causes.is_empty();
        if only_literals { Found::edit(span, &Part::default()) } else { found }
    }

    /// `collection[key]`. If another element has the old value, it is the key that changed.
    pub(super) fn selection(
        &mut self,
        collection: &Expr,
        key: &Expr,
        step: PathStep,
        site: &Site,
        part: &Part,
    ) -> Found {
        let computed = [key].into_iter().filter(|key| !key.free_traversals().is_empty());
        let by_key = self.mixture(computed, key.span, site);
        if by_key.is_empty() {
            return self.expression(collection, site, &part.behind([step]));
        }
        let whole = self.eval(collection, site).filter(|it| part.old.is_some() && it.deep_marks().is_empty());
        match whole.map(|whole| whole.children().iter().any(|element| part.was_in(element))) {
            Some(true) => by_key,
            Some(false) => self.expression(collection, site, &part.behind([step])).or_else(|| by_key),
            None => by_key.or(self.expression(collection, site, &part.vague().behind([step]))),
        }
    }

    fn splat(&mut self, whole: &Expr, source: &Expr, each: &Expr, site: &Site, part: &Part) -> Found {
        let steps = match &each.kind {
            _ if part.is_about_own_keys() => return self.expression(source, site, part),
            ExprKind::SplatItem => Vec::new(),
            ExprKind::RelativeTraversal { source, steps } if matches!(source.kind, ExprKind::SplatItem) => {
                path_of(steps).0
            }
            _ => return self.operands(whole, site),
        };
        let (step, rest) = part.split();
        let inside = rest.behind(steps);
        match self.eval(source, site).as_ref().map(Value::kind) {
            Some(Kind::List(_) | Kind::Tuple(_)) => {
                self.expression(source, site, &inside.behind([step.cloned().unwrap_or_else(any)]))
            }
            Some(Kind::Set(_) | Kind::Unknown(_)) | None => {
                self.expression(source, site, &inside.vague().behind([any()]))
            }
            Some(_) => self.expression(source, site, &inside),
        }
    }

    fn tuple(&mut self, items: &[Expr], span: Span, site: &Site, part: &Part) -> Found {
        let (step, rest) = part.split();
        match step.and_then(position).map(|position| items.get(position)) {
            Some(Some(item)) => self.expression(item, site, &rest),
            Some(None) => Found::edit(span, part),
            None if items.is_empty() || part.is_about_own_keys() => Found::edit(span, &part.vague()),
            None => self.elements(items.iter(), span, site, &rest.vague()),
        }
    }

    fn elements<'e>(
        &mut self,
        items: impl Iterator<Item = &'e Expr>,
        span: Span,
        site: &Site,
        part: &Part,
    ) -> Found {
        if part.path.is_empty() {
            return self.mixture(items, span, site);
        }
        items.map(|item| self.expression(item, site, part)).collect()
    }

    fn members(&mut self, items: &[ObjectItem], span: Span, site: &Site, part: &Part) -> Found {
        let (step, rest) = part.split();
        let keys = || items.iter().map(|item| &item.key);
        let Some(wanted) = step.and_then(name) else {
            let values = items.iter().map(|item| &item.value).filter(|_| !part.is_about_own_keys());
            let computed = keys().filter(|key| !key.free_traversals().is_empty());
            let found = self.mixture(computed, span, site).or(self.elements(values, span, site, &rest));
            return if part.is_about_own_keys() || items.is_empty() {
                found.or_else(|| Found::edit(span, &rest))
            } else {
                found
            };
        };
        let is_wanted =
            |item: &&ObjectItem| name(&step_for(self.eval(&item.key, site))).as_ref() == Some(&wanted);
        match items.iter().rfind(is_wanted) {
            // A member that was not there may have got a new key.
            Some(item)
                if !item.key.free_traversals().is_empty() && part.old.as_ref().is_none_or(Value::is_null) =>
            {
                self.mixture([&item.key].into_iter(), span, site).or(self.expression(
                    &item.value,
                    site,
                    &rest.vague(),
                ))
            }
            Some(item) => self.expression(&item.value, site, &rest),
            None if keys().all(|key| key.free_traversals().is_empty()) => Found::edit(span, part),
            None => self.mixture(keys(), span, site),
        }
    }

    fn conditional(&mut self, condition: &Expr, mut branches: [&Expr; 2], site: &Site, part: &Part) -> Found {
        let decision = self.eval(condition, site).filter(|it| !it.is_marked()).and_then(|it| it.as_bool());
        let by_condition = |tracer: &mut Self| tracer.mixture([condition].into_iter(), condition.span, site);
        if decision == Some(false) {
            branches.reverse();
        }
        let [taken, other] = branches;
        if decision.is_none() {
            let by_branch: Found =
                branches.iter().map(|branch| self.expression(branch, site, &part.vague())).collect();
            return by_condition(self).or(by_branch);
        }
        let alternative =
            self.eval(other, site).filter(|it| part.old.is_some() && it.deep_marks().is_empty());
        match alternative.map(|value| part.was_in(&value) || is_absent_in(&value, part)) {
            Some(true) => by_condition(self).or_else(|| self.expression(taken, site, part)),
            Some(false) if other.free_traversals().is_empty() => self.expression(taken, site, part),
            _ if taken.free_traversals().is_empty() => {
                by_condition(self).or_else(|| self.expression(taken, site, &part.vague()))
            }
            _ => by_condition(self).or(self.expression(taken, site, &part.vague())),
        }
    }

    /// Text around one interpolation shows whether it is the same as before.
    fn template(&mut self, whole: &Expr, pieces: &[Expr], site: &Site, part: &Part) -> Found {
        let is_text = |piece: &&Expr| matches!(piece.kind, ExprKind::String(_));
        let mut interpolated = pieces.iter().enumerate().filter(|(_, piece)| !is_text(piece));
        let (Some((at, only)), None, Some(old)) =
            (interpolated.next(), interpolated.next(), part.old.as_ref().and_then(Value::as_str))
        else {
            return self.operands(whole, site);
        };
        let text =
            |pieces: &[Expr]| pieces.iter().filter_map(Expr::as_string).map(|it| &**it).collect::<String>();
        let inner = old
            .strip_prefix(&text(&pieces[..at]))
            .and_then(|rest| rest.strip_suffix(&text(&pieces[at + 1..])));
        let now =
            self.eval(only, site).filter(|it| !it.is_marked()).and_then(|it| name(&PathStep::Index(it)));
        match (inner, now) {
            // Text may as well have been taken from beside the interpolation.
            (Some(inner), Some(now)) if !inner.contains(&now) => {
                self.expression(only, site, &Part { old: Some(Value::string(inner)), ..Part::default() })
            }
            (None, Some(now)) if old.contains(&now) => Found::edit(whole.span, part),
            (None, _) => Found::edit(whole.span, part).and(self.expression(only, site, &Part::default())),
            _ => self.operands(whole, site),
        }
    }

    fn comprehension(&mut self, whole: &Expr, each: &ForExpr, site: &Site, part: &Part) -> Found {
        let (step, rest) = part.split();
        let element = step
            .and_then(name)
            .filter(|_| !each.group)
            .and_then(|key| self.turns(whole, each, site).get(&key).cloned());
        // An element that was there before and keeps its place has changed within.
        let is_settled = part.old.as_ref().is_some_and(|old| !old.is_null())
            && (each.key.is_some() || each.condition.is_none());
        let within = match element {
            Some((step, value)) => self.expression(
                &each.value,
                &bind(each, site, step, value),
                &if is_settled { rest } else { rest.vague() },
            ),
            None if part.is_about_own_keys() || (step.is_some() && part.old.is_some()) => Found::default(),
            None => self.expression(
                &each.value,
                &bind(each, site, any(), Value::dynamic()),
                &if each.group { Part::default() } else { rest.vague() },
            ),
        };
        if !within.is_empty() && (is_settled || within.evidence == Evidence::Certain) {
            return within;
        }
        let choosers = each.key.iter().chain(&each.condition);
        let chosen = self.mixture(choosers, whole.span, &bind(each, site, any(), Value::dynamic()));
        within.or(chosen).or(self.expression(&each.collection, site, &Part::KEYS))
    }

    fn turns(&mut self, whole: &Expr, each: &ForExpr, site: &Site) -> Rc<Elements> {
        let key = (site.root, site.place.module, site.place.frame, whole.id());
        if let Some(known) = self.turns.0.get(&key) {
            return known.clone();
        }
        let collection = self.eval(&each.collection, site).filter(|it| !it.is_marked());
        let mut elements = Elements::default();
        for (step, value) in collection.iter().flat_map(Value::steps) {
            let is_set = collection.as_ref().is_some_and(|it| matches!(it.kind(), Kind::Set(_)));
            let step = if is_set { any() } else { step };
            let inside = bind(each, site, step.clone(), value.clone());
            if each
                .condition
                .as_ref()
                .is_none_or(|it| self.eval(it, &inside).and_then(|it| it.as_bool()) == Some(true))
            {
                let key = each
                    .key
                    .as_ref()
                    .map_or(Some(elements.len().to_string()), |it| name(&step_for(self.eval(it, &inside))));
                elements.extend(key.map(|key| (key, (step, value.clone()))));
            }
        }
        let elements = Rc::new(elements);
        let varies = |it: &&terrane_syntax::Traversal| {
            matches!(&*it.root, "count" | "each") || site.binding(&it.root).is_some()
        };
        if !whole.free_traversals().iter().any(varies) {
            self.turns.0.insert(key, elements.clone());
        }
        elements
    }
}

/// A member that is new was absent from the branch that lacks it.
fn is_absent_in(value: &Value, part: &Part) -> bool {
    value.is_wholly_known()
        && part.old.as_ref().is_some_and(Value::is_null)
        && super::parts::dig(value, &part.path).is_none()
}

/// The inside of a `for`, at one element. That of a set, or an unknown one, is reached by [`any`].
fn bind(each: &ForExpr, site: &Site, step: PathStep, value: Value) -> Site {
    let key = match &step {
        PathStep::Attr(name) => Value::string(name.clone()),
        PathStep::Index(key) if key.is_known() => key.clone(),
        PathStep::Index(_) => value.clone(),
    };
    let variables = each.key_variable.iter().map(|name| (name, key.clone(), true)).chain([(
        &each.value_variable,
        value,
        false,
    )]);
    variables.fold(site.clone(), |outer, (name, value, is_key)| {
        let (name, collection) = (name.clone(), each.collection.clone());
        let binding = Binding {
            name,
            value,
            collection,
            site: site.clone(),
            step: step.clone(),
            is_key,
            outer: outer.bindings.clone(),
        };
        Site { bindings: Some(Rc::new(binding)), ..outer }
    })
}
