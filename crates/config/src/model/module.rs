//! A module, and the blocks that shape it as a whole.

use std::collections::BTreeMap;
use std::path::PathBuf;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use terrane_addr as addr;
use terrane_diag::Span;
use terrane_syntax::{Attribute, Body, Expr, Traversal};

use super::{
    ActionBlock, Condition, Import, ListBlock, Local, Moved, Name, Output, PassedProvider, ProviderConfig,
    ProviderMeta, Removed, Repetition, RequiredProvider, Resource, Variable,
};

/// Everything declared in one folder, with overrides merged in.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// As `path.module` shows it: relative to the working directory, and `.` for the root.
    pub dir: PathBuf,
    /// The names of the files that were read.
    pub files: Vec<String>,
    pub variables: BTreeMap<Name, Variable>,
    pub locals: BTreeMap<Name, Local>,
    pub outputs: BTreeMap<Name, Output>,
    /// Of every mode, including the data sources inside `check` blocks. Boxed, since a map makes room for eleven.
    pub resources: BTreeMap<addr::Resource, Box<Resource>>,
    pub actions: BTreeMap<addr::Action, ActionBlock>,
    /// In the order in which they are written. There are none unless the query files were read.
    pub lists: Vec<ListBlock>,
    pub module_calls: BTreeMap<Name, Box<ModuleCall>>,
    pub provider_configs: BTreeMap<addr::LocalProviderConfig, ProviderConfig>,
    /// By local name.
    pub required_providers: BTreeMap<Name, RequiredProvider>,
    pub provider_metas: BTreeMap<addr::Provider, ProviderMeta>,
    pub checks: BTreeMap<Name, Check>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    pub imports: Vec<Import>,
    pub backend: Option<Backend>,
    pub encryption: Option<Encryption>,
}

impl Module {
    /// The provider that a local name stands for here, whether it is declared or implied.
    pub fn provider_for(&self, local_name: &str) -> addr::Provider {
        match self.required_providers.get(local_name) {
            Some(required) => required.provider.clone(),
            None => addr::Provider::implied(local_name),
        }
    }

    /// What this module calls a provider.
    pub fn local_name_of(&self, provider: &addr::Provider) -> Name {
        let declared = self.required_providers.values().find(|required| required.provider == *provider);
        declared.map_or_else(|| provider.type_name.clone(), |required| required.local_name.clone())
    }
}

/// A `module` block.
#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Name,
    /// Evaluated early; the result is in the child's [`crate::Config`].
    pub source: Expr,
    pub version: Option<Expr>,
    pub repetition: Repetition,
    /// Values for the child's variables. Loading checks the names, and that none is missing.
    /// Sorted, and a third of the size of a `BTreeMap` with few entries.
    pub arguments: IndexMap<Name, Attribute, FxBuildHasher>,
    /// The `providers` argument.
    pub providers: Vec<PassedProvider>,
    pub depends_on: Vec<Traversal>,
    /// Where a missing argument is reported.
    pub opening: Span,
    pub span: Span,
}

/// A `check` block.
#[derive(Clone, Debug)]
pub struct Check {
    pub name: Name,
    /// The scoped data source, which is among the module's resources.
    pub data: Option<addr::Resource>,
    pub asserts: Vec<Condition>,
    pub span: Span,
}

/// A `backend` block. A `cloud` block is the backend of kind `cloud`.
#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Name,
    pub body: Body,
    pub span: Span,
}

/// An `encryption` block.
#[derive(Clone, Debug)]
pub struct Encryption {
    /// The block's body, then the bodies of those that override it.
    pub bodies: Vec<Body>,
    pub span: Span,
}
