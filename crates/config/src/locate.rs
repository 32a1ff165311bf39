//! Finding the folder of a child module.

use std::path::{Path, PathBuf};

use terrane_addr::ModulePath;
use terrane_diag::{Diagnostic, Span};

use crate::{Constraints, ModuleSource, Version};

/// A module call whose source and version have been evaluated.
#[derive(Clone, Debug)]
pub struct ModuleRequest<'a> {
    /// The child's path.
    pub path: ModulePath,
    pub source: ModuleSource,
    pub constraints: Constraints,
    /// The folder of the calling module.
    pub parent_dir: &'a Path,
    /// The `source` argument.
    pub source_span: Span,
    /// The call's header.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocatedModule {
    /// Cleaned, and relative to the root's folder where it can be: this becomes `path.module`.
    pub dir: PathBuf,
    pub version: Option<Version>,
}

/// Asked about every call, local ones too, parents before their children.
pub trait ModuleLocator {
    /// One answer for each request. These are all the calls of one module, so that they can be
    /// downloaded side by side.
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>>;
}
