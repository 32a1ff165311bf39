use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use terrane_diag::{Diagnostic, Diagnostics, Source, Span};
use terrane_lang::FunctionContext;
use terrane_value::Value;

use crate::*;

struct LocalOnly;

impl ModuleLocator for LocalOnly {
    fn locate(&mut self, requests: &[ModuleRequest<'_>]) -> Vec<Result<LocatedModule, Diagnostic>> {
        let dir =
            |it: &ModuleRequest| clean_path(&format!("{}/{}", it.parent_dir.display(), it.source)).into();
        requests.iter().map(|request| Ok(LocatedModule { dir: dir(request), version: None })).collect()
    }
}

/// A semicolon stands for a line break.
fn folders(files: &[(&str, &str)]) -> Snapshot {
    let mut snapshot = Snapshot::default();
    for (path, text) in files {
        let (dir, name) = path.rsplit_once('/').unwrap_or((".", path));
        snapshot.folders.entry(dir.into()).or_default().insert(name.into(), text.replace(';', "\n"));
    }
    snapshot
}

fn load_with(loader: &mut Loader, locator: &mut dyn ModuleLocator) -> (Config, Diagnostics) {
    let variable = |variable: &Variable| Ok((&*variable.name == "given").then(|| Value::string("m")));
    let early =
        EarlyInputs { variable: &variable, workspace: "default", functions: &FunctionContext::default() };
    loader.load(Path::new("."), &early, locator)
}

fn load(files: &[(&str, &str)]) -> (Config, Diagnostics) {
    load_with(&mut Loader::new(folders(files)), &mut LocalOnly)
}

fn valid(files: &[(&str, &str)]) -> Config {
    let (config, diags) = load(files);
    assert!(diags.is_empty(), "{diags}");
    config
}

fn findings(files: &[(&str, &str)]) -> Vec<String> {
    load(files).1.iter().map(|it| it.summary.clone()).collect()
}

#[test]
fn each_fault_in_a_module_is_named() {
    for (text, summary) in [
        ("variable count {}", "Invalid variable name"),
        ("variable a {};variable a {}", "Duplicate variable declaration"),
        ("variable a { type = \"string\" }", "Invalid quoted type constraints"),
        ("variable a {;nullable = false;default = null;}", "Invalid default value for variable"),
        ("locals { a = 1 };locals { a = 2 }", "Duplicate local value definition"),
        ("output a {}", "Missing required argument"),
        ("resource a b {;count = 1;for_each = {};}", "Invalid combination of \"count\" and \"for_each\""),
        ("resource a b { depends_on = [a.c[var.i]] }", "Invalid expression"),
        ("resource a b { depends_on = [\"a.c\"] }", "Quoted references are deprecated"),
        ("resource a b { provider = a.b.c }", "Invalid provider configuration reference"),
        (
            "resource a b {;provisioner x {;when = destroy;c = var.a;};}",
            "Invalid reference from destroy provisioner",
        ),
        ("data a b {;lifecycle { prevent_destroy = true };}", "Invalid data resource lifecycle argument"),
        ("provider a { for_each = {} }", "Alias required when using \"for_each\""),
        (
            "provider a {;alias = \"x\";for_each = {};};resource a b { provider = a.x }",
            "Invalid resource provider configuration",
        ),
        ("check a {}", "Zero assert blocks"),
        ("moved {;from = a.b;to = module.c;}", "Invalid \"moved\" addresses"),
        ("removed { from = a.b[0] }", "Resource instance address with keys is not allowed"),
        ("import {;to = data.a.b;id = 1;}", "Invalid import address"),
        ("terraform { required_version = \">= 9\" };future {}", "Unsupported language version"),
        ("terraform {;backend a {};backend b {};}", "Duplicate backend block"),
        ("module m { source = a.b.c }", "Dynamic value in static context"),
        ("module m { source = local.a };locals { a = local.a }", "Circular reference"),
        ("module m { source = sensitive(\"./m\") }", "Sensitive value not allowed"),
    ] {
        assert_eq!(findings(&[("main.tf", text)]), [summary], "{text}");
    }
}

#[test]
fn each_fault_in_a_call_is_named() {
    let aliased = "terraform {;required_providers {;a = { configuration_aliases = [a.x] };};}";
    let foreign = "terraform {;required_providers {;a = { source = \"other/a\" };};}";
    for (arguments, child, summary) in [
        ("nmae = 1", "variable name { default = 0 }", "Unsupported argument"),
        ("", "variable name {}", "Missing required argument"),
        ("version = 1", "", "Invalid registry module source address"),
        (
            "count = 1",
            "provider a { b = 1 }",
            "Module is incompatible with count, for_each, enabled and depends_on",
        ),
        ("providers = { a = a }", "provider a { b = 1 }", "Cannot override provider configuration"),
        ("", aliased, "Missing required provider configuration"),
        ("providers = { a = a }", foreign, "Provider type mismatch"),
        ("", "import {;to = a.b;id = 1;}", "Configuration for import target does not exist"),
    ] {
        let root = format!("provider a {{}};module m {{;source = \"./m\";{arguments};}}");
        assert_eq!(findings(&[("main.tf", &root), ("m/main.tf", child)]), [summary], "{arguments} {child}");
    }
}

#[test]
fn all_the_faults_of_a_file_come_in_one_run_and_in_order() {
    let found = findings(&[("main.tf", "output a { valeu = 1 };locals { b = };variable c { type = strng }")]);
    assert_eq!(found, ["Unsupported argument", "Invalid expression", "Invalid type specification"]);
}

#[test]
fn overrides_merge_in_order_and_tofu_files_replace_their_namesakes() {
    let config = valid(&[
        (
            "a_override.tf",
            "variable v { type = number };resource a b {;lifecycle { prevent_destroy = true };}",
        ),
        ("main.tf", "not valid"),
        (
            "main.tofu",
            "variable v { default = \"1\" };resource a b {;lifecycle { create_before_destroy = true };}",
        ),
        ("override.tf.json", r#"{"variable": {"v": {"description": "${kept}"}}}"#),
        (".hidden.tf", "not valid"),
    ]);
    let (variable, resource) =
        (&config.module.variables["v"], config.module.resources.values().next().unwrap());
    assert_eq!((&variable.default, variable.description.as_deref()), (&Some(Value::int(1)), Some("${kept}")));
    assert!(
        resource.lifecycle.prevent_destroy.is_some()
            && resource.lifecycle.create_before_destroy == Some(true)
    );
    assert_eq!(findings(&[("override.tf", "output a { value = 1 }")]), ["Missing base output to override"]);
}

const NESTED: [(&str, &str); 3] = [
    ("main.tf", "variable given {};module a {;source = \"./${var.given}\";next = \"n\";late = a.b.c;}"),
    (
        "m/main.tf",
        "variable next {};variable late {};locals { to = \"../${var.next}\" };module b { source = local.to }",
    ),
    ("n/main.tf", ""),
];

#[test]
fn sources_are_evaluated_from_only_the_values_that_they_need() {
    assert_eq!(valid(&NESTED).children["a"].children["b"].module.dir, Path::new("n"));
}

#[test]
fn a_snapshot_repeats_a_load() {
    let files = folders(&NESTED);
    let mut loader = Loader::new(&files);
    load_with(&mut loader, &mut LocalOnly);
    let snapshot = loader.snapshot();
    let (again, diags) = load_with(&mut Loader::new(&snapshot), &mut &snapshot);
    assert_eq!((again.walk().count(), diags), (3, Diagnostics::new()));
}

#[test]
fn a_module_that_calls_itself_meets_a_limit() {
    let text = "module a { source = \"./\" };module b { source = \"./\" }";
    let check = move || assert!(load(&[("main.tf", text)]).1.to_string().contains("limit"));
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn an_import_keeps_the_key_of_each_step() {
    let config = valid(&[("main.tf", "import {;to = module.a[each.key].module.b.c.d[0];id = 1;}")]);
    let import = &config.module.imports[0];
    assert_eq!(import.resource.to_string(), "module.a.module.b.c.d");
    assert_eq!(import.keys.iter().map(Option::is_some).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn text_for_a_variable_is_an_expression_only_for_a_complex_type() {
    let text = "variable plain {};variable any { type = any };variable secret {;type = map(number);sensitive = true;}";
    let variables = &valid(&[("main.tf", text)]).module.variables;
    assert_eq!(variables["plain"].parse_text("[1]"), Ok(Value::string("[1]")));
    assert_eq!(variables["any"].parse_text("[1]"), Ok(Value::tuple(vec![Value::int(1)])));
    let secret = &variables["secret"];
    assert_eq!(secret.parse_text("{hunter2").unwrap_err()[0].span, Some(secret.span));
    let refusal = secret.settle(Some(&Value::object([("hunter2", Value::bool(true))])), Span::default());
    assert!(!refusal.unwrap_err().detail.contains("hunter2"));
}

#[test]
fn variable_files_hold_only_constants() {
    let mut diags = Diagnostics::new();
    let found = parse_variable_file(&Source::register("a.tfvars", "a = 1\nb = var.c\n"), &mut diags);
    assert_eq!((found.len(), diags.error_count()), (1, 1));
}

#[test]
fn test_files_are_found_in_both_folders() {
    let run = "run r {;command = plan;module { source = \"./m\" };expect_failures = [var.a, check.b];}";
    let files =
        folders(&[("tests/a.tftest.hcl", run), ("b.tftest.hcl", "not valid"), ("b.tofutest.hcl", "")]);
    let (found, diags) = Loader::new(&files).test_files(Path::new("."), Path::new("./tests"));
    assert!(diags.is_empty(), "{diags}");
    assert_eq!(
        found.iter().map(|file| &*file.name).collect::<Vec<_>>(),
        ["b.tofutest.hcl", "tests/a.tftest.hcl"]
    );
    assert_eq!(found[1].runs[0].module.as_ref().unwrap().path.names().join("."), "test.tests.a.r");
}

fn any_block() -> impl Strategy<Value = String> {
    let pick = |words: &'static str| prop::sample::select(words.split('|').collect::<Vec<_>>());
    let header = move || {
        pick(
            "resource a b|data a b|variable a|output a|module a|provider a|terraform|check a|import|moved|removed|\
              lifecycle|provisioner a|required_providers|validation|assert|backend a|_",
        )
    };
    let name = pick(
        "source|count|for_each|provider|providers|depends_on|to|from|id|type|default|alias|a|when|\
                     ignore_changes|replace_triggered_by|condition|version",
    );
    let value =
        pick("1|null|\"./m\"|a|a.b|a.b[0]|a[b].c|[a.b]|[1]|{ a = a.b }|{ source = 1 }|module.a[0]|list(a)");
    let argument = (name, value).prop_map(|(name, value)| format!("{name} = {value}"));
    let item = argument.prop_recursive(2, 12, 4, move |inner| {
        (header(), prop::collection::vec(inner, 0..4))
            .prop_map(|(head, body)| format!("{head} {{;{};}}", body.join(";")))
    });
    (header(), prop::collection::vec(item, 0..4))
        .prop_map(|(head, body)| format!("{head} {{;{};}};", body.join(";")))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_finding_in_any_blocks_has_a_place(base in any_block(), other in any_block()) {
        for name in ["other.tf", "override.tf"] {
            let (_, diags) = load(&[("main.tf", &base), (name, &other), ("m/main.tf", "")]);
            prop_assert!(diags.iter().all(|it| it.span.is_some()), "{diags}");
        }
    }
}
