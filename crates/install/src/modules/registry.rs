//! The module registry protocol.

use serde::Deserialize;
use terrane_config::{Constraints, ModuleSource, RegistrySource, Version, parse_version};
use terrane_http::Reply;

use super::fetch::{ADDRESS_HEADER, remote_source};
use crate::concurrent::Memo;
use crate::error::{Error, Result, bail};
use crate::http::{Http, json};

#[derive(Deserialize)]
struct Listing {
    modules: Vec<ListedModule>,
}

#[derive(Deserialize)]
struct ListedModule {
    versions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    location: String,
}

/// Asks each question once, however many calls a module has.
#[derive(Default)]
pub(super) struct Registries {
    versions: Memo<Result<Vec<String>>>,
    locations: Memo<Result<ModuleSource>>,
}

impl Registries {
    /// The newest version that the constraints allow, and where its package is.
    pub fn resolve(
        &self,
        http: &Http,
        source: &RegistrySource,
        constraints: &Constraints,
    ) -> Result<(Version, ModuleSource)> {
        let name = format!("{}/{}/{}", source.namespace, source.name, source.system);
        let key = |path: &str| format!("{}/{name}/{path}", source.host());
        let ask = |path: &str| http.ask(source.host(), "modules.v1", &format!("{name}/{path}"));
        let unknown = || Error::new(format!("the registry {} has no module {name}", source.host()));
        let listed = self.versions.get(&key("versions"), || {
            let modules = json::<Listing>(&ask("versions")?.ok_or_else(unknown)?)?.modules;
            Ok(modules.into_iter().take(1).flat_map(|module| module.versions).map(|it| it.version).collect())
        })?;
        let parsed = listed.iter().filter_map(|written| Some((parse_version(written).ok()?, written)));
        // Of equals, the first that is listed.
        let allowed = parsed.filter(|(version, _)| constraints.allows(version));
        let Some((version, written)) = allowed.min_by(|a, b| b.0.cmp_precedence(&a.0)) else {
            bail!("no available version matches the version constraint \"{constraints}\"")
        };
        // The reference asks by the normal form. A registry that lists another may know only that.
        let found = self.locations.get(&key(written), || {
            let reply = match ask(&format!("{version}/download"))? {
                None if *written != version.to_string() => ask(&format!("{written}/download"))?,
                reply => reply,
            };
            location(&reply.ok_or_else(unknown)?)
        })?;
        Ok((version, found))
    }
}

fn location(reply: &Reply) -> Result<ModuleSource> {
    let in_body = reply.json::<Download>().ok().map(|download| download.location);
    let address = in_body.as_deref().or(reply.header(ADDRESS_HEADER));
    remote_source(
        address.ok_or_else(|| Error::new("the registry gave no address for the package"))?,
        &reply.url,
    )
}
