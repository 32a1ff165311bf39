//! Each operation of a provider as a request and a response.

use std::sync::atomic::Ordering::Relaxed;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_value::Value;

use super::codec::{self, Codec, respond, respond_even_on_error, respond_or_defer};
use super::instance::Instance;
use super::wire::{self as method, Method, calls as wire};
use crate::{
    Applied, ApplyRequest, Ephemeral, FunctionError, ImportTarget, Imported, Lease, ListRequest, Listed,
    MoveRequest, PlanRequest, Planned, Provider, ProviderSchema, RawState, ReadRequest, RemoteObject,
    Response, SchemaSet,
};

/// Providers compare this with the versions that brought the features they need.
const REPORTED_VERSION: &str = "1.11.5";

type Kind = fn(&ProviderSchema) -> &SchemaSet;
const RESOURCE: Kind = |schema| &schema.resources;
const DATA: Kind = |schema| &schema.data_sources;
const EPHEMERAL: Kind = |schema| &schema.ephemeral_resources;

/// Lets an operation use `?` for what fails before the provider has answered.
fn attempt<T>(operation: impl FnOnce() -> Result<Response<T>, Diagnostic>) -> Response<T> {
    operation().unwrap_or_else(Response::error)
}

impl Instance {
    fn capabilities(&self) -> Option<wire::ClientCapabilities> {
        let deferral_allowed = self.may_defer.load(Relaxed);
        Some(wire::ClientCapabilities { deferral_allowed, write_only_attributes_allowed: true })
    }

    pub(super) fn codec(&self, kind: Kind, type_name: &str) -> Result<Codec<'_>, Diagnostic> {
        kind(self.schema()?).get(type_name).map(|schema| Codec(schema)).ok_or_else(|| {
            let detail = format!("The provider {} has no type {type_name:?}.", self.plugin.spec.address);
            Diagnostic::error("Unknown resource type", detail)
        })
    }

    /// A provider that declares `provider_meta` expects a value, if only a null.
    fn meta(&self, value: Option<&Value>) -> Result<Option<wire::DynamicValue>, Diagnostic> {
        let Some(schema) = &self.schema()?.provider_meta else { return Ok(None) };
        Codec(schema).encode(value.unwrap_or(&schema.block.null_value()))
    }

    fn validate(
        &self,
        rpc: Method,
        kind: Kind,
        request: wire::ValidateRequest,
        config: &Value,
    ) -> Response<()> {
        attempt(|| {
            let config = self.codec(kind, &request.type_name)?.encode(config)?;
            let request = wire::ValidateRequest { config, ..request };
            let ask = || {
                attempt(|| Ok(respond(self.call::<wire::Findings>(rpc, &request)?.diagnostics, || Ok(()))))
            };
            Ok(self.plugin.verdicts.as_ref().map_or_else(ask, |known| known.judge(rpc, &request, ask)))
        })
    }

    fn open(&self, type_name: &str, config: &Value) -> Result<Response<Ephemeral>, Diagnostic> {
        let codec = self.codec(EPHEMERAL, type_name)?;
        let request = wire::OpenRequest {
            type_name: type_name.into(),
            config: codec.encode(config)?,
            client_capabilities: self.capabilities(),
        };
        let answer: wire::OpenResponse = self.call(method::OPEN_EPHEMERAL, &request)?;
        Ok(respond_or_defer(answer.diagnostics, answer.deferred, || {
            Ok(Ephemeral {
                value: codec.decode(answer.result)?,
                lease: codec::lease(answer.private, answer.renew_at),
            })
        }))
    }
}

fn validation_of(type_name: &str) -> wire::ValidateRequest {
    wire::ValidateRequest { type_name: type_name.into(), ..Default::default() }
}

impl Provider for Instance {
    fn validate_provider_config(&self, config: &Value) -> Response<()> {
        attempt(|| {
            let settings = &self.schema()?.provider;
            if self.plugin.spec.shortcuts.validates_once
                && settings.block.attributes.is_empty()
                && settings.block.block_types.is_empty()
            {
                return Ok(Response::ok(()));
            }
            let request = wire::ValidateProviderRequest { config: Codec(settings).encode(config)? };
            let answer: wire::ValidateProviderResponse = self.call(method::VALIDATE_PROVIDER, &request)?;
            Ok(respond(answer.diagnostics, || Ok(())))
        })
    }

    fn validate_resource_config(&self, type_name: &str, config: &Value) -> Response<()> {
        let request =
            wire::ValidateRequest { client_capabilities: self.capabilities(), ..validation_of(type_name) };
        self.validate(method::VALIDATE_RESOURCE, RESOURCE, request, config)
    }

    fn validate_data_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.validate(method::VALIDATE_DATA, DATA, validation_of(type_name), config)
    }

    fn validate_ephemeral_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.validate(method::VALIDATE_EPHEMERAL, EPHEMERAL, validation_of(type_name), config)
    }

    fn allow_deferral(&self) {
        self.may_defer.store(true, Relaxed);
    }

    fn configure(&self, config: &Value) -> Response<()> {
        attempt(|| {
            let answer = self.send_configuration(wire::ConfigureRequest {
                terraform_version: REPORTED_VERSION.into(),
                config: Codec(&self.schema()?.provider).encode(config)?,
                client_capabilities: self.capabilities(),
            })?;
            Ok(respond(answer.diagnostics, || Ok(())))
        })
    }

    fn upgrade_state(&self, type_name: &str, version: u64, state: RawState<'_>) -> Response<Value> {
        attempt(|| {
            let codec = self.codec(RESOURCE, type_name)?;
            let upgrade = |state: RawState<'_>| {
                let request = wire::UpgradeStateRequest {
                    type_name: type_name.into(),
                    version: version.cast_signed(),
                    raw_state: Some(codec::raw_state(state)),
                };
                let answer: wire::UpgradeStateResponse = self.call(method::UPGRADE_STATE, &request)?;
                Ok(respond(answer.diagnostics, || codec.decode(answer.upgraded_state)))
            };
            let response = upgrade(state)?;
            match state {
                // A provider may drop an attribute without a new version, and then fail to read it.
                RawState::Json(text) if response.value.is_none() && version == codec.0.version => codec
                    .without_dropped_attributes(text)
                    .map_or(Ok(response), |text| upgrade(RawState::Json(&text))),
                _ => Ok(response),
            }
        })
    }

    fn upgrade_identity(&self, type_name: &str, version: u64, json: &str) -> Response<Value> {
        attempt(|| {
            let codec = self.codec(RESOURCE, type_name)?;
            let none = || Value::null(terrane_value::Type::Dynamic);
            if codec.0.identity.is_none() {
                return Ok(Response::ok(none()));
            }
            let request = wire::UpgradeIdentityRequest {
                type_name: type_name.into(),
                version: version.cast_signed(),
                raw_identity: Some(codec::raw_state(RawState::Json(json))),
            };
            let answer: wire::UpgradeIdentityResponse = self.call(method::UPGRADE_IDENTITY, &request)?;
            Ok(respond(answer.diagnostics, || {
                Ok(codec.decode_identity(answer.upgraded_identity)?.unwrap_or_else(none))
            }))
        })
    }

    fn read(&self, request: ReadRequest<'_>) -> Response<RemoteObject> {
        attempt(|| {
            let codec = self.codec(RESOURCE, request.type_name)?;
            let request = wire::ReadRequest {
                type_name: request.type_name.into(),
                current_state: codec.encode(request.current)?,
                private: request.private.into(),
                provider_meta: self.meta(request.provider_meta)?,
                client_capabilities: self.capabilities(),
                current_identity: codec.encode_identity(request.identity)?,
            };
            let answer: wire::ReadResponse = self.call(method::READ, &request)?;
            Ok(respond_or_defer(answer.diagnostics, answer.deferred, || {
                codec.object(answer.new_state, answer.private, answer.new_identity)
            }))
        })
    }

    fn plan(&self, request: PlanRequest<'_>) -> Response<Planned> {
        attempt(|| {
            let codec = self.codec(RESOURCE, request.type_name)?;
            if request.proposed.is_null() && !self.schema()?.capabilities.plan_destroy {
                return Ok(Response::ok(Planned::as_proposed(request)));
            }
            let request = wire::PlanRequest {
                type_name: request.type_name.into(),
                prior_state: codec.encode(request.prior)?,
                proposed_new_state: codec.encode(request.proposed)?,
                config: codec.encode(request.config)?,
                prior_private: request.private.into(),
                provider_meta: self.meta(request.provider_meta)?,
                client_capabilities: self.capabilities(),
                prior_identity: codec.encode_identity(request.identity)?,
            };
            let answer: wire::PlanResponse = self.call(method::PLAN, &request)?;
            Ok(respond_or_defer(answer.diagnostics, answer.deferred, || {
                Ok(Planned {
                    object: codec.object(
                        answer.planned_state,
                        answer.planned_private,
                        answer.planned_identity,
                    )?,
                    requires_replace: answer.requires_replace.into_iter().map(codec::path).collect(),
                    legacy_type_system: answer.legacy_type_system,
                })
            }))
        })
    }

    fn apply(&self, request: ApplyRequest<'_>) -> Response<Applied> {
        attempt(|| {
            let codec = self.codec(RESOURCE, request.type_name)?;
            let request = wire::ApplyRequest {
                type_name: request.type_name.into(),
                prior_state: codec.encode(request.prior)?,
                planned_state: codec.encode(request.planned)?,
                config: codec.encode(request.config)?,
                planned_private: request.private.into(),
                provider_meta: self.meta(request.provider_meta)?,
                planned_identity: codec.encode_identity(request.identity)?,
            };
            let answer: wire::ApplyResponse = self.call(method::APPLY, &request)?;
            // An object that exists must be recorded, even if its identity is garbled.
            let (identity, bad_identity) = match codec.decode_identity(answer.new_identity) {
                Ok(identity) => (identity, None),
                Err(error) => (None, Some(error.into())),
            };
            let applied = codec.decode(answer.new_state).map(|value| Applied {
                object: RemoteObject { value, private: answer.private, identity },
                legacy_type_system: answer.legacy_type_system,
            });
            let mut response = respond_even_on_error(answer.diagnostics, applied);
            response.diagnostics.extend(bad_identity);
            Ok(response)
        })
    }

    fn import(&self, type_name: &str, target: ImportTarget<'_>) -> Response<Vec<Imported>> {
        attempt(|| {
            let (id, identity) = match target {
                ImportTarget::Id(id) => (id.into(), None),
                ImportTarget::Identity(identity) => {
                    (String::new(), self.codec(RESOURCE, type_name)?.encode_identity(Some(identity))?)
                }
            };
            let request = wire::ImportRequest {
                type_name: type_name.into(),
                id,
                client_capabilities: self.capabilities(),
                identity,
            };
            let answer: wire::ImportResponse = self.call(method::IMPORT, &request)?;
            let decode = |found: wire::ImportedResource| {
                let object = self.codec(RESOURCE, &found.type_name)?.object(
                    found.state,
                    found.private,
                    found.identity,
                )?;
                Ok(Imported { type_name: found.type_name, object })
            };
            Ok(respond_or_defer(answer.diagnostics, answer.deferred, || {
                answer.imported_resources.into_iter().map(decode).collect()
            }))
        })
    }

    fn move_state(&self, request: MoveRequest<'_>) -> Response<RemoteObject> {
        attempt(|| {
            let codec = self.codec(RESOURCE, request.target_type)?;
            if !self.schema()?.capabilities.move_state {
                return Err(request.unsupported());
            }
            // Providers know each other by their addresses in Terraform's registry.
            let source = match request.source_provider {
                source if source.is_in_default_registry() => source.with_host(terrane_addr::TERRAFORM_HOST),
                source => source.clone(),
            };
            let request = wire::MoveRequest {
                source_provider_address: source.to_string(),
                source_type_name: request.source_type.into(),
                source_schema_version: request.source_version.cast_signed(),
                source_state: Some(codec::raw_state(request.source_state)),
                target_type_name: request.target_type.into(),
                source_private: request.source_private.into(),
                source_identity: request
                    .source_identity
                    .map(|(_, json)| codec::raw_state(RawState::Json(json))),
                source_identity_schema_version: request
                    .source_identity
                    .map_or(0, |(version, _)| version.cast_signed()),
            };
            let answer: wire::MoveResponse = self.call(method::MOVE, &request)?;
            Ok(respond(answer.diagnostics, || {
                codec.object(answer.target_state, answer.target_private, answer.target_identity)
            }))
        })
    }

    fn read_data(
        &self,
        source: &AbsResourceInstance,
        config: &Value,
        provider_meta: Option<&Value>,
    ) -> Response<Value> {
        let type_name = &*source.resource.type_name;
        attempt(|| {
            let codec = self.codec(DATA, type_name)?;
            let request = wire::ReadDataRequest {
                type_name: type_name.into(),
                config: codec.encode(config)?,
                provider_meta: self.meta(provider_meta)?,
                client_capabilities: self.capabilities(),
            };
            let answer: wire::ReadDataResponse = self.call(method::READ_DATA, &request)?;
            Ok(respond_or_defer(answer.diagnostics, answer.deferred, || codec.decode(answer.state)))
        })
    }

    fn open_ephemeral(&self, type_name: &str, config: &Value) -> Response<Ephemeral> {
        // Counted first, so that the process cannot change between the answer and the count.
        self.count_ephemerals(1);
        let response = attempt(|| self.open(type_name, config));
        if response.value.is_none() {
            self.count_ephemerals(-1);
        }
        response
    }

    fn renew_ephemeral(&self, type_name: &str, private: &[u8]) -> Response<Lease> {
        attempt(|| {
            let request = wire::RenewRequest { type_name: type_name.into(), private: private.into() };
            let answer: wire::RenewResponse = self.call(method::RENEW_EPHEMERAL, &request)?;
            Ok(respond(answer.diagnostics, || Ok(codec::lease(answer.private, answer.renew_at))))
        })
    }

    fn close_ephemeral(&self, type_name: &str, private: &[u8]) -> Response<()> {
        let request = wire::RenewRequest { type_name: type_name.into(), private: private.into() };
        let answer = self.call::<wire::Findings>(method::CLOSE_EPHEMERAL, &request);
        self.count_ephemerals(-1);
        attempt(|| Ok(respond(answer?.diagnostics, || Ok(()))))
    }

    fn validate_action_config(&self, type_name: &str, config: &Value) -> Response<()> {
        self.validate(method::VALIDATE_ACTION, |schema| &schema.actions, validation_of(type_name), config)
    }

    fn plan_action(&self, type_name: &str, config: &Value) -> Response<()> {
        attempt(|| self.send_action_plan(type_name, config))
    }

    fn invoke_action(&self, type_name: &str, config: &Value, progress: &dyn Fn(&str)) -> Response<()> {
        attempt(|| self.send_action(type_name, config, progress))
    }

    fn validate_list_config(&self, request: ListRequest<'_>) -> Response<()> {
        attempt(|| self.send_list_validation(request))
    }

    fn list(&self, request: ListRequest<'_>) -> Response<Vec<Listed>> {
        attempt(|| self.send_list(request))
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let failed = |error: Diagnostic| FunctionError::new(error.detail.trim_end_matches('.'));
        let signature =
            self.schema().map_err(failed)?.functions.get(name).ok_or_else(|| FunctionError::unknown(name))?;
        let encode = |(position, argument)| match signature.parameter(position) {
            Some(parameter) => codec::encode(argument, &parameter.ty).map_err(failed),
            None => Err(FunctionError::at(position, "there are too many arguments")),
        };
        let arguments = arguments.iter().enumerate().map(encode).collect::<Result<_, _>>()?;
        let request = wire::FunctionRequest { name: name.into(), arguments };
        let answer: wire::FunctionResponse = self.call(method::CALL_FUNCTION, &request).map_err(failed)?;
        match answer.error {
            None => codec::decode(answer.result, &signature.return_type).map_err(failed),
            Some(error) => {
                let position = error.function_argument.and_then(|position| position.try_into().ok());
                let argument = position.filter(|position| *position < request.arguments.len());
                Err(FunctionError { message: error.text, argument })
            }
        }
    }

    fn stop(&self) {
        self.send_stop();
    }
}
