//! Saving a plan, and taking one up again.

pub(crate) mod envelope;
mod file;

use std::collections::BTreeMap;
use std::path::Path;

use terrane_config::{Config, Loader};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Mode, Plan, PlanOptions, Selection};
use terrane_store::LockPurpose;

pub use self::file::PlanFile;
use self::file::Provenance;
use crate::files::write_private;
use crate::workspace::check_workspace_name;
use crate::{LockedRoot, Root, failure};

/// A plan file, with the configuration that it holds.
pub struct SavedPlan {
    pub file: PlanFile,
    pub config: Config,
}

impl LockedRoot<'_> {
    /// `generated` is the configuration that planning made up for imports, which the plan must hold too.
    /// So must the warnings and errors of planning, the `findings`, for those who review it.
    pub fn save_plan(
        &self,
        plan: &Plan,
        generated: Option<&str>,
        findings: &[Diagnostic],
        path: &Path,
    ) -> Result<(), Diagnostics> {
        self.root().write_plan(path, &self.encode_plan(plan, generated, findings)?)
    }

    pub(crate) fn encode_plan(
        &self,
        plan: &Plan,
        generated: Option<&str>,
        findings: &[Diagnostic],
    ) -> Result<Vec<u8>, Diagnostics> {
        let root = self.root();
        let mut config = root.loader().snapshot();
        if let Some(text) = generated {
            config
                .folders
                .entry(".".into())
                .or_default()
                .insert("<generated>.tf".to_owned(), text.to_owned());
        }
        let provenance = Provenance {
            terrane_version: env!("CARGO_PKG_VERSION").to_owned(),
            workspace: root.workspace()?.to_owned(),
            backend: self.storage.record_for_plan(&self.config.module, &mut config),
            providers: locked_versions(root)?,
            config,
            annotations: self.annotations(findings)?,
            interrupted: self.held.interrupted_runs(),
        };
        self.storage.encrypt_plan(file::encode(&provenance, self.state(), plan, &self.providers)?)
    }
}

impl Root {
    pub(crate) fn write_plan(&self, path: &Path, bytes: &[u8]) -> Result<(), Diagnostics> {
        write_private(&self.environment().resolve(path), bytes)
            .map_err(|error| failure("Cannot save the plan", format!("{}: {error}.", path.display())))
    }

    /// From here on the root has the plan's workspace and variables, whatever is selected or given now.
    pub fn open_plan(&mut self, path: &Path) -> Result<SavedPlan, Diagnostics> {
        self.decode_plan(path, self.read_file(path)?)
    }

    /// The same, for a file that has been read.
    pub fn decode_plan(&mut self, path: &Path, bytes: Vec<u8>) -> Result<SavedPlan, Diagnostics> {
        if crate::SavedEstate::is_in(&bytes) {
            return Err(failure("The plan is for several roots", "This command takes the plan of one root."));
        }
        let file = PlanFile::decode(&self.decrypt_plan(bytes)?).map_err(|mut error| {
            error.summary = format!("Cannot read {} as a plan", path.display());
            error
        })?;
        check_workspace_name(&file.provenance.workspace)?;
        self.workspace = file.provenance.workspace.clone().into();
        self.planned = Some(file.plan.variables.clone());
        let mut snapshot = &file.provenance.config;
        let (config, diags) = self.with_early_inputs(|early| {
            Loader::new(&file.provenance.config).load(Path::new("."), early, &mut snapshot)
        })?;
        // The warnings were shown when the plan was made.
        if diags.has_errors() { Err(diags) } else { Ok(SavedPlan { file, config }) }
    }

    /// Locks the state that a saved plan was made for, unless that has changed.
    pub fn lock_for_plan(&self, saved: SavedPlan) -> Result<(LockedRoot<'_>, Plan), Diagnostics> {
        let SavedPlan { file, config } = saved;
        if file.plan.errored {
            let detail = "Planning failed, so this plan can only be shown.";
            return Err(failure("Cannot apply an incomplete plan", detail));
        }
        self.note_planned_workspace(&file.provenance.workspace);
        check_providers(self, &file.provenance.providers)?;
        let record = file.provenance.backend.clone().map(|record| self.with_recorded_token(record));
        let storage = self.storage_of(record, &config.module, &self.state_files)?;
        let locked = LockedRoot::new(self, storage, LockPurpose::Apply, || Ok(config))?;
        file.check_fresh(&locked.held)?;
        let mut plan = file.plan;
        plan.prior_state.share_with(locked.state());
        Ok((locked, plan))
    }
}

/// What is wrong with giving planning options to the apply of a saved plan.
pub fn saved_plan_faults(plan: &Plan, options: &PlanOptions<'_>, chooses_roots: bool) -> Diagnostics {
    let mut faults = Diagnostics::new();
    if options.replaces() || options.minimal_refresh || !matches!(options.selection, Selection::All) {
        let detail = "A saved plan is applied whole, so -target, -exclude, -replace and -minimal-refresh have no effect.";
        faults.push(Diagnostic::warning("Planning options are ignored", detail));
    }
    if chooses_roots {
        faults.extend(failure(
            "Incompatible options",
            "A saved plan is applied whole. Give -root and -exclude-root to the plan.",
        ));
    }
    let is_other_action = options.invoke.is_some() && options.invoke != plan.invocations.requested;
    if is_other_action || (options.mode != Mode::Normal && options.mode != plan.mode) {
        faults.extend(failure(
            "Incompatible options",
            "The saved plan was not made with this -destroy, -refresh-only or -invoke.",
        ));
    }
    faults
}

fn locked_versions(root: &Root) -> Result<BTreeMap<String, String>, Diagnostics> {
    let locks = root.lock_file()?.providers;
    Ok(locks
        .iter()
        .map(|(provider, lock)| (provider.canonical().to_string(), lock.version.to_string()))
        .collect())
}

/// Another version of a provider may read the plan's values differently.
fn check_providers(root: &Root, planned: &BTreeMap<String, String>) -> Result<(), Diagnostics> {
    let locked = locked_versions(root)?;
    let differing = planned.iter().filter(|(provider, version)| locked.get(*provider) != Some(version));
    let lines: String = differing.map(|(provider, version)| format!("\n  - {provider} {version}")).collect();
    if lines.is_empty() {
        return Ok(());
    }
    let detail = format!("The plan was made with providers that the lock file does not select:{lines}");
    Err(Diagnostic::error("Inconsistent dependency lock file", detail)
        .hint("Restore the lock file, or make a new plan.")
        .into())
}
