//! Reading and adding state versions.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use terrane_http::{Method, Reply};

use super::Hosted;
use super::api::{data, id, pair, text};
use super::outputs;
use super::workspaces::Workspace;
use crate::remote::{md5, to_base64};
use crate::{BackendError, BackendResult, Blob, Version};

/// The newest state that this run has read or written.
#[derive(Default)]
pub(super) struct Latest {
    blob: Option<Blob>,
    /// What this run has written over. The service may call any of them current until the unlock.
    replaced: Vec<Option<Version>>,
    /// A write got no answer, and may be a version that is not current yet.
    is_in_doubt: bool,
}

/// An encrypted state has these in the clear too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Succession {
    serial: u64,
    lineage: String,
}

impl Succession {
    fn of(bytes: &[u8]) -> Succession {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    fn follows(&self, earlier: &Succession) -> bool {
        self.lineage == earlier.lineage && self.serial > earlier.serial
    }
}

fn version_of(object: &Json) -> Version {
    Version(format!("{}/{}", id(object), object["attributes"]["serial"]))
}

impl Hosted {
    fn with_latest<R>(&self, workspace: &Workspace, work: impl FnOnce(&mut Latest) -> R) -> R {
        work(self.latest.lock().entry(workspace.id.clone()).or_default())
    }

    pub(super) fn read_latest(&self, workspace: &Workspace) -> BackendResult<Option<Blob>> {
        let is_in_doubt = self.with_latest(workspace, |latest| latest.is_in_doubt);
        let newest = if is_in_doubt { self.newest_version(workspace)? } else { None };
        let object = newest.map_or_else(|| self.current_version(workspace), |newest| Ok(Some(newest)))?;
        let version = object.as_ref().map(version_of);
        let known = self.with_latest(workspace, |Latest { blob, replaced, .. }| {
            let is_newest =
                blob.as_ref().map(|blob| &blob.version) == version.as_ref() || replaced.contains(&version);
            is_newest.then(|| blob.clone())
        });
        if let Some(blob) = known {
            return Ok(blob);
        }
        let blob = object.map(|object| self.download(workspace, &object)).transpose()?;
        self.with_latest(workspace, |latest| latest.blob.clone_from(&blob));
        Ok(blob)
    }

    fn download(&self, workspace: &Workspace, object: &Json) -> BackendResult<Blob> {
        let address = text(object, "hosted-state-download-url").filter(|address| !address.is_empty());
        let bytes = self.api.transfer(address.ok_or_else(|| hidden(workspace))?, None)?;
        if bytes.is_empty() {
            return Err(BackendError::Fatal(format!(
                "The service gave an empty file for the state version {}.",
                id(object)
            )));
        }
        Ok(Blob { bytes, version: version_of(object) })
    }

    /// Taking a hidden state for none would plan to create everything again.
    fn current_version(&self, workspace: &Workspace) -> BackendResult<Option<Json>> {
        let ask = || self.api.find(&workspace.path("current-state-version"));
        if let Some(current) = ask()? {
            return Ok(Some(current));
        }
        match self.look_up(&workspace.name)? {
            Some(now) if now.may_read_state && !now.has_state => Ok(None),
            // The first state may have arrived between the two calls.
            _ => ask()?.map(Some).ok_or_else(|| hidden(workspace)),
        }
    }

    /// For the list of versions, which has the newest first.
    pub(super) fn version_filters(&self, workspace: &Workspace) -> Vec<(String, String)> {
        vec![
            pair("filter[organization][name]", self.organization()),
            pair("filter[workspace][name]", &workspace.name),
            pair("filter[status]", "finalized"),
        ]
    }

    /// Unlike the current version, this may be one that waits for the unlock.
    fn newest_version(&self, workspace: &Workspace) -> BackendResult<Option<Json>> {
        let filters = [self.version_filters(workspace), vec![pair("page[size]", 1)]].concat();
        let reply = self.api.call(Method::GET, "state-versions", &filters, None)?.found()?;
        let document = reply.map(|reply| reply.json::<Json>()).transpose()?;
        Ok(document.and_then(|document| document["data"].get(0).cloned()))
    }

    pub(super) fn add_version(
        &self,
        workspace: &Workspace,
        bytes: &[u8],
        expected: Option<&Version>,
    ) -> BackendResult<Version> {
        let stored = self.read_latest(workspace)?;
        if stored.as_ref().map(|stored| &stored.version) != expected {
            return Err(BackendError::Conflict);
        }
        let attributes = attributes(bytes, stored.map(|stored| Succession::of(&stored.bytes)));
        let added = self.upload(workspace, attributes, bytes);
        self.with_latest(workspace, |latest| {
            latest.is_in_doubt |= matches!(added, Err(BackendError::Transient(_)));
            if let Ok(version) = &added {
                latest.replaced.push(expected.cloned());
                latest.blob = Some(Blob { bytes: bytes.to_vec(), version: version.clone() });
            }
        });
        added
    }

    /// The state goes inside the request if the server allows. A run that is killed between the two calls of a separate
    /// upload leaves a version that blocks the unlock.
    fn upload(&self, workspace: &Workspace, attributes: Json, bytes: &[u8]) -> BackendResult<Version> {
        let mut body = json!({ "data": { "type": "state-versions", "attributes": attributes } });
        body["data"]["attributes"]["state"] = to_base64(bytes).into();
        let reply = self.api.post(&workspace.path("state-versions"), &body)?;
        if reply.status != 413 {
            return Ok(version_of(&created(workspace, &reply)?));
        }
        body["data"]["attributes"] = attributes;
        let reply = self.api.post(&workspace.path("state-versions"), &body)?;
        let pending = created(workspace, &reply)?;
        self.api.transfer(
            text(&pending, "hosted-state-upload-url").ok_or_else(|| reply.garbled())?,
            Some(bytes),
        )?;
        Ok(version_of(&pending))
    }
}

fn attributes(bytes: &[u8], stored: Option<Succession>) -> Json {
    let new = Succession::of(bytes);
    // Only a push or a migration goes back or to another lineage, and the user has agreed to that.
    let force = stored.is_some_and(|stored| !new.follows(&stored));
    let mut attributes = json!({ "serial": new.serial, "lineage": new.lineage, "md5": hex::encode(md5(bytes)), "force": force });
    if let Some(outputs) = outputs::document(bytes) {
        attributes["json-state-outputs"] = to_base64(outputs).into();
    }
    attributes
}

fn created(workspace: &Workspace, reply: &Reply) -> BackendResult<Json> {
    match reply.status {
        _ if reply.is_success() => data(reply),
        // The attempt before may be what it conflicts with.
        409 | 412 if reply.is_repeat => Err(BackendError::Transient(reply.error().to_string())),
        403 | 404 => Err(BackendError::Fatal(format!(
            "The token may not write the state of the workspace {:?}.",
            workspace.name
        ))),
        _ => Err(reply.error().into()),
    }
}

fn hidden(workspace: &Workspace) -> BackendError {
    BackendError::Fatal(format!("The token may not read the state of the workspace {:?}.", workspace.name))
}
