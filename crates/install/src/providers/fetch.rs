//! Getting one package, and checking it against what its source promised.

use std::path::{Path, PathBuf};

use url::Url;

use super::installed::executable;
use super::{Package, checksum};
use crate::archive::{self, Format};
use crate::digest::Digests;
use crate::error::{Result, bail};
use crate::http::{Http, get};
use crate::platform::set_mode;

pub(super) enum Origin {
    Unpacked(PathBuf),
    Zip(PathBuf),
    Download(Url),
}

/// What a source says about a package.
pub(super) struct Offer {
    pub origin: Origin,
    /// The package must have one of these checksums, if there are any.
    pub expected: Vec<String>,
    /// The checksums of the same release for all platforms, which belong in the lock file.
    pub vouched: Vec<String>,
    /// How it was authenticated, in words.
    pub assurance: String,
}

/// An unpacked package.
pub(super) struct Content {
    pub dir: PathBuf,
    pub h1: String,
    /// The checksum of the zip file that it came from.
    pub zh: Option<String>,
}

impl Content {
    pub fn matches<'c>(&self, checksums: impl IntoIterator<Item = &'c String>) -> bool {
        checksums.into_iter().any(|it| *it == self.h1 || Some(it) == self.zh.as_ref())
    }
}

/// Where [`fetch`] leaves a download.
pub(super) fn zip_in(scratch: &Path) -> PathBuf {
    scratch.join("package.zip")
}

/// An unpacked package stays where it is. Any other is unpacked within `scratch`.
pub(super) fn fetch(http: &Http, package: &Package, offer: &Offer, scratch: &Path) -> Result<Content> {
    let (dir, digests, zh) = match &offer.origin {
        Origin::Unpacked(dir) => (dir.clone(), Digests::default(), None),
        Origin::Zip(zip) => unpack(http, package, offer, zip, scratch)?,
        Origin::Download(url) => {
            http.download(&get(url.clone()), &format!("{package} {}", package.platform), &zip_in(scratch))?;
            unpack(http, package, offer, &zip_in(scratch), scratch)?
        }
    };
    if executable(&dir, &package.provider).is_none() {
        bail!(
            "the package has no file whose name starts with terraform-provider-{}",
            package.provider.type_name
        );
    }
    let h1 = checksum::of_unpacked(&dir, &digests, http.config.cache_dir.as_deref())?;
    let content = Content { h1, dir, zh };
    if !offer.expected.is_empty() && !content.matches(&offer.expected) {
        bail!("the package has the checksum {}, which is not one that its source lists", content.h1);
    }
    Ok(content)
}

fn unpack(
    http: &Http,
    package: &Package,
    offer: &Offer,
    zip: &Path,
    scratch: &Path,
) -> Result<(PathBuf, Digests, Option<String>)> {
    let (dir, zh) = (scratch.join("package"), checksum::of_zip(zip)?);
    // What is already known to be wrong is not even unpacked.
    if !offer.expected.is_empty() && offer.expected.iter().all(|it| it.starts_with("zh:") && *it != zh) {
        bail!("the archive has the checksum {zh}, which is not one that its source lists");
    }
    let digests = archive::unpack(&http.config.environment, zip, Format::Zip, &dir)?;
    // An archive made on Windows has no permissions.
    executable(&dir, &package.provider).map(|program| set_mode(&program, 0o755)).transpose()?;
    Ok((dir, digests, Some(zh)))
}
