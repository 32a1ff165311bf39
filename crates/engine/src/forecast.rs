//! What the plan of one root tells the roots that read its outputs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use terrane_state::State;
use terrane_value::{Marks, Path, PathStep, Str, Value};

use crate::{Action, Plan};

/// A shorter text is part of many others by chance.
const SHORTEST_NAME: usize = 3;

pub struct Forecast {
    /// As the state will hold them, with unknowns. Like stored ones they have no marks.
    pub outputs: BTreeMap<Str, Value>,
    /// Whether the apply changes any.
    pub is_changing: bool,
    /// Whether one of them waits for a later round.
    pub is_waiting: bool,
    sensitive: BTreeSet<Str>,
    /// Texts in the outputs that name an object which does not exist yet.
    new_names: Vec<Str>,
}

impl Forecast {
    /// `stored` is the state that was planned against.
    pub fn of(plan: &Plan, stored: &State) -> Forecast {
        let mut outputs: BTreeMap<Str, Value> =
            stored.outputs.iter().map(|(name, it)| (name.clone(), it.value.clone())).collect();
        for (name, change) in plan.outputs.iter().filter(|(_, it)| it.action.is_change()) {
            // A null output is not stored.
            if change.after.is_null() {
                outputs.remove(name);
            } else {
                outputs.insert(name.clone(), change.after.clone());
            }
        }
        Forecast {
            outputs,
            is_changing: plan.outputs.values().any(|it| it.action.is_change()),
            is_waiting: !plan.deferred.outputs.is_empty(),
            sensitive: plan
                .outputs
                .iter()
                .filter(|(_, it)| it.sensitive)
                .map(|(name, _)| name.clone())
                .collect(),
            new_names: new_names(plan),
        }
    }

    pub(crate) fn has_new_names(&self) -> bool {
        !self.new_names.is_empty()
    }

    /// Whether the arguments of a read name something that only the other root's apply brings into being.
    pub(crate) fn is_awaited_by(&self, config: &Value) -> bool {
        let mut texts = FxHashSet::default();
        collect_texts(config, &mut texts);
        texts.iter().any(|text| self.new_names.iter().any(|name| text.contains(&**name)))
    }

    /// The value of a `terraform_remote_state`, for showing.
    pub(crate) fn hide_secrets(&self, value: &Value) -> Value {
        let path = |name: &Str| Path::from(vec![PathStep::attr("outputs"), PathStep::Attr(name.clone())]);
        let paths: Vec<Path> = self.sensitive.iter().map(path).collect();
        value.mark_each(&paths, Marks::SENSITIVE)
    }
}

/// An unchanged output may hold a text, such as a region, that a new object merely shares with the others.
fn new_names(plan: &Plan) -> Vec<Str> {
    let texts = |chosen: &mut dyn Iterator<Item = &Value>| {
        let mut texts = FxHashSet::default();
        chosen.for_each(|value| collect_texts(value, &mut texts));
        texts
    };
    let objects =
        |is_new| plan.changes.iter().filter(move |it| it.action.creates() == is_new).map(|it| &it.after);
    let new = texts(&mut objects(true));
    if new.is_empty() || plan.outputs.is_empty() {
        return Vec::new();
    }
    let outputs = |is_same| plan.outputs.values().filter(move |it| (it.action == Action::NoOp) == is_same);
    let (lasting, unchanged) = (texts(&mut objects(false)), texts(&mut outputs(true).map(|it| &it.after)));
    let mut names = texts(&mut outputs(false).map(|it| &it.after));
    let earlier = texts(&mut outputs(false).map(|it| &it.before));
    names.retain(|name| !(earlier.contains(name) && lasting.contains(name)));
    names.extend(unchanged.into_iter().filter(|name| !lasting.contains(name)));
    names.into_iter().filter(|name| name.len() >= SHORTEST_NAME && new.contains(name)).collect()
}

fn collect_texts(value: &Value, texts: &mut FxHashSet<Str>) {
    texts.extend(value.as_shared_str().cloned());
    value.children().iter().for_each(|child| collect_texts(child, texts));
}
