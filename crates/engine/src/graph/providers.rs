//! Which provider configuration serves what, and with which schema.

use std::sync::Arc;

use terrane_addr::{AbsProviderConfig, LocalProviderConfig, Name, Provider, Resource, ResourceMode};
use terrane_config::{ProviderConfig, ProviderRef};
use terrane_diag::{Diagnostic, Span, did_you_mean};
use terrane_provider::{Factories, ProviderSchema, SchemaSet};
use terrane_value::schema::Schema;

use super::{Binding, Graph, ModuleId, NodeId, NodeKind, ProviderKey, ProviderNode, ROOT};
use crate::Context;

impl<'a> Graph<'a> {
    pub fn find_provider(&self, address: &AbsProviderConfig) -> Option<NodeId> {
        let provider = self.qualified(&address.provider);
        self.providers.get(&AbsProviderConfig { provider, ..address.clone() }.canonical()).copied()
    }

    /// Terraform 0.12 stored only a provider's local name.
    pub(super) fn qualified(&self, provider: &Provider) -> Provider {
        let root = &self.modules[ROOT].config.module;
        if provider.is_legacy() { root.provider_for(&provider.type_name) } else { provider.clone() }
    }

    pub fn provider(&self, node: NodeId) -> Option<&ProviderNode<'a>> {
        match &self.nodes[node].kind {
            NodeKind::Provider(provider) => Some(provider),
            _ => None,
        }
    }

    pub(super) fn add_provider(
        &mut self,
        context: &Context<'a>,
        module: ModuleId,
        mut address: AbsProviderConfig,
        block: Option<&'a ProviderConfig>,
    ) -> NodeId {
        let stored = self.spellings.get(&address.provider.canonical());
        if let Some(spelling) = stored.or_else(|| context.providers.spelling(&address.provider)) {
            address.provider = spelling.clone();
        }
        self.providers.insert(address.canonical(), self.nodes.next_idx());
        self.add(module, NodeKind::Provider(Box::new(ProviderNode { address, block })))
    }

    pub(super) fn default_provider(&mut self, context: &Context<'a>, provider: &Provider) -> NodeId {
        let address = AbsProviderConfig::root_default(provider.clone());
        self.find_provider(&address).unwrap_or_else(|| self.add_provider(context, ROOT, address, None))
    }

    /// Follows a `provider` argument up through the module calls.
    pub(super) fn bind(
        &mut self,
        context: &Context<'a>,
        module: ModuleId,
        provider: &Provider,
        written: Option<&'a ProviderRef>,
    ) -> Result<Binding<'a>, Diagnostic> {
        let alias = written.and_then(|written| written.config.alias.as_ref());
        let own_key =
            written.and_then(|written| written.key.as_ref()).map(|expr| ProviderKey { expr, call: None });
        match (self.written_provider(module, provider, alias), written) {
            (Ok(Some(binding)), _) => Ok(Binding { key: own_key.or(binding.key), ..binding }),
            (Err(Unconfigured), Some(written)) => Err(unconfigured(&written.config, written.span)),
            (Err(Unconfigured), None) => Err(unconfigured(
                &LocalProviderConfig::new(provider.type_name.clone(), None),
                Span::default(),
            )),
            (Ok(None), _) => Ok(Binding { node: self.default_provider(context, provider), key: own_key }),
        }
    }

    /// The `provider` block that a name in `module` leads to; `None` for the default that needs no block.
    pub fn written_provider(
        &self,
        mut module: ModuleId,
        provider: &Provider,
        alias: Option<&Name>,
    ) -> Result<Option<Binding<'a>>, Unconfigured> {
        let (mut alias, mut key) = (alias.cloned(), None);
        loop {
            let here = &self.modules[module];
            let own = (!here.config.module.provider_configs.is_empty()).then(|| {
                let module = here.config.path.clone();
                self.find_provider(&AbsProviderConfig {
                    module,
                    provider: provider.clone(),
                    alias: alias.clone(),
                })
            });
            let own = own.flatten().and_then(|node| Some((node, self.provider(node)?.block?)));
            let passed = here.caller.and_then(|(_, call)| {
                call.providers.iter().find(|passed| {
                    let name = &passed.in_child.config;
                    name.alias == alias && here.config.module.provider_for(&name.local_name).same_as(provider)
                })
            });
            match (own, passed, here.caller) {
                (Some((node, block)), _, _) if passed.is_none() || !block.is_empty => {
                    return Ok(Some(Binding { node, key }));
                }
                (_, Some(passed), Some((parent, _))) => {
                    alias.clone_from(&passed.in_parent.config.alias);
                    key = passed
                        .in_parent
                        .key
                        .as_ref()
                        .map(|expr| ProviderKey { expr, call: Some(module) })
                        .or(key);
                    module = parent;
                }
                _ if alias.is_some() => return Err(Unconfigured),
                (_, _, Some((parent, _))) => module = parent,
                (_, _, None) => return Ok(None),
            }
        }
    }
}

/// An alias that no block defines and no caller passes in.
pub(crate) struct Unconfigured;

pub(super) fn unconfigured(name: &LocalProviderConfig, span: Span) -> Diagnostic {
    let detail = format!("No provider block defines {name}, and no module call passes it in.");
    Diagnostic::error("Provider configuration not present", detail)
        .at(span)
        .hint("Add the provider block with this alias, or correct the name.")
}

fn schema_set(schema: &ProviderSchema, mode: ResourceMode) -> &SchemaSet {
    match mode {
        ResourceMode::Managed => &schema.resources,
        ResourceMode::Data => &schema.data_sources,
        ResourceMode::Ephemeral => &schema.ephemeral_resources,
    }
}

pub(crate) fn resource_schema(
    providers: &Factories,
    provider: &Provider,
    resource: &Resource,
) -> Result<Arc<Schema>, Diagnostic> {
    let all = providers.schema(provider)?;
    let name = &resource.type_name;
    if let Some(schema) = schema_set(&all, resource.mode).get(name) {
        return Ok(schema.clone());
    }
    let noun = match resource.mode {
        ResourceMode::Managed => "resource type",
        ResourceMode::Data => "data source",
        ResourceMode::Ephemeral => "ephemeral resource type",
    };
    let modes = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral];
    let hint = match modes.into_iter().find(|&mode| schema_set(&all, mode).get(name).is_some()) {
        Some(mode) => Some(format!("Did you mean to declare it with a {:?} block?", mode.block_type())),
        None => did_you_mean(name, schema_set(&all, resource.mode).names()),
    };
    let detail = format!("The provider {} does not support {noun} {name:?}.", provider.for_display());
    Err(Diagnostic::error(format!("Invalid {noun}"), detail).maybe_hint(hint))
}
