//! `terrane version`

use std::collections::BTreeMap;

use terrane_config::LANGUAGE_VERSION;
use terrane_install::{LOCK_FILE, LockFile, Platform};
use terrane_root::failure;

use crate::{Cli, Exit, SUCCESS};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Versions {
    /// Tools choose flags by this, so it is the version whose behaviour terrane has.
    terraform_version: String,
    terrane_version: &'static str,
    platform: String,
    provider_selections: BTreeMap<String, String>,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    // The version is wanted most when something is broken, so a faulty lock file does not hide it.
    let locks = LockFile::load(&cli.resolve(LOCK_FILE)).map(|file| file.providers).unwrap_or_default();
    let versions = Versions {
        terraform_version: LANGUAGE_VERSION.to_string(),
        terrane_version: env!("CARGO_PKG_VERSION"),
        platform: Platform::current().to_string(),
        provider_selections: locks
            .iter()
            .map(|(name, lock)| (name.to_string(), lock.version.to_string()))
            .collect(),
    };
    if args.json {
        cli.ui.say(
            serde_json::to_string_pretty(&versions).map_err(|error| failure("Cannot write JSON", error))?,
        );
        return Ok(SUCCESS);
    }
    // Terragrunt and others take the first version on this line for the engine's, and want a name that they know.
    cli.ui.say(format!(
        "OpenTofu v{} compatible: terrane {}",
        versions.terraform_version, versions.terrane_version
    ));
    cli.ui.say(format!("on {}", versions.platform));
    for (provider, version) in versions.provider_selections {
        cli.ui.say(format!("+ provider {provider} v{version}"));
    }
    Ok(SUCCESS)
}
