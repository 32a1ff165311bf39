//! Whose keys sign. The first source that is set up is used, and if that one fails no other is tried, since it
//! would be another identity.
//!
//! 1. A web identity or keys in the settings.
//! 2. Unless the settings name a profile: keys in the environment, then a web identity there.
//! 3. The profile.
//! 4. If that names no source: the container, or else the instance.

mod machine;
mod recipe;
mod sso;
mod sts;

use std::path::Path;
use std::process::Stdio;

use serde::Deserialize;
use terrane_http::{Error, Result};

use self::recipe::{Recipe, Source};
use crate::caller::read_file;
use crate::profile::Profiles;
use crate::{Aws, Credentials, IdToken, Role};

pub(crate) fn find(aws: &Aws) -> Result<Credentials> {
    let Recipe { source, roles } = choose(aws)?;
    let first = match source {
        Source::Keys(keys) => keys,
        Source::Variables => in_variables(aws)
            .ok_or_else(|| unusable("the profile asks for the environment's keys, and there are none"))?,
        Source::WebIdentity(role, token) => sts::exchange(aws, &role, &token)?,
        Source::Sso(account) => sso::credentials(aws, &account)?,
        Source::Program(command) => from_program(aws, &command)?,
        Source::Container => machine::of_container(aws)?
            .ok_or_else(|| unusable("the profile asks for a container's keys, and this is none"))?,
        Source::Unsupported(setting) => {
            let remedy = "\"aws configure export-credentials\" gives keys for the environment";
            return Err(unusable(&format!("terrane does not support a profile's {setting}; {remedy}")));
        }
        Source::Instance => machine::of_instance(aws)?,
        Source::Machine => machine::of_container(aws)?.map_or_else(|| machine::of_instance(aws), Ok)?,
    };
    let last = roles
        .iter()
        .chain(&aws.config.role)
        .try_fold(first, |caller, role| sts::assume(aws, role, &caller))?;
    sts::check_account(aws, &last)?;
    Ok(last)
}

fn choose(aws: &Aws) -> Result<Recipe> {
    // A faulty profile is refused even where it would not be used: the user believes that it is.
    let of_profile =
        Recipe::of_chosen(&Profiles::read(&aws.environment, &aws.config)).map_err(|it| unusable(&it))?;
    let (config, variable) = (&aws.config, |name| aws.environment.variable(name).map(str::to_owned));
    let source = if let Some((role, token)) = &config.web_identity {
        Source::WebIdentity(role.clone(), token.clone())
    } else if let Some(keys) = &config.keys {
        Source::Keys(keys.clone())
    } else if config.profile.is_some() {
        return Ok(of_profile);
    } else if let Some(keys) = in_variables(aws) {
        Source::Keys(keys)
    } else if let Some(file) = variable("AWS_WEB_IDENTITY_TOKEN_FILE") {
        let arn = variable("AWS_ROLE_ARN")
            .ok_or_else(|| unusable("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN"))?;
        let role = Role { arn, session_name: variable("AWS_ROLE_SESSION_NAME"), ..Role::default() };
        Source::WebIdentity(role, IdToken::File(file.into()))
    } else {
        return Ok(of_profile);
    };
    Ok(Recipe { source, roles: Vec::new() })
}

fn in_variables(aws: &Aws) -> Option<Credentials> {
    let variable = |name| aws.environment.variable(name);
    let key_id = variable("AWS_ACCESS_KEY_ID").or(variable("AWS_ACCESS_KEY"))?;
    let secret = variable("AWS_SECRET_ACCESS_KEY").or(variable("AWS_SECRET_KEY"))?;
    Some(Credentials::new(key_id, secret, variable("AWS_SESSION_TOKEN")))
}

/// The program keeps the terminal, where it may ask for a one-time code.
fn from_program(aws: &Aws, command: &str) -> Result<Credentials> {
    let failed =
        |cause: &dyn std::fmt::Display| unusable(&format!("the profile's credential_process {cause}"));
    let mut shell = aws.environment.command("/bin/sh");
    let output = shell.args(["-c", command]).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| failed(&format!("cannot be started: {error}")))?;
    if !output.status.success() {
        return Err(failed(&format!("ended with {}", output.status)));
    }
    from_json(&output.stdout).ok_or_else(|| failed(&"did not print keys in JSON"))
}

/// As a program, a container and an instance give them.
fn from_json(text: &[u8]) -> Option<Credentials> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Issued {
        access_key_id: String,
        secret_access_key: String,
        session_token: Option<String>,
        token: Option<String>,
        expiration: Option<String>,
    }
    let issued: Issued = serde_json::from_slice(text).ok()?;
    Some(Credentials {
        key_id: issued.access_key_id,
        secret: issued.secret_access_key,
        token: issued.session_token.or(issued.token).filter(|token| !token.is_empty()),
        expiry: issued.expiration.map(|end| end.parse()).transpose().ok()?,
    })
}

fn read_token(aws: &Aws, path: &Path) -> Result<String> {
    read_file(&aws.environment, path).map_err(|cause| unusable(&cause))
}

fn unusable(cause: &str) -> Error {
    Error::Fatal(format!("The AWS credentials could not be loaded: {cause}."))
}
