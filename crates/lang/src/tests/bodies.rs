use terrane_diag::{Diagnostics, Source};
use terrane_syntax::{Body, parse_file};
use terrane_value::schema::{Attribute, Block, NestedBlock, Nesting};
use terrane_value::{PathStep, Type, Value};

use super::{Fixture, eval, expression, summaries};
use crate::{Evaluator, FunctionContext, body_arguments, check_traversal, path_span};

fn schema() -> Block {
    let leaf = || Block::new([("n", Attribute::optional(Type::Number))]);
    let rule = leaf().with_block("inner", NestedBlock::new(Nesting::List, leaf()));
    Block::new([
        ("name", Attribute::optional(Type::String)),
        ("legacy", Attribute::optional(Type::list(leaf().implied_type().clone()))),
    ])
    .with_block("rule", NestedBlock { max_items: 3, ..NestedBlock::new(Nesting::List, rule) })
    .with_block("tag", NestedBlock::new(Nesting::Set, leaf()))
    .with_block("keyed", NestedBlock::new(Nesting::Map, leaf()))
    .with_block("only", NestedBlock::new(Nesting::Single, leaf()))
}

/// A semicolon stands for a line break.
fn body(text: &str) -> Body {
    let mut diags = Diagnostics::new();
    let name = if text.starts_with('{') { "test.json" } else { "test.tf" };
    let body = parse_file(&Source::register(name, text.replace(';', "\n")), &mut diags);
    assert!(diags.is_empty(), "{diags}");
    body
}

fn decode(text: &str) -> Result<Value, Diagnostics> {
    Evaluator::new(&Fixture::default(), &FunctionContext::default()).decode(&body(text), &schema())
}

fn member(text: &str, name: &str) -> Value {
    decode(text).unwrap().get(name).unwrap().clone()
}

#[test]
fn an_empty_body_has_null_attributes_and_empty_collections() {
    assert_eq!(decode(""), Ok(schema().empty_value()));
}

#[test]
fn dynamic_blocks_stand_where_they_are_written_in_both_syntaxes() {
    let written = decode("rule { n = 0 };rule {;n = 1;inner { n = 1 };};keyed a { n = 2 }");
    let native = "rule { n = 0 };dynamic rule {;for_each = [1];iterator = r;content {;n = r.value;\
                  dynamic inner {;for_each = [r.value];content { n = inner.value };};};};\
                  dynamic keyed {;for_each = { a = 2 };labels = [keyed.key];content { n = keyed.value };}";
    let json = r#"{"rule": {"n": 0}, "keyed": {"a": {"n": 2}},
        "dynamic": {"rule": {"for_each": [1], "content": {"n": "${rule.value}", "inner": [{"n": 1}]}}}}"#;
    assert!(written.is_ok());
    assert_eq!((decode(native), decode(json)), (written.clone(), written));
}

#[test]
fn an_unknown_for_each_makes_the_collection_unknown() {
    assert!(!member("tag { n = 1 };dynamic tag {;for_each = local.any;content {};}", "tag").is_known());
    let only = member("dynamic only {;for_each = local.any;content { n = 1 };}", "only");
    assert_eq!(only.get("n"), Some(&Value::unknown(Type::Number)));
}

#[test]
fn a_sensitive_for_each_marks_what_it_generates() {
    let rules = member("dynamic rule {;for_each = sensitive([1]);content { n = rule.value };}", "rule");
    assert!(rules.children()[0].get("n").unwrap().is_sensitive());
}

#[test]
fn a_list_of_objects_can_be_written_as_blocks() {
    assert_eq!(
        member("legacy { n = 1 };legacy {}", "legacy"),
        eval("tolist([{ n = 1 }, { n = null }])").unwrap()
    );
    assert!(member("dynamic legacy {;for_each = [];content {};}", "legacy").is_null());
}

#[test]
fn each_fault_is_named() {
    for (text, summary) in [
        ("nmae = 1", "Unsupported argument"),
        ("rule = []", "Unsupported argument"),
        ("name {}", "Unsupported block type"),
        ("dynamic rul {;for_each = [];content {};}", "Unsupported block type"),
        ("name = []", "Incorrect attribute value type"),
        ("only {};only {}", "Duplicate only block"),
        ("keyed a {};keyed a {}", "Duplicate keyed block"),
        ("dynamic rule {;for_each = range(4);content {};}", "Too many rule blocks"),
        ("dynamic rule {;for_each = null;content {};}", "Invalid dynamic for_each value"),
        ("dynamic rule { for_each = [] }", "Missing dynamic content block"),
        ("dynamic rule {;for_each = local.any;content { m = 1 };}", "Unsupported argument"),
    ] {
        assert_eq!(summaries(&decode(text).unwrap_err()), [summary], "{text}");
    }
}

#[test]
fn iterators_are_not_references() {
    let text = "name = a.b;dynamic rule {;for_each = rule.all;content { n = rule.value + c.d };}";
    let arguments = body_arguments(&body(text), &schema());
    let found: Vec<String> =
        arguments.iter().flat_map(|it| it.traversals()).map(ToString::to_string).collect();
    assert_eq!(found, ["a.b", "rule.all", "c.d"]);
    assert_eq!(arguments.iter().map(|it| it.is_generated).collect::<Vec<_>>(), [false, false, true]);
}

#[test]
fn references_are_checked_against_the_schema() {
    let check = |text| check_traversal(&schema(), &expression(text).as_traversal().unwrap().steps);
    assert!(check("it.rule[0].inner[1].n").is_empty() && check("it.keyed.a.n").is_empty());
    assert_eq!(summaries(&check("it.rule[0].m")), ["Unsupported attribute"]);
    assert_eq!(summaries(&check("it.tag[0]")), ["Cannot index a set value"]);
    assert_eq!(summaries(&check("it.name[0]")), ["Invalid index"]);
}

#[test]
fn a_path_leads_to_where_its_value_is_written() {
    let path = [PathStep::attr("rule"), PathStep::position(1), PathStep::attr("n")];
    assert_eq!(path_span(&body("rule { n = 1 };rule { n = 2 }"), &path).text(), "2");
}
