//! The backend's half of `init`.

use terrane_config::Module;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_store::DEFAULT_WORKSPACE;

use super::hosted::{self, CLOUD};
use super::migrate::Migration;
use super::{BackendRecord, Settings, StateFiles, Storage};
use crate::workspace::workspaces_of;
use crate::{Milestone, Root, Tone, failure};

#[derive(Clone, Debug, Default)]
pub struct BackendOptions {
    /// Leave the backend as it is.
    pub skip: bool,
    /// What `-backend-config` gives: `KEY=VALUE`, or a file.
    pub settings: Vec<String>,
    /// Use a changed backend as it is, copying no state.
    pub reconfigure: bool,
    /// Copy the states to a changed backend, after asking.
    pub migrate_state: bool,
    /// The same, without asking.
    pub force_copy: bool,
}

/// Sets up the backend that the root module asks for. Gives the current workspace's state, whose providers
/// `init` installs too; with `-backend=false` there is none to give, unless it is local. Nor is there for a token
/// that may read only outputs.
pub fn initialize(root: &Root, options: &BackendOptions) -> Result<Option<Storage>, Diagnostics> {
    if options.reconfigure && options.migrate_state {
        return Err(failure(
            "Incompatible options",
            "-migrate-state and -reconfigure cannot be used together.",
        ));
    }
    let module = root.root_module()?;
    let open = |record| root.storage_of(record, &module, &StateFiles::default());
    if options.skip {
        return (module.backend.is_none() && module.encryption.is_none()).then(|| open(None)).transpose();
    }
    root.frontend().reach(Milestone::Backend, "\nInitializing the backend...");
    let recorded = if options.reconfigure { None } else { BackendRecord::load(&root.data_path())? };
    let wanted = wanted_record(root, &module, recorded.as_ref(), options)?;
    let is_same = match (&recorded, &wanted) {
        (Some(recorded), Some(wanted)) => recorded.has_same_settings(wanted),
        (recorded, wanted) => recorded.is_none() && wanted.is_none(),
    };
    let is_cloud = [&recorded, &wanted].map(|record| record.as_ref().is_some_and(|it| it.kind == CLOUD));
    let is_asked_for = options.migrate_state || options.force_copy;
    // The peers take no flag for a move to a `cloud` block, and from one such block to another they copy nothing.
    if !is_same && recorded.is_some() && !is_asked_for && !is_cloud[1] {
        return Err(changed().into());
    }
    let migrates = !is_same && (is_cloud != [true, true] || options.migrate_state);
    let mut storage = open(wanted.clone())?;
    hosted::prepare(root, &storage)?;
    let (mut migration, mut selected) = (None, root.workspace()?.to_owned());
    if migrates {
        let pending = migration.insert(Migration::new(open(recorded.clone())?, &storage, root));
        selected = pending.run(options.force_copy)?.unwrap_or(selected);
    }
    if recorded != wanted || options.reconfigure {
        BackendRecord::store(wanted, &root.data_path())?;
    }
    if let Some(migration) = migration {
        migration.retire_local_states()?;
        announce(root, &storage);
    }
    match storage.store.clone().backend().hosted() {
        Some(service) => hosted::select(root, &mut storage, service, &selected)?,
        None => leave_missing_workspace(root, &mut storage, &selected)?,
    }
    Ok(hosted::may_read_state(&storage.store)?.then_some(storage))
}

fn wanted_record(
    root: &Root,
    module: &Module,
    recorded: Option<&BackendRecord>,
    options: &BackendOptions,
) -> Result<Option<BackendRecord>, Diagnostics> {
    let Some(block) = &module.backend else {
        if !options.settings.is_empty() {
            let detail = "-backend-config has no effect, because the configuration has no backend block.";
            root.frontend().warn(Diagnostic::warning("Missing backend configuration", detail));
        }
        return Ok(None);
    };
    let settings = Settings::new(root, module, block)?;
    let written = settings.of_block()?;
    match recorded {
        // An earlier `-backend-config` need not be repeated.
        Some(record) if options.settings.is_empty() && record.is_for(&block.kind, &written)? => {
            Ok(Some(record.clone()))
        }
        _ => BackendRecord::new(&block.kind, &written, &settings.complete(&written, &options.settings)?)
            .map(Some),
    }
}

fn changed() -> Diagnostic {
    Diagnostic::error("Backend configuration changed", "The state may have to move to the new backend.")
        .hint("Run \"terrane init -migrate-state\" to copy it, or \"terrane init -reconfigure\" to leave it where it is.")
}

fn announce(root: &Root, storage: &Storage) {
    let (milestone, line) = match &storage.record {
        Some(record) => (
            Milestone::BackendConfigured,
            format!("\nSuccessfully configured the backend {:?}!", record.kind),
        ),
        None => (
            Milestone::BackendUnset,
            "\nSuccessfully unset the backend. The state is kept locally from now on.".to_owned(),
        ),
    };
    root.frontend().reach(milestone, &line);
}

/// A workspace that was selected on another backend may not exist on this one.
fn leave_missing_workspace(root: &Root, storage: &mut Storage, selected: &str) -> Result<(), Diagnostics> {
    if root.workspace_override().is_some() {
        return Ok(());
    }
    if selected != root.workspace()? {
        storage.store = storage.store.with_workspace(selected);
        return root.record_workspace(selected);
    }
    if selected == DEFAULT_WORKSPACE {
        return Ok(());
    }
    let names = workspaces_of(&storage.store)?;
    if names.iter().any(|name| name == selected) {
        return Ok(());
    }
    if names.len() > 1 {
        let detail = format!("The backend has no workspace {selected:?}. It has: {}.", names.join(", "));
        let error = Diagnostic::error("Currently selected workspace does not exist", detail);
        return Err(error
            .hint("Choose one with \"terrane workspace select NAME\", and run init again.")
            .into());
    }
    let line = format!("The backend has no workspace {selected:?}, so the default one is now selected.");
    root.frontend().announce(Tone::Plain, &line);
    storage.store = storage.store.with_workspace(DEFAULT_WORKSPACE);
    root.record_workspace(DEFAULT_WORKSPACE)
}
