//! A cheap guess, from an ordinary plan, that something was renamed. It asks for the same evidence as the search:
//! no change, or the same real name.

use std::cell::OnceCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use terrane_diag::Diagnostic;
use terrane_engine::{Action, Mode, Plan, Reason, ResourceChange, RootPlan};
use terrane_provider::Factories;
use terrane_value::schema::{Block, Schema};
use terrane_value::{Kind, Value};

use crate::leaves::for_each_leaf;
use crate::names::{Census, Names, Naming, Signature};
use crate::turnover::{keys, unrelated_keys};

/// Comparisons allowed for each change in the plan, which keeps the guess a small part of the plan's cost.
const EFFORT: usize = 4;

/// Comparisons allowed in any plan. Only these look at names and siblings.
const BASE_EFFORT: usize = 1000;

/// A warning if the plan destroys an object and creates what seems to be the same one.
pub fn rename_hint(plan: &Plan, providers: &Factories) -> Option<Diagnostic> {
    let (old, new, likeness) = guess(plan, providers, || with_action(plan, Action::Create).collect())?;
    let detail =
        format!("The plan {} {} and creates {}, which {likeness}.", fate(old), old.address, new.address);
    let hint = "If it was renamed, run \"terrane automove\" to keep the object.";
    Some(Diagnostic::warning("This may be a rename", detail).hint(hint))
}

/// The same if one root destroys it, and another or the same creates it.
pub fn move_hint(roots: &[RootPlan<'_>]) -> Option<Diagnostic> {
    let created = || roots.iter().flat_map(|root| with_action(root.plan, Action::Create)).collect();
    let (from, (old, new, likeness)) =
        roots.iter().find_map(|it| Some((it, guess(it.plan, it.providers, created)?)))?;
    let to =
        roots.iter().find(|it| it.plan.change(&new.address).is_some_and(|own| std::ptr::eq(own, new)))?;
    let detail = format!(
        "The plan {} {} in {} and creates {} in {}, which {likeness}.",
        fate(old),
        old.address,
        from.directory,
        new.address,
        to.directory
    );
    let hint = "If it was moved, run \"terrane automove -recursive\" to keep the object.";
    Some(Diagnostic::warning("This may be a move", detail).hint(hint))
}

fn fate(old: &ResourceChange) -> &'static str {
    if old.action.destroys() { "destroys" } else { "forgets" }
}

fn with_action(plan: &Plan, action: Action) -> impl Iterator<Item = &ResourceChange> {
    plan.changes.iter().filter(move |it| it.action == action && it.deposed.is_none())
}

/// An object that `plan` destroys, one of the `created`, and how they are alike.
fn guess<'p>(
    plan: &'p Plan,
    providers: &Factories,
    created: impl FnOnce() -> Vec<&'p ResourceChange>,
) -> Option<(&'p ResourceChange, &'p ResourceChange, &'static str)> {
    let mut deleted = FxHashMap::<&str, Deleted<'_>>::default();
    // What `destroy = false` saves from a rename is lost to the state all the same.
    let dropped = with_action(plan, Action::Forget).filter(|it| it.reason.is_some_and(Reason::is_retention));
    for change in with_action(plan, Action::Delete).chain(dropped).filter(|_| plan.mode == Mode::Normal) {
        let type_name = &*change.address.resource.type_name;
        if !deleted.contains_key(type_name) {
            let schema =
                providers.schema(&change.provider.config.provider).ok()?.resources.get(type_name)?.clone();
            deleted.insert(type_name, Deleted { schema, changes: Vec::new(), census: OnceCell::new() });
        }
        deleted.get_mut(type_name)?.changes.push(change);
    }
    if deleted.is_empty() {
        return None;
    }
    Guess { plan, deleted, created: created() }.rename()
}

/// The objects of one type that are destroyed.
struct Deleted<'p> {
    schema: Arc<Schema>,
    changes: Vec<&'p ResourceChange>,
    census: OnceCell<Census>,
}

struct Guess<'p> {
    plan: &'p Plan,
    deleted: FxHashMap<&'p str, Deleted<'p>>,
    created: Vec<&'p ResourceChange>,
}

type Pair<'g, 'p> = (&'g Deleted<'p>, &'p ResourceChange, &'p ResourceChange);

impl<'p> Guess<'p> {
    fn pairs<'g>(
        &'g self,
        created: impl Iterator<Item = &'p ResourceChange>,
    ) -> impl Iterator<Item = Pair<'g, 'p>> {
        created.flat_map(|new| {
            let deleted = self.deleted.get(&*new.address.resource.type_name).into_iter();
            deleted.flat_map(move |it| it.changes.iter().map(move |&old| (it, old, new)))
        })
    }

    fn rename(&self) -> Option<(&'p ResourceChange, &'p ResourceChange, &'static str)> {
        let all = || self.pairs(self.created.iter().copied());
        let is_alike = |(_, old, new): &Pair<'_, '_>| old.provider.same_as(&new.provider);
        let unchanged = all().take(BASE_EFFORT + EFFORT * self.plan.changes.len()).filter(is_alike).filter(
            |(deleted, old, new)| {
                agreement(&old.before, &new.after, Some(&deleted.schema.block)).is_some_and(|it| it > 0)
            },
        );
        let mut turnovers = FxHashMap::default();
        let unchanged = unchanged.take(BASE_EFFORT).find(|&(deleted, old, new)| {
            let mut changes = unrelated_keys(&old.address, &new.address).into_iter();
            naming(deleted, old, new, |_| false).changed().is_none()
                && !changes.any(|keys| {
                    *turnovers.entry(keys).or_insert_with(|| self.siblings_differ(keys.0, keys.1))
                })
        });
        let named = || {
            all().take(BASE_EFFORT).filter(is_alike).find(|&(deleted, old, new)| {
                let is_unique =
                    |it: &Signature| deleted.census.get_or_init(|| self.census(deleted)).is_unique(it);
                naming(deleted, old, new, is_unique).is_same()
            })
        };
        let found =
            unchanged.map(|it| (it, "looks the same")).or_else(|| Some((named()?, "has the same name")));
        found.map(|((_, old, new), likeness)| (old, new, likeness))
    }

    /// Whether something else under the old key gives way to a different object under the new one.
    fn siblings_differ(&self, old_key: &str, new_key: &str) -> bool {
        let has = |change: &ResourceChange, key: &str| keys(&change.address).any(|it| &**it == key);
        let mut siblings = self.pairs(self.created.iter().copied().filter(|new| has(new, new_key)));
        siblings.any(|(_, old, new)| {
            old.address.resource == new.address.resource
                && has(old, old_key)
                && contradicts(&old.before, &new.after)
        })
    }

    fn census(&self, deleted: &Deleted<'_>) -> Census {
        let (sample, mut census) = (deleted.changes[0], Census::default());
        for change in self.plan.changes.iter().filter(|it| !it.before.is_null() && it.deposed.is_none()) {
            if change.address.resource.type_name == sample.address.resource.type_name {
                census.add(&names(deleted, change));
            }
        }
        census
    }
}

fn names<'n>(deleted: &'n Deleted<'_>, change: &'n ResourceChange) -> Names<'n> {
    let type_name = &change.address.resource.type_name;
    Names::of(type_name, &deleted.schema, &[], &change.before, change.before_identity.as_ref())
}

fn naming(
    deleted: &Deleted<'_>,
    old: &ResourceChange,
    new: &ResourceChange,
    is_unique: impl Fn(&Signature) -> bool,
) -> Naming {
    // A plan holds no configuration. What is left to the provider is taken to be unset.
    let fields = new.after.as_fields().into_iter().flatten().map(|(name, value)| {
        let is_open =
            !value.is_known() && deleted.schema.block.attributes.get(name).is_some_and(|it| it.computed);
        (name.clone(), if is_open { Value::null(value.ty().clone()) } else { value.clone() })
    });
    names(deleted, old).in_config(&Value::object(fields), is_unique, |_| false)
}

/// How many of the planned values the old object has too; `None` if it differs or may differ.
fn agreement(old: &Value, new: &Value, schema: Option<&Block>) -> Option<usize> {
    match (old.kind(), new.kind()) {
        (_, Kind::Unknown(_)) => None,
        (_, Kind::Null(_)) => is_blank(old).then_some(0),
        (Kind::Object(old) | Kind::Map(old), Kind::Object(new) | Kind::Map(new))
            if old.len() == new.len() =>
        {
            let member = |(name, value): (&terrane_value::Str, &Value)| {
                let is_open = schema.is_some_and(|it| it.attributes.get(name).is_none_or(|it| it.computed));
                match value.kind() {
                    Kind::Unknown(_) if is_open => Some(0),
                    _ => {
                        agreement(old.get(name)?, value, schema.and_then(|it| Some(it.inner_block(name)?.1)))
                    }
                }
            };
            new.iter().map(member).sum()
        }
        (Kind::List(old) | Kind::Tuple(old), Kind::List(new) | Kind::Tuple(new))
            if old.len() == new.len() =>
        {
            old.iter().zip(new).map(|(old, new)| agreement(old, new, schema)).sum()
        }
        (Kind::Set(_), Kind::Set(_)) if schema.is_some() && !new.is_wholly_known() => {
            (!contradicts(old, new)).then_some(0)
        }
        _ if is_blank(old) && is_blank(new) && (old.is_null() || !new.ty().is_primitive()) => Some(0),
        _ => (old.known_equals(new) == Some(true)).then_some(1),
    }
}

/// The old SDK stores what is unset as zero, false or empty.
fn is_blank(value: &Value) -> bool {
    let mut is_blank = true;
    for_each_leaf(value, &mut |leaf| is_blank &= matches!(leaf.text, Some("0" | "false")));
    is_blank
}

/// Whether `new` has a known value that `old` lacks.
fn contradicts(old: &Value, new: &Value) -> bool {
    let (mut held, mut is_contradicted) = (rustc_hash::FxHashSet::default(), false);
    for_each_leaf(old, &mut |leaf| {
        held.extend(leaf.text.map(|text| (leaf.path.to_owned(), text.to_owned())))
    });
    for_each_leaf(new, &mut |leaf| {
        let text = leaf.text.filter(|&it| !leaf.is_flag && it != "0");
        is_contradicted |= text.is_some_and(|text| !held.contains(&(leaf.path.to_owned(), text.to_owned())));
    });
    is_contradicted
}
