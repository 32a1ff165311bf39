//! Reading folders into modules, and linking them into a tree.

mod calls;
mod constants;
pub(crate) mod folder;
mod passing;
pub(crate) mod provider_instances;
mod testing;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Diagnostics, Kind, Source};
use terrane_environment::cores;
use terrane_syntax::{Body, BodySchema, parse_file};

use crate::decode::{self, ComputedRequirements, File};
use crate::{
    Config, EarlyInputs, EarlyScope, Files, Module, ModuleCall, ModuleLocator, ModuleRequest, Snapshot,
};

/// A module that calls itself would otherwise never end.
const MAX_NESTING: usize = 200;
const MAX_CALLS: usize = 1_000_000;
/// The trees of fewer bytes are freed before a thread has started.
const LARGE_FOLDER: usize = 80_000;

struct Folder {
    module: Arc<Module>,
    diags: Diagnostics,
    sources: Vec<(String, Arc<Source>)>,
    /// Kept only if the module has provider requirements that read names.
    parsed: Vec<File>,
    /// The module for each set of values that those have had.
    variants: FxHashMap<ComputedRequirements, (Arc<Module>, Diagnostics)>,
}

/// Reads each folder once, however often it is called or asked for.
pub struct Loader<'a> {
    files: Box<dyn Files + Send + 'a>,
    folders: FxHashMap<PathBuf, Folder>,
    /// The folder whose query files count as part of its module.
    queries_in: Option<PathBuf>,
    /// Of the last load.
    calls: Vec<(terrane_addr::ModulePath, crate::LocatedModule)>,
}

impl<'a> Loader<'a> {
    pub fn new(files: impl Files + Send + 'a) -> Self {
        Loader { files: Box::new(files), folders: FxHashMap::default(), queries_in: None, calls: Vec::new() }
    }

    /// Has the query files of a folder count as part of its module, which must not have been read yet.
    pub fn read_queries_in(&mut self, dir: &Path) {
        self.queries_in = Some(dir.to_owned());
    }

    /// The module in one folder. Without configuration files, its `files` is empty.
    pub fn module(&mut self, dir: &Path) -> (Arc<Module>, Diagnostics) {
        if !self.folders.contains_key(dir) {
            let with_queries = self.queries_in.as_deref() == Some(dir);
            self.folders.insert(dir.to_owned(), read_folder(&*self.files, dir, with_queries, |body, _| body));
        }
        let folder = &self.folders[dir];
        (folder.module.clone(), folder.diags.clone())
    }

    /// Only what says where the state is and how it is encrypted, so that no other fault keeps it out of reach.
    pub fn storage_settings(&self, dir: &Path) -> (Arc<Module>, Diagnostics) {
        let folder = read_folder(&*self.files, dir, false, storage_blocks);
        (folder.module, folder.diags)
    }

    /// The tree whose root is in `dir`, with the diagnostics of all its modules.
    pub fn load(
        &mut self,
        dir: &Path,
        early: &EarlyInputs,
        locator: &mut dyn ModuleLocator,
    ) -> (Config, Diagnostics) {
        let (root, mut diags) = self.load_tree(dir, early, locator);
        if !diags.has_errors() {
            constants::check(&root.module, &EarlyScope::root(&root.module, early), None, &mut diags);
        }
        (root, diags)
    }

    /// The same, for a root whose variables get their values only later.
    fn load_tree(
        &mut self,
        dir: &Path,
        early: &EarlyInputs,
        locator: &mut dyn ModuleLocator,
    ) -> (Config, Diagnostics) {
        let (module, diags) = self.module(dir);
        self.calls.clear();
        let mut root = Config { module: module.clone(), ..Config::default() };
        if diags.has_errors() {
            return (root, diags);
        }
        let mut linker = Linker { loader: self, locator, diags, is_halted: false };
        linker.link(&mut root, &EarlyScope::root(&module, early));
        let mut diags = linker.diags;
        if !diags.has_errors() {
            calls::check_root(&module, &mut diags);
            calls::check_imports(&root, &mut diags);
            passing::check(&root, &mut diags);
        }
        diags.remove_repeats();
        (root, diags)
    }

    /// Everything that has been read, with the calls of the last load.
    pub fn snapshot(&self) -> Snapshot {
        let texts = |folder: &Folder| {
            folder.sources.iter().map(|(name, it)| (name.clone(), it.text.clone())).collect()
        };
        let calls = self.calls.iter().map(|(path, found)| {
            (path.to_string(), (found.dir.clone(), found.version.as_ref().map(ToString::to_string)))
        });
        Snapshot {
            folders: self.folders.iter().map(|(dir, folder)| (dir.clone(), texts(folder))).collect(),
            calls: calls.collect(),
        }
    }
}

fn storage_blocks(file: Body, diags: &mut Diagnostics) -> Body {
    let mut reduce = |body: &Body, schema: &BodySchema| body.partial_content(schema, diags).0.blocks;
    let outer = BodySchema::new().block("terraform", &[]).block("locals", &[]).block("variable", &["name"]);
    let inner = BodySchema::new().block("backend", &["type"]).block("cloud", &[]).block("encryption", &[]);
    let mut blocks = reduce(&file, &outer);
    for block in blocks.iter_mut().filter(|block| &*block.type_name == "terraform") {
        block.body = Body::new(Vec::new(), reduce(&block.body, &inner), block.body.span());
    }
    Body::new(Vec::new(), blocks, file.span())
}

/// `select` gives the part of each file that counts.
fn read_folder(
    files: &dyn Files,
    dir: &Path,
    with_queries: bool,
    select: fn(Body, &mut Diagnostics) -> Body,
) -> Folder {
    let mut diags = Diagnostics::new();
    let (mut sources, mut parsed) = (Vec::new(), Vec::new());
    for name in folder::list(files, dir, with_queries, &mut diags) {
        let source = diags.absorb(folder::read(files, dir, &name));
        let body = source.as_ref().map(|source| parse_file(source, &mut diags)).unwrap_or_default();
        sources.extend(source.map(|source| (name.clone(), source)));
        parsed.push(File { is_override: folder::is_override(&name), name, body: select(body, &mut diags) });
    }
    let syntax_errors = diags.len();
    let module = Arc::new(decode::module(dir, &parsed, &ComputedRequirements::new(), &mut diags));
    if module.required_providers.values().all(|required| required.pending.is_empty()) {
        let trees = std::mem::take(&mut parsed);
        if sources.iter().map(|(_, source)| source.text.len()).sum::<usize>() >= LARGE_FOLDER {
            cores::discard(trees);
        }
    }
    if syntax_errors > 0 {
        // What the parser skipped is not missing.
        diags.retain(|it| it.kind != Kind::Missing);
    }
    diags.sort_by_key(|it| it.span);
    Folder { module, diags, sources, parsed, variants: FxHashMap::default() }
}

/// One load.
struct Linker<'l, 'a> {
    loader: &'l mut Loader<'a>,
    locator: &'l mut dyn ModuleLocator,
    diags: Diagnostics,
    is_halted: bool,
}

impl Linker<'_, '_> {
    fn link(&mut self, config: &mut Config, scope: &EarlyScope) {
        let Some(module) = self.with_requirements(&config.module, scope) else { return };
        config.module = module.clone();
        config.provider_instances = provider_instances::evaluate(&module, scope, &mut self.diags);
        let mut requests = Vec::new();
        let mut written = Vec::new();
        for call in module.module_calls.values() {
            if let Some((request, text)) =
                self.diags.absorb(calls::request(call, &config.path, &module, scope))
            {
                requests.push(request);
                written.push((call, text));
            }
        }
        if requests.is_empty() || !self.is_within_limits(&requests[0]) {
            return;
        }
        let answers = self.locator.locate(&requests);
        for ((request, (call, source_text)), answer) in requests.into_iter().zip(written).zip(answers) {
            let Some(found) = self.diags.absorb(answer.map_err(|error| error.or_at(call.span))) else {
                continue;
            };
            let (module, diags) = self.loader.module(&found.dir);
            let ModuleRequest { path, source, constraints, .. } = request;
            self.loader.calls.push((path.clone(), found.clone()));
            let (source, version) = (Some(source), found.version);
            let mut child =
                Config { path, module, source, source_text, constraints, version, ..Config::default() };
            child.ignores_deprecations = calls::ignores_deprecations(call, &child.module, &mut self.diags)
                || config.ignores_deprecations;
            self.link_child(&mut child, call, diags, scope);
            config.children.insert(call.name.clone(), child);
        }
    }

    fn link_child(&mut self, child: &mut Config, call: &ModuleCall, diags: Diagnostics, scope: &EarlyScope) {
        let is_valid = !diags.has_errors();
        self.diags.extend(diags.into_iter().map(|it| it.or_at(call.span)));
        if is_valid {
            let module = child.module.clone();
            calls::check_child(call, child, &mut self.diags);
            let scope = scope.child(call, &module);
            if constants::check(&module, &scope, Some(call), &mut self.diags) {
                self.link(child, &scope);
            }
        }
    }

    /// A provider's source is part of every block that uses it, so a module that computes one is decoded again.
    fn with_requirements(&mut self, module: &Arc<Module>, scope: &EarlyScope) -> Option<Arc<Module>> {
        let mut computed = ComputedRequirements::new();
        for expr in module.required_providers.values().flat_map(|required| &required.pending) {
            let value = calls::plain_value(expr, "A provider's source or version", scope);
            computed.push((expr.span, self.diags.absorb(value)?));
        }
        if computed.is_empty() {
            return Some(module.clone());
        }
        let Folder { parsed, variants, .. } = self.loader.folders.get_mut(&module.dir)?;
        let (module, diags) = variants.entry(computed).or_insert_with_key(|computed| {
            let mut diags = Diagnostics::new();
            (Arc::new(decode::module(&module.dir, parsed, computed, &mut diags)), diags)
        });
        self.diags.extend(diags.clone());
        (!diags.has_errors()).then(|| module.clone())
    }

    fn is_within_limits(&mut self, request: &ModuleRequest) -> bool {
        let limit = match () {
            () if self.is_halted => return false,
            () if request.path.names().len() > MAX_NESTING => format!("{MAX_NESTING} levels"),
            () if self.loader.calls.len() > MAX_CALLS => format!("{MAX_CALLS} calls"),
            () => return true,
        };
        let error =
            Diagnostic::error("Too many modules", format!("The module tree exceeds the limit of {limit}."));
        self.diags.push(error.at(request.span).hint("Check that no module calls itself, directly or not."));
        self.is_halted = true;
        false
    }
}
