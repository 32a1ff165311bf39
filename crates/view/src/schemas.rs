//! Finding the schema of an object that is to be shown.

use std::sync::Arc;

use terrane_addr::{AbsResourceInstance, Provider, Resource, ResourceMode, suggest_among};
use terrane_diag::Diagnostic;
use terrane_engine::{Invocation, ResourceChange, schema_for_kept_store, schema_for_written_store};
use terrane_provider::data_store::{STORE, schema_with_store};
use terrane_provider::{Factories, ProviderSchema};
use terrane_state::{Instance, Object, State};
use terrane_value::schema::{Block, Schema};
use terrane_value::{Marks, Str, Value};

pub trait Schemas: Sync {
    fn provider(&self, provider: &Provider) -> Result<Arc<ProviderSchema>, Diagnostic>;

    /// The address under the registry host that the working directory uses.
    fn spelling<'a>(&'a self, provider: &'a Provider) -> &'a Provider;

    fn resource(&self, provider: &Provider, resource: &Resource) -> Result<Arc<Schema>, Diagnostic> {
        let schemas = self.provider(provider)?;
        let set = match resource.mode {
            ResourceMode::Managed => &schemas.resources,
            ResourceMode::Data => &schemas.data_sources,
            ResourceMode::Ephemeral => &schemas.ephemeral_resources,
        };
        set.get(&resource.type_name).cloned().ok_or_else(|| {
            let detail =
                format!("The provider {provider} has no schema for {resource}, so it cannot be shown.");
            Diagnostic::error("Unknown resource type", detail)
                .hint("Install a version of the provider that has this type.")
        })
    }

    fn of_invocation(&self, invocation: &Invocation) -> Result<Arc<Schema>, Diagnostic> {
        let (provider, action) = (&invocation.provider.config.provider, &invocation.address.action);
        self.provider(provider)?.actions.get(&action.type_name).cloned().ok_or_else(|| {
            let detail =
                format!("The provider {provider} has no schema for {action}, so it cannot be shown.");
            Diagnostic::error("Unknown action type", detail)
                .hint("Install a version of the provider that has it.")
        })
    }

    fn of_change(&self, change: &ResourceChange) -> Result<Arc<Schema>, Diagnostic> {
        let (provider, resource) = (&change.provider.config.provider, &change.address.resource);
        let has_store = |_: &_| [&change.before, &change.after].iter().any(|it| it.get(STORE).is_some());
        let extended = schema_with_store(provider, &resource.type_name).filter(has_store);
        extended.cloned().map_or_else(|| self.resource(provider, resource), Ok)
    }

    fn of_object(
        &self,
        provider: &Provider,
        resource: &Resource,
        object: &Object,
    ) -> Result<Arc<Schema>, Diagnostic> {
        schema_for_kept_store(provider, resource, object)
            .map_or_else(|| self.resource(provider, resource), Ok)
    }

    fn of_block(&self, block: &terrane_config::Resource) -> Result<Arc<Schema>, Diagnostic> {
        schema_for_written_store(block).map_or_else(|| self.resource(&block.provider, &block.address), Ok)
    }
}

impl Schemas for Factories {
    fn provider(&self, provider: &Provider) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.schema(provider)
    }

    fn spelling<'a>(&'a self, provider: &'a Provider) -> &'a Provider {
        Factories::spelling(self, provider).unwrap_or(provider)
    }
}

/// `value` with marks on what its schema declares sensitive. A set cannot hold a marked element and takes the mark
/// itself. The reference hides only the members in a data source, so there such a set becomes a tuple.
pub(crate) fn with_secrets_marked(value: &Value, schema: &Block, resource: &Resource) -> Value {
    if resource.is_managed() { schema.mark_sensitive(value) } else { mark_members(value, schema) }
}

fn mark_members(object: &Value, schema: &Block) -> Value {
    let Some(fields) = object.as_fields().filter(|_| schema.has_sensitive()) else { return object.clone() };
    let member = |name: &Str, value: &Value| match schema.inner_block(name) {
        _ if schema.attributes.get(name).is_some_and(|it| it.sensitive) => {
            value.clone().with_marks(Marks::SENSITIVE)
        }
        Some((nesting, inner)) if nesting.is_single() => mark_members(value, inner),
        Some((_, inner)) if inner.has_sensitive() && !value.children().is_empty() => {
            let elements = value.children().iter().map(|it| mark_members(it, inner));
            match value.as_fields() {
                Some(fields) => Value::object(fields.keys().cloned().zip(elements)),
                None => Value::tuple(elements.collect()),
            }
            .with_marks(value.marks())
        }
        _ => value.clone(),
    };
    Value::object(fields.iter().map(|(name, value)| (name.clone(), member(name, value))))
        .with_marks(object.marks())
}

pub(crate) fn current_object<'a>(
    state: &'a State,
    address: &AbsResourceInstance,
) -> Result<(&'a Instance, &'a Object), Diagnostic> {
    let found = state.instance(address).and_then(|instance| Some((instance, instance.current.as_deref()?)));
    found.ok_or_else(|| {
        let stored: Vec<_> = state.instances().map(|(it, _)| it.to_string()).collect();
        Diagnostic::error("No instance found for the given address", format!("The state has no {address}."))
            .hint("`terrane state list` shows the addresses that it has.")
            .maybe_hint(suggest_among(&address.to_string(), stored.iter()))
    })
}

/// A stored object as a value, with the marks that were stored. No provider runs, so nothing is upgraded.
pub(crate) fn decode(
    address: &AbsResourceInstance,
    object: &Object,
    schema: &Schema,
) -> Result<Value, Diagnostic> {
    let failed = |cause: String| {
        Diagnostic::error("Cannot show a stored object", format!("{address} {cause}."))
            .hint("`terrane apply -refresh-only` brings the state up to date with the installed provider.")
    };
    if object.schema_version != schema.version && address.resource.is_managed() {
        let versions = (object.schema_version, schema.version);
        return Err(failed(format!(
            "has schema version {}, and its provider is at {}",
            versions.0, versions.1
        )));
    }
    object
        .to_value(schema.block.implied_type())
        .map_err(|error| failed(format!("does not fit its provider's schema: {error}")))
}
