//! The versions of a blob, and the snapshots that the `snapshot` setting takes.

use std::collections::BTreeMap;

use terrane_http::{Method, Request};

use super::{Azure, LABEL, LEASE_ID};
use crate::remote::needing;
use crate::{BackendError, BackendResult, KeptBytes, KeptVersion, Version, Versions};

const READ: &str =
    "Microsoft.Storage/storageAccounts/blobServices/containers/blobs/read, or a signature that may list";

type Record = BTreeMap<String, String>;

impl Azure {
    fn listing(&self, workspace: &str) -> BackendResult<Request> {
        let request = self.account.container_request(Method::GET)?.query("restype", "container");
        Ok(request.query("comp", "list").query("prefix", &self.name_of(workspace)))
    }

    fn can_list_versions(&self, workspace: &str) -> Option<bool> {
        self.properties(workspace).ok()??.0.header("x-ms-version-id")?;
        let request = self.listing(workspace).ok()?.query("include", "versions").query("maxresults", "1");
        Some(self.account.send(request).ok()?.is_success())
    }
}

impl Versions for Azure {
    fn write_labelled(
        &self,
        workspace: &str,
        bytes: &[u8],
        expected: Option<&Version>,
        label: Option<&str>,
    ) -> BackendResult<Version> {
        let lease = self.held.get(workspace).map(|lease| lease.id);
        let upload =
            self.upload(workspace, bytes)?.maybe_header(LEASE_ID, lease.as_ref()).maybe_header(LABEL, label);
        let upload = match (self.properties(workspace)?, expected) {
            (None, None) => upload.header("if-none-match", "*"),
            (Some(blob), None) if blob.is_empty() => {
                blob.keep_metadata(upload, LABEL).header("if-match", blob.0.required_header("etag")?)
            }
            (Some(blob), Some(Version(tag))) => blob.keep_metadata(upload, LABEL).header("if-match", tag),
            _ => return Err(BackendError::Conflict),
        };
        if self.takes_snapshots && expected.is_some() {
            self.account.send(self.request(Method::PUT, workspace)?.query("comp", "snapshot"))?.success()?;
        }
        match self.account.send(upload)? {
            reply if reply.has_error_code("LeaseIdMissing") => {
                Err(BackendError::locked_by(self.holder(workspace)?))
            }
            reply if reply.error_code().is_some_and(|code| code.starts_with("Lease")) => {
                Err(BackendError::LockLost("the blob's lease was broken.".into()))
            }
            reply if reply.status == 412 || reply.has_error_code("BlobAlreadyExists") => {
                Err(BackendError::Conflict)
            }
            reply => Ok(Version(reply.success()?.required_header("etag")?)),
        }
    }

    /// Snapshots do not count: a writer without the setting takes none.
    fn are_kept(&self, workspace: &str, _: Option<&Version>) -> bool {
        *self.keeps_versions.get_or_init(|| self.can_list_versions(workspace) == Some(true))
    }

    fn list(&self, workspace: &str) -> BackendResult<Vec<KeptVersion>> {
        let name = self.name_of(workspace);
        let (mut records, mut marker) = (Vec::new(), None::<String>);
        loop {
            let request = self.listing(workspace)?.query("include", "snapshots,versions");
            let page = self.account.send(request.maybe_query("marker", marker.as_deref()))?;
            // An account with a hierarchical namespace has no versions.
            if matches!(page.status, 400 | 409) && marker.is_none() {
                return Ok(Vec::new());
            }
            let page = needing(READ, page)?.success()?;
            // The other workspaces have this prefix too, and come after it.
            let (own, others): (Vec<_>, Vec<_>) =
                page.xml_records("Blob")?.into_iter().partition(|it| it.get("Name") == Some(&name));
            records.extend(own);
            marker =
                page.xml_text("NextMarker").filter(|next| others.is_empty() && Some(next) != marker.as_ref());
            if marker.is_none() {
                return Ok(newest_first(records));
            }
        }
    }

    fn fetch(&self, workspace: &str, version: &KeptVersion) -> BackendResult<Option<KeptBytes>> {
        let request = self.request(Method::GET, workspace)?;
        let request = version.selector.iter().fold(request, |request, (name, id)| request.query(name, id));
        let reply = needing(READ, self.account.send(request)?)?.found()?;
        Ok(reply.map(|it| KeptBytes { label: it.header(LABEL).map(str::to_owned), bytes: it.body }))
    }
}

/// Each lock changes the blob's metadata, which makes a version too. Only the first with some content is kept.
fn newest_first(mut records: Vec<Record>) -> Vec<KeptVersion> {
    let selector = |record: &Record| {
        let id = |(element, parameter)| {
            Some((parameter, record.get(element).filter(|it| !it.is_empty())?.clone()))
        };
        [("Snapshot", "snapshot"), ("VersionId", "versionid")].into_iter().find_map(id)
    };
    records.retain(|record| record.get("Content-Length").is_none_or(|length| length != "0"));
    // Both kinds of id are times of one width. The blob itself has neither unless it is versioned.
    records
        .sort_by_cached_key(|record| selector(record).map_or((true, String::new()), |(_, id)| (false, id)));
    records.dedup_by(|later, earlier| {
        later.get("Content-MD5").is_some_and(|it| !it.is_empty() && Some(it) == earlier.get("Content-MD5"))
    });
    let time = |record: &Record| {
        jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(record.get("Last-Modified")?).ok()
    };
    records
        .iter()
        .rev()
        .map(|it| KeptVersion { selector: selector(it), time: time(it), label: None })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_that_only_a_lock_made_are_left_out() {
        let record = |(kind, id, length, md5): (&str, &str, &str, &str)| -> Record {
            let fields = [(kind, id), ("Content-Length", length), ("Content-MD5", md5)];
            let time = ("Last-Modified", "Wed, 01 Jan 2025 00:00:09 GMT");
            fields.into_iter().chain([time]).map(|(name, text)| (name.to_owned(), text.to_owned())).collect()
        };
        let listed = [
            ("Snapshot", "2025-01-01T00:00:04.0000000Z", "9", "a"),
            ("VersionId", "2025-01-01T00:00:01.0000000Z", "0", "empty"),
            ("VersionId", "2025-01-01T00:00:02.0000000Z", "9", "a"),
            ("VersionId", "2025-01-01T00:00:03.0000000Z", "9", "a"),
            ("VersionId", "2025-01-01T00:00:05.0000000Z", "9", "b"),
            ("Name", "key", "9", "c"),
        ];
        let kept = newest_first(listed.map(record).into());
        let ids: Vec<_> = kept.iter().map(|it| it.selector.as_ref().map(|(_, id)| &id[17..19])).collect();
        assert_eq!(ids, [None, Some("05"), Some("02")]);
        assert_eq!(kept[0].time.unwrap().to_string(), "2025-01-01T00:00:09Z");
    }
}
