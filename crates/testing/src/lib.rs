//! The runner of test files.
//!
//! A test file is a list of *runs*. Each plans a module and, unless it says `command = plan`, applies the plan.
//! The states exist only in memory, one for each *state key*: by default one for the root module, and one for
//! each other module that a run names. At the end of the file they are destroyed. A [`Runner`] takes its
//! configuration, variables and providers from a root, and never touches the root's own state. Results go to a
//! [`Reporter`], which draws them.
//!
//! ```text
//! schedule -> variables -> stage -> plan -> apply -> expectations -> assertions -> outputs, for later runs
//! ```
//!
//! | step | module | does |
//! | --- | --- | --- |
//! | schedule | `needs`, `schedule` | Finds what each run reads, and starts it when the runs that it waits for are done. |
//! | variables | `variables` | Layers the inputs. They can read the outputs of other runs. |
//! | stage | `stage`, `overrides`, `mock` | Gives the engine the module as this run sees it: with the file's providers, mocks and overrides in place. The engine plans and applies it like any other. |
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
mod folder;
mod mock;
mod needs;
mod overrides;
mod providers;
mod report;
mod run;
mod runner;
mod schedule;
mod stage;
mod states;
mod variables;

pub use report::{Reporter, Show};
pub use runner::Runner;
