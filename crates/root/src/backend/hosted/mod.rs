//! What a root does differently when its state is in HCP Terraform or Terraform Enterprise.

mod saved;
mod selection;

use std::path::PathBuf;
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::Environment;
use terrane_install::CliConfig;
use terrane_state::State;
use terrane_store::{Discovery, Store};

pub(super) use self::selection::{check_not_anothers, name_for_default, name_pattern, prepare, select};
use crate::Root;

/// The kind under which a `cloud` block is recorded.
pub(super) const CLOUD: &str = "cloud";
const UNUSABLE: &str = "Cannot use the workspace";

/// Reads the CLI configuration only when asked, so that a fault in it does not stop other backends.
struct ThroughCliConfig {
    environment: Environment,
    cwd: PathBuf,
}

impl Discovery for ThroughCliConfig {
    fn connect(&self, host: &str, token: Option<&str>) -> Result<(url::Url, String), String> {
        let (config, diags) = CliConfig::load(&self.environment, &self.cwd);
        if let Some(error) = diags.iter().find(|it| it.is_error()) {
            return Err(format!("{}: {}", error.summary, error.detail));
        }
        config.connect(host, token).map_err(|error| format!("Cannot use {host}: {error}."))
    }
}

impl Root {
    pub(super) fn discovery(&self) -> Arc<dyn Discovery> {
        Arc::new(ThroughCliConfig { environment: self.environment().clone(), cwd: self.cwd.clone() })
    }

    /// The state, or at least its outputs.
    pub fn outputs(&self) -> Result<Option<State>, Diagnostics> {
        let store = self.storage()?.store;
        outputs_alone(&store)?.map_or_else(|| self.read(&store), |outputs| Ok(Some(outputs)))
    }
}

pub(super) fn may_read_state(store: &Store) -> Result<bool, Diagnostic> {
    let may_read =
        store.backend().hosted().map_or(Ok(true), |hosted| hosted.may_read_state(store.workspace()));
    may_read.map_err(|error| error.into_diagnostic(UNUSABLE))
}

/// The outputs, if the token may read nothing else of the state.
pub(super) fn outputs_alone(store: &Store) -> Result<Option<State>, Diagnostic> {
    let Some(hosted) = store.backend().hosted() else { return Ok(None) };
    hosted.outputs_alone(store.workspace()).map_err(|error| error.into_diagnostic("Cannot read the outputs"))
}

/// Fails unless plans and applies of this workspace may run on this machine.
pub fn check_runs_here(store: &Store) -> Result<(), Diagnostic> {
    let Some(hosted) = store.backend().hosted() else { return Ok(()) };
    let hint = "Run \"terrane init\", or choose another with \"terrane workspace select\" or TF_WORKSPACE.";
    if let Some(only) = hosted.only_workspace().filter(|only| *only != store.workspace()) {
        let detail = format!("The settings allow only {only:?}, and {:?} is selected.", store.workspace());
        return Err(Diagnostic::error(UNUSABLE, detail).hint(hint));
    }
    hosted.check_membership(store.workspace()).map_err(|error| error.into_diagnostic(UNUSABLE))?;
    foreign_execution(store)?.map_or(Ok(()), Err)
}

/// The refusal of a workspace whose runs belong on the service.
pub(super) fn foreign_execution(store: &Store) -> Result<Option<Diagnostic>, Diagnostic> {
    let Some(hosted) = store.backend().hosted() else { return Ok(None) };
    let mode =
        hosted.foreign_execution(store.workspace()).map_err(|error| error.into_diagnostic(UNUSABLE))?;
    Ok(mode.map(|mode| {
        let detail = format!(
            "The workspace {} has the execution mode {mode:?}, so its runs belong on the service, with its variables \
             and policies. terrane runs only on this machine, and supports neither remote nor agent execution.",
            store.location()
        );
        let summary = if mode == "agent" { "Agent execution is not supported" } else { "Remote execution is not supported" };
        Diagnostic::error(summary, detail).hint("Set the workspace's execution mode to local.")
    }))
}
