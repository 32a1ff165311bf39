//! The backend types that a valid configuration can name, whether or not terrane can store state there.

use terrane_diag::{Diagnostic, did_you_mean};

use crate::Backend;

/// Those of Terraform and of OpenTofu.
const KINDS: [&str; 14] = [
    "azurerm",
    "cloud",
    "consul",
    "cos",
    "gcs",
    "http",
    "inmem",
    "kubernetes",
    "local",
    "oci",
    "oss",
    "pg",
    "remote",
    "s3",
];

impl Backend {
    /// The error for a type that no engine has. The settings may be partial, so only `init` can judge them.
    pub fn unknown_kind(&self) -> Option<Diagnostic> {
        (!KINDS.contains(&&*self.kind)).then(|| {
            let detail = format!("There is no backend type named {:?}.", self.kind);
            let error = Diagnostic::error("Unsupported backend type", detail).at(self.span);
            error.maybe_hint(did_you_mean(&self.kind, KINDS))
        })
    }
}
