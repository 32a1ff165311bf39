//! A plan survives being saved.

use terrane_engine::{Action, InputValue};
use terrane_value::Value;

use crate::bench::{Bench, block};
use crate::fake::{fail, result, with};

/// Plans every kind of change, with drift, a deposed object, secrets, refined unknowns and checks.
fn varied() -> Bench {
    let lingering =
        |zone| block("lingering", &format!("zone = {zone};lifecycle {{ create_before_destroy = true }}"));
    let first: String =
        ["same", "updated", "replaced", "gone", "old", "kept"].map(|it| block(it, "")).concat();
    let mut bench = Bench::after(&(first.clone() + &lingering(1)), &(first + &lingering(2)));
    bench.script.apply.on("delete lingering", fail);
    assert_eq!(bench.run().len(), 1);
    bench.script.apply.clear();
    bench.script.read.on("read updated", |it| result(it).value = with(&result(it).value, "input", "drifted"));
    let rest = r#"
        variable given {}
        moved {;from = fake_thing.old;to = fake_thing.new;}
        removed {;from = fake_thing.kept;lifecycle { destroy = false };}
        import {;to = fake_thing.by_id;id = "by_id";}
        import {;to = fake_thing.by_identity;identity = { id = "by_identity" };}
        data fake_lookup late { name = fake_thing.replaced.id }
        output open { value = { known = toset([1.5, 2]), later = "arn:${fake_thing.replaced.id}", file = filemd5("Cargo.toml") } }
        output secret {;value = var.given;sensitive = true;}
        check sound {;assert {;condition = fake_thing.same.id != "";error_message = "No id.";};}
    "#;
    let blocks = [
        ("same", ""),
        ("new", ""),
        ("by_id", ""),
        ("by_identity", ""),
        ("updated", "input = sensitive(var.given)"),
        ("replaced", "zone = 2"),
        ("created", r#"input = "arn:${fake_thing.replaced.id}""#),
    ];
    bench.edit(&(blocks.map(|(name, body)| block(name, body)).concat() + &lingering(3) + rest));
    bench
        .options
        .inputs
        .insert("given".into(), InputValue { value: Value::string("x"), span: Default::default() });
    bench
}

#[test]
fn decoding_gives_back_the_whole_plan() {
    let bench = varied();
    let plan = bench.plan();
    let kinds: std::collections::HashSet<Action> = plan.changes.iter().map(|change| change.action).collect();
    assert_eq!((kinds.len(), plan.drift.len(), plan.checks.len(), plan.files.len()), (8, 1, 1, 1));
    let bytes = bench.save(&plan);
    let decoded = bench.open(&bytes).unwrap();
    assert_eq!(format!("{decoded:#?}"), format!("{plan:#?}"));
    assert_eq!(bench.save(&decoded), bytes);
}

#[test]
fn a_plan_that_is_decoded_in_parts_keeps_its_order_and_its_last_fault() {
    let bench =
        Bench::new("resource fake_thing a { count = 1100 };resource terraform_data b { count = 1100 }");
    let plan = bench.plan();
    let text = String::from_utf8(bench.save(&plan)).unwrap();
    assert_eq!(format!("{:?}", bench.open(text.as_bytes()).unwrap()), format!("{plan:?}"));
    let (sound, last) = text.rsplit_once(r#""private":""#).unwrap();
    let error = bench.open(format!(r#"{sound}"private":"?{last}"#).as_bytes()).unwrap_err();
    assert!(error.detail.contains("base64"), "{error}");
}

#[test]
fn a_decoded_plan_is_applied_like_the_original() {
    let [direct, saved] = [false, true].map(|is_saved| {
        let mut bench = varied();
        let plan = bench.plan();
        let plan = if is_saved { bench.open(&bench.save(&plan)).unwrap() } else { plan };
        assert_eq!(bench.apply(&plan), [""; 0]);
        (bench.changes(), bench.state.encode_compact())
    });
    assert_eq!(direct, saved);
}

#[test]
fn damage_and_later_versions_are_refused() {
    let bench = varied();
    let text = String::from_utf8(bench.save(&bench.plan())).unwrap();
    for end in (0..text.len()).step_by(97) {
        assert!(bench.open(&text.as_bytes()[..end]).is_err());
    }
    let later = bench.open(text.replacen(r#""version":3"#, r#""version":9"#, 1).as_bytes());
    assert!(later.unwrap_err().detail.contains("version 9"));
}
