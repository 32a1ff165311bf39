//! `count`, `for_each` and `enabled`.

use terrane_addr::InstanceKey;
use terrane_config::Repetition;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::Evaluator;
use terrane_syntax::Expr;
use terrane_value::{Kind, Type, Value};

/// The most instances of one block, over all instances of its module.
const MAX_INSTANCES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Single,
    Count,
    ForEach,
    Enabled,
}

/// The instances of one block in one module instance.
#[derive(Clone, Debug)]
pub(crate) struct Expansion {
    pub shape: Shape,
    /// In order.
    pub keys: Vec<InstanceKey>,
    /// Each instance's `each.value`.
    values: Vec<Value>,
    /// If not, there are no keys, or in validation one that stands for all.
    pub is_known: bool,
}

/// What `count` and `each` hold.
#[derive(Clone, Debug, Default)]
pub(crate) enum Repeat {
    #[default]
    None,
    Count(Value),
    Each(Value, Value),
}

impl Shape {
    pub fn of(repetition: &Repetition) -> Shape {
        match repetition {
            Repetition::Single => Shape::Single,
            Repetition::Count(_) => Shape::Count,
            Repetition::ForEach(_) => Shape::ForEach,
            Repetition::Enabled(_) => Shape::Enabled,
        }
    }

    pub fn admits(self, key: &InstanceKey) -> bool {
        match key {
            InstanceKey::None => matches!(self, Shape::Single | Shape::Enabled),
            InstanceKey::Int(_) => self == Shape::Count,
            InstanceKey::Str(_) => self == Shape::ForEach,
        }
    }

    fn argument(self) -> &'static str {
        match self {
            Shape::Count => "count",
            Shape::ForEach => "for_each",
            Shape::Single | Shape::Enabled => "enabled",
        }
    }
}

impl Repeat {
    /// All that is left of an instance that is being destroyed is its key.
    pub fn of_key(key: &InstanceKey) -> Repeat {
        match key {
            InstanceKey::None => Repeat::None,
            InstanceKey::Int(index) => Repeat::Count(Value::int(*index)),
            InstanceKey::Str(key) => Repeat::Each(Value::string(key.clone()), Value::dynamic()),
        }
    }
}

impl Expansion {
    /// `keys` must be in order.
    pub fn of_keys(shape: Shape, keys: Vec<InstanceKey>) -> Expansion {
        Expansion { shape, keys, values: Vec::new(), is_known: true }
    }

    pub fn single() -> Expansion {
        Expansion::of_keys(Shape::Single, vec![InstanceKey::None])
    }

    pub fn unknown(shape: Shape) -> Expansion {
        Expansion { is_known: false, ..Expansion::of_keys(shape, Vec::new()) }
    }

    /// `taken` is the number of instances that the block has in other module instances. Unknown if the count or
    /// the keys are.
    pub fn evaluate(
        evaluator: &Evaluator<'_>,
        repetition: &Repetition,
        taken: usize,
    ) -> Result<Expansion, Diagnostics> {
        let Some(expr) = repetition.expr() else { return Ok(Expansion::single()) };
        let shape = Shape::of(repetition);
        let value = evaluator.eval(expr)?;
        let room = MAX_INSTANCES.saturating_sub(taken);
        let found = match shape {
            Shape::Count => counted(&value, room),
            Shape::ForEach => keyed(&value, room),
            Shape::Single | Shape::Enabled => switched(&value),
        };
        match found {
            Ok(expansion) => Ok(expansion),
            Err(Refusal::Unknown) => Ok(Expansion::unknown(shape)),
            Err(Refusal::Invalid(detail)) => Err(invalid(evaluator, expr, shape, &detail).into()),
        }
    }

    /// One instance that stands for all, as validation needs it.
    pub fn representative(shape: Shape) -> Expansion {
        Expansion { keys: vec![InstanceKey::None], ..Expansion::unknown(shape) }
    }

    /// Why a run that needs the instances cannot go on.
    pub fn unknown_error(&self, evaluator: &Evaluator<'_>, expr: &Expr) -> Diagnostic {
        let detail =
            "depends on values that are known only after the apply, so the instances cannot be told.";
        let hint = "Use -allow-deferral, to apply in rounds. Or build the count or the keys from values that are \
                    known now, or first apply what they depend on, with -target or -exclude.";
        invalid(evaluator, expr, self.shape, detail).of_kind(terrane_diag::Kind::UnknownUntilApply).hint(hint)
    }

    pub fn position(&self, key: &InstanceKey) -> Option<usize> {
        self.keys.binary_search(key).ok()
    }

    pub fn repeat(&self, position: usize) -> Repeat {
        match (self.shape, self.keys.get(position), self.values.get(position)) {
            (_, Some(InstanceKey::Str(key)), Some(value)) => {
                Repeat::Each(Value::string(key.clone()), value.clone())
            }
            (Shape::Count, ..) if !self.is_known => Repeat::Count(Value::unknown_not_null(Type::Number)),
            (Shape::ForEach, ..) if !self.is_known => {
                Repeat::Each(Value::unknown_not_null(Type::String), Value::dynamic())
            }
            (_, key, _) => key.map(Repeat::of_key).unwrap_or_default(),
        }
    }

    /// The value of the whole block, from those of its instances. One that a run leaves out has none.
    pub fn aggregate(&self, value_at: impl Fn(usize) -> Option<Value>) -> Value {
        if !self.is_known {
            return Value::dynamic();
        }
        let present =
            self.keys.iter().enumerate().filter_map(|(position, key)| Some((key, value_at(position)?)));
        match self.shape {
            Shape::Enabled if self.keys.is_empty() => Value::null(Type::Dynamic),
            Shape::Single | Shape::Enabled => value_at(0).unwrap_or_else(Value::dynamic),
            Shape::Count => {
                let mut items = Vec::with_capacity(self.keys.len());
                for (key, value) in present {
                    if let InstanceKey::Int(index) = key {
                        let gap = usize::try_from(*index).unwrap_or_default().min(MAX_INSTANCES);
                        items.resize_with(gap.max(items.len()), Value::dynamic);
                        items.push(value);
                    }
                }
                Value::tuple(items)
            }
            Shape::ForEach => Value::object(present.filter_map(|(key, value)| match key {
                InstanceKey::Str(key) => Some((key.clone(), value)),
                InstanceKey::None | InstanceKey::Int(_) => None,
            })),
        }
    }
}

enum Refusal {
    Unknown,
    /// The end of a sentence that starts with the argument's name.
    Invalid(String),
}

fn refuse<T>(detail: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Invalid(detail.into()))
}

fn invalid(evaluator: &Evaluator<'_>, expr: &Expr, shape: Shape, detail: &str) -> Diagnostic {
    let argument = shape.argument();
    let detail = format!("The {argument:?} value {detail}");
    let mut error = Diagnostic::error(format!("Invalid {argument} argument"), detail).at(expr.span);
    error.values = evaluator.explain(expr);
    error
}

fn within_limit(count: usize, room: usize) -> Result<(), Refusal> {
    if count > room {
        return refuse(format!("takes this block past the limit of {MAX_INSTANCES} instances."));
    }
    Ok(())
}

fn scalar(value: &Value, ty: &Type, wanted: &str) -> Result<Value, Refusal> {
    if value.deep_marks().is_ephemeral() {
        return refuse("is ephemeral, so it may differ between plan and apply.");
    }
    if value.is_null() {
        return refuse(format!("is null, but {wanted} is required."));
    }
    match terrane_value::convert(value, ty) {
        Ok(converted) if converted.is_known() => Ok(converted),
        Ok(_) => Err(Refusal::Unknown),
        Err(_) => refuse(format!("is of type {}, but {wanted} is required.", value.ty().friendly_name())),
    }
}

fn counted(value: &Value, room: usize) -> Result<Expansion, Refusal> {
    let count = match scalar(value, &Type::Number, "a whole number")?.as_i64() {
        Some(count @ 0..) => count,
        Some(_) => return refuse("must be greater than or equal to zero."),
        None => return refuse("must be a whole number within the limit on instances."),
    };
    within_limit(usize::try_from(count).unwrap_or(usize::MAX), room)?;
    Ok(Expansion::of_keys(Shape::Count, (0..count).map(InstanceKey::Int).collect()))
}

fn switched(value: &Value) -> Result<Expansion, Refusal> {
    if value.is_sensitive() {
        return refuse("is sensitive, and the existence of the instance would give it away.");
    }
    let is_on = scalar(value, &Type::Bool, "a bool")?.as_bool() == Some(true);
    Ok(Expansion::of_keys(Shape::Enabled, is_on.then_some(InstanceKey::None).into_iter().collect()))
}

fn keyed(value: &Value, room: usize) -> Result<Expansion, Refusal> {
    const WANTED: &str = "it must be a map, or a set of strings";
    if value.marks().is_ephemeral() {
        return refuse("is ephemeral, but instance keys are stored in the state.");
    }
    if value.is_sensitive() {
        return refuse(
            "is sensitive, or derived from a sensitive value, which the instance keys would give away.",
        );
    }
    let ty = value.ty();
    if !(ty.is_dynamic() || ty.is_mapping() || matches!(ty, Type::Set(_))) {
        return refuse(format!("is of type {}, but {WANTED}.", ty.friendly_name()));
    }
    within_limit(value.children().len(), room)?;
    let entries: Vec<_> = match value.kind() {
        Kind::Null(_) => return refuse(format!("is null, but {WANTED}.")),
        Kind::Map(fields) | Kind::Object(fields) => {
            fields.iter().map(|(key, value)| (InstanceKey::Str(key.clone()), value.clone())).collect()
        }
        Kind::Set(items) if items.is_empty() => Vec::new(),
        Kind::Set(_) if !matches!(ty.element(), Some(Type::String | Type::Dynamic)) => {
            return refuse(format!("is of type {}, but {WANTED}.", ty.friendly_name()));
        }
        Kind::Set(items) if items.iter().any(Value::is_null) => return refuse("is a set that holds a null."),
        Kind::Set(items) if value.is_wholly_known() => {
            let entry = |item: &Value| Some((InstanceKey::Str(item.as_shared_str()?.clone()), item.clone()));
            items.iter().filter_map(entry).collect()
        }
        _ => return Err(Refusal::Unknown),
    };
    let (keys, values) = entries.into_iter().unzip();
    Ok(Expansion { shape: Shape::ForEach, keys, values, is_known: true })
}
