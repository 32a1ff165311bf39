//! One of the roots that `automove` works on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Context, Inputs};
use terrane_provider::{Builtin, Factories};
use terrane_refactor::ModuleBlocks;
use terrane_state::State;
use terrane_store::{Effect, LockPurpose};

use super::moves_file::{MovesFile, WithMoves};
use super::new_outputs::{NewOutputs, WithNewOutputs};
use super::terragrunt;
use crate::backend::{OtherStates, StateLocation};
use crate::files::write_private;
use crate::workspace::workspaces_of;
use crate::{Held, Root, failure};

pub struct Folder {
    /// As it was given.
    pub name: String,
    pub(super) inputs: Inputs,
    pub(super) location: StateLocation,
    pub(super) new_outputs: Arc<NewOutputs>,
    root: Root,
    /// Present if the folder is a copy that Terragrunt has made.
    unit: Option<Result<PathBuf, Diagnostic>>,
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
    let (mut folders, new_outputs) = (Vec::<Folder>::new(), Arc::<NewOutputs>::default());
    for (name, root) in roots {
        if root.root_module()?.files.is_empty() && is_alone {
            let detail = format!("The folder {name} has no .tf or .tofu files.");
            return Err(failure("No configuration files", detail));
        }
        let config = root.config()?;
        let providers =
            if is_alone { root.start_providers(&config)? } else { providers_among(&root, &new_outputs)? };
        let store = root.storage()?.store;
        let location = StateLocation::of(&store, root.environment());
        if folders.iter().any(|other| other.location == location) {
            let detail = format!("{name} uses the state of another of the folders.");
            return Err(failure("Two folders share a state", detail));
        }
        let inputs = root.inputs(&config)?;
        let access = match lock {
            true => Access::Locked(Box::new(root.hold(&store, LockPurpose::Edit("automove"))?)),
            false => Access::Read(root.read(&store)?.unwrap_or_default()),
        };
        let (dir, new_outputs) = (root.environment().dir(), new_outputs.clone());
        let unit = terragrunt::is_copy(dir).then(|| terragrunt::unit_of(dir));
        folders.push(Folder { name, inputs, location, new_outputs, root, unit, config, providers, access });
    }
    Ok(folders)
}

fn providers_among(root: &Root, new: &Arc<NewOutputs>) -> Result<Factories, Diagnostics> {
    let states = WithNewOutputs {
        stored: OtherStates::of(root)?,
        environment: root.environment().clone(),
        new: new.clone(),
    };
    let mut providers = root.providers()?;
    providers.insert(terrane_addr::Provider::builtin(), Arc::new(Builtin::new(Arc::new(states))));
    Ok(providers)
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

    pub(super) fn dir(&self) -> &Path {
        self.root.environment().dir()
    }

    pub(super) fn config(&self) -> &Config {
        &self.config
    }

    /// If they cannot be listed, there may be.
    pub(super) fn has_other_workspaces(&self) -> bool {
        let names = self.root.storage().ok().and_then(|it| workspaces_of(&it.store).ok());
        names.is_none_or(|names| names.len() > 1)
    }

    /// Names the Terragrunt unit that this folder is a copy of.
    pub fn set_unit(&mut self, unit: &Path) -> Result<(), Diagnostics> {
        let unit =
            fs_err::canonicalize(unit).map_err(|error| failure("Cannot open the unit's folder", error))?;
        self.unit = Some(Ok(unit));
        Ok(())
    }

    /// Where files are written that are to last, and that folder as the user would name it.
    fn home(&self) -> Result<(&Path, &Path), Diagnostic> {
        match &self.unit {
            Some(unit) => unit.as_deref().map(|unit| (unit, unit)).map_err(Diagnostic::clone),
            None => Ok((self.dir(), Path::new(if self.name == "." { "" } else { &self.name }))),
        }
    }

    /// The file for this root's blocks, and its path as the user would name it.
    pub(super) fn moves_file(&self) -> Result<(MovesFile, PathBuf), Diagnostic> {
        let (home, shown) = self.home()?;
        let file = if self.unit.is_some() {
            MovesFile::of_unit(home, self.dir())
        } else {
            MovesFile::of_module(home)
        };
        let shown = shown.join(file.name());
        Ok((file, shown))
    }

    /// The configuration as it will be once the blocks are written.
    pub(super) fn config_with(
        &self,
        blocks: &str,
        in_modules: &[ModuleBlocks],
    ) -> Result<Config, Diagnostics> {
        if blocks.is_empty() && in_modules.is_empty() {
            return Ok(self.config.clone());
        }
        let own = self.moves_file().map_or_else(|_| MovesFile::of_module(self.dir()), |(file, _)| file);
        let others = in_modules.iter().map(|it| (MovesFile::of_module(&it.folder), &*it.blocks));
        let files = WithMoves::new(self.root.environment(), others.chain([(own, blocks)]))?;
        self.root.config_from(files)
    }

    /// Encrypted if the state is. `None` if there is no state yet.
    pub(super) fn back_up(&self) -> Result<Option<PathBuf>, Diagnostics> {
        let Some(held) = self.held().filter(|held| held.exists()) else { return Ok(None) };
        let (home, shown) = self.home()?;
        let path = |name: &str| home.join(name);
        let mut names =
            self.root.host().seconds_from_now().map(|second| format!("terraform.tfstate.{second}.backup"));
        let name = names.find(|name| !path(name).exists()).unwrap_or_default();
        write_private(&path(&name), &held.store().encode(held.state())?).map_err(|error| {
            failure("Cannot back up the state", format!("{name}: {error}. Nothing was changed."))
        })?;
        Ok(Some(shown.join(&name)))
    }

    pub(super) fn expect_transfer(&self) {
        self.held().into_iter().for_each(|held| held.describe_as(Effect::Transfer));
    }

    pub(super) fn save(&self, state: &State) -> Result<(), Diagnostics> {
        let held = self.held().filter(|held| held.exists() || !state.is_empty());
        Ok(held.map_or(Ok(()), |held| held.save(state))?)
    }

    pub fn release(&self) -> Result<(), Diagnostics> {
        Ok(self.held().map_or(Ok(()), |held| held.release())?)
    }
}
