//! The provider network mirror protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use terrane_addr::Provider;
use terrane_config::Version;
use terrane_http::{Reply, host_and_port};
use url::Url;

use super::Package;
use super::fetch::{Offer, Origin};
use crate::error::Result;
use crate::http::{Http, join, json};

/// `index.json`
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Index {
    pub versions: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
}

/// `VERSION.json`
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Release {
    /// By platform.
    pub archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Archive {
    #[serde(default)]
    pub hashes: Vec<String>,
    pub url: String,
}

fn get(http: &Http, base: &Url, provider: &Provider, name: &str) -> Result<Option<Reply>> {
    http.find(&http.authorized(host_and_port(base), join(base, &format!("./{provider}/{name}.json"))?)?)
}

pub(super) fn versions(http: &Http, base: &Url, provider: &Provider) -> Result<Vec<Version>> {
    let Some(document) = get(http, base, provider, "index")? else { return Ok(Vec::new()) };
    Ok(json::<Index>(&document)?.versions.keys().filter_map(|version| Version::parse(version).ok()).collect())
}

pub(super) fn offer(http: &Http, base: &Url, package: &Package) -> Result<Option<Offer>> {
    let Some(document) = get(http, base, &package.provider, &package.version.to_string())? else {
        return Ok(None);
    };
    let Some(archive) = json::<Release>(&document)?.archives.remove(&package.platform.to_string()) else {
        return Ok(None);
    };
    let origin = Origin::Download(join(&document.url, &archive.url)?);
    let assurance = if archive.hashes.is_empty() { "unauthenticated" } else { "verified checksum" }.into();
    Ok(Some(Offer { origin, expected: archive.hashes, vouched: Vec::new(), assurance }))
}
