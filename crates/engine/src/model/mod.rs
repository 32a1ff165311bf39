//! What the engine is given, and what it gives back.

mod change;
mod context;
mod event;
mod options;
mod plan;
mod provisioner;
mod substitutes;
mod transcript;

pub use change::{Action, Importing, OutputChange, Reason, ResourceChange};
pub use context::{Context, Interrupt};
pub use event::{Event, Observer, Operation, Silent};
pub use options::{
    ConfigGenerator, GeneratedResource, ImportGuard, ImportRequest, InputValue, Inputs, Mode, PlanOptions,
    Selection,
};
pub use plan::{Plan, RelevantAttribute, Summary};
pub use provisioner::{ProvisionerRun, Provisioners};
pub use substitutes::Substitutes;
pub use transcript::Transcript;
