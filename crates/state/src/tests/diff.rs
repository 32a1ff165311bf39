use terrane_value::{Path, PathStep};

use super::{object, state, state_of};
use crate::{Change, Object, State, Status, diff};

fn lines(before: &State, after: &State) -> Vec<String> {
    let mut lines = Vec::new();
    for object in diff(before, after).objects {
        lines.push(match &object.change {
            Change::Moved { from } => format!("{from} to {}", object.address),
            change => format!("{change:?} {}", object.address),
        });
        let fields = object.attributes.iter().chain(&object.metadata);
        lines.extend(fields.map(|field| {
            format!("{} {:?} {:?}", field.path, field.before, field.after).replace(['\\', '"'], "")
        }));
    }
    lines
}

#[test]
fn instances_are_added_removed_moved_and_changed() {
    let before =
        state(&[("t.gone", "{'id':'g'}"), ("t.old", "{'id':'m','v':1}"), ("t.x", "{'l':[],'m':{'a b':1}}")]);
    let tainted = Object { status: Status::Tainted, ..object("{'l':[true],'m':null}") };
    let after = state_of([
        ("t.fresh", object("{'id':'f'}")),
        ("t.new", object("{'id':'m','v':2}")),
        ("t.x", tainted),
    ]);
    assert_eq!(
        lines(&before, &after),
        [
            "Added t.fresh",
            "Removed t.gone",
            "t.old to t.new",
            "v Json(1) Json(2)",
            "Changed t.x",
            "l[0] Absent Json(true)",
            "m Absent Json(null)",
            "m[a b] Json(1) Absent",
            "status Json(ready) Json(tainted)",
        ]
    );
}

#[test]
fn a_swap_is_two_moves() {
    let (before, after) = (
        state(&[("t.a", "{'id':'1'}"), ("t.b", "{'id':'2'}")]),
        state(&[("t.a", "{'id':'2'}"), ("t.b", "{'id':'1'}")]),
    );
    assert_eq!(lines(&before, &after), ["t.b to t.a", "t.a to t.b"]);
}

#[test]
fn sensitive_values_and_their_copies_are_hidden() {
    let with = |secret: &str| {
        let attributes = format!(
            "{{'copy':'{secret}','input':{{'value':{{'k':['{secret}']}},'type':['map',['list','string']]}}}}"
        );
        let sensitive_paths = [Path::attr("input").child(PathStep::key("k"))].into_iter().collect();
        state_of([("t.a", Object { sensitive_paths, ..object(&attributes) })])
    };
    assert_eq!(
        lines(&with("one"), &with("two")),
        ["Changed t.a", "copy Sensitive Sensitive", "input.k Sensitive Sensitive"]
    );
}

#[test]
fn an_id_that_is_made_of_a_secret_is_not_public() {
    let id = |attributes| {
        let sensitive_paths = [terrane_value::Path::attr("secret")].into_iter().collect();
        crate::Object { sensitive_paths, ..super::object(attributes) }.public_id()
    };
    assert_eq!(id("{'id':'i-1','secret':'swordfish'}").as_deref(), Some("i-1"));
    assert_eq!(id("{'id':'abc','secret':'abc'}"), None);
    assert_eq!(id("{'id':'users/swordfish','secret':['swordfish']}"), None);
    assert_eq!(id("{'id':'swordfish','secret':'name=swordfish'}"), None);
}
