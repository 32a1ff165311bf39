//! The messages of actions and lists, whose answers come as streams.

use super::calls::{ClientCapabilities, Deferred, Diagnostic, DynamicValue, Identity};

messages! {
    /// Also invokes.
    ActionRequest = "PlanAction.Request" {
        1 action_type (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 client_capabilities (message, optional): Option<ClientCapabilities>,
    }
    PlanActionResponse = "PlanAction.Response" {
        1 diagnostics (message, repeated): Vec<Diagnostic>,
        2 deferred (message, optional): Option<Deferred>,
    }
    ActionEvent = "InvokeAction.Event" {
        1 progress (message, optional): Option<ActionProgress>,
        2 completed (message, optional): Option<ActionCompleted>,
    }
    ActionProgress = "InvokeAction.Event.Progress" {
        1 message (string): String,
    }
    ActionCompleted = "InvokeAction.Event.Completed" {
        1 diagnostics (message, repeated): Vec<Diagnostic>,
    }
    ValidateListRequest = "ValidateListResourceConfig.Request" {
        1 type_name (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 include_resource_object (message, optional): Option<DynamicValue>,
        4 limit (message, optional): Option<DynamicValue>,
    }
    ListRequest = "ListResource.Request" {
        1 type_name (string): String,
        2 config (message, optional): Option<DynamicValue>,
        3 include_resource_object (bool): bool,
        4 limit (int64): i64,
    }
    ListEvent = "ListResource.Event" {
        1 identity (message, optional): Option<Identity>,
        2 display_name (string): String,
        3 resource_object (message, optional): Option<DynamicValue>,
        4 diagnostic (message, repeated): Vec<Diagnostic>,
    }
}
