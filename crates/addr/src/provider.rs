//! The source address of a provider, such as `registry.opentofu.org/hashicorp/aws`.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use terrane_diag::Diagnostic;

use crate::Name;

/// The host of a source address that gives none.
pub const OPENTOFU_HOST: &str = "registry.opentofu.org";
/// The host that Terraform records for a source address that gives none.
pub const TERRAFORM_HOST: &str = "registry.terraform.io";
pub const BUILTIN_HOST: &str = "terraform.io";

const DEFAULT_NAMESPACE: &str = "hashicorp";
const BUILTIN_NAMESPACE: &str = "builtin";
/// Stands for the namespace that Terraform 0.12 did not record.
const LEGACY_NAMESPACE: &str = "-";

/// `==` compares the spelling. [`Provider::same_as`] also equates the two default registries.
/// Every object and every change names one, so it is a single pointer.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Provider(Arc<SourceParts>);

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SourceParts {
    pub host: Name,
    pub namespace: Name,
    pub type_name: Name,
}

impl std::ops::Deref for Provider {
    type Target = SourceParts;

    fn deref(&self) -> &SourceParts {
        &self.0
    }
}

impl Provider {
    pub fn new(host: impl Into<Name>, namespace: impl Into<Name>, type_name: impl Into<Name>) -> Self {
        let (host, namespace, type_name) = (host.into(), namespace.into(), type_name.into());
        Provider(Arc::new(SourceParts { host, namespace, type_name }))
    }

    /// The provider of `terraform_data` and `terraform_remote_state`.
    pub fn builtin() -> Self {
        static BUILTIN: LazyLock<Provider> =
            LazyLock::new(|| Provider::new(BUILTIN_HOST, BUILTIN_NAMESPACE, "terraform"));
        BUILTIN.clone()
    }

    /// The provider that a local name means when `required_providers` gives no source for it.
    pub fn implied(local_name: &str) -> Self {
        match local_name {
            "terraform" => Provider::builtin(),
            _ => Provider::new(OPENTOFU_HOST, DEFAULT_NAMESPACE, local_name.to_lowercase()),
        }
    }

    /// A provider as Terraform 0.12 recorded it: by its type alone.
    pub fn legacy(type_name: &str) -> Self {
        Provider::new(OPENTOFU_HOST, LEGACY_NAMESPACE, type_name)
    }

    pub fn is_builtin(&self) -> bool {
        &*self.host == BUILTIN_HOST && &*self.namespace == BUILTIN_NAMESPACE
    }

    pub fn is_legacy(&self) -> bool {
        self.is_in_default_registry() && &*self.namespace == LEGACY_NAMESPACE
    }

    pub fn is_in_default_registry(&self) -> bool {
        matches!(&*self.host, OPENTOFU_HOST | TERRAFORM_HOST)
    }

    /// The spelling to use as a map key: OpenTofu's host for either default registry.
    #[must_use]
    pub fn canonical(&self) -> Self {
        if &*self.host == TERRAFORM_HOST { self.with_host(OPENTOFU_HOST) } else { self.clone() }
    }

    #[must_use]
    pub fn with_host(&self, host: impl Into<Name>) -> Self {
        Provider::new(host, self.namespace.clone(), self.type_name.clone())
    }

    pub fn same_as(&self, other: &Provider) -> bool {
        self == other
            || (self.type_name == other.type_name
                && self.namespace == other.namespace
                && self.is_in_default_registry()
                && other.is_in_default_registry())
    }

    /// The address without the default host, for messages.
    pub fn for_display(&self) -> String {
        match &*self.host {
            OPENTOFU_HOST => format!("{}/{}", self.namespace, self.type_name),
            _ => self.to_string(),
        }
    }

    /// Checks a namespace, a type or a local name, and returns it in lower case, or why it is invalid.
    pub fn normalize_part(part: &str) -> Result<String, &'static str> {
        if part.is_empty() {
            Err("must not be empty")
        } else if !part.chars().all(|c| c.is_alphanumeric() || c == '-') {
            Err("must contain only letters, digits and dashes")
        } else if part.starts_with('-') || part.ends_with('-') {
            Err("must not start or end with a dash")
        } else if part.contains("--") {
            Err("must not have two dashes in a row")
        } else {
            Ok(part.to_lowercase())
        }
    }

    /// Checks a host name with an optional port, and returns it in lower case without the default port.
    pub fn normalize_host(host: &str) -> Result<String, &'static str> {
        let (name, port) = match host.split_once(':') {
            Some((name, port)) => (name, port.parse::<u16>().map_err(|_| "has an invalid port number")?),
            None => (host, 443),
        };
        let is_label = |label: &str| {
            !label.is_empty()
                && !label.starts_with('-')
                && !label.ends_with('-')
                && label.chars().all(|c| c.is_alphanumeric() || c == '-')
        };
        if !name.split('.').all(is_label) {
            return Err("is not a valid host name");
        }
        Ok(if port == 443 { name.to_lowercase() } else { format!("{}:{port}", name.to_lowercase()) })
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.type_name)
    }
}

/// Reads a source string: `[[host/]namespace/]type`.
impl FromStr for Provider {
    type Err = Diagnostic;

    fn from_str(source: &str) -> Result<Self, Diagnostic> {
        let parts: Vec<&str> = source.split('/').collect();
        let (host, namespace, type_name) = match parts[..] {
            _ if parts.contains(&"") => return Err(malformed(source)),
            [type_name] => (OPENTOFU_HOST, DEFAULT_NAMESPACE, type_name),
            [namespace, type_name] => (OPENTOFU_HOST, namespace, type_name),
            [host, namespace, type_name] => (host, namespace, type_name),
            _ => return Err(malformed(source)),
        };
        let invalid = |what: &str, part: &str, why: &str| {
            Diagnostic::error(format!("Invalid provider {what}"), format!("In {source:?}, {part:?} {why}."))
        };
        let provider = Provider::new(
            Provider::normalize_host(host).map_err(|why| invalid("source hostname", host, why))?,
            match namespace {
                LEGACY_NAMESPACE => namespace.to_owned(),
                _ => {
                    Provider::normalize_part(namespace).map_err(|why| invalid("namespace", namespace, why))?
                }
            },
            Provider::normalize_part(type_name).map_err(|why| invalid("type", type_name, why))?,
        );
        if namespace == LEGACY_NAMESPACE && !provider.is_in_default_registry() {
            return Err(invalid("namespace", namespace, "is a namespace only in the default registry"));
        }
        if provider.type_name.starts_with("terraform-") {
            let error =
                invalid("type", type_name, "has the prefix of a repository's name, which a type omits");
            let bare = provider.type_name.strip_prefix("terraform-provider-");
            return Err(error.maybe_hint(bare.map(|bare| format!("Did you mean \"{namespace}/{bare}\"?"))));
        }
        Ok(provider)
    }
}

fn malformed(source: &str) -> Diagnostic {
    Diagnostic::error(
        "Invalid provider source string",
        format!("{source:?} does not have the form \"[hostname/][namespace/]name\"."),
    )
}
