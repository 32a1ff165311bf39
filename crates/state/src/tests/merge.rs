use proptest::prelude::*;

use super::{edited, edits, object, seeded, state, state_of};
use crate::{Identity, Json, Object, State, diff, merge};

fn conflicts(base: &[(&str, &str)], ours: &[(&str, &str)], theirs: &[(&str, &str)]) -> Vec<String> {
    merge(&state(base), &state(ours), &state(theirs))
        .err()
        .iter()
        .flatten()
        .map(ToString::to_string)
        .collect()
}

const X: &str = "{'id':'x'}";
const EDITED: &str = "{'id':'x','v':1}";
const Y: &str = "{'id':'y'}";

#[test]
fn each_kind_of_conflict_is_named() {
    let base = [("t.a", X)];
    assert_eq!(
        conflicts(&base, &[("t.a", EDITED)], &[("t.a", Y)]),
        ["t.a was changed differently on the two sides"]
    );
    assert_eq!(
        conflicts(&base, &[("t.a", EDITED)], &[]),
        ["t.a was changed on one side and deleted on the other"]
    );
    assert_eq!(conflicts(&[], &base, &[("t.a", Y)]), ["t.a was created on both sides, differently"]);
    assert_eq!(
        conflicts(&base, &[("t.b", EDITED)], &[("t.c", X)]),
        ["one object would be at both t.b and t.c"]
    );
    assert_eq!(conflicts(&[], &[("t.b", X)], &[("t.c", X)]), ["one object would be at both t.b and t.c"]);
    assert_eq!(
        conflicts(&base, &[("t.b", X)], &[]),
        ["t.a was moved to t.b on one side and deleted on the other"]
    );
}

#[test]
fn a_shared_id_or_a_data_source_is_no_conflict() {
    assert!(conflicts(&[], &[("t.b", X)], &[("t.c", EDITED)]).is_empty());
    assert!(conflicts(&[("data.t.d", X)], &[("data.t.d", Y)], &[("data.t.d", EDITED)]).is_empty());
    assert!(conflicts(&[("t.a", X)], &[("t.b", X)], &[("t.b", X)]).is_empty());
}

#[test]
fn lineages_must_agree_unless_the_base_is_absent() {
    let foreign = State { lineage: "other".to_owned(), ..state(&[]) };
    assert!(merge(&state(&[]), &state(&[]), &foreign).unwrap_err()[0].to_string().contains("lineage"));
    assert_eq!(
        merge(&State::default(), &state(&[("t.a", X)]), &state(&[("t.b", Y)])).unwrap().instances().count(),
        2
    );
}

#[test]
fn a_new_instance_follows_the_provider_that_the_other_side_chose() {
    let mut ours = state(&[("t.n[0]", X)]);
    ours.replace_providers(|_, _| "a.example/b/t".parse().ok());
    let merged = merge(&state(&[("t.n[0]", X)]), &ours, &state(&[("t.n[0]", X), ("t.n[1]", Y)])).unwrap();
    let hosts: Vec<&str> =
        merged.instances().map(|(_, instance)| &*instance.provider.config.provider.host).collect();
    assert_eq!(hosts, ["a.example"; 2]);
}

#[test]
fn an_identity_that_an_engine_dropped_or_added_is_no_change() {
    let identified = |attributes| {
        let identity = Some(Identity { schema_version: 0, json: Json::parse("{\"name\":\"x\"}").unwrap() });
        state_of([("t.a", Object { identity, ..object(attributes) })])
    };
    let [plain, edited, deleted] = [&[("t.a", X)][..], &[("t.a", EDITED)], &[]].map(state);
    for (base, rewritten) in [(identified(X), plain.clone()), (plain.clone(), identified(X))] {
        assert!(diff(&base, &rewritten).is_empty());
        for changed in [&identified(EDITED), &edited, &deleted] {
            assert!(merge(&base, changed, &rewritten).unwrap().same_content(changed));
            assert!(merge(&base, &rewritten, changed).unwrap().same_content(changed));
        }
    }
    for base in [&plain, &deleted] {
        assert!(merge(base, &edited, &identified(EDITED)).unwrap().same_content(&identified(EDITED)));
        assert!(merge(base, &identified(EDITED), &edited).unwrap().same_content(&identified(EDITED)));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn both_directions_give_the_same_bytes(base in edits(8), ours in edits(4), theirs in edits(4)) {
        let base = edited(&state(&[]), &base);
        let (ours, theirs) = (State { serial: 9, ..edited(&base, &ours) }, edited(&base, &theirs));
        let bytes = |ours, theirs| merge(&base, ours, theirs).map(|merged| (merged.serial, merged.encode()));
        prop_assert_eq!(bytes(&ours, &theirs), bytes(&theirs, &ours));
        prop_assert!(bytes(&ours, &theirs).ok().is_none_or(|(serial, _)| serial == 10));
    }

    #[test]
    fn merging_with_the_base_changes_nothing(base in edits(8), ours in edits(8)) {
        let base = edited(&state(&[]), &base);
        let ours = edited(&base, &ours);
        prop_assert!(merge(&base, &ours, &base).is_ok_and(|merged| merged.same_content(&ours)));
    }

    #[test]
    fn no_change_of_either_side_is_lost(base in edits(8), ours in edits(4), theirs in edits(4)) {
        let base = edited(&state(&[]), &base);
        let sides = [edited(&base, &ours), edited(&base, &theirs)];
        let Ok(merged) = merge(&base, &sides[0], &sides[1]) else { return Ok(()) };
        for (address, _) in sides.iter().chain([&base]).flat_map(State::instances).filter(|(it, _)| it.resource.is_managed()) {
            let changed = sides.iter().map(|side| side.instance(&address)).filter(|it| *it != base.instance(&address));
            let mut expected: Vec<_> = changed.collect();
            expected.extend(expected.is_empty().then(|| base.instance(&address)));
            prop_assert!(expected.iter().all(|instance| *instance == merged.instance(&address)), "{address}");
        }
        prop_assert!(sides.iter().all(|side| side.outputs == base.outputs || side.outputs == merged.outputs));
    }
}
