//! Every function against the reference's answers, which `record.py` writes into `tables`.

use std::collections::BTreeSet;
use std::fs;

use terrane_diag::{Diagnostic, Diagnostics, Source};
use terrane_lang::{Evaluator, FunctionContext, Scope, functions, render_type, render_value};
use terrane_syntax::{Traversal, parse_expression};
use terrane_value::{Marks, Type, Value};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/functions");

/// What `variables.tf` declares.
struct Variables;

impl Scope for Variables {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let ty = match &**traversal.attr(0).unwrap() {
            "ephemeral" => return Ok((Value::string("brief").with_marks(Marks::EPHEMERAL), 1)),
            "string" => Type::String,
            "number" => Type::Number,
            "bool" => Type::Bool,
            "list" => Type::list(Type::String),
            "set" => Type::set(Type::String),
            "map" => Type::map(Type::String),
            "object" => Type::object([("a", Type::String)]),
            "tuple" => Type::tuple([Type::String, Type::Number]),
            _ => Type::Dynamic,
        };
        Ok((Value::unknown(ty), 1))
    }
}

fn evaluate_in(context: &FunctionContext, text: &str) -> Result<Value, Diagnostics> {
    let mut errors = Diagnostics::new();
    let expression = parse_expression(&Source::register("table", text), &mut errors);
    assert!(errors.is_empty(), "{text}: {errors}");
    Evaluator::new(&Variables, context).eval(&expression)
}

fn in_folder(dir: &std::path::Path) -> FunctionContext {
    let environment = terrane_environment::Environment::of_process().enter(dir).unwrap();
    FunctionContext { environment, ..FunctionContext::default() }
}

fn evaluate(text: &str) -> Result<Value, Diagnostics> {
    evaluate_in(&in_folder(HERE.as_ref()), text)
}

/// In the notation of the tables.
fn answer(expression: &str) -> String {
    let Ok(value) = evaluate(expression) else { return "error".to_owned() };
    let mut text = render_value(&Value::tuple(vec![value.clone()])).replace('\r', "\\r");
    text = text[1..text.len() - 1].trim_matches([' ', '\n']).trim_end_matches(',').to_owned();
    if !value.is_wholly_known() || !value.deep_marks().is_empty() {
        text = format!("{text} of type {}", render_type(value.ty()));
    }
    text.split('\n').map(|line| line.trim_start_matches(' ')).collect::<Vec<_>>().join(" ")
}

fn tables() -> String {
    let files = fs::read_dir(format!("{HERE}/tables")).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn answers_equal_the_references() {
    let tables = tables();
    let rows = tables.split('\n').filter(|line| !line.is_empty() && !line.starts_with('#'));
    let differences: Vec<String> = rows
        .map(|row| row.split_once("  ==>  ").expect("every row has been recorded"))
        .map(|(expression, expected)| (expression, expected, answer(expression)))
        .filter(|(_, expected, actual)| expected != actual)
        .map(|(expression, expected, actual)| {
            format!("{expression}\n  reference: {expected}\n  terrane:   {actual}")
        })
        .collect();
    assert!(differences.is_empty(), "{} differences:\n{}", differences.len(), differences.join("\n"));
}

#[test]
fn every_function_is_described_and_in_a_table() {
    let tables = tables();
    let called: BTreeSet<_> =
        tables.split('(').filter_map(|it| it.rsplit(|c: char| !c.is_alphanumeric()).next()).collect();
    for function in functions::all() {
        assert!(called.contains(function.name), "{}", function.name);
        assert!(!function.description().ends_with(" ."), "{}", function.name);
    }
}

#[test]
fn impure_functions_use_the_context_and_wait_for_apply() {
    let fixed = FunctionContext {
        clock: || std::time::UNIX_EPOCH + std::time::Duration::from_secs(86_401),
        randomness: |buffer| {
            buffer.fill(0xab);
            Ok(())
        },
        ..FunctionContext::default()
    };
    assert_eq!(evaluate_in(&fixed, "timestamp()").unwrap().as_str(), Some("1970-01-02T00:00:01Z"));
    assert_eq!(evaluate_in(&fixed, "uuid()").unwrap().as_str(), Some("abababab-abab-abab-abab-abababababab"));
    let planning = FunctionContext { pure_only: true, ..fixed };
    for call in ["timestamp()", "uuid()", "bcrypt(\"a\")", "plantimestamp()"] {
        assert!(!evaluate_in(&planning, call).unwrap().is_known(), "{call}");
    }
}

#[test]
fn no_error_shows_a_sensitive_argument() {
    let secrets = [
        "sensitive(\"hunter2(%${\"$\"}{\")",
        "sensitive({ hunter2 = [null] })",
        "[sensitive(\"hunter2\")]",
        "\"a\"",
    ];
    for function in functions::all().filter(|function| !function.is_impure) {
        for arguments in
            secrets.iter().flat_map(|a| secrets.map(|b| [vec![*a], vec![a, b], vec![a, b, b]])).flatten()
        {
            if let Err(errors) = evaluate(&format!("{}({})", function.name, arguments.join(", "))) {
                assert!(!format!("{errors:?}").contains("hunter2"), "{errors}");
            }
        }
    }
}

#[test]
fn oversized_results_are_refused_even_inside_try() {
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\\n", n - 1)).collect();
    for expression in [
        "format(\"%9999999999s\", \"a\")",
        "indent(9999999999, \"a\\nb\")",
        "setproduct(range(1000), range(1000), range(1000))",
        "replace(format(\"%99999s\", \"\"), \" \", format(\"%99999s\", \"\"))",
        "join(format(\"%999999s\", \"\"), range(1000))",
        "bcrypt(\"a\", 31)",
        r#"jsondecode("[1e999999999]")"#,
        &format!("yamldecode(\"a0: &a0 1\\n{doubling}\")"),
    ] {
        let errors = evaluate(&format!("try({expression}, 0)")).unwrap_err();
        assert!(errors.to_string().contains("limit"), "{errors}");
    }
}

#[test]
fn a_file_that_cannot_be_decoded_gets_its_cause_named() {
    for (expression, cause) in [
        (r#"jsondecode("[1,\n]")"#, "line 2, column 1; JSON allows no comma"),
        (r#"jsondecode("// note\n1")"#, "no comments"),
        (r#"jsondecode("\ufeff1")"#, "byte order mark"),
        (r#"csvdecode("\"a\";\"b\"")"#, "only commas"),
        (r#"csvdecode("\ufeff\"a\",b")"#, "byte order mark"),
        (r#"csvdecode("Title\na,b")"#, "line 2: this line has 2"),
        (r#"yamldecode("a:\n\tb: 1")"#, "line 2, column 2: a tab"),
        (r#"yamldecode("a\n---\nb")"#, "only one document"),
    ] {
        let errors = evaluate(expression).unwrap_err().to_string();
        assert!(errors.contains(cause), "{errors}");
    }
}

#[test]
fn fileset_follows_links_and_refuses_a_broken_one() {
    let dir = tempfile::tempdir().unwrap();
    let context = in_folder(dir.path());
    std::os::unix::fs::symlink(format!("{HERE}/files/sub"), dir.path().join("link")).unwrap();
    assert_eq!(
        evaluate_in(&context, r#"one(fileset(".", "**/c.txt"))"#).unwrap().as_str(),
        Some("link/deep/c.txt")
    );
    std::os::unix::fs::symlink("none", dir.path().join("broken")).unwrap();
    assert!(evaluate_in(&context, r#"fileset(".", "*")"#).unwrap_err().to_string().contains("broken"));
}
