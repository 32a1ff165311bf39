use proptest::prelude::*;
use terrane_value::Type;

use super::{at, edited, edits, seeded, state};
use crate::{FormatError, Json, State, Update};

/// Everything that the format has, as we write it.
const FULL: &str = concat!(
    r#"{"version":4,"terraform_version":"1.11.5","serial":7,"lineage":"l","#,
    r#""outputs":{"o":{"value":{"a":1},"type":["object",{"a":"number"}],"sensitive":true,"later":1}},"#,
    r#""resources":[{"mode":"managed","type":"t","name":"p","instances":[{"index_key":"a","status":"tainted","#,
    r#""provider":"provider[\"registry.terraform.io/hashicorp/t\"].e[\"a\"]","schema_version":3,"#,
    r#""attributes":{"big":12345678901234567890.1,"input":{"value":["\u003c"],"type":["tuple",["string"]]}},"#,
    r#""sensitive_attributes":[[{"type":"get_attr","value":"input"},{"type":"index","value":{"value":0,"type":"number"}}]],"#,
    r#""identity_schema_version":1,"identity":{"arn":"x"},"private":"bnVsbA==","dependencies":["module.m.t.q","t.z"],"#,
    r#""create_before_destroy":true,"later":[2]}],"later":3},"#,
    r#"{"module":"module.m[0]","mode":"data","type":"t","name":"q","provider":"provider[\"a.example/b/t\"]","#,
    r#""instances":[{"deposed":"0000abcd","schema_version":0,"attributes_flat":{"id":"x"},"sensitive_attributes":[]}]}],"#,
    r#""check_results":[{"object_kind":"check","config_addr":"check.c","status":"fail","objects":"#,
    r#"[{"object_addr":"check.c","status":"fail","failure_messages":["no"]}],"later":4},{"object_kind":"later"}],"later":{}}"#,
);

fn decode(text: &str) -> Result<State, FormatError> {
    State::decode(text.as_bytes())
}

#[test]
fn everything_survives_a_round_trip() {
    assert_eq!(decode(FULL).unwrap().encode_compact(), FULL);
}

#[test]
fn layout_and_order_do_not_reach_the_bytes() {
    let exact = FULL.replace("12345678901234567890.1", "1");
    let mut tree: serde_json::Value = serde_json::from_str(&exact).unwrap();
    tree["resources"][0]["instances"][0]["dependencies"].as_array_mut().unwrap().reverse();
    tree["resources"].as_array_mut().unwrap().reverse();
    assert_eq!(decode(&format!("{tree:#}")).unwrap().encode(), decode(&exact).unwrap().encode());
}

#[test]
fn the_file_is_indented_as_the_peers_indent() {
    let text = String::from_utf8(state(&[("t.a", "{'e':{},'l':[1,'],\\\\']}")]).encode()).unwrap();
    let expected = "\"attributes\": {\n            \"e\": {},\n            \"l\": [\n              1,\n              \"],\\\\\"\n";
    assert!(text.contains(expected) && text.ends_with("\"check_results\": null\n}\n"), "{text}");
}

#[test]
fn the_later_of_two_members_wins() {
    assert_eq!(Json::parse(r#"{"b":1, "a":2, "b":3}"#).unwrap().as_str(), r#"{"a":2,"b":3}"#);
}

#[test]
fn a_number_has_one_spelling() {
    let numbers = Json::parse("[1e-05, 1.50, 10.0, 0.0, 100, 2E+21, 1e99999]").unwrap();
    assert_eq!(numbers.as_str(), "[0.00001,1.5,10,0,100,2000000000000000000000,1e99999]");
}

#[test]
fn a_state_of_terraform_0_12_is_read() {
    let old = decode(
        r#"{"version":4,"resources":[{"mode":"managed","type":"t","name":"a","each":"list","provider":"provider.t.west",
        "instances":[{"index_key":0,"attributes_flat":{"id":"x"},"dependencies":["module.m[0].t.b"]}]}]}"#,
    );
    let old = old.unwrap();
    let instance = old.instance(&at("t.a[0]")).unwrap();
    assert_eq!(instance.provider.to_string(), "provider[\"registry.opentofu.org/-/t\"].west");
    let object = instance.current.as_ref().unwrap();
    assert_eq!(object.dependencies[0].to_string(), "module.m.t.b");
    assert_eq!(object.to_value(&Type::object([("id", Type::String)])).unwrap().get("id"), Some(&"x".into()));
}

#[test]
fn what_is_no_usable_state_says_why() {
    let twice = r#"{"version":4,"resources":[{"mode":"data","type":"t","name":"a","provider":"provider.t","instances":[{},{}]}]}"#;
    for (text, why) in [
        ("{}", "no \"version\""),
        (r#"{"version":3,"modules":[]}"#, "format version 3"),
        (r#"{"version":5,"resources":1}"#, "format version 5"),
        (r#"{"serial":1,"encrypted_data":"","encryption_version":"v0"}"#, "encrypted"),
        ("\u{feff}{}", "byte order mark"),
        ("{\n<<<<<<< HEAD\n", "merge conflict"),
        (twice, "data.t.a is there twice"),
    ] {
        assert!(decode(text).unwrap_err().to_string().contains(why), "{text}");
    }
    assert!((0..FULL.len()).all(|length| decode(&FULL[..length]).is_err()));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_state_is_read_back_as_it_was(edits in edits(12)) {
        let state = edited(&state(&[]), &edits);
        prop_assert_eq!(State::decode_listing(&state.encode()), Some(state.listing()));
        let listed = state.listing().into_iter().flat_map(|(it, keys)| keys.into_iter().map(move |key| it.instance(key)));
        prop_assert!(listed.eq(state.instances().map(|(address, _)| address)));
        prop_assert_eq!(State::decode(&state.encode())?, state);
    }

    /// Lines that are dropped, repeated or moved left make faults, repeated resources and false ends of resources.
    #[test]
    fn any_text_reads_in_parts_as_it_does_whole(
        edits in edits(12),
        damage in prop::collection::vec((0..4u8, any::<prop::sample::Index>()), 0..3),
        parts in 2..9usize,
    ) {
        let mut text = String::from_utf8(edited(&state(&[]), &edits).encode())?;
        for (kind, place) in damage {
            let separator = if kind < 2 { "\n" } else { "\n    }," };
            let mut pieces: Vec<_> = text.split(separator).collect();
            let place = place.index(pieces.len());
            match kind {
                0 => drop(pieces.remove(place)),
                1 => pieces[place] = pieces[place].strip_prefix("    ").unwrap_or(pieces[place]),
                _ => pieces.insert(place, pieces[pieces.len() / 2]),
            }
            text = pieces.join(separator);
        }
        let read = |parts| crate::format::read::state_in_parts(&text, parts);
        prop_assert_eq!(read(parts), read(1));
    }

    #[test]
    fn sharing_changes_no_content_and_leaves_no_equal_instance_twice(first in edits(8), second in edits(4)) {
        let other = edited(&state(&[]), &first);
        let own = State::decode(&edited(&other, &second).encode())?;
        let mut shared = own.clone();
        shared.share_with(&other);
        prop_assert_eq!(&shared, &own);
        for (address, instance) in shared.instances() {
            let theirs = other.instance(&address).filter(|it| *it == instance).into_iter().flat_map(|it| it.objects());
            prop_assert!(theirs.zip(instance.objects()).all(|(a, b)| std::sync::Arc::ptr_eq(a.1, b.1)));
        }
    }

    #[test]
    fn updates_lead_from_one_state_to_another_even_as_json(first in edits(8), second in edits(8)) {
        let (mut from, to) = (edited(&state(&[]), &first), edited(&state(&[]), &second));
        let updates: Vec<Update> = serde_json::from_str(&serde_json::to_string(&from.updates_to(&to))?)?;
        updates.iter().for_each(|update| from.apply(update));
        prop_assert_eq!(from, to);
    }
}
