//! Filesystem mirrors, which hold unpacked packages or zip files.

use std::path::{Path, PathBuf};

use terrane_addr::Provider;
use terrane_config::Version;

use super::Package;
use super::fetch::{Offer, Origin};
use crate::files;

/// A mirror may spell a namespace with capitals, as its owner does.
fn provider_dir(root: &Path, provider: &Provider) -> Option<PathBuf> {
    [&provider.host, &provider.namespace, &provider.type_name].iter().try_fold(
        root.to_owned(),
        |dir, name| {
            files::entries(&dir).into_iter().rfind(|path| files::name_of(path).eq_ignore_ascii_case(name))
        },
    )
}

/// The folders and zip files of a provider, each with its version and a zip file's platform. Their names may
/// spell a version in any way.
fn releases(root: &Path, provider: &Provider) -> Vec<(PathBuf, Version, Option<String>)> {
    let prefix = format!("terraform-provider-{}_", provider.type_name);
    let release = |path: PathBuf| {
        let name = files::name_of(&path).to_owned();
        let packed = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(".zip")?.split_once('_'));
        let (version, platform) =
            packed.map_or((&*name, None), |(version, platform)| (version, Some(platform.into())));
        Some((path, Version::parse(version).ok()?, platform))
    };
    provider_dir(root, provider).iter().flat_map(|dir| files::entries(dir)).filter_map(release).collect()
}

pub(super) fn versions(root: &Path, provider: &Provider) -> Vec<Version> {
    releases(root, provider).into_iter().map(|(_, version, _)| version).collect()
}

pub(super) fn offer(root: &Path, package: &Package) -> Option<Offer> {
    let (wanted, mut found) = (package.platform.to_string(), releases(root, &package.provider));
    found.retain(|(_, version, _)| *version == package.version);
    let unpacked = found.iter().map(|(path, ..)| path.join(&wanted)).find(|dir| dir.is_dir());
    let zip =
        || found.into_iter().find(|(path, _, platform)| platform.as_ref() == Some(&wanted) && path.is_file());
    let origin = unpacked.map(Origin::Unpacked).or_else(|| Some(Origin::Zip(zip()?.0)))?;
    Some(Offer { origin, expected: Vec::new(), vouched: Vec::new(), assurance: "unauthenticated".into() })
}
