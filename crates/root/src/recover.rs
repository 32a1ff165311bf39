//! Adopting what an interrupted apply made and never recorded.

use std::path::PathBuf;

use terrane_diag::Diagnostics;
use terrane_refactor::{RootModule, Salvage};

use crate::LockedRoot;
use crate::automove::{MovesFile, WithMoves, terragrunt};
use crate::workspace::workspaces_of;

const FILE: &str = "recovered.tf";

impl LockedRoot<'_> {
    /// Looks for those objects, and unless `dry_run` adds their `import` blocks to the file that it names.
    pub fn recover(&self, dry_run: bool) -> Result<(Salvage, PathBuf), Diagnostics> {
        let (root, addresses) = (self.root(), self.held.unrecorded());
        if addresses.is_empty() {
            return Ok((Salvage::default(), FILE.into()));
        }
        let dir = root.environment().dir();
        // A copy whose unit cannot be told still serves the next apply.
        let unit = terragrunt::is_copy(dir).then(|| terragrunt::unit_of(dir).ok()).flatten();
        let file = || MovesFile::of_imports(unit.as_deref().unwrap_or(dir), dir, FILE);
        let reload = |blocks: &str| root.config_from(WithMoves::new(root.environment(), [(file(), blocks)])?);
        let has_other_workspaces = &|| !workspaces_of(&self.storage.store).is_ok_and(|names| names.len() < 2);
        let (context, inputs) = (root.context(&self.config, &self.providers)?, &self.inputs()?);
        let module = RootModule { context, state: self.state(), inputs, has_other_workspaces };
        let mut salvage = terrane_refactor::recover(&module, &addresses, &reload)?;
        root.host().check(std::mem::take(&mut salvage.warnings))?;
        if !dry_run && !salvage.blocks.is_empty() {
            file().append(&salvage.blocks)?;
        }
        Ok((salvage, unit.unwrap_or_default().join(FILE)))
    }
}
