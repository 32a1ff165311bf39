//! IAM Identity Center: the token that `aws sso login` left buys a role's keys.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};
use terrane_http::{Error, Method, Request, Result};

use super::unusable;
use crate::caller::{locate, read_file};
use crate::profile::{Profile, Profiles};
use crate::{Aws, Credentials};

const RENEWAL_MARGIN: SignedDuration = SignedDuration::from_mins(5);

/// What is missing matters only if the profile is used.
pub(super) struct Account {
    /// The session's name, or in the older form its start URL.
    login: Option<String>,
    region: Option<String>,
    id: Option<String>,
    role: Option<String>,
}

impl Account {
    pub fn of(profiles: &Profiles, profile: &Profile) -> Option<Account> {
        let (text, session) = (|name| profile.get(name).map(str::to_owned), profile.get("sso_session"));
        let region = session
            .map_or(Some(profile), |name| profiles.sso_session(name))
            .and_then(|it| it.get("sso_region"));
        let account = Account {
            login: text("sso_session").or(text("sso_start_url")),
            region: region.map(str::to_owned),
            id: text("sso_account_id"),
            role: text("sso_role_name"),
        };
        [&account.login, &account.region, &account.id, &account.role]
            .iter()
            .any(|it| it.is_some())
            .then_some(account)
    }
}

pub(super) fn credentials(aws: &Aws, account: &Account) -> Result<Credentials> {
    let Account { login: Some(login), region: Some(region), id: Some(id), role: Some(role) } = account else {
        return Err(unusable(
            "SSO needs sso_account_id, sso_role_name, sso_region, and sso_session or sso_start_url",
        ));
    };
    let request = Request::new(Method::GET, aws.endpoint("sso", region)?).below("federation/credentials");
    let request = request.query("account_id", id).query("role_name", role);
    let reply = aws.client.send(&request.header("x-amz-sso_bearer_token", token(aws, login, region)?))?;
    let reply = if reply.status == 401 { return Err(log_in_again()) } else { reply.success()? };
    let answer = &reply.json::<Json>()?["roleCredentials"];
    let field = |name: &str| answer[name].as_str().ok_or_else(|| reply.garbled());
    let keys =
        Credentials::new(field("accessKeyId")?, field("secretAccessKey")?, Some(field("sessionToken")?));
    let expiry = answer["expiration"].as_i64().and_then(|end| Timestamp::from_millisecond(end).ok());
    Ok(Credentials { expiry, ..keys })
}

fn log_in_again() -> Error {
    unusable("the SSO session is missing or has expired; run \"aws sso login\"")
}

fn token(aws: &Aws, login: &str, region: &str) -> Result<String> {
    let name = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, login.as_bytes()));
    let path = PathBuf::from(format!("~/.aws/sso/cache/{name}.json"));
    let cached = read_file(&aws.environment, &path).ok().and_then(|text| serde_json::from_str(&text).ok());
    let mut cached: Json = cached.filter(Json::is_object).ok_or_else(log_in_again)?;
    // Old versions of the CLI wrote the zone's name.
    let end = cached["expiresAt"].as_str().and_then(|end| end.replace("UTC", "Z").parse::<Timestamp>().ok());
    let left = end.ok_or_else(log_in_again)?.duration_since(aws.client.now());
    if left < RENEWAL_MARGIN {
        match renew(aws, region, &mut cached) {
            // If it cannot be kept, the next run renews it again.
            Ok(()) => drop(keep(&locate(&aws.environment, &path), &cached)),
            Err(error) if left.is_negative() => return Err(error),
            Err(_) => {}
        }
    }
    cached["accessToken"].as_str().map(str::to_owned).ok_or_else(log_in_again)
}

fn renew(aws: &Aws, region: &str, cached: &mut Json) -> Result<()> {
    let mut input = json!({"grantType": "refresh_token"});
    for name in ["clientId", "clientSecret", "refreshToken"] {
        input[name] = cached[name].as_str().ok_or_else(log_in_again)?.into();
    }
    let request = Request::new(Method::POST, aws.endpoint("sso_oidc", region)?).below("token");
    let reply = aws.client.send(&request.json(&input))?.success().map_err(|_| log_in_again())?;
    let answer: Json = reply.json()?;
    let life = answer["expiresIn"].as_i64().map(SignedDuration::from_secs);
    let end = life.and_then(|life| aws.client.now().checked_add(life).ok()).ok_or_else(|| reply.garbled())?;
    cached["expiresAt"] = end.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into();
    for name in ["accessToken", "refreshToken"].into_iter().filter(|name| answer[name].is_string()) {
        cached[name] = answer[name].clone();
    }
    Ok(())
}

/// For the user alone, and whole: the providers read the same file.
fn keep(path: &Path, cached: &Json) -> std::io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    serde_json::to_writer(&file, cached)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
