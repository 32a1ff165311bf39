//! Holding back the destruction of what a waiting object still uses.
//!
//! An object is destroyed before what it depends on. One that waits is not touched, so what it depends on has to stay
//! too. Only a replacement that the round needs, to make the missing values known, goes ahead.

use std::collections::BTreeSet;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, ConfigResource};
use terrane_diag::Diagnostic;
use terrane_state::Update;
use terrane_value::Value;

use super::draft::Entries;
use super::planning::Planning;
use super::triggered::Triggered;
use super::triggers::trigger_edges;
use crate::dependencies::StoredDependencies;
use crate::graph::{Edge, NodeId};
use crate::{Action, Deferral, DeferralReason, Deferred, DeferredChange, ResourceChange};

impl Planning<'_> {
    /// Takes out of `entries` all that waits.
    pub(super) fn take_deferred(&self, entries: &mut Entries) -> Deferred {
        let calls = self.deferred_calls();
        self.hold_callers(entries);
        if !(entries.deferred.is_empty() && calls.is_empty()) {
            let is_needed = self.walk.graph.dag.closure(self.walk.deferrals.awaited_nodes());
            while self.hold_replacements(entries, &is_needed)
                || self.hold_callers(entries)
                || self.hold_triggers(entries, &is_needed)
            {}
            self.warn_of_lost_triggers(entries);
            self.hold_deletes(entries);
            // First, so that what the walk has found out about an object wins.
            entries.updates.splice(..0, self.renamed_dependencies(&entries.left));
        }
        let mut changes = std::mem::take(&mut entries.deferred);
        changes.sort_by(|a, b| {
            (&a.change.address, a.change.deposed).cmp(&(&b.change.address, b.change.deposed))
        });
        let outputs =
            self.walk.graph.root_outputs().filter(|(node, _)| self.walk.deferrals.cause(*node).is_some());
        Deferred { changes, calls, outputs: outputs.map(|(_, output)| output.name.clone()).collect() }
    }

    /// Tells why an object has to stay, if it has.
    fn users<'e>(&'e self, entries: &Entries) -> impl Fn(&ResourceChange) -> Option<Deferral> + use<'e> {
        let (graph, state) = (self.walk.graph, &self.moved.state);
        let used = StoredDependencies::new(state, &self.moved.results.moved)
            .needed_by(|it| entries.left.contains(it));
        let mut first_users = FxHashMap::<&ConfigResource, String>::default();
        for (address, instance) in state.instances().filter(|(it, _)| entries.left.contains(it)) {
            for dependency in instance.objects().flat_map(|(_, object)| object.dependencies.iter()) {
                first_users.entry(dependency).or_insert_with(|| address.config().to_string());
            }
        }
        // An import that waits may be of any object that its provider has, and the guard cannot tell yet.
        let new = entries.deferred.iter().filter(|it| it.change.action == Action::Create);
        let blocks: FxHashSet<NodeId> =
            new.filter_map(|it| graph.find_resource(&it.change.address.config())).collect();
        let importing: Vec<_> =
            graph.resources().filter(|(node, it)| blocks.contains(node) && !it.imports.is_empty()).collect();
        move |change| {
            let may_be_adopted = importing.iter().find(|(_, it)| {
                it.block.provider.same_as(&change.provider.config.provider)
                    && (change.action == Action::Delete
                        || it.address.resource.type_name == change.address.resource.type_name)
            });
            let awaited = match may_be_adopted {
                _ if used.contains(&change.address) => first_users.get(&change.address.config()).cloned(),
                Some((node, _)) => Some(graph.name(*node)),
                None => return None,
            };
            Some(Deferral { reason: DeferralReason::DeferredPrereq, awaited: awaited.into_iter().collect() })
        }
    }

    /// Makes the blocks wait that replace a used object needlessly, with all behind them. False if there are none.
    fn hold_replacements(&self, entries: &mut Entries, is_needed: &IndexVec<NodeId, bool>) -> bool {
        let (graph, user_of) = (self.walk.graph, self.users(entries));
        let node_of = |change: &ResourceChange| graph.find_resource(&change.address.config());
        let is_bound = self.bound_by_imports(entries);
        let replaced = entries.changes.iter().filter(|it| it.action == Action::DeleteThenCreate);
        let held: FxHashMap<NodeId, Deferral> = replaced
            .filter_map(|it| {
                Some((node_of(it).filter(|&node| !is_needed[node] && !is_bound[node])?, user_of(it)?))
            })
            .collect();
        self.hold_blocks(entries, &held)
    }

    /// An imported object is in the plan's state by now, so neither its change nor what that needs can be taken out.
    fn bound_by_imports(&self, entries: &Entries) -> IndexVec<NodeId, bool> {
        let imports = entries.changes.iter().filter(|it| it.importing.is_some());
        self.walk
            .graph
            .dag
            .closure(imports.filter_map(|it| self.walk.graph.find_resource(&it.address.config())))
    }

    /// Each block that changes now, with a waiting one whose stored objects that may be meant to replace.
    fn pending_triggers(&self, entries: &Entries) -> BTreeSet<(NodeId, NodeId)> {
        let graph = self.walk.graph;
        let stored = entries.left.iter().filter(|it| self.moved.state.object(it, None).is_some());
        let blocks: FxHashSet<_> =
            stored.filter_map(|it| Some((graph.find_resource(&it.config())?, &it.module))).collect();
        let mut watchers = FxHashMap::<_, Vec<_>>::default();
        for (node, module) in blocks {
            trigger_edges(graph, node)
                .for_each(|edge| watchers.entry((edge.to, module)).or_default().push((node, edge)));
        }
        let mut pending = BTreeSet::new();
        for change in
            entries.changes.iter().filter(|it| it.action == Action::Update || it.action.is_replace())
        {
            let Some(node) = graph.find_resource(&change.address.config()) else { continue };
            let fires = |edge: &Edge| {
                (edge.key().is_none() || *edge.key() == change.address.key)
                    && (edge.path().is_empty()
                        || edge.path().get(&change.before) != edge.path().get(&change.after))
            };
            let watching = watchers.get(&(node, &change.address.module)).into_iter().flatten();
            pending.extend(watching.filter(|(_, edge)| fires(edge)).map(|(watcher, _)| (node, *watcher)));
        }
        pending
    }

    /// Makes the blocks wait that a waiting one's `replace_triggered_by` names, since the next round would not see
    /// their change. False if there are none.
    fn hold_triggers(&self, entries: &mut Entries, is_needed: &IndexVec<NodeId, bool>) -> bool {
        let is_bound = self.bound_by_imports(entries);
        let free =
            self.pending_triggers(entries).into_iter().filter(|&(it, _)| !is_needed[it] && !is_bound[it]);
        let deferral = |watcher| Deferral {
            reason: DeferralReason::DeferredPrereq,
            awaited: vec![self.walk.graph.name(watcher)],
        };
        self.hold_blocks(entries, &free.map(|(trigger, watcher)| (trigger, deferral(watcher))).collect())
    }

    /// Which instances a trigger means cannot be told before their keys are known, so none is marked for replacement.
    fn warn_of_lost_triggers(&self, entries: &Entries) {
        let graph = self.walk.graph;
        for (trigger, watcher) in self.pending_triggers(entries) {
            let detail = format!(
                "{} changes in this round, while {} waits. No later round sees that change, so it replaces nothing.",
                graph.name(trigger),
                graph.name(watcher)
            );
            let place = graph.resource(watcher).map(|it| it.block.span).unwrap_or_default();
            let warning = Diagnostic::warning("replace_triggered_by does not reach what waits", detail);
            self.walk.report.add(warning.at(place).hint("Name the instances with -replace."));
        }
    }

    /// Makes the blocks wait whose changes trigger an action that waits, since the next round would not trigger it
    /// again. False if there are none.
    fn hold_callers(&self, entries: &mut Entries) -> bool {
        let (graph, mut held) = (self.walk.graph, FxHashMap::default());
        let mut triggered = Triggered::new(self);
        for change in entries.changes.iter().filter(|_| self.walk.deferrals.are_allowed()) {
            if let Some((node, cause)) = triggered.awaited_by(change) {
                let awaited = vec![graph.name(cause)];
                held.insert(node, Deferral { reason: DeferralReason::DeferredPrereq, awaited });
            }
        }
        let is_behind = (!held.is_empty()).then(|| graph.dag.reversed().closure(held.keys().copied()));
        let imports = entries.changes.iter().filter(|it| it.importing.is_some());
        let mut nodes = imports.filter_map(|it| graph.find_resource(&it.address.config()));
        if let Some(node) = is_behind.and_then(|is_behind| nodes.find(|&node| is_behind[node])) {
            let detail = format!(
                "{} is imported in this round, but would have to wait for an action.",
                graph.name(node)
            );
            let error = Diagnostic::error("An import cannot wait for an action", detail);
            self.walk.report.add(error.hint("First apply what the action reads, with -target."));
        }
        self.hold_blocks(entries, &held)
    }

    /// Makes blocks wait, with all behind them. False if there are none.
    fn hold_blocks(&self, entries: &mut Entries, held: &FxHashMap<NodeId, Deferral>) -> bool {
        let graph = self.walk.graph;
        let node_of = |change: &ResourceChange| graph.find_resource(&change.address.config());
        if held.is_empty() {
            return false;
        }
        for &node in &graph.order {
            let mut upstream = graph.dag.dependencies(node).iter();
            let cause = upstream
                .find_map(|&it| held.contains_key(&it).then_some(it).or(self.walk.deferrals.behind(it)));
            cause.into_iter().for_each(|cause| self.walk.deferrals.put_behind(node, cause));
        }
        self.hold(entries, |change| {
            let node = node_of(change)?;
            self.walk.inherited_deferral(node).or_else(|| held.get(&node).cloned())
        });
        true
    }

    fn hold_deletes(&self, entries: &mut Entries) {
        let graph = self.walk.graph;
        // What has lost its block waits with the module that it was in.
        self.hold(entries, |change| {
            let module = graph
                .find_module(&change.address.module.path())
                .filter(|_| change.action == Action::Delete)?;
            let cause = self.walk.deferrals.cause(graph.modules[module].expand)?;
            Some(Deferral { reason: DeferralReason::DeferredPrereq, awaited: vec![graph.name(cause)] })
        });
        let user_of = self.users(entries);
        self.hold(entries, |change| user_of(change).filter(|_| change.action == Action::Delete));
        for change in entries.changes.iter_mut().filter(|it| it.action == Action::CreateThenDelete) {
            let Some(deferral) = user_of(change) else { continue };
            change.keeps_old_object = true;
            let (address, provider, gone) =
                (change.address.clone(), change.provider.clone(), Value::null(change.before.ty().clone()));
            let change = ResourceChange::new(address, provider, Action::Delete, change.before.clone(), gone);
            entries.deferred.push(DeferredChange { change, pattern: None, deferral });
        }
    }

    /// Moves the changes that have a reason to wait out of the plan. One with a move leaves that behind.
    fn hold(&self, entries: &mut Entries, reason: impl Fn(&ResourceChange) -> Option<Deferral>) {
        for change in std::mem::take(&mut entries.changes) {
            let Some(deferral) = reason(&change).filter(|_| change.action != Action::NoOp) else {
                entries.changes.push(change);
                continue;
            };
            if change.moved_from.is_some() && change.deposed.is_none() && !change.before.is_null() {
                let (address, provider, value) =
                    (change.address.clone(), change.provider.clone(), &change.before);
                let kept = ResourceChange::new(address, provider, Action::NoOp, value.clone(), value.clone());
                entries.changes.push(ResourceChange { moved_from: change.moved_from.clone(), ..kept });
            }
            entries.left.insert(change.address.clone());
            entries.deferred.push(DeferredChange { change, pattern: None, deferral });
        }
    }

    /// The next round will not know of this one's moves, so what waits has to name its dependencies as they are now.
    fn renamed_dependencies(&self, left: &FxHashSet<AbsResourceInstance>) -> Vec<Update> {
        let mut successors = FxHashMap::<ConfigResource, FxHashSet<ConfigResource>>::default();
        for (to, from) in self.moved.results.moved.iter().filter(|(to, from)| to.config() != from.config()) {
            successors.entry(from.config()).or_default().insert(to.config());
        }
        let state = &self.moved.state;
        let mut updates = Vec::new();
        for (addr, instance) in state.instances().filter(|(it, _)| left.contains(it)) {
            for (deposed, object) in instance.objects() {
                let added: Vec<_> =
                    object.dependencies.iter().filter_map(|it| successors.get(it)).flatten().collect();
                if !added.is_empty() {
                    let dependencies = object.dependencies.iter().chain(added).cloned().collect();
                    let object = Some(terrane_state::Object { dependencies, ..(**object).clone() }.into());
                    updates.push(Update::Object {
                        addr: addr.clone(),
                        deposed,
                        provider: instance.provider.clone(),
                        object,
                    });
                }
            }
        }
        updates
    }
}
