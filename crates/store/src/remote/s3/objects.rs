//! States and lock files in a bucket, with the encryption, tags and checksums that the settings ask for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use terrane_aws::{Aws, Bucket};
use terrane_http::{Method, Reply, Request, encode_pairs, escape_path, unescape};

use crate::remote::settings::Settings;
use crate::remote::{from_base64, md5, sha256, to_base64};
use crate::{BackendError, BackendResult, Blob, Version};

pub const LABEL: &str = "x-amz-meta-terrane-run";
/// The version id of what was written while the bucket kept no versions.
pub const UNVERSIONED: &str = "null";

type Headers = Vec<(&'static str, String)>;

pub struct Objects {
    pub bucket: Bucket,
    sends_checksum: bool,
    /// A customer's key must come with reads too.
    pub read_headers: Headers,
    write_headers: Headers,
    state_tags: Option<String>,
    lock_tags: Option<String>,
    is_versioned: AtomicBool,
}

impl Objects {
    pub fn new(aws: Arc<Aws>, settings: &Settings) -> Result<Objects, String> {
        let (read_headers, mut write_headers) = encryption_headers(settings)?;
        write_headers.extend(settings.text("acl", &[]).map(|acl| ("x-amz-acl", acl)));
        let tags = |name| Some(encode_pairs(&settings.map(name))).filter(|tags| !tags.is_empty());
        let path_style = settings.is_on("use_path_style", &[])? || settings.is_on("force_path_style", &[])?;
        Ok(Objects {
            bucket: Bucket { aws, name: settings.required_text("bucket", &[])?, path_style },
            sends_checksum: !settings.is_on("skip_s3_checksum", &[])?,
            read_headers,
            write_headers,
            state_tags: tags("state_tags"),
            lock_tags: tags("lock_tags"),
            is_versioned: AtomicBool::new(false),
        })
    }

    fn send(&self, request: Request) -> BackendResult<Reply> {
        let reply = self.bucket.send(&request)?;
        if reply.is_success() {
            self.is_versioned
                .store(reply.header("x-amz-version-id").is_some_and(|id| id != UNVERSIONED), Relaxed);
        }
        Ok(reply)
    }

    /// By the last object that was read or written.
    pub fn is_versioned(&self) -> bool {
        self.is_versioned.load(Relaxed)
    }

    /// An empty object is none.
    pub fn get(&self, key: &str) -> BackendResult<Option<Blob>> {
        self.fetch(self.bucket.request(Method::GET, key)?)
    }

    /// The bucket and key that `key` leads to as part of a URL, if that object exists.
    pub fn find_as_url(&self, key: &str) -> Option<String> {
        let request = self.bucket.request(Method::GET, key).ok()?;
        let bucket_path = request.path().strip_suffix(&escape_path(key))?.to_owned();
        let request = request.resolved().unwrap_or(request);
        let name = match request.path().strip_prefix(&bucket_path) {
            Some(key) => format!("{}/{}", self.bucket.name, unescape(key)),
            None => unescape(request.path().trim_start_matches('/')),
        };
        self.fetch(request).ok()?.map(|_| name)
    }

    fn fetch(&self, request: Request) -> BackendResult<Option<Blob>> {
        let reply = self.send(request.headers(&self.read_headers))?.found()?;
        let stored = |reply: Reply| Ok(Blob { version: version(&reply)?, bytes: reply.body });
        reply.filter(|reply| !reply.body.is_empty()).map(stored).transpose()
    }

    fn put(&self, key: &str, bytes: &[u8], tags: Option<&String>) -> BackendResult<Request> {
        let checksum = self.sends_checksum.then(|| to_base64(sha256(bytes)));
        let request =
            self.bucket.request(Method::PUT, key)?.headers(&self.read_headers).headers(&self.write_headers);
        let request =
            request.maybe_header("x-amz-sdk-checksum-algorithm", checksum.as_ref().map(|_| "SHA256"));
        let request =
            request.maybe_header("x-amz-checksum-sha256", checksum).maybe_header("x-amz-tagging", tags);
        Ok(request.body("application/json", bytes))
    }

    /// Whether the object did not exist yet.
    pub fn create_lock(&self, key: &str, bytes: &[u8]) -> BackendResult<bool> {
        let reply = self.send(self.put(key, bytes, self.lock_tags.as_ref())?.header("if-none-match", "*"))?;
        if reply.status == 412 { Ok(false) } else { Ok(reply.success().map(|_| true)?) }
    }

    pub fn replace(
        &self,
        key: &str,
        bytes: &[u8],
        expected: Option<&Version>,
        label: Option<&str>,
    ) -> BackendResult<Version> {
        let put = self.put(key, bytes, self.state_tags.as_ref())?.maybe_header(LABEL, label);
        let reply = self.send(match expected {
            Some(Version(tag)) => put.clone().header("if-match", tag),
            None => put.clone().header("if-none-match", "*"),
        })?;
        if !matches!(reply.status, 400 | 404 | 412 | 501) {
            return version(&reply.success()?);
        }
        // Some look-alikes of S3 refuse or misjudge conditions, and an empty object defeats ours. So look.
        match self.get(key)? {
            found if found.as_ref().map(|it| &it.version) == expected => version(&self.send(put)?.success()?),
            Some(found) if reply.is_repeat && found.bytes == bytes => Ok(found.version),
            _ => Err(BackendError::Conflict),
        }
    }

    pub fn delete(&self, key: &str) -> BackendResult<()> {
        Ok(self.send(self.bucket.request(Method::DELETE, key)?)?.found().map(drop)?)
    }
}

fn version(reply: &Reply) -> BackendResult<Version> {
    Ok(Version(reply.required_header("etag")?))
}

/// The headers for every access, and those for writes.
fn encryption_headers(settings: &Settings) -> Result<(Headers, Headers), String> {
    const METHOD: &str = "x-amz-server-side-encryption";
    let keys =
        (settings.text("kms_key_id", &[]), settings.text("sse_customer_key", &["AWS_SSE_CUSTOMER_KEY"]));
    Ok(match keys {
        (Some(_), Some(_)) => return Err("\"kms_key_id\" and \"sse_customer_key\" cannot both be set".into()),
        // As in the reference, either key is used only together with `encrypt`.
        _ if !settings.is_on("encrypt", &[])? => (Vec::new(), Vec::new()),
        (None, None) => (Vec::new(), vec![(METHOD, "AES256".into())]),
        (Some(id), None) => (
            Vec::new(),
            vec![(METHOD, "aws:kms".into()), ("x-amz-server-side-encryption-aws-kms-key-id", id)],
        ),
        (None, Some(text)) => {
            let key = from_base64(&text)
                .filter(|key| key.len() == 32)
                .ok_or("\"sse_customer_key\" must be 32 bytes in base64")?;
            let headers = vec![
                ("x-amz-server-side-encryption-customer-algorithm", "AES256".into()),
                ("x-amz-server-side-encryption-customer-key", to_base64(&key)),
                ("x-amz-server-side-encryption-customer-key-md5", to_base64(md5(&key))),
            ];
            (headers, Vec::new())
        }
    })
}
