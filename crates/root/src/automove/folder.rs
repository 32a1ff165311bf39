//! One of the roots that `automove` works on.

use std::path::{Path, PathBuf};

use terrane_config::{Config, Loader};
use terrane_diag::Diagnostics;
use terrane_engine::{Context, Inputs};
use terrane_provider::Factories;
use terrane_state::State;
use terrane_store::LockPurpose;

use super::moves_file::{self, WithMoves};
use crate::files::write_private;
use crate::{Held, Root, failure};

pub struct Folder {
    /// As it was given.
    pub name: String,
    pub(super) inputs: Inputs,
    root: Root,
    config: Config,
    providers: Factories,
    access: Access,
}

enum Access {
    Read(State),
    Locked(Box<Held>),
}

/// Takes each root with its name. Locks in the order of the paths, so that two runs cannot wait for each other.
pub fn open_all(mut roots: Vec<(String, Root)>, lock: bool) -> Result<Vec<Folder>, Diagnostics> {
    let is_alone = roots.len() == 1;
    roots.sort_by_key(|(name, root)| (root.environment().dir().to_owned(), name.clone()));
    roots.dedup_by(|(_, a), (_, b)| a.environment().dir() == b.environment().dir());
    let (mut folders, mut locations) = (Vec::new(), Vec::new());
    for (name, root) in roots {
        if root.root_module()?.files.is_empty() && is_alone {
            let detail = format!("The folder {name} has no .tf or .tofu files.");
            return Err(failure("No configuration files", detail));
        }
        let config = root.config()?;
        let providers = if is_alone { root.start_providers(&config)? } else { root.providers()? };
        let store = root.storage()?.store;
        let local =
            store.backend().files(store.workspace()).map(|files| root.environment().absolute(files.state));
        let location =
            local.map_or_else(|| store.location().into(), |file| file.canonicalize().unwrap_or(file));
        if locations.contains(&location) {
            let detail = format!("{name} uses the state of another of the folders.");
            return Err(failure("Two folders share a state", detail));
        }
        locations.push(location);
        let inputs = root.inputs(&config)?;
        let access = match lock {
            true => Access::Locked(Box::new(root.hold(&store, LockPurpose::Edit("automove"))?)),
            false => Access::Read(root.read(&store)?.unwrap_or_default()),
        };
        folders.push(Folder { name, inputs, root, config, providers, access });
    }
    Ok(folders)
}

impl Folder {
    pub fn state(&self) -> &State {
        match &self.access {
            Access::Read(state) => state,
            Access::Locked(held) => held.state(),
        }
    }

    fn held(&self) -> Option<&Held> {
        match &self.access {
            Access::Locked(held) => Some(held),
            Access::Read(_) => None,
        }
    }

    pub(super) fn context(&self) -> Result<Context<'_>, Diagnostics> {
        self.root.context(&self.config, &self.providers)
    }

    /// A file of this folder, as the user would name it.
    pub fn shown(&self, file: &str) -> PathBuf {
        if self.name == "." { file.into() } else { Path::new(&self.name).join(file) }
    }

    /// The configuration as it will be after [`Folder::append`].
    pub(super) fn config_with(&self, blocks: &str) -> Result<Config, Diagnostics> {
        if blocks.is_empty() {
            return Ok(self.config.clone());
        }
        let (files, mut modules) =
            (WithMoves::new(self.root.environment(), blocks)?, self.root.installed_modules()?);
        let (config, mut diags) = self
            .root
            .with_early_inputs(|early| Loader::new(files).load(Path::new("."), early, &mut modules))?;
        diags.retain(|diagnostic| diagnostic.is_error());
        if diags.is_empty() { Ok(config) } else { Err(diags) }
    }

    pub fn append(&self, blocks: &str) -> Result<(), Diagnostics> {
        moves_file::append(self.root.environment(), blocks)
    }

    /// Encrypted if the state is. `None` if there is no state yet.
    pub(super) fn back_up(&self) -> Result<Option<PathBuf>, Diagnostics> {
        let Some(held) = self.held().filter(|held| held.exists()) else { return Ok(None) };
        let path = |name: &str| self.root.environment().resolve(name);
        let mut names =
            self.root.host().seconds_from_now().map(|second| format!("terraform.tfstate.{second}.backup"));
        let name = names.find(|name| !path(name).exists()).unwrap_or_default();
        write_private(&path(&name), &held.store().encode(held.state())?).map_err(|error| {
            failure("Cannot back up the state", format!("{name}: {error}. Nothing was changed."))
        })?;
        Ok(Some(self.shown(&name)))
    }

    pub(super) fn save(&self, state: &State) -> Result<(), Diagnostics> {
        let held = self.held().filter(|held| held.exists() || !state.is_empty());
        Ok(held.map_or(Ok(()), |held| held.save(state))?)
    }

    pub fn release(&self) -> Result<(), Diagnostics> {
        Ok(self.held().map_or(Ok(()), |held| held.release())?)
    }
}
