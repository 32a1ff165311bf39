//! What the plan of one root tells the roots that read its outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use index_vec::index_vec;
use rustc_hash::FxHashSet;
use terrane_state::State;
use terrane_value::{Marks, Path, PathStep, Str, Value};

use crate::graph::{Edge, Graph, NodeKind};
use crate::{Context, Plan};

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
    /// Each output with a text in it that names an object which does not exist yet.
    new_names: BTreeSet<(Str, Str)>,
}

impl Forecast {
    /// `stored` is the state that was planned against, and `upstream` are the forecasts of the roots that it reads.
    pub fn of(context: &Context<'_>, plan: &Plan, stored: &State, upstream: &[Arc<Forecast>]) -> Forecast {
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
            new_names: &new_names(plan, upstream) | &derived_names(context, plan),
        }
    }

    pub(crate) fn has_new_names(&self) -> bool {
        !self.new_names.is_empty()
    }

    /// The outputs through which the arguments of a read may name what only the other root's apply brings into being.
    pub(crate) fn awaited_by(&self, config: &Value) -> BTreeSet<&Str> {
        let texts = texts([config]);
        let named = self.new_names.iter().filter(|(_, name)| texts.iter().any(|text| text.contains(&**name)));
        named.map(|(output, _)| output).collect()
    }

    /// The value of a `terraform_remote_state`, for showing.
    pub(crate) fn hide_secrets(&self, value: &Value) -> Value {
        let path = |name: &Str| Path::from(vec![PathStep::attr("outputs"), PathStep::Attr(name.clone())]);
        let paths: Vec<Path> = self.sensitive.iter().map(path).collect();
        value.mark_each(&paths, Marks::SENSITIVE)
    }
}

/// The texts that the outputs share with a new object, here or upstream. An unchanged output may hold one, such as a
/// region, that a new object merely shares with the others.
fn new_names(plan: &Plan, upstream: &[Arc<Forecast>]) -> BTreeSet<(Str, Str)> {
    let objects =
        |is_new| plan.changes.iter().filter(move |it| it.action.creates() == is_new).map(|it| &it.after);
    let new = if plan.outputs.is_empty() { FxHashSet::default() } else { texts(objects(true)) };
    let inherited: FxHashSet<&Str> = upstream.iter().flat_map(|it| &it.new_names).map(|it| &it.1).collect();
    let lasting = if new.is_empty() { FxHashSet::default() } else { texts(objects(false)) };
    let mut names = BTreeSet::new();
    for (output, change) in plan.outputs.iter().filter(|_| !(new.is_empty() && inherited.is_empty())) {
        let earlier = texts([&change.before]);
        let is_new = |text: &Str| new.contains(text) && !(earlier.contains(text) && lasting.contains(text));
        let chosen = texts([&change.after]).into_iter().filter(|it| is_new(it) || inherited.contains(it));
        names.extend(chosen.filter(|it| it.len() >= SHORTEST_NAME).map(|it| (output.clone(), it)));
    }
    names
}

/// The outputs that are one text, made of new objects alone, such as a path or a URL.
fn derived_names(context: &Context<'_>, plan: &Plan) -> BTreeSet<(Str, Str)> {
    let blocks = |is_new| -> FxHashSet<_> {
        plan.changes.iter().filter(|it| it.action.creates() == is_new).map(|it| it.address.config()).collect()
    };
    let text =
        |name: &Str| plan.outputs.get(name)?.after.as_shared_str().filter(|it| it.len() >= SHORTEST_NAME);
    let (new, lasting) = (blocks(true), blocks(false));
    let is_possible = !new.is_empty() && plan.outputs.keys().any(|name| text(name).is_some());
    let Some(graph) = is_possible.then(|| Graph::build(context, &State::default()).ok()).flatten() else {
        return BTreeSet::new();
    };
    // For each node, whether it reads a new block, and whether it reads any other.
    let mut sources = index_vec![(false, false); graph.nodes.len()];
    for &node in &graph.order {
        // What only a condition reads is no part of the value.
        let is_in_value = |edge: &&Edge| match graph.nodes[node].kind {
            NodeKind::Output(output) => output.expr.span.encloses(edge.span),
            NodeKind::Variable(variable) => variable.validations.iter().all(|it| {
                !(it.condition.span.encloses(edge.span) || it.error_message.span.encloses(edge.span))
            }),
            _ => true,
        };
        let read = graph.value_edges(node).filter(is_in_value);
        sources[node] = match graph.resource(node) {
            Some(it) if new.contains(&it.address) && !lasting.contains(&it.address) => (true, false),
            Some(_) => (false, true),
            None => read.map(|edge| sources[edge.to]).fold((false, false), |a, b| (a.0 || b.0, a.1 || b.1)),
        };
    }
    let derived = graph.root_outputs().filter(|(node, _)| sources[*node] == (true, false));
    derived.filter_map(|(_, it)| Some((it.name.clone(), text(&it.name)?.clone()))).collect()
}

fn texts<'v>(values: impl IntoIterator<Item = &'v Value>) -> FxHashSet<Str> {
    let (mut pending, mut texts) = (Vec::from_iter(values), FxHashSet::default());
    while let Some(value) = pending.pop() {
        texts.extend(value.as_shared_str().cloned());
        pending.extend(value.children());
    }
    texts
}
