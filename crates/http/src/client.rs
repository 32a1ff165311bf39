//! A whole call: its redirects, its retries, and the time at which it is signed.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::Method;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use terrane_environment::Environment;

use crate::transport::Transport;
use crate::{Error, Proxies, Reply, Request, Result, Retry, Tls, host_and_port};

const MOST_REDIRECTS: usize = 10;
/// Services allow from 5 to 15 minutes.
const HARMLESS_SKEW: SignedDuration = SignedDuration::from_mins(4);
/// The headers that are for one server alone.
const CREDENTIALS: [&str; 2] = ["authorization", "cookie"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Redirects {
    Never,
    Always,
    UnlessLeavingHttps,
}

#[derive(Clone)]
pub struct Options {
    pub tls: Tls,
    pub proxies: Proxies,
    pub retry: Retry,
    pub redirects: Redirects,
    pub connect_limit: Duration,
    /// How long a server may stay silent.
    pub silence_limit: Duration,
    /// In bytes, of a reply that is kept in memory.
    pub largest_reply: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            tls: Tls::default(),
            proxies: Proxies::default(),
            retry: Retry::default(),
            redirects: Redirects::Never,
            connect_limit: Duration::from_secs(10),
            silence_limit: Duration::from_secs(60),
            largest_reply: 4 << 30,
        }
    }
}

/// Where a reply's body goes, in place of memory.
pub struct Download<'a> {
    pub file: &'a Path,
    /// In bytes.
    pub largest: u64,
    /// Is told the bytes so far, and how many there are in all.
    pub progress: &'a dyn Fn(u64, Option<u64>),
}

/// Costs nothing before its first call. Clones share their connections.
#[derive(Clone)]
pub struct Client {
    environment: Environment,
    options: Options,
    transport: Arc<OnceLock<Result<Transport>>>,
    /// How far the server's clock is ahead of this machine's.
    skew: Arc<Mutex<SignedDuration>>,
}

impl Client {
    pub fn new(environment: &Environment, options: Options) -> Client {
        Client { environment: environment.clone(), options, transport: Arc::default(), skew: Arc::default() }
    }

    #[must_use]
    pub fn with_retries(mut self, retries: u32) -> Client {
        self.options.retry.retries = retries;
        self
    }

    /// This machine's time, or the server's once that has refused a signature because of the difference.
    pub fn now(&self) -> Timestamp {
        Timestamp::now().checked_add(*self.skew.lock()).unwrap_or_else(|_| Timestamp::now())
    }

    /// Retries passing faults. A reply is never one, whatever else its status says.
    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.persist(&|| Ok(request.clone()), None)
    }

    pub fn download(&self, request: &Request, download: &Download) -> Result<Reply> {
        self.persist(&|| Ok(request.clone()), Some(download))
    }

    /// For a request whose signature covers the time. Each attempt is signed anew, and if the server refuses
    /// while its clock disagrees with this machine's, the server's counts from then on.
    pub fn send_signed(
        &self,
        sign: impl Fn(Timestamp) -> Result<Request>,
        download: Option<&Download>,
    ) -> Result<Reply> {
        let (prepare, skew) = (|| sign(self.now()), *self.skew.lock());
        let reply = self.persist(&prepare, download)?;
        match skew_in(&reply).filter(|seen| (*seen - skew).abs() > HARMLESS_SKEW) {
            Some(seen) => {
                *self.skew.lock() = seen;
                let again = self.persist(&prepare, download)?;
                Ok(Reply { is_repeat: again.is_repeat || reply.is_repeat, ..again })
            }
            None => Ok(reply),
        }
    }

    fn persist(&self, prepare: &dyn Fn() -> Result<Request>, download: Option<&Download>) -> Result<Reply> {
        let mut failures = 0;
        loop {
            let (error, asked_for) = match self.follow(prepare()?, download) {
                Ok(reply) if reply.is_passing_fault() => {
                    (reply.error(), reply.header("retry-after").and_then(|seconds| seconds.parse().ok()))
                }
                Err(error @ Error::Transient(_)) => (error, None),
                settled => return settled.map(|reply| Reply { is_repeat: failures > 0, ..reply }),
            };
            failures += 1;
            if !self.options.retry.pause(failures, asked_for.map(Duration::from_secs)) {
                return Err(error);
            }
        }
    }

    fn follow(&self, mut request: Request, download: Option<&Download>) -> Result<Reply> {
        let transport = self.transport.get_or_init(|| Transport::new(&self.environment, &self.options));
        let (transport, first) = (transport.as_ref().map_err(Error::clone)?, request.describe());
        for _ in 0..=MOST_REDIRECTS {
            let reply = transport.exchange(&request, download)?;
            let Some(next) = self.redirected(request, &reply)? else { return Ok(reply) };
            request = next;
        }
        Err(Error::Fatal(format!("{first} exceeds the limit of {MOST_REDIRECTS} redirects.")))
    }

    fn redirected(&self, mut request: Request, reply: &Reply) -> Result<Option<Request>> {
        let is_followed = match reply.status {
            _ if self.options.redirects == Redirects::Never => false,
            // These would turn a write into a `GET`, which would succeed and store nothing.
            301..=303 => request.method == Method::GET,
            status => matches!(status, 307 | 308),
        };
        let location = reply.header("location").filter(|_| is_followed);
        let Some(url) = location.and_then(|location| reply.url.join(location).ok()) else { return Ok(None) };
        let leaves_https = reply.url.scheme() == "https" && url.scheme() != "https";
        if leaves_https && self.options.redirects == Redirects::UnlessLeavingHttps {
            return Err(Error::Fatal(format!("{} failed: a redirect leaves HTTPS.", request.describe())));
        }
        let is_upgrade = url.scheme() == "https" && host_and_port(&url) == host_and_port(&reply.url);
        if url.origin() != reply.url.origin() && !is_upgrade {
            request.headers.retain(|(name, _)| !CREDENTIALS.contains(&name.as_str()));
        }
        Ok(Some(request.sent_to(url)))
    }
}

/// How far the clock of a server that refused is ahead. The reply to a `HEAD` has no body to name the cause.
fn skew_in(reply: &Reply) -> Option<SignedDuration> {
    let date = reply.header("date").filter(|_| matches!(reply.status, 400 | 401 | 403))?;
    let theirs = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
    Some(theirs.duration_since(Timestamp::now()))
}
