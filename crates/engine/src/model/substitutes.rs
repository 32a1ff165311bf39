//! Standing in for providers, as tests do.

use std::sync::Arc;

use terrane_addr::{AbsResourceInstance, ModuleInstance, ProviderInstance};
use terrane_diag::Diagnostics;
use terrane_provider::Provider;
use terrane_value::Value;

use super::Transcript;

/// Each provider that it gives is configured already.
pub trait Substitutes: Sync {
    /// What takes the place of a provider configuration, if anything.
    fn provider(&self, address: &ProviderInstance) -> Option<Result<Arc<dyn Provider>, Diagnostics>>;

    /// What serves one instance in place of `provider`, if anything.
    fn resource(
        &self,
        address: &AbsResourceInstance,
        provider: &ProviderInstance,
    ) -> Option<Arc<dyn Provider>>;

    /// An object with the outputs of a module instance that is overridden. Such an instance declares nothing.
    fn module(&self, address: &ModuleInstance) -> Option<Value>;

    /// Where plans and applies leave their named values, for [`crate::evaluate`] to find.
    fn transcript(&self) -> Option<&Transcript> {
        None
    }
}
