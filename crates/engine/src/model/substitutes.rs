//! Standing in for providers, as tests do.

use std::sync::Arc;

use terrane_addr::{ConfigResource, ProviderInstance};
use terrane_diag::Diagnostics;
use terrane_provider::Provider;

use super::Transcript;

/// Each provider that it gives is configured already.
pub trait Substitutes: Sync {
    /// What takes the place of a provider configuration, if anything.
    fn provider(&self, address: &ProviderInstance) -> Option<Result<Arc<dyn Provider>, Diagnostics>>;

    /// What serves one resource in place of `provider`, if anything.
    fn resource(&self, address: &ConfigResource, provider: &ProviderInstance) -> Option<Arc<dyn Provider>>;

    /// Where plans and applies leave their named values, for [`crate::evaluate`] to find.
    fn transcript(&self) -> Option<&Transcript> {
        None
    }
}
