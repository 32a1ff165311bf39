//! Keeping secrets out of the report. A provider can copy a sensitive value into an attribute that carries no
//! mark, as it copies `tags` into `tags_all`.

use rustc_hash::FxHashSet;
use terrane_engine::Difference;
use terrane_value::{Kind, Marks, Path, PathStep, Value};

use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Inventory};

/// A shorter secret is recognised only as a whole value.
const SHORTEST_PART: usize = 4;

/// Hides each difference that repeats something sensitive in the object, the instance or its provider's settings.
pub(crate) fn conceal(
    differences: &mut Vec<Difference>,
    inventory: &Inventory<'_, '_>,
    object: ObjectId,
    instance: DeclaredInstance<'_>,
) {
    if differences.is_empty() {
        return;
    }
    let settings = inventory.surveyors[instance.root].provider_secrets(&instance.surveyed.change.provider);
    let before = &inventory.objects[object].surveyed.change.before;
    conceal_secrets_of(differences, &[Some(before), instance.surveyed.config.as_ref(), settings.as_ref()]);
}

pub(crate) fn conceal_secrets_of(differences: &mut Vec<Difference>, holders: &[Option<&Value>]) {
    let holders = holders.iter().flatten();
    let mut secrets = Secrets::default();
    holders.filter(|it| !it.deep_marks().is_empty()).for_each(|holder| secrets.collect(holder, false));
    for difference in differences.iter_mut() {
        let is_secret_key = |step: &PathStep| step.name().is_some_and(|it| secrets.keys.contains(it));
        let public = difference.path.iter().skip(1).position(is_secret_key).map(|position| position + 1);
        if public.is_some() || secrets.occur_in(&difference.before) || secrets.occur_in(&difference.after) {
            let path: Path = difference.path.iter().take(public.unwrap_or(usize::MAX)).cloned().collect();
            let [before, after] =
                [&difference.before, &difference.after].map(|it| it.clone().with_marks(Marks::SENSITIVE));
            *difference = Difference { path, before, after };
        }
    }
    differences.dedup_by(|a, b| a.path == b.path);
}

#[derive(Default)]
struct Secrets {
    texts: FxHashSet<String>,
    /// Those inside a sensitive map.
    keys: FxHashSet<String>,
}

impl Secrets {
    fn collect(&mut self, value: &Value, is_inside: bool) {
        let is_secret = is_inside || value.is_marked();
        if is_secret {
            self.texts.extend(text(value));
            let keys = value.as_fields().into_iter().flatten().map(|(key, _)| key.to_string());
            self.keys.extend(keys);
        }
        value.children().iter().for_each(|child| self.collect(child, is_secret));
    }

    fn occur_in(&self, value: &Value) -> bool {
        let holds = |text: String| {
            self.texts.contains(&text)
                || self.texts.iter().any(|it| it.len() >= SHORTEST_PART && text.contains(it))
        };
        text(value).is_some_and(holds)
            || value.as_fields().into_iter().flatten().any(|(key, _)| self.keys.contains(&**key))
            || value.children().iter().any(|child| self.occur_in(child))
    }
}

fn text(value: &Value) -> Option<String> {
    match value.kind() {
        Kind::String(text) if !text.is_empty() => Some(text.to_string()),
        Kind::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
