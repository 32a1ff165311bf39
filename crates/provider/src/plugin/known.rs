//! The providers that may be given a shortcut which they could observe.
//!
//! Providers are other people's programs. One may build its schema from a file or a URL, and another may spend a
//! one-time token when it is configured, and the protocol has no way to ask. So a shortcut is taken only for a
//! provider that is listed here, and every other is run as the reference runs it.

use std::io::Read;
use std::path::Path;

use terrane_addr::Provider as Address;

/// They work on their arguments and on local files alone, so a fresh process behaves as the old one would.
/// `external` is not among them, because the programs that it starts can watch it.
const SESSIONLESS: &[&str] = &[
    "hashicorp/archive",
    "hashicorp/cloudinit",
    "hashicorp/local",
    "hashicorp/null",
    "hashicorp/random",
    "hashicorp/time",
    "hashicorp/tls",
];

/// Those among them that have no settings and touch no file, so that no folder matters to them.
const SELF_CONTAINED: &[&str] =
    &["hashicorp/cloudinit", "hashicorp/null", "hashicorp/random", "hashicorp/time"];

/// Besides those above. Their schemas are compiled in, and vary at most with the variables that the cache's key covers.
const FIXED_SCHEMA: &[&str] = &[
    "hashicorp/aws",
    "hashicorp/awscc",
    "hashicorp/azuread",
    "hashicorp/azurerm",
    "hashicorp/external",
    "hashicorp/google",
    "hashicorp/google-beta",
    "hashicorp/http",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shortcuts {
    /// The schema of an earlier run may stand in for asking.
    pub caches_schema: bool,
    /// A fresh process may take over in the middle of a run.
    pub restarts: bool,
    /// One process may be configured and used by several roots at once, and by a plan and then its apply.
    /// It has nothing to clean up.
    pub shares_process: bool,
    /// Its verdict on a configuration depends on nothing else, so one that it has accepted is not sent again.
    pub validates_once: bool,
}

impl Shortcuts {
    pub fn safe_for(address: &Address, executable: &Path) -> Shortcuts {
        let name = format!("{}/{}", address.namespace, address.type_name);
        let is_in = |list: &[&str]| address.is_in_default_registry() && list.contains(&name.as_str());
        let restarts = is_in(SESSIONLESS);
        let caches_schema = restarts || is_in(FIXED_SCHEMA);
        if caches_schema && !is_script(executable) {
            let is_self_contained = is_in(SELF_CONTAINED);
            Shortcuts {
                caches_schema,
                restarts,
                shares_process: is_self_contained,
                validates_once: is_self_contained,
            }
        } else {
            Shortcuts::default()
        }
    }

    /// What is left for a build that its developer is still changing.
    pub fn for_development(self) -> Shortcuts {
        Shortcuts { restarts: self.restarts, ..Shortcuts::default() }
    }
}

/// A wrapper can run anything, whatever its address and its checksum are.
fn is_script(executable: &Path) -> bool {
    let mut start = [0; 2];
    std::fs::File::open(executable).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && &start == b"#!"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_program_gets_shortcuts() {
        let program = std::env::current_exe().unwrap();
        let of = |source: &str, path: &Path| {
            let Shortcuts { caches_schema, restarts, .. } =
                Shortcuts::safe_for(&source.parse().unwrap(), path);
            (caches_schema, restarts)
        };
        assert_eq!(of("registry.terraform.io/hashicorp/random", &program), (true, true));
        assert_eq!(of("hashicorp/aws", &program), (true, false));
        for stranger in ["acme/random", "example.test/hashicorp/random", "hashicorp/vault"] {
            assert_eq!(of(stranger, &program), (false, false), "{stranger}");
        }
        let wrapper = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&wrapper, "#!/bin/sh\n").unwrap();
        assert_eq!(of("hashicorp/random", wrapper.path()), (false, false));
    }
}
