//! The objects of one S3 bucket. A key is a name and not a path, so `.`, `..` and `//` in it stay as they are.

use std::sync::Arc;

use terrane_http::{Download, Error, Method, Reply, Request, Result, escape, escape_path};
use url::Host;

use crate::Aws;

pub struct Bucket {
    pub aws: Arc<Aws>,
    pub name: String,
    /// The name goes in the path even where it could go in the host.
    pub path_style: bool,
}

impl Bucket {
    /// An empty key means the bucket.
    pub fn request(&self, method: Method, key: &str) -> Result<Request> {
        let mut url = self.aws.endpoint("s3", self.aws.region())?;
        // A dot in the name would not match the service's wildcard certificate.
        let fits_host = self.name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        let host = match url.host() {
            Some(Host::Domain(host)) if fits_host && !self.path_style => {
                Some(format!("{}.{host}", self.name))
            }
            _ => None,
        };
        let path = match host.map(|host| url.set_host(Some(&host))) {
            Some(Ok(())) => escape_path(key),
            _ if key.is_empty() => escape(&self.name),
            _ => format!("{}/{}", escape(&self.name), escape_path(key)),
        };
        Ok(Request::new(method, url).below(&path))
    }

    pub fn send(&self, request: &Request) -> Result<Reply> {
        self.explain(self.aws.send("s3", request, None)?)
    }

    pub fn download(&self, request: &Request, download: &Download) -> Result<Reply> {
        self.explain(self.aws.send("s3", request, Some(download))?)
    }

    fn explain(&self, reply: Reply) -> Result<Reply> {
        let (name, region) = (&self.name, self.aws.region());
        match reply.header("x-amz-bucket-region") {
            _ if reply.has_error_code("NoSuchBucket") => {
                Err(Error::Fatal(format!("The S3 bucket {name:?} does not exist.")))
            }
            Some(actual) if matches!(reply.status, 301 | 307 | 400) && actual != region => Err(Error::Fatal(
                format!("The S3 bucket {name:?} is in the region {actual}, not in {region}."),
            )),
            _ => Ok(reply),
        }
    }

    /// The keys that start with `prefix`, or `None` if the caller may not list them.
    pub fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        let (mut keys, mut token) = (Vec::new(), None::<String>);
        loop {
            let request = self.request(Method::GET, "")?.query("list-type", "2").query("prefix", prefix);
            let reply = self.send(&request.maybe_query("continuation-token", token.as_deref()))?;
            if reply.has_error_code("AccessDenied") {
                return Ok(None);
            }
            let page = reply.success()?;
            keys.extend(page.xml_texts("Key"));
            token = page.xml_text("NextContinuationToken");
            if token.is_none() {
                return Ok(Some(keys));
            }
        }
    }
}
