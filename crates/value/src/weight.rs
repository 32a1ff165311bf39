//! Roughly how much memory a value takes.

use std::sync::Arc;

use crate::{Kind, Value};

impl Value {
    /// What an element costs, apart from its text: itself, and its share of the collection and its type.
    pub const ELEMENT_BYTES: usize = 48;

    /// The bytes that the value would take if no part of it were shared, as when it is sent or stored.
    pub fn weight(&self) -> usize {
        let summary = self.summary();
        (summary.size as usize).saturating_mul(Value::ELEMENT_BYTES).saturating_add(summary.text as usize)
    }

    /// The part of [`Value::weight`] that nothing else holds. Takes time only for that part.
    pub fn unshared_weight(&self) -> usize {
        let (is_own, keys) = match self.kind() {
            Kind::String(text) => return if Arc::strong_count(text) == 1 { text.len() } else { 0 },
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => (items.is_unshared(), &[][..]),
            Kind::Map(fields) | Kind::Object(fields) if fields.is_unshared() => {
                (true, fields.keys().as_slice())
            }
            _ => (false, &[][..]),
        };
        if !is_own {
            return 0;
        }
        let keys: usize = keys.iter().filter(|key| Arc::strong_count(key) == 1).map(|key| key.len()).sum();
        keys + self
            .children()
            .iter()
            .map(|child| Value::ELEMENT_BYTES + child.unshared_weight())
            .sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_part_weighs_each_time_but_is_not_owned() {
        let shared = Value::string("s".repeat(1000));
        let value =
            Value::tuple(vec![shared.clone(), shared.clone(), Value::object([("key", "own".into())])]);
        let own = 4 * Value::ELEMENT_BYTES + "key".len() + "own".len();
        assert_eq!((value.weight(), value.unshared_weight()), (2000 + own, own));
    }
}
