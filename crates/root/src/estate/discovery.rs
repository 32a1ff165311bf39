//! Finding the roots below a folder.

use std::path::{Path, PathBuf};

use terrane_config::{Disk, Loader};
use terrane_diag::{Diagnostic, Diagnostics};

use super::name_of;
use crate::{Root, failure};

/// Paths from the top, in order. Hidden folders hold copies, such as installed modules, and a link may lead anywhere.
pub(super) fn roots_below(top: &Root, except: &[PathBuf]) -> Result<Vec<PathBuf>, Diagnostics> {
    let (mut pending, mut roots) = (vec![PathBuf::new()], Vec::new());
    let unreadable = |error| failure("Cannot search for roots", error);
    while let Some(folder) = pending.pop() {
        // The top folder can be left out without all that is below it.
        let is_left_out = except.contains(&folder);
        if is_left_out && folder != Path::new("") {
            continue;
        }
        let mut has_state = false;
        for entry in fs_err::read_dir(top.environment().absolute(&folder)).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            let name = entry.file_name();
            if name == "terraform.tfstate" || name == "terraform.tfstate.d" {
                has_state = true;
            } else if entry.file_type().map_err(unreadable)?.is_dir()
                && !name.as_encoded_bytes().starts_with(b".")
                && name != top.data_dir
            {
                pending.push(folder.join(name));
            }
        }
        if !is_left_out && is_root(top, &folder, has_state)? {
            roots.push(folder);
        }
    }
    roots.sort();
    Ok(roots)
}

fn is_root(top: &Root, folder: &Path, has_state: bool) -> Result<bool, Diagnostics> {
    let name = name_of(folder);
    let (module, mut findings) =
        Loader::new(Disk(top.environment().clone())).storage_settings(Path::new(&name));
    if module.files.is_empty() && !findings.has_errors() {
        if has_state {
            // Its plan would destroy everything.
            let detail = format!("{name} has a state, but no .tf or .tofu files.");
            top.frontend().warn(Diagnostic::warning("A folder is left out", detail));
        }
        return Ok(false);
    }
    if has_state || module.backend.is_some() || !findings.has_errors() {
        return Ok(has_state || module.backend.is_some());
    }
    findings.retain(Diagnostic::is_error);
    let error = Diagnostic::error(
        "Cannot tell whether a folder is a root",
        format!("The files in {name} have errors."),
    );
    findings.push(error.hint("Mend them, or leave the folder out with -exclude-root."));
    Err(findings)
}
