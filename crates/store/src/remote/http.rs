//! The `http` backend: one state behind a URL, and optionally a lock behind another.

use std::sync::Arc;
use std::time::Duration;

use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_http::{Client, Method, Options, Redirects, Reply, Request, Retry, Tls, basic_authorization};
use terrane_value::Type;
use terrane_value::schema::Block;

use super::settings::{Settings, block, optional};
use super::{Held, md5, names, to_base64};
use crate::{Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LockInfo, LockPurpose, Version};

pub fn schema() -> Block {
    block(&[
        optional(Type::String, "address update_method lock_address lock_method unlock_address unlock_method"),
        optional(
            Type::String,
            "username password client_ca_certificate_pem client_certificate_pem client_private_key_pem",
        ),
        optional(Type::Number, "retry_max retry_wait_min retry_wait_max"),
        optional(Type::Bool, "skip_cert_verification"),
        optional(Type::map(Type::String), "headers"),
    ])
}

struct Http {
    client: Client,
    update: Request,
    lock: Option<Request>,
    unlock: Option<Request>,
    held: Held<LockInfo>,
    environment: Environment,
}

fn variable_for(name: &str) -> String {
    format!("TF_HTTP_{}", name.to_uppercase())
}

fn text(settings: &Settings, name: &str) -> Option<String> {
    settings.text(name, &[&variable_for(name)])
}

pub fn open(settings: Settings) -> Result<Arc<dyn Backend>, String> {
    let headers = headers(&settings)?;
    let endpoint = |address: &str, method: &str, default: &str| {
        let Some(url) = text(&settings, address) else { return Ok(None) };
        let verb = text(&settings, method).unwrap_or(default.into());
        let verb = verb.parse::<Method>().map_err(|_| format!("{method:?} is not an HTTP method"))?;
        let request =
            Request::parse(verb, &url).ok_or(format!("{address:?} must be a valid http or https URL"))?;
        Ok::<_, String>(Some(request.headers(&headers)))
    };
    Ok(Arc::new(Http {
        update: endpoint("address", "update_method", "POST")?
            .ok_or("\"address\" or TF_HTTP_ADDRESS must be set")?,
        lock: endpoint("lock_address", "lock_method", "LOCK")?,
        unlock: endpoint("unlock_address", "unlock_method", "UNLOCK")?,
        client: Client::new(&settings.environment, options(&settings)?),
        held: Held::new(),
        environment: settings.environment.clone(),
    }))
}

fn headers(settings: &Settings) -> Result<Vec<(String, String)>, String> {
    let mut headers = settings.map("headers");
    let has = |wanted: &str| headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(wanted));
    if has("content-type") || has("content-md5") {
        return Err("\"headers\" cannot set Content-Type or Content-MD5".into());
    }
    if let Some(user) = text(settings, "username") {
        if has("authorization") {
            return Err("\"headers\" cannot set Authorization when there is a \"username\"".into());
        }
        let password = text(settings, "password").unwrap_or_default();
        headers.push(("authorization".into(), basic_authorization(&user, &password)));
    }
    Ok(headers)
}

fn options(settings: &Settings) -> Result<Options, String> {
    let count = |name: &str, default| {
        Ok::<_, String>(settings.count(name, &[&variable_for(name)])?.unwrap_or(default))
    };
    let retry = Retry {
        retries: count("retry_max", 2)?,
        first_wait: Duration::from_secs(count("retry_wait_min", 1)?.into()),
        longest_wait: Duration::from_secs(count("retry_wait_max", 30)?.into()),
    };
    let (certificate, key) =
        (text(settings, "client_certificate_pem"), text(settings, "client_private_key_pem"));
    if certificate.is_some() != key.is_some() {
        return Err("\"client_certificate_pem\" and \"client_private_key_pem\" must be set together".into());
    }
    let tls = Tls {
        authorities: text(settings, "client_ca_certificate_pem"),
        identity: certificate.zip(key),
        ..Tls::default()
    };
    let tls = tls.skipping_checks_if(settings.is_on("skip_cert_verification", &[])?);
    Ok(Options { tls, retry, redirects: Redirects::Always, ..Options::default() })
}

fn version_of(bytes: &[u8]) -> Version {
    Version(hex::encode(md5(bytes)))
}

fn only_default(workspace: &str) -> BackendResult<()> {
    if workspace == DEFAULT_WORKSPACE { Ok(()) } else { Err(no_workspaces()) }
}

fn no_workspaces() -> BackendError {
    BackendError::Fatal("The http backend does not support workspaces.".into())
}

/// Some servers tell states apart by the query, which may also hold a token.
fn name_of(address: &Request) -> String {
    let query = address.url().query().map(|query| format!("#{}", &version_of(query.as_bytes()).0[..8]));
    address.public_form() + &query.unwrap_or_default()
}

impl Http {
    fn download(&self, mut address: Request) -> BackendResult<Option<Blob>> {
        address.method = Method::GET;
        let bytes = self.client.send(&address)?.found()?.map(|reply| reply.body);
        Ok(bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| Blob { version: version_of(&bytes), bytes }))
    }

    fn upload(&self, request: Request, body: &[u8]) -> BackendResult<Reply> {
        let request = request.header("content-md5", to_base64(md5(body))).body("application/json", body);
        Ok(self.client.send(&request)?)
    }

    fn send_unlock(&self, info: &LockInfo) -> BackendResult<()> {
        let Some(request) = self.unlock.clone() else { return Ok(()) };
        let reply = self.upload(request, info.to_json("").as_bytes())?;
        // A retry finds the lock gone, or another run's by now.
        let is_gone = matches!(reply.status, 404 | 409 | 410 | 423)
            && LockInfo::from_json(&reply.body).is_none_or(|holder| holder.id != info.id);
        if reply.is_repeat && is_gone { Ok(()) } else { Ok(reply.success().map(drop)?) }
    }
}

impl Backend for Http {
    fn locate(&self, _workspace: &str) -> String {
        name_of(&self.update)
    }

    fn misplaced_state(&self, workspace: &str) -> Option<Diagnostic> {
        let former = self.update.resolved()?;
        self.download(former.clone())
            .ok()?
            .map(|_| names::misplaced(&self.locate(workspace), &name_of(&former)))
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        only_default(workspace)?;
        self.download(self.update.clone())
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        only_default(workspace)?;
        let lock = self.held.get(workspace);
        // The protocol has no conditional write. Without a lock, looking first at least narrows the gap.
        if lock.is_none() && self.read(workspace)?.map(|stored| stored.version).as_ref() != expected {
            return Err(BackendError::Conflict);
        }
        let request = self.update.clone().maybe_query("ID", lock.as_ref().map(|lock| lock.id.as_str()));
        match self.upload(request, bytes)? {
            reply if lock.is_some() && matches!(reply.status, 409 | 423) => {
                Err(BackendError::LockLost(reply.error().to_string()))
            }
            reply => Ok(reply.success().map(|_| version_of(bytes))?),
        }
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        only_default(workspace)?;
        let Some(request) = self.lock.clone() else { return Ok(()) };
        // Not every server checks the id of an unlock, so a lock that may have been taken cannot be undone.
        let reply = self.upload(request, info.to_json("").as_bytes()).map_err(|error| match error {
            BackendError::Transient(cause) => BackendError::Transient(format!(
                "{cause} If the lock was taken all the same, its ID is {}.",
                info.id
            )),
            other => other,
        })?;
        if matches!(reply.status, 409 | 423) {
            let holder = LockInfo::from_json(&reply.body).filter(|holder| !holder.id.is_empty());
            // A retry meets the lock that the first attempt took.
            if holder.as_ref().is_none_or(|holder| holder.id != info.id) {
                return Err(BackendError::locked_by(holder));
            }
        } else {
            reply.success()?;
        }
        self.held.insert(workspace, info.clone());
        Ok(())
    }

    /// The protocol cannot ask. A server that checks refuses the next write.
    fn check_lock(&self, _workspace: &str) -> BackendResult<()> {
        Ok(())
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.held.release(workspace, |info| self.send_unlock(&info))
    }

    fn force_unlock(&self, _workspace: &str, id: &str) -> BackendResult<()> {
        if self.unlock.is_none() {
            return Err(BackendError::Fatal("The http backend has no \"unlock_address\".".into()));
        }
        self.send_unlock(&LockInfo {
            id: id.to_owned(),
            ..LockInfo::new(LockPurpose::Edit("force-unlock"), &self.environment)
        })
    }

    fn has_workspaces(&self) -> bool {
        false
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        Ok(vec![DEFAULT_WORKSPACE.to_owned()])
    }

    fn delete_workspace(&self, _workspace: &str) -> BackendResult<()> {
        Err(no_workspaces())
    }
}
