//! Choosing and reading the files of one folder.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_environment::Environment;

use crate::{Files, clean_path};

/// Each OpenTofu ending, with the Terraform ending whose files it replaces.
pub(crate) type Endings = [(&'static str, &'static str); 2];

pub(super) const CONFIGURATION: Endings = [(".tofu", ".tf"), (".tofu.json", ".tf.json")];

/// The names with one of the endings, in order, without hidden and replaced files.
pub(crate) fn select(names: Vec<String>, endings: Endings) -> Vec<String> {
    let names: BTreeSet<String> = names.into_iter().filter(|name| !name.starts_with('.')).collect();
    let is_wanted = |name: &&String| {
        endings.iter().any(|(own, shared)| match name.strip_suffix(shared) {
            Some(stem) => !names.contains(&format!("{stem}{own}")),
            None => name.ends_with(own),
        })
    };
    names.iter().filter(is_wanted).cloned().collect()
}

pub fn is_query_file(name: &str) -> bool {
    name.ends_with(".tfquery.hcl") || name.ends_with(".tfquery.json")
}

pub(super) fn is_override(name: &str) -> bool {
    let stem =
        CONFIGURATION.iter().find_map(|(own, shared)| name.strip_suffix(own).or(name.strip_suffix(shared)));
    stem.is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}

pub(super) fn list(
    files: &dyn Files,
    dir: &Path,
    with_queries: bool,
    diags: &mut Diagnostics,
) -> Vec<String> {
    let listed = files.list(dir).map_err(|error| {
        Diagnostic::error(
            "Failed to read module directory",
            format!("{} cannot be read: {error}.", dir.display()),
        )
    });
    let listed = diags.absorb(listed).unwrap_or_default();
    let is_query = |name: &&String| with_queries && is_query_file(name) && !name.starts_with('.');
    let queries: BTreeSet<String> = listed.iter().filter(is_query).cloned().collect();
    let mut names = select(listed, CONFIGURATION);
    names.extend(queries);
    names.sort_by_key(|name| is_override(name));
    names
}

pub(crate) fn read(files: &dyn Files, dir: &Path, name: &str) -> Result<Arc<Source>, Diagnostic> {
    register(clean_path(&dir.join(name).to_string_lossy()), files.read(dir, name))
}

/// Reads a file of HCL or JSON, and registers it under its path.
pub fn read_source(environment: &Environment, path: &Path) -> Result<Arc<Source>, Diagnostic> {
    register(path.to_string_lossy().into_owned(), std::fs::read(environment.resolve(path)))
}

fn register(name: String, bytes: std::io::Result<Vec<u8>>) -> Result<Arc<Source>, Diagnostic> {
    let bytes = bytes.map_err(|error| {
        Diagnostic::error("Failed to read file", format!("{name} cannot be read: {error}."))
    })?;
    terrane_syntax::decode_source(name, bytes)
}
