//! The runner of test files.
//!
//! A test file is a list of *runs*. Each plans a module and, unless it says `command = plan`, applies the plan.
//! The states exist only in memory: one for the root module, and one for each other module that a run names.
//! At the end of the file they are destroyed. A [`Runner`] takes its configuration, variables and providers from
//! a root, and never touches the root's own state. Results go to a [`Reporter`], which draws them.
//!
//! ```text
//! variables -> stage -> plan -> apply -> expectations -> assertions -> outputs, for later runs
//! ```
//!
//! | step | module | does |
//! | --- | --- | --- |
//! | variables | `variables` | Layers the inputs. They can read the outputs of earlier runs. |
//! | stage | `stage`, `mock` | Gives the engine the module as this run sees it: with the file's providers, mocks and overrides in place. The engine plans and applies it like any other. |
//! | expectations | `expectations` | Matches failed conditions with `expect_failures`, by their kind and place. |
//! | assertions | `assertions` | Evaluates the `assert` blocks among the module's own names. |
//!
//! One rule explains the corners: **a run passes only on what was shown to hold.** People merge on a green test, so
//! what cannot be judged counts as failed, such as a `check` block whose data cannot be read or that a plan
//! cannot decide. For the same reason assertions read the very values that the run had, from the engine's
//! transcript, and values go from run to run as they are: a secret stays marked, and an unknown stays unknown.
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
