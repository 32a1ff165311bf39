//! Diffs of values that have no declared type: outputs, `any` attributes, and JSON in strings.
//!
//! The reference sees only their JSON, so maps look like objects and sets like lists.

use terrane_value::{Kind, Value};

use super::align::{Content, as_sequences};
use super::{Diff, Edit, Layout, Pair, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

fn form(value: Option<&Value>) -> Form {
    match value.map(Value::kind) {
        None | Some(Kind::Null(_) | Kind::Unknown(_)) => Form::Null,
        Some(Kind::Bool(_)) => Form::Bool,
        Some(Kind::Number(_)) => Form::Number,
        Some(Kind::String(_)) => Form::String,
        Some(Kind::List(_) | Kind::Set(_) | Kind::Tuple(_)) => Form::Array,
        Some(Kind::Map(_) | Kind::Object(_)) => Form::Object,
    }
}

impl<'a> Pair<'a> {
    pub fn by_shape(self) -> Diff<'a> {
        self.guarded(&Pair::known_by_shape)
    }

    /// The reference never says what forces a replacement in such a value.
    pub(super) fn known_by_shape(self) -> Diff<'a> {
        let pair = self.without_replacement();
        let (before, after) = (form(pair.before.value), form(pair.after.value));
        if !pair.before.exists() {
            pair.of_form(after)
        } else if before == after || !pair.after.exists() {
            pair.of_form(before)
        } else {
            let sides = [pair.only_before().of_form(before), pair.only_after().of_form(after)];
            pair.diff(Edit::Change, Shape::TypeChange(Box::new(sides)))
        }
    }

    fn of_form(self, form: Form) -> Diff<'a> {
        match form {
            Form::Null | Form::Bool | Form::Number | Form::String => self.primitive(),
            Form::Array => self.sequence(|value| value.as_fields().is_some(), Pair::by_shape),
            Form::Object => {
                let members = self.keys().into_iter().map(|key| (key, self.member(key).by_shape())).collect();
                self.keyed(members, Layout::Plain, Shape::Object)
            }
        }
    }

    /// A list whose elements may have moved. Objects that take each other's place are compared.
    pub(super) fn sequence(
        self,
        is_object: impl Fn(&Value) -> bool,
        element: impl Fn(Pair<'a>) -> Diff<'a>,
    ) -> Diff<'a> {
        let pair = self.wholly_relevant();
        let (before, after) = (pair.before.items(), pair.after.items());
        let matches = as_sequences(before.iter().map(Content), after.iter().map(Content), |old, new| {
            is_object(&before[old]) && is_object(&after[new])
        });
        let elements = matches.into_iter().map(|(old, new)| element(pair.element(old, new))).collect();
        pair.ordered(elements, Layout::Plain, Shape::List)
    }
}
