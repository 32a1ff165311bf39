//! What is remembered about one remote object.

use std::sync::Arc;

use terrane_addr::ConfigResource;
use terrane_value::flatmap::{self, Flatmap};
use terrane_value::json::{self, Reader, Token};
use terrane_value::{Marks, Path, PathError, PathStep, Type, Value};

use crate::shared_list::SharedList;
use crate::{Json, UnknownFields};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub status: Status,
    pub schema_version: u64,
    pub attributes: Attributes,
    pub sensitive_paths: SensitivePaths,
    pub identity: Option<Identity>,
    /// The provider's own notes.
    pub private: Vec<u8>,
    pub dependencies: Dependencies,
    pub create_before_destroy: bool,
    /// Its block had `lifecycle { destroy = false }`, which outlives the block.
    pub skip_destroy: bool,
    pub unknown_fields: UnknownFields,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Ready,
    /// Possibly half made, so to be replaced.
    Tainted,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Attributes {
    Json(Json),
    /// The form of Terraform 0.11, until a provider upgrades it.
    Flat(Arc<Flatmap>),
}

/// What identifies the object to its provider, for providers that say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub schema_version: u64,
    pub json: Json,
}

impl Object {
    /// A ready object with nothing but its attributes.
    pub fn new(schema_version: u64, attributes: Attributes) -> Object {
        Object {
            status: Status::Ready,
            schema_version,
            attributes,
            sensitive_paths: SensitivePaths::default(),
            identity: None,
            private: Vec::new(),
            dependencies: Dependencies::default(),
            create_before_destroy: false,
            skip_destroy: false,
            unknown_fields: UnknownFields::new(),
        }
    }

    /// [`Object::new`] for a value of the schema's type `ty`. Its sensitive marks become paths, and
    /// its unknowns, which only a failed operation leaves, become nulls.
    pub fn from_value(schema_version: u64, value: &Value, ty: &Type) -> Result<Object, PathError> {
        Object::from_later_value(schema_version, value, ty, None)
    }

    /// [`Object::from_value`], which is quicker if the attributes are still those of `earlier`.
    pub fn from_later_value(
        schema_version: u64,
        value: &Value,
        ty: &Type,
        earlier: Option<&Object>,
    ) -> Result<Object, PathError> {
        let text = json::encode(&value.unknown_as_null(), ty)?;
        let json = match earlier.map(|object| &object.attributes) {
            Some(Attributes::Json(json)) if json.as_str() == text => json.clone(),
            _ => Json::parse(&text)?,
        };
        let sensitive_paths = value.paths_with(Marks::SENSITIVE).into_iter().collect();
        Ok(Object { sensitive_paths, ..Object::new(schema_version, Attributes::Json(json)) })
    }

    /// The attributes with their sensitive marks. Those that `ty` no longer has are left out.
    pub fn to_value(&self, ty: &Type) -> Result<Value, PathError> {
        let value = match &self.attributes {
            Attributes::Json(text) => json::decode_known_attributes(text.as_str(), ty)?,
            Attributes::Flat(flat) => flatmap::decode(flat, ty)?,
        };
        Ok(value.mark_each(&self.sensitive_paths, Marks::SENSITIVE))
    }

    pub fn is_tainted(&self) -> bool {
        self.status == Status::Tainted
    }

    /// The `id` attribute, if it is a string.
    pub fn id(&self) -> Option<String> {
        let json = match &self.attributes {
            Attributes::Json(json) => json,
            Attributes::Flat(flat) => return flat.get("id").cloned(),
        };
        let mut id = None;
        let read = Reader::new(json.as_str()).object(|reader, name| match reader.peek()? {
            Token::String if name == "id" => reader.string().map(|text| id = Some(text.into_owned())),
            _ => reader.skip(),
        });
        read.ok().and(id)
    }
}

/// Never shows the attributes, which may hold secrets.
impl std::fmt::Debug for Attributes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Attributes::Json(json) => json.fmt(f),
            Attributes::Flat(flat) => write!(f, "({} flat attributes)", flat.len()),
        }
    }
}

/// The places of sensitive values, in a fixed order. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SensitivePaths(SharedList<Path>);

impl FromIterator<Path> for SensitivePaths {
    fn from_iter<I: IntoIterator<Item = Path>>(paths: I) -> Self {
        let mut paths: Vec<Path> = paths.into_iter().map(storable).collect();
        paths.sort_by(|a, b| a.iter().map(step_order).cmp(b.iter().map(step_order)));
        paths.dedup();
        SensitivePaths(paths.into())
    }
}

/// Only names and positions can be stored, so a path through a set's element stops at the set.
fn storable(mut path: Path) -> Path {
    let kept = path.iter().take_while(|step| !matches!(step_order(step), (None, None, _))).count();
    path.truncate(kept);
    path
}

fn step_order(step: &PathStep) -> (Option<&str>, Option<i64>, bool) {
    match step {
        PathStep::Attr(name) => (Some(name), None, false),
        PathStep::Index(key) => (key.as_str(), key.as_i64(), true),
    }
}

impl std::ops::Deref for SensitivePaths {
    type Target = [Path];
    fn deref(&self) -> &[Path] {
        &self.0
    }
}

/// The resources that an object depends on, directly or not, in the order of their text. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependencies(SharedList<ConfigResource>);

impl FromIterator<ConfigResource> for Dependencies {
    fn from_iter<I: IntoIterator<Item = ConfigResource>>(resources: I) -> Self {
        let mut resources: Vec<ConfigResource> = resources.into_iter().collect();
        resources.sort_by(ConfigResource::cmp_as_text);
        resources.dedup();
        Dependencies(resources.into())
    }
}

impl std::ops::Deref for Dependencies {
    type Target = [ConfigResource];
    fn deref(&self) -> &[ConfigResource] {
        &self.0
    }
}
