//! Signed calls as one identity.

use std::path::{Path, PathBuf};
use std::time::Duration;

use terrane_environment::Environment;
use terrane_http::{Client, Download, Error, Expiring, Method, Reply, Request, Result};

use crate::profile::{Profile, Profiles};
use crate::signature::signed;
use crate::{Config, Credentials, credentials};

const EXPIRED: [&str; 3] = ["ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"];

pub struct Aws {
    pub(crate) config: Config,
    pub(crate) environment: Environment,
    pub(crate) client: Client,
    /// As they were at the start. Credentials are looked up in the files as they are by then.
    pub(crate) profiles: Profiles,
    credentials: Expiring<Credentials>,
}

impl Aws {
    /// Contacts nothing. An error is a sentence fragment.
    pub fn new(environment: &Environment, mut config: Config) -> Result<Aws, String> {
        let is_region = |text: &String| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !config.sts_region.iter().chain([&config.region]).all(is_region) {
            return Err("a \"region\" may hold only letters, digits and dashes".into());
        }
        let profiles = Profiles::read(environment, &config);
        let in_profile = profiles.chosen().and_then(|profile| profile.get("ca_bundle"));
        let bundle = environment.variable("AWS_CA_BUNDLE").or(in_profile).map(PathBuf::from);
        if let Some(path) = config.ca_bundle.clone().or(bundle) {
            config.http.tls.authorities = Some(read_file(environment, &path)?);
        }
        let client = Client::new(environment, config.http.clone());
        Ok(Aws {
            config,
            environment: environment.clone(),
            client,
            profiles,
            credentials: Expiring::default(),
        })
    }

    pub fn region(&self) -> &str {
        &self.config.region
    }

    /// A setting that is a variable such as `AWS_CA_BUNDLE`, or else the profile's `ca_bundle`.
    pub(crate) fn shared_setting(&self, name: &str) -> Option<&str> {
        let in_profile = || self.profiles.chosen().and_then(|profile: &Profile| profile.get(name));
        self.environment.variable(&format!("AWS_{}", name.to_uppercase())).or_else(in_profile)
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.shared_setting(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn send(
        &self,
        service: &str,
        request: &Request,
        download: Option<&Download>,
    ) -> Result<Reply> {
        let attempt = || {
            let sign = |now| Ok(signed(request.clone(), service, self.region(), &self.credentials()?, now));
            self.client.send_signed(sign, download)
        };
        let reply = attempt()?;
        if !reply.error_code().is_some_and(|code| EXPIRED.contains(&code.as_str())) {
            return Ok(reply);
        }
        // A login tool may have put newer keys in the shared file.
        self.credentials.forget();
        attempt()
    }

    /// Calls an action of a service that speaks JSON in the given version.
    pub fn call(
        &self,
        service: &str,
        version: &str,
        action: &str,
        input: &serde_json::Value,
    ) -> Result<Reply> {
        let request = Request::new(Method::POST, self.endpoint(service, self.region())?)
            .header("x-amz-target", action)
            .body(&format!("application/x-amz-json-{version}"), input.to_string());
        self.send(service, &request, None)
    }

    fn credentials(&self) -> Result<Credentials> {
        self.credentials.get(|| {
            let found = credentials::find(self)?;
            let left =
                |end: jiff::Timestamp| end.duration_since(self.client.now()).try_into().unwrap_or_default();
            let life = found.expiry.map_or(Duration::MAX, left);
            Ok::<_, Error>((found, life))
        })
    }
}

/// Where a path leads that may start with `~/`.
pub(crate) fn locate(environment: &Environment, path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(environment.home()) {
        Some((rest, home)) => home.join(rest),
        None => environment.resolve(path),
    }
}

/// An error is a sentence fragment.
pub(crate) fn read_file(environment: &Environment, path: &Path) -> Result<String, String> {
    let bytes = std::fs::read(locate(environment, path));
    let bytes = bytes.map_err(|error| format!("{} cannot be read: {error}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_owned())
}
