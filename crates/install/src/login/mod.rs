//! Finding a host's API for state, and getting a token from a host.

mod oauth;

use serde_json::Value as Json;
use url::Url;

pub use self::oauth::Authorization;
use crate::error::{Result, bail};
use crate::http::{Http, get, join, json};
use crate::{CliConfig, Reporter};

pub enum LoginMethod<'a> {
    /// The host offers the login protocol.
    Authorization(Authorization<'a>),
    /// HCP Terraform and Terraform Enterprise, where the user makes a token and pastes it.
    TokenPage(TokenPage<'a>),
}

pub struct TokenPage<'a> {
    http: Http<'a>,
    api: Url,
}

/// Nothing is downloaded here.
struct Quiet;

impl Reporter for Quiet {
    fn say(&self, _: &str) {}
    fn received(&self, _: &str, _: u64, _: Option<u64>) {}
    fn finished(&self, _: &str) {}
}

impl CliConfig {
    /// The base of a host's API for workspaces, and the token for it. Without a token nothing is contacted.
    pub fn connect(&self, host: &str, token: Option<&str>) -> Result<(Url, String)> {
        let found = token.map_or_else(|| self.token_for(host), |token| Ok(Some(token.to_owned())))?;
        let Some(token) = found.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()) else {
            bail!("there is no token for it. Run \"terrane login {host}\", or set a TF_TOKEN_ variable");
        };
        let (base, services) = Http::new(self, &Quiet).discover(host)?;
        Ok((self.api_of(host, &base, &services)?, token))
    }

    pub fn login_method(&self, host: &str) -> Result<LoginMethod<'_>> {
        let http = Http::new(self, &Quiet);
        let (base, services) = http.discover(host)?;
        // HCP Terraform may offer the protocol with only a password grant.
        let grants_code = |offer: &&Json| {
            offer["grant_types"].as_array().is_none_or(|types| types.contains(&"authz_code".into()))
        };
        if let Some(offer) = services.get("login.v1").filter(|offer| offer.is_object()).filter(grants_code) {
            return Authorization::begin(http, &base, offer).map(LoginMethod::Authorization);
        }
        if !services["tfe.v2"].is_string() {
            bail!("it offers no way to log in. Put a token in a TF_TOKEN_ variable or a credentials block");
        }
        Ok(LoginMethod::TokenPage(TokenPage { api: self.api_of(host, &base, &services)?, http }))
    }

    /// A token goes only to its own host, unless the user's `host` block says otherwise.
    fn api_of(&self, host: &str, base: &Url, services: &Json) -> Result<Url> {
        let Some(address) = services["tfe.v2"].as_str() else {
            bail!("it does not offer the service tfe.v2 of HCP Terraform and Terraform Enterprise");
        };
        let api = join(base, &format!("{}/", address.trim_end_matches('/')))?;
        let is_own = Url::parse(&format!("https://{host}")).is_ok_and(|own| own.origin() == api.origin());
        if !is_own && !self.services.contains_key(host) {
            let api = terrane_http::public_form(&api);
            bail!(
                "its API is at {api}, and a token is not sent to another host. To allow that, add this to the CLI \
                 configuration: host {host:?} {{ services = {{ \"tfe.v2\" = {api:?} }} }}"
            );
        }
        Ok(api)
    }
}

impl TokenPage<'_> {
    pub fn address(&self) -> Result<Url> {
        join(&self.api, "/app/settings/tokens?source=terraform-login")
    }

    /// The name of the token's owner. Fails if the host does not accept it.
    pub fn owner(&self, token: &str) -> Result<String> {
        let account: Json =
            json(&self.http.require(&get(join(&self.api, "account/details")?).bearer(token))?)?;
        let name = account["data"]["attributes"]["username"].as_str().unwrap_or_default();
        Ok(name.chars().filter(|letter| !letter.is_control()).collect())
    }
}
