//! One request and its reply, over a pool of connections, with a limit on every wait.

use std::io::Write;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_util::client::legacy::Client as Pool;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use terrane_environment::Environment;
use tokio::runtime::{Builder, Runtime};

use crate::connect::Connector;
use crate::error::is_tls_refusal;
use crate::request::login_in;
use crate::{Download, Error, Options, Proxies, Reply, Request, Result, basic_authorization, root_cause};

/// In bytes per second. An upload gets this much time on top.
const SLOWEST_UPLOAD: u64 = 20_000;

/// The thread that carries all connections, for libraries that only work asynchronously.
pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).thread_name("network").enable_all().build()
    });
    RUNTIME.as_ref().map_err(|cause| no_connection(&cause))
}

fn no_connection(cause: &dyn std::fmt::Display) -> Error {
    Error::Fatal(format!("No connection can be made: {cause}."))
}

pub(crate) struct Transport {
    pool: Pool<Connector, Full<Bytes>>,
    proxies: Proxies,
    silence_limit: Duration,
    largest_reply: u64,
}

impl Transport {
    pub fn new(environment: &Environment, options: &Options) -> Result<Transport> {
        let tls = options.tls.config(environment).map_err(|cause| no_connection(&cause))?;
        let proxies = options.proxies.clone().or_those_of(environment);
        let connector = Connector::new(tls, proxies.clone(), options.connect_limit);
        let pool = Pool::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
        let Options { silence_limit, largest_reply, .. } = *options;
        Ok(Transport { pool, proxies, silence_limit, largest_reply })
    }

    /// The body of a success goes to `download`, if there is one.
    pub fn exchange(&self, request: &Request, download: Option<&Download>) -> Result<Reply> {
        let upload_time = Duration::from_secs(request.body.len() as u64 / SLOWEST_UPLOAD);
        let sent = self.pool.request(self.encode(request)?);
        let (head, body) = wait(request, self.silence_limit.saturating_add(upload_time), sent)?.into_parts();
        let mut reply = Reply {
            status: head.status.as_u16(),
            body: Vec::new(),
            url: request.url().clone(),
            is_repeat: false,
            headers: head.headers,
            request: request.describe(),
        };
        match download.filter(|_| reply.is_success()) {
            Some(Download { file, largest, progress }) => {
                let mut file = fs_err::File::create(file).map_err(disk_error)?;
                self.receive(request, body, *largest, &mut file, progress)?;
            }
            None => self.receive(request, body, self.largest_reply, &mut reply.body, &|_, _| {})?,
        }
        Ok(reply)
    }

    fn encode(&self, request: &Request) -> Result<http::Request<Full<Bytes>>> {
        let url = request.url();
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let uri = (request.public_form() + &query)
            .parse()
            .ok()
            .filter(|_| matches!(url.scheme(), "http" | "https"));
        let mut encoded = http::Request::new(Full::new(request.body.clone()));
        *encoded.method_mut() = request.method.clone();
        *encoded.uri_mut() = uri.ok_or_else(|| {
            Error::Fatal(format!("{} is not a valid http or https URL.", request.public_form()))
        })?;
        let implied = self.implied_headers(request)?;
        let implied = implied.iter().filter(|(name, _)| request.header_value(name).is_none());
        for (name, value) in request.headers.iter().chain(implied) {
            let invalid =
                || Error::Fatal(format!("The header {name:?} has characters that HTTP does not allow."));
            let (name, value) =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(invalid)?;
            encoded.headers_mut().append(name, value);
        }
        Ok(encoded)
    }

    fn implied_headers(&self, request: &Request) -> Result<Vec<(String, String)>> {
        let login = |url| login_in(url).map(|(user, password)| basic_authorization(&user, &password));
        let proxy = self.proxies.choose(request.url()).map_err(|cause| no_connection(&cause))?;
        // In a tunnel, the header would reach the server.
        let proxy =
            proxy.filter(|proxy| request.url().scheme() == "http" && proxy.scheme().starts_with("http"));
        let has_body = !matches!(request.method, Method::GET | Method::HEAD | Method::DELETE);
        let headers = [
            ("user-agent", Some(concat!("terrane/", env!("CARGO_PKG_VERSION")).to_owned())),
            ("accept", Some("*/*".to_owned())),
            ("content-length", has_body.then(|| request.body.len().to_string())),
            ("authorization", login(request.url())),
            ("proxy-authorization", proxy.as_ref().and_then(login)),
        ];
        Ok(headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }

    fn receive(
        &self,
        request: &Request,
        mut body: Incoming,
        largest: u64,
        out: &mut dyn Write,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<()> {
        let (total, mut received) = (body.size_hint().exact(), 0);
        while received.max(total.unwrap_or(0)) <= largest {
            let frame = wait(request, self.silence_limit, async { body.frame().await.transpose() })?;
            let Some(frame) = frame else { return Ok(()) };
            let bytes = frame.into_data().unwrap_or_default();
            out.write_all(&bytes).map_err(disk_error)?;
            received += bytes.len() as u64;
            progress(received, total);
        }
        let name = request.describe();
        Err(Error::Fatal(format!("The answer to {name} exceeds the limit of {} MiB.", largest >> 20)))
    }
}

fn disk_error(error: std::io::Error) -> Error {
    Error::Disk(format!("{error}."))
}

fn wait<T, E: std::error::Error + 'static>(
    request: &Request,
    limit: Duration,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let failed = |cause: String| format!("{} failed: {cause}.", request.describe());
    match runtime()?.block_on(async { tokio::time::timeout(limit, work).await }) {
        Ok(Ok(done)) => Ok(done),
        Ok(Err(error)) if is_tls_refusal(&error) => Err(Error::Fatal(failed(root_cause(&error)))),
        Ok(Err(error)) => Err(Error::Transient(failed(root_cause(&error)))),
        Err(_) => Err(Error::Transient(failed(format!("it timed out after {limit:?} of silence")))),
    }
}
