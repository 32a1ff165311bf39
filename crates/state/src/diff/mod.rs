//! What differs between two states, without any sensitive value.

mod attributes;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, DeposedKey, Name, ProviderInstance};
use terrane_value::json;

use crate::pairing::{pair_instances, pair_up};
use crate::{Instance, Object, Output, State, moves};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StateDiff {
    /// In the order of their addresses.
    pub objects: Vec<ObjectDiff>,
    pub outputs: Vec<OutputDiff>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Added,
    Removed,
    Changed,
    /// It may have changed as well.
    Moved {
        from: AbsResourceInstance,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectDiff {
    pub address: AbsResourceInstance,
    pub deposed: Option<DeposedKey>,
    pub change: Change,
    /// Empty for an object that was added or removed.
    pub attributes: Vec<AttributeDiff>,
    /// What is recorded beside the attributes, such as `status` and `dependencies`.
    pub metadata: Vec<AttributeDiff>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeDiff {
    /// Such as `tags.Name` or `rule[0].port`.
    pub path: String,
    pub before: Shown,
    pub after: Shown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutputDiff {
    pub name: Name,
    pub before: Shown,
    pub after: Shown,
}

/// One side of a difference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shown {
    Absent,
    Sensitive,
    Json(String),
}

impl StateDiff {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.outputs.is_empty()
    }
}

type Side<'a> = (&'a ProviderInstance, &'a Object);

/// Compares objects and outputs. Order, layout, serial, lineage, check results and an identity that
/// only one side has do not count.
pub fn diff(before: &State, after: &State) -> StateDiff {
    let moves = moves::find(before, after);
    let origins: BTreeMap<_, _> = moves.iter().map(|(from, to)| (to, from)).collect();
    let departed: FxHashSet<_> = moves.keys().collect();
    let mut objects = Vec::new();
    for (address, old, new) in pair_instances(before, after).filter(|(_, old, new)| old != new) {
        for (deposed, mut old, mut new) in pair_up(sides(old), sides(new)) {
            let mut push = |change, pair| objects.push(ObjectDiff::new(&address, deposed, change, pair));
            if deposed.is_none() {
                old = old.filter(|_| !departed.contains(&address));
                if let Some(from) = origins.get(&address) {
                    let origin = sides(before.instance(from)).next().map(|(_, side)| side);
                    push(Change::Moved { from: (*from).clone() }, origin.zip(new.take()));
                }
            }
            match (old, new) {
                (Some(old), Some(new)) if old.0 != new.0 || !old.1.same_but_for_lost_identity(new.1) => {
                    push(Change::Changed, Some((old, new)))
                }
                (Some(_), None) => push(Change::Removed, None),
                (None, Some(_)) => push(Change::Added, None),
                _ => {}
            }
        }
    }
    let outputs = pair_up(&before.outputs, &after.outputs).filter(|(_, old, new)| old != new);
    StateDiff { objects, outputs: outputs.map(|(name, old, new)| OutputDiff::new(name, old, new)).collect() }
}

fn sides(instance: Option<&Instance>) -> impl Iterator<Item = (Option<DeposedKey>, Side<'_>)> {
    instance.into_iter().flat_map(|instance| {
        instance.objects().map(|(deposed, object)| (deposed, (&instance.provider, &**object)))
    })
}

impl ObjectDiff {
    fn new(
        address: &AbsResourceInstance,
        deposed: Option<DeposedKey>,
        change: Change,
        pair: Option<(Side, Side)>,
    ) -> Self {
        let attributes = pair.map(|(old, new)| attributes::compare(old.1, new.1)).unwrap_or_default();
        let metadata = pair.map(|(old, new)| metadata(old, new)).unwrap_or_default();
        ObjectDiff { address: address.clone(), deposed, change, attributes, metadata }
    }
}

fn metadata(old: Side, new: Side) -> Vec<AttributeDiff> {
    let describe = |(provider, object): Side| {
        let dependencies: Vec<String> = object.dependencies.iter().map(ToString::to_string).collect();
        [
            ("provider", serde_json::json!(provider)),
            ("status", serde_json::json!(if object.is_tainted() { "tainted" } else { "ready" })),
            ("schema_version", serde_json::json!(object.schema_version)),
            ("dependencies", serde_json::json!(dependencies)),
            ("create_before_destroy", serde_json::json!(object.create_before_destroy)),
            ("skip_destroy", serde_json::json!(object.skip_destroy)),
        ]
    };
    let shown = describe(old).into_iter().zip(describe(new)).filter(|(old, new)| old != new);
    let shown = shown
        .map(|((name, old), (_, new))| (name, Shown::Json(old.to_string()), Shown::Json(new.to_string())));
    let (old, new) = (old.1, new.1);
    let opaque = [
        ("sensitive_attributes", old.sensitive_paths != new.sensitive_paths),
        ("identity", old.has_other_identity_than(new)),
        ("private", old.private != new.private),
        ("other fields", old.unknown_fields != new.unknown_fields),
    ];
    let opaque = opaque
        .into_iter()
        .filter(|(_, differs)| *differs)
        .map(|(name, _)| (name, Shown::Sensitive, Shown::Sensitive));
    shown
        .chain(opaque)
        .map(|(name, before, after)| AttributeDiff { path: name.to_owned(), before, after })
        .collect()
}

impl OutputDiff {
    fn new(name: &Name, old: Option<&Output>, new: Option<&Output>) -> Self {
        let sensitive = old.into_iter().chain(new).any(|output| output.sensitive);
        let show = |output: Option<&Output>| match output.map(|output| json::encode_plain(&output.value)) {
            None => Shown::Absent,
            Some(Ok(text)) if !sensitive => Shown::Json(text),
            Some(_) => Shown::Sensitive,
        };
        OutputDiff { name: name.clone(), before: show(old), after: show(new) }
    }
}
