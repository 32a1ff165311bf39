//! What a bucket that keeps versions offers.

use crate::{BackendResult, Version};

pub trait Versions: Sync {
    /// [`crate::Backend::write`], with `label` in the object's metadata.
    fn write_labelled(
        &self,
        workspace: &str,
        bytes: &[u8],
        expected: Option<&Version>,
        label: Option<&str>,
    ) -> BackendResult<Version>;

    /// Whether the bucket keeps what is overwritten, and lets this caller read it. `replaced` has just been.
    fn are_kept(&self, workspace: &str, replaced: Option<&Version>) -> bool;

    /// Newest first. An error names the permission that may be missing.
    fn list(&self, workspace: &str) -> BackendResult<Vec<KeptVersion>>;

    /// `None` if it has expired since it was listed.
    fn fetch(&self, workspace: &str, version: &KeptVersion) -> BackendResult<Option<KeptBytes>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeptVersion {
    /// The query parameter that asks for it. The current one may need none.
    pub selector: Option<(&'static str, String)>,
    pub time: Option<jiff::Timestamp>,
    /// If the listing gives metadata.
    pub label: Option<String>,
}

pub struct KeptBytes {
    pub bytes: Vec<u8>,
    pub label: Option<String>,
}
