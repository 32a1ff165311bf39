//! Provider configurations: as a module names them, and as state records them.

use std::cell::RefCell;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;

use crate::module::Prefix;
use crate::steps::Steps;
use crate::{InstanceKey, ModulePath, Name, Provider};

/// A provider configuration by the name it has within one module: `aws` or `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LocalProviderConfig {
    pub local_name: Name,
    pub alias: Option<Name>,
}

impl LocalProviderConfig {
    pub fn new(local_name: impl Into<Name>, alias: Option<Name>) -> Self {
        LocalProviderConfig { local_name: local_name.into(), alias }
    }
}

impl fmt::Display for LocalProviderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.local_name)?;
        write_alias(f, self.alias.as_ref())
    }
}

/// One `provider` block, written or implied: `module.m.provider["host/namespace/type"].alias`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsProviderConfig {
    pub module: ModulePath,
    pub provider: Provider,
    pub alias: Option<Name>,
}

impl AbsProviderConfig {
    /// The root module's configuration of `provider` that has no alias.
    pub fn root_default(provider: Provider) -> Self {
        AbsProviderConfig { module: ModulePath::root(), provider, alias: None }
    }

    pub fn instance(&self, key: InstanceKey) -> ProviderInstance {
        ProviderInstance { config: self.clone(), key }
    }

    /// See [`Provider::canonical`].
    #[must_use]
    pub fn canonical(&self) -> Self {
        AbsProviderConfig { provider: self.provider.canonical(), ..self.clone() }
    }

    /// See [`Provider::same_as`].
    pub fn same_as(&self, other: &AbsProviderConfig) -> bool {
        self.module == other.module && self.alias == other.alias && self.provider.same_as(&other.provider)
    }
}

impl fmt::Display for AbsProviderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}provider[\"{}\"]", Prefix(&self.module), self.provider)?;
        write_alias(f, self.alias.as_ref())
    }
}

impl FromStr for AbsProviderConfig {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(provider_config)
    }
}

/// One instance of a provider configuration. It has a key if the block has `for_each`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderInstance {
    pub config: AbsProviderConfig,
    pub key: InstanceKey,
}

impl ProviderInstance {
    /// See [`Provider::same_as`].
    pub fn same_as(&self, other: &ProviderInstance) -> bool {
        self.key == other.key && self.config.same_as(&other.config)
    }
}

impl From<AbsProviderConfig> for ProviderInstance {
    fn from(config: AbsProviderConfig) -> Self {
        ProviderInstance { config, key: InstanceKey::None }
    }
}

impl fmt::Display for ProviderInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.config, self.key)
    }
}

impl FromStr for ProviderInstance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        thread_local! {
            /// A saved plan or a journal names one provider for many objects in a row.
            static LAST: RefCell<Option<(String, ProviderInstance)>> = const { RefCell::new(None) };
        }
        LAST.with_borrow_mut(|last| match last {
            Some((known, parsed)) if known == text => Ok(parsed.clone()),
            _ => Steps::from_text(text)?
                .whole(|steps| Ok(ProviderInstance { config: provider_config(steps)?, key: steps.key()? }))
                .inspect(|parsed| *last = Some((text.to_owned(), parsed.clone()))),
        })
    }
}

fn write_alias(f: &mut fmt::Formatter<'_>, alias: Option<&Name>) -> fmt::Result {
    alias.map_or(Ok(()), |alias| write!(f, ".{alias}"))
}

/// Reads the present form, and Terraform 0.12's `provider.type.alias`.
fn provider_config(steps: &mut Steps) -> Result<AbsProviderConfig, Diagnostic> {
    let module = steps.module_path()?;
    steps.keyword("provider")?;
    let provider = match steps.key()? {
        InstanceKey::Str(source) => source.parse()?,
        InstanceKey::Int(_) => return Err(steps.expected("a provider's source address")),
        InstanceKey::None => match &*steps.name("a provider's source address")? {
            "terraform" => Provider::builtin(),
            type_name => Provider::legacy(type_name),
        },
    };
    Ok(AbsProviderConfig { module, provider, alias: steps.optional_name() })
}
