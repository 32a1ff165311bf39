//! Installing providers, and keeping their lock file.

use std::path::{Path, PathBuf};

use terrane_addr::Provider;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_install::{LOCK_FILE, LockFile, Mirror, Platform, ProviderInstaller, Reporter, Requirements};
use terrane_state::State;

use super::{InitOptions, Milestone};
use crate::{Host, Root, failure};

impl Root {
    pub fn lock_file(&self) -> Result<LockFile, Diagnostics> {
        LockFile::load(&self.lock_file_path())
    }

    fn lock_file_path(&self) -> PathBuf {
        self.environment().resolve(LOCK_FILE)
    }

    fn provider_installer<'a>(
        &'a self,
        mirror: Mirror,
        locks: &'a LockFile,
        reporter: &'a dyn Reporter,
    ) -> Result<ProviderInstaller<'a>, Diagnostics> {
        Ok(ProviderInstaller::new(self.cli_config()?, mirror, locks, reporter)?)
    }

    pub(super) fn install_providers(
        &self,
        options: &InitOptions,
        required: &Requirements,
        reporter: &dyn Reporter,
    ) -> Result<(), Diagnostics> {
        let (frontend, config) = (self.frontend(), self.cli_config()?);
        frontend.reach(Milestone::Providers, "\nInitializing provider plugins...");
        config.dev_overrides_warning().into_iter().for_each(|warning| frontend.warn(warning));
        let (old, dirs) = (self.lock_file()?, options.plugin_dirs.clone());
        let mirror = if dirs.is_empty() { Mirror::Configured } else { Mirror::Folders(dirs) };
        let mut installer = self.provider_installer(mirror, &old, reporter)?;
        installer.upgrade = options.upgrade;
        let new = installer.install(required, &self.data_path());
        installer.warnings().into_iter().for_each(|warning| frontend.warn(warning));
        let new = new?;
        if new.is_equivalent(&old) {
            return Ok(());
        } else if options.keep_lock_file {
            return refuse_changes(&old, &new, self.host());
        }
        new.save(&self.lock_file_path())?;
        let (milestone, verb) = match old.providers.is_empty() {
            true => (Milestone::LockFileCreated, "created"),
            false => (Milestone::LockFileUpdated, "updated"),
        };
        let line = format!(
            "\nterrane has {verb} the lock file {LOCK_FILE}. Commit it to keep these provider versions."
        );
        frontend.reach(milestone, &line);
        incomplete_locks_warning(&old, &new).into_iter().for_each(|warning| frontend.warn(warning));
        Ok(())
    }

    /// Records checksums for `platforms`, of the providers named or else of all. Tells whether any was new.
    pub fn lock_providers(
        &self,
        sources: &[String],
        mirror: Mirror,
        platforms: &[Platform],
        test_directory: &Path,
        reporter: &dyn Reporter,
    ) -> Result<bool, Diagnostics> {
        let required = self.requirements(test_directory, &mut self.installed_modules()?)?;
        let (required, old) = (chosen(required, sources)?, self.lock_file()?);
        let new = self.provider_installer(mirror, &old, reporter)?.lock(&required, platforms)?;
        if new != old {
            new.save(&self.lock_file_path())?;
        }
        Ok(new != old)
    }

    /// Fills `dir` with the providers that the configuration requires: the locked versions, or else the newest.
    pub fn mirror_providers(
        &self,
        dir: &Path,
        platforms: &[Platform],
        follows_lock_file: bool,
        reporter: &dyn Reporter,
    ) -> Result<(), Diagnostics> {
        let required = self.config()?.provider_requirements();
        let locks = if follows_lock_file { self.lock_file()? } else { LockFile::default() };
        let installer = self.provider_installer(Mirror::None, &locks, reporter)?;
        installer.mirror(&required, platforms, &self.environment().resolve(dir))?;
        Ok(())
    }
}

/// Objects that are no longer configured still need their provider, to be destroyed.
pub fn add_state_requirements(requirements: &mut Requirements, state: &State) {
    for provider in state.providers() {
        // Terraform 0.12 recorded only a provider's type.
        let is_meant = |it: &Provider| {
            it.same_as(provider) || provider.is_legacy() && it.type_name == provider.type_name
        };
        if !requirements.keys().any(is_meant) {
            let address =
                if provider.is_legacy() { Provider::implied(&provider.type_name) } else { provider.clone() };
            requirements.insert(address, Default::default());
        }
    }
}

fn chosen(mut required: Requirements, sources: &[String]) -> Result<Requirements, Diagnostics> {
    let named = sources.iter().map(|source| source.parse()).collect::<Result<Vec<Provider>, _>>()?;
    if let Some(stranger) = named.iter().find(|it| !required.keys().any(|provider| provider.same_as(it))) {
        return Err(failure(
            "Invalid provider argument",
            format!("The configuration does not require {stranger}."),
        ));
    }
    required.retain(|provider, _| named.is_empty() || named.iter().any(|it| it.same_as(provider)));
    Ok(required)
}

fn refuse_changes(old: &LockFile, new: &LockFile, host: &Host) -> Result<(), Diagnostics> {
    let hint = "Run \"terrane init\" without -lockfile=readonly.";
    host.check(if new.has_same_versions(old) {
        Diagnostic::warning(
            "Provider lock file not updated",
            "There are new checksums, but the lock file is read-only.",
        )
        .hint(hint)
    } else {
        let detail =
            "The providers that are required differ from those in the lock file, which is read-only.";
        Diagnostic::error("Provider dependency changes detected", detail).hint(hint)
    })
}

fn incomplete_locks_warning(old: &LockFile, new: &LockFile) -> Option<Diagnostic> {
    let alone = new.providers.iter().filter(|(provider, lock)| {
        lock.hashes.len() == 1 && old.providers.get(provider).is_none_or(|it| it.hashes != lock.hashes)
    });
    let names: Vec<String> = alone.map(|(provider, _)| provider.for_display()).collect();
    let detail =
        format!("The lock file has checksums only for {} of {}.", Platform::current(), names.join(", "));
    (!names.is_empty()).then(|| {
        Diagnostic::warning("Incomplete lock file information for providers", detail)
            .hint("Add other platforms with \"terrane providers lock -platform=OS_ARCH\".")
    })
}
