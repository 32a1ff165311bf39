//! The provider registry protocol.

use serde::Deserialize;
use terrane_addr::{OPENTOFU_HOST, Provider};
use terrane_config::Version;
use terrane_environment::Environment;
use terrane_http::Reply;

use super::fetch::{Offer, Origin};
use super::{Package, signature};
use crate::error::{Result, bail};
use crate::http::{Http, get, join, json};

#[derive(Clone, Default, Deserialize)]
pub(super) struct Listing {
    versions: Option<Vec<Listed>>,
    /// Such as that the provider has moved.
    pub warnings: Option<Vec<String>>,
}

#[derive(Clone, Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    protocols: Option<Vec<String>>,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    #[serde(default)]
    shasums_signature_url: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

fn ask(http: &Http, provider: &Provider, path: &str) -> Result<Option<Reply>> {
    http.ask(&provider.host, "providers.v1", &format!("{}/{}/{path}", provider.namespace, provider.type_name))
}

impl Listing {
    pub fn of(http: &Http, provider: &Provider) -> Result<Listing> {
        ask(http, provider, "versions")?.as_ref().map_or(Ok(Listing::default()), json)
    }

    pub fn versions(&self) -> Vec<Version> {
        self.versions.iter().flatten().filter_map(|it| Version::parse(&it.version).ok()).collect()
    }
}

pub(super) fn offer(http: &Http, package: &Package) -> Result<Option<Offer>> {
    let Package { provider, version, platform } = package;
    let Some(document) =
        ask(http, provider, &format!("{version}/download/{}/{}", platform.os, platform.arch))?
    else {
        return Ok(None);
    };
    let download: Download = json(&document)?;
    let protocols = download.protocols.unwrap_or_default();
    if !protocols.is_empty() && !protocols.iter().any(|it| matches!(it.split('.').next(), Some("5" | "6"))) {
        bail!("it speaks plugin protocol {}, but 5 or 6 is required", protocols.join(" and "));
    }
    let fetch = |address: &str| http.require(&get(join(&document.url, address)?)).map(|it| it.body);
    let sums = fetch(&download.shasums_url)?;
    let keys = download.signing_keys.and_then(|it| it.gpg_public_keys).unwrap_or_default();
    let assurance = if keys.is_empty() && may_be_unsigned(&http.config.environment, provider) {
        "signing skipped: the registry has no key for it".to_owned()
    } else {
        let keys = keys.iter().map(|key| key.ascii_armor.as_str());
        format!(
            "signed, key ID {}",
            signature::signer(&sums, &fetch(&download.shasums_signature_url)?, keys)?
        )
    };
    let (listed, expected) = (read_sums(&sums), format!("zh:{}", download.shasum.to_lowercase()));
    if !listed.contains(&(expected.clone(), download.filename.clone())) {
        bail!(
            "the signed checksums do not list {} with the checksum that the registry gives",
            download.filename
        );
    }
    let origin = Origin::Download(join(&document.url, &download.download_url)?);
    Ok(Some(Offer {
        origin,
        expected: vec![expected],
        vouched: listed.into_iter().map(|(sum, _)| sum).collect(),
        assurance,
    }))
}

/// OpenTofu's registry lacks the keys of many publishers, and the reference lets that pass there alone.
fn may_be_unsigned(environment: &Environment, provider: &Provider) -> bool {
    &*provider.host == OPENTOFU_HOST
        && environment.variable("OPENTOFU_ENFORCE_GPG_VALIDATION") != Some("true")
}

/// Each line of a SHA256SUMS file, as a `zh:` checksum and a file name.
fn read_sums(text: &[u8]) -> Vec<(String, String)> {
    let entry = |line: &str| {
        let (sum, name) =
            line.split_once(' ').filter(|(sum, _)| sum.len() == 64 && hex::decode(sum).is_ok())?;
        Some((format!("zh:{}", sum.to_lowercase()), name.trim().trim_start_matches('*').to_owned()))
    };
    String::from_utf8_lossy(text).lines().filter_map(entry).collect()
}
