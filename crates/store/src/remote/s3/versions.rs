//! The versions of a state in S3. They are listed by key, and for each key from the newest to the oldest.

use terrane_http::{Method, Reply, Request};

use super::S3;
use super::objects::LABEL;
use crate::remote::needing;
use crate::{BackendResult, KeptBytes, KeptVersion, Version, Versions};

impl S3 {
    fn listing(&self, key: &str) -> BackendResult<Request> {
        Ok(self.objects.bucket.request(Method::GET, "")?.query("versions", "").query("prefix", key))
    }

    fn ask_for(&self, method: Method, key: &str, version_id: Option<&str>) -> BackendResult<Reply> {
        let request = self.objects.bucket.request(method, key)?.headers(&self.objects.read_headers);
        Ok(self.objects.bucket.send(&request.maybe_query("versionId", version_id))?)
    }

    /// Policies for a state seldom grant the two rights that versions need.
    fn can_read_a_version(&self, key: &str) -> Option<bool> {
        let page = self.objects.bucket.send(&self.listing(key).ok()?.query("max-keys", "1")).ok()?;
        let id = page.success().ok()?.xml_text("VersionId")?;
        Some(self.ask_for(Method::HEAD, key, Some(&id)).ok()?.is_success())
    }
}

impl Versions for S3 {
    fn write_labelled(
        &self,
        workspace: &str,
        bytes: &[u8],
        expected: Option<&Version>,
        label: Option<&str>,
    ) -> BackendResult<Version> {
        let path = self.path_of(workspace);
        // An absent digest is not checked, whereas a stale one would lock everybody out after a crash.
        self.table.iter().try_for_each(|table| table.forget_digest(&path))?;
        let version = self.objects.replace(&self.key_of(workspace), bytes, expected, label)?;
        self.table.iter().try_for_each(|table| table.record_digest(&path, bytes))?;
        Ok(version)
    }

    fn are_kept(&self, workspace: &str, _: Option<&Version>) -> bool {
        self.objects.is_versioned()
            && *self
                .may_read_versions
                .get_or_init(|| self.can_read_a_version(&self.key_of(workspace)) == Some(true))
    }

    fn list(&self, workspace: &str) -> BackendResult<Vec<KeptVersion>> {
        let key = self.key_of(workspace);
        let (mut versions, mut marker) = (Vec::new(), None::<String>);
        loop {
            let request =
                self.listing(&key)?.maybe_query("key-marker", marker.as_ref().map(|_| key.as_str()));
            let page =
                self.objects.bucket.send(&request.maybe_query("version-id-marker", marker.as_deref()))?;
            // Some look-alikes of S3 have no versions.
            if page.status == 501 {
                return Ok(versions);
            }
            let page = needing("s3:ListBucketVersions", page)?.success()?;
            // A delete marker is another element, and the lock file has this prefix too.
            for mut record in
                page.xml_records("Version")?.into_iter().filter(|it| it.get("Key") == Some(&key))
            {
                let is_latest = record.get("IsLatest").is_some_and(|it| it == "true");
                versions.push(KeptVersion {
                    selector: record.remove("VersionId").filter(|_| !is_latest).map(|id| ("versionId", id)),
                    time: record.get("LastModified").and_then(|it| it.parse().ok()),
                    label: None,
                });
            }
            let goes_on = page.xml_text("IsTruncated").is_some_and(|it| it == "true")
                && page.xml_text("NextKeyMarker").as_ref() == Some(&key);
            marker =
                page.xml_text("NextVersionIdMarker").filter(|next| goes_on && Some(next) != marker.as_ref());
            if marker.is_none() {
                return Ok(versions);
            }
        }
    }

    fn fetch(&self, workspace: &str, version: &KeptVersion) -> BackendResult<Option<KeptBytes>> {
        let id = version.selector.as_ref().map(|(_, id)| id.as_str());
        let reply = needing("s3:GetObjectVersion", self.ask_for(Method::GET, &self.key_of(workspace), id)?)?;
        Ok(reply.found()?.map(|it| KeptBytes { label: it.header(LABEL).map(str::to_owned), bytes: it.body }))
    }
}
