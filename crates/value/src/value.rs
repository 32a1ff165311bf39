//! Values: building them and looking at them.

use std::fmt;
use std::sync::Arc;

use crate::collection::{Summary, sorted_by_key};
use crate::{Fields, Marks, Number, ObjectType, Refinement, Seq, Str, Type, Unknown, normalize};

/// An immutable value. `==` compares structure, types, refinements and marks; the language's equality is
/// [`Value::equals`].
#[derive(Clone)]
pub struct Value {
    kind: Kind,
    pub(crate) marks: Marks,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Null(Type),
    Unknown(Unknown),
    Bool(bool),
    Number(Number),
    /// Always in Unicode normal form C.
    String(Str),
    List(Seq),
    /// Sorted, and without known duplicates. Marks sit on the set, never inside it.
    Set(Seq),
    Tuple(Seq),
    Map(Fields),
    Object(Fields),
}

impl Value {
    pub(crate) const fn new(kind: Kind) -> Value {
        Value { kind, marks: Marks::NONE }
    }

    pub const fn null(ty: Type) -> Value {
        Value::new(Kind::Null(ty))
    }

    pub fn unknown(ty: Type) -> Value {
        Value::new(Kind::Unknown(Unknown::new(ty, Refinement::default())))
    }

    /// An unknown value of unknown type.
    pub fn dynamic() -> Value {
        Value::unknown(Type::Dynamic)
    }

    pub const fn bool(value: bool) -> Value {
        Value::new(Kind::Bool(value))
    }

    pub fn number(value: impl Into<Number>) -> Value {
        Value::new(Kind::Number(value.into()))
    }

    /// A computed whole number. A literal goes through [`Number::parse`], which gives it more precision.
    pub fn int(value: i64) -> Value {
        Value::number(value)
    }

    pub fn string(text: impl Into<Str>) -> Value {
        Value::new(Kind::String(normalize(text.into())))
    }

    /// A list. Every element must be of type `element`; where that holds `Dynamic`, the elements decide.
    pub fn list(element: Type, items: Vec<Value>) -> Value {
        Value::collection(&Type::list(element), items)
    }

    /// A set: see [`Value::list`]. Sorts, drops duplicates, and moves the elements' marks to the set.
    pub fn set(element: Type, items: Vec<Value>) -> Value {
        Value::collection(&Type::set(element), items)
    }

    /// A map: see [`Value::list`]. Of two entries with one key, the later wins.
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Value {
        let (keys, values) = sorted_by_key(entries);
        Value::mapping(&Type::map(element), keys, values)
    }

    pub fn tuple(items: Vec<Value>) -> Value {
        Value::new(Kind::Tuple(Seq::new(None, items)))
    }

    /// An object. Of two attributes with one name, the later wins.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Value)>) -> Value {
        let (names, values) = sorted_by_key(attributes);
        Value::new(Kind::Object(Fields::new(None, names, values)))
    }

    pub fn empty_object() -> Value {
        Value::object::<Str>([])
    }

    /// An object with the attribute names of `ty`, given one value for each in order. It shares the names,
    /// and the type too if the values have it, which makes it the cheapest way to build many alike.
    pub fn object_like(ty: &Arc<ObjectType>, values: Vec<Value>) -> Value {
        let fits = |types: &[Type]| values.iter().map(Value::ty).eq(types);
        // All cores share a schema's type, so it is copied only to be kept.
        let own = match ty.has_optional {
            true => Some(Type::Object(ty.clone()).without_optional()).filter(|plain| fits(plain.children())),
            false => fits(ty.types()).then(|| Type::Object(ty.clone())),
        };
        Value::new(Kind::Object(Fields::new(own, ty.names.clone(), values)))
    }

    /// A list, set or tuple, as `ty` says.
    pub(crate) fn collection(ty: &Type, items: Vec<Value>) -> Value {
        match ty {
            Type::List(_) => Value::new(Kind::List(Seq::new(Some(decided_by(ty, &items)), items))),
            Type::Set(_) => {
                let ty = decided_by(ty, &items);
                let (items, marks) = crate::set::arrange(items);
                Value::new(Kind::Set(Seq::new(Some(ty), items))).with_marks(marks)
            }
            _ => Value::tuple(items),
        }
    }

    /// A map of type `ty`, from sorted keys.
    pub(crate) fn mapping(ty: &Type, keys: Arc<[Str]>, values: Vec<Value>) -> Value {
        Value::new(Kind::Map(Fields::new(Some(decided_by(ty, &values)), keys, values)))
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    #[inline]
    pub fn ty(&self) -> &Type {
        match &self.kind {
            Kind::Null(ty) => ty,
            Kind::Unknown(unknown) => unknown.ty(),
            Kind::Bool(_) => &Type::Bool,
            Kind::Number(_) => &Type::Number,
            Kind::String(_) => &Type::String,
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => items.ty(),
            Kind::Map(fields) | Kind::Object(fields) => fields.ty(),
        }
    }

    #[inline]
    pub(crate) fn summary(&self) -> Summary {
        match &self.kind {
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => items.summary(),
            Kind::Map(fields) | Kind::Object(fields) => fields.summary(),
            Kind::String(text) => Summary::of_text(text.len()),
            kind => Summary { has_unknown: matches!(kind, Kind::Unknown(_)), ..Summary::default() },
        }
    }

    /// How many values are inside this one at any depth. A shared part counts each time it occurs.
    pub fn size(&self) -> usize {
        self.summary().size as usize
    }

    /// How many collections deep the value is; 0 for a primitive. See [`crate::MAX_DEPTH`].
    pub fn depth(&self) -> usize {
        self.summary().depth as usize
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null(_))
    }

    /// Whether the value itself is known. It may still hold unknowns.
    pub fn is_known(&self) -> bool {
        !matches!(self.kind, Kind::Unknown(_))
    }

    pub fn is_wholly_known(&self) -> bool {
        !self.summary().has_unknown
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(value) = self.kind { Some(value) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Kind::Number(number) = &self.kind { Some(number) } else { None }
    }

    /// The value of a whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_shared_str().map(|text| &**text)
    }

    pub fn as_shared_str(&self) -> Option<&Str> {
        if let Kind::String(text) = &self.kind { Some(text) } else { None }
    }

    /// The elements of a known list, set or tuple.
    pub fn as_seq(&self) -> Option<&Seq> {
        match &self.kind {
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The entries of a known map or object.
    pub fn as_fields(&self) -> Option<&Fields> {
        match &self.kind {
            Kind::Map(fields) | Kind::Object(fields) => Some(fields),
            _ => None,
        }
    }

    /// An attribute or a map element, without the marks of its container.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.as_fields()?.get(name)
    }

    /// Null, an empty string or an empty collection, which providers on the old SDK take for one another.
    pub fn is_blank(&self) -> bool {
        self.is_null()
            || self.as_str() == Some("")
            || (self.is_known() && !self.ty().is_primitive() && self.children().is_empty())
    }

    /// The values directly inside this one, in order. Empty for a primitive, a null or an unknown.
    #[inline]
    pub fn children(&self) -> &[Value] {
        match &self.kind {
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => items,
            Kind::Map(fields) | Kind::Object(fields) => fields.values().as_slice(),
            _ => &[],
        }
    }

    /// The same kind of collection, with the same keys and marks, around other children. Maps and objects
    /// need one for each of [`Value::children`]; the elements of a list, set or map must share a type.
    #[must_use]
    pub fn with_children(&self, children: Vec<Value>) -> Value {
        let retyped = |ty: &Type| match children.iter().map(Value::ty).find(|ty| !ty.is_dynamic()) {
            Some(element) if ty.element() != Some(element) => ty.with_children(vec![element.clone()]),
            _ => ty.clone(),
        };
        let rebuilt = match &self.kind {
            Kind::List(items) | Kind::Set(items) => Value::collection(&retyped(items.ty()), children),
            Kind::Tuple(_) => Value::tuple(children),
            Kind::Map(fields) => {
                Value::mapping(&retyped(fields.ty()), fields.shared_keys().clone(), children)
            }
            Kind::Object(fields) => match fields.cached_type() {
                Some(Type::Object(ty)) => Value::object_like(ty, children),
                _ => Value::new(Kind::Object(Fields::new(None, fields.shared_keys().clone(), children))),
            },
            _ => return self.clone(),
        };
        rebuilt.with_marks(self.marks)
    }

    /// Replaces each child: see [`Value::with_children`].
    #[must_use]
    pub fn map_children(&self, replace: impl FnMut(&Value) -> Value) -> Value {
        match self.children() {
            [] => self.clone(),
            children => self.with_children(children.iter().map(replace).collect()),
        }
    }
}

/// The type of a collection whose elements may say more than `ty` does.
fn decided_by(ty: &Type, elements: &[Value]) -> Type {
    let ty = ty.without_optional();
    if ty.has_dynamic()
        && let Some(element) = elements.iter().map(Value::ty).find(|ty| !ty.is_dynamic())
    {
        return ty.with_children(vec![element.clone()]);
    }
    ty
}

impl From<bool> for Value {
    fn from(value: bool) -> Value {
        Value::bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Value {
        Value::int(value)
    }
}

impl From<Number> for Value {
    fn from(value: Number) -> Value {
        Value::number(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::string(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::string(text)
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Value {
        Value::string(text)
    }
}

/// Never shows what a marked value holds, so that no log can leak it.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.marks.is_sensitive(), self.marks.is_ephemeral()) {
            (false, false) => self.kind.fmt(f),
            (true, false) => write!(f, "(sensitive {})", self.ty()),
            (false, true) => write!(f, "(ephemeral {})", self.ty()),
            (true, true) => write!(f, "(sensitive ephemeral {})", self.ty()),
        }
    }
}
