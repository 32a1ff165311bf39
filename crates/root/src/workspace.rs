//! Workspaces: which one is current, and making, choosing and deleting them.

use std::path::{Path, PathBuf};

use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_state::State;
use terrane_store::{DEFAULT_WORKSPACE, Effect, LockPurpose, Store};

use crate::root::once;
use crate::{Root, Tone, failure};

const OVERRIDDEN: &str = "The workspace is overridden";
const BY_VARIABLE: &str = "TF_WORKSPACE chooses the current workspace.";

impl Root {
    /// From `TF_WORKSPACE`, or else as last selected.
    pub fn workspace(&self) -> Result<&str, Diagnostics> {
        let name = once(&self.workspace, || {
            let name = self.selected_workspace();
            check_workspace_name(&name)?;
            Ok(name)
        });
        name.map(String::as_str)
    }

    /// Whatever a saved plan says.
    pub(crate) fn selected_workspace(&self) -> String {
        let selected =
            || std::fs::read_to_string(self.selection_file()).ok().map(|text| text.trim().to_owned());
        let name = self.workspace_override().map(str::to_owned).or_else(selected);
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| DEFAULT_WORKSPACE.to_owned())
    }

    /// Warns before a saved plan is applied to another workspace than the selected one.
    pub(crate) fn note_planned_workspace(&self, planned: &str) {
        let selected = self.selected_workspace();
        if selected != planned {
            let detail = format!(
                "The plan was made in workspace {planned:?} and is applied there, although {selected:?} is selected."
            );
            self.frontend().warn(Diagnostic::warning("The saved plan is for another workspace", detail));
        }
    }

    pub(crate) fn workspace_override(&self) -> Option<&str> {
        self.environment().variable("TF_WORKSPACE")
    }

    /// Records the workspace for later commands.
    pub(crate) fn record_workspace(&self, name: &str) -> Result<(), Diagnostics> {
        fs_err::create_dir_all(self.data_path())
            .and_then(|()| fs_err::write(self.selection_file(), name))
            .map_err(|error| failure("Cannot select the workspace", error))
    }

    fn selection_file(&self) -> PathBuf {
        self.data_path().join("environment")
    }

    /// The current workspace's store, and the names of all workspaces.
    fn survey_workspaces(&self) -> Result<(Store, Vec<String>), Diagnostics> {
        let store = self.storage()?.store;
        if !store.backend().has_workspaces() {
            return Err(no_workspaces());
        }
        let names = workspaces_of(&store)?;
        Ok((store, names))
    }

    pub fn workspaces(&self) -> Result<Vec<String>, Diagnostics> {
        let (_, names) = self.survey_workspaces()?;
        if self.workspace_override().is_some() {
            self.frontend().warn(Diagnostic::warning(OVERRIDDEN, BY_VARIABLE));
        }
        Ok(names)
    }

    /// Also selects it. It starts empty, or with a copy of `state_file`.
    pub fn create_workspace(&self, name: &str, state_file: Option<&Path>) -> Result<(), Diagnostics> {
        check_workspace_name(name)?;
        if self.workspace_override().is_some_and(|chosen| chosen != name) {
            return Err(overridden());
        }
        let (store, names) = self.survey_workspaces()?;
        if names.iter().any(|it| it == name) {
            let summary = format!("Workspace {name:?} already exists");
            return Err(failure(summary, "Select it, or choose another name."));
        }
        let copied = state_file.map(|path| self.decode_state(path, &self.read_file(path)?)).transpose()?;
        self.start_workspace(&store.with_workspace(name), copied)
    }

    fn start_workspace(&self, store: &Store, copied: Option<State>) -> Result<(), Diagnostics> {
        const PURPOSE: LockPurpose = LockPurpose::Edit("workspace-new");
        match store.backend().hosted() {
            Some(service) => {
                let registered = service.register(store.workspace());
                registered.map_err(|error| error.into_diagnostic("Cannot create the workspace"))?;
            }
            None => self.locker().with(PURPOSE, |locking| store.create_workspace(locking))?,
        }
        if let Some(state) = copied {
            let held = self.hold(store, PURPOSE)?;
            // A workspace that only lacked the tags may have a state.
            if !held.state().is_empty() {
                return Err(failure(
                    "Workspace is not empty",
                    format!("{} holds a state.", store.location()),
                ));
            }
            held.describe_as(Effect::Transfer);
            held.save(&state).and(held.release())?;
        }
        self.record_workspace(store.workspace())?;
        let line = format!("Created and switched to workspace {:?}!", store.workspace());
        self.frontend().announce(Tone::Success, &line);
        Ok(())
    }

    pub fn select_workspace(&self, name: &str, or_create: bool) -> Result<(), Diagnostics> {
        if self.workspace_override().is_some() {
            return Err(overridden());
        }
        check_workspace_name(name)?;
        let (store, names) = self.survey_workspaces()?;
        if !names.iter().any(|it| it == name) {
            return match or_create {
                true => self.start_workspace(&store.with_workspace(name), None),
                false => Err(missing(name, &names)),
            };
        }
        if store.workspace() != name {
            self.record_workspace(name)?;
            self.frontend().announce(Tone::Success, &format!("Switched to workspace {name:?}."));
        }
        Ok(())
    }

    /// With `force`, its objects are forgotten. Without, it must have none.
    pub fn delete_workspace(&self, name: &str, force: bool) -> Result<(), Diagnostics> {
        const CANNOT: &str = "Cannot delete the workspace";
        let (current, names) = self.survey_workspaces()?;
        if !names.iter().any(|it| it == name) {
            return Err(missing(name, &names));
        } else if name == current.workspace() {
            return Err(failure(
                CANNOT,
                format!("Workspace {name:?} is your active workspace. Select another first."),
            ));
        } else if name == DEFAULT_WORKSPACE {
            return Err(failure(CANNOT, "The default workspace always exists."));
        }
        let held = self.hold(&current.with_workspace(name), LockPurpose::Edit("workspace-delete"))?;
        let managed = held.state().instances().filter(|(address, _)| address.resource.is_managed());
        let instances: String = managed
            .map(|(address, _)| format!("\n  - {address}"))
            .chain(held.unrecorded().iter().map(|it| format!("\n  - {it}, if an interrupted apply made it")))
            .collect();
        if !instances.is_empty() && !force {
            let error = Diagnostic::error(
                "Workspace is not empty",
                format!("Workspace {name:?} still manages:{instances}"),
            );
            return Err(error.hint("Destroy them first, or use -force to leave them unmanaged.").into());
        }
        held.release()?;
        let deleted = match current.backend().hosted() {
            Some(service) => service.delete(name, force),
            None => current.backend().delete_workspace(name),
        };
        deleted.map_err(|error| error.into_diagnostic(CANNOT))?;
        self.frontend().announce(Tone::Success, &format!("Deleted workspace {name:?}!"));
        if !instances.is_empty() {
            let detail = format!("These may still exist, and nothing manages them now:{instances}");
            self.frontend().warn(Diagnostic::warning(format!("{name:?} was non-empty"), detail));
        }
        Ok(())
    }
}

pub fn workspaces_of(store: &Store) -> Result<Vec<String>, Diagnostic> {
    if !store.backend().has_workspaces() {
        return Ok(vec![DEFAULT_WORKSPACE.to_owned()]);
    }
    store.backend().workspaces().map_err(|error| error.into_diagnostic("Cannot list the workspaces"))
}

/// A name becomes part of paths and URLs, so it must need no escaping there.
pub fn check_workspace_name(name: &str) -> Result<(), Diagnostic> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(letter);
    if name.chars().all(is_plain) && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    let detail = format!("The workspace name {name:?} is not allowed.");
    Err(Diagnostic::error("Invalid workspace name", detail)
        .hint("Use letters, digits, dashes and underscores."))
}

pub fn no_workspaces() -> Diagnostics {
    failure("Workspaces are not supported", "This backend has only the default workspace.")
}

fn overridden() -> Diagnostics {
    Diagnostic::error(OVERRIDDEN, BY_VARIABLE).hint("Change or unset it.").into()
}

fn missing(name: &str, names: &[String]) -> Diagnostics {
    Diagnostic::error(
        format!("Workspace {name:?} doesn't exist"),
        "The backend has no workspace of this name.",
    )
    .hint("Create it with \"terrane workspace new\", or with \"terrane workspace select -or-create\".")
    .maybe_hint(did_you_mean(name, names))
    .into()
}
