//! The requests and responses of operations.

/// `Diagnostic::severity` of a warning.
pub const WARNING: i32 = 2;

messages! {
    DynamicValue = "DynamicValue" {
        1 msgpack (bytes = "vec"): Vec<u8>,
        2 json (bytes = "vec"): Vec<u8>,
    }
    Identity = "ResourceIdentityData" {
        1 identity_data (message, optional): Option<DynamicValue>,
    }
    Diagnostic = "Diagnostic" {
        1 severity (int32): i32,
        2 summary (string): String,
        3 detail (string): String,
        4 attribute (message, optional): Option<AttributePath>,
    }
    AttributePath = "AttributePath" {
        1 steps (message, repeated): Vec<Step>,
    }
    Step = "AttributePath.Step" {
        1 attribute_name (string, optional): Option<String>,
        2 element_key_string (string, optional): Option<String>,
        3 element_key_int (int64, optional): Option<i64>,
    }
    RawState = "RawState" {
        1 json (bytes = "vec"): Vec<u8>,
        2 flatmap (message, repeated): Vec<FlatmapEntry>,
    }
    FlatmapEntry = "RawState.FlatmapEntry" {
        1 key (string): String,
        2 value (string): String,
    }
    ClientCapabilities = "ClientCapabilities" {
        1 deferral_allowed (bool): bool,
        2 write_only_attributes_allowed (bool): bool,
    }
    Deferred = "Deferred" {
        1 reason (int32): i32,
    }
    Timestamp = "google.protobuf.Timestamp" {
        1 seconds (int64): i64,
        2 nanos (int32): i32,
    }
    /// Also the answer to the other validations of types, to configuring and to closing.
    Findings = "ValidateResourceTypeConfig.Response" | "ValidateResourceConfig.Response" {
        1 diagnostics (message, repeated): Vec<Diagnostic>,
    }
    ValidateProviderRequest = "PrepareProviderConfig.Request" | "ValidateProviderConfig.Request" {
        1 config (message, optional): Option<DynamicValue>,
    }
    ValidateProviderResponse = "PrepareProviderConfig.Response" | "ValidateProviderConfig.Response" {
        2 diagnostics (message, repeated): Vec<Diagnostic>,
    }
    /// Also validates data sources, ephemeral resources and actions, without the capabilities.
    ValidateRequest = "ValidateResourceTypeConfig.Request" | "ValidateResourceConfig.Request" {
        1 type_name (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 client_capabilities (message, optional): Option<ClientCapabilities>,
    }
    ConfigureRequest = "Configure.Request" | "ConfigureProvider.Request" {
        1 terraform_version (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 client_capabilities (message, optional): Option<ClientCapabilities>,
    }
    UpgradeStateRequest = "UpgradeResourceState.Request" {
        1 type_name (string): String,
        2 version (int64): i64,
        3 raw_state (message, optional): Option<RawState>,
    }
    UpgradeStateResponse = "UpgradeResourceState.Response" {
        1 upgraded_state (message, optional): Option<DynamicValue>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
    }
    UpgradeIdentityRequest = "UpgradeResourceIdentity.Request" {
        1 type_name (string): String,
        2 version (int64): i64,
        3 raw_identity (message, optional): Option<RawState>,
    }
    UpgradeIdentityResponse = "UpgradeResourceIdentity.Response" {
        1 upgraded_identity (message, optional): Option<Identity>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
    }
    ReadRequest = "ReadResource.Request" {
        1 type_name (string): String,
        2 current_state (message, optional): Option<DynamicValue>,
        3 private (bytes = "vec"): Vec<u8>,
        4 provider_meta (message, optional): Option<DynamicValue>,
        5 client_capabilities (message, optional): Option<ClientCapabilities>,
        6 current_identity (message, optional): Option<Identity>,
    }
    ReadResponse = "ReadResource.Response" {
        1 new_state (message, optional): Option<DynamicValue>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
        3 private (bytes = "vec"): Vec<u8>,
        4 deferred (message, optional): Option<Deferred>,
        5 new_identity (message, optional): Option<Identity>,
    }
    PlanRequest = "PlanResourceChange.Request" {
        1 type_name (string): String,
        2 prior_state (message, optional): Option<DynamicValue>,
        3 proposed_new_state (message, optional): Option<DynamicValue>,
        4 config (message, optional): Option<DynamicValue>,
        5 prior_private (bytes = "vec"): Vec<u8>,
        6 provider_meta (message, optional): Option<DynamicValue>,
        7 client_capabilities (message, optional): Option<ClientCapabilities>,
        8 prior_identity (message, optional): Option<Identity>,
    }
    PlanResponse = "PlanResourceChange.Response" {
        1 planned_state (message, optional): Option<DynamicValue>,
        2 requires_replace (message, repeated): Vec<AttributePath>,
        3 planned_private (bytes = "vec"): Vec<u8>,
        4 diagnostics (message, repeated): Vec<Diagnostic>,
        5 legacy_type_system (bool): bool,
        6 deferred (message, optional): Option<Deferred>,
        7 planned_identity (message, optional): Option<Identity>,
    }
    ApplyRequest = "ApplyResourceChange.Request" {
        1 type_name (string): String,
        2 prior_state (message, optional): Option<DynamicValue>,
        3 planned_state (message, optional): Option<DynamicValue>,
        4 config (message, optional): Option<DynamicValue>,
        5 planned_private (bytes = "vec"): Vec<u8>,
        6 provider_meta (message, optional): Option<DynamicValue>,
        7 planned_identity (message, optional): Option<Identity>,
    }
    ApplyResponse = "ApplyResourceChange.Response" {
        1 new_state (message, optional): Option<DynamicValue>,
        2 private (bytes = "vec"): Vec<u8>,
        3 diagnostics (message, repeated): Vec<Diagnostic>,
        4 legacy_type_system (bool): bool,
        5 new_identity (message, optional): Option<Identity>,
    }
    ImportRequest = "ImportResourceState.Request" {
        1 type_name (string): String,
        2 id (string): String,
        3 client_capabilities (message, optional): Option<ClientCapabilities>,
        4 identity (message, optional): Option<Identity>,
    }
    ImportResponse = "ImportResourceState.Response" {
        1 imported_resources (message, repeated): Vec<ImportedResource>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
        3 deferred (message, optional): Option<Deferred>,
    }
    ImportedResource = "ImportResourceState.ImportedResource" {
        1 type_name (string): String,
        2 state (message, optional): Option<DynamicValue>,
        3 private (bytes = "vec"): Vec<u8>,
        4 identity (message, optional): Option<Identity>,
    }
    MoveRequest = "MoveResourceState.Request" {
        1 source_provider_address (string): String,
        2 source_type_name (string): String,
        3 source_schema_version (int64): i64,
        4 source_state (message, optional): Option<RawState>,
        5 target_type_name (string): String,
        6 source_private (bytes = "vec"): Vec<u8>,
        7 source_identity (message, optional): Option<RawState>,
        8 source_identity_schema_version (int64): i64,
    }
    MoveResponse = "MoveResourceState.Response" {
        1 target_state (message, optional): Option<DynamicValue>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
        3 target_private (bytes = "vec"): Vec<u8>,
        4 target_identity (message, optional): Option<Identity>,
    }
    ReadDataRequest = "ReadDataSource.Request" {
        1 type_name (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 provider_meta (message, optional): Option<DynamicValue>,
        4 client_capabilities (message, optional): Option<ClientCapabilities>,
    }
    ReadDataResponse = "ReadDataSource.Response" {
        1 state (message, optional): Option<DynamicValue>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
        3 deferred (message, optional): Option<Deferred>,
    }
    OpenRequest = "OpenEphemeralResource.Request" {
        1 type_name (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 client_capabilities (message, optional): Option<ClientCapabilities>,
    }
    OpenResponse = "OpenEphemeralResource.Response" {
        1 diagnostics (message, repeated): Vec<Diagnostic>,
        2 renew_at (message, optional): Option<Timestamp>,
        3 result (message, optional): Option<DynamicValue>,
        4 private (bytes = "vec"): Vec<u8>,
        5 deferred (message, optional): Option<Deferred>,
    }
    /// Also closes.
    RenewRequest = "RenewEphemeralResource.Request" {
        1 type_name (string): String,
        2 private (bytes = "vec"): Vec<u8>,
    }
    RenewResponse = "RenewEphemeralResource.Response" {
        1 diagnostics (message, repeated): Vec<Diagnostic>,
        2 renew_at (message, optional): Option<Timestamp>,
        3 private (bytes = "vec"): Vec<u8>,
    }
    FunctionRequest = "CallFunction.Request" {
        1 name (string): String,
        2 arguments (message, repeated): Vec<DynamicValue>,
    }
    FunctionResponse = "CallFunction.Response" {
        1 result (message, optional): Option<DynamicValue>,
        2 error (message, optional): Option<FunctionError>,
    }
    FunctionError = "FunctionError" {
        1 text (string): String,
        2 function_argument (int64, optional): Option<i64>,
    }
    StdioData = "plugin.StdioData" {
        2 data (bytes = "vec"): Vec<u8>,
    }
}
