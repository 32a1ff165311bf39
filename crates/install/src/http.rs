//! Asking registries and mirrors: their tokens, their services, and what their answers mean.

use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use terrane_http::{Client, Download, Method, Options, Redirects, Reply, Request, Retry, public_form};
use url::Url;

use crate::concurrent::Memo;
use crate::error::{Error, Result, bail};
use crate::{CliConfig, Reporter, archive};

const LARGEST_DOCUMENT: u64 = 64 << 20;

pub(crate) struct Http<'a> {
    pub config: &'a CliConfig,
    pub reporter: &'a dyn Reporter,
    for_documents: Client,
    for_packages: Client,
    tokens: Memo<Result<Option<String>>>,
    services: Memo<Result<(Url, serde_json::Value)>>,
}

impl<'a> Http<'a> {
    pub fn new(config: &'a CliConfig, reporter: &'a dyn Reporter) -> Self {
        let number =
            |name, usual| config.environment.variable(name).and_then(|it| it.parse().ok()).unwrap_or(usual);
        let patience = Duration::from_secs(number("TF_REGISTRY_CLIENT_TIMEOUT", 30).into());
        let options = Options {
            retry: Retry { first_wait: Duration::from_millis(250), ..Retry::default() },
            redirects: Redirects::UnlessLeavingHttps,
            connect_limit: patience,
            silence_limit: patience,
            largest_reply: LARGEST_DOCUMENT,
            ..Options::default()
        };
        let client = Client::new(&config.environment, options);
        Http {
            config,
            reporter,
            for_documents: client.clone().with_retries(number("TF_REGISTRY_DISCOVERY_RETRY", 3)),
            for_packages: client.with_retries(number("TF_PROVIDER_DOWNLOAD_RETRY", 3u32)),
            tokens: Memo::default(),
            services: Memo::default(),
        }
    }

    /// A request with the token of `host`, if there is one.
    pub fn authorized(&self, host: &str, url: Url) -> Result<Request> {
        let token = self.tokens.get(host, || self.config.token_for(host))?;
        Ok(token.iter().fold(get(url), |request, token| request.bearer(token)))
    }

    /// Asks a registry. `service` is an identifier such as `providers.v1`.
    pub fn ask(&self, host: &str, service: &str, path: &str) -> Result<Option<Reply>> {
        let (base, services) = self.services.get(host, || self.discover(host))?;
        let Some(address) = services[service].as_str() else {
            bail!("the host {host} does not offer the service {service}")
        };
        self.find(&self.authorized(host, join(&base, &format!("{}/{path}", address.trim_end_matches('/')))?)?)
    }

    pub fn discover(&self, host: &str) -> Result<(Url, serde_json::Value)> {
        let url = parse_url(&format!("https://{host}/.well-known/terraform.json"))?;
        if let Some(configured) = self.config.services.get(host) {
            return Ok((url, configured.clone().into_iter().collect()));
        }
        let reply = self.require(&self.authorized(host, url)?)?;
        Ok((reply.url.clone(), json(&reply)?))
    }

    /// `None` if the server has no such thing.
    pub fn find(&self, request: &Request) -> Result<Option<Reply>> {
        Some(self.for_documents.send(request)?).filter(|reply| reply.status != 404).map(success).transpose()
    }

    pub fn require(&self, request: &Request) -> Result<Reply> {
        success(self.for_documents.send(request)?)
    }

    pub fn download(&self, request: &Request, name: &str, file: &Path) -> Result<()> {
        self.download_with(name, file, |download| self.for_packages.download(request, download))
    }

    /// Reports the progress of a download that `send` makes.
    pub fn download_with(
        &self,
        name: &str,
        file: &Path,
        send: impl FnOnce(&Download) -> terrane_http::Result<Reply>,
    ) -> Result<()> {
        let progress = &|bytes, total| self.reporter.received(name, bytes, total);
        let reply = send(&Download { file, largest: archive::MOST_BYTES, progress });
        self.reporter.finished(name);
        success(reply?).map(drop)
    }
}

pub(crate) fn get(url: Url) -> Request {
    Request::new(Method::GET, url)
}

fn success(reply: Reply) -> Result<Reply> {
    let name = public_form(&reply.url);
    match reply.status {
        404 => bail!("{name} was not found"),
        status @ (401 | 403) => bail!("{name} answered {status}; check the credentials for that host"),
        _ => Ok(reply.success()?),
    }
}

pub(crate) fn json<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    serde_json::from_slice(&reply.body)
        .map_err(|error| Error::new(error).within(format!("the answer from {}", public_form(&reply.url))))
}

pub(crate) fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Error::new(error).within("invalid URL"))
}

pub(crate) fn join(base: &Url, relative: &str) -> Result<Url> {
    base.join(relative)
        .map_err(|error| Error::new(error).within(format!("an invalid URL from {}", public_form(base))))
}
