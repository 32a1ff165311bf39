//! `version`

use std::collections::BTreeMap;

use terrane_config::LANGUAGE_VERSION;

use crate::style::put;

#[derive(serde::Serialize)]
pub struct Versions {
    /// Tools choose flags by this, so it is the version whose behaviour terrane has.
    terraform_version: String,
    terrane_version: &'static str,
    platform: String,
    provider_selections: BTreeMap<String, String>,
}

impl Versions {
    /// `provider_selections` has the locked version of each provider.
    pub fn new(platform: String, provider_selections: BTreeMap<String, String>) -> Versions {
        let (terraform_version, terrane_version) = (LANGUAGE_VERSION.to_string(), env!("CARGO_PKG_VERSION"));
        Versions { terraform_version, terrane_version, platform, provider_selections }
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn human(&self) -> String {
        let Versions { terraform_version, terrane_version, platform, provider_selections } = self;
        // Terragrunt and others take the first version on this line for the engine's, and want a name that they know.
        let mut text =
            format!("OpenTofu v{terraform_version} compatible: terrane {terrane_version}\non {platform}\n");
        for (provider, version) in provider_selections {
            put!(text, "+ provider {provider} v{version}\n");
        }
        text
    }
}
