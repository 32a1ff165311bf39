//! Which calls a provider gets under `-minimal-refresh`.

use std::sync::Arc;

use terrane_engine::Action;
use terrane_state::Object;

use crate::bench::{Bench, block, thing};
use crate::fake::{fail, result, with};

fn minimal(mut bench: Bench) -> Bench {
    bench.options.minimal_refresh = true;
    bench.script.log.lock().clear();
    bench
}

/// The calls about one object, after the validation that every block gets.
fn calls_about(bench: &Bench, name: &str) -> Vec<String> {
    let calls = bench.calls(&["validate", "upgrade", "read", "plan-update"]);
    calls
        .iter()
        .filter_map(|call| call.strip_suffix(name))
        .map(|verb| verb.trim().to_owned())
        .skip(1)
        .collect()
}

#[test]
fn an_unchanged_object_costs_one_call() {
    let version = |input| block("same", "input = 1") + &block("edited", &format!("input = {input}"));
    let bench = minimal(Bench::after(&version(1), &version(2)));
    let plan = bench.open(&bench.save(&bench.plan())).unwrap();
    assert_eq!((plan.unread, plan.summary().change), (Some(1), 1));
    assert_eq!(calls_about(&bench, "same"), ["plan-update"]);
    assert_eq!(calls_about(&bench, "edited"), ["validate", "plan-update", "upgrade", "read", "plan-update"]);
}

#[test]
fn the_read_can_take_the_change_back() {
    let bench = minimal(Bench::after(&block("a", "input = 1"), &block("a", "input = 2")));
    bench.script.read.on("read a", |answer| result(answer).value = with(&result(answer).value, "input", "2"));
    let plan = bench.plan();
    assert_eq!((plan.unread, plan.changes[0].action, plan.drift.len()), (Some(0), Action::NoOp, 1));
}

#[test]
fn an_error_about_stale_values_leads_to_a_read_and_is_dropped() {
    let bench = minimal(Bench::after(&block("a", ""), &block("a", "")));
    let script = Arc::downgrade(&bench.script);
    bench.script.plan.on("plan-update a", move |answer| {
        if !script.upgrade().unwrap().log.lock().iter().any(|call| call.what == "read a") {
            fail(answer);
        }
    });
    assert_eq!(bench.plan().unread, Some(0));
    assert_eq!(calls_about(&bench, "a"), ["plan-update", "validate", "upgrade", "read", "plan-update"]);
}

#[test]
fn an_object_of_an_older_schema_is_read() {
    let mut bench = minimal(Bench::after(&block("a", ""), &block("a", "")));
    let provider = bench.instance("a").unwrap().provider.clone();
    let older = Object { schema_version: 0, ..bench.object("a").clone() };
    bench.state.set_object(&thing("a"), None, &provider, Some(Arc::new(older)));
    assert_eq!(bench.plan().unread, Some(0));
    assert_eq!(calls_about(&bench, "a"), ["upgrade", "read", "validate", "plan-update"]);
}
