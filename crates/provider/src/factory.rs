//! Finding a provider by its address, and getting instances of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::Provider as Address;
use terrane_diag::Diagnostic;

use crate::{Provider, ProviderSchema};

/// One installed provider.
pub trait Factory: Send + Sync {
    /// Cheap after the first call, and starts no process if the schema comes from the user's cache.
    fn schema(&self) -> Result<Arc<ProviderSchema>, Diagnostic>;

    /// The instance for validation and functions. It must not be configured through this handle.
    fn shared(&self) -> Result<Arc<dyn Provider>, Diagnostic>;

    /// An instance that nobody has configured. The shared one is taken over if it is still free, and goes
    /// on serving [`Factory::shared`] while it lives.
    fn start(&self) -> Result<Arc<dyn Provider>, Diagnostic>;

    /// Gets the schema and a free instance ready in the background.
    fn prestart(&self) {}

    /// Ends the instance that nobody has taken, if there is one. The schema stays.
    fn rest(&self) {}

    /// Whether resource operations are plain function calls that never wait, so that they are not worth a
    /// thread or a slot of `-parallelism`. Reading a data source may still wait.
    fn is_in_process(&self) -> bool {
        false
    }
}

/// The providers of one run. Either default registry's host finds the same one.
#[derive(Clone, Default)]
pub struct Factories(BTreeMap<Address, (Address, Arc<dyn Factory>)>);

impl Factories {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a provider, or replaces it.
    pub fn insert(&mut self, address: Address, factory: Arc<dyn Factory>) {
        self.0.insert(address.canonical(), (address, factory));
    }

    pub fn contains(&self, address: &Address) -> bool {
        self.0.contains_key(&address.canonical())
    }

    pub fn get(&self, address: &Address) -> Result<&Arc<dyn Factory>, Diagnostic> {
        self.0.get(&address.canonical()).map(|(_, factory)| factory).ok_or_else(|| {
            let detail =
                format!("The provider {address} is needed, but is not installed in this working directory.");
            Diagnostic::error("Missing required provider", detail).hint("Run \"terrane init\" to install it.")
        })
    }

    pub fn schema(&self, address: &Address) -> Result<Arc<ProviderSchema>, Diagnostic> {
        self.get(address)?.schema()
    }

    /// The address as it was inserted, which is how the lock file spells it.
    pub fn spelling(&self, address: &Address) -> Option<&Address> {
        self.0.get(&address.canonical()).map(|(spelling, _)| spelling)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Address, &Arc<dyn Factory>)> {
        self.0.values().map(|(address, factory)| (address, factory))
    }
}
