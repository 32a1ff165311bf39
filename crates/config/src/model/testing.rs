//! Test files.

use std::collections::BTreeMap;

use terrane_addr as addr;
use terrane_diag::{Diagnostics, Span};
use terrane_syntax::{Attribute, Expr};

use super::{Condition, Name, PassedProvider, ProviderConfig, Variable};

/// A `.tftest.hcl` file.
#[derive(Clone, Debug, Default)]
pub struct TestFile {
    /// Its path from the working directory.
    pub name: String,
    /// The `variable` blocks, which describe values that come from outside.
    pub declared: BTreeMap<Name, Variable>,
    pub variables: Vec<Attribute>,
    pub providers: BTreeMap<addr::LocalProviderConfig, TestProvider>,
    pub overrides: Overrides,
    pub runs: Vec<TestRun>,
    /// What only `test` reports, so that it keeps no other command from working.
    pub faults: Diagnostics,
}

/// A `provider` or `mock_provider` block.
#[derive(Clone, Debug)]
pub struct TestProvider {
    /// Its `provider` is a guess from the name, since that depends on the module under test.
    pub config: ProviderConfig,
    pub mock: Option<Mock>,
}

/// The content of a `mock_provider` block, or of a mock file.
#[derive(Clone, Debug, Default)]
pub struct Mock {
    /// Where its mock files are, from the working directory. The loader adds their blocks.
    pub source: Option<(String, Span)>,
    pub during: Option<OverrideDuring>,
    /// By mode and type.
    pub defaults: BTreeMap<(addr::ResourceMode, Name), MockValues>,
    pub overrides: Overrides,
}

/// A target without a key stands for all instances.
pub type Overrides = BTreeMap<addr::Target, MockValues>;

/// The `defaults` of a type, the `values` of a resource or the `outputs` of a module.
#[derive(Clone, Debug)]
pub struct MockValues {
    pub expr: Option<Expr>,
    pub during: Option<OverrideDuring>,
    /// Of the target, or of the block if it has none.
    pub span: Span,
}

/// When the computed attributes of a new object become known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverrideDuring {
    Plan,
    Apply,
}

/// A `run` block.
#[derive(Clone, Debug)]
pub struct TestRun {
    pub name: Name,
    /// `command = plan`
    pub only_plans: bool,
    /// The run's own `parallel`, or else the file's.
    pub is_parallel: bool,
    /// Runs with the same key share a state. Unless it is written it is the module's source, or empty for the root.
    pub state_key: String,
    pub options: TestPlanOptions,
    pub variables: Vec<Attribute>,
    /// Without any, all the file's providers are used under their own names.
    pub providers: Vec<PassedProvider>,
    /// What is run in place of the root module.
    pub module: Option<TestModule>,
    pub overrides: Overrides,
    pub asserts: Vec<Condition>,
    pub expected_failures: Vec<(ExpectedFailure, Span)>,
    /// What only `test` reports, when it comes to this run.
    pub faults: Diagnostics,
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
