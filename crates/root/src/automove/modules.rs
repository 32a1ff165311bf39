//! The folders of local modules, for the blocks that serve every call.

use std::path::PathBuf;

use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_refactor::{ModuleBlocks, ModuleFolders, RootId};

use super::{Folder, terragrunt};

pub struct LocalModules<'a>(pub &'a [Folder]);

impl ModuleFolders for LocalModules<'_> {
    /// Not a copy, and not one of the roots, whose file gets blocks of its own.
    fn locate(&self, root: RootId, module: &Config) -> Option<PathBuf> {
        let folder = self.0[root].dir().join(&module.module.dir).canonicalize().ok()?;
        (!terragrunt::is_copy(&folder) && self.0.iter().all(|root| root.dir() != folder)).then_some(folder)
    }

    fn load(&self, root: RootId, blocks: &str, modules: &[ModuleBlocks]) -> Result<Config, Diagnostics> {
        self.0[root].config_with(blocks, modules)
    }
}
