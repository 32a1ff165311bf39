//! Finding the modules that `init` installed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use terrane_config::{LocatedModule, ModuleLocator, ModuleRequest};
use terrane_diag::Diagnostic;
use terrane_environment::Environment;

use super::manifest::{Manifest, Mismatch, key_of};

/// Answers the loader from `modules.json`, and asks for `init` where that is out of date.
pub struct InstalledModules {
    manifest: Manifest,
    environment: Environment,
}

impl InstalledModules {
    /// `data_dir` is `.terraform`, or what `TF_DATA_DIR` says.
    pub fn open(environment: &Environment, data_dir: &Path) -> Result<InstalledModules, Diagnostic> {
        let manifest = Manifest::load(&environment.resolve(data_dir))?;
        Ok(InstalledModules { manifest, environment: environment.clone() })
    }

    fn find(
        &self,
        request: &ModuleRequest,
        present: &mut BTreeSet<OsString>,
    ) -> Result<LocatedModule, Diagnostic> {
        let mut is_folder = |dir: &Path| {
            present.contains(dir.as_os_str())
                || (self.environment.resolve(dir).is_dir() && present.insert(dir.into()))
        };
        let record = self.manifest.0.get(&key_of(&request.path));
        let (summary, detail, span) = match record.map(|record| record.answer(request, &mut is_folder)) {
            Some(Ok(module)) if is_folder(&module.dir) => return Ok(module),
            Some(Ok(module)) => {
                ("Module not installed", format!("{} is missing.", module.dir.display()), request.span)
            }
            None => {
                ("Module not installed", "This module has not been installed yet.".to_owned(), request.span)
            }
            Some(Err(Mismatch::Source)) => {
                let detail = "The module was installed from another address.".to_owned();
                ("Module source has changed", detail, request.source_span)
            }
            Some(Err(Mismatch::Version)) => {
                let detail = format!("The installed version does not match \"{}\".", request.constraints);
                ("Module version requirements have changed", detail, request.source_span)
            }
        };
        Err(Diagnostic::error(summary, detail).at(span).hint("Run \"terrane init\" to install it."))
    }
}

impl ModuleLocator for InstalledModules {
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>> {
        let mut present = BTreeSet::new();
        requests.iter().map(|request| self.find(request, &mut present)).collect()
    }
}
