//! The messages of plugin protocols 5 and 6, with only the fields that terrane uses.
//!
//! The two protocols share nearly every layout, so one struct serves both and names its message in each.

/// Declares structs as `Name = "message" | "message in protocol 6" { tag field (encoding): Type }`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident = $($wire_name:literal)|+ {
        $($tag:tt $field:ident ($($encoding:tt)*): $ty:ty),* $(,)?
    })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, PartialEq, prost::Message)]
            pub struct $name {
                $(#[prost($($encoding)*, tag = $tag)] pub $field: $ty),*
            }
        )*

        #[cfg(test)]
        pub const DECLARED: &[super::reflection::Declared] = &[$(super::reflection::Declared {
            names: &[$($wire_name),+],
            fields: &[$(($tag, stringify!($field), stringify!($($encoding)*), stringify!($ty))),*],
            rust_name: stringify!($name),
        }),*];
    };
}

pub mod calls;
#[cfg(test)]
mod reflection;
pub mod schema;
pub mod streams;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5,
    V6,
}

impl Protocol {
    pub fn from_number(number: u32) -> Option<Protocol> {
        match number {
            5 => Some(Protocol::V5),
            6 => Some(Protocol::V6),
            _ => None,
        }
    }

    pub fn number(self) -> u32 {
        match self {
            Protocol::V5 => 5,
            Protocol::V6 => 6,
        }
    }
}

/// An RPC, by its path in each protocol.
#[derive(Clone, Copy, Debug)]
pub struct Method([&'static str; 2]);

impl Method {
    pub fn path(self, protocol: Protocol) -> &'static str {
        self.0[usize::from(protocol == Protocol::V6)]
    }

    pub fn name(self) -> &'static str {
        self.0[1].rsplit('/').next().unwrap_or_default()
    }
}

macro_rules! methods {
    (@paths $both:literal) => { methods!(@paths $both $both) };
    (@paths $v5:literal $v6:literal) => {
        Method([concat!("/tfplugin5.Provider/", $v5), concat!("/tfplugin6.Provider/", $v6)])
    };
    ($($name:ident = $($wire_name:literal)|+;)*) => {
        $(pub const $name: Method = methods!(@paths $($wire_name)+);)*

        #[cfg(test)]
        const METHODS: &[Method] = &[$($name),*];
    };
}

methods! {
    GET_SCHEMA = "GetSchema" | "GetProviderSchema";
    GET_IDENTITY_SCHEMAS = "GetResourceIdentitySchemas";
    VALIDATE_PROVIDER = "PrepareProviderConfig" | "ValidateProviderConfig";
    VALIDATE_RESOURCE = "ValidateResourceTypeConfig" | "ValidateResourceConfig";
    VALIDATE_DATA = "ValidateDataSourceConfig" | "ValidateDataResourceConfig";
    VALIDATE_EPHEMERAL = "ValidateEphemeralResourceConfig";
    CONFIGURE = "Configure" | "ConfigureProvider";
    UPGRADE_STATE = "UpgradeResourceState";
    UPGRADE_IDENTITY = "UpgradeResourceIdentity";
    READ = "ReadResource";
    PLAN = "PlanResourceChange";
    APPLY = "ApplyResourceChange";
    IMPORT = "ImportResourceState";
    MOVE = "MoveResourceState";
    READ_DATA = "ReadDataSource";
    OPEN_EPHEMERAL = "OpenEphemeralResource";
    RENEW_EPHEMERAL = "RenewEphemeralResource";
    CLOSE_EPHEMERAL = "CloseEphemeralResource";
    CALL_FUNCTION = "CallFunction";
    VALIDATE_ACTION = "ValidateActionConfig";
    PLAN_ACTION = "PlanAction";
    INVOKE_ACTION = "InvokeAction";
    VALIDATE_LIST = "ValidateListResourceConfig";
    LIST = "ListResource";
    STOP = "Stop" | "StopProvider";
}

/// The services that the plugin library adds to every plugin.
pub const SHUTDOWN_PATH: &str = "/plugin.GRPCController/Shutdown";
pub const STDIO_PATH: &str = "/plugin.GRPCStdio/StreamStdio";
