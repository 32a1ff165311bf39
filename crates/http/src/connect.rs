//! Opens a connection: directly or through a proxy, and with TLS where the scheme asks for it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::TlsConnector;
use tower_service::Service;
use url::Url;

use crate::request::login_in;
use crate::{Proxies, basic_authorization, host_and_port, root_cause};

const SOCKS_PORT: u16 = 1080;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Connector {
    tcp: HttpConnector,
    tls: TlsConnector,
    proxies: Arc<Proxies>,
}

impl Connector {
    pub fn new(tls: rustls::ClientConfig, proxies: Proxies, limit: Duration) -> Connector {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(limit));
        tcp.set_keepalive(Some(Duration::from_secs(15)));
        Connector { tcp, tls: Arc::new(tls).into(), proxies: Arc::new(proxies) }
    }

    async fn open(mut self, target: Uri) -> Result<TokioIo<Stream>, Failure> {
        let stream = match self.proxies.choose(&target.to_string().parse()?)? {
            None => Stream::new(self.tcp.call(target.clone()).await?.into_inner()),
            Some(proxy) => self.through(&proxy, &target).await.map_err(|error| {
                format!("the proxy {} gave no connection: {}", host_and_port(&proxy), root_cause(&*error))
            })?,
        };
        if target.scheme_str() != Some("https") {
            return Ok(TokioIo::new(stream));
        }
        let host = target.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        Ok(TokioIo::new(Stream::new(self.tls.connect(ServerName::try_from(host)?, stream).await?)))
    }

    async fn through(&self, proxy: &Url, target: &Uri) -> Result<Stream, Failure> {
        let mut direct = Connector { proxies: Arc::default(), ..self.clone() };
        let (host, login) = (proxy.host_str().unwrap_or_default(), login_in(proxy));
        let port = proxy.port_or_known_default().unwrap_or(SOCKS_PORT);
        let address: Uri = format!("{}://{host}:{port}", proxy.scheme()).parse()?;
        if proxy.scheme().starts_with("socks") {
            let socks = SocksV5::new(address, direct);
            let mut socks =
                login.into_iter().fold(socks, |it, (user, password)| it.with_auth(user, password));
            return Ok(socks.call(target.clone()).await.map_err(|error| error.to_string())?.into_inner());
        }
        if target.scheme_str() == Some("http") {
            return Ok(Stream { ends_at_proxy: true, ..direct.call(address).await?.into_inner() });
        }
        let mut tunnel = Tunnel::new(address, direct);
        if let Some((user, password)) = login {
            tunnel = tunnel.with_auth(basic_authorization(&user, &password).try_into()?);
        }
        Ok(tunnel.call(target.clone()).await?.into_inner())
    }
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = Failure;
    type Future = Pin<Box<dyn Future<Output = Result<TokioIo<Stream>, Failure>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().open(target))
    }
}

trait Duplex: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Duplex for T {}

pub(crate) struct Stream {
    inner: Pin<Box<dyn Duplex>>,
    /// The proxy reads the requests itself, so each must name its server.
    ends_at_proxy: bool,
}

impl Stream {
    fn new(inner: impl Duplex + 'static) -> Stream {
        Stream { inner: Box::pin(inner), ends_at_proxy: false }
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.ends_at_proxy)
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.inner.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.inner.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.inner.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.inner.as_mut().poll_shutdown(cx)
    }
}
