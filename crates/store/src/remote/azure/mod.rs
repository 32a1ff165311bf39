//! The `azurerm` backend: a blob per workspace, locked by a lease on it.

mod account;
mod login;
mod versions;

use std::sync::{Arc, OnceLock};

use terrane_diag::Diagnostic;
use terrane_http::{Method, Reply, Request, escape, escape_path, unescape};
use terrane_value::Type;
use terrane_value::schema::Block;

use self::account::Account;
use super::settings::{Settings, block, optional, required};
use super::{
    Held, expect_holder, expect_still_held, from_base64, names, to_base64, undone_if_unanswered,
    with_default_first,
};
use crate::{Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LockInfo, Version, Versions};

const METADATA: &str = "x-ms-meta-";
/// The lock's description, in base64.
const LOCK_METADATA: &str = "x-ms-meta-terraformlockid";
const LABEL: &str = "x-ms-meta-terranerun";
const LEASE_ID: &str = "x-ms-lease-id";
const NOT_OUR_LEASE: [&str; 2] = ["LeaseIdMismatchWithLeaseOperation", "LeaseNotPresentWithLeaseOperation"];

pub fn schema() -> Block {
    block(&[
        required("storage_account_name container_name key"),
        optional(
            Type::String,
            "resource_group_name subscription_id tenant_id environment metadata_host endpoint",
        ),
        optional(
            Type::String,
            "access_key sas_token client_id client_id_file_path client_secret client_secret_file_path",
        ),
        optional(
            Type::String,
            "client_certificate client_certificate_path client_certificate_password msi_endpoint",
        ),
        optional(Type::String, "oidc_token oidc_token_file_path oidc_request_url oidc_request_token"),
        optional(Type::Bool, "snapshot use_azuread_auth use_cli use_msi use_oidc use_aks_workload_identity"),
        optional(Type::Number, "timeout_seconds"),
    ])
}

struct Azure {
    account: Account,
    key: String,
    takes_snapshots: bool,
    held: Held<Lease>,
    keeps_versions: OnceLock<bool>,
}

#[derive(Clone)]
struct Lease {
    id: String,
    /// Only a blob can be leased, so a missing one is created empty. It goes again if it can.
    is_placeholder: bool,
}

/// What a `HEAD` tells about a blob.
struct Properties(Reply);

impl Properties {
    fn is_empty(&self) -> bool {
        self.0.header("content-length") == Some("0")
    }

    /// Every write replaces all metadata, so all but the entry that is being set is sent along.
    fn keep_metadata(&self, request: Request, except: &str) -> Request {
        let kept = self.0.headers().filter(|(name, _)| name.starts_with(METADATA) && *name != except);
        kept.fold(request, |request, (name, value)| request.header(name, value))
    }

    fn holder(&self) -> Option<LockInfo> {
        let described = || LockInfo::from_json(&from_base64(self.0.header(LOCK_METADATA)?)?);
        (self.0.header("x-ms-lease-status") == Some("locked")).then(|| described().unwrap_or_default())
    }
}

pub fn open(settings: Settings) -> Result<Arc<dyn Backend>, String> {
    Ok(Arc::new(Azure {
        key: settings.required_text("key", &[])?,
        takes_snapshots: settings.is_on("snapshot", &["ARM_SNAPSHOT"])?,
        account: Account::new(&settings)?,
        held: Held::new(),
        keeps_versions: OnceLock::new(),
    }))
}

impl Azure {
    fn name_of(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE { self.key.clone() } else { format!("{}env:{workspace}", self.key) }
    }

    /// As in the reference, the name is one segment, so that nothing on the way resolves a `..` in it.
    fn request(&self, method: Method, workspace: &str) -> BackendResult<Request> {
        Ok(self.account.container_request(method)?.below(&escape(&self.name_of(workspace))))
    }

    fn properties(&self, workspace: &str) -> BackendResult<Option<Properties>> {
        Ok(self.account.send(self.request(Method::HEAD, workspace)?)?.found()?.map(Properties))
    }

    fn holder(&self, workspace: &str) -> BackendResult<Option<LockInfo>> {
        Ok(self.properties(workspace)?.and_then(|properties| properties.holder()))
    }

    fn upload(&self, workspace: &str, bytes: &[u8]) -> BackendResult<Request> {
        Ok(self
            .request(Method::PUT, workspace)?
            .header("x-ms-blob-type", "BlockBlob")
            .body("application/json", bytes))
    }

    fn lease(&self, workspace: &str, action: &str) -> BackendResult<Request> {
        Ok(self.request(Method::PUT, workspace)?.query("comp", "lease").header("x-ms-lease-action", action))
    }

    fn describe_lease(&self, workspace: &str, id: &str, description: Option<String>) -> BackendResult<Reply> {
        let request = self.request(Method::PUT, workspace)?.query("comp", "metadata").header(LEASE_ID, id);
        let request = self
            .properties(workspace)?
            .iter()
            .fold(request, |request, blob| blob.keep_metadata(request, LOCK_METADATA));
        Ok(self.account.send(request.maybe_header(LOCK_METADATA, description))?)
    }

    fn release(&self, workspace: &str, id: &str) -> BackendResult<Reply> {
        Ok(self.account.send(self.lease(workspace, "release")?.header(LEASE_ID, id))?)
    }

    /// A snapshot, a retention policy or a lack of rights can prevent it. To every engine an empty blob is no state.
    fn delete_if_empty(&self, workspace: &str, id: &str) -> BackendResult<bool> {
        let Some(blob) = self.properties(workspace)?.filter(Properties::is_empty) else { return Ok(false) };
        let request = self.request(Method::DELETE, workspace)?.header(LEASE_ID, id);
        Ok(self.account.send(request.header("if-match", blob.0.required_header("etag")?))?.is_success())
    }

    /// Does nothing if the lease is another's, or the blob is gone.
    fn end_lease(&self, workspace: &str, lease: &Lease) -> BackendResult<()> {
        if lease.is_placeholder && self.delete_if_empty(workspace, &lease.id) == Ok(true) {
            return Ok(());
        }
        // A description that stays behind does no harm, unlike a lease.
        let _ = self.describe_lease(workspace, &lease.id, None);
        let released = self.release(workspace, &lease.id).and_then(|reply| match reply.error_code() {
            Some(code) if NOT_OUR_LEASE.contains(&code.as_str()) => Ok(()),
            _ => Ok(reply.found().map(drop)?),
        });
        released.map_err(|error| {
            let remedy = format!("Once that is mended, run \"terrane force-unlock {}\".", lease.id);
            BackendError::Fatal(format!("{error}\nThe blob is still leased. {remedy}"))
        })
    }

    fn acquire(&self, workspace: &str, id: &str) -> BackendResult<Lease> {
        let acquire = self.lease(workspace, "acquire")?.header("x-ms-lease-duration", "-1");
        let acquire = acquire.header("x-ms-proposed-lease-id", id);
        let mut reply = self.account.send(acquire.clone())?;
        let is_placeholder = reply.status == 404;
        if is_placeholder {
            let created = self.account.send(self.upload(workspace, &[])?.header("if-none-match", "*"))?;
            if !matches!(created.status, 409 | 412) {
                created.success()?;
            }
            reply = self.account.send(acquire)?;
        }
        // The blob is gone again if another run has just removed its own empty one.
        if reply.status == 404 || reply.error_code().is_some_and(|code| code.starts_with("Lease")) {
            return Err(BackendError::locked_by(self.holder(workspace)?));
        }
        Ok(reply.success().map(|_| Lease { id: id.to_owned(), is_placeholder })?)
    }
}

impl Backend for Azure {
    fn locate(&self, workspace: &str) -> String {
        format!("azure://{}/{}/{}", self.account.name, self.account.container, self.name_of(workspace))
    }

    fn misplaced_state(&self, workspace: &str) -> Option<Diagnostic> {
        let spelled =
            self.account.container_request(Method::HEAD).ok()?.below(&escape_path(&self.name_of(workspace)));
        let former = spelled.resolved()?;
        let name = format!("azure://{}{}", self.account.name, unescape(former.path()));
        let blob = Properties(self.account.send(former).ok()?.success().ok()?);
        (!blob.is_empty()).then(|| names::misplaced(&self.locate(workspace), &name))
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        let reply = self.account.send(self.request(Method::GET, workspace)?)?.found()?;
        let stored =
            |reply: Reply| Ok(Blob { version: Version(reply.required_header("etag")?), bytes: reply.body });
        reply.filter(|reply| !reply.body.is_empty()).map(stored).transpose()
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        self.write_labelled(workspace, bytes, expected, None)
    }

    fn versions(&self) -> Option<&dyn Versions> {
        Some(self)
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        let undo = || self.release(workspace, &info.id).map(drop);
        self.held.insert(workspace, undone_if_unanswered(self.acquire(workspace, &info.id), undo)?);
        let description =
            to_base64(info.to_json(&format!("{}/{}", self.account.container, self.name_of(workspace))));
        let described =
            self.describe_lease(workspace, &info.id, Some(description)).and_then(|it| Ok(it.success()?));
        // Nobody could force a lease whose id is not written down.
        described.map(drop).inspect_err(|_| drop(self.unlock(workspace)))
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        self.held.get(workspace).map_or(Ok(()), |lease| expect_still_held(self.holder(workspace)?, &lease.id))
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.held.release(workspace, |lease| self.end_lease(workspace, &lease))
    }

    fn force_unlock(&self, workspace: &str, id: &str) -> BackendResult<()> {
        match self.holder(workspace)? {
            // Its run failed between the description and the lease. The service checks the id.
            Some(holder) if holder.id.is_empty() => Ok(self.release(workspace, id)?.success().map(drop)?),
            holder => {
                expect_holder(holder, id)?;
                self.end_lease(workspace, &Lease { id: id.to_owned(), is_placeholder: false })
            }
        }
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let prefix = format!("{}env:", self.key);
        let (mut names, mut marker) = (Vec::new(), None::<String>);
        loop {
            let request = self
                .account
                .container_request(Method::GET)?
                .query("restype", "container")
                .query("comp", "list");
            let page = self
                .account
                .send(request.query("prefix", &prefix).maybe_query("marker", marker.as_deref()))?
                .success()?;
            names.extend(
                page.xml_texts("Name")
                    .iter()
                    .filter_map(|name| name.strip_prefix(&prefix))
                    .map(str::to_owned),
            );
            marker = page.xml_text("NextMarker");
            if marker.is_none() {
                return Ok(with_default_first(names));
            }
        }
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        let request = self.request(Method::DELETE, workspace)?.header("x-ms-delete-snapshots", "include");
        let request = request.maybe_header(LEASE_ID, self.held.get(workspace).map(|lease| lease.id));
        Ok(self.account.send(request)?.found().map(drop)?)
    }
}
