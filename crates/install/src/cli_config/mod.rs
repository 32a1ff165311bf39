//! The user's settings: `.tofurc` or `.terraformrc`, the `*.tfrc` files, and the environment.

mod credentials;
mod method;
mod parse;
mod token_store;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use terrane_addr::Provider;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::Environment;

use crate::error::{Error, Result, bail};
use crate::files;
use crate::platform::{in_home, path_in, user_cache_dir};
pub(crate) use method::{Location, Method};
use parse::Node;
pub use token_store::TokenStore;

/// Has no `Debug`, because it holds tokens.
#[derive(Clone, Default)]
pub struct CliConfig {
    pub(crate) environment: Environment,
    /// Where terrane keeps what it can rebuild: checksums, schemas and providers. Without one, nothing is cached.
    pub cache_dir: Option<PathBuf>,
    /// Providers that run from a developer's folder, without versions or checksums.
    pub dev_overrides: BTreeMap<Provider, PathBuf>,
    /// Providers that `TF_REATTACH_PROVIDERS` says are running already.
    pub(crate) reattached: Vec<Provider>,
    /// `None` without a `provider_installation` block.
    pub(crate) methods: Option<Vec<Method>>,
    pub(crate) plugin_cache_dir: Option<PathBuf>,
    /// A package in `plugin_cache_dir` may be used although no checksum vouches for it.
    pub(crate) trusts_plugin_cache: bool,
    /// By host and service, instead of asking the host.
    pub(crate) services: BTreeMap<String, BTreeMap<String, String>>,
    tokens: BTreeMap<String, String>,
    /// The helper's name and arguments.
    credentials_helper: Option<(String, Vec<String>)>,
}

impl CliConfig {
    /// Reads the files and the environment. A faulty file is an error, since going on without it could
    /// download from somewhere that the user has ruled out.
    ///
    /// As in the reference, a file that a variable names is looked for in `start`, the folder before `-chdir`.
    pub fn load(environment: &Environment, start: &Path) -> (CliConfig, Diagnostics) {
        let cache_dir = user_cache_dir(environment);
        let mut config = CliConfig { environment: environment.clone(), cache_dir, ..CliConfig::default() };
        let mut diags = Diagnostics::new();
        let locate =
            |name| Some(start.join(name)).filter(|path| path.exists()).unwrap_or(environment.resolve(name));
        let named = environment
            .variable("TF_CLI_CONFIG_FILE")
            .or(environment.variable("TERRAFORM_CONFIG"))
            .map(locate);
        if let Some(missing) = named.as_ref().filter(|path| !path.exists()) {
            let detail = format!("The file {} does not exist.", missing.display());
            diags.push(Diagnostic::warning("Unable to open CLI configuration file", detail));
        }
        for path in named.map_or_else(|| usual_files(environment), |path| vec![path]) {
            if let Err(error) = config.read_file(&path) {
                diags.push(Diagnostic::error(
                    "Invalid CLI configuration",
                    format!("{}: {error}.", path.display()),
                ));
            }
        }
        diags.absorb(
            config.read_environment().map_err(|e| Diagnostic::error("Invalid environment", format!("{e}."))),
        );
        (config, diags)
    }

    /// The folder that `dev_overrides` gives for a provider.
    pub fn dev_override(&self, provider: &Provider) -> Option<&Path> {
        self.dev_overrides.iter().find(|(key, _)| key.same_as(provider)).map(|(_, dir)| dir.as_path())
    }

    /// The warning that commands show while `dev_overrides` are in effect.
    pub fn dev_overrides_warning(&self) -> Option<Diagnostic> {
        let line = |(provider, dir): (&Provider, &PathBuf)| {
            format!("\n - {} in {}", provider.for_display(), dir.display())
        };
        let lines: String = self.dev_overrides.iter().map(line).collect();
        let detail =
            format!("These providers are local builds, which may write state that no release reads:{lines}");
        (!lines.is_empty())
            .then(|| Diagnostic::warning("Provider development overrides are in effect", detail))
    }

    /// Whether a provider comes from a package, with an entry in the lock file.
    pub fn is_installable(&self, provider: &Provider) -> bool {
        !provider.is_builtin()
            && self.dev_override(provider).is_none()
            && !self.reattached.iter().any(|running| running.same_as(provider))
    }

    fn read_environment(&mut self) -> Result<()> {
        let variable = |name| self.environment.variable(name);
        self.plugin_cache_dir =
            path_in(&self.environment, "TF_PLUGIN_CACHE_DIR").or(self.plugin_cache_dir.take());
        self.trusts_plugin_cache |=
            variable("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE").is_some_and(|value| value != "0");
        self.tokens.extend(credentials::tokens_in(&self.environment));
        if let Some(text) = variable("TF_REATTACH_PROVIDERS") {
            let running: BTreeMap<String, serde::de::IgnoredAny> =
                serde_json::from_str(text).map_err(|e| Error::new(e).within("TF_REATTACH_PROVIDERS"))?;
            self.reattached = running.keys().map(|source| parse_provider(source)).collect::<Result<_>>()?;
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        files::read_optional(path)?.map_or(Ok(()), |text| self.read(&text))
    }

    /// Settings that do not concern installing, such as `disable_checkpoint`, have nothing to act on.
    pub(crate) fn read(&mut self, text: &str) -> Result<()> {
        for (name, node) in parse::parse(text)?.entries() {
            match name {
                "plugin_cache_dir" => {
                    let path = self.environment.expand(text_of(node, name)?);
                    self.plugin_cache_dir = Some(self.environment.resolve(path));
                }
                "plugin_cache_may_break_dependency_lock_file" => {
                    self.trusts_plugin_cache = node.text() == Some("true")
                }
                "provider_installation" => self.read_installation(node)?,
                "credentials" => {
                    for (host, block) in node.entries() {
                        if let Some(token) = block.get("token") {
                            self.tokens.insert(parse_host(host)?, text_of(token, "token")?.to_owned());
                        }
                    }
                }
                "credentials_helper" => {
                    for (helper, block) in node.entries() {
                        self.credentials_helper = Some((helper.to_owned(), texts_of(block, "args")?));
                    }
                }
                "host" => {
                    node.entries().into_iter().try_for_each(|(host, block)| self.read_host(host, block))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn read_host(&mut self, host: &str, block: &Node) -> Result<()> {
        let services = block.get("services").map(Node::entries).unwrap_or_default();
        let urls = services.into_iter().filter_map(|(id, url)| Some((id.to_owned(), url.text()?.to_owned())));
        self.services.insert(parse_host(host)?, urls.collect());
        Ok(())
    }

    fn read_installation(&mut self, block: &Node) -> Result<()> {
        if self.methods.is_some() {
            bail!("there may be only one provider_installation block");
        }
        let mut methods = Vec::new();
        for (kind, node) in block.entries() {
            if kind == "dev_overrides" {
                for (source, dir) in node.entries() {
                    self.dev_overrides
                        .insert(parse_provider(source)?, self.environment.resolve(text_of(dir, source)?));
                }
            } else {
                for item in node.items() {
                    methods.push(Method::read(&self.environment, kind, item)?);
                }
            }
        }
        self.methods = Some(methods);
        Ok(())
    }
}

fn config_dir(environment: &Environment) -> Option<PathBuf> {
    let xdg = || Some(path_in(environment, "XDG_CONFIG_HOME")?.join("opentofu"));
    in_home(environment, ".terraform.d").filter(|dir| dir.exists()).or_else(xdg)
}

fn usual_files(environment: &Environment) -> Vec<PathBuf> {
    let xdg = path_in(environment, "XDG_CONFIG_HOME").map(|dir| dir.join("opentofu/tofurc"));
    let main = [in_home(environment, ".tofurc"), in_home(environment, ".terraformrc"), xdg]
        .into_iter()
        .flatten()
        .find(|path| path.exists());
    let mut others = config_dir(environment).map(|dir| files::entries(&dir)).unwrap_or_default();
    others.retain(|path| [".tfrc", ".tfrc.json"].iter().any(|ending| files::name_of(path).ends_with(ending)));
    main.into_iter().chain(others).collect()
}

fn text_of<'a>(node: &'a Node, name: &str) -> Result<&'a str> {
    node.text().ok_or_else(|| Error::new(format!("{name} must be a string")))
}

fn texts_of(block: &Node, name: &str) -> Result<Vec<String>> {
    let items = block.get(name).map(Node::items).unwrap_or_default();
    items.iter().map(|item| text_of(item, &format!("each item of {name}")).map(str::to_owned)).collect()
}

fn parse_host(host: &str) -> Result<String> {
    Provider::normalize_host(host).map_err(|why| Error::new(format!("{host:?} {why}")))
}

fn parse_provider(source: &str) -> Result<Provider> {
    source.parse().map_err(|error: Diagnostic| Error::new(error.detail.trim_end_matches('.')))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_methods_overrides_and_tokens() {
        let mut config = CliConfig::default();
        let text = r#"
            credentials "Reg.Example:443" { token = "t" }
            provider_installation {
              dev_overrides { "acme/a" = "/dev/a" }
              filesystem_mirror { path = "/m" include = ["acme/*"] exclude = ["acme/b"] }
              direct {}
            }"#;
        config.read(text).unwrap();
        let provider = |source: &str| source.parse::<Provider>().unwrap();
        assert_eq!(config.token_for("reg.example").unwrap().as_deref(), Some("t"));
        assert!(!config.is_installable(&provider("registry.terraform.io/acme/a")));
        let mirror = &config.methods.as_ref().unwrap()[0];
        let served =
            ["acme/c", "acme/b", "other/c", "x.example/acme/c"].map(|it| mirror.serves(&provider(it)));
        assert_eq!(served, [true, false, false, false]);
    }

    #[test]
    fn faulty_methods_are_named() {
        for (method, cause) in [
            ("oci_mirror {}", "oci_mirror"),
            ("filesystem_mirror {}", "path"),
            ("network_mirror { url = \"http://127.0.0.1/\" }", "https"),
            ("direct { include = [\"a\"] }", "pattern"),
        ] {
            let error =
                CliConfig::default().read(&format!("provider_installation {{ {method} }}")).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
