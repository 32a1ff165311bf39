//! What a loaded configuration holds. A `span` is always the block's header.

mod action;
mod list;
mod module;
mod named_values;
mod providers;
mod refactoring;
mod resource;
mod testing;
mod tree;

pub use action::{ActionBlock, ActionEvent, ActionFailure, ActionKey, ActionRef, ActionTrigger};
pub use list::ListBlock;
pub use module::{Backend, Check, Encryption, Module, ModuleCall};
pub use named_values::{Condition, Local, Output, Variable};
pub use providers::{PassedProvider, ProviderConfig, ProviderMeta, ProviderRef, RequiredProvider};
pub use refactoring::{Import, ImportKey, Moved, Removed, RemovedTarget};
pub use resource::{
    Connection, IgnoreChanges, Lifecycle, OnFailure, Provisioner, Repetition, Resource, When,
};
pub use testing::{
    ExpectedFailure, Mock, MockValues, OverrideDuring, Overrides, TestFile, TestModule, TestPlanOptions,
    TestProvider, TestRun,
};
pub use tree::Config;

pub type Name = std::sync::Arc<str>;
