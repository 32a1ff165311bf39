//! Checking a server's identity, and proving ours.

use std::path::PathBuf;
use std::sync::Arc;

use russh::client::{
    ChannelOpenHandle, Config, Handle, Handler, KeyboardInteractiveAuthResponse, Msg, Session,
};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::{HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Channel, Error};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;

use super::settings::{Agent, Login, Settings};

/// A server that keeps asking questions is not asking for a password.
const MAX_PROMPT_ROUNDS: usize = 5;

pub struct Client {
    host: String,
    host_key: Option<PublicKey>,
    forwarded_agent: Option<PathBuf>,
}

impl Handler for Client {
    type Error = Error;

    async fn check_server_key(&mut self, offered: &PublicKeyOrCertificate) -> Result<bool, Error> {
        let Some(trusted) = &self.host_key else { return Ok(true) };
        Ok(match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => key.key_data() == trusted.key_data(),
            PublicKeyOrCertificate::Certificate(certificate) => {
                let names = certificate.valid_principals();
                let is_signed = certificate.cert_type() == CertType::Host
                    && (names.is_empty() || names.contains(&self.host))
                    && certificate.validate([&trusted.fingerprint(HashAlg::Sha256)]).is_ok();
                is_signed || certificate.public_key() == trusted.key_data()
            }
        })
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Error> {
        if let Some(socket) = self.forwarded_agent.clone() {
            reply.accept().await;
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(
                    &mut UnixStream::connect(socket).await?,
                    &mut channel.into_stream(),
                )
                .await
            });
        }
        Ok(())
    }
}

pub async fn log_in(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    login: &Login,
    settings: &Settings,
) -> Result<Handle<Client>, Error> {
    let is_target = std::ptr::eq(login, &settings.target);
    let forwarded_agent = settings.agent.as_ref().filter(|_| is_target).map(|agent| agent.socket.clone());
    let client = Client { host: login.host.clone(), host_key: login.host_key.clone(), forwarded_agent };
    let mut session = russh::client::connect_stream(Arc::new(config(login)), stream, client).await?;
    let accepted = by_key(&mut session, login).await?
        || by_password(&mut session, login).await?
        || by_agent(&mut session, login, settings.agent.as_ref()).await?
        || session.authenticate_none(&login.user).await?.success();
    if accepted { Ok(session) } else { Err(Error::NotAuthenticated) }
}

fn config(login: &Login) -> Config {
    let keepalive_interval = Some(std::time::Duration::from_secs(2));
    let mut config = Config { keepalive_interval, keepalive_max: 60, nodelay: true, ..Config::default() };
    if let Some(trusted) = &login.host_key {
        // A server has several keys, and must be asked for the kind that we can check.
        let kind = trusted.algorithm();
        let algorithms = config.preferred.key.to_mut();
        algorithms.sort_by_key(|it| *it != kind && !(it.clone().is_rsa() && kind.clone().is_rsa()));
        config.preferred.host_key_certificates = config.preferred.key.clone();
    }
    config
}

async fn rsa_hash(session: &Handle<Client>, key: &PublicKey) -> Result<Option<HashAlg>, Error> {
    if !key.algorithm().is_rsa() {
        return Ok(None);
    }
    Ok(session.best_supported_rsa_hash().await?.unwrap_or(Some(HashAlg::Sha256)))
}

async fn by_key(session: &mut Handle<Client>, login: &Login) -> Result<bool, Error> {
    let Some(key) = &login.private_key else { return Ok(false) };
    let key = PrivateKeyWithHashAlg::new(Arc::new(key.clone()), rsa_hash(session, key.public_key()).await?);
    let result = match login.certificate.clone() {
        Some(certificate) => session.authenticate_openssh_cert(&login.user, key, certificate).await?,
        None => session.authenticate_publickey(&login.user, key).await?,
    };
    Ok(result.success())
}

/// Servers that use PAM often ask for the password as a prompt instead.
async fn by_password(session: &mut Handle<Client>, login: &Login) -> Result<bool, Error> {
    let Some(password) = &login.password else { return Ok(false) };
    if session.authenticate_password(&login.user, password).await?.success() {
        return Ok(true);
    }
    let mut response = session.authenticate_keyboard_interactive_start(&login.user, None).await?;
    for _ in 0..MAX_PROMPT_ROUNDS {
        let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = &response else { break };
        response =
            session.authenticate_keyboard_interactive_respond(vec![password.clone(); prompts.len()]).await?;
    }
    Ok(matches!(response, KeyboardInteractiveAuthResponse::Success))
}

async fn by_agent(
    session: &mut Handle<Client>,
    login: &Login,
    settings: Option<&Agent>,
) -> Result<bool, Error> {
    let Some(settings) = settings else { return Ok(false) };
    let mut agent = AgentClient::connect_uds(&settings.socket).await?;
    let mut identities = agent.request_identities().await?;
    if let Some((preferred, file)) = &settings.identity {
        let files = [file.clone(), file.with_added_extension("pub")];
        let key = files.iter().find_map(|path| russh::keys::load_public_key(path).ok());
        identities.sort_by_key(|identity| {
            let is_key = key.as_ref().is_some_and(|key| key.key_data() == identity.public_key().key_data());
            !is_key && !identity.comment().ends_with(preferred)
        });
    }
    for identity in identities {
        let hash = rsa_hash(session, &identity.public_key()).await?;
        let result = match identity {
            AgentIdentity::PublicKey { key, .. } => {
                session.authenticate_publickey_with(&login.user, key, hash, &mut agent).await
            }
            AgentIdentity::Certificate { certificate, .. } => {
                session.authenticate_certificate_with(&login.user, certificate, hash, &mut agent).await
            }
        };
        if result.is_ok_and(|result| result.success()) {
            return Ok(true);
        }
    }
    Ok(false)
}
