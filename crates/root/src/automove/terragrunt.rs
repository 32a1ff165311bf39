//! Terragrunt runs the engine in a copy of a unit and its source. What is written into that copy is soon lost.

use std::path::{Path, PathBuf};

use terrane_diag::Diagnostic;

const CACHE: &str = ".terragrunt-cache";

/// Lists the files that were copied from the unit.
const MANIFEST: &str = ".terragrunt-module-manifest";

/// Holds units that are generated, and so are copies themselves.
const STACK: &str = ".terragrunt-stack";

pub fn is_copy(dir: &Path) -> bool {
    dir.iter().any(|part| part == CACHE) || dir.join(MANIFEST).exists()
}

/// The cache lies in the unit, unless Terragrunt was given another place for it.
pub fn unit_of(copy: &Path) -> Result<PathBuf, Diagnostic> {
    let unit = copy.ancestors().find(|dir| dir.ends_with(CACHE)).and_then(Path::parent);
    let unit = unit.filter(|unit| was_copied_from(copy, unit) && !unit.iter().any(|part| part == STACK));
    unit.map(Path::to_owned).ok_or_else(|| {
        let detail = format!(
            "{} is a copy that Terragrunt has made, so blocks that are written there would be lost. Nothing was changed.",
            copy.display()
        );
        Diagnostic::error("Cannot find the Terragrunt unit", detail).hint("Name the unit's folder with -unit=DIR.")
    })
}

/// The unit's own configuration file is copied along. The lock file is no sign, since many units have the same.
fn was_copied_from(copy: &Path, unit: &Path) -> bool {
    let names = std::fs::read_dir(unit).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut configurations = names.filter(|name| {
        name.to_str()
            .is_some_and(|it| !it.starts_with('.') && (it.ends_with(".hcl") || it.ends_with(".hcl.json")))
    });
    configurations.any(|name| {
        let [own, copied] = [unit, copy].map(|dir| std::fs::read(dir.join(&name)).ok());
        own.is_some() && own == copied
    })
}
