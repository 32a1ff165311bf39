//! The messages that describe a provider. A message held as `Bytes` is decoded only when it is needed.

use bytes::Bytes;

use super::calls::Diagnostic;

/// `description_kind` of Markdown.
pub const MARKDOWN: i32 = 1;

messages! {
    SchemaResponse = "GetProviderSchema.Response" {
        1 provider (bytes = "bytes", optional): Option<Bytes>,
        2 resource_schemas (message, repeated): Vec<Entry>,
        3 data_source_schemas (message, repeated): Vec<Entry>,
        4 diagnostics (message, repeated): Vec<Diagnostic>,
        5 provider_meta (bytes = "bytes", optional): Option<Bytes>,
        6 server_capabilities (message, optional): Option<ServerCapabilities>,
        7 functions (message, repeated): Vec<Entry>,
        8 ephemeral_resource_schemas (message, repeated): Vec<Entry>,
        9 list_resource_schemas (message, repeated): Vec<Entry>,
        11 action_schemas (message, repeated): Vec<Entry>,
    }
    ActionSchema = "ActionSchema" {
        1 schema (bytes = "bytes"): Bytes,
    }
    IdentitySchemasResponse = "GetResourceIdentitySchemas.Response" {
        1 identity_schemas (message, repeated): Vec<Entry>,
        2 diagnostics (message, repeated): Vec<Diagnostic>,
    }
    /// An entry of any map from names to messages.
    Entry = "GetProviderSchema.Response.ResourceSchemasEntry" {
        1 key (string): String,
        2 value (bytes = "bytes"): Bytes,
    }
    ServerCapabilities = "ServerCapabilities" {
        1 plan_destroy (bool): bool,
        2 get_provider_schema_optional (bool): bool,
        3 move_resource_state (bool): bool,
    }
    Schema = "Schema" {
        1 version (int64): i64,
        2 block (bytes = "bytes"): Bytes,
    }
    Block = "Schema.Block" {
        2 attributes (bytes = "bytes", repeated): Vec<Bytes>,
        3 block_types (message, repeated): Vec<NestedBlock>,
        4 description (string): String,
        5 description_kind (int32): i32,
        6 deprecated (bool): bool,
    }
    NestedBlock = "Schema.NestedBlock" {
        1 type_name (string): String,
        2 block (bytes = "bytes"): Bytes,
        3 nesting (int32): i32,
        4 min_items (int64): i64,
        5 max_items (int64): i64,
    }
    /// What the protocols agree on. The same bytes also decode as [`Attribute5`] or [`Attribute6`].
    Attribute = "Schema.Attribute" {
        1 name (string): String,
        2 r#type (bytes = "bytes"): Bytes,
        3 description (string): String,
        4 required (bool): bool,
        5 optional (bool): bool,
        6 computed (bool): bool,
        7 sensitive (bool): bool,
        8 description_kind (int32): i32,
        9 deprecated (bool): bool,
    }
    Attribute5 = "Schema.Attribute" | "" {
        10 write_only (bool): bool,
    }
    Attribute6 = "" | "Schema.Attribute" {
        10 nested_type (message, optional): Option<Object>,
        11 write_only (bool): bool,
    }
    Object = "" | "Schema.Object" {
        1 attributes (bytes = "bytes", repeated): Vec<Bytes>,
        3 nesting (int32): i32,
    }
    IdentitySchema = "ResourceIdentitySchema" {
        1 version (int64): i64,
        2 identity_attributes (message, repeated): Vec<IdentityAttribute>,
    }
    IdentityAttribute = "ResourceIdentitySchema.IdentityAttribute" {
        1 name (string): String,
        2 r#type (bytes = "bytes"): Bytes,
        3 required_for_import (bool): bool,
        4 optional_for_import (bool): bool,
        5 description (string): String,
    }
    Function = "Function" {
        1 parameters (message, repeated): Vec<Parameter>,
        2 variadic_parameter (message, optional): Option<Parameter>,
        3 r#return (message, optional): Option<Return>,
        4 summary (string): String,
        5 description (string): String,
        6 description_kind (int32): i32,
        7 deprecation_message (string): String,
    }
    Parameter = "Function.Parameter" {
        1 name (string): String,
        2 r#type (bytes = "bytes"): Bytes,
        3 allow_null_value (bool): bool,
        4 allow_unknown_values (bool): bool,
        5 description (string): String,
        6 description_kind (int32): i32,
    }
    Return = "Function.Return" {
        1 r#type (bytes = "bytes"): Bytes,
    }
}
