//! The types of values.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::Str;
use crate::collection::sorted_by_key;

/// A type, or with `Dynamic` or optional attributes inside it, a type constraint.
#[derive(Clone, Eq)]
pub enum Type {
    /// `any`: a type that is not decided yet.
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<ObjectType>),
}

impl Type {
    pub fn list(element: Type) -> Type {
        Type::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Type {
        Type::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Type {
        Type::Map(Arc::new(element))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Type {
        Type::Tuple(elements.into_iter().collect())
    }

    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type)>) -> Type {
        let (names, types) = sorted_by_key(attributes);
        Type::Object(Arc::new(ObjectType::new(names, types, Vec::new())))
    }

    /// An object constraint, from each attribute's name, type and whether it may be left out.
    pub fn object_with_optional<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Type, bool)>) -> Type {
        let (names, rest) =
            sorted_by_key(attributes.into_iter().map(|(name, ty, optional)| (name, (ty, optional))));
        let (types, optional) = rest.into_iter().unzip();
        Type::Object(Arc::new(ObjectType::new(names, types, optional)))
    }

    pub fn is_dynamic(&self) -> bool {
        matches!(self, Type::Dynamic)
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Type::Bool | Type::Number | Type::String)
    }

    /// Whether this is a list, a set or a map.
    pub fn is_collection(&self) -> bool {
        self.element().is_some()
    }

    /// Whether this is a list, a set or a tuple.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Type::List(_) | Type::Set(_) | Type::Tuple(_))
    }

    /// Whether this is a map or an object.
    pub fn is_mapping(&self) -> bool {
        matches!(self, Type::Map(_) | Type::Object(_))
    }

    /// The element type of a list, a set or a map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Type::List(element) | Type::Set(element) | Type::Map(element) => Some(element),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&ObjectType> {
        if let Type::Object(object) = self { Some(object) } else { None }
    }

    pub fn as_tuple(&self) -> Option<&[Type]> {
        if let Type::Tuple(elements) = self { Some(elements) } else { None }
    }

    /// The type of an object's attribute.
    pub fn attribute(&self, name: &str) -> Option<&Type> {
        self.as_object()?.get(name)
    }

    /// The types directly inside this one.
    pub fn children(&self) -> &[Type] {
        match self {
            Type::Dynamic | Type::Bool | Type::Number | Type::String => &[],
            Type::List(element) | Type::Set(element) | Type::Map(element) => std::slice::from_ref(element),
            Type::Tuple(elements) => elements,
            Type::Object(object) => object.types(),
        }
    }

    /// The type of the child at `position` in a value of this type.
    pub(crate) fn child(&self, position: usize) -> Option<&Type> {
        self.element().or_else(|| self.children().get(position))
    }

    /// The same kind of type around other children, one for each of [`Type::children`].
    pub(crate) fn with_children(&self, mut children: Vec<Type>) -> Type {
        match self {
            Type::Dynamic | Type::Bool | Type::Number | Type::String => self.clone(),
            Type::List(_) => Type::list(children.pop().unwrap_or(Type::Dynamic)),
            Type::Set(_) => Type::set(children.pop().unwrap_or(Type::Dynamic)),
            Type::Map(_) => Type::map(children.pop().unwrap_or(Type::Dynamic)),
            Type::Tuple(_) => Type::tuple(children),
            Type::Object(object) => {
                Type::Object(Arc::new(ObjectType::new(object.names.clone(), children, Vec::new())))
            }
        }
    }

    /// Whether `Dynamic` occurs anywhere in this type.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Type::Dynamic => true,
            Type::Object(object) => object.has_dynamic,
            _ => self.children().iter().any(Type::has_dynamic),
        }
    }

    fn has_optional(&self) -> bool {
        match self {
            Type::Object(object) => object.has_optional,
            _ => self.children().iter().any(Type::has_optional),
        }
    }

    /// The type that values of this constraint have: no attribute of a value is optional.
    pub fn without_optional(&self) -> Type {
        if !self.has_optional() {
            return self.clone();
        }
        match self {
            Type::Object(object) => object.plain.get_or_init(|| self.with_plain_children()).clone(),
            _ => self.with_plain_children(),
        }
    }

    fn with_plain_children(&self) -> Type {
        self.with_children(self.children().iter().map(Type::without_optional).collect())
    }

    /// The name of a value's type in messages: "list of string", "object".
    pub fn friendly_name(&self) -> String {
        self.name("dynamic", "dynamic")
    }

    /// The name of a constraint in messages: "any type", "list of any single type".
    pub fn constraint_name(&self) -> String {
        self.name("any type", "any single type")
    }

    fn name(&self, dynamic: &str, dynamic_element: &str) -> String {
        let of = |kind: &str, element: &Type| {
            format!("{kind} of {}", element.name(dynamic_element, dynamic_element))
        };
        match self {
            Type::Dynamic => dynamic.into(),
            Type::Bool => "bool".into(),
            Type::Number => "number".into(),
            Type::String => "string".into(),
            Type::List(element) => of("list", element),
            Type::Set(element) => of("set", element),
            Type::Map(element) => of("map", element),
            Type::Tuple(_) => "tuple".into(),
            Type::Object(_) => "object".into(),
        }
    }
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::List(a), Type::List(b)) | (Type::Set(a), Type::Set(b)) | (Type::Map(a), Type::Map(b)) => {
                Arc::ptr_eq(a, b) || a == b
            }
            (Type::Tuple(a), Type::Tuple(b)) => Arc::ptr_eq(a, b) || a == b,
            (Type::Object(a), Type::Object(b)) => Arc::ptr_eq(a, b) || a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Type::Object(object) => object.fingerprint.hash(state),
            _ => self.children().hash(state),
        }
    }
}

/// Writes the type as a constraint is written: `list(object({a=string}))`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Dynamic => f.write_str("any"),
            Type::Bool | Type::Number | Type::String => f.write_str(&self.friendly_name()),
            Type::List(element) => write!(f, "list({element})"),
            Type::Set(element) => write!(f, "set({element})"),
            Type::Map(element) => write!(f, "map({element})"),
            Type::Tuple(elements) => {
                write!(f, "tuple([{}])", elements.iter().map(Type::to_string).collect::<Vec<_>>().join(","))
            }
            Type::Object(object) => {
                let attribute = |(name, ty): (&Str, &Type)| match object.is_optional(name) {
                    true => format!("{name}=optional({ty})"),
                    false => format!("{name}={ty}"),
                };
                write!(f, "object({{{}}})", object.iter().map(attribute).collect::<Vec<_>>().join(","))
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The attributes of an object type, sorted by name.
#[derive(Debug)]
pub struct ObjectType {
    /// Shared with the values of this type.
    pub(crate) names: Arc<[Str]>,
    types: Box<[Type]>,
    /// Empty when no attribute is optional.
    optional: Box<[bool]>,
    has_dynamic: bool,
    pub(crate) has_optional: bool,
    /// Tells most unequal types apart without comparing them.
    fingerprint: u64,
    plain: std::sync::OnceLock<Type>,
}

impl ObjectType {
    pub(crate) fn new(names: Arc<[Str]>, types: Vec<Type>, mut optional: Vec<bool>) -> Self {
        if !optional.contains(&true) {
            optional.clear();
        }
        let mut hasher = rustc_hash::FxHasher::default();
        (&names, &types).hash(&mut hasher);
        ObjectType {
            has_dynamic: types.iter().any(Type::has_dynamic),
            has_optional: !optional.is_empty() || types.iter().any(Type::has_optional),
            fingerprint: hasher.finish(),
            names,
            types: types.into(),
            optional: optional.into(),
            plain: std::sync::OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.types.len()
    }

    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    pub fn names(&self) -> &[Str] {
        &self.names
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Str, &Type)> + DoubleEndedIterator + Clone {
        self.names.iter().zip(&self.types)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.names.binary_search_by(|candidate| (**candidate).cmp(name)).ok()
    }

    /// [`ObjectType::position`] for a name from outside, which most often comes in order and normalised.
    pub(crate) fn position_near(&self, name: &str, guess: usize) -> Option<usize> {
        if self.names.get(guess).is_some_and(|candidate| **candidate == *name) {
            return Some(guess);
        }
        self.position(name).or_else(|| self.position(&crate::normalize(name.into())))
    }

    pub(crate) fn has_names_of(&self, other: &ObjectType) -> bool {
        Arc::ptr_eq(&self.names, &other.names) || self.names == other.names
    }

    pub fn get(&self, name: &str) -> Option<&Type> {
        self.types.get(self.position(name)?)
    }

    pub fn is_optional(&self, name: &str) -> bool {
        !self.optional.is_empty() && self.position(name).is_some_and(|index| self.optional[index])
    }
}

impl PartialEq for ObjectType {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
            && self.has_names_of(other)
            // `memcmp` is slow on the address of an empty slice.
            && self.optional.iter().eq(&other.optional)
            && self.types == other.types
    }
}

impl Eq for ObjectType {}
