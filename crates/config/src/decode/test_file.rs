//! Test files and their `run` blocks.

use terrane_addr::{AbsResourceInstance, ModulePath, Reference, Referenceable, Target};
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_syntax::{Attribute, Block, BodySchema, Content, Traversal, parse_file};

use super::checks::conditions;
use super::declarations::Declaration;
use super::mocks::{add_overrides, mock_provider, with_overrides};
use super::providers::{passed_providers, provider_config};
use super::{Arguments, check_name, duplicate, insert_new, named_values};
use crate::{
    ExpectedFailure, Module, ModuleSource, Overrides, TestFile, TestModule, TestPlanOptions, TestProvider,
    TestRun, Versioned,
};

pub(crate) fn test_file(source: &Source, diags: &mut Diagnostics) -> TestFile {
    let named = ["run", "provider", "mock_provider", "variable"];
    let schema = named.into_iter().fold(BodySchema::new(), |schema, kind| schema.block(kind, &["name"]));
    let schema = with_overrides(schema.block("variables", &[]).block("test", &[]));
    let content = parse_file(source, diags).content(&schema, diags);
    let mut file =
        TestFile { name: source.name.clone(), variables: variables(&content, diags), ..TestFile::default() };
    add_overrides(&mut file.overrides, &content, &mut file.faults, diags);
    add_declared_variables(&mut file, &content, diags);
    add_providers(&mut file, &content, diags);
    let settings = content.only_block("test", diags).map(|block| {
        block.body.content(&BodySchema::new().attributes_named(&["parallel", "skip_cleanup"]), diags)
    });
    let settings = settings.unwrap_or_default();
    file.faults.extend(kept_objects(&settings, diags));
    let is_parallel = settings.flag("parallel", diags).unwrap_or(false);
    file.runs = content.blocks_of("run").map(|block| run(block, &file, is_parallel, diags)).collect();
    file
}

fn add_declared_variables(file: &mut TestFile, content: &Content, diags: &mut Diagnostics) {
    let twice = |name: &str, first, again| {
        duplicate("Duplicate variable declaration", &format!("The variable {name:?}"), first, again)
    };
    for block in content.blocks_of("variable") {
        let variable = named_values::variable(&Declaration::plain(block.clone()), diags);
        let name = variable.name.clone();
        let first = insert_new(&mut file.declared, name.clone(), variable, |it| it.span);
        diags.extend(first.map(|first| twice(&name, first, block.span)));
    }
    for assigned in &file.variables {
        diags
            .extend(file.declared.get(&assigned.name).map(|it| twice(&it.name, it.span, assigned.name_span)));
    }
}

fn add_providers(file: &mut TestFile, content: &Content, diags: &mut Diagnostics) {
    for block in content.blocks_of("provider").chain(content.blocks_of("mock_provider")) {
        let provider = match &*block.type_name {
            "provider" => {
                TestProvider { config: provider_config(block, &Module::default(), diags), mock: None }
            }
            _ => mock_provider(block, &mut file.faults, diags),
        };
        let address = provider.config.address.clone();
        if let Some(first) = insert_new(&mut file.providers, address.clone(), provider, |it| it.config.span) {
            diags.push(duplicate(
                "Duplicate provider configuration",
                &address.to_string(),
                first,
                block.span,
            ));
        }
    }
}

/// Terraform's experimental builds can keep a test's objects. Running without that would destroy them.
fn kept_objects(content: &Content, diags: &mut Diagnostics) -> Diagnostics {
    let skips = content.expr("skip_cleanup").filter(|_| content.flag("skip_cleanup", diags) == Some(true));
    let skips = skips.map(|expr| ("skip_cleanup", expr.span));
    let backends = content.blocks_of("backend").map(|block| ("a backend block", block.span));
    let refusal = |(what, span)| {
        let detail =
            format!("terrane destroys all that a test makes, so it does not run a test with {what}.");
        Diagnostic::error("Unsupported test setting", detail).at(span)
    };
    skips.into_iter().chain(backends).map(refusal).collect()
}

fn variables(content: &Content, diags: &mut Diagnostics) -> Vec<Attribute> {
    content.only_block("variables", diags).map(|block| block.body.just_attributes(diags)).unwrap_or_default()
}

fn run_schema() -> BodySchema {
    let arguments = ["command", "providers", "expect_failures", "state_key", "parallel", "skip_cleanup"];
    let schema = BodySchema::new().attributes_named(&arguments).block("backend", &["type"]);
    let nested = ["plan_options", "assert", "variables", "module"];
    with_overrides(nested.into_iter().fold(schema, |schema, kind| schema.block(kind, &[])))
}

fn run(block: &Block, file: &TestFile, is_parallel: bool, diags: &mut Diagnostics) -> TestRun {
    let name = block.labels[0].text.clone();
    check_name(&name, block.labels[0].span, "run block", diags);
    let content = block.body.content(&run_schema(), diags);
    let mut faults = kept_objects(&content, diags);
    let providers = content.expr("providers").map(|map| passed_providers(map, diags)).unwrap_or_default();
    for passed in providers.iter().filter(|passed| !file.providers.contains_key(&passed.in_parent.config)) {
        let summary = format!("Missing provider definition for {}", passed.in_parent.config);
        let detail = "The test file has no provider or mock_provider block of this name.";
        faults.push(Diagnostic::error(summary, detail).at(passed.in_parent.span));
    }
    let mut overrides = Overrides::new();
    add_overrides(&mut overrides, &content, &mut faults, diags);
    let module =
        content.only_block("module", diags).and_then(|it| module(it, install_path(&file.name, &name), diags));
    let state_key = content.string("state_key", diags).filter(|key| !key.is_empty());
    let expected = content.references("expect_failures", diags);
    TestRun {
        only_plans: content.keyword("command", &[("apply", false), ("plan", true)], diags).unwrap_or(false),
        is_parallel: content.flag("parallel", diags).unwrap_or(is_parallel),
        state_key: state_key.or_else(|| Some(module.as_ref()?.source.to_string())).unwrap_or_default(),
        options: content
            .only_block("plan_options", diags)
            .map(|it| plan_options(it, diags))
            .unwrap_or_default(),
        variables: variables(&content, diags),
        providers,
        module,
        overrides,
        asserts: conditions(&content, "assert", diags),
        expected_failures: expected
            .iter()
            .filter_map(|it| Some((faults.absorb(expected_failure(it))?, it.span())))
            .collect(),
        faults,
        name,
        span: block.span,
    }
}

fn plan_options(block: &Block, diags: &mut Diagnostics) -> TestPlanOptions {
    let content = block
        .body
        .content(&BodySchema::new().attributes_named(&["mode", "refresh", "replace", "target"]), diags);
    let (replace, targets) = (content.references("replace", diags), content.references("target", diags));
    let options = TestPlanOptions {
        refresh_only: content
            .keyword("mode", &[("normal", false), ("refresh-only", true)], diags)
            .unwrap_or(false),
        skip_refresh: content.flag("refresh", diags) == Some(false),
        replace: replace
            .iter()
            .filter_map(|it| diags.absorb(AbsResourceInstance::from_traversal(it)))
            .collect(),
        targets: targets.iter().filter_map(|it| diags.absorb(Target::from_traversal(it))).collect(),
    };
    if options.refresh_only && options.skip_refresh {
        diags.push(
            Diagnostic::error("Incompatible plan options", "A refresh-only plan must refresh.")
                .at(block.span),
        );
    }
    options
}

/// The reference's key in the manifest of installed modules.
fn install_path(file: &str, run: &str) -> ModulePath {
    let stem = file.strip_suffix(".tftest.hcl").unwrap_or(file);
    ["test"].into_iter().chain(stem.split('/')).chain([run]).map(Into::into).collect()
}

fn module(block: &Block, path: ModulePath, diags: &mut Diagnostics) -> Option<TestModule> {
    let content = block.body.content(&BodySchema::new().required("source").optional("version"), diags);
    let span = content.expr("source")?.span;
    let source = ModuleSource::parse(&content.string("source", diags)?);
    let source = diags
        .absorb(source.map_err(|why| Diagnostic::error("Invalid module source address", why).at(span)))?;
    Some(TestModule {
        path,
        source,
        constraints: content.constraints("version", Versioned::Module, diags),
        span,
    })
}

fn expected_failure(traversal: &Traversal) -> Result<ExpectedFailure, Diagnostic> {
    match (&*traversal.root, traversal.attr(0).cloned()) {
        ("output", Some(name)) => return Ok(ExpectedFailure::Output(name)),
        ("check", Some(name)) => return Ok(ExpectedFailure::Check(name)),
        _ => {}
    }
    match Reference::from_traversal(traversal)?.subject {
        Referenceable::Variable(name) => Ok(ExpectedFailure::Variable(name)),
        Referenceable::Resource { resource, key } => Ok(ExpectedFailure::Resource(resource, key)),
        _ => {
            let detail = "Only variables, outputs, check blocks, resources and data sources have conditions.";
            Err(Diagnostic::error("Invalid `expect_failures` reference", detail).at(traversal.span()))
        }
    }
}
