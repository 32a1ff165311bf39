//! Whether a type meets a constraint as it is, without any conversion.

use crate::{PathError, PathStep, Type, Value, go_quote};

/// Each place where `given` differs from `wanted`, other than where `wanted` is `Dynamic`.
pub fn conformance_errors(given: &Type, wanted: &Type) -> Vec<PathError> {
    let inside = |step: PathStep, given, wanted| {
        conformance_errors(given, wanted).into_iter().map(move |error| error.inside(step.clone()))
    };
    match (given, wanted) {
        _ if given.conforms_to(wanted) => Vec::new(),
        (Type::Object(given), Type::Object(wanted)) => {
            let extra = given.names().iter().filter(|name| wanted.get(name).is_none());
            let mut errors: Vec<_> = extra
                .map(|name| PathError::new(format!("unsupported attribute {}", go_quote(name))))
                .collect();
            for (name, wanted) in wanted.iter() {
                match given.get(name) {
                    Some(given) => errors.extend(inside(PathStep::Attr(name.clone()), given, wanted)),
                    None => {
                        errors.push(PathError::new(format!("missing required attribute {}", go_quote(name))))
                    }
                }
            }
            errors
        }
        (Type::Tuple(given), Type::Tuple(wanted)) if given.len() == wanted.len() => {
            let pairs = given.iter().zip(wanted.iter()).enumerate();
            pairs
                .flat_map(|(position, (given, wanted))| inside(PathStep::position(position), given, wanted))
                .collect()
        }
        (Type::Tuple(given), Type::Tuple(wanted)) => {
            vec![PathError::new(format!("{} elements are required, but got {}", wanted.len(), given.len()))]
        }
        (Type::List(a), Type::List(b)) | (Type::Set(a), Type::Set(b)) | (Type::Map(a), Type::Map(b)) => {
            inside(PathStep::Index(Value::dynamic()), a, b).collect()
        }
        _ => vec![PathError::new(format!(
            "{} required, but received {}",
            wanted.friendly_name(),
            given.friendly_name()
        ))],
    }
}

impl Type {
    /// Whether [`conformance_errors`] would find none.
    pub fn conforms_to(&self, wanted: &Type) -> bool {
        let same_shape = match (self, wanted) {
            _ if wanted.is_dynamic() || self == wanted => return true,
            (Type::Object(a), Type::Object(b)) => a.has_names_of(b),
            (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
            _ => std::mem::discriminant(self) == std::mem::discriminant(wanted),
        };
        same_shape && self.children().iter().zip(wanted.children()).all(|(a, b)| a.conforms_to(b))
    }
}
