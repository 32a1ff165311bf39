use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use terrane_diag::{Diagnostics, Source};

use crate::*;

fn parsed(name: &str, text: &str) -> (Body, Diagnostics) {
    let mut diags = Diagnostics::new();
    (parse_file(&Source::register(name, text), &mut diags), diags)
}

fn expression(text: &str) -> Expr {
    let mut diags = Diagnostics::new();
    let expr = parse_expression(&Source::register("test", text), &mut diags);
    assert!(diags.is_empty(), "{text}: {diags}");
    expr
}

fn formatted(text: &str) -> String {
    format(&Source::register("test.tf", text)).unwrap()
}

/// The tree's operators and leaves, with every group in parentheses.
fn shape(expr: &Expr) -> String {
    let mut children = Vec::new();
    expr.kind.for_each_child(|child| children.push(shape(child)));
    match &expr.kind {
        ExprKind::Binary { op, .. } => format!("({})", children.join(op.symbol())),
        ExprKind::Unary { op, .. } => format!("({op:?} {})", children[0]),
        ExprKind::Conditional { .. } => format!("({})", children.join("?")),
        ExprKind::Traversal(traversal) => traversal.to_string(),
        ExprKind::Number(text) | ExprKind::String(text) => text.to_string(),
        _ => format!("[{}]", children.join(",")),
    }
}

fn on_large_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn operators_bind_by_precedence_and_to_the_left() {
    assert_eq!(shape(&expression("1 - 2 - 3 * 4 % 5")), "((1-2)-((3*4)%5))");
    assert_eq!(shape(&expression("!a || b && c == d < -e.f")), "((Not a)||(b&&(c==(d<(Negate e.f)))))");
    assert_eq!(shape(&expression("a ? b : c ? d : e")), "(a?b?(c?d?e))");
}

#[test]
fn heredocs_lose_only_the_indentation_that_all_lines_share() {
    let text = |source: &str| expression(source).as_string().unwrap().to_string();
    assert_eq!(text("<<-E\n    a\n\n  b\n  E\n"), "  a\n\nb\n");
    assert_eq!(text("<<E\n  a\\n $${b}\nE\n"), "  a\\n ${b}\n");
    assert_eq!(text("<<-E\r\n\ta\r\n\tE\r\n"), "a\r\n");
}

#[test]
fn a_strip_marker_spares_the_space_after_a_percent_sign() {
    assert_eq!(shape(&expression("<<E\n1% \n${~a}2 \n${~b}\nE\n")), "[1% ,a,2,b,\n]");
}

#[test]
fn every_faulty_item_is_reported_and_the_others_are_kept() {
    let (body, diags) = parsed("a.tf", "a = 1 +\nb = 2\nc = \"\\q\"\nd {\n  e = ]\n  f = 3\n}\n");
    let lines: Vec<String> = diags.iter().map(|it| it.span.unwrap().to_string()).collect();
    assert_eq!(lines, ["a.tf:1", "a.tf:3", "a.tf:5"]);
    assert!(body.items().attribute("b").is_some());
    assert!(body.items().blocks[0].body.items().attribute("f").is_some());
}

#[test]
fn a_schema_finds_the_same_in_both_syntaxes() {
    let schema = BodySchema::new().required("a").block("b", &["name"]);
    for (name, text) in
        [("a.tf", "a = 1\nb x {}\nb \"y\" {}"), ("a.json", r#"{"//":0,"a":1,"b":[{"x":{}},{"y":{}}]}"#)]
    {
        let (body, mut diags) = parsed(name, text);
        let content = body.content(&schema, &mut diags);
        assert!(diags.is_empty(), "{diags}");
        assert_eq!(content.blocks.iter().map(|it| &*it.labels[0].text).collect::<Vec<_>>(), ["x", "y"]);
    }
}

#[test]
fn a_fault_in_json_is_named_at_its_place() {
    for (text, summary, place) in [
        ("{\"a\": [1,\n]}", "Trailing comma in array", ","),
        (r#"{"a": 1, }"#, "Trailing comma in object", ","),
        (r#"{"a": [{}"#, "Unclosed array", "["),
        (r#"{"a": True}"#, "Invalid JSON keyword", "True"),
        (r#"{"a": nullx}"#, "Invalid JSON keyword", "nullx"),
        (r#"{"a": 01}"#, "Invalid JSON number", "01"),
        (r#"{"a": 1.}"#, "Invalid JSON number", "1."),
        (r#"{"a": 1e99999999999}"#, "Invalid JSON number", "1e99999999999"),
        (r#"{"a": "\q"}"#, "Invalid JSON string", "q"),
        ("\u{feff}{é: 1}", "Invalid object property name", "é"),
        (r#"{"a" 1}"#, "Missing property value colon", "1"),
        (r#"{"a": 1 "b": 2}"#, "Missing attribute separator comma", "\""),
        (r#"{"a": }"#, "Missing JSON value", "}"),
        (r#"{"a": 'b'}"#, "Invalid start of value", "'"),
        ("{} x", "Extraneous data after value", "x"),
        ("", "Missing JSON value", ""),
    ] {
        let diags = parsed("a.json", text).1;
        let span = diags[0].span.unwrap();
        assert_eq!((&*diags[0].summary, &text[span.start as usize..span.end as usize]), (summary, place));
    }
}

#[test]
fn an_override_replaces_arguments_by_name_and_blocks_by_type() {
    let base = parsed("a.tf", "a = 1\nb = 2\nx {}\nx {}\ny {}").0;
    let merged = base.overridden_by(&parsed("b.tf", "b = 3\ndynamic x {}").0).items();
    assert_eq!(merged.attributes.iter().map(|it| shape(&it.expr)).collect::<Vec<_>>(), ["1", "3"]);
    assert_eq!(merged.blocks.iter().map(|it| &*it.type_name).collect::<Vec<_>>(), ["y", "dynamic"]);
}

#[test]
fn a_for_binds_its_names_everywhere_but_in_its_collection() {
    let expr = expression("[for k, v in v.all : [k, v, w] if x]");
    assert_eq!(
        expr.free_traversals().iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["v.all", "w", "x"]
    );
}

#[test]
fn formatting_aligns_indents_and_modernises() {
    let messy = "variable v{\ntype=\"list\"\nlonger=\"${a}\" # c\n\nb={\nx=-1\n}\n}\n";
    let tidy = "variable \"v\" {\n  type   = list(string)\n  longer = a # c\n\n  b = {\n    x = -1\n  }\n}\n";
    assert_eq!(formatted(messy), tidy);
}

#[test]
fn stray_bytes_are_allowed_only_in_comments_and_survive_formatting() {
    let source = decode_source("a.tf".into(), b"a=1 # caf\xe9\n".to_vec()).unwrap();
    assert_eq!(restore_stray_bytes(&format(&source).unwrap()), b"a = 1 # caf\xe9\n");
    let error = decode_source("a.tf".into(), b"\na = \"caf\xe9\"".to_vec()).unwrap_err();
    assert_eq!(error.span.unwrap().to_string(), "a.tf:2");
}

#[test]
fn open_brackets_and_heredocs_are_unfinished() {
    assert!(is_unfinished("[1,\n") && is_unfinished("<<E\na\n"));
    assert!(!is_unfinished("\"[\" # (\n"));
}

#[test]
fn deep_nesting_and_long_chains_meet_a_limit() {
    on_large_stack(|| {
        let texts = [
            ("a.tf", format!("a = {}", "[".repeat(100_000))),
            ("a.tf", format!("a = {}1", "-".repeat(100_000))),
            ("a.tf", format!("a = 1{}", " + 1".repeat(100_000))),
            ("a.tf", format!("a = {}1", "b ? 1 : ".repeat(100_000))),
            ("a.tf", format!("a = b{}", "[*]".repeat(100_000))),
            ("a.tf", format!("a = {}", "\"${".repeat(100_000))),
            ("a.tf", format!("a = \"{}\"", "%{if a}".repeat(100_000))),
            ("a.tf", "a {\n".repeat(100_000)),
            ("a.json", "[".repeat(100_000)),
        ];
        for (name, text) in texts {
            assert!(parsed(name, &text).1.to_string().contains("limit"), "{}", &text[..20]);
        }
    });
}

fn any_expression() -> impl Strategy<Value = String> {
    let leaf =
        prop::sample::select(&["a", "a.b[0]", "1", "1.5e3", "\"x\"", "\"x${ a }\"", "null", "[ ]", "{}"][..]);
    let operator = || prop::sample::select(&[" + ", " - ", "*", "==", "<", "&&", " ? a:"][..]);
    leaf.prop_map(str::to_owned).prop_recursive(4, 32, 2, move |inner| {
        let forms =
            ["[@,\n#]", "f( @,#... )", "{k=@\nlonger : #}", "[for x in @:#]", "(@)[*].a[#]", "!(@ /* c */)"];
        let pair = (inner.clone(), inner);
        prop_oneof![
            (pair.clone(), operator()).prop_map(|((a, b), op)| format!("{a}{op}{b}")),
            (pair, prop::sample::select(forms.to_vec())).prop_map(|((a, b), form)| {
                form.replace("#...", "(#)...").replace('@', &a).replace('#', &b)
            }),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_quoted_string_reads_back(text in r#"([a$%{}"\\\n\t\x00 ~]|\u{1F600})*"#) {
        // The language has no way to write a dollar or a percent sign directly before an escaped one.
        prop_assume!(!text.contains("$${") && !text.contains("%%{"));
        let expr = expression(&quote(&text));
        prop_assert_eq!(expr.as_string().map(|it| &**it), Some(&*text));
    }

    #[test]
    fn formatting_keeps_the_meaning_and_settles(text in any_expression()) {
        let once = formatted(&format!("x={text}\n"));
        prop_assert_eq!(&formatted(&once), &once);
        prop_assert_eq!(shape(&parsed("a.tf", &once).0.items().attributes[0].expr), shape(&expression(&text)));
    }

    /// Comments, heredocs and faults hold braces that only look like the end of a block.
    #[test]
    fn any_text_parses_in_parts_as_it_does_whole(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "a {\n}\n", "b \"c\" {\r\n d = 1\r\n}\r\n", "e = {\n}\n", "f {\n g {\n}\nh {\n}\n}\n", "\n}\n",
            "i = <<E\n}\nj {\n}\nE\n", "/*\n}\nk {\n}\n*/", "l = \"${{\n}\n}\"\n", "m = [{\n}\n]\n", "n {\n",
            "o = (", "p {\n} # q\n", "r = \"${s\n}\n",
        ]), 0..10),
        parts in 2..9usize,
    ) {
        let source = Source::register("a.tf", pieces.concat());
        let parse = |parts| {
            let mut diags = Diagnostics::new();
            format!("{:?}", (parser::file((&*source).into(), parts, &mut diags), diags))
        };
        prop_assert_eq!(parse(parts), parse(1));
    }

    #[test]
    fn any_text_parses_or_gives_errors_within_it(
        text in r#"([a1é.,:=?*{}\[\]()"\\\n\r -]|\$\{|%\{|~\}|<<-?a\n|for |in |if |/\*|//){0,24}"#,
    ) {
        for name in ["a.tf", "a.json"] {
            for error in parsed(name, &text).1 {
                let span = error.span.unwrap();
                prop_assert!(text.get(span.start as usize..span.end as usize).is_some(), "{error}");
            }
        }
    }
}
