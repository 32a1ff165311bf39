//! Tokens for registries and mirrors.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;

use terrane_environment::Environment;

use super::{CliConfig, config_dir};
use crate::error::{Error, Result, bail};
use crate::{Platform, files};

impl CliConfig {
    /// From `TF_TOKEN_*`, else a `credentials` block, else the credentials helper.
    pub(crate) fn token_for(&self, host: &str) -> Result<Option<String>> {
        match (self.tokens.get(host), &self.credentials_helper) {
            (None, Some((name, args))) => ask_helper(&self.environment, name, args, host)
                .map_err(|error| error.within(format!("the credentials helper {name:?}"))),
            (token, _) => Ok(token.cloned()),
        }
    }
}

/// In a variable's name, `_` stands for a dot and `__` for a dash.
pub(super) fn tokens_in(environment: &Environment) -> Vec<(String, String)> {
    let token = |(name, value): (&OsStr, &OsStr)| {
        let host = name.to_str()?.strip_prefix("TF_TOKEN_")?.replace("__", "-").replace('_', ".");
        Some((host.to_lowercase(), value.to_str()?.to_owned()))
    };
    environment.variables().filter_map(token).collect()
}

fn ask_helper(environment: &Environment, name: &str, args: &[String], host: &str) -> Result<Option<String>> {
    let program =
        find_helper(environment, name).ok_or_else(|| Error::new("it is not in the plugins folder"))?;
    let output = environment.command(program).args(args).args(["get", host]).stdin(Stdio::null()).output()?;
    if !output.status.success() {
        bail!("it failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    let answer: serde_json::Value =
        serde_json::from_slice(&output.stdout).map_err(|_| Error::new("its answer is not JSON"))?;
    Ok(answer["token"].as_str().map(str::to_owned))
}

pub(super) fn find_helper(environment: &Environment, name: &str) -> Option<PathBuf> {
    let plugins = config_dir(environment)?.join("plugins");
    let wanted = format!("terraform-credentials-{name}");
    let candidates =
        [files::entries(&plugins), files::entries(&plugins.join(Platform::current().to_string()))];
    candidates.into_iter().flatten().rfind(|path| files::name_of(path).split("_v").next() == Some(&wanted))
}

#[cfg(test)]
mod tests {
    #[test]
    fn variable_names_spell_hosts() {
        let environment = super::Environment::default()
            .with_variable("TF_TOKEN_my__reg_Example", "t")
            .with_variable("OTHER", "x");
        assert_eq!(super::tokens_in(&environment), [("my-reg.example".to_owned(), "t".to_owned())]);
    }
}
