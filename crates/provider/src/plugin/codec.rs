//! Between the engine's values and diagnostics, and the protocol's.

use std::time::{Duration, SystemTime};

use terrane_diag::{Diagnostic, Severity};
use terrane_value::schema::Schema;
use terrane_value::{Path, PathError, PathStep, Type, Value, json, msgpack};

use super::wire::calls as wire;
use crate::{DeferralReason, Lease, ProviderDiagnostic, RawState, RemoteObject, Response};

pub fn encode(value: &Value, ty: &Type) -> Result<wire::DynamicValue, Diagnostic> {
    let msgpack = msgpack::encode(value, ty).map_err(|error| {
        Diagnostic::error(
            "Invalid value for the provider",
            format!("The value does not fit the schema: {error}."),
        )
    })?;
    Ok(wire::DynamicValue { msgpack, json: Vec::new() })
}

/// An absent value is null.
pub fn decode(wire: Option<wire::DynamicValue>, ty: &Type) -> Result<Value, Diagnostic> {
    let wire = wire.unwrap_or_default();
    let decoded = match (&wire.msgpack[..], &wire.json[..]) {
        ([], []) => Ok(Value::null(ty.clone())),
        ([], text) => json::decode(&String::from_utf8_lossy(text), ty),
        (bytes, _) => msgpack::decode(bytes, ty),
    };
    decoded.map_err(|error: PathError| {
        let detail = format!("The provider's answer does not fit its own schema: {error}.");
        Diagnostic::error("Provider produced an invalid value", detail).hint("This is a bug in the provider.")
    })
}

/// The values of one type.
#[derive(Clone, Copy)]
pub struct Codec<'a>(pub &'a Schema);

impl Codec<'_> {
    pub fn encode(self, value: &Value) -> Result<Option<wire::DynamicValue>, Diagnostic> {
        encode(value, self.0.block.implied_type()).map(Some)
    }

    pub fn decode(self, wire: Option<wire::DynamicValue>) -> Result<Value, Diagnostic> {
        decode(wire, self.0.block.implied_type())
    }

    pub fn without_dropped_attributes(self, stored: &str) -> Option<String> {
        let ty = self.0.block.implied_type();
        json::encode(&json::decode_known_attributes(stored, ty).ok()?, ty).ok()
    }

    pub fn encode_identity(self, identity: Option<&Value>) -> Result<Option<wire::Identity>, Diagnostic> {
        let (Some(identity), Some(schema)) = (identity, &self.0.identity) else { return Ok(None) };
        Ok(Some(wire::Identity { identity_data: Some(encode(identity, schema.block.implied_type())?) }))
    }

    pub fn decode_identity(self, wire: Option<wire::Identity>) -> Result<Option<Value>, Diagnostic> {
        let (Some(wire), Some(schema)) = (wire, &self.0.identity) else { return Ok(None) };
        Ok(Some(decode(wire.identity_data, schema.block.implied_type())?)
            .filter(|identity| !identity.is_null()))
    }

    pub fn object(
        self,
        value: Option<wire::DynamicValue>,
        private: Vec<u8>,
        identity: Option<wire::Identity>,
    ) -> Result<RemoteObject, Diagnostic> {
        Ok(RemoteObject { value: self.decode(value)?, private, identity: self.decode_identity(identity)? })
    }
}

pub fn raw_state(state: RawState<'_>) -> wire::RawState {
    match state {
        RawState::Json(text) => wire::RawState { json: text.into(), flatmap: Vec::new() },
        RawState::Flatmap(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| wire::FlatmapEntry { key: key.clone(), value: value.clone() });
            wire::RawState { json: Vec::new(), flatmap: entries.collect() }
        }
    }
}

pub fn path(wire: wire::AttributePath) -> Path {
    let step = |step: wire::Step| match (step.attribute_name, step.element_key_string, step.element_key_int) {
        (Some(name), ..) => Some(PathStep::attr(name)),
        (_, Some(key), _) => Some(PathStep::Index(Value::string(key))),
        (.., index) => index.map(|index| PathStep::Index(Value::int(index))),
    };
    wire.steps.into_iter().map_while(step).collect()
}

pub fn lease(private: Vec<u8>, renew_at: Option<wire::Timestamp>) -> Lease {
    // Go's zero time, which means "never", lies before 1970.
    let time = |at: wire::Timestamp| {
        let since_epoch = Duration::from_secs(at.seconds.try_into().ok()?);
        SystemTime::UNIX_EPOCH
            .checked_add(since_epoch.checked_add(Duration::from_nanos(at.nanos.try_into().ok()?))?)
    };
    Lease { private, renew_at: renew_at.and_then(time) }
}

/// [`respond`] for an operation that the provider may put off, and whose result is then worth nothing.
pub fn respond_or_defer<T>(
    findings: Vec<wire::Diagnostic>,
    deferred: Option<wire::Deferred>,
    result: impl FnOnce() -> Result<T, Diagnostic>,
) -> Response<T> {
    let is_sound = findings.iter().all(|found| found.severity == wire::WARNING);
    let Some(deferred) = deferred.filter(|_| is_sound) else { return respond(findings, result) };
    let reason = match deferred.reason {
        1 => DeferralReason::ResourceConfigUnknown,
        2 => DeferralReason::ProviderConfigUnknown,
        _ => DeferralReason::AbsentPrereq,
    };
    let error = Diagnostic::error(
        "The provider deferred an operation",
        "The provider cannot act until more values are known.",
    );
    Response::error(ProviderDiagnostic::deferring(
        reason,
        error.hint("Use -allow-deferral, to apply in rounds."),
    ))
}

/// The provider's findings, and unless one is an error, the result.
pub fn respond<T>(
    findings: Vec<wire::Diagnostic>,
    result: impl FnOnce() -> Result<T, Diagnostic>,
) -> Response<T> {
    if findings.iter().all(|found| found.severity == wire::WARNING) {
        respond_even_on_error(findings, result())
    } else {
        Response { value: None, diagnostics: findings.into_iter().map(diagnostic).collect() }
    }
}

pub fn respond_even_on_error<T>(
    findings: Vec<wire::Diagnostic>,
    result: Result<T, Diagnostic>,
) -> Response<T> {
    let mut response = Response::from(result);
    response.diagnostics.splice(..0, findings.into_iter().map(diagnostic));
    response
}

fn diagnostic(wire: wire::Diagnostic) -> ProviderDiagnostic {
    let severity = if wire.severity == wire::WARNING { Severity::Warning } else { Severity::Error };
    ProviderDiagnostic {
        diagnostic: Diagnostic::new(severity, wire.summary, wire.detail),
        path: wire.attribute.map(path).filter(|path| !path.is_empty()),
        deferral: None,
    }
}
