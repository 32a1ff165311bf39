//! Seeded properties of the digest: it loses nothing, it gives no secret away, and its comment fits.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use terrane_engine::{Action, Plan, ResourceChange};
use terrane_value::schema::{Attribute, Block};
use terrane_value::{Kind, Path, Type, Value};

use super::causes::Directories;
use super::{Review, Reviewed};
use crate::{Style, testing};

const SEEDS: u64 = 60;
const UNKNOWN: &str = "?";

fn schema() -> Block {
    Block::new([
        ("id", Attribute::computed(Type::String)),
        ("name", Attribute::optional(Type::String)),
        ("ports", Attribute::optional(Type::list(Type::String))),
        ("secret", Attribute::optional(Type::String).sensitive()),
        ("tags", Attribute::optional(Type::map(Type::String))),
        ("zones", Attribute::optional(Type::set(Type::String))),
    ])
}

fn word(rng: &mut Rng) -> Value {
    Value::string(["a", "b", "c", "```", "</details>"][rng.usize(..5)])
}

fn attribute(name: &str, ty: &Type, rng: &mut Rng) -> Value {
    let words: Vec<_> = (0..rng.usize(..4)).map(|_| word(rng)).collect();
    match name {
        _ if rng.u8(..6) == 0 => Value::null(ty.clone()),
        "ports" => Value::list(Type::String, words),
        "zones" => Value::set(Type::String, words),
        "tags" => Value::map(Type::String, ["x", "y", "z"].into_iter().zip(words)),
        _ => word(rng),
    }
}

/// Most objects are alike and get one of a few edits, so that there are groups, and odd ones among them.
fn plan(seed: u64, schema: &Block, secret: &dyn Fn(usize, &str) -> String) -> Plan {
    let mut rng = Rng::with_seed(seed);
    let object =
        |rng: &mut Rng| schema.build(|name, it| attribute(name, &it.ty, rng), |_, it| it.empty_value());
    let (usual, edited) = (object(&mut rng), object(&mut rng));
    let mut change = |index: usize| {
        let (odd, action) = (
            object(&mut rng),
            [Action::Create, Action::Delete, Action::DeleteThenCreate].get(rng.usize(..9)),
        );
        let mut side = |is_after: bool| {
            let member = |name: &terrane_value::Str, it: &Attribute| {
                let source = if rng.u8(..25) == 0 {
                    &odd
                } else if is_after && name.len() % 2 == seed as usize % 2 {
                    &edited
                } else {
                    &usual
                };
                match source.get(name).unwrap() {
                    _ if is_after && rng.u8(..if &**name == "id" { 2 } else { 30 }) == 0 => {
                        Value::unknown(it.ty.clone())
                    }
                    value if it.sensitive && !value.is_null() => {
                        Value::string(secret(index, value.as_str().unwrap()))
                    }
                    value => value.clone(),
                }
            };
            schema.build(member, |_, it| it.empty_value())
        };
        let action = action.copied().unwrap_or(Action::Update);
        let before =
            Some(side(false)).filter(|_| action != Action::Create).unwrap_or_else(|| schema.null_value());
        let after =
            Some(side(true)).filter(|_| action != Action::Delete).unwrap_or_else(|| schema.null_value());
        let replace_paths = action.is_replace().then(|| Path::attr("name")).into_iter().collect();
        ResourceChange {
            replace_paths,
            ..testing::change(&format!("t{}.r[{index}]", index / 30), action, before, after)
        }
    };
    testing::plan((0..60).map(&mut change).collect())
}

fn review<'a>(plan: &'a Plan, schemas: &'a Block) -> Review<'a> {
    let roots = vec![Reviewed { plan, schemas, notices: &[] }];
    Review::of(roots, Directories(vec![None]), Default::default(), false).unwrap()
}

/// An object's attributes, with nothing for what is null or empty.
fn plain(object: &Value) -> BTreeMap<String, Json> {
    let member = |value: &Value| match value.kind() {
        Kind::Unknown(_) => json!(UNKNOWN),
        _ => serde_json::from_str(&terrane_value::json::encode_plain(value).unwrap()).unwrap(),
    };
    tidied(
        object
            .as_fields()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.to_string(), member(value)))
            .collect(),
    )
}

fn tidied(mut object: BTreeMap<String, Json>) -> BTreeMap<String, Json> {
    object.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    object
        .get_mut("zones")
        .and_then(Json::as_array_mut)
        .into_iter()
        .for_each(|it| it.sort_by_key(Json::to_string));
    object
}

/// What a reader of the JSON makes of `before`. A changed secret is taken from `after`, since the digest cannot say it.
fn patched(before: &Value, after: &Value, differences: &[Json], unknown: &[Json]) -> BTreeMap<String, Json> {
    let mut object = plain(before);
    let is_removal = |it: &&Json| it["before"] != json!(null) && it["after"] == json!(null);
    // A removed element is named by its old position, and any other by its new one.
    for it in
        differences.iter().filter(is_removal).rev().chain(differences.iter().filter(|it| !is_removal(it)))
    {
        let path = it["path"].as_str().unwrap();
        let (name, key) =
            path.split_once('[').map_or((path, ""), |(name, key)| (name, key.trim_matches([']', '"'])));
        let (old, new, slot) =
            (&it["before"], it["after"].clone(), object.entry(name.to_owned()).or_default());
        match (name, key) {
            (_, "") if it["after_unknown"] == true => *slot = json!(UNKNOWN),
            ("secret", "") if it["after_sensitive"] == true => *slot = plain(after)["secret"].clone(),
            (_, "") => *slot = new,
            ("tags", _) if new.is_null() => {
                assert_eq!(slot.as_object_mut().unwrap().remove(key).as_ref(), Some(old))
            }
            ("tags", _) => assert_eq!(std::mem::replace(&mut slot[key], new), *old),
            _ => {
                let mut items = slot.as_array().cloned().unwrap_or_default();
                let at = key.parse().unwrap_or_else(|_| items.iter().position(|it| it == old).unwrap_or(0));
                let taken: Vec<_> = items
                    .splice(at..at + usize::from(!old.is_null()), Some(new).filter(|it| !it.is_null()))
                    .collect();
                assert_eq!(taken.first().unwrap_or(&Json::Null), old);
                *slot = items.into();
            }
        }
    }
    object.extend(unknown.iter().map(|path| (path.as_str().unwrap().to_owned(), json!(UNKNOWN))));
    tidied(object)
}

#[test]
fn every_change_is_in_one_group_and_equals_its_differences() {
    let (schema, mut shared) = (schema(), 0);
    for seed in 0..SEEDS {
        let plan = plan(seed, &schema, &|_, text| format!("secret {text}"));
        let digest: Json = serde_json::from_str(&review(&plan, &schema).json()).unwrap();
        let mut left: BTreeMap<_, _> = plan.changes.iter().map(|it| (it.address.to_string(), it)).collect();
        for group in digest["groups"].as_array().unwrap() {
            let members = group["members"].as_array().unwrap();
            shared += usize::from(members.len() > 1 && group["action"] == "update");
            assert_eq!(Json::from_iter(members.iter().map(|it| it["address"].clone())), group["addresses"]);
            for member in members {
                let change = left.remove(member["address"].as_str().unwrap()).expect("in one group only");
                assert_eq!(group["action"], crate::wording::streamed_action(change.action));
                let unknown = member.get("unknown").unwrap_or(&group["unknown"]).as_array().unwrap();
                let found =
                    patched(&change.before, &change.after, group["differences"].as_array().unwrap(), unknown);
                assert!(
                    change.after.is_null() || found == plain(&change.after),
                    "seed {seed}: {change:?} is not {group}"
                );
            }
        }
        assert!(left.is_empty(), "seed {seed} loses {:?}", left.keys());
    }
    assert!(shared > SEEDS as usize, "too few groups to tell anything");
}

#[test]
fn groups_that_are_drawn_in_parts_keep_their_order_and_their_model() {
    const GROUPS: usize = 1000;
    let schema = Block::new(["name", "zone"].map(|name| (name, Attribute::optional(Type::String))));
    let object =
        |name: String, zone| Value::object([("name", Value::string(name)), ("zone", Value::string(zone))]);
    let change = |index| {
        let (before, after) = (object(format!("a{index}"), "old"), object(format!("b{index}"), "new"));
        testing::change(&format!("t.r[{index}]"), Action::Update, before, after)
    };
    let text = review(&testing::plan((0..GROUPS).map(change).collect()), &schema).text(Style::default());
    let like_first = |index| format!("  ~ t.r[{index}] will be updated in-place, like t.r[0] but for:");
    let found: Vec<_> = text.lines().filter(|line| line.ends_with("but for:")).collect();
    assert_eq!(found, (1..GROUPS).map(like_first).collect::<Vec<_>>());
}

#[test]
fn no_form_depends_on_which_objects_share_a_secret() {
    let schema = schema();
    for seed in 0..SEEDS / 4 {
        let forms = |secret: &dyn Fn(usize, &str) -> String| {
            let plan = plan(seed, &schema, secret);
            let review = review(&plan, &schema);
            [review.json(), review.text(Style::default()), review.markdown(0), review.html().unwrap()]
        };
        assert_eq!(
            forms(&|_, text| format!("secret {text}")),
            forms(&|index, text| format!("other {index} {text}"))
        );
    }
}

#[test]
fn a_comment_fits_closes_what_it_opens_and_cuts_losses_last() {
    let schema = schema();
    for seed in 0..SEEDS / 4 {
        let plan = plan(seed, &schema, &|_, text| format!("secret {text}"));
        let review = review(&plan, &schema);
        let whole = review.markdown(0);
        for limit in (1..whole.len() - 1).step_by(311) {
            let comment = review.markdown(limit);
            assert!(comment.len() <= limit, "seed {seed}, limit {limit}");
            let (mut fence, mut folds) = (None, 0);
            for line in comment.lines() {
                match fence {
                    Some(open) => fence = fence.filter(|_| line != open),
                    None if line.starts_with("```") => {
                        fence = Some(line.trim_end_matches(char::is_alphabetic))
                    }
                    None => {
                        folds += i32::from(line.starts_with("<details>")) - i32::from(line == "</details>")
                    }
                }
            }
            assert_eq!((fence, folds), (None, 0), "{comment}");
            let note = comment.lines().last().unwrap_or_default();
            assert!(!(note.contains(" destroy") && comment.contains("<details>")), "{comment}");
        }
    }
}
