//! The part of a value whose change is being followed.

use terrane_addr::InstanceKey;
use terrane_value::{Kind, Path, PathStep, Type, Value, convert};

use crate::differences::differences;

/// How many differences of one attribute or object are followed.
const MOST_LEAVES: usize = 32;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Part {
    /// An unknown index stands for every element.
    pub path: Vec<PathStep>,
    /// What it was before, for as long as the value is handed on as it is. Never a secret.
    pub old: Option<Value>,
    /// Only which keys it has matters, as for `for_each` and `length`.
    pub keys_only: bool,
}

impl Part {
    pub const KEYS: Part = Part { path: Vec::new(), old: None, keys_only: true };

    /// The same part, seen from a container.
    pub fn behind(&self, steps: impl IntoIterator<Item = PathStep>) -> Part {
        Part { path: steps.into_iter().chain(self.path.iter().cloned()).collect(), ..self.clone() }
    }

    /// The first step, unless it stands for every element, and the part as it is seen from there.
    pub fn split(&self) -> (Option<&PathStep>, Part) {
        match self.path.split_first() {
            Some((first, rest)) if !is_any(first) => {
                (Some(first), Part { path: rest.to_vec(), ..self.clone() })
            }
            Some((_, rest)) => (None, Part { path: rest.to_vec(), old: None, ..*self }),
            None => (None, Part::default()),
        }
    }

    /// For one of several candidates.
    pub fn vague(&self) -> Part {
        Part { old: None, ..self.clone() }
    }

    pub fn is_about_own_keys(&self) -> bool {
        self.keys_only && self.path.is_empty()
    }

    /// Whether this part of `value` is what it was before.
    pub fn was_in(&self, value: &Value) -> bool {
        self.old.as_ref().zip(dig(value, &self.path)).is_some_and(|(old, now)| is_alike(old, now))
    }
}

pub(super) fn any() -> PathStep {
    PathStep::Index(Value::dynamic())
}

pub(super) fn is_any(step: &PathStep) -> bool {
    matches!(step, PathStep::Index(key) if !key.is_known())
}

/// Which element a secret picks is a secret too.
pub(super) fn step_for(key: Option<Value>) -> PathStep {
    key.filter(|key| key.is_wholly_known() && !key.is_marked()).map_or_else(any, PathStep::Index)
}

pub(super) fn position(step: &PathStep) -> Option<usize> {
    let PathStep::Index(key) = step else { return None };
    convert(key, &Type::Number).ok()?.as_number()?.as_usize()
}

pub(super) fn name(step: &PathStep) -> Option<String> {
    match step {
        PathStep::Attr(name) => Some(name.to_string()),
        PathStep::Index(key) => convert(key, &Type::String).ok()?.as_str().map(str::to_owned),
    }
}

pub(super) fn instance_key(step: &PathStep, is_counted: bool) -> Option<InstanceKey> {
    match is_counted {
        true => i64::try_from(position(step)?).ok().map(InstanceKey::Int),
        false => name(step).map(|name| InstanceKey::from(&*name)),
    }
}

pub(super) fn dig<'v>(value: &'v Value, path: &[PathStep]) -> Option<&'v Value> {
    path.iter().try_fold(value, Value::at)
}

/// Equal, if perhaps only after the conversion that an argument undergoes.
pub(super) fn is_alike(a: &Value, b: &Value) -> bool {
    let [a, b] = [a, b].map(|value| value.unmark_deep().0);
    a.known_equals(&b) == Some(true) || convert(&b, a.ty()).is_ok_and(|b| a.known_equals(&b) == Some(true))
}

/// A place where two values differ. The values carry the marks of their containers.
pub(super) struct Leaf {
    pub path: Path,
    pub old: Value,
    pub new: Value,
}

impl Leaf {
    pub fn is_secret(&self) -> bool {
        !(self.old.deep_marks() | self.new.deep_marks()).is_empty()
    }

    /// Providers turn nulls into empty values and back, without anything having happened.
    pub fn is_noise(&self) -> bool {
        self.old.is_blank() && self.new.is_blank()
    }

    /// What is asked of the expression that gives the first `skipped` steps.
    pub fn part(&self, skipped: usize) -> Part {
        let old = Some(self.old.clone()).filter(|_| !self.is_secret() && self.new.is_wholly_known());
        Part { path: self.path[skipped..].to_vec(), old, keys_only: false }
    }
}

/// The differences at or below `path`, or above it if it leads into a secret, a set or an unknown.
pub(super) fn leaves(old: &Value, new: &Value, path: &[PathStep]) -> Vec<Leaf> {
    let absent = Value::null(Type::Dynamic);
    let is_closed = |it: &Value| it.is_marked() || !it.is_known() || matches!(it.kind(), Kind::Set(_));
    let (mut old, mut new, mut reached) = (old, new, Path::new());
    for step in path {
        if is_any(step) || is_closed(old) || is_closed(new) {
            break;
        }
        (old, new) = (old.at(step).unwrap_or(&absent), new.at(step).unwrap_or(&absent));
        reached.push(step.clone());
    }
    let wanted = &path[reached.len()..];
    let is_wanted = |found: &Path| found.iter().zip(wanted).all(|(a, b)| is_any(b) || name(a) == name(b));
    let leaf = |it: crate::Difference| Leaf {
        path: reached.iter().chain(it.path.iter()).cloned().collect(),
        old: it.before,
        new: it.after,
    };
    differences(old, new).into_iter().filter(|it| is_wanted(&it.path)).map(leaf).take(MOST_LEAVES).collect()
}
