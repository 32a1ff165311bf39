//! Calling the service: its address, its token, and JSON:API's documents and pages.

use std::sync::{Arc, OnceLock};

use serde_json::Value as Json;
use terrane_environment::Environment;
use terrane_http::{Client, Method, Options, Redirects, Reply, Request};
use url::Url;

use super::settings::Account;
use crate::{BackendError, BackendResult};

const MEDIA_TYPE: &str = "application/vnd.api+json";
/// The most that the service gives.
const PAGE_SIZE: &str = "100";

/// Finds a host's API and the user's token for it, as for a registry.
pub trait Discovery: Send + Sync {
    /// The base address and the token, which is `token` if the settings have one. An error is a whole sentence.
    fn connect(&self, host: &str, token: Option<&str>) -> Result<(Url, String), String>;
}

pub struct Api {
    client: Client,
    hostname: String,
    given_token: Option<String>,
    discovery: Arc<dyn Discovery>,
    connection: OnceLock<(Url, String)>,
}

impl Api {
    pub fn new(environment: &Environment, account: &Account, discovery: Arc<dyn Discovery>) -> Api {
        let options = Options { redirects: Redirects::UnlessLeavingHttps, ..Options::default() };
        Api {
            client: Client::new(environment, options),
            hostname: account.hostname.clone(),
            given_token: account.token.clone(),
            discovery,
            connection: OnceLock::new(),
        }
    }

    fn connection(&self) -> BackendResult<&(Url, String)> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection);
        }
        let found = self.discovery.connect(&self.hostname, self.given_token.as_deref());
        found.map(|found| self.connection.get_or_init(|| found)).map_err(BackendError::Fatal)
    }

    fn request(&self, method: Method, path: &str) -> BackendResult<Request> {
        let (base, token) = self.connection()?;
        Ok(Request::new(method, base.clone()).below(path).bearer(token).header("accept", MEDIA_TYPE))
    }

    /// For what is not safe to repeat without looking.
    pub fn post_once(&self, path: &str) -> BackendResult<Reply> {
        let request = self.request(Method::POST, path)?.body(MEDIA_TYPE, "{}");
        Ok(self.client.clone().with_retries(0).send(&request)?)
    }

    /// `path` is escaped already. Gives any reply but one that refuses the token.
    pub fn call(
        &self,
        method: Method,
        path: &str,
        query: &[(String, String)],
        body: Option<&Json>,
    ) -> BackendResult<Reply> {
        let request = query
            .iter()
            .fold(self.request(method, path)?, |request, (name, value)| request.query(name, value));
        let request =
            body.into_iter().fold(request, |request, body| request.body(MEDIA_TYPE, body.to_string()));
        match self.client.send(&request)? {
            reply if reply.status == 401 => Err(BackendError::Fatal(format!(
                "{0} does not accept the token, which may have expired. Run \"terrane login {0}\".",
                self.hostname
            ))),
            reply => Ok(reply),
        }
    }

    /// The document's `data`. `None` also where the token may not see it, which the service does not tell apart.
    pub fn find(&self, path: &str) -> BackendResult<Option<Json>> {
        self.call(Method::GET, path, &[], None)?.found()?.as_ref().map(data).transpose()
    }

    pub fn post(&self, path: &str, body: &Json) -> BackendResult<Reply> {
        self.call(Method::POST, path, &[], Some(body))
    }

    /// The items of all pages.
    pub fn list(&self, path: &str, filters: &[(String, String)]) -> BackendResult<Vec<Json>> {
        let (mut items, mut number) = (Vec::new(), 1);
        loop {
            let page = [pair("page[number]", number), pair("page[size]", PAGE_SIZE)];
            let reply = self.call(Method::GET, path, &[filters, &page].concat(), None)?.success()?;
            let mut document: Json = reply.json()?;
            let found = document.get_mut("data").and_then(Json::as_array_mut);
            items.append(found.ok_or_else(|| reply.garbled())?);
            match document["meta"]["pagination"]["next-page"].as_u64() {
                Some(next) if next > number => number = next,
                _ => return Ok(items),
            }
        }
    }

    /// Downloads or uploads a state. An address on another server holds its own secret, and gets no token.
    pub fn transfer(&self, address: &str, upload: Option<&[u8]>) -> BackendResult<Vec<u8>> {
        let (base, token) = self.connection()?;
        let url =
            base.join(address).ok().filter(|url| url.scheme() == "https" || url.scheme() == base.scheme());
        let url = url.ok_or_else(|| {
            BackendError::Fatal(format!("{} gave an address for the state that is not HTTPS.", self.hostname))
        })?;
        let is_own = url.origin() == base.origin();
        let request = match upload {
            Some(bytes) => Request::new(Method::PUT, url).body("application/octet-stream", bytes),
            None => Request::new(Method::GET, url),
        };
        let request = if is_own { request.bearer(token) } else { request };
        Ok(self.client.send(&request.with_secret_path())?.success()?.body)
    }
}

pub fn pair(name: impl ToString, value: impl ToString) -> (String, String) {
    (name.to_string(), value.to_string())
}

/// The one object of a document, which has an id.
pub fn data(reply: &Reply) -> BackendResult<Json> {
    let data = reply.json::<Json>()?.get_mut("data").map(Json::take);
    Ok(data.filter(|data| data["id"].is_string()).ok_or_else(|| reply.garbled())?)
}

pub fn id(object: &Json) -> &str {
    object["id"].as_str().unwrap_or_default()
}

pub fn text<'a>(object: &'a Json, attribute: &str) -> Option<&'a str> {
    object["attributes"][attribute].as_str()
}
