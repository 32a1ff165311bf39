//! Choosing between the two schemas of `terraform_data`: the provider's, and the one with a `store` block.

use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashSet;
use terrane_addr::{ConfigResource, Provider, Resource};
use terrane_provider::data_store::{STORE, schema_with_store, with_store, without_store};
use terrane_state::{Attributes, Object, State};
use terrane_syntax::BodySchema;
use terrane_value::schema::Schema;
use terrane_value::{Marks, Path, PathStep, Value};

use crate::walk::Subject;

/// The schema with `store`, if a resource block writes one.
pub fn schema_for_written_store(block: &terrane_config::Resource) -> Option<Arc<Schema>> {
    let schema = schema_with_store(&block.provider, &block.address.type_name)?;
    let is_store = |it: &terrane_syntax::Block| {
        &*it.type_name == STORE || it.labels.first().is_some_and(|label| &*label.text == STORE)
    };
    static BLOCKS: LazyLock<BodySchema> =
        LazyLock::new(|| BodySchema::new().block(STORE, &[]).block("dynamic", &["type"]));
    let (content, _) = block.body.partial_content(&BLOCKS, &mut Default::default());
    content.blocks.iter().any(is_store).then(|| schema.clone())
}

/// The schema with `store`, if a stored object has one.
pub fn schema_for_kept_store(
    provider: &Provider,
    resource: &Resource,
    object: &Object,
) -> Option<Arc<Schema>> {
    let schema = schema_with_store(provider, &resource.type_name)?;
    let may_have =
        matches!(&object.attributes, Attributes::Json(json) if json.as_str().contains("\"store\""));
    let value = may_have.then(|| object.to_value(schema.block.implied_type()))?.ok()?;
    (!value.get(STORE)?.is_null()).then(|| schema.clone())
}

/// The blocks that have an object with a `store`. Taking it away is a change, which their plan must be able to show.
pub(crate) fn blocks_that_keep_a_store(state: &State) -> FxHashSet<ConfigResource> {
    let keeping = state.resources.iter().filter(|(address, stored)| {
        stored.instances.values().any(|instance| {
            let provider = &instance.provider.config.provider;
            instance.objects().any(|(_, it)| schema_for_kept_store(provider, &address.resource, it).is_some())
        })
    });
    keeping.map(|(address, _)| address.config()).collect()
}

impl Subject<'_> {
    fn is_data(&self) -> bool {
        schema_with_store(&self.connection.address.config.provider, self.type_name()).is_some()
    }

    /// An object that the provider gave without having seen a value, in the shape of this subject's schema.
    pub fn shaped(&self, value: Value) -> Value {
        match (self.schema.block.block_types.contains_key(STORE), value.get(STORE).is_some()) {
            (true, false) if self.is_data() => with_store(&value),
            (false, true) if self.is_data() => without_store(&value),
            _ => value,
        }
    }

    /// For `ignore_changes = all`, which hands other write-only arguments on. This one would change the object.
    pub fn without_store_input(&self, config: Value) -> Value {
        if self.is_data() { self.schema.block.without_write_only(&config) } else { config }
    }

    /// A sensitive input must not come out of `store.output` in the clear. `marks` are those of the arguments.
    pub fn with_secret_store(&self, object: Value, marks: &[(Path, Marks)]) -> Value {
        let is_secret_input = |(path, marks): &(Path, Marks)| {
            let names = path.iter().take(2).map(PathStep::name);
            marks.is_sensitive() && names.eq([Some(STORE), Some("input")])
        };
        if !(marks.iter().any(is_secret_input) && self.is_data()) {
            return object;
        }
        let output = Path::attr(STORE).child(PathStep::attr("output"));
        let is_set = output.get(&object).is_some_and(|it| !it.is_null());
        if is_set { object.mark_each(&[output], Marks::SENSITIVE) } else { object }
    }

    /// What is stored of an object whose `store` is null.
    pub fn without_unset_store(&self, value: &Value) -> Option<(Value, terrane_value::Type)> {
        value.get(STORE).filter(|store| store.is_null() && self.is_data())?;
        let null = without_store(&self.null());
        Some((without_store(value), null.ty().clone()))
    }
}
