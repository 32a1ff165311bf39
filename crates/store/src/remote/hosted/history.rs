//! The earlier versions that the service keeps, whichever engine wrote them.

use serde_json::Value as Json;

use super::Hosted;
use super::api::text;
use crate::{Backend, BackendResult, KeptBytes, KeptVersion, Version, Versions};

const ADDRESS: &str = "hosted-state-download-url";

impl Versions for Hosted {
    /// A version has no room for a label.
    fn write_labelled(
        &self,
        workspace: &str,
        bytes: &[u8],
        expected: Option<&Version>,
        _label: Option<&str>,
    ) -> BackendResult<Version> {
        self.write(workspace, bytes, expected)
    }

    /// They are, but an undo needs the labels, which only this machine can keep.
    fn are_kept(&self, _workspace: &str, _replaced: Option<&Version>) -> bool {
        false
    }

    fn list(&self, workspace: &str) -> BackendResult<Vec<KeptVersion>> {
        let Some(found) = self.find(workspace)? else { return Ok(Vec::new()) };
        let describe = |object: &Json| {
            let selector = Some((ADDRESS, text(object, ADDRESS)?.to_owned()));
            Some(KeptVersion {
                selector,
                time: text(object, "created-at").and_then(|it| it.parse().ok()),
                label: None,
            })
        };
        Ok(self
            .api
            .list("state-versions", &self.version_filters(&found))?
            .iter()
            .filter_map(describe)
            .collect())
    }

    fn fetch(&self, _workspace: &str, version: &KeptVersion) -> BackendResult<Option<KeptBytes>> {
        let bytes = version.selector.as_ref().map(|(_, address)| self.api.transfer(address, None));
        Ok(bytes.transpose()?.map(|bytes| KeptBytes { bytes, label: None }))
    }
}
