//! The kinds of backend, by the name that a `backend` block gives.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use terrane_diag::{Diagnostic, did_you_mean};
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Type, Value};

use crate::remote::{KINDS, Kind};
use crate::{Backend, Discovery, Local, LocalPaths};

/// A backend's settings. They are the reference's, which reads them back from the data folder.
pub fn backend_schema(kind: &str) -> Result<&'static Block, Diagnostic> {
    static LOCAL: LazyLock<Block> = LazyLock::new(|| {
        Block::new(["path", "workspace_dir"].map(|name| (name, Attribute::optional(Type::String))))
    });
    match kind {
        "local" => Ok(&LOCAL),
        _ => Ok(&remote(kind)?.schema),
    }
}

/// Contacts nothing. `settings` fit the schema, and of `flags` a remote backend takes only the environment.
pub fn open_backend(
    kind: &str,
    settings: &Value,
    flags: LocalPaths,
    discovery: Arc<dyn Discovery>,
) -> Result<Arc<dyn Backend>, Diagnostic> {
    let path =
        |name| settings.get(name).and_then(Value::as_str).filter(|it| !it.is_empty()).map(PathBuf::from);
    match kind {
        "local" => Ok(Arc::new(Local::new(LocalPaths {
            path: path("path"),
            workspace_dir: path("workspace_dir"),
            ..flags
        }))),
        _ => remote(kind)?.open(&flags.environment, settings, discovery),
    }
}

fn remote(kind: &str) -> Result<&'static Kind, Diagnostic> {
    KINDS.iter().find(|known| known.name == kind).ok_or_else(|| {
        let names: Vec<_> = std::iter::once("local").chain(KINDS.iter().map(|known| known.name)).collect();
        let detail =
            format!("The {kind:?} backend is not supported. The backends are: {}.", names.join(", "));
        Diagnostic::error("Unsupported backend type", detail).maybe_hint(did_you_mean(kind, names))
    })
}
