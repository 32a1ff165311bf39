//! Turning a finished walk into a plan.

use std::collections::BTreeMap;
use std::time::SystemTime;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{CheckResults, Object, Output, State, Update};
use terrane_value::{Str, Type, Value};

use super::planner::{Planner, Purpose};
use crate::graph::{Cause, NodeId};
use crate::moves::Moves;
use crate::schedule::Dag;
use crate::{Action, Mode, OutputChange, Plan, RelevantAttribute, ResourceChange};

impl Planner<'_> {
    /// Walks, checks what only the whole walk can tell, and gives the plan.
    pub(super) fn complete(&self, moves: Option<&Moves>, diagnostics: &mut Diagnostics) -> Plan {
        self.run();
        let _ = self.check_import_targets();
        let is_sound = !self.walk.report.has_errors();
        diagnostics.extend(self.walk.finish());
        // After an error not all instances are known, so sound moves would be blamed.
        if let Some(moves) = moves.filter(|_| is_sound) {
            moves.validate(&self.walk, diagnostics);
            if self.selected.is_all()
                && self.options.mode == Mode::Normal
                && matches!(self.purpose, Purpose::Plan)
            {
                self.moved.results.warn_of_undeclared(&self.walk, &self.setting.removals, diagnostics);
            }
        }
        let mut plan = self.assemble();
        if is_sound && matches!(self.purpose, Purpose::Plan) {
            diagnostics.extend(self.note_on_outputs(&plan));
        }
        if !diagnostics.has_errors() && matches!(self.purpose, Purpose::Plan) {
            diagnostics.extend(self.unmatched_replacements(&plan));
            diagnostics.extend(crate::apply::order_faults(self.walk.graph, &plan));
        }
        plan.errored = diagnostics.has_errors();
        if plan.errored && self.walk.budget.is_much_used() {
            // What was planned up to the limit would bury the error.
            plan.changes.clear();
            plan.outputs.clear();
        }
        plan
    }

    fn assemble(&self) -> Plan {
        let mut entries = self.ledger.take();
        for changes in [&mut entries.changes, &mut entries.drift] {
            changes.sort_by(|a, b| (&a.address, a.deposed).cmp(&(&b.address, b.deposed)));
        }
        let mut prior_state = self.moved.state.clone();
        let watched = self.data_sources_whose_id_is_used();
        entries.updates.retain(|update| !self.only_changes_an_unused_id(update, &watched));
        let is_idle = !entries.changes.iter().any(|change| change.action.is_change());
        if !(is_idle && entries.updates.iter().all(|update| self.only_adds_an_inherited_flag(update))) {
            entries.updates.iter().for_each(|update| prior_state.apply(update));
        }
        let outputs = self.output_changes(&mut prior_state);
        let declared = &self.walk.context.config.module.variables;
        let (ephemeral, lasting): (Vec<_>, Vec<_>) = self
            .options
            .inputs
            .iter()
            .partition(|(name, _)| declared.get(*name).is_some_and(|it| it.ephemeral));
        Plan {
            mode: self.options.mode,
            variables: lasting.into_iter().map(|(name, input)| (name.clone(), input.value.clone())).collect(),
            ephemeral_variables: ephemeral.into_iter().map(|(name, _)| name.clone()).collect(),
            selection: self.options.selection.clone(),
            relevant_attributes: self.relevant_attributes(&entries.changes, &outputs, &prior_state),
            files: self.walk.files.used_by(self.walk.graph, &entries.changes, &outputs),
            changes: entries.changes,
            drift: entries.drift,
            outputs,
            checks: self.walk.check_results(&CheckResults::new()),
            prior_state,
            timestamp: self.walk.functions.plan_timestamp.unwrap_or(SystemTime::UNIX_EPOCH),
            errored: false,
        }
    }

    /// An apply can leave an object without the `create_before_destroy` that it inherits. Putting that back
    /// waits for the next apply that changes the state anyway.
    fn only_adds_an_inherited_flag(&self, update: &Update) -> bool {
        let Update::Object { addr, deposed, provider, object } = update else { return false };
        let Some(stored) = self.moved.state.instance(addr) else { return object.is_none() };
        let (Some(old), Some(new)) = (stored.object(*deposed), object) else { return false };
        let block = || self.walk.context.config.resource(&addr.config());
        let is_inherited = new.create_before_destroy
            && block().is_some_and(|it| it.lifecycle.create_before_destroy != Some(true));
        stored.provider.same_as(provider)
            && (old == new
                || (is_inherited && **old == Object { create_before_destroy: false, ..Object::clone(new) }))
    }

    fn data_sources_whose_id_is_used(&self) -> FxHashSet<NodeId> {
        let edges = self
            .walk
            .graph
            .nodes
            .iter()
            .flat_map(|node| &node.edges)
            .filter(|edge| edge.cause == Cause::Value);
        edges
            .filter(|edge| edge.path.first().is_none_or(|step| step.name() == Some("id")))
            .map(|edge| edge.to)
            .collect()
    }

    /// Some providers put the time in a data source's `id`, which would rewrite the state on every apply.
    fn only_changes_an_unused_id(&self, update: &Update, watched: &FxHashSet<NodeId>) -> bool {
        let Update::Object { addr, provider, object: Some(new), .. } = update else { return false };
        let graph = self.walk.graph;
        let found = (addr.resource.mode == ResourceMode::Data).then(|| {
            let node = graph.find_resource(&addr.config()).filter(|node| !watched.contains(node))?;
            let stored = self.inventory.current(node, addr).filter(|it| it.provider.same_as(provider))?;
            let resource = graph.resource(node).filter(|it| it.block.lifecycle.postconditions.is_empty())?;
            let without_id = |object: &Object| {
                let value = object.to_value(resource.schema.block.implied_type()).ok()?;
                let is_set = value.get("id").is_some_and(|id| !id.is_null());
                let id = terrane_value::Path::attr("id");
                is_set.then(|| (object.schema_version, value.update_at(&id, |_| Value::null(Type::String))))
            };
            Some(without_id(&stored.object)? == without_id(new)?)
        });
        found.flatten().unwrap_or(false)
    }

    /// Also puts the values that are already known into `state`, as the reference does.
    fn output_changes(&self, state: &mut State) -> BTreeMap<Str, OutputChange> {
        let (graph, earlier) = (self.walk.graph, &self.moved.state.outputs);
        let null = || Value::null(Type::Dynamic);
        let mut changes = BTreeMap::new();
        for (node, output) in graph.root_outputs() {
            let Some(after) = self.walk.value(node, 0).map(|value| value.unmark_deep().0) else { continue };
            let stored = earlier.get(&output.name);
            if self.is_left_alone(node, &after, stored.is_some()) {
                continue;
            }
            let before = stored.map_or_else(null, |stored| stored.value.clone());
            let action = match stored {
                _ if before.is_null() && after.is_null() => Action::NoOp,
                None => Action::Create,
                Some(it) if it.sensitive == output.sensitive && after.known_equals(&before) == Some(true) => {
                    Action::NoOp
                }
                Some(_) => Action::Update,
            };
            if after.is_wholly_known() {
                state.set_output(output.name.clone(), stored_output(output, &after));
            } else if let Purpose::Import(_) = self.purpose {
                state.set_output(
                    output.name.clone(),
                    Some(Output::new(after.unknown_as_null(), output.sensitive)),
                );
            }
            let sensitive = output.sensitive || stored.is_some_and(|stored| stored.sensitive);
            changes.insert(output.name.clone(), OutputChange { action, before, after, sensitive });
        }
        if self.selected.is_all() {
            let declared = &self.walk.context.config.module.outputs;
            let is_gone = |name: &Str| self.options.mode == Mode::Destroy || !declared.contains_key(name);
            for (name, stored) in earlier.iter().filter(|(name, _)| is_gone(name)) {
                let (before, sensitive) = (stored.value.clone(), stored.sensitive);
                changes.insert(
                    name.clone(),
                    OutputChange { action: Action::Delete, before, after: null(), sensitive },
                );
            }
        }
        changes
    }

    fn note_on_outputs(&self, plan: &Plan) -> Option<Diagnostic> {
        let left = self.walk.graph.root_outputs().filter(|(node, output)| {
            self.walk.value(*node, 0).is_some() && !plan.outputs.contains_key(&output.name)
        });
        let list: String = left.map(|(_, output)| format!("\n  - {}", output.name)).collect();
        let detail =
            format!("These cannot be worked out from what this run covers, so they stay as they are:{list}");
        let warning = Diagnostic::warning("Some outputs are not updated", detail);
        (!list.is_empty()).then(|| warning.hint("An apply of the whole configuration updates them."))
    }

    /// Whether an output is no business of this run, because of what it reads.
    fn is_left_alone(&self, node: NodeId, value: &Value, is_stored: bool) -> bool {
        let coverage = &self.walk.coverage;
        if let Purpose::Import(_) = self.purpose {
            return is_stored && !value.is_wholly_known();
        }
        let may_be_completed = coverage.follows_configuration && value.is_known();
        coverage.is_excused(node) && !value.is_wholly_known() && !may_be_completed
    }

    /// Every attribute that a changing resource or output reads, through any chain of named values.
    fn relevant_attributes(
        &self,
        changes: &[ResourceChange],
        outputs: &BTreeMap<Str, OutputChange>,
        prior_state: &State,
    ) -> Vec<RelevantAttribute> {
        let graph = self.walk.graph;
        let changing = changes.iter().filter(|change| change.action.is_change());
        let mut starts: Vec<NodeId> =
            changing.filter_map(|change| graph.find_resource(&change.address.config())).collect();
        let is_changing = |name: &Str| outputs.get(name).is_some_and(|output| output.action.is_change());
        starts.extend(
            graph.root_outputs().filter(|(_, output)| is_changing(&output.name)).map(|(node, _)| node),
        );
        // The outputs of child modules are not stored, so the reference takes them all for changing.
        let root_outputs: FxHashSet<NodeId> = graph.root_outputs().map(|(node, _)| node).collect();
        starts.extend(
            (0..graph.nodes.len())
                .filter(|node| graph.output(*node).is_some() && !root_outputs.contains(node)),
        );
        if self.options.mode == Mode::Destroy {
            let dropped = prior_state.resources.keys().filter(|address| !address.resource.is_managed());
            starts.extend(dropped.filter_map(|address| graph.find_resource(&address.config())));
        }
        if starts.is_empty() {
            return Vec::new();
        }
        let is_start: FxHashSet<NodeId> = starts.iter().copied().collect();
        let reads = |node: NodeId| {
            let is_followed = graph.resource(node).is_none() || is_start.contains(&node);
            graph.nodes[node].edges.iter().filter(move |edge| is_followed && edge.cause == Cause::Value)
        };
        let mut flow = Dag::with_steps(graph.nodes.len());
        (0..flow.len()).for_each(|node| reads(node).for_each(|edge| flow.wait(node, edge.to)));
        let reached = flow.closure(starts);
        // A destroy expands no block, so there the state says where each resource is.
        let mut stored = FxHashMap::<_, Vec<_>>::default();
        for address in prior_state.resources.keys().filter(|_| self.options.mode == Mode::Destroy) {
            stored.entry(graph.find_resource(&address.config())).or_default().push(address);
        }
        let mut seen = FxHashSet::default();
        let edges = (0..flow.len()).filter(|&node| reached[node]).flat_map(reads);
        let attributes =
            edges.filter(|edge| seen.insert((edge.to, &edge.key, &edge.path))).flat_map(|edge| {
                let expanded = || self.walk.instances(edge.to).iter().map(|it| &it.address).collect();
                let addresses = stored.get(&Some(edge.to)).cloned().unwrap_or_else(expanded);
                addresses.into_iter().map(|address| RelevantAttribute {
                    resource: address.instance(edge.key.clone()),
                    path: edge.path.clone(),
                })
            });
        attributes.collect()
    }

    fn unmatched_replacements(&self, plan: &Plan) -> Diagnostics {
        let is_planned = |address: &AbsResourceInstance| {
            plan.changes.binary_search_by(|it| it.address.cmp(address)).is_ok()
        };
        let warnings = self.options.replace.iter().filter(|address| !is_planned(address)).map(|address| {
            let detail = format!("-replace={address} matches no instance in this plan, so it has no effect.");
            let sibling = plan.changes.iter().find(|it| it.address.abs_resource() == address.abs_resource());
            let hint = sibling.map(|it| format!("Name one instance, as in -replace='{}'.", it.address));
            Diagnostic::warning("Incompletely-matched force-replace resource instance", detail)
                .maybe_hint(hint)
        });
        warnings.collect()
    }
}

/// A null output is not stored.
pub(crate) fn stored_output(block: &terrane_config::Output, value: &Value) -> Option<Output> {
    let stored = Output::new(value.unmark_deep().0.unknown_as_null(), block.sensitive);
    Some(Output { deprecated: block.deprecated.clone(), ..stored }).filter(|it| !it.value.is_null())
}
