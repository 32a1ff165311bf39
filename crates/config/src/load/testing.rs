//! Finding test files, and loading the modules that their runs name.

use std::path::Path;

use terrane_addr::ModulePath;
use terrane_diag::{Diagnostic, Diagnostics};

use super::Loader;
use super::folder::{Endings, read, select};
use crate::{Config, EarlyInputs, LocatedModule, ModuleLocator, ModuleRequest, TestFile, TestModule, decode};

const TESTS: Endings = [(".tofutest.hcl", ".tftest.hcl"), (".tofutest.json", ".tftest.json")];

impl Loader<'_> {
    /// The test files in `dir` and in `test_dir` below it, by name. That folder need not exist.
    pub fn test_files(&self, dir: &Path, test_dir: &Path) -> (Vec<TestFile>, Diagnostics) {
        let (mut files, mut diags) = (Vec::new(), Diagnostics::new());
        let test_dir = crate::clean_path(&dir.join(test_dir).to_string_lossy());
        for folder in [dir, Path::new(&test_dir)] {
            for name in select(self.files.list(folder).unwrap_or_default(), TESTS) {
                let source = diags.absorb(read(&*self.files, folder, &name));
                files.extend(source.map(|source| decode::test_file(&source, &mut diags)));
            }
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        files.dedup_by(|a, b| a.name == b.name);
        (files, diags)
    }

    /// The tree whose root is the module that a run names. Its source is relative to `dir`.
    pub fn load_test_module(
        &mut self,
        dir: &Path,
        module: &TestModule,
        early: &EarlyInputs,
        locator: &mut dyn ModuleLocator,
    ) -> (Config, Diagnostics) {
        let TestModule { path, source, constraints, span } = module.clone();
        let request = ModuleRequest { path, source, constraints, parent_dir: dir, source_span: span, span };
        match locator.locate(&[request]).pop() {
            Some(Ok(found)) => self.load(&found.dir, early, &mut Below { root: &module.path, locator }),
            failed => (
                Config::default(),
                failed.and_then(Result::err).map(|it| it.or_at(span)).into_iter().collect(),
            ),
        }
    }
}

/// The calls of a test's module are installed below that module's own key.
struct Below<'a> {
    root: &'a ModulePath,
    locator: &'a mut dyn ModuleLocator,
}

impl ModuleLocator for Below<'_> {
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>> {
        let rebased =
            requests.iter().map(|it| ModuleRequest { path: self.root.join(&it.path), ..it.clone() });
        self.locator.locate(&rebased.collect::<Vec<_>>())
    }
}
