//! What a body is expected to hold.

use std::sync::Arc;

/// Built by chaining: `BodySchema::new().required("source").attributes_named(&["count"]).block("x", &["name"])`.
#[derive(Clone, Debug, Default)]
pub struct BodySchema(Arc<Items>);

/// Both sorted by name.
#[derive(Clone, Debug, Default)]
struct Items {
    attributes: Vec<AttributeSchema>,
    blocks: Vec<BlockSchema>,
}

#[derive(Clone, Debug)]
pub struct AttributeSchema {
    pub name: Arc<str>,
    pub required: bool,
}

#[derive(Clone, Debug)]
pub struct BlockSchema {
    pub type_name: Arc<str>,
    /// What each label means, for messages.
    pub labels: &'static [&'static str],
}

impl BodySchema {
    pub fn new() -> BodySchema {
        BodySchema::default()
    }

    #[must_use]
    pub fn attribute(mut self, name: impl Into<Arc<str>>, required: bool) -> BodySchema {
        let name = name.into();
        let at = self.0.attributes.partition_point(|attribute| attribute.name < name);
        Arc::make_mut(&mut self.0).attributes.insert(at, AttributeSchema { name, required });
        self
    }

    #[must_use]
    pub fn optional(self, name: impl Into<Arc<str>>) -> BodySchema {
        self.attribute(name, false)
    }

    #[must_use]
    pub fn required(self, name: impl Into<Arc<str>>) -> BodySchema {
        self.attribute(name, true)
    }

    /// Adds optional attributes.
    #[must_use]
    pub fn attributes_named(self, names: &[&str]) -> BodySchema {
        names.iter().fold(self, |schema, name| schema.optional(*name))
    }

    #[must_use]
    pub fn block(mut self, type_name: impl Into<Arc<str>>, labels: &'static [&'static str]) -> BodySchema {
        let type_name = type_name.into();
        let at = self.0.blocks.partition_point(|block| block.type_name < type_name);
        Arc::make_mut(&mut self.0).blocks.insert(at, BlockSchema { type_name, labels });
        self
    }

    pub fn attributes(&self) -> &[AttributeSchema] {
        &self.0.attributes
    }

    pub fn blocks(&self) -> &[BlockSchema] {
        &self.0.blocks
    }

    pub(super) fn has_attribute(&self, name: &str) -> bool {
        self.0.attributes.binary_search_by(|attribute| (*attribute.name).cmp(name)).is_ok()
    }

    pub(super) fn find_block(&self, type_name: &str) -> Option<&BlockSchema> {
        self.0.blocks.get(self.0.blocks.binary_search_by(|block| (*block.type_name).cmp(type_name)).ok()?)
    }

    pub(super) fn attribute_names(&self) -> impl Iterator<Item = &str> {
        self.0.attributes.iter().map(|attribute| &*attribute.name)
    }

    pub(super) fn block_types(&self) -> impl Iterator<Item = &str> {
        self.0.blocks.iter().map(|block| &*block.type_name)
    }
}
