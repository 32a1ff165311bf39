//! Tuples, objects and `for` expressions.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Span};
use terrane_syntax::{Expr, ExprKind, ForExpr, ObjectItem};
use terrane_value::{Kind, Marks, Str, Type, Value};

use super::{Run, is_secret};

pub(crate) fn is_iterable(value: &Value) -> bool {
    value.as_seq().is_some() || value.as_fields().is_some() || {
        let ty = value.ty();
        ty.is_sequence() || ty.is_mapping()
    }
}

/// The keys and elements of a known collection. A set's keys are its elements.
pub(crate) fn entries(collection: &Value) -> impl Iterator<Item = (Value, Value)> {
    collection.children().iter().enumerate().map(move |(position, element)| {
        let key = match collection.kind() {
            Kind::Map(fields) | Kind::Object(fields) => {
                Value::string(fields.keys().as_slice()[position].clone())
            }
            Kind::Set(_) => element.clone(),
            _ => Value::number(position),
        };
        (key, element.clone())
    })
}

/// What the keys and conditions of a collection have said about it so far.
#[derive(Default)]
struct Shape {
    marks: Marks,
    is_unknown: bool,
}

impl Shape {
    fn apply_to(self, build: impl FnOnce() -> Value) -> Value {
        if self.is_unknown { Value::dynamic() } else { build() }.with_marks(self.marks)
    }
}

/// How one kind of key or condition is spoken of in errors.
struct Role {
    null_summary: &'static str,
    wrong_summary: &'static str,
    noun: &'static str,
    ty: Type,
    /// Whether an unknown of the wrong type is an error already. In a loop, the reference lets it pass.
    checks_unknown: bool,
}

const OBJECT_KEY: &Role = &Role {
    null_summary: "Null value as key",
    wrong_summary: "Incorrect key type",
    noun: "key",
    ty: Type::String,
    checks_unknown: true,
};
const FOR_KEY: &Role = &Role {
    null_summary: "Invalid object key",
    wrong_summary: "Invalid object key",
    noun: "key",
    ty: Type::String,
    checks_unknown: false,
};
const FOR_CONDITION: &Role = &Role {
    null_summary: "Condition is null",
    wrong_summary: "Invalid 'for' condition",
    noun: "condition",
    ty: Type::Bool,
    checks_unknown: false,
};

impl Run<'_> {
    pub(super) fn tuple(&mut self, items: &[Expr], span: Span) -> Value {
        let tuple = Value::tuple(items.iter().map(|item| self.eval(item)).collect());
        self.within_limits(tuple, span)
    }

    pub(super) fn object(&mut self, items: &[ObjectItem], span: Span) -> Value {
        let mut shape = Shape::default();
        let mut attributes = Vec::with_capacity(items.len());
        let mut json_keys = FxHashMap::default();
        for ObjectItem { key, value } in items {
            let (name, value) = (self.object_key(key, &mut shape), self.eval(value));
            let Some(name) = name else { continue };
            if matches!(key.kind, ExprKind::JsonString(_))
                && let Some(first) = json_keys.insert(name.clone(), key.span)
            {
                let detail = || format!("An attribute with this name was already defined at {first}.");
                self.fail(key, "Duplicate object attribute", detail);
            }
            attributes.push((name, value));
        }
        self.within_limits(shape.apply_to(|| Value::object(attributes)), span)
    }

    fn object_key(&mut self, key: &Expr, shape: &mut Shape) -> Option<Str> {
        match &key.kind {
            ExprKind::String(name) => Some(name.clone()),
            ExprKind::Traversal(traversal) if !traversal.steps.is_empty() => {
                self.fail_with(key, || {
                    Diagnostic::error("Ambiguous attribute key", "This key could be a reference or a name.")
                        .hint("Put a reference in parentheses, and a name with dots in quotes.")
                });
                shape.is_unknown = true;
                None
            }
            _ => self.shaping(key, OBJECT_KEY, shape)?.as_shared_str().cloned(),
        }
    }

    /// A key or a condition, if it is known and valid.
    fn shaping(&mut self, expr: &Expr, role: &Role, shape: &mut Shape) -> Option<Value> {
        let value = self.eval(expr);
        shape.marks |= value.marks();
        let converted = if value.is_null() {
            self.fail(expr, role.null_summary, || format!("The {} must not be null.", role.noun));
            None
        } else if !value.is_known() && !role.checks_unknown {
            None
        } else {
            let complaint = format_args!("Unsuitable {}", role.noun);
            self.convert(value, &role.ty, expr, (role.wrong_summary, &complaint)).filter(Value::is_known)
        };
        shape.is_unknown |= converted.is_none();
        converted
    }

    pub(super) fn for_expression(&mut self, each: &ForExpr, span: Span) -> Value {
        let collection = self.eval(&each.collection);
        if collection.is_null() {
            let detail =
                || "A 'for' expression needs a collection to go through, and this value is null.".into();
            return self.fail(&each.collection, "Iteration over null value", detail);
        }
        if !is_iterable(&collection) {
            let ty = collection.ty();
            // The reference drops the marks of a collection whose type is not known.
            if ty.is_dynamic() {
                return Value::dynamic();
            }
            let detail = || {
                format!(
                    "A 'for' expression needs a collection to go through, and this value is of type {ty}."
                )
            };
            return self.fail(&each.collection, "Iteration over non-iterable value", detail);
        }
        let names = (each.key_variable.as_ref(), Some(&each.value_variable));
        let result = self.with_frame(names, &collection, |run| {
            let shape = Shape { marks: collection.marks(), is_unknown: !collection.is_known() };
            let failures = run.failures;
            let result = match &each.key {
                Some(key) => run.for_object(each, key, &collection, shape),
                None => run.for_tuple(each, &collection, shape),
            };
            let is_untried =
                run.failures == failures && (collection.children().is_empty() || !result.is_known());
            match is_untried.then(|| run.try_condition(each, span)) {
                Some(None) => Value::dynamic(),
                // Which elements will be left depends on whatever the condition reads.
                Some(Some(marks)) if !collection.is_known() => result.with_marks(marks),
                _ => result,
            }
        });
        self.within_limits(result, span)
    }

    /// Evaluates the condition for an unknown element, and gives its marks. One that can never work is an
    /// error even without known elements.
    fn try_condition(&mut self, each: &ForExpr, span: Span) -> Option<Marks> {
        let (failures, mut shape) = (self.failures, Shape::default());
        if let Some(condition) = &each.condition
            && self.bind(Value::dynamic(), Value::dynamic(), span)
        {
            let role = Role { checks_unknown: true, ty: Type::Bool, ..*FOR_CONDITION };
            self.shaping(condition, &role, &mut shape);
        }
        (self.failures == failures).then_some(shape.marks)
    }

    /// Calls `visit` in each turn whose condition holds.
    fn for_included(
        &mut self,
        each: &ForExpr,
        collection: &Value,
        shape: &mut Shape,
        mut visit: impl FnMut(&mut Self, &mut Shape),
    ) {
        for (key, element) in entries(collection) {
            if !self.bind(key, element, each.collection.span) {
                return;
            }
            let is_included = each.condition.as_ref().is_none_or(|condition| {
                self.shaping(condition, FOR_CONDITION, shape).is_some_and(|test| test.as_bool() == Some(true))
            });
            if is_included {
                visit(self, shape);
            }
        }
    }

    fn for_tuple(&mut self, each: &ForExpr, collection: &Value, mut shape: Shape) -> Value {
        let mut items =
            Vec::with_capacity(if each.condition.is_none() { collection.children().len() } else { 0 });
        self.for_included(each, collection, &mut shape, |run, _| items.push(run.eval(&each.value)));
        shape.apply_to(|| Value::tuple(items))
    }

    fn for_object(&mut self, each: &ForExpr, key: &Expr, collection: &Value, mut shape: Shape) -> Value {
        let mut attributes = Vec::new();
        let mut groups = Vec::<(Str, Vec<Value>)>::new();
        let mut positions = FxHashMap::default();
        self.for_included(each, collection, &mut shape, |run, shape| {
            let name = run.shaping(key, FOR_KEY, shape);
            let Some(name) = name.as_ref().and_then(Value::as_shared_str) else { return };
            let value = run.eval(&each.value);
            match positions.entry(name.clone()) {
                Entry::Vacant(vacant) => {
                    vacant.insert(groups.len());
                    match each.group {
                        true => groups.push((name.clone(), vec![value])),
                        false => attributes.push((name.clone(), value)),
                    }
                }
                Entry::Occupied(position) if each.group => groups[*position.get()].1.push(value),
                Entry::Occupied(_) => run.duplicate_key(key, name, shape.marks),
            }
        });
        attributes.extend(groups.into_iter().map(|(name, group)| (name, Value::tuple(group))));
        shape.apply_to(|| Value::object(attributes))
    }

    fn duplicate_key(&mut self, key: &Expr, name: &str, marks: Marks) {
        let is_shown = !is_secret(marks) && !self.is_in_secret_loop();
        self.fail_with(key, || {
            let which = if is_shown { format!("the key {name:?}") } else { "the same key".into() };
            Diagnostic::error("Duplicate object key", format!("Two different items produced {which}."))
                .hint("To group the values of each key, put ... after the value expression.")
        });
    }
}
