//! Which proxy a request takes. The rules are those of Go's programs, so terrane goes where its providers go.

use std::net::IpAddr;

use ipnet::IpNet;
use terrane_environment::Environment;
use url::{Host, Url};

/// What is not set here comes from `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, or the same in lower case.
#[derive(Clone, Default)]
pub struct Proxies {
    pub http: Option<String>,
    pub https: Option<String>,
    /// Names, addresses and networks, separated by commas.
    pub except: Option<String>,
}

impl Proxies {
    pub(crate) fn or_those_of(self, environment: &Environment) -> Proxies {
        let variable = |name: &str| {
            environment.variable(&name.to_uppercase()).or(environment.variable(name)).map(str::to_owned)
        };
        Proxies {
            // A proxy that is set for HTTP by hand is the last choice for HTTPS too.
            https: self.https.or_else(|| variable("https_proxy")).or(self.http.clone()),
            http: self.http.or_else(|| variable("http_proxy")),
            except: self.except.or_else(|| variable("no_proxy")),
        }
    }

    /// `None` for a direct connection. An error does not quote the address, which may hold a password.
    pub(crate) fn choose(&self, url: &Url) -> Result<Option<Url>, String> {
        let chosen = if url.scheme() == "https" { &self.https } else { &self.http };
        let is_exempt = self.except.iter().flat_map(|list| list.split(',')).any(|entry| exempts(entry, url));
        let Some(text) = chosen.as_deref().filter(|_| !is_exempt && !is_local(url)) else { return Ok(None) };
        let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
        let is_usable =
            |it: &Url| it.has_host() && matches!(it.scheme(), "http" | "https" | "socks5" | "socks5h");
        let unusable = || format!("the proxy for {} must be an http, https or socks5 URL", url.scheme());
        Url::parse(&text).ok().filter(is_usable).map(Some).ok_or_else(unusable)
    }
}

/// This machine and its metadata services, which no proxy can reach.
fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => matches!(name, "localhost" | "metadata.google.internal"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_link_local(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.segments()[..2] == [0xfd00, 0xec2],
        None => false,
    }
}

fn exempts(entry: &str, url: &Url) -> bool {
    let entry = entry.trim().to_lowercase();
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let with_port = entry.rsplit_once(':').filter(|(name, _)| !name.contains(':') || name.ends_with(']'));
    let (name, port) = with_port.unwrap_or((&entry, ""));
    let name = name.trim_matches(['[', ']']);
    let has_name = match (address, name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        (Some(address), _) => name.parse() == Ok(address),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    };
    entry == "*" || (has_name && (port.is_empty() || port.parse().ok() == url.port_or_known_default()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_name_hosts_domains_networks_and_ports() {
        for (entry, url, expected) in [
            ("*", "http://10.0.0.1", true),
            ("", "http://a.test.", false),
            (" A.test ", "http://a.test", true),
            ("a.test", "http://b.a.test", true),
            ("a.test", "http://ba.test", false),
            (".a.test", "http://a.test", false),
            ("*.a.test", "http://a.test", false),
            ("*.a.test", "http://c.b.a.test", true),
            ("*.a.test:443", "https://b.a.test", true),
            ("a.test:443", "http://a.test", false),
            ("10.0.0.0/8", "http://10.1.2.3:81", true),
            ("10.0.0.0/8", "http://11.1.2.3", false),
            (".2.3", "http://10.1.2.3", false),
            ("2001:db8::1", "http://[2001:db8:0::1]:81", true),
            ("[2001:db8::1]:81", "http://[2001:db8::1]:82", false),
        ] {
            assert_eq!(exempts(entry, &url.parse().unwrap()), expected, "{entry} on {url}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_variable() {
        let environment = Environment::default()
            .with_variable("ALL_PROXY", "all:1")
            .with_variable("http_proxy", "lower:1")
            .with_variable("HTTP_PROXY", "upper:1");
        let proxies = Proxies::default().or_those_of(&environment);
        let chosen = |url: &str| proxies.choose(&url.parse().unwrap()).unwrap().map(String::from);
        assert_eq!(chosen("http://a.test").as_deref(), Some("http://upper:1/"));
        assert_eq!([chosen("https://a.test"), chosen("http://localhost:81")], [None, None]);
    }
}
