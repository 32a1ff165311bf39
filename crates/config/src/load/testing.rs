//! Finding test files and mock files, and loading the modules that their runs name.

use std::collections::BTreeMap;
use std::mem::take;
use std::path::Path;

use terrane_addr::ModulePath;
use terrane_diag::{Diagnostic, Diagnostics, Span};

use super::Loader;
use super::folder::{Endings, read, select};
use crate::{
    Config, EarlyInputs, LocatedModule, Mock, ModuleLocator, ModuleRequest, TestFile, TestModule, clean_path,
    decode,
};

const TESTS: Endings = [(".tofutest.hcl", ".tftest.hcl"), (".tofutest.json", ".tftest.json")];
const MOCKS: [&str; 2] = [".tfmock.hcl", ".tfmock.json"];

impl Loader<'_> {
    /// The test files in `dir` and in `test_dir` below it, by name. That folder need not exist.
    pub fn test_files(&self, dir: &Path, test_dir: &Path) -> (Vec<TestFile>, Diagnostics) {
        let (mut files, mut diags) = (Vec::new(), Diagnostics::new());
        let test_dir = clean_path(&dir.join(test_dir).to_string_lossy());
        for folder in [dir, Path::new(&test_dir)] {
            for name in select(self.files.list(folder).unwrap_or_default(), TESTS) {
                let source = diags.absorb(read(&*self.files, folder, &name));
                files.extend(source.map(|source| decode::test_file(&source, &mut diags)));
            }
        }
        files.sort_by(|a, b| a.name.cmp(&b.name));
        files.dedup_by(|a, b| a.name == b.name);
        let providers = files.iter_mut().flat_map(|file| file.providers.values_mut());
        let mut folders = BTreeMap::new();
        for mock in providers.filter_map(|provider| provider.mock.as_mut()) {
            let Some((source, span)) = &mock.source else { continue };
            let shared = folders
                .entry(dir.join(source))
                .or_insert_with_key(|folder| self.mock_files(folder, *span, &mut diags));
            // What is written in the provider's own block comes last, and so wins.
            mock.defaults = shared.defaults.clone().into_iter().chain(take(&mut mock.defaults)).collect();
            mock.overrides = shared.overrides.clone().into_iter().chain(take(&mut mock.overrides)).collect();
        }
        (files, diags)
    }

    fn mock_files(&self, folder: &Path, span: Span, diags: &mut Diagnostics) -> Mock {
        let listed = self.files.list(folder).map_err(|error| {
            let detail =
                format!("The folder {} cannot be read: {error}.", clean_path(&folder.to_string_lossy()));
            let error = Diagnostic::error("Failed to read mock data directory", detail).at(span);
            error.hint("Give a folder of .tfmock.hcl files, with its path from the working directory.")
        });
        let mut names = diags.absorb(listed).unwrap_or_default();
        names.retain(|name| !name.starts_with('.') && MOCKS.iter().any(|ending| name.ends_with(ending)));
        names.sort();
        let mut mock = Mock::default();
        for name in names {
            if let Some(source) = diags.absorb(read(&*self.files, folder, &name)) {
                decode::mock_file(&mut mock, &source, diags);
            }
        }
        mock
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
            Some(Ok(found)) => self.load_tree(&found.dir, early, &mut Below { root: &module.path, locator }),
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
