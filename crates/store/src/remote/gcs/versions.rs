//! The generations of an object. They are listed by name, and for each name from the oldest to the newest.

use serde_json::{Value as Json, json};
use terrane_http::{Method, Request};

use super::{ABSENT, Gcs};
use crate::backend::random_uuid;
use crate::remote::needing;
use crate::{BackendError, BackendResult, KeptBytes, KeptVersion, Version, Versions};

const LABEL: &str = "terrane-run";

impl Gcs {
    /// Metadata can only go in a part of its own, before the content.
    fn labelled_upload(&self, name: &str, bytes: &[u8], generation: &str, label: &str) -> Request {
        let boundary = random_uuid();
        let description =
            json!({ "name": name, "contentType": "application/json", "metadata": { LABEL: label } });
        let start = format!("--{boundary}\r\nContent-Type: application/json\r\n\r\n");
        let (head, tail) = (format!("{start}{description}\r\n{start}"), format!("\r\n--{boundary}--\r\n"));
        self.begin_upload("multipart", name, generation).body(
            &format!("multipart/related; boundary={boundary}"),
            [head.as_bytes(), bytes, tail.as_bytes()].concat(),
        )
    }

    fn has_generation(&self, name: &str, generation: &str) -> bool {
        self.send(self.object(Method::GET, name).query("generation", generation))
            .is_ok_and(|it| it.is_success())
    }

    fn has_several_generations(&self, name: &str) -> Option<bool> {
        let request = self.listing(name).query("versions", "true").query("maxResults", "2");
        let page: Json = self.send(request).ok()?.json().ok()?;
        Some(page["items"][1]["name"] == name)
    }
}

impl Versions for Gcs {
    fn write_labelled(
        &self,
        workspace: &str,
        bytes: &[u8],
        expected: Option<&Version>,
        label: Option<&str>,
    ) -> BackendResult<Version> {
        let name = self.state_name(workspace);
        let empty = if expected.is_none() { self.download(&name, &self.key_headers)? } else { None };
        let replaced = expected
            .or(empty.as_ref().filter(|stored| stored.bytes.is_empty()).map(|stored| &stored.version));
        let generation = replaced.map_or(ABSENT, |version| &version.0);
        let upload = match label {
            Some(label) => self.labelled_upload(&name, bytes, generation, label),
            None => self.upload(&name, bytes, generation),
        };
        let upload = upload.headers(&self.key_headers).maybe_query("kmsKeyName", self.kms_key.as_deref());
        self.store(upload)?.map(Version).ok_or(BackendError::Conflict)
    }

    /// The bucket's setting takes a right of its own to read, so this goes by what was kept.
    fn are_kept(&self, workspace: &str, replaced: Option<&Version>) -> bool {
        let name = self.state_name(workspace);
        replaced.is_none_or(|Version(generation)| self.has_generation(&name, generation))
            && self.has_several_generations(&name) == Some(true)
    }

    fn list(&self, workspace: &str) -> BackendResult<Vec<KeptVersion>> {
        let name = self.state_name(workspace);
        let (mut found, mut page) = (Vec::new(), json!({}));
        loop {
            let request = self.listing(&name).query("versions", "true");
            let reply =
                self.send_to_bucket(request.maybe_query("pageToken", page["nextPageToken"].as_str()))?;
            page = needing("storage.objects.list", reply)?.success()?.json()?;
            let items = page["items"].as_array().into_iter().flatten();
            found.extend(items.filter(|item| item["name"] == name.as_str()).filter_map(describe));
            if page["nextPageToken"].as_str().is_none_or(str::is_empty) {
                found.reverse();
                // A later generation need not have a higher number.
                found.sort_by_key(|version| std::cmp::Reverse(version.time));
                return Ok(found);
            }
        }
    }

    fn fetch(&self, workspace: &str, version: &KeptVersion) -> BackendResult<Option<KeptBytes>> {
        let request = self.object(Method::GET, &self.state_name(workspace)).query("alt", "media");
        let request = version.selector.iter().fold(request, |request, (name, id)| request.query(name, id));
        let reply = needing("storage.objects.get", self.send(request.headers(&self.key_headers))?)?;
        Ok(reply.found()?.map(|it| KeptBytes { bytes: it.body, label: None }))
    }
}

fn describe(item: &Json) -> Option<KeptVersion> {
    Some(KeptVersion {
        selector: Some(("generation", item["generation"].as_str()?.to_owned())),
        time: item["timeCreated"].as_str().and_then(|time| time.parse().ok()),
        label: item["metadata"][LABEL].as_str().map(str::to_owned),
    })
}
