//! What the engine is given, and what it gives back.

mod change;
mod context;
mod deferred;
mod event;
mod invocation;
mod listing;
mod neighbours;
mod options;
mod plan;
mod provisioner;
mod review;
mod substitutes;
mod test_results;
mod transcript;

pub use change::{Action, Importing, OutputChange, Reason, ResourceChange};
pub use context::{Context, Interrupt};
pub use deferred::{Deferral, DeferralReason, Deferred, DeferredCall, DeferredChange};
pub use event::{Event, Observer, Operation, Silent};
pub use invocation::{ActionEvent, ActionFailure, ActionProgress, Invocation, Invocations, Trigger};
pub use listing::{Found, GeneratedImport, Listing};
pub use neighbours::{Neighbours, RootPlan, Turns};
pub use options::{
    ConfigGenerator, GeneratedResource, ImportGuard, ImportRequest, InputValue, Inputs, Mode, PlanOptions,
    Selection,
};
pub use plan::{Plan, RelevantAttribute, Summary};
pub use provisioner::{ProvisionerRun, Provisioners};
pub use review::{
    Annotations, Cause, CauseKind, FirstCause, FirstCauses, Link, Location, Notice, PlannedRoot, RootId,
    TracedAttribute,
};
pub use substitutes::Substitutes;
pub use test_results::{Cleanup, FileResult, RunResult, Shown, TestStatus};
pub use transcript::Transcript;
