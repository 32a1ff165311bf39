//! A storage account's container: where it is, and how requests to it are authorised.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_lc_rs::hmac;
use jiff::Timestamp;
use serde_json::Value as Json;
use terrane_http::{Client, Error, Expiring, Method, Options, Reply, Request, Result, escape};

use super::login::Login;
use crate::remote::settings::Settings;
use crate::remote::{from_base64, to_base64};

const SERVICE_VERSION: &str = "2021-12-02";
const STORAGE_RESOURCE: &str = "https://storage.azure.com";

/// The addresses of one of Azure's clouds.
#[derive(Clone)]
pub struct Cloud {
    pub login: String,
    manager: String,
    /// What tokens for the manager are issued for.
    audience: String,
    storage_suffix: String,
}

impl Cloud {
    fn named(name: &str) -> Option<Cloud> {
        let (login, manager, suffix) = match name.to_lowercase().as_str() {
            "public" => ("login.microsoftonline.com", "management.azure.com", "core.windows.net"),
            "china" => ("login.chinacloudapi.cn", "management.chinacloudapi.cn", "core.chinacloudapi.cn"),
            "usgovernment" => {
                ("login.microsoftonline.us", "management.usgovcloudapi.net", "core.usgovcloudapi.net")
            }
            _ => return None,
        };
        let manager = format!("https://{manager}");
        Some(Cloud {
            login: format!("https://{login}"),
            audience: manager.clone(),
            manager,
            storage_suffix: suffix.into(),
        })
    }

    fn described_by(http: &Client, host: &str) -> Result<Cloud> {
        let request = request(Method::GET, &format!("https://{host}/metadata/endpoints"))?
            .query("api-version", "2022-09-01");
        let reply = http.send(&request)?.success()?;
        let answer: Json = reply.json()?;
        let text = |pointer| {
            answer.pointer(pointer).and_then(Json::as_str).map(|text| text.trim_end_matches('/').to_owned())
        };
        let required = |pointer| text(pointer).ok_or_else(|| reply.garbled());
        Ok(Cloud {
            login: required("/authentication/loginEndpoint")?,
            manager: text("/resourceManager").unwrap_or(format!("https://{host}")),
            audience: required("/authentication/audiences/0")?,
            storage_suffix: required("/suffixes/storage")?,
        })
    }
}

pub fn request(method: Method, url: &str) -> Result<Request> {
    Request::parse(method, url)
        .ok_or_else(|| Error::Fatal("A setting of the azurerm backend does not give a valid URL.".into()))
}

enum Access {
    Key(Vec<u8>),
    Signature(String),
    /// An Entra ID token goes to the storage service itself.
    Token(Login, Expiring<String>),
    /// An Entra ID token buys the account's key from the resource manager. The key does not expire, and the
    /// proof that bought it may, so it is fetched again only if the service refuses it.
    FetchedKey {
        login: Login,
        subscription: Option<String>,
        group: String,
        key: Expiring<Vec<u8>>,
    },
}

pub struct Account {
    pub name: String,
    pub container: String,
    http: Client,
    access: Access,
    named_cloud: Option<Cloud>,
    metadata_host: String,
    described_cloud: Expiring<Cloud>,
}

impl Account {
    pub fn new(settings: &Settings) -> Result<Account, String> {
        let name = settings.required_text("storage_account_name", &[])?;
        if !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err("\"storage_account_name\" may hold only letters and digits".into());
        }
        settings.refuse("endpoint", &[])?;
        let metadata_host = settings.text("metadata_host", &["ARM_METADATA_HOST", "ARM_METADATA_HOSTNAME"]);
        let environment = settings.text("environment", &["ARM_ENVIRONMENT"]).unwrap_or("public".into());
        let named =
            || Cloud::named(&environment).ok_or("\"environment\" must be public, china or usgovernment");
        let silence_limit = settings.count("timeout_seconds", &["ARM_TIMEOUT_SECONDS"])?;
        let silence_limit = silence_limit
            .map(|seconds| Duration::from_secs(if seconds == 0 { u32::MAX } else { seconds }.into()));
        let usual = Options::default();
        let options = Options { silence_limit: silence_limit.unwrap_or(usual.silence_limit), ..usual };
        Ok(Account {
            name,
            container: settings.required_text("container_name", &[])?,
            http: Client::new(&settings.environment, options),
            access: access(settings)?,
            named_cloud: metadata_host.is_none().then(named).transpose()?,
            metadata_host: metadata_host.unwrap_or_default(),
            described_cloud: Expiring::default(),
        })
    }

    fn cloud(&self) -> Result<Cloud> {
        let describe = || Ok((Cloud::described_by(&self.http, &self.metadata_host)?, Duration::MAX));
        self.named_cloud.clone().map_or_else(|| self.described_cloud.get(describe), Ok)
    }

    pub fn container_request(&self, method: Method) -> Result<Request> {
        let host = format!("https://{}.blob.{}", self.name, self.cloud()?.storage_suffix);
        Ok(request(method, &host)?.below(&escape(&self.container)))
    }

    pub fn send(&self, request: Request) -> Result<Reply> {
        let attempt = || self.http.send_signed(|now| self.authorised(request.clone(), now), None);
        let mut reply = attempt()?;
        if (reply.status == 401 || reply.has_error_code("AuthenticationFailed")) && self.forget_credential() {
            reply = attempt()?;
        }
        if reply.has_error_code("ContainerNotFound") {
            return Err(Error::Fatal(format!(
                "The account {} has no container {:?}.",
                self.name, self.container
            )));
        }
        Ok(reply)
    }

    /// Whether another can be fetched.
    fn forget_credential(&self) -> bool {
        match &self.access {
            Access::Token(_, token) => token.forget(),
            Access::FetchedKey { key, .. } => key.forget(),
            Access::Key(_) | Access::Signature(_) => return false,
        }
        true
    }

    fn authorised(&self, request: Request, now: Timestamp) -> Result<Request> {
        let date = now.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let request = request.header("x-ms-date", date).header("x-ms-version", SERVICE_VERSION);
        let key = match &self.access {
            Access::Key(key) => key.clone(),
            Access::FetchedKey { login, subscription, group, key } => key
                .get(|| self.fetch_key(login, subscription.clone(), group).map(|key| (key, Duration::MAX)))?,
            Access::Token(login, token) => {
                let token = token.get(|| login.token(&self.http, &self.cloud()?, STORAGE_RESOURCE))?;
                return Ok(request.bearer(&token));
            }
            Access::Signature(signature) => return Ok(request.raw_query(signature)),
        };
        let signature = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, &key),
            string_to_sign(&self.name, &request).as_bytes(),
        );
        Ok(request.header("authorization", format!("SharedKey {}:{}", self.name, to_base64(signature))))
    }

    fn fetch_key(&self, login: &Login, subscription: Option<String>, group: &str) -> Result<Vec<u8>> {
        let cloud = self.cloud()?;
        let (token, _) = login.token(&self.http, &cloud, &cloud.audience)?;
        let subscription = subscription.map_or_else(|| login.default_subscription(), Ok)?;
        let group = format!(
            "{}/subscriptions/{}/resourceGroups/{}",
            cloud.manager,
            escape(&subscription),
            escape(group)
        );
        let url = format!("{group}/providers/Microsoft.Storage/storageAccounts/{}/listKeys", self.name);
        let reply = self
            .http
            .send(&request(Method::POST, &url)?.query("api-version", "2023-01-01").bearer(&token))?
            .success()?;
        reply.json::<Json>()?["keys"][0]["value"]
            .as_str()
            .and_then(from_base64)
            .ok_or_else(|| reply.garbled())
    }
}

fn access(settings: &Settings) -> Result<Access, String> {
    if let Some(key) = settings.text("access_key", &["ARM_ACCESS_KEY"]) {
        return Ok(Access::Key(from_base64(&key).ok_or("\"access_key\" is not base64")?));
    }
    if let Some(signature) = settings.text("sas_token", &["ARM_SAS_TOKEN"]) {
        return Ok(Access::Signature(signature.trim_start_matches('?').to_owned()));
    }
    let login = Login::new(settings)?;
    if settings.is_on("use_azuread_auth", &["ARM_USE_AZUREAD"])? {
        return Ok(Access::Token(login, Expiring::default()));
    }
    let group = settings.text("resource_group_name", &[]);
    let group = group.ok_or(
        "one of \"access_key\", \"sas_token\", \"use_azuread_auth\" and \"resource_group_name\" must be set",
    )?;
    let subscription = settings.text("subscription_id", &["ARM_SUBSCRIPTION_ID"]);
    Ok(Access::FetchedKey { login, subscription, group, key: Expiring::default() })
}

/// The canonical form of a request for Shared Key authorisation.
fn string_to_sign(account: &str, request: &Request) -> String {
    let headers: BTreeMap<&str, &str> =
        request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let header = |name| headers.get(name).copied().unwrap_or_default();
    let length = if request.body.is_empty() { String::new() } else { request.body.len().to_string() };
    let mut lines: Vec<String> = [
        request.method.as_str(),
        "",
        "",
        &length,
        "",
        header("content-type"),
        "",
        "",
        header("if-match"),
        header("if-none-match"),
        "",
        "",
    ]
    .map(str::to_owned)
    .into();
    let mut own: Vec<_> = headers.iter().filter(|(name, _)| name.starts_with("x-ms-")).collect();
    // The service sorts an underscore before the digits.
    own.sort_by_key(|(name, _)| name.replace('_', "."));
    lines.extend(own.into_iter().map(|(name, value)| format!("{name}:{value}")));
    lines.push(format!("/{account}{}", request.path()));
    lines.extend(
        request
            .url()
            .query_pairs()
            .collect::<BTreeMap<_, _>>()
            .iter()
            .map(|(name, value)| format!("{name}:{value}")),
    );
    lines.join("\n")
}
