//! The rules for one object's values: what to propose to a provider, and what it may answer.
//!
//! All functions are pure, and take values without marks. Since they cannot tell which parts the
//! configuration made sensitive, their messages name places and never show values.

mod compatible;
mod ignore;
mod legacy;
mod plan_valid;
mod propose;
#[cfg(test)]
mod tests;

pub use compatible::{assert_compatible, is_compatible};
pub use ignore::{ignore_all_changes, ignore_changes};
pub use legacy::normalize_legacy;
pub use plan_valid::assert_plan_valid;
pub use propose::{planned_data_read, proposed_new};
use terrane_value::{Kind, Path, PathError, PathStep, Type, Value};

/// An attribute of an object, or a null if there is no such thing.
fn member<'v>(object: &'v Value, name: &str) -> &'v Value {
    static ABSENT: Value = Value::null(Type::Dynamic);
    object.get(name).unwrap_or(&ABSENT)
}

/// Equality that overlooks what unknowns promise, which providers need not echo, and the types of nulls.
fn same(a: &Value, b: &Value) -> bool {
    match (a.kind(), b.kind()) {
        (Kind::Null(_), Kind::Null(_)) | (Kind::Unknown(_), Kind::Unknown(_)) => true,
        _ if a.is_wholly_known() || b.is_wholly_known() => a == b,
        (left, right) => {
            std::mem::discriminant(left) == std::mem::discriminant(right)
                && same_shape(a, b)
                && a.children().iter().zip(b.children()).all(|(a, b)| same(a, b))
        }
    }
}

/// Whether two known collections have the same keys, or the same length.
fn same_shape(a: &Value, b: &Value) -> bool {
    match (a.as_fields(), b.as_fields()) {
        (Some(a), Some(b)) => a.keys().eq(b.keys()),
        (None, None) => a.children().len() == b.children().len(),
        _ => false,
    }
}

/// Collects errors. Each gets its path on the way out, so a sound value costs none.
#[derive(Default)]
struct Findings {
    errors: Vec<PathError>,
}

impl Findings {
    fn report(&mut self, message: impl Into<String>) {
        self.errors.push(PathError { path: Path::new(), message: message.into() });
    }

    fn inside(&mut self, step: impl Fn() -> PathStep, check: impl FnOnce(&mut Findings)) {
        let earlier = self.errors.len();
        check(self);
        self.errors[earlier..].iter_mut().for_each(|error| error.path.insert(0, step()));
    }

    fn accepts(check: impl FnOnce(&mut Findings)) -> bool {
        Findings::of(check).is_empty()
    }

    fn of(check: impl FnOnce(&mut Findings)) -> Vec<PathError> {
        let mut findings = Findings::default();
        check(&mut findings);
        findings.errors
    }
}
