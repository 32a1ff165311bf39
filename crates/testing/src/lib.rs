//! The runner of test files.
//!
//! The runs of a file plan and apply in order, against states that exist only in memory: one for the root
//! module, and one for each other module that a run names. At the end of the file they are destroyed.
//! A [`Runner`] takes its configuration, variables and providers from a root, and never touches the root's own state.
//! Results go to a [`Reporter`], which draws them.
//!
//! Internal to terrane: this crate offers no public API.

mod assertions;
mod cleanup;
mod expectations;
mod mock;
mod report;
mod runner;
mod stage;
mod variables;

pub use report::{Reporter, RunResult, Shown};
pub use runner::Runner;

/// Ordered from best to worst, so the status of a group is the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Skip,
    Pass,
    /// An assertion did not hold.
    Fail,
    /// The run could not be carried out, so those after it are skipped.
    Error,
}
