//! Modules in S3: one archive, or every object under a prefix.

use std::path::Path;
use std::sync::Arc;

use terrane_aws::{Aws, Bucket, Config, Credentials};
use terrane_http::{Method, Request, host_and_port, unescape};

use super::fetch::{Address, Fetcher};
use crate::archive::place_within;
use crate::error::{Error, Result, bail};

pub(super) struct Object<'a> {
    fetcher: &'a Fetcher<'a>,
    bucket: Bucket,
    key: String,
    version: Option<String>,
}

/// What an S3 URL names.
#[derive(Debug, PartialEq)]
struct Place {
    /// `None` for Amazon's own hosts.
    endpoint: Option<String>,
    region: Option<String>,
    bucket: String,
    key: String,
}

impl<'a> Object<'a> {
    pub fn parse(mut address: Address, fetcher: &'a Fetcher) -> Result<Object<'a>> {
        let Place { endpoint, region, bucket, key } = Place::parse(address.location)?;
        let version = address.take("version");
        // Credentials are looked for once for all sources that say the same about them.
        let aws = fetcher.aws.get(&format!("{endpoint:?} {region:?} {:?}", address.query.clone()), || {
            let keys = address.take("aws_access_key_id").zip(address.take("aws_access_key_secret"));
            let token = address.take("aws_access_token");
            let config = Config {
                region: region.or(address.take("region")).unwrap_or_else(|| "us-east-1".into()),
                profile: address.take("aws_profile"),
                keys: keys.map(|(id, secret)| Credentials::new(&id, &secret, token.as_deref())),
                endpoints: endpoint.map(|url| ("s3".to_owned(), url)).into_iter().collect(),
                ..Config::default()
            };
            Aws::new(&fetcher.http.config.environment, config).map(Arc::new).map_err(Error::new)
        })?;
        Ok(Object { fetcher, bucket: Bucket { aws, name: bucket, path_style: true }, key, version })
    }

    fn fetch(&self, key: &str, version: Option<&str>, name: &str, file: &Path) -> Result<()> {
        let request = self.bucket.request(Method::GET, key)?.maybe_query("versionId", version);
        self.fetcher.http.download_with(name, file, |download| self.bucket.download(&request, download))
    }

    pub fn download(&self, name: &str, file: &Path) -> Result<()> {
        self.fetch(&self.key, self.version.as_deref(), name, file)
    }

    pub fn download_all(&self, name: &str, dir: &Path) -> Result<()> {
        let prefix = format!("{}/", self.key.trim_end_matches('/'));
        let Some(keys) = self.bucket.list(&prefix)? else { bail!("the credentials may not list {prefix:?}") };
        for key in keys.iter().filter(|key| !key.ends_with('/')) {
            let file = place_within(dir, Path::new(key.strip_prefix(&prefix).unwrap_or(key)))?;
            file.parent().map(fs_err::create_dir_all).transpose()?;
            self.fetch(key, None, name, &file)?;
        }
        if dir.is_dir() { Ok(()) } else { bail!("the bucket has nothing under {prefix:?}") }
    }
}

impl Place {
    fn parse(location: &str) -> Result<Place> {
        let request = Request::parse(Method::GET, location).ok_or_else(|| Error::new("invalid URL"))?;
        let (url, path) = (request.url(), unescape(request.path().trim_start_matches('/')));
        let in_path =
            || path.split_once('/').ok_or_else(|| Error::new("the URL must name a bucket and a key"));
        let Some(host) = host_and_port(url).strip_suffix(".amazonaws.com") else {
            let (endpoint, (bucket, key)) = (Some(url.origin().ascii_serialization()), in_path()?);
            return Ok(Place { endpoint, region: None, bucket: bucket.into(), key: key.into() });
        };
        let dotted = format!(".{host}");
        let (bucket, region) =
            dotted.rsplit_once(".s3").ok_or_else(|| Error::new("the host is not one of S3's"))?;
        let (bucket, key) = if bucket.is_empty() { in_path()? } else { (&bucket[1..], &*path) };
        let region = Some(region.get(1..).unwrap_or("us-east-1").to_owned());
        Ok(Place { endpoint: None, region, bucket: bucket.into(), key: key.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_of_url_gives_bucket_region_and_key() {
        for (url, endpoint, region, bucket) in [
            ("https://s3.amazonaws.com/b/d/../k", None, Some("us-east-1"), "b"),
            ("https://s3-eu-west-1.amazonaws.com/b/d/../k", None, Some("eu-west-1"), "b"),
            ("https://a.b.s3.eu-west-1.amazonaws.com/d/../k", None, Some("eu-west-1"), "a.b"),
            ("http://127.0.0.1:9000/b/d/../k", Some("http://127.0.0.1:9000"), None, "b"),
        ] {
            let (endpoint, region) = (endpoint.map(str::to_owned), region.map(str::to_owned));
            let expected = Place { endpoint, region, bucket: bucket.into(), key: "d/../k".into() };
            assert_eq!(Place::parse(url).unwrap(), expected);
        }
    }
}
