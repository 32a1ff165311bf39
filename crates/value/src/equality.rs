//! Two equalities: structural (`==`), and the language's, which may be unknown.

use std::hash::{Hash, Hasher};

use crate::{Kind, Marks, Type, Value};

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.marks() == other.marks()
            && match (self.kind(), other.kind()) {
                (Kind::Null(a), Kind::Null(b)) => a == b,
                (Kind::Unknown(a), Kind::Unknown(b)) => a == b,
                (Kind::Bool(a), Kind::Bool(b)) => a == b,
                (Kind::Number(a), Kind::Number(b)) => a == b,
                (Kind::String(a), Kind::String(b)) => std::sync::Arc::ptr_eq(a, b) || a == b,
                (Kind::List(a), Kind::List(b)) | (Kind::Set(a), Kind::Set(b)) => {
                    a.ptr_eq(b) || (**a == **b && a.ty() == b.ty())
                }
                (Kind::Tuple(a), Kind::Tuple(b)) => a.ptr_eq(b) || **a == **b,
                (Kind::Map(a), Kind::Map(b)) => {
                    a.ptr_eq(b) || (a.same_keys(b) && self.children() == other.children() && a.ty() == b.ty())
                }
                (Kind::Object(a), Kind::Object(b)) => {
                    a.ptr_eq(b) || (a.same_keys(b) && self.children() == other.children())
                }
                _ => false,
            }
    }
}

impl Eq for Value {}

/// Leaves out marks and the types of nulls, so it also agrees with [`Value::known_equals`].
impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self.kind()).hash(state);
        match self.kind() {
            Kind::Null(_) | Kind::Unknown(_) => {}
            Kind::Bool(value) => value.hash(state),
            Kind::Number(number) => number.hash(state),
            Kind::String(text) => text.hash(state),
            Kind::Map(fields) | Kind::Object(fields) => (fields.shared_keys(), self.children()).hash(state),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => items.hash(state),
        }
    }
}

impl Value {
    /// Whether both are equal without a look inside any collection. False says nothing.
    pub fn is_identical(&self, other: &Value) -> bool {
        match (self.as_seq(), other.as_seq(), self.as_fields(), other.as_fields()) {
            (Some(a), Some(b), ..) => a.ptr_eq(b) && self.marks() == other.marks(),
            (.., Some(a), Some(b)) => a.ptr_eq(b) && self.marks() == other.marks(),
            _ => self == other,
        }
    }

    /// The language's `==`: a bool, unknown if unknowns could decide it, with the marks of both operands.
    pub fn equals(&self, other: &Value) -> Value {
        let marks: Marks = self.deep_marks() | other.deep_marks();
        self.known_equals(other)
            .map_or_else(|| Value::unknown_not_null(Type::Bool), Value::bool)
            .with_marks(marks)
    }

    /// [`Value::equals`] without marks: `None` when unknown. Nulls of any two types are equal.
    pub fn known_equals(&self, other: &Value) -> Option<bool> {
        match (self.kind(), other.kind()) {
            (Kind::Unknown(_), Kind::Unknown(_)) => None,
            (Kind::Unknown(_), _) => unknown_equals(self, other),
            (_, Kind::Unknown(_)) => unknown_equals(other, self),
            (Kind::Null(_), _) | (_, Kind::Null(_)) => Some(self.is_null() && other.is_null()),
            (Kind::Bool(a), Kind::Bool(b)) => Some(a == b),
            (Kind::Number(a), Kind::Number(b)) => Some(a == b),
            (Kind::String(a), Kind::String(b)) => Some(a == b),
            _ if self.is_wholly_known() && self.is_identical(other) => Some(true),
            _ if !self.has_decided_type() || !other.has_decided_type() => {
                let could_match = self.ty().conforms_to(other.ty()) || other.ty().conforms_to(self.ty());
                (!could_match).then_some(false)
            }
            _ if self.ty() != other.ty() => Some(false),
            (Kind::Set(_), _) if !self.is_wholly_known() || !other.is_wholly_known() => None,
            (Kind::Map(a), Kind::Map(b)) if !a.same_keys(b) => Some(false),
            _ => children_equal(self.children(), other.children()),
        }
    }

    /// Whether no unknown of unknown type hides in this value.
    fn has_decided_type(&self) -> bool {
        match self.kind() {
            _ if self.is_wholly_known() => true,
            Kind::Unknown(unknown) => !unknown.ty().has_dynamic(),
            _ => self.children().iter().all(Value::has_decided_type),
        }
    }
}

fn unknown_equals(unknown: &Value, known: &Value) -> Option<bool> {
    let excluded = unknown.refinement().is_some_and(|refinement| refinement.excludes(known));
    let other_type = !known.is_null() && !known.ty().conforms_to(unknown.ty());
    (excluded || other_type).then_some(false)
}

/// The first pair that is not known to be equal decides, as in the reference.
fn children_equal(a: &[Value], b: &[Value]) -> Option<bool> {
    if a.len() != b.len() {
        return Some(false);
    }
    a.iter().zip(b).map(|(a, b)| a.known_equals(b)).find(|equal| *equal != Some(true)).unwrap_or(Some(true))
}
