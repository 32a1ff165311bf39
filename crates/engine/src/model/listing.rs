//! What a query finds.

use terrane_addr::{AbsResourceInstance, Name};
use terrane_value::Value;

/// The results of one instance of a `list` block.
#[derive(Clone, Debug)]
pub struct Listing {
    pub address: String,
    pub resource_type: Name,
    pub identity_version: u64,
    /// With marks.
    pub config: Value,
    /// Whether there are as many results as its `limit` allows, so that there may be more.
    pub is_full: bool,
    /// In the provider's order.
    pub found: Vec<Found>,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub identity: Value,
    pub display_name: String,
    /// With its secrets marked. Present with `include_resource`, and when configuration is generated.
    pub object: Option<Value>,
    /// Where the state has it already.
    pub managed_as: Option<AbsResourceInstance>,
    pub generated: Option<GeneratedImport>,
}

/// What adopts one result.
#[derive(Clone, Debug)]
pub struct GeneratedImport {
    pub address: AbsResourceInstance,
    /// For the `import` block, which cannot pick an instance of a provider.
    pub provider: Option<String>,
    /// The whole `resource` block.
    pub block: String,
    /// The object that the block describes.
    pub value: Value,
}
