//! `apply -verify`: whether the objects and the data sources still are as the plan saw them.
//!
//! This is the planning walk again, in which each managed instance takes its change from the saved plan. So
//! providers and data sources get the same arguments as then, and what was left to the apply is left again.

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{Object, State};
use terrane_value::Path;

use super::planning::Planning;
use super::policy::Policy;
use super::{Moved, Setting};
use crate::differences::{attribute_name, differences, listed, overlap};
use crate::graph::{Graph, NodeId, NodeKind, ResourceNode};
use crate::{Action, Context, Inputs, Mode, Plan, PlanOptions, ResourceChange, Selection, decode_object};

/// Reads all that the plan has read again, and gives an error for each thing that has changed.
pub fn verify(context: &Context<'_>, plan: &Plan, ephemeral: &Inputs) -> Diagnostics {
    let mut diagnostics = Diagnostics::new();
    // A destroy covers what depends on its targets, so more than the same targets do here.
    let selection = if plan.mode == Mode::Destroy { Selection::All } else { plan.selection.clone() };
    let options = PlanOptions {
        inputs: plan.inputs(ephemeral),
        selection,
        invoke: plan.invocations.requested.clone(),
        ..PlanOptions::default()
    };
    if let Some(mut setting) = Setting::prepare(context, &plan.prior_state, &options.inputs, &mut diagnostics)
    {
        setting.context.functions.plan_timestamp = Some(plan.timestamp);
        let moved = Moved { state: plan.prior_state.clone(), ..Moved::default() };
        let now = Planning::run(&setting, &moved, &options, Policy::verify(plan)).finish(
            &setting,
            &options,
            None,
            &mut diagnostics,
        );
        let is_covered = |drift: &&ResourceChange| {
            plan.mode != Mode::Destroy
                || plan.changes.binary_search_by(|it| it.address.cmp(&drift.address)).is_ok()
        };
        diagnostics.extend(now.drift.iter().filter(is_covered).filter_map(|it| changed_object(it, plan)));
        if plan.mode != Mode::Destroy {
            diagnostics.extend(changed_data(&setting.graph, plan, &now.prior_state));
        }
    }
    // The plan has shown the warnings already.
    diagnostics.retain(Diagnostic::is_error);
    diagnostics
}

fn changed_object(drift: &ResourceChange, plan: &Plan) -> Option<Diagnostic> {
    let is_unchanged = plan.change(&drift.address).is_some_and(|it| it.action == Action::NoOp);
    let may_be_unread = plan.unread.is_some() && is_unchanged;
    let since = if may_be_unread { "after it was last read" } else { "after the plan was made" };
    let error = if drift.action == Action::Delete {
        stale(format!("{} was deleted {since}.", drift.address))
    } else {
        let changed = differences(&drift.before, &drift.after);
        changed.first()?;
        stale(format!("{} changed {since}:{}", drift.address, listed(&changed)))
    };
    Some(error.maybe_hint(
        may_be_unread.then(|| "Nothing was applied. Plan again, without -minimal-refresh.".to_owned()),
    ))
}

fn changed_data(graph: &Graph<'_>, plan: &Plan, now: &State) -> Diagnostics {
    let used = used_data(graph, plan);
    let instances = plan.prior_state.instances().chain(now.instances()).map(|(address, _)| address);
    let addresses: BTreeSet<_> = instances.filter(|address| !address.resource.is_managed()).collect();
    let changed = |address: &AbsResourceInstance| {
        let node = graph.find_resource(&address.config())?;
        let (resource, paths) = (graph.resource(node)?, used.get(&node)?);
        let detail = match (plan.prior_state.object(address, None), now.object(address, None)) {
            (Some(before), Some(after)) => {
                let names = changed_attributes(resource, paths, before, after)?;
                format!("{address} gives another result than when the plan was made, in {names}.")
            }
            _ => {
                format!("The instances of {} are not those of the plan: {address} differs.", resource.address)
            }
        };
        Some(stale(detail).at(resource.block.span))
    };
    addresses.iter().filter_map(changed).collect()
}

/// Shows no value, since the configuration may treat as a secret what the provider does not.
fn changed_attributes(
    resource: &ResourceNode<'_>,
    used: &[&Path],
    before: &Object,
    after: &Object,
) -> Option<String> {
    let [before, after] = [before, after].map(|object| decode_object(object, &resource.schema.block).ok());
    let (before, after) = (before?, after?);
    let changed = differences(&before, &after);
    let outermost = |path: &Path| {
        let inner = used.iter().filter(|used| overlap(used, path)).map(|used| used.len()).min()?;
        Some(attribute_name(&path.iter().take(inner.max(1)).cloned().collect()))
    };
    let names: BTreeSet<String> = changed.iter().filter_map(|it| outermost(&it.path)).collect();
    (!names.is_empty()).then(|| Vec::from_iter(names).join(", "))
}

/// The attributes of each data source that reach a resource, an output or a read that is still to come. Others,
/// such as the time of an answer or a token for a provider, may differ with every read.
fn used_data<'g>(graph: &'g Graph<'_>, plan: &Plan) -> BTreeMap<NodeId, Vec<&'g Path>> {
    let reads = plan.changes.iter().filter(|change| change.action == Action::Read);
    let mut users: BTreeSet<NodeId> =
        reads.filter_map(|it| graph.find_resource(&it.address.config())).collect();
    users.extend(graph.root_outputs().map(|(node, _)| node));
    users.extend(graph.nodes.indices().filter(|&node| match &graph.nodes[node].kind {
        NodeKind::Resource(resource) => resource.mode() == ResourceMode::Managed,
        kind => matches!(kind, NodeKind::Expand),
    }));
    users.extend(plan.invocations.all.iter().filter_map(|it| Some(graph.find_action(&it.address)?.0)));
    let edges = graph.value_flow(&users).into_iter().flat_map(|node| graph.value_edges(node));
    // The data source of a check is read by the apply anyway.
    let is_data = |it: &ResourceNode<'_>| it.mode() == ResourceMode::Data && it.block.check.is_none();
    let mut used = BTreeMap::<_, Vec<_>>::new();
    for edge in edges.filter(|edge| graph.resource(edge.to).is_some_and(is_data)) {
        used.entry(edge.to).or_default().push(edge.path());
    }
    used
}

pub(super) fn stale(detail: String) -> Diagnostic {
    Diagnostic::error("Saved plan is stale", detail).hint("Nothing was applied. Plan again.")
}
