//! What a provider answers: perhaps a result, and diagnostics that may point into the configuration.

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_value::Path;

/// A diagnostic without a place. The caller knows the body that `path` leads into.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderDiagnostic {
    pub diagnostic: Diagnostic,
    pub path: Option<Path>,
    /// Set on an error that is none for a caller who can ask again in a later round.
    pub deferral: Option<DeferralReason>,
}

impl ProviderDiagnostic {
    pub fn at(path: Path, diagnostic: Diagnostic) -> Self {
        ProviderDiagnostic { path: Some(path), ..diagnostic.into() }
    }

    pub fn deferring(reason: DeferralReason, error: Diagnostic) -> Self {
        ProviderDiagnostic { deferral: Some(reason), ..error.into() }
    }
}

impl From<Diagnostic> for ProviderDiagnostic {
    fn from(diagnostic: Diagnostic) -> Self {
        ProviderDiagnostic { diagnostic, path: None, deferral: None }
    }
}

/// `value` is absent exactly when there is an error, except that a failed apply may give a partial result.
#[derive(Clone, Debug)]
#[must_use]
pub struct Response<T> {
    pub value: Option<T>,
    pub diagnostics: Vec<ProviderDiagnostic>,
}

/// Why an operation has to wait for a later round. The names are Terraform's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeferralReason {
    InstanceCountUnknown,
    ProviderConfigUnknown,
    ResourceConfigUnknown,
    /// Something that the provider needs does not exist yet.
    AbsentPrereq,
    /// Something that it depends on waits.
    DeferredPrereq,
}

impl<T> Response<T> {
    pub fn ok(value: T) -> Self {
        Response { value: Some(value), diagnostics: Vec::new() }
    }

    pub fn error(error: impl Into<ProviderDiagnostic>) -> Self {
        Response { value: None, diagnostics: vec![error.into()] }
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(|found| found.diagnostic.is_error())
    }

    pub fn deferral(&self) -> Option<DeferralReason> {
        self.diagnostics.iter().find_map(|found| found.deferral)
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Response<U> {
        Response { value: self.value.map(change), diagnostics: self.diagnostics }
    }

    /// Moves the diagnostics to `sink`, each through `place`, and returns the result.
    pub fn report(
        self,
        sink: &mut Diagnostics,
        mut place: impl FnMut(Diagnostic, Option<&Path>) -> Diagnostic,
    ) -> Option<T> {
        sink.extend(self.diagnostics.into_iter().map(|found| place(found.diagnostic, found.path.as_ref())));
        self.value
    }
}

impl<T, E: Into<ProviderDiagnostic>> From<Result<T, E>> for Response<T> {
    fn from(result: Result<T, E>) -> Self {
        result.map_or_else(Response::error, Response::ok)
    }
}
