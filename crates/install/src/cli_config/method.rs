//! One way of getting providers, from a `provider_installation` block.

use std::path::PathBuf;

use terrane_addr::{OPENTOFU_HOST, Provider};
use terrane_environment::Environment;
use url::Url;

use super::parse::Node;
use super::{text_of, texts_of};
use crate::error::{Error, Result, bail};

#[derive(Clone, Debug)]
pub(crate) enum Location {
    /// Each provider's own registry.
    Direct,
    Folder(PathBuf),
    Network(Url),
}

impl Location {
    pub fn network(url: &str) -> Result<Location> {
        match Url::parse(&format!("{}/", url.trim_end_matches('/'))) {
            Ok(url) if url.scheme() == "https" => Ok(Location::Network(url)),
            _ => bail!("the URL of a network mirror must start with https://"),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Method {
    pub location: Location,
    /// Addresses in which any part may be `*`. None means all.
    include: Vec<Provider>,
    exclude: Vec<Provider>,
}

impl Method {
    pub fn for_all(location: Location) -> Method {
        Method { location, include: Vec::new(), exclude: Vec::new() }
    }

    pub(super) fn read(environment: &Environment, kind: &str, block: &Node) -> Result<Method> {
        let required = |name: &str| match block.get(name) {
            Some(node) => text_of(node, name),
            None => Err(Error::new(format!("a {kind} block needs the argument {name:?}"))),
        };
        let location = match kind {
            "direct" => Location::Direct,
            "filesystem_mirror" => Location::Folder(environment.resolve(required("path")?)),
            "network_mirror" => Location::network(required("url")?)?,
            _ => bail!("the installation method {kind:?} is not supported"),
        };
        let patterns = |name| texts_of(block, name)?.iter().map(|text| pattern(text)).collect::<Result<_>>();
        Ok(Method { location, include: patterns("include")?, exclude: patterns("exclude")? })
    }

    /// A pattern for either default registry covers both, so that Terraform's settings keep their meaning.
    pub fn serves(&self, provider: &Provider) -> bool {
        let provider = provider.canonical();
        let fits = |pattern: &str, part: &str| pattern == "*" || pattern == part;
        let matches = |pattern: &Provider| {
            fits(&pattern.host, &provider.host)
                && fits(&pattern.namespace, &provider.namespace)
                && fits(&pattern.type_name, &provider.type_name)
        };
        (self.include.is_empty() || self.include.iter().any(matches)) && !self.exclude.iter().any(matches)
    }
}

fn pattern(text: &str) -> Result<Provider> {
    match text.to_lowercase().split('/').collect::<Vec<_>>()[..] {
        [namespace, name] => Ok(Provider::new(OPENTOFU_HOST, namespace, name)),
        [host, namespace, name] => {
            Ok(Provider::new(host.trim_end_matches(":443"), namespace, name).canonical())
        }
        _ => bail!("the pattern {text:?} does not have the form \"[hostname/]namespace/name\""),
    }
}
