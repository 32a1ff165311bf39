//! The `gcs` backend: an object per workspace, locked by a second object.

mod credentials;
mod versions;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use terrane_diag::Diagnostic;
use terrane_http::{Client, Method, Options, Reply, Request, escape};
use terrane_value::Type;
use terrane_value::schema::Block;
use url::Url;

use self::credentials::Login;
use super::settings::{Settings, block, optional, read_file, required};
use super::{
    Held, expect_holder, expect_still_held, from_base64, names, sha256, to_base64, undone_if_unanswered,
    with_default_first,
};
use crate::{Backend, BackendError, BackendResult, Blob, LockInfo, Version, Versions};

const STATE_SUFFIX: &str = ".tfstate";
/// The generation of an object that does not exist.
const ABSENT: &str = "0";

pub fn schema() -> Block {
    block(&[
        required("bucket"),
        optional(Type::String, "prefix credentials access_token impersonate_service_account"),
        optional(Type::String, "encryption_key kms_encryption_key storage_custom_endpoint universe_domain"),
        optional(Type::list(Type::String), "impersonate_service_account_delegates"),
    ])
}

struct Gcs {
    http: Client,
    /// An emulator needs none.
    login: Option<Login>,
    origin: Url,
    bucket: String,
    /// Cleaned. Empty, or with a final slash.
    prefix: String,
    /// The same as it was spelled.
    spelled_prefix: String,
    key_headers: Vec<(&'static str, String)>,
    kms_key: Option<String>,
    /// A lock's id is its object's generation.
    held: Held<String>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Backend>, String> {
    let emulator = settings
        .variable(&["STORAGE_EMULATOR_HOST"])
        .map(|host| if host.contains("://") { host } else { format!("http://{host}") });
    let universe =
        settings.text("universe_domain", &["GOOGLE_BACKEND_UNIVERSE_DOMAIN", "GOOGLE_CLOUD_UNIVERSE_DOMAIN"]);
    let universe = universe.unwrap_or(credentials::USUAL_UNIVERSE.into());
    let variables = ["GOOGLE_BACKEND_STORAGE_CUSTOM_ENDPOINT", "GOOGLE_STORAGE_CUSTOM_ENDPOINT"];
    let endpoint = settings.text("storage_custom_endpoint", &variables).or(emulator.clone());
    let request = Request::parse(Method::GET, &endpoint.unwrap_or(format!("https://storage.{universe}")));
    let mut origin =
        request.ok_or("\"storage_custom_endpoint\" must be a valid http or https URL")?.url().clone();
    origin.set_path("");
    let prefix = settings.text("prefix", &[]).unwrap_or_default();
    let as_folder = |path: &str| if path.is_empty() { String::new() } else { format!("{path}/") };
    let (key_headers, kms_key) =
        (key_headers(&settings)?, settings.text("kms_encryption_key", &["GOOGLE_KMS_ENCRYPTION_KEY"]));
    if kms_key.is_some() && !key_headers.is_empty() {
        return Err("\"encryption_key\" and \"kms_encryption_key\" cannot both be set".into());
    }
    Ok(Arc::new(Gcs {
        http: Client::new(&settings.environment, Options::default()),
        login: emulator.is_none().then(|| Login::new(&settings, universe)),
        origin,
        bucket: settings.required_text("bucket", &[])?,
        prefix: as_folder(&names::joined(&[&prefix])),
        spelled_prefix: as_folder(prefix.trim_matches('/')),
        key_headers,
        kms_key,
        held: Held::new(),
    }))
}

fn key_headers(settings: &Settings) -> Result<Vec<(&'static str, String)>, String> {
    let Some(text) = settings.text("encryption_key", &["GOOGLE_ENCRYPTION_KEY"]) else {
        return Ok(Vec::new());
    };
    let key =
        from_base64(&read_file(&settings.environment, &text).unwrap_or(text)).filter(|key| key.len() == 32);
    let key = key.ok_or("\"encryption_key\" must be 32 bytes in base64, or a file that holds them")?;
    Ok(vec![
        ("x-goog-encryption-algorithm", "AES256".into()),
        ("x-goog-encryption-key", to_base64(&key)),
        ("x-goog-encryption-key-sha256", to_base64(sha256(&key))),
    ])
}

impl Gcs {
    fn state_name(&self, workspace: &str) -> String {
        format!("{}{workspace}{STATE_SUFFIX}", self.prefix)
    }

    fn lock_name(&self, workspace: &str) -> String {
        format!("{}{workspace}.tflock", self.prefix)
    }

    fn objects(&self, method: Method, service: &str) -> Request {
        Request::new(method, self.origin.clone()).below(&format!("{service}/v1/b/{}/o", escape(&self.bucket)))
    }

    fn object(&self, method: Method, name: &str) -> Request {
        self.objects(method, "storage").below(&escape(name))
    }

    fn send(&self, request: Request) -> BackendResult<Reply> {
        let Some(login) = &self.login else { return Ok(self.http.send(&request)?) };
        let attempt = || self.http.send(&request.clone().bearer(&login.token(&self.http)?));
        let reply = attempt()?;
        if reply.status != 401 {
            return Ok(reply);
        }
        login.forget_token();
        Ok(attempt()?)
    }

    /// For a request to which "not found" can only mean the bucket.
    fn send_to_bucket(&self, request: Request) -> BackendResult<Reply> {
        Some(self.send(request)?)
            .filter(|reply| reply.status != 404)
            .ok_or_else(|| BackendError::Fatal(format!("The bucket {:?} does not exist.", self.bucket)))
    }

    fn listing(&self, prefix: &str) -> Request {
        self.objects(Method::GET, "storage").query("prefix", prefix).query("delimiter", "/")
    }

    fn workspaces_under(&self, prefix: &str) -> BackendResult<Vec<String>> {
        let (mut found, mut page) = (Vec::new(), json!({}));
        let workspace_of = |item: &Json| {
            Some(item["name"].as_str()?.strip_prefix(prefix)?.strip_suffix(STATE_SUFFIX)?.to_owned())
        };
        loop {
            let request = self.listing(prefix).maybe_query("pageToken", page["nextPageToken"].as_str());
            page = self.send_to_bucket(request)?.success()?.json()?;
            found.extend(page["items"].as_array().into_iter().flatten().filter_map(workspace_of));
            if page["nextPageToken"].as_str().is_none_or(str::is_empty) {
                return Ok(found);
            }
        }
    }

    fn download(&self, name: &str, headers: &[(&'static str, String)]) -> BackendResult<Option<Blob>> {
        let reply =
            self.send(self.object(Method::GET, name).query("alt", "media").headers(headers))?.found()?;
        let stored = |reply: Reply| {
            Ok(Blob { version: Version(reply.required_header("x-goog-generation")?), bytes: reply.body })
        };
        reply.map(stored).transpose()
    }

    fn upload(&self, name: &str, bytes: &[u8], generation: &str) -> Request {
        self.begin_upload("media", name, generation).body("application/json", bytes)
    }

    fn begin_upload(&self, kind: &str, name: &str, generation: &str) -> Request {
        let request = self.objects(Method::POST, "upload/storage").query("uploadType", kind);
        request.query("name", name).query("ifGenerationMatch", generation)
    }

    /// The new generation, unless the precondition failed.
    fn store(&self, upload: Request) -> BackendResult<Option<String>> {
        let reply = self.send_to_bucket(upload)?;
        if reply.status == 412 {
            return Ok(None);
        }
        let reply = reply.success()?;
        reply.json::<Json>()?["generation"]
            .as_str()
            .map(|generation| Some(generation.to_owned()))
            .ok_or_else(|| reply.garbled().into())
    }

    /// The lock as it was written, and its generation.
    fn lock_object(&self, workspace: &str) -> BackendResult<Option<(LockInfo, String)>> {
        let stored = self.download(&self.lock_name(workspace), &[])?;
        Ok(stored.map(|stored| (LockInfo::from_json(&stored.bytes).unwrap_or_default(), stored.version.0)))
    }

    fn holder(&self, workspace: &str) -> BackendResult<Option<LockInfo>> {
        Ok(self.lock_object(workspace)?.map(|(info, id)| LockInfo { id, ..info }))
    }

    fn remove_lock(&self, workspace: &str, generation: &str) -> BackendResult<()> {
        let reply = self.send(
            self.object(Method::DELETE, &self.lock_name(workspace)).query("ifGenerationMatch", generation),
        )?;
        if reply.status == 412 { Ok(()) } else { Ok(reply.found().map(drop)?) }
    }
}

impl Backend for Gcs {
    fn locate(&self, workspace: &str) -> String {
        format!("gs://{}/{}", self.bucket, self.state_name(workspace))
    }

    fn misplaced_state(&self, workspace: &str) -> Option<Diagnostic> {
        let former = format!("{}{workspace}{STATE_SUFFIX}", self.spelled_prefix);
        let stored =
            (self.spelled_prefix != self.prefix).then(|| self.download(&former, &self.key_headers))?;
        let former = format!("gs://{}/{former}", self.bucket);
        (!stored.ok()??.bytes.is_empty()).then(|| names::misplaced(&self.locate(workspace), &former))
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        let name = self.state_name(workspace);
        let stored = self.download(&name, &self.key_headers)?;
        if stored.is_none() {
            // A missing bucket gave the same status.
            self.send_to_bucket(self.listing(&name))?;
        }
        Ok(stored.filter(|stored| !stored.bytes.is_empty()))
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        self.write_labelled(workspace, bytes, expected, None)
    }

    fn versions(&self) -> Option<&dyn Versions> {
        Some(self)
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        let name = self.lock_name(workspace);
        let content = info.to_json(&format!("gs://{}/{name}", self.bucket));
        let undo = || match self.lock_object(workspace)? {
            Some((holder, generation)) if holder.id == info.id => self.remove_lock(workspace, &generation),
            _ => Ok(()),
        };
        let generation =
            match undone_if_unanswered(self.store(self.upload(&name, content.as_bytes(), ABSENT)), undo)? {
                Some(generation) => generation,
                // A retry meets the lock that the first attempt took.
                None => match self.lock_object(workspace)? {
                    Some((holder, generation)) if holder.id == info.id => generation,
                    other => {
                        return Err(BackendError::locked_by(
                            other.map(|(holder, id)| LockInfo { id, ..holder }),
                        ));
                    }
                },
            };
        self.held.insert(workspace, generation);
        Ok(())
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        self.held.get(workspace).map_or(Ok(()), |id| expect_still_held(self.holder(workspace)?, &id))
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.held.release(workspace, |generation| self.remove_lock(workspace, &generation))
    }

    fn force_unlock(&self, workspace: &str, id: &str) -> BackendResult<()> {
        expect_holder(self.holder(workspace)?, id)?;
        self.remove_lock(workspace, id)
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        // Also under the spelled prefix, so that a state that was misplaced there can be selected and moved.
        let prefixes = BTreeSet::from([&self.prefix, &self.spelled_prefix]);
        let found: BackendResult<Vec<_>> = prefixes.into_iter().map(|it| self.workspaces_under(it)).collect();
        Ok(with_default_first(found?.concat()))
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        Ok(self.send(self.object(Method::DELETE, &self.state_name(workspace)))?.found().map(drop)?)
    }
}
