//! What the commands do, as a library: everything but flags, prompts and drawing.
//!
//! Three types carry the model.
//!
//! - A [`Host`] is what the process gives: its variables and folder, a clock, interrupts, the limit on parallel work,
//!   and a [`Frontend`] that takes warnings and answers questions. It is made once.
//! - A [`Root`] is a folder with a root module: its data folder, workspace, variables, configuration, providers and
//!   backend. Each is loaded when it is first asked for, so a command pays only for what it uses. Every relative
//!   path, in functions, providers and provisioners too, means the root's folder. No folder is "current", so
//!   several roots can be worked on at once.
//! - A [`LockedRoot`] is a root whose state is locked and read. Planning borrows it, and cannot write. Applying and
//!   importing need it mutably.
//!
//! ```text
//! let root = Root::open(&host, "network")?;
//! let mut locked = root.lock(purpose)?;
//! let inputs = locked.inputs()?;
//! let plan = host.accept(locked.plan(&PlanOptions { inputs, ..PlanOptions::default() }))?;
//! let (state, diagnostics) = locked.apply(&plan, &Inputs::new());
//! locked.close()?;
//! ```
//!
//! An [`Estate`] is the roots below one folder, and a [`LockedEstate`] plans and applies them as one.
//!
//! Errors are returned. Warnings go to the frontend, because a run that succeeds has them too.
//!
//! Internal to terrane: this crate offers no public API.

pub mod automove;
mod backend;
pub mod console;
mod estate;
mod files;
mod frontend;
mod host;
mod installing;
mod locked;
mod login;
mod providers;
mod query;
mod recover;
mod reviewing;
mod root;
mod rounds;
mod saved_plan;
mod selecting;
mod state_edit;
mod suite;
mod variables;
mod workspace;

use terrane_diag::{Diagnostic, Diagnostics};

pub use backend::{BackendOptions, Held, LockOptions, StateFiles, Storage};
pub use estate::{Estate, Fate, LockedEstate, RootChoice, SavedEstate};
pub use frontend::{Frontend, Tone, Unattended};
pub use host::{DEFAULT_PARALLELISM, Host, spawn_evaluator};
pub use installing::{InitOptions, Milestone, add_state_requirements};
pub use locked::{LockedRoot, ephemeral_inputs, nothing_left};
pub use root::Root;
pub use rounds::{Rounds, carry_over};
pub use saved_plan::{PlanFile, SavedPlan, saved_plan_faults};
pub use selecting::{flag_addresses, select_instances};
pub use state_edit::{LIST_HINT, Reversal, StateEdit, StateMerge, StateMove};
pub use suite::{Suite, configured_by_test};
pub use variables::{VariableSource, Variables, automatic_files};

/// One error, ready for `Err(..)` or `map_err`.
pub fn failure(summary: impl Into<String>, detail: impl ToString) -> Diagnostics {
    Diagnostic::error(summary, detail.to_string()).into()
}
