//! What the user said about who calls, where, and through what. Nothing here has `Debug`: it holds secrets.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

/// Whatever is not set comes from the environment or the profile.
#[derive(Clone, Default)]
pub struct Config {
    pub region: String,
    pub sts_region: Option<String>,
    pub keys: Option<Credentials>,
    pub profile: Option<String>,
    pub config_files: Vec<PathBuf>,
    pub credentials_files: Vec<PathBuf>,
    /// Replaces every other source of credentials.
    pub web_identity: Option<(Role, IdToken)>,
    /// Assumed last, with whichever credentials were found.
    pub role: Option<Role>,
    pub allowed_accounts: Vec<String>,
    pub forbidden_accounts: Vec<String>,
    /// By service, such as `s3`.
    pub endpoints: BTreeMap<String, String>,
    pub uses_fips: Option<bool>,
    pub uses_dual_stack: Option<bool>,
    pub skips_instance_metadata: Option<bool>,
    pub metadata_endpoint: Option<String>,
    /// `IPv4` or `IPv6`.
    pub metadata_endpoint_mode: Option<String>,
    pub ca_bundle: Option<PathBuf>,
    pub http: terrane_http::Options,
}

#[derive(Clone)]
pub struct Credentials {
    pub key_id: String,
    pub secret: String,
    pub token: Option<String>,
    pub expiry: Option<Timestamp>,
}

impl Credentials {
    /// Keys that do not say when they expire.
    pub fn new(key_id: &str, secret: &str, token: Option<&str>) -> Credentials {
        Credentials {
            key_id: key_id.into(),
            secret: secret.into(),
            token: token.map(Into::into),
            expiry: None,
        }
    }
}

/// A role to assume, and the terms of the session.
#[derive(Clone, Default)]
pub struct Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub seconds: Option<i64>,
    pub external_id: Option<String>,
    pub policy: Option<String>,
    pub policy_arns: Vec<String>,
    pub tags: Vec<(String, String)>,
    pub transitive_tag_keys: Vec<String>,
}

/// The proof of a web identity.
#[derive(Clone)]
pub enum IdToken {
    Given(String),
    /// Read at each exchange, since it is rotated.
    File(PathBuf),
}
