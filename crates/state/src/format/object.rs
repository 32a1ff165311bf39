//! The members of an entry of `instances` that describe its object.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustc_hash::FxHashMap;
use terrane_addr::{AbsResource, ConfigResource};
use terrane_value::flatmap::Flatmap;
use terrane_value::json::{self, Node, Reader};
use terrane_value::{Path, PathStep, Type};

use super::{Read, Writer, unsigned};
use crate::json::Canonicaliser;
use crate::{Attributes, Dependencies, Identity, Json, Object, SensitivePaths, Status};

/// Neighbouring objects mostly have the same sensitive paths and dependencies, which are then shared.
#[derive(Default)]
pub(super) struct ObjectReader<'a> {
    canonicaliser: Canonicaliser<'a>,
    resources: FxHashMap<Cow<'a, str>, ConfigResource>,
    last_dependencies: (Vec<Cow<'a, str>>, Dependencies),
    last_paths: (String, SensitivePaths),
    no_attributes: Arc<Flatmap>,
}

pub(super) struct Draft {
    object: Object,
    identity: Option<Json>,
    identity_version: u64,
}

impl Draft {
    pub fn finish(self) -> Object {
        let identity = self.identity.map(|json| Identity { schema_version: self.identity_version, json });
        Object { identity, ..self.object }
    }
}

impl<'a> ObjectReader<'a> {
    pub fn json(&mut self, reader: &mut Reader<'a>) -> Read<Json> {
        self.canonicaliser.read(reader)
    }

    pub fn start(&self) -> Draft {
        let object = Object::new(0, Attributes::Flat(self.no_attributes.clone()));
        Draft { object, identity: None, identity_version: 0 }
    }

    pub fn member(&mut self, reader: &mut Reader<'a>, name: &str, draft: &mut Draft) -> Read<()> {
        let object = &mut draft.object;
        match name {
            "status"
            | "schema_version"
            | "attributes"
            | "attributes_flat"
            | "sensitive_attributes"
            | "identity"
            | "identity_schema_version"
            | "private"
            | "dependencies"
            | "create_before_destroy"
            | "skip_destroy"
                if reader.null() => {}
            "status" => object.status = read_status(reader)?,
            "schema_version" => object.schema_version = unsigned(reader)?,
            "attributes" => object.attributes = Attributes::Json(self.json(reader)?),
            "attributes_flat" => {
                let mut flat = Flatmap::new();
                reader.object(|reader, key| {
                    reader.string().map(|text| drop(flat.insert(key.into(), text.into())))
                })?;
                if matches!(object.attributes, Attributes::Flat(_)) {
                    object.attributes = Attributes::Flat(Arc::new(flat));
                }
            }
            "sensitive_attributes" => object.sensitive_paths = self.paths(reader)?,
            "identity" => draft.identity = Some(self.json(reader)?),
            "identity_schema_version" => draft.identity_version = unsigned(reader)?,
            "private" => {
                let decoded = BASE64_STANDARD.decode(&*reader.string()?);
                object.private = decoded.map_err(|_| reader.error("expected base64"))?;
            }
            "dependencies" => object.dependencies = self.dependencies(reader)?,
            "create_before_destroy" => object.create_before_destroy = reader.bool()?,
            "skip_destroy" => object.skip_destroy = reader.bool()?,
            _ => drop(object.unknown_fields.insert(name.to_owned(), self.json(reader)?)),
        }
        Ok(())
    }

    fn paths(&mut self, reader: &mut Reader<'a>) -> Read<SensitivePaths> {
        let text = self.canonicaliser.text(reader)?;
        if text != self.last_paths.0 {
            let paths = list_of(&Node::parse(text)?, |path| list_of::<_, Path>(path, read_step));
            self.last_paths =
                (text.to_owned(), paths.ok_or_else(|| reader.error("invalid sensitive paths"))?);
        }
        Ok(self.last_paths.1.clone())
    }

    fn dependencies(&mut self, reader: &mut Reader<'a>) -> Read<Dependencies> {
        let mut texts = Vec::with_capacity(self.last_dependencies.0.len());
        reader.array(|reader| reader.string().map(|text| texts.push(text)))?;
        if texts != self.last_dependencies.0 {
            let mut resources = Vec::with_capacity(texts.len());
            for text in &texts {
                let resource = match self.resources.entry(text.clone()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(slot) => {
                        // Terraform 0.13 recorded the keys of modules here.
                        let invalid =
                            |_| reader.error(format!("the dependency {text:?} is not a resource's address"));
                        slot.insert(text.parse::<AbsResource>().map_err(invalid)?.config())
                    }
                };
                resources.push(resource.clone());
            }
            self.last_dependencies = (texts, resources.into_iter().collect());
        }
        Ok(self.last_dependencies.1.clone())
    }
}

fn read_status(reader: &mut Reader) -> Read<Status> {
    match &*reader.string()? {
        "" => Ok(Status::Ready),
        "tainted" => Ok(Status::Tainted),
        other => Err(reader.error(format!("{other:?} is not a status"))),
    }
}

fn list_of<T, C: FromIterator<T>>(node: &Node, item: impl Fn(&Node) -> Option<T>) -> Option<C> {
    match node {
        Node::Array(items) => items.iter().map(item).collect(),
        // The reference writes the path to the whole object so.
        Node::Null => Some(C::from_iter([])),
        _ => None,
    }
}

fn read_step(step: &Node) -> Option<PathStep> {
    let value = step.get("value")?;
    match step.get("type")?.as_str()? {
        "get_attr" => value.as_str().map(PathStep::attr),
        "index" => json::from_node(value, &Type::Dynamic).ok().map(PathStep::Index),
        _ => None,
    }
}

/// Remembers the text of the last dependencies, which the next object most likely shares.
#[derive(Default)]
pub(super) struct ObjectWriter {
    last_dependencies: (Dependencies, String),
}

impl ObjectWriter {
    pub fn status(out: &mut Writer, object: &Object) {
        if object.is_tainted() {
            out.key("status").string("tainted");
        }
    }

    pub fn content(&mut self, out: &mut Writer, object: &Object) {
        out.key("schema_version").number(object.schema_version);
        match &object.attributes {
            Attributes::Json(json) => out.key("attributes").raw(json.as_str()),
            Attributes::Flat(flat) => {
                out.key("attributes_flat")
                    .object(|out| flat.iter().for_each(|(key, text)| out.key(key).string(text)));
            }
        }
        out.key("sensitive_attributes")
            .array(object.sensitive_paths.iter(), |out, path| out.array(path.iter(), write_step));
        if let Some(identity) = &object.identity {
            out.key("identity_schema_version").number(identity.schema_version);
            out.key("identity").raw(identity.json.as_str());
        }
        if !object.private.is_empty() {
            out.key("private").string(&BASE64_STANDARD.encode(&object.private));
        }
        if !object.dependencies.is_empty() {
            out.key("dependencies").raw(self.dependencies(&object.dependencies));
        }
        if object.create_before_destroy {
            out.key("create_before_destroy").raw("true");
        }
        if object.skip_destroy {
            out.key("skip_destroy").raw("true");
        }
        out.unknown_fields(&object.unknown_fields);
    }

    fn dependencies(&mut self, dependencies: &Dependencies) -> &str {
        if self.last_dependencies.0 != *dependencies {
            let mut out = Writer::default();
            out.array(dependencies.iter(), |out, resource| out.string(&resource.to_string()));
            self.last_dependencies = (dependencies.clone(), out.finish());
        }
        &self.last_dependencies.1
    }
}

fn write_step(out: &mut Writer, step: &PathStep) {
    out.object(|out| match step {
        PathStep::Attr(name) => {
            out.key("type").string("get_attr");
            out.key("value").string(name);
        }
        PathStep::Index(key) => {
            out.key("type").string("index");
            out.key("value").raw(json::encode(key, &Type::Dynamic).as_deref().unwrap_or("null"));
        }
    });
}
