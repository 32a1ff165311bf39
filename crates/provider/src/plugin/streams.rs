//! Actions and lists as requests, and the streams that answer them.

use std::ops::ControlFlow;

use terrane_diag::Diagnostic;
use terrane_value::{Type, Value};

use super::codec::{self, Codec, respond, respond_even_on_error};
use super::instance::Instance;
use super::wire::{self as method, calls, streams as wire};
use crate::{ListRequest, Listed, Response};

type Attempt<T> = Result<Response<T>, Diagnostic>;

impl Instance {
    fn action_request(&self, type_name: &str, config: &Value) -> Result<wire::ActionRequest, Diagnostic> {
        Ok(wire::ActionRequest {
            action_type: type_name.into(),
            config: self.codec(|schema| &schema.actions, type_name)?.encode(config)?,
            // An action that its provider put off would be lost once its resource is changed.
            client_capabilities: Some(calls::ClientCapabilities {
                write_only_attributes_allowed: true,
                deferral_allowed: false,
            }),
        })
    }

    pub(super) fn send_action_plan(&self, type_name: &str, config: &Value) -> Attempt<()> {
        let answer: wire::PlanActionResponse =
            self.call(method::PLAN_ACTION, &self.action_request(type_name, config)?)?;
        let deferred = || {
            let detail = "The provider cannot plan this action until more values are known.";
            Diagnostic::error("The provider deferred an action", detail)
        };
        Ok(respond(answer.diagnostics, || answer.deferred.map_or(Ok(()), |_| Err(deferred()))))
    }

    pub(super) fn send_action(
        &self,
        type_name: &str,
        config: &Value,
        progress: &dyn Fn(&str),
    ) -> Attempt<()> {
        let mut completed = None;
        let request = self.action_request(type_name, config)?;
        self.stream(method::INVOKE_ACTION, &request, |event: wire::ActionEvent| {
            event.progress.iter().for_each(|it| progress(&it.message));
            completed = event.completed;
            if completed.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let completed = completed.ok_or_else(|| {
            Diagnostic::error("Provider gave no result", "The provider did not say how the action ended.")
        })?;
        Ok(respond_even_on_error(completed.diagnostics, Ok(())))
    }

    pub(super) fn send_list_validation(&self, request: ListRequest<'_>) -> Attempt<()> {
        let limit = Value::int(request.limit.try_into().unwrap_or(i64::MAX));
        let request = wire::ValidateListRequest {
            type_name: request.type_name.into(),
            config: self.codec(|schema| &schema.lists, request.type_name)?.encode(request.config)?,
            include_resource_object: Some(codec::encode(
                &Value::bool(request.includes_objects),
                &Type::Bool,
            )?),
            limit: Some(codec::encode(&limit, &Type::Number)?),
        };
        let answer: calls::Findings = self.call(method::VALIDATE_LIST, &request)?;
        Ok(respond(answer.diagnostics, || Ok(())))
    }

    pub(super) fn send_list(&self, request: ListRequest<'_>) -> Attempt<Vec<Listed>> {
        let ListRequest { type_name, config, includes_objects, limit } = request;
        let resource = self.codec(|schema| &schema.resources, type_name)?;
        let request = wire::ListRequest {
            type_name: type_name.into(),
            config: self.codec(|schema| &schema.lists, type_name)?.encode(config)?,
            include_resource_object: includes_objects,
            limit: limit.try_into().unwrap_or(i64::MAX),
        };
        let (mut findings, mut events) = (Vec::new(), Vec::new());
        self.stream(method::LIST, &request, |mut event: wire::ListEvent| {
            let has_failed = event.diagnostic.iter().any(|it| it.severity != calls::WARNING);
            // An event may carry nothing but a warning.
            let is_result = event.identity.is_some() || event.diagnostic.is_empty();
            findings.append(&mut event.diagnostic);
            events.extend(is_result.then_some(event));
            if has_failed || events.len() >= limit {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Ok(respond(findings, || events.into_iter().map(|event| listed(resource, event)).collect()))
    }
}

fn listed(resource: Codec<'_>, event: wire::ListEvent) -> Result<Listed, Diagnostic> {
    let identity = resource.decode_identity(event.identity)?.ok_or_else(|| {
        Diagnostic::error("Provider produced an invalid value", "It listed an object without an identity.")
            .hint("This is a bug in the provider.")
    })?;
    let object = Some(resource.decode(event.resource_object)?).filter(|it| !it.is_null());
    Ok(Listed { identity, display_name: event.display_name, object })
}
