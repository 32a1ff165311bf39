//! Resources, from a block within its module to one instance within one module instance.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use terrane_diag::Diagnostic;
use terrane_syntax::Traversal;

use crate::module::Prefix;
use crate::steps::Steps;
use crate::{InstanceKey, ModuleInstance, ModulePath, Name};

/// The variants are in the order in which resources are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ResourceMode {
    Ephemeral,
    Data,
    Managed,
}

impl ResourceMode {
    /// The word that state and JSON output use.
    pub fn as_str(self) -> &'static str {
        match self {
            ResourceMode::Ephemeral => "ephemeral",
            ResourceMode::Data => "data",
            ResourceMode::Managed => "managed",
        }
    }

    /// The type of the block that declares such a resource.
    pub fn block_type(self) -> &'static str {
        match self {
            ResourceMode::Managed => "resource",
            ResourceMode::Ephemeral | ResourceMode::Data => self.as_str(),
        }
    }

    pub(crate) fn from_keyword(word: &str) -> Option<Self> {
        [Self::Managed, Self::Data, Self::Ephemeral].into_iter().find(|mode| mode.block_type() == word)
    }
}

/// A resource block, seen from its own module.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Resource {
    pub mode: ResourceMode,
    pub type_name: Name,
    pub name: Name,
}

impl Ord for Resource {
    fn cmp(&self, other: &Self) -> Ordering {
        let types = || cmp_names(&self.type_name, &other.type_name);
        self.mode.cmp(&other.mode).then_with(types).then_with(|| cmp_names(&self.name, &other.name))
    }
}

impl PartialOrd for Resource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Names are so short that comparing eight bytes at a time beats a call of `memcmp`.
#[inline]
fn cmp_names(ours: &str, theirs: &str) -> Ordering {
    if std::ptr::eq(ours, theirs) {
        return Ordering::Equal;
    }
    let (mut ours, mut theirs) = (ours.as_bytes(), theirs.as_bytes());
    // If these are equal, so is whatever is left after the whole words.
    let ends_alike =
        ours.len() == theirs.len() && ours.len() >= 8 && ours.last_chunk::<8>() == theirs.last_chunk();
    while let (Some((one, our_rest)), Some((other, their_rest))) =
        (ours.split_first_chunk(), theirs.split_first_chunk())
    {
        if one != other {
            return u64::from_be_bytes(*one).cmp(&u64::from_be_bytes(*other));
        }
        (ours, theirs) = (our_rest, their_rest);
    }
    if ends_alike { Ordering::Equal } else { ours.iter().cmp(theirs) }
}

impl Resource {
    pub fn new(mode: ResourceMode, type_name: impl Into<Name>, name: impl Into<Name>) -> Self {
        Resource { mode, type_name: type_name.into(), name: name.into() }
    }

    pub fn is_managed(&self) -> bool {
        self.mode == ResourceMode::Managed
    }

    /// The local name of the provider that a resource without a `provider` argument uses.
    pub fn implied_provider(&self) -> &str {
        self.type_name.split('_').next().unwrap_or_default()
    }

    /// The words before the name.
    fn qualifiers(&self) -> impl Iterator<Item = &str> {
        // A type that is itself a keyword can be told apart only with the optional `resource.` before it.
        let is_keyword = |word| word == "module" || ResourceMode::from_keyword(word).is_some();
        let mode = (!self.is_managed() || is_keyword(&self.type_name)).then(|| self.mode.block_type());
        mode.into_iter().chain([&*self.type_name])
    }

    pub fn in_module(&self, module: &ModulePath) -> ConfigResource {
        ConfigResource { module: module.clone(), resource: self.clone() }
    }

    pub fn absolute(&self, module: &ModuleInstance) -> AbsResource {
        AbsResource { module: module.clone(), resource: self.clone() }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.qualifiers().try_for_each(|word| f.write_str(word).and_then(|()| f.write_str(".")))?;
        f.write_str(&self.name)
    }
}

impl FromStr for Resource {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(Steps::resource)
    }
}

/// A resource block anywhere in the configuration. It has no keys.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConfigResource {
    pub module: ModulePath,
    pub resource: Resource,
}

impl ConfigResource {
    /// The order of the addresses' texts, found without writing them.
    pub fn cmp_as_text(&self, other: &ConfigResource) -> Ordering {
        let (ours, theirs) = (self.module.names(), other.module.names());
        let shared = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
        match (ours.get(shared), theirs.get(shared)) {
            (Some(ours), Some(theirs)) if ours.len() == theirs.len() => cmp_names(ours, theirs),
            (Some(ours), Some(theirs)) => ours.bytes().chain(*b".").cmp(theirs.bytes().chain(*b".")),
            (None, None)
                if (self.resource.mode, &self.resource.type_name)
                    == (other.resource.mode, &other.resource.type_name) =>
            {
                self.resource.name.cmp(&other.resource.name)
            }
            _ => self.text_from(shared).cmp(other.text_from(shared)),
        }
    }

    fn text_from(&self, depth: usize) -> impl Iterator<Item = u8> {
        let calls = self.module.names()[depth..].iter().flat_map(|name| ["module", name]);
        let qualifiers = calls.chain(self.resource.qualifiers());
        qualifiers.flat_map(|word| word.bytes().chain(*b".")).chain(self.resource.name.bytes())
    }
}

impl fmt::Display for ConfigResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Prefix(&self.module), self.resource)
    }
}

impl FromStr for ConfigResource {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?
            .whole(|steps| Ok(ConfigResource { module: steps.module_path()?, resource: steps.resource()? }))
    }
}

/// All instances of a resource within one module instance.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsResource {
    pub module: ModuleInstance,
    pub resource: Resource,
}

impl AbsResource {
    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostic> {
        Steps::from_traversal(traversal).whole(Steps::abs_resource)
    }

    pub fn instance(&self, key: InstanceKey) -> AbsResourceInstance {
        AbsResourceInstance { module: self.module.clone(), resource: self.resource.clone(), key }
    }

    pub fn config(&self) -> ConfigResource {
        ConfigResource { module: self.module.path(), resource: self.resource.clone() }
    }
}

impl fmt::Display for AbsResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Prefix(&self.module), self.resource)
    }
}

impl FromStr for AbsResource {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(Steps::abs_resource)
    }
}

/// One instance of a resource within one module instance.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AbsResourceInstance {
    pub module: ModuleInstance,
    pub resource: Resource,
    pub key: InstanceKey,
}

impl AbsResourceInstance {
    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostic> {
        Steps::from_traversal(traversal).whole(Steps::abs_resource_instance)
    }

    pub fn abs_resource(&self) -> AbsResource {
        self.resource.absolute(&self.module)
    }

    pub fn config(&self) -> ConfigResource {
        ConfigResource { module: self.module.path(), resource: self.resource.clone() }
    }
}

impl fmt::Display for AbsResourceInstance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Prefix(&self.module).fmt(f)?;
        self.resource.fmt(f)?;
        self.key.fmt(f)
    }
}

impl FromStr for AbsResourceInstance {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Steps::from_text(text)?.whole(Steps::abs_resource_instance)
    }
}
