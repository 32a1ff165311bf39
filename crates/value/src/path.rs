//! Places inside a value, and errors that name one.

use std::fmt;

use crate::{Kind, Str, Value, go_quote};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathStep {
    Attr(Str),
    /// A position, a map key, or for a set the element itself.
    Index(Value),
}

impl PathStep {
    pub fn attr(name: impl Into<Str>) -> PathStep {
        PathStep::Attr(name.into())
    }

    pub fn key(key: impl Into<Str>) -> PathStep {
        PathStep::Index(Value::string(key))
    }

    pub fn position(index: usize) -> PathStep {
        PathStep::Index(Value::number(index))
    }

    /// The attribute name or map key. Providers and old states use the two interchangeably.
    pub fn name(&self) -> Option<&str> {
        match self {
            PathStep::Attr(name) => Some(name),
            PathStep::Index(key) => key.as_str(),
        }
    }
}

/// The way from a value to something inside it. Derefs to its steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<PathStep>);

impl Path {
    pub const fn new() -> Path {
        Path(Vec::new())
    }

    /// The path to a top-level attribute.
    pub fn attr(name: impl Into<Str>) -> Path {
        Path(vec![PathStep::attr(name)])
    }

    pub fn steps(&self) -> &[PathStep] {
        &self.0
    }

    #[must_use]
    pub fn child(&self, step: PathStep) -> Path {
        self.iter().cloned().chain([step]).collect()
    }

    /// What is at this place in `value`, without the marks of its containers. `None` if the path leads
    /// nowhere, or through a null or an unknown.
    pub fn get<'v>(&self, value: &'v Value) -> Option<&'v Value> {
        self.iter().try_fold(value, Value::at)
    }
}

impl std::ops::Deref for Path {
    type Target = Vec<PathStep>;
    fn deref(&self) -> &Vec<PathStep> {
        &self.0
    }
}

impl std::ops::DerefMut for Path {
    fn deref_mut(&mut self) -> &mut Vec<PathStep> {
        &mut self.0
    }
}

impl From<Vec<PathStep>> for Path {
    fn from(steps: Vec<PathStep>) -> Path {
        Path(steps)
    }
}

impl FromIterator<PathStep> for Path {
    fn from_iter<I: IntoIterator<Item = PathStep>>(steps: I) -> Path {
        Path(steps.into_iter().collect())
    }
}

impl fmt::Display for PathStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PathStep::Attr(name) => write!(f, ".{name}"),
            PathStep::Index(key) => match key.kind() {
                Kind::String(text) if !key.is_marked() => write!(f, "[{}]", go_quote(text)),
                Kind::Number(number) if !key.is_marked() => write!(f, "[{number}]"),
                _ => f.write_str("[...]"),
            },
        }
    }
}

/// Writes `.a[0]["k"]`, to follow an address. The alternate form `{:#}` drops a leading dot.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(index, step)| match step {
            PathStep::Attr(name) if index == 0 && f.alternate() => f.write_str(name),
            _ => write!(f, "{step}"),
        })
    }
}

impl Value {
    /// The child that `step` leads to, without this value's marks.
    pub fn at(&self, step: &PathStep) -> Option<&Value> {
        self.children().get(self.position_of(step)?)
    }

    /// Where among the children `step` leads.
    pub fn position_of(&self, step: &PathStep) -> Option<usize> {
        match (self.kind(), step) {
            (Kind::Map(fields) | Kind::Object(fields), _) => fields.position(step.name()?),
            (Kind::List(items) | Kind::Tuple(items), PathStep::Index(key)) => {
                key.as_number()?.as_usize().filter(|index| *index < items.len())
            }
            (Kind::Set(items), PathStep::Index(element)) => crate::set::position(items, element),
            _ => None,
        }
    }

    /// The children with the steps that lead to them.
    pub fn steps(&self) -> impl Iterator<Item = (PathStep, &Value)> {
        self.children().iter().enumerate().map(move |(position, child)| (self.step_to(position), child))
    }

    /// The step to the child at `position`, which must exist.
    pub(crate) fn step_to(&self, position: usize) -> PathStep {
        match self.kind() {
            Kind::Object(fields) => PathStep::Attr(fields.shared_keys()[position].clone()),
            Kind::Map(fields) => {
                PathStep::Index(Value::new(Kind::String(fields.shared_keys()[position].clone())))
            }
            Kind::Set(items) => PathStep::Index(items[position].clone()),
            _ => PathStep::position(position),
        }
    }
}

/// What is wrong with a value, and where inside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PathError {
    pub path: Path,
    pub message: String,
}

impl PathError {
    pub fn new(message: impl Into<String>) -> PathError {
        PathError { path: Path::new(), message: message.into() }
    }

    /// The same error, seen from the container. Paths are built on the way out, so success costs nothing.
    #[must_use]
    pub fn inside(mut self, step: PathStep) -> PathError {
        self.path.insert(0, step);
        self
    }

    pub(crate) fn required(ty: &crate::Type) -> PathError {
        PathError::new(format!("{} is required", ty.friendly_name()))
    }

    pub(crate) fn too_deep() -> PathError {
        PathError::new(format!("nesting exceeds the limit of {} levels", crate::MAX_DEPTH))
    }
}

/// Writes `element 0: attribute "a": a number is required`.
impl fmt::Display for PathError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const STEPS_SHOWN: usize = 24;
        for step in self.path.iter().take(STEPS_SHOWN) {
            match step {
                PathStep::Attr(name) => write!(f, "attribute {}: ", go_quote(name))?,
                PathStep::Index(key) => match key.kind() {
                    Kind::String(text) if !key.is_marked() => write!(f, "element {}: ", go_quote(text))?,
                    Kind::Number(number) if !key.is_marked() => write!(f, "element {number}: ")?,
                    _ => f.write_str("an element: ")?,
                },
            }
        }
        if self.path.len() > STEPS_SHOWN {
            f.write_str("...: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for PathError {}
