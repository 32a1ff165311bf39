//! Test files.

use std::collections::BTreeMap;

use terrane_addr as addr;
use terrane_diag::Span;
use terrane_syntax::{Attribute, Expr};
use terrane_value::Value;

use super::{Condition, Name, PassedProvider, ProviderConfig};

/// A `.tftest.hcl` file.
#[derive(Clone, Debug, Default)]
pub struct TestFile {
    /// Its path from the working directory.
    pub name: String,
    pub variables: Vec<Attribute>,
    pub providers: BTreeMap<addr::LocalProviderConfig, TestProvider>,
    pub overrides: Overrides,
    pub runs: Vec<TestRun>,
}

/// A `provider` or `mock_provider` block.
#[derive(Clone, Debug)]
pub struct TestProvider {
    /// Its `provider` is a guess from the name, since that depends on the module under test.
    pub config: ProviderConfig,
    pub mock: Option<Mock>,
}

#[derive(Clone, Debug, Default)]
pub struct Mock {
    /// Values for computed attributes, by mode and type.
    pub defaults: BTreeMap<(addr::ResourceMode, Name), Value>,
    pub overrides: Overrides,
}

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Values for computed attributes, and the place of the target.
    pub resources: BTreeMap<addr::ConfigResource, (Value, Span)>,
    /// A constant for each output, and the place of the target.
    pub modules: BTreeMap<addr::ModulePath, (BTreeMap<Name, Expr>, Span)>,
}

/// A `run` block.
#[derive(Clone, Debug)]
pub struct TestRun {
    pub name: Name,
    /// `command = plan`
    pub only_plans: bool,
    pub options: TestPlanOptions,
    pub variables: Vec<Attribute>,
    /// Without any, all the file's providers are used under their own names.
    pub providers: Vec<PassedProvider>,
    /// What is run in place of the root module.
    pub module: Option<TestModule>,
    pub overrides: Overrides,
    pub asserts: Vec<Condition>,
    pub expected_failures: Vec<(ExpectedFailure, Span)>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct TestPlanOptions {
    pub refresh_only: bool,
    pub skip_refresh: bool,
    pub replace: Vec<addr::AbsResourceInstance>,
    pub targets: Vec<addr::Target>,
}

#[derive(Clone, Debug)]
pub struct TestModule {
    /// Where `init` installs it: `test`, the file's path without its ending, and the run's name.
    pub path: addr::ModulePath,
    pub source: crate::ModuleSource,
    pub constraints: crate::Constraints,
    pub span: Span,
}

/// Something in the module under test that has conditions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExpectedFailure {
    Variable(Name),
    Output(Name),
    Check(Name),
    /// Without a key, any of its instances.
    Resource(addr::Resource, addr::InstanceKey),
}
