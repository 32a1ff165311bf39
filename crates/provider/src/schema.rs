//! Everything that a provider declares about itself.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use terrane_value::Type;
use terrane_value::schema::{Description, Schema};

#[derive(Debug, Default)]
pub struct ProviderSchema {
    /// The `provider` block.
    pub provider: Schema,
    pub provider_meta: Option<Schema>,
    pub resources: SchemaSet,
    pub data_sources: SchemaSet,
    pub ephemeral_resources: SchemaSet,
    pub actions: SchemaSet,
    /// The arguments for listing the objects of a resource type.
    pub lists: SchemaSet,
    pub functions: BTreeMap<String, FunctionSignature>,
    pub capabilities: Capabilities,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    /// The provider wants to plan destroys.
    pub plan_destroy: bool,
    /// A new process works without being asked for its schema first.
    pub schema_optional: bool,
    pub move_state: bool,
}

#[derive(Clone, Debug)]
pub struct FunctionSignature {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub return_type: Type,
    pub summary: String,
    pub description: Description,
    pub deprecation: Option<String>,
}

impl FunctionSignature {
    /// The parameter that takes the argument at `position`.
    pub fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.variadic.as_ref())
    }
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub ty: Type,
    pub allow_null: bool,
    /// Otherwise a call with an unknown anywhere in this argument is not made, and its result is unknown.
    pub allow_unknown: bool,
    pub description: Description,
}

/// Schemas by type name. Large providers have thousands, so each is decoded when it is first asked for.
#[derive(Debug, Default)]
pub struct SchemaSet(BTreeMap<String, Entry>);

#[derive(Debug)]
struct Entry {
    encoded: Option<Encoded>,
    decoded: OnceLock<Option<Arc<Schema>>>,
}

#[derive(Debug)]
pub(crate) struct Encoded {
    pub schema: Bytes,
    pub identity: Option<Bytes>,
    pub decode: Decode,
}

/// Given a set, it only looks for faults: blocks come out empty, and those in the set are skipped.
pub(crate) type Decode = fn(&Encoded, Option<&mut CheckedBlocks>) -> Result<Schema, String>;

/// Encoded blocks, each with its depth. Some providers unroll a recursive block into many thousands of copies.
pub(crate) type CheckedBlocks = HashSet<(usize, Bytes)>;

impl Entry {
    fn get(&self) -> Option<&Arc<Schema>> {
        // Every entry was decoded once before it was cached, so a failure cannot first show here.
        let decode =
            || self.encoded.as_ref().and_then(|encoded| (encoded.decode)(encoded, None).ok()).map(Arc::new);
        self.decoded.get_or_init(decode).as_ref()
    }
}

impl ProviderSchema {
    /// Finds the faults that decoding lazily would hide.
    pub(crate) fn check(&self) -> Result<(), String> {
        #[allow(clippy::mutable_key_type, reason = "the content of `Bytes` never changes")]
        let mut checked = CheckedBlocks::new();
        let sets =
            [&self.resources, &self.data_sources, &self.ephemeral_resources, &self.actions, &self.lists];
        sets.into_iter().flat_map(|set| &set.0).try_for_each(|(name, entry)| match &entry.encoded {
            Some(encoded) => (encoded.decode)(encoded, Some(&mut checked))
                .map(drop)
                .map_err(|cause| format!("in {name}, {cause}")),
            None => Ok(()),
        })
    }
}

impl SchemaSet {
    pub(crate) fn lazy(entries: impl Iterator<Item = (String, Encoded)>) -> SchemaSet {
        let entry = |encoded| Entry { encoded: Some(encoded), decoded: OnceLock::new() };
        SchemaSet(entries.map(|(name, encoded)| (name, entry(encoded))).collect())
    }

    pub fn get(&self, type_name: &str) -> Option<&Arc<Schema>> {
        self.0.get(type_name)?.get()
    }

    /// In order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Decodes every schema.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<Schema>)> {
        self.0.iter().filter_map(|(name, entry)| Some((name.as_str(), entry.get()?)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: Into<String>, S: Into<Arc<Schema>>> FromIterator<(K, S)> for SchemaSet {
    fn from_iter<I: IntoIterator<Item = (K, S)>>(schemas: I) -> Self {
        let entry = |schema: S| Entry { encoded: None, decoded: OnceLock::from(Some(schema.into())) };
        SchemaSet(schemas.into_iter().map(|(name, schema)| (name.into(), entry(schema))).collect())
    }
}
