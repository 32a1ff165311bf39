//! The objects that are replaced because they read an imported one.
//!
//! Depending on an import is not enough, since a dependent may be replaced for a reason of its own. So the
//! configuration is evaluated once more with the imported objects unknown, and what turns unknown came from them.
//! All other values come from the plan, and no provider is asked about an object.

use std::collections::BTreeSet;

use index_vec::IndexVec;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use terrane_addr::{AbsResourceInstance, ResourceMode};
use terrane_diag::Diagnostic;
use terrane_value::{Path, Value};

use super::{forcing, is_unknown_in};
use crate::differences::{Difference, attribute_name, differences};
use crate::graph::{NodeId, NodeKind, ResourceNode};
use crate::plan::Setting;
use crate::plan::triggers::trigger_edges;
use crate::schedule::Reported;
use crate::walk::{Instances, Walk, WalkPolicy};
use crate::{Action, Inputs, Plan, Reason, ResourceChange};

const MOST_LISTED: usize = 50;

impl Setting<'_> {
    /// Whether each node is the block of one of `imports`, or depends on one.
    pub(super) fn downstream(&self, imports: &[&ResourceChange]) -> IndexVec<NodeId, bool> {
        let blocks = imports.iter().filter_map(|change| self.graph.find_resource(&change.address.config()));
        self.graph.dag.reversed().closure(blocks)
    }

    pub(super) fn replaced_dependents(
        &self,
        imports: &[&ResourceChange],
        plan: &Plan,
        inputs: &Inputs,
    ) -> Option<Diagnostic> {
        let is_downstream = self.downstream(imports);
        let replaced =
            plan.changes.iter().filter(|change| change.action.is_replace() && change.action.destroys());
        let blocks = replaced.filter_map(|change| self.graph.find_resource(&change.address.config()));
        let suspects: Vec<NodeId> = blocks.filter(|&node| is_downstream[node]).collect();
        let first = imports.first().filter(|_| !suspects.is_empty())?;
        let tracer = Tracer {
            walk: Walk::new(&self.context, &self.graph, &self.pool, WalkPolicy::EXPLORE, inputs),
            plan,
            imported: imports.iter().map(|change| &change.address).collect(),
            is_needed: self.graph.dag.closure(suspects),
            is_downstream,
            affected: Mutex::default(),
            replaced: Mutex::default(),
        };
        tracer.walk.run_nodes(|node| tracer.visit(node));
        let replaced = tracer.replaced.into_inner();
        let (source, place) = match imports {
            [_] => (first.address.to_string(), &first.address),
            _ => ("the imported objects".to_owned(), &replaced.first()?.0),
        };
        (!replaced.is_empty()).then(|| warning(&source, &replaced).at(self.place_of(place)))
    }
}

fn warning(source: &str, replaced: &BTreeSet<(AbsResourceInstance, String)>) -> Diagnostic {
    let lines = replaced.iter().take(MOST_LISTED).map(|(address, cause)| format!("\n  - {address}: {cause}"));
    let more =
        (replaced.len() > MOST_LISTED).then(|| format!("\n  - and {} more", replaced.len() - MOST_LISTED));
    let list: String = lines.chain(more).collect();
    let detail = format!("An apply replaces these, because of what they take from {source}:{list}");
    Diagnostic::warning("The import replaces objects that depend on it", detail)
        .hint("Check that the right object is imported. To keep a dependent, list the argument in its ignore_changes.")
}

struct Tracer<'a> {
    walk: Walk<'a>,
    plan: &'a Plan,
    imported: FxHashSet<&'a AbsResourceInstance>,
    is_needed: IndexVec<NodeId, bool>,
    is_downstream: IndexVec<NodeId, bool>,
    /// The blocks with an object that an import changes.
    affected: Mutex<FxHashSet<NodeId>>,
    /// With the arguments to blame.
    replaced: Mutex<BTreeSet<(AbsResourceInstance, String)>>,
}

impl Tracer<'_> {
    fn visit(&self, node: NodeId) -> Reported {
        match &self.walk.graph.nodes[node].kind {
            _ if !self.is_needed[node] => {}
            NodeKind::Provider(_) | NodeKind::Check(_) => {}
            NodeKind::Resource(resource) if resource.mode() == ResourceMode::Ephemeral => {}
            NodeKind::Resource(resource) => {
                self.walk.foresee_resource(node, resource, self.plan)?;
                for instances in self.walk.instances(node).iter().filter(|_| self.is_downstream[node]) {
                    (0..instances.len()).for_each(|position| self.trace(node, resource, instances, position));
                }
            }
            // A value that cannot be evaluated is unknown to its readers, which is the careful answer.
            _ => drop(self.walk.visit(node)),
        }
        Ok(())
    }

    /// Makes unknown what one instance has from an import.
    fn trace(&self, node: NodeId, resource: &ResourceNode<'_>, instances: &Instances, position: usize) {
        let (address, block) = (instances.address_at(position), &resource.schema.block);
        let change = self.plan.change(&address).filter(|change| change.action.is_change());
        let unknown = || Value::unknown(block.implied_type().clone());
        if self.imported.contains(&address) {
            self.affected.lock().extend(change.map(|_| node));
            return instances.set(position, unknown());
        }
        if change.is_none() && address.resource.is_managed() {
            return;
        }
        let place = instances.place_at(position);
        let Ok(config) = self.walk.among(place, &instances.memo, |it| it.decode(&resource.block.body, block))
        else {
            return;
        };
        match change.filter(|change| change.action != Action::Read) {
            Some(change) => {
                self.judge(node, change, &config);
                let hide =
                    |value: Value, path: &Path| value.update_at(path, |it| Value::unknown(it.ty().clone()));
                instances.set(position, config.unknown_paths().iter().fold(change.after.clone(), hide));
            }
            None if config.is_wholly_known() => {}
            None => instances.set(position, unknown()),
        }
    }

    fn judge(&self, node: NodeId, change: &ResourceChange, config: &Value) {
        let graph = self.walk.graph;
        let is_affected = |node: &NodeId| self.affected.lock().contains(node);
        let follows_affected = graph.resource_ancestors(node).iter().any(is_affected);
        // What the plan does not know either may come from any new object.
        let is_from_import = |it: &Difference| {
            is_unknown_in(config, &it.path) && (it.after.is_wholly_known() || follows_affected)
        };
        let mut changed = differences(&change.before, &change.after);
        changed.retain(is_from_import);
        let is_changed = !changed.is_empty();
        let blamed = match change.reason {
            Some(Reason::ReplaceBecauseCannotUpdate) => {
                let names =
                    forcing(changed, &change.replace_paths).into_iter().map(|it| attribute_name(&it.path));
                names.collect::<Vec<_>>().join(", ")
            }
            Some(Reason::ReplaceByTriggers)
                if trigger_edges(self.walk.graph, node).any(|it| is_affected(&it.to)) =>
            {
                "replace_triggered_by".to_owned()
            }
            _ => String::new(),
        };
        if !blamed.is_empty() || (is_changed && !change.action.is_replace()) {
            self.affected.lock().insert(node);
        }
        if !blamed.is_empty() && change.action.destroys() {
            self.replaced.lock().insert((change.address.clone(), blamed));
        }
    }
}
