//! What a planning walk has found so far.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, ModuleInstance};
use terrane_diag::Diagnostics;
use terrane_state::Update;
use terrane_value::{Str, Value};

use crate::graph::{Downstream, Graph, NodeId};
use crate::{Action, DeferredChange, Forecast, ResourceChange};

#[derive(Default)]
pub(super) struct Draft {
    entries: Mutex<Entries>,
    has_refused: AtomicBool,
    behind_changes: Downstream,
    /// Those of other roots that bring new objects.
    forecasts: Mutex<Vec<Arc<ForecastRead>>>,
}

pub(super) struct ForecastRead {
    /// The data source that has read it.
    pub reader: NodeId,
    pub forecast: Arc<Forecast>,
    /// See [`Graph::outputs_behind`]. Few plans need it.
    pub outputs_behind: OnceLock<IndexVec<NodeId, BTreeSet<Option<Str>>>>,
}

#[derive(Default)]
pub(super) struct Entries {
    pub changes: Vec<ResourceChange>,
    pub drift: Vec<ResourceChange>,
    /// What turns the moved state into the state that the apply starts from.
    pub updates: Vec<Update>,
    /// The configuration of each declared instance. Only a survey keeps it.
    pub configurations: FxHashMap<AbsResourceInstance, Value>,
    pub deferred: Vec<DeferredChange>,
    /// The stored instances that are left as they are until a later round.
    pub left: FxHashSet<AbsResourceInstance>,
    /// How many objects were planned without being read.
    pub unread: usize,
    /// The faults of imports whose target is not declared.
    pub lost_imports: Diagnostics,
    /// The positions in `changes` of the updates and replacements.
    revisions: FxHashMap<AbsResourceInstance, usize>,
    /// The module instances in which a block has any change.
    pending: FxHashMap<NodeId, FxHashSet<ModuleInstance>>,
    /// Those in which it has an update or a replacement.
    revised: FxHashSet<(NodeId, ModuleInstance)>,
    creating: FxHashSet<NodeId>,
    /// The blocks with a change that [`Draft::behind_changes`] does not know of yet.
    unspread: Vec<NodeId>,
}

impl Draft {
    pub fn for_objects(count: usize) -> Draft {
        let entries = Entries { changes: Vec::with_capacity(count), ..Entries::default() };
        Draft { entries: Mutex::new(entries), ..Draft::default() }
    }

    pub fn change(&self, node: Option<NodeId>, change: ResourceChange) {
        let mut entries = self.entries.lock();
        // Nothing can refer to a deposed object, so no read waits for its end.
        if let Some(node) = node.filter(|_| change.action.is_change() && change.deposed.is_none()) {
            let module = &change.address.module;
            if !entries.pending.contains_key(&node) {
                entries.unspread.push(node);
            }
            entries.pending.entry(node).or_default().insert(module.clone());
            if change.action == Action::Update || change.action.is_replace() {
                let position = entries.changes.len();
                entries.revisions.insert(change.address.clone(), position);
                entries.revised.insert((node, module.clone()));
            }
            if change.action.creates() {
                entries.creating.insert(node);
            }
        }
        entries.changes.push(change);
    }

    pub fn defer(&self, change: DeferredChange) {
        self.entries.lock().deferred.push(change);
    }

    pub fn note_forecast(&self, node: NodeId, forecast: &Arc<Forecast>) {
        let read =
            || ForecastRead { reader: node, forecast: forecast.clone(), outputs_behind: OnceLock::new() };
        self.forecasts.lock().extend(forecast.has_new_names().then(|| Arc::new(read())));
    }

    pub fn forecasts(&self) -> Vec<Arc<ForecastRead>> {
        self.forecasts.lock().clone()
    }

    pub fn leave(&self, address: &AbsResourceInstance) {
        self.entries.lock().left.insert(address.clone());
    }

    pub fn drift(&self, change: ResourceChange) {
        self.entries.lock().drift.push(change);
    }

    pub fn update(&self, update: Update) {
        self.entries.lock().updates.push(update);
    }

    pub fn configuration(&self, address: &AbsResourceInstance, config: &Value) {
        self.entries.lock().configurations.insert(address.clone(), config.clone());
    }

    pub fn note_unread(&self) {
        self.entries.lock().unread += 1;
    }

    pub fn lost_imports(&self, faults: Diagnostics) {
        self.entries.lock().lost_imports.extend(faults);
    }

    /// Notes that the import guard has refused an object.
    pub fn note_refusal(&self) {
        self.has_refused.store(true, Ordering::Relaxed);
    }

    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::Relaxed)
    }

    /// Whether a block has a change, in one module instance or in any.
    pub fn is_pending(&self, node: NodeId, module: Option<&ModuleInstance>) -> bool {
        self.entries
            .lock()
            .pending
            .get(&node)
            .is_some_and(|all| module.is_none_or(|module| all.contains(module)))
    }

    /// Whether a block that the node depends on has a change.
    pub fn follows_change(&self, graph: &Graph<'_>, node: NodeId) -> bool {
        let mut entries = self.entries.lock();
        entries.unspread.drain(..).for_each(|changed| self.behind_changes.add(graph, changed));
        self.behind_changes.has(node)
    }

    pub fn is_revised(&self, node: NodeId, module: &ModuleInstance) -> bool {
        self.entries.lock().revised.contains(&(node, module.clone()))
    }

    pub fn is_creating(&self, node: NodeId) -> bool {
        self.entries.lock().creating.contains(&node)
    }

    /// The values before and after, if the instance is updated or replaced.
    pub fn revision(&self, address: &AbsResourceInstance) -> Option<(Value, Value)> {
        let entries = self.entries.lock();
        let change = &entries.changes[*entries.revisions.get(address)?];
        Some((change.before.clone(), change.after.clone()))
    }

    pub fn take(&self) -> Entries {
        std::mem::take(&mut *self.entries.lock())
    }
}
