//! Configuring providers, and finding the one that serves an instance.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{InstanceKey, ProviderInstance};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_lang::functions::CallError;
use terrane_lang::{ProviderCall, ProviderFunction, ProviderParam};
use terrane_provider::{Parameter, Provider};
use terrane_syntax::Body;
use terrane_value::{Type, Value};

use super::subject::place_answer;
use super::{Cell, FIRST_FRAME, Place, Repeat, Walk, each};
use crate::DeferralReason;
use crate::graph::{Binding, ModuleId, NodeId, ProviderKey, ProviderNode};
use crate::schedule::{Failed, Reported};

/// A configured provider.
#[derive(Clone)]
pub(crate) struct Connection {
    pub address: ProviderInstance,
    pub provider: Arc<dyn Provider>,
}

/// The providers that earlier walks of one operation configured, with the values that they were given.
#[derive(Default)]
pub(crate) struct ProviderPool(Mutex<FxHashMap<ProviderInstance, Configured>>);

struct Configured {
    settings: Value,
    /// The settings with their marks.
    secrets: Value,
    provider: Arc<dyn Provider>,
}

impl ProviderPool {
    pub fn settings(&self, address: &ProviderInstance) -> Option<Value> {
        self.0.lock().get(address).map(|it| it.settings.clone())
    }

    pub fn secrets(&self, address: &ProviderInstance) -> Option<Value> {
        self.0.lock().get(address).map(|it| it.secrets.clone())
    }

    pub fn connection(&self, address: &ProviderInstance) -> Option<Connection> {
        Some(Connection { address: address.clone(), provider: self.0.lock().get(address)?.provider.clone() })
    }
}

impl Walk<'_> {
    pub(super) fn connect(&self, node: NodeId, provider: &ProviderNode<'_>) -> Reported<Vec<Connection>> {
        let module = self.graph.nodes[node].module;
        let config = self.graph.modules[module].config;
        let keyed = provider.block.and_then(|block| config.provider_instances.get(&block.address));
        let instances: Vec<(InstanceKey, Repeat)> = match keyed {
            None => vec![(InstanceKey::None, Repeat::None)],
            Some(all) => (all.iter())
                .map(|(key, value)| {
                    (InstanceKey::Str(key.clone()), Repeat::Each(key.clone().into(), value.clone()))
                })
                .collect(),
        };
        let is_unwritten = provider.block.is_none_or(|block| block.is_empty);
        // An empty block may be completed by the environment, which validation must not depend on.
        if (self.policy.is_generic && is_unwritten) || self.frames(module)?.all.is_empty() {
            return Ok(Vec::new());
        }
        let place = |repeat| Place::new(module, FIRST_FRAME).repeating(repeat);
        if self.policy.defers
            && self.defers_provider(node, provider, instances.iter().map(|it| place(it.1.clone())))
        {
            return Ok(Vec::new());
        }
        each(instances, |(key, repeat)| {
            self.connect_instance(node, provider, provider.address.instance(key), place(repeat))
        })
    }

    /// A provider takes an unknown setting for an absent one, and would go to its default service. It waits only for
    /// what an apply can settle: `timestamp()` is as unknown in the next round.
    fn defers_provider(
        &self,
        node: NodeId,
        provider: &ProviderNode<'_>,
        mut places: impl Iterator<Item = Place>,
    ) -> bool {
        let schema = self.context.providers.schema(&provider.address.provider);
        let (Some(block), Ok(schema)) = (provider.block, schema) else { return false };
        let is_unknown = |place| {
            self.at(place, |it| it.decode(&block.body, &schema.provider.block))
                .is_ok_and(|it| !it.is_wholly_known())
        };
        let awaited = match self.deferrals.behind(node) {
            Some(cause) => vec![cause],
            None if places.any(is_unknown) => self.unknown_sources(node, None),
            None => Vec::new(),
        };
        let waits = !awaited.is_empty();
        if waits {
            self.defer_for(node, DeferralReason::ProviderConfigUnknown, awaited);
        }
        waits
    }

    fn connect_instance(
        &self,
        id: NodeId,
        node: &ProviderNode<'_>,
        address: ProviderInstance,
        place: Place,
    ) -> Reported<Connection> {
        if let Some(substitute) = self.context.substitutes.and_then(|it| it.provider(&address)) {
            return Ok(Connection { address, provider: self.report.ok(substitute)? });
        }
        let factory = self.report.ok(self.context.providers.get(&address.config.provider))?;
        let schema = self.report.ok(factory.schema())?;
        let no_body = Body::default();
        let body = node.block.map_or(&no_body, |block| &block.body);
        let marked = self.at(place, |evaluator| evaluator.decode(body, &schema.provider.block));
        let marked = self.report.ok(marked.map_err(|errors| explain_unwritten(node, errors)))?;
        let (config, _) = marked.unmark_deep();
        self.require_unexcused(id, &config)?;
        if let Some(Configured { provider, .. }) =
            self.pool.0.lock().get(&address).filter(|it| it.settings == config)
        {
            return Ok(Connection { address, provider: provider.clone() });
        }
        let is_validating = self.policy.is_generic;
        let provider = self.report.ok(if is_validating { factory.shared() } else { factory.start() })?;
        let secrets = schema.provider.block.mark_sensitive(&marked);
        let accept = |response| {
            let block = node.block.map(|block| (&block.body, block.span));
            let (value, diagnostics) = place_answer(response, block, &address, &secrets);
            self.report.add_all(explain_unwritten(node, diagnostics)).and(value.ok_or(Failed))
        };
        accept(provider.validate_provider_config(&config))?;
        if !is_validating {
            if !self.policy.is_applying {
                self.context.interrupt.may_stop(&provider);
            }
            if self.policy.defers {
                provider.allow_deferral();
            }
            accept(provider.configure(&config))?;
            let configured = Configured { settings: config, secrets, provider: provider.clone() };
            self.pool.0.lock().insert(address.clone(), configured);
        }
        Ok(Connection { address, provider })
    }

    /// Those that were configured with unknown values, in order.
    pub fn unsettled_providers(&self) -> Vec<ProviderInstance> {
        let pool = self.pool.0.lock();
        let mut all: Vec<_> =
            pool.iter().filter(|(_, it)| !it.settings.is_wholly_known()).map(|it| it.0.clone()).collect();
        all.sort();
        all
    }

    fn connections(&self, node: NodeId) -> &[Connection] {
        match self.cells[node].get() {
            Some(Cell::Connections(all)) => all,
            _ => &[],
        }
    }

    fn connection(&self, node: NodeId, key: &InstanceKey) -> Option<&Connection> {
        let all = self.connections(node);
        all.get(all.binary_search_by(|it| it.address.key.cmp(key)).ok()?)
    }

    /// The provider that the configuration gives to the instance at `place`.
    pub fn bound_connection(&self, binding: Option<Binding<'_>>, place: &Place) -> Reported<&Connection> {
        let Binding { node, key: selector } = binding.ok_or(Failed)?;
        let key =
            selector.map(|selector| self.provider_key(selector, place)).transpose()?.unwrap_or_default();
        self.connection(node, &key).ok_or_else(|| {
            let detail =
                format!("The provider configuration {} has no instance{key}.", self.graph.name(node));
            let error = Diagnostic::error("Provider instance not present", detail);
            self.report.fail(error.at(selector.map(|it| it.expr.span).unwrap_or_default()))
        })
    }

    fn provider_key(&self, selector: ProviderKey<'_>, place: &Place) -> Reported<InstanceKey> {
        let mut place = place.clone();
        if let Some(call) = selector.call {
            while place.module != call {
                place = self.caller_place(place.module, place.frame)?;
            }
            place = self.caller_place(call, place.frame)?;
        }
        let value =
            self.report.ok(self.at(place, |evaluator| evaluator.eval_as(selector.expr, &Type::String)))?;
        match value.as_shared_str().filter(|_| value.marks().is_empty()) {
            Some(key) => Ok(InstanceKey::Str(key.clone())),
            None => {
                let detail = "The key must be a string that is known while planning, and neither sensitive nor ephemeral.";
                Err(self
                    .report
                    .fail(Diagnostic::error("Invalid provider instance key", detail).at(selector.expr.span)))
            }
        }
    }

    /// The provider that the state or the plan names for an object.
    pub fn stored_connection(
        &self,
        provider: &ProviderInstance,
        object: &dyn std::fmt::Display,
    ) -> Reported<&Connection> {
        let node = self.graph.find_provider(&provider.config);
        node.and_then(|node| self.connection(node, &provider.key)).ok_or_else(|| {
            let what = if node.is_some() { "instance" } else { "configuration" };
            let name = provider.config.alias.as_ref().map_or_else(String::new, |alias| {
                format!(" ({}.{alias}{})", provider.config.provider.type_name, provider.key)
            });
            let detail =
                format!("{object} was made with {provider}{name}, which the configuration no longer has.");
            let hint = format!("Put the provider {what} back until the object has been destroyed.");
            self.report.fail(Diagnostic::error(format!("Provider {what} not present"), detail).hint(hint))
        })
    }

    pub(super) fn provider_function(
        &self,
        module: ModuleId,
        call: &ProviderCall,
    ) -> Result<ProviderFunction<'_>, Diagnostic> {
        let address = self.graph.modules[module].config.module.provider_for(&call.provider.local_name);
        let factory = self.context.providers.get(&address).map_err(|error| error.at(call.span))?;
        let schema = factory.schema()?;
        let Some(signature) = schema.functions.get(&*call.function) else {
            let detail =
                format!("The provider {} has no function {:?}.", address.for_display(), call.function);
            let hint = did_you_mean(&call.function, schema.functions.keys());
            return Err(Diagnostic::error("Function not found in provider", detail)
                .at(call.span)
                .maybe_hint(hint));
        };
        let written = self.graph.written_provider(module, &address, call.provider.alias.as_ref());
        let provider = match written.ok().flatten().and_then(|binding| self.connections(binding.node).first())
        {
            Some(configured) => configured.provider.clone(),
            None => factory.shared()?,
        };
        let name = call.function.clone();
        Ok(ProviderFunction {
            params: signature.parameters.iter().map(param).collect(),
            variadic: signature.variadic.as_ref().map(param),
            returns: signature.return_type.clone(),
            call: Box::new(move |arguments| {
                provider.call_function(&name, arguments).map_err(|error| {
                    let mut refusal = CallError::new("the provider refused the call").showing(error.message);
                    refusal.argument = error.argument;
                    refusal
                })
            }),
        })
    }
}

fn param(parameter: &Parameter) -> ProviderParam {
    ProviderParam {
        name: parameter.name.clone(),
        ty: parameter.ty.clone(),
        allows_null: parameter.allow_null,
        allows_unknown: parameter.allow_unknown,
    }
}

/// Without a block there is no place to point at, so errors say what to write.
fn explain_unwritten(node: &ProviderNode<'_>, mut diagnostics: Diagnostics) -> Diagnostics {
    for error in diagnostics.iter_mut().filter(|it| node.block.is_none() && it.is_error()) {
        let name = &node.address.provider.type_name;
        error.hint = Some(format!(
            "The provider {name:?} has no provider block. Add one to the root module to configure it."
        ));
    }
    diagnostics
}
