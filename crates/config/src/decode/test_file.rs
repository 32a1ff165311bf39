//! Test files and their `run` blocks.

use terrane_addr::{AbsResourceInstance, ModulePath, Reference, Referenceable, Target};
use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_syntax::{Attribute, Block, BodySchema, Content, Traversal, parse_file};

use super::checks::conditions;
use super::mocks::{mock_provider, overrides, with_overrides};
use super::providers::{passed_providers, provider_config};
use super::{Arguments, check_name, duplicate, insert_new};
use crate::{
    ExpectedFailure, Module, ModuleSource, TestFile, TestModule, TestPlanOptions, TestProvider, TestRun,
    Versioned,
};

pub(crate) fn test_file(source: &Source, diags: &mut Diagnostics) -> TestFile {
    let named = ["run", "provider", "mock_provider"];
    let schema = named.into_iter().fold(BodySchema::new(), |schema, kind| schema.block(kind, &["name"]));
    let content = parse_file(source, diags).content(&with_overrides(schema.block("variables", &[])), diags);
    let mut file = TestFile {
        name: source.name.clone(),
        variables: variables(&content, diags),
        overrides: overrides(&content, diags),
        ..TestFile::default()
    };
    for block in content.blocks_of("provider").chain(content.blocks_of("mock_provider")) {
        let provider = match &*block.type_name {
            "provider" => {
                TestProvider { config: provider_config(block, &Module::default(), diags), mock: None }
            }
            _ => mock_provider(block, diags),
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
    file.runs = content.blocks_of("run").map(|block| run(block, &file, diags)).collect();
    file
}

fn variables(content: &Content, diags: &mut Diagnostics) -> Vec<Attribute> {
    content.only_block("variables", diags).map(|block| block.body.just_attributes(diags)).unwrap_or_default()
}

fn run(block: &Block, file: &TestFile, diags: &mut Diagnostics) -> TestRun {
    let name = block.labels[0].text.clone();
    check_name(&name, block.labels[0].span, "run block", diags);
    let schema = BodySchema::new().attributes_named(&["command", "providers", "expect_failures"]);
    let nested = ["plan_options", "assert", "variables", "module"];
    let schema = nested.into_iter().fold(schema, |schema, kind| schema.block(kind, &[]));
    let content = block.body.content(&with_overrides(schema), diags);
    let providers = content.expr("providers").map(|map| passed_providers(map, diags)).unwrap_or_default();
    for passed in providers.iter().filter(|passed| !file.providers.contains_key(&passed.in_parent.config)) {
        let address = &passed.in_parent.config;
        let detail = "The test file has no provider or mock_provider block of this name.";
        diags.push(
            Diagnostic::error(format!("Missing provider definition for {address}"), detail)
                .at(passed.in_parent.span),
        );
    }
    let expected = content.references("expect_failures", diags);
    TestRun {
        only_plans: content.keyword("command", &[("apply", false), ("plan", true)], diags).unwrap_or(false),
        options: content
            .only_block("plan_options", diags)
            .map(|it| plan_options(it, diags))
            .unwrap_or_default(),
        variables: variables(&content, diags),
        providers,
        module: content
            .only_block("module", diags)
            .and_then(|it| module(it, install_path(&file.name, &name), diags)),
        overrides: overrides(&content, diags),
        asserts: conditions(&content, "assert", diags),
        expected_failures: expected
            .iter()
            .filter_map(|it| Some((diags.absorb(expected_failure(it))?, it.span())))
            .collect(),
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
