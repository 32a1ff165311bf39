use terrane_engine::GeneratedResource;
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Path, Type, Value};

use super::{Adopted, generate_config, link};
use crate::testing::{object, value};

fn generated(schema: &Block, state: &str, rejected: &dyn Fn(&Value) -> Vec<Path>) -> Vec<String> {
    let (address, value) = (&"x_y.z".parse().unwrap(), &object(state, schema));
    let text = generate_config(&GeneratedResource {
        address,
        provider: None,
        schema,
        value,
        rejected,
        foresee: &|_, _| None,
    })
    .unwrap();
    text.lines().skip(1).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn what_the_provider_rejects_is_left_out() {
    let either = Attribute { computed: true, ..Attribute::optional(Type::String) };
    let number = Attribute::optional(Type::Number);
    let schema = Block::new([
        ("zone", either.clone()),
        ("zone_id", either),
        ("mask", number.clone()),
        ("delay", number),
    ]);
    let rejected = |config: &Value| {
        let is_set = |name| !config.get(name).unwrap().is_null();
        let conflict = is_set("zone") && is_set("zone_id");
        let faults = [("zone", conflict), ("zone_id", conflict), ("mask", is_set("mask"))];
        faults.into_iter().filter(|(_, wrong)| *wrong).map(|(name, _)| Path::attr(name)).collect()
    };
    let lines = generated(&schema, r#"{"zone":"a","zone_id":"b","mask":0,"delay":0}"#, &rejected);
    assert_eq!(lines, ["delay = 0", "zone = \"a\"", "}"]);
}

#[test]
fn text_stays_text_and_secrets_stay_out() {
    let text = Attribute::optional(Type::String);
    let schema = Block::new([
        ("a", text.clone()),
        ("b", text.clone()),
        ("c", text.clone()),
        ("secret", text.sensitive()),
    ]);
    let lines =
        generated(&schema, r#"{"a":"${x}\"","b":"[1]","c":"[ 1 ]","secret":"hunter2"}"#, &|_| Vec::new());
    assert_eq!(
        lines[..4],
        [r#"a = "$${x}\"""#, "b = jsonencode([1])", "c = \"[ 1 ]\"", "secret = null # sensitive"]
    );
    assert!(lines[5].starts_with("ignore_changes = [secret]"));
}

#[test]
fn a_secret_that_the_provider_insists_on_gets_a_stand_in() {
    let secret = Attribute { computed: true, ..Attribute::optional(Type::String).sensitive() };
    let schema = Block::new([("needed", secret.clone()), ("spare", secret)]);
    let rejected =
        |config: &Value| config.get("needed").unwrap().is_null().then(Path::new).into_iter().collect();
    let lines = generated(&schema, r#"{"needed":"hunter2","spare":"hunter3"}"#, &rejected);
    assert!(lines[0].starts_with("needed = uuid() # sensitive"));
    assert_eq!(lines[1], "spare = null # sensitive");
    assert!(lines[3].starts_with("ignore_changes = [needed]"));
}

#[test]
fn ids_become_references_unless_they_are_names_by_chance_or_close_a_loop() {
    let objects = [
        ("x_role.a", r#"{"id":"web","name":"web"}"#, r#"name = "web""#),
        (
            "x_group.b",
            r#"{"id":"group-00000b"}"#,
            "role = \"web\"\nnote = \"web\"\npeers = [\"group-00000c\"]",
        ),
        ("x_group.c", r#"{"id":"group-00000c"}"#, r#"peers = ["group-00000b", "group-00000c"]"#),
    ];
    let parsed = objects.map(|(address, json, body)| (address.parse().unwrap(), value(json), body));
    let mut adopted = parsed.each_ref().map(|(address, value, body)| Adopted {
        address,
        value,
        block: Some(format!("r {{\n{body}\n}}\n")),
    });
    link(&mut adopted);
    let expected = [objects[0].2, "role = x_role.a.id\nnote = \"web\"\npeers = [x_group.c.id]", objects[2].2];
    assert_eq!(adopted.map(|it| it.block.unwrap()), expected.map(|body| format!("r {{\n{body}\n}}\n")));
}
