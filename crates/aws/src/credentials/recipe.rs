//! What a profile says about credentials: where the first ones come from, and the roles to assume with them.

use super::sso::Account;
use crate::profile::{Profile, Profiles};
use crate::{Credentials, IdToken, Role};

pub(super) struct Recipe {
    pub source: Source,
    /// In the order in which they are assumed.
    pub roles: Vec<Role>,
}

pub(super) enum Source {
    Keys(Credentials),
    Variables,
    WebIdentity(Role, IdToken),
    Sso(Account),
    Program(String),
    /// What terrane cannot do, which matters only if the profile is used.
    Unsupported(&'static str),
    Container,
    Instance,
    /// The profile names none: the container, or else the instance.
    Machine,
}

impl Recipe {
    /// An error is a sentence fragment.
    pub fn of_chosen(profiles: &Profiles) -> Result<Recipe, String> {
        let (mut name, mut seen, mut roles) = (profiles.chosen_name(), Vec::new(), Vec::new());
        if profiles.named.is_none() && profiles.chosen().is_none() {
            return Ok(Recipe { source: Source::Machine, roles });
        }
        loop {
            let fault = |cause: &str| format!("the profile {name:?} {cause}");
            let profile = profiles.get(name).ok_or_else(|| fault("does not exist"))?;
            check(profile).map_err(fault)?;
            let (source, role) =
                (own_source(profiles, profile).map_err(fault)?, role_of(profile).map_err(fault)?);
            // A profile may be its own source. Its role is assumed once.
            let is_new = !seen.contains(&name);
            let ends_chain = !seen.is_empty() && matches!(source, Source::Keys(_));
            roles.splice(..0, role.filter(|_| is_new && !matches!(source, Source::WebIdentity(..))));
            if profile.get("mfa_serial").and(profile.get("role_arn")).is_some() {
                return Ok(Recipe { source: Source::Unsupported("mfa_serial"), roles });
            }
            match profile.get("source_profile").filter(|_| is_new && !ends_chain) {
                Some(next) => seen.push(std::mem::replace(&mut name, next)),
                None if !seen.is_empty() && matches!(source, Source::Machine) => {
                    return Err(fault("is a source_profile, but leads to no credentials"));
                }
                None => return Ok(Recipe { source, roles }),
            }
        }
    }
}

fn check(profile: &Profile) -> Result<(), &'static str> {
    let count = |names: &[&str]| names.iter().filter(|name| profile.get(name).is_some()).count();
    let for_a_role = count(&["source_profile", "credential_source", "web_identity_token_file"]);
    if for_a_role + count(&["credential_process"]) > 1 {
        Err(
            "may set only one of source_profile, credential_source, credential_process and web_identity_token_file",
        )
    } else if for_a_role > count(&["role_arn"]) {
        Err("names a source for a role, but no role_arn")
    } else if count(&["aws_access_key_id", "aws_secret_access_key"]) == 1 {
        Err("must set aws_access_key_id and aws_secret_access_key together")
    } else {
        Ok(())
    }
}

fn own_source(profiles: &Profiles, profile: &Profile) -> Result<Source, &'static str> {
    Ok(
        if let Some((id, secret)) = profile.get("aws_access_key_id").zip(profile.get("aws_secret_access_key"))
        {
            Source::Keys(Credentials::new(id, secret, profile.get("aws_session_token")))
        } else if let Some(name) = profile.get("credential_source") {
            match name {
                "Environment" => Source::Variables,
                "EcsContainer" => Source::Container,
                "Ec2InstanceMetadata" => Source::Instance,
                _ => {
                    return Err(
                        "has a credential_source other than Environment, EcsContainer and Ec2InstanceMetadata",
                    );
                }
            }
        } else if let Some((file, role)) = profile.get("web_identity_token_file").zip(role_of(profile)?) {
            Source::WebIdentity(Role { external_id: None, ..role }, IdToken::File(file.into()))
        } else if let Some(account) = Account::of(profiles, profile) {
            Source::Sso(account)
        } else if let Some(command) = profile.get("credential_process") {
            Source::Program(command.to_owned())
        } else if profile.get("login_session").is_some() {
            Source::Unsupported("login_session")
        } else {
            Source::Machine
        },
    )
}

fn role_of(profile: &Profile) -> Result<Option<Role>, &'static str> {
    let text = |name| profile.get(name).map(str::to_owned);
    let seconds = profile.get("duration_seconds").map(str::parse).transpose();
    let seconds = seconds.map_err(|_| "has a duration_seconds that is not a whole number")?;
    let (session_name, external_id) = (text("role_session_name"), text("external_id"));
    Ok(text("role_arn").map(|arn| Role { arn, session_name, seconds, external_id, ..Role::default() }))
}
