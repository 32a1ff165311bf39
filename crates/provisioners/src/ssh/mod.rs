//! A connection to a host over SSH, possibly through a proxy and a bastion.

mod login;
mod scp;
mod settings;

use std::time::Duration;

use base64::Engine;
use russh::client::Handle;
use russh::{ChannelMsg, Disconnect};
use terrane_engine::{Interrupt, ProvisionerRun};
use terrane_environment::Environment;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::Instant;

use self::login::{Client, log_in};
use self::settings::{Login, Proxy, Settings};
pub use self::settings::{schema, text};

const RETRY_PAUSE: Duration = Duration::from_secs(1);
const ATTEMPT_LIMIT: Duration = Duration::from_secs(30);
/// A longer line is passed on in pieces.
const LINE_BYTES: usize = 64 << 10;

pub struct Connection {
    pub settings: Settings,
    session: Handle<Client>,
    /// Carries the session, so it must live as long.
    _bastion: Option<Handle<Client>>,
}

enum Failure {
    /// A new machine refuses connections and keys for a while.
    Passing(String),
    Final(String),
}

/// Connects as the run's `connection` says, and does `work`.
pub fn connected(
    run: &ProvisionerRun<'_>,
    environment: &Environment,
    work: impl AsyncFnOnce(&Connection) -> Result<(), String>,
) -> Result<(), String> {
    let settings = Settings::read(run.connection, environment)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| format!("Cannot start the SSH client: {error}."))?.block_on(async {
        let connection = Connection::open(settings, run.interrupt).await?;
        let result = work(&connection).await;
        // The work is over, and a script may well have stopped the server.
        let _ = connection.session.disconnect(Disconnect::ByApplication, "", "").await;
        result
    })
}

impl Connection {
    async fn open(settings: Settings, interrupt: &Interrupt) -> Result<Connection, String> {
        let started = Instant::now();
        loop {
            let limit = settings.timeout.saturating_sub(started.elapsed()).clamp(RETRY_PAUSE, ATTEMPT_LIMIT);
            let cause = match tokio::time::timeout(limit, attempt(&settings)).await {
                Ok(Ok((session, _bastion))) => return Ok(Connection { settings, session, _bastion }),
                Ok(Err(Failure::Final(message))) => return Err(message),
                Ok(Err(Failure::Passing(cause))) => cause,
                Err(_) => "there was no answer".into(),
            };
            if interrupt.is_requested() {
                return Err(format!("Interrupted while connecting. At the last attempt, {cause}."));
            }
            if started.elapsed() >= settings.timeout {
                return Err(format!("No SSH connection within the timeout. At the last attempt, {cause}."));
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// Runs a command to its end. An error says how it ended.
    pub async fn run(&self, command: &str, output: &dyn Fn(&str)) -> Result<(), String> {
        let lost = |error: russh::Error| format!("the connection failed: {error}");
        let mut channel = self.session.channel_open_session().await.map_err(lost)?;
        if self.settings.agent.is_some() {
            channel.agent_forward(false).await.map_err(lost)?;
        }
        // Scripts written for the reference count on a terminal, for `sudo` above all.
        if !self.settings.is_windows {
            channel
                .request_pty(false, "xterm", 40, 80, 0, 0, &[(russh::Pty::ECHO, 0)])
                .await
                .map_err(lost)?;
        }
        channel.exec(true, command).await.map_err(lost)?;
        let mut ending = Err("the connection closed before it ended".to_owned());
        let mut pending = Vec::new();
        while let Some(message) = channel.wait().await {
            match message {
                ChannelMsg::Data { data } | ChannelMsg::ExtendedData { data, .. } => {
                    pass_lines(&mut pending, &data, output);
                }
                ChannelMsg::ExitStatus { exit_status: 0 } => ending = Ok(()),
                ChannelMsg::ExitStatus { exit_status } => {
                    ending = Err(format!("it exited with status {exit_status}"))
                }
                ChannelMsg::ExitSignal { signal_name, .. } => {
                    ending = Err(format!("it got the signal {signal_name:?}"))
                }
                ChannelMsg::Failure => return Err("the server refused to run it".into()),
                _ => {}
            }
        }
        if !pending.is_empty() {
            pass_lines(&mut pending, b"\n", output);
        }
        ending
    }
}

fn pass_lines(pending: &mut Vec<u8>, data: &[u8], output: &dyn Fn(&str)) {
    for piece in data.split_inclusive(|byte| *byte == b'\n') {
        pending.extend(piece);
        if piece.ends_with(b"\n") || pending.len() >= LINE_BYTES {
            output(String::from_utf8_lossy(pending).trim_end_matches(['\r', '\n']));
            pending.clear();
        }
    }
}

async fn attempt(settings: &Settings) -> Result<(Handle<Client>, Option<Handle<Client>>), Failure> {
    let (target, first) = (&settings.target, settings.bastion.as_ref().unwrap_or(&settings.target));
    let stream = match &settings.proxy {
        Some(proxy) => tunnel(proxy, first).await,
        None => TcpStream::connect((first.host.as_str(), first.port)).await,
    };
    let stream = stream.map_err(|error| failure(first, error.into()))?;
    let session = log_in(stream, first, settings).await.map_err(|error| failure(first, error))?;
    if settings.bastion.is_none() {
        return Ok((session, None));
    }
    let channel = session.channel_open_direct_tcpip(&target.host, target.port.into(), "127.0.0.1", 0).await;
    let stream = channel.map_err(|error| failure(target, error))?.into_stream();
    Ok((log_in(stream, target, settings).await.map_err(|error| failure(target, error))?, Some(session)))
}

fn failure(login: &Login, error: russh::Error) -> Failure {
    let role = login.role;
    match error {
        russh::Error::UnknownKey => {
            Failure::Final(format!("The key of {role} does not match the configured host key."))
        }
        russh::Error::NotAuthenticated => {
            Failure::Passing(format!("{role} accepted none of the credentials"))
        }
        error => Failure::Passing(format!("{role} could not be reached: {error}")),
    }
}

/// Asks an HTTP proxy for a connection to `login`.
async fn tunnel(proxy: &Proxy, login: &Login) -> std::io::Result<TcpStream> {
    if login.host.contains(|character: char| character.is_control() || character.is_whitespace()) {
        return Err(std::io::Error::other("its name is not a host name"));
    }
    let host = if login.host.contains(':') { format!("[{}]", login.host) } else { login.host.clone() };
    let mut request = format!("CONNECT {host}:{0} HTTP/1.1\r\nHost: {host}:{0}\r\n", login.port);
    if let Some(credentials) = &proxy.credentials {
        request += &format!(
            "Proxy-Authorization: Basic {}\r\n",
            base64::prelude::BASE64_STANDARD.encode(credentials)
        );
    }
    let mut stream = TcpStream::connect((proxy.host.as_str(), proxy.port)).await?;
    stream.write_all((request + "\r\n").as_bytes()).await?;
    // Byte by byte, because what follows the header belongs to the SSH client.
    let mut header = Vec::new();
    while !header.ends_with(b"\r\n\r\n") && header.len() < LINE_BYTES {
        header.push(stream.read_u8().await?);
    }
    match String::from_utf8_lossy(&header).split(' ').nth(1) {
        Some("200") => Ok(stream),
        status => Err(std::io::Error::other(format!("the proxy answered {:?}", status.unwrap_or_default()))),
    }
}
