//! The steps of `init` that tools follow.

use crate::Tone;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    CopyingConfiguration,
    Backend,
    BackendConfigured,
    BackendUnset,
    Modules,
    UpgradingModules,
    Providers,
    LockFileCreated,
    LockFileUpdated,
    Empty,
    Success,
    NextSteps,
}

impl Milestone {
    /// Terraform's `message_code` in `init -json`.
    pub fn code(self) -> &'static str {
        match self {
            Milestone::CopyingConfiguration => "copying_configuration_message",
            Milestone::Backend => "initializing_backend_message",
            Milestone::BackendConfigured => "backend_configured_success",
            Milestone::BackendUnset => "backend_configured_unset",
            Milestone::Modules => "initializing_modules_message",
            Milestone::UpgradingModules => "upgrading_modules_message",
            Milestone::Providers => "initializing_provider_plugin_from_config_message",
            Milestone::LockFileCreated => "lock_info",
            Milestone::LockFileUpdated => "dependencies_lock_changes_info",
            Milestone::Empty => "output_init_empty_message",
            Milestone::Success => "output_init_success_message",
            Milestone::NextSteps => "output_init_success_cli_message",
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Milestone::Backend => Tone::Heading,
            Milestone::BackendConfigured | Milestone::BackendUnset | Milestone::Success => Tone::Success,
            _ => Tone::Plain,
        }
    }
}
