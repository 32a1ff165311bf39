//! The places that providers come from, asked in order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use terrane_addr::{OPENTOFU_HOST, Provider, TERRAFORM_HOST};
use terrane_config::{Constraints, Version};
use terrane_diag::Diagnostic;
use terrane_http::public_form;

use super::fetch::Offer;
use super::{Package, folder, network_mirror, registry};
use crate::cli_config::{Location, Method};
use crate::error::{Error, Result, bail};
use crate::http::Http;
use crate::platform::implied_mirrors;

/// Where to get providers.
pub enum Mirror {
    /// What the CLI configuration says.
    Configured,
    /// No mirror: each provider's own registry.
    None,
    Folders(Vec<PathBuf>),
    Network(String),
}

pub(super) struct Sources<'a> {
    pub http: Http<'a>,
    methods: Vec<Method>,
    /// Nothing is configured, so a provider that is in one of the usual folders is not looked for online.
    is_implied: bool,
    /// What the registries that were asked said about each provider.
    remarks: Mutex<BTreeMap<Provider, Vec<String>>>,
}

impl<'a> Sources<'a> {
    pub fn new(http: Http<'a>, mirror: Mirror) -> Result<Sources<'a>> {
        let environment = &http.config.environment;
        let folders =
            |dirs: Vec<PathBuf>| dirs.into_iter().map(|dir| Location::Folder(environment.resolve(dir)));
        let is_implied = matches!(mirror, Mirror::Configured) && http.config.methods.is_none();
        let locations = match (mirror, &http.config.methods) {
            (Mirror::Configured, Some(methods)) => {
                return Ok(Sources { methods: methods.clone(), http, is_implied, remarks: Mutex::default() });
            }
            (Mirror::Configured, None) => {
                let present = implied_mirrors(environment).into_iter().filter(|dir| dir.is_dir()).collect();
                folders(present).chain([Location::Direct]).collect()
            }
            (Mirror::None, _) => vec![Location::Direct],
            (Mirror::Folders(dirs), _) => folders(dirs).collect(),
            (Mirror::Network(url), _) => vec![Location::network(&url)?],
        };
        Ok(Sources {
            http,
            methods: locations.into_iter().map(Method::for_all).collect(),
            is_implied,
            remarks: Mutex::default(),
        })
    }

    /// Each place to ask, with the address to ask for. A mirror made for one peer serves the other too.
    fn places(&self, provider: &Provider) -> Vec<(&Location, Provider)> {
        let other_host = if &*provider.host == OPENTOFU_HOST { TERRAFORM_HOST } else { OPENTOFU_HOST };
        let locations =
            || self.methods.iter().filter(|method| method.serves(provider)).map(|method| &method.location);
        let mirrors =
            locations().filter(|it| provider.is_in_default_registry() && !matches!(it, Location::Direct));
        let mut places: Vec<_> = locations().map(|location| (location, provider.clone())).collect();
        places.extend(mirrors.map(|location| (location, provider.with_host(other_host))));
        let is_local = |(location, address): &(&Location, Provider)| matches!(location, Location::Folder(dir) if !folder::versions(dir, address).is_empty());
        if self.is_implied && places.iter().any(is_local) {
            places.retain(is_local);
        }
        places
    }

    /// The newest version that the constraints allow, and the address under which it was found.
    pub fn newest(&self, provider: &Provider, constraints: &Constraints) -> Result<(Provider, Version)> {
        let (mut best, mut is_known) = (None::<(Provider, Version)>, false);
        for (location, address) in self.places(provider) {
            if best.is_some() && address != *provider {
                break;
            }
            let versions = match location {
                Location::Direct => self.registry_versions(&address)?,
                Location::Folder(dir) => folder::versions(dir, &address),
                Location::Network(url) => network_mirror::versions(&self.http, url, &address)?,
            };
            is_known |= !versions.is_empty();
            let newest = versions.into_iter().filter(|version| constraints.allows(version)).max();
            if newest.as_ref() > best.as_ref().map(|(_, version)| version) {
                best = newest.map(|version| (address, version));
            }
        }
        match best {
            Some(best) => Ok(best),
            None if is_known => bail!("no available releases match the given constraints \"{constraints}\""),
            None => Err(self.not_found(provider, "it")),
        }
    }

    pub fn offer(&self, package: &Package) -> Result<Offer> {
        for (location, provider) in self.places(&package.provider) {
            let package = &Package { provider, ..package.clone() };
            let offer = match location {
                Location::Direct => {
                    if !self.remarks.lock().contains_key(&package.provider) {
                        // A locked version needs no listing, but that is where the remarks are.
                        let _ = self.registry_versions(&package.provider);
                    }
                    registry::offer(&self.http, package)?
                }
                Location::Folder(dir) => folder::offer(dir, package),
                Location::Network(url) => network_mirror::offer(&self.http, url, package)?,
            };
            if let Some(offer) = offer {
                return Ok(offer);
            }
        }
        Err(self
            .not_found(&package.provider, &format!("version {} for {}", package.version, package.platform)))
    }

    fn registry_versions(&self, provider: &Provider) -> Result<Vec<Version>> {
        let listing = registry::Listing::of(&self.http, provider)?;
        self.remarks.lock().insert(provider.clone(), listing.warnings.clone().unwrap_or_default());
        Ok(listing.versions())
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        let warning = |(provider, remarks): (&Provider, &Vec<String>)| {
            let lines: String =
                remarks.iter().map(|it| format!("\n- {}", it.replace(char::is_control, " "))).collect();
            let detail = format!("The registry says about {provider}:{lines}");
            (!lines.is_empty())
                .then(|| Diagnostic::warning("Additional provider information from registry", detail))
        };
        self.remarks.lock().iter().filter_map(warning).collect()
    }

    fn not_found(&self, provider: &Provider, what: &str) -> Error {
        let name = |(location, _): (&Location, Provider)| match location {
            Location::Direct => format!("the registry {}", provider.host),
            Location::Folder(dir) => self.http.config.environment.relative(dir).display().to_string(),
            Location::Network(url) => public_form(url),
        };
        let names: Vec<_> =
            self.places(provider).into_iter().filter(|(_, it)| it == provider).map(name).collect();
        match names.is_empty() {
            true => Error::new("no installation method in the CLI configuration covers it"),
            false => Error::new(format!("{what} was not found in {}", names.join(" or "))),
        }
    }
}
