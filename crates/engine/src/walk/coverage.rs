//! What a run that covers part of the configuration makes of the rest.
//!
//! An instance that the run does not bring in line with its block has its stored value, and none if it is not
//! stored. The resource then has a *gap*: its value may not be what the configuration was written for, so an
//! expression that reads it may fail although nothing is wrong with it. Such a failure is *excused*, and its value
//! is unknown. It is reported after all if something that the run must configure comes to depend on it.

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::ModuleInstance;
use terrane_diag::Diagnostics;
use terrane_value::Value;

use super::Walk;
use crate::graph::{Downstream, NodeId, Selected};
use crate::schedule::Reported;

pub(crate) struct Coverage<'a> {
    pub selected: Selected<'a>,
    gaps: Mutex<FxHashSet<NodeId>>,
    behind_gaps: Downstream,
    excuses: Mutex<Excuses>,
}

#[derive(Default)]
struct Excuses {
    errors: Vec<Diagnostics>,
    /// For each node that failed or depends on one that did, the position of the errors.
    causes: FxHashMap<NodeId, usize>,
}

impl<'a> Coverage<'a> {
    pub fn new(selected: Selected<'a>) -> Self {
        Coverage {
            selected,
            gaps: Mutex::default(),
            excuses: Mutex::default(),
            behind_gaps: Downstream::default(),
        }
    }
}

impl Walk<'_> {
    pub fn is_partial(&self) -> bool {
        !(self.policy.follows_configuration && self.coverage.selected.is_all())
    }

    /// Notes that a resource has an instance, declared or stored, that the run does not bring in line.
    pub fn note_gap(&self, node: NodeId) {
        if self.is_partial() && self.coverage.gaps.lock().insert(node) {
            self.coverage.behind_gaps.add(self.graph, node);
        }
    }

    /// Whether a failure of the node, or of one that it depends on, was excused.
    pub fn is_excused(&self, node: NodeId) -> bool {
        self.is_partial() && self.coverage.excuses.lock().causes.contains_key(&node)
    }

    pub fn reads_gap(&self, node: NodeId) -> bool {
        self.is_partial() && self.coverage.behind_gaps.has(node)
    }

    pub fn excuse(&self, node: NodeId, module: &ModuleInstance, errors: Diagnostics) {
        // What goes wrong in another instance of a module says nothing about the selected one.
        if self.coverage.selected.leaves_out_module(module) {
            return;
        }
        let dependents = self.graph.dependents();
        let mut excuses = self.coverage.excuses.lock();
        if excuses.causes.contains_key(&node) {
            return;
        }
        let (cause, mut pending) = (excuses.errors.len(), vec![node]);
        excuses.errors.push(errors);
        while let Some(next) = pending.pop() {
            if let std::collections::hash_map::Entry::Vacant(entry) = excuses.causes.entry(next) {
                entry.insert(cause);
                pending.extend(dependents.dependencies(next));
            }
        }
    }

    /// The value of a variable, local or output, which is unknown if a gap may be why it failed.
    pub(super) fn unless_excused(
        &self,
        node: NodeId,
        module: &ModuleInstance,
        found: Result<Value, impl Into<Diagnostics>>,
    ) -> Reported<Value> {
        match found {
            Err(errors) if self.reads_gap(node) => {
                self.excuse(node, module, errors.into());
                Ok(Value::dynamic())
            }
            found => self.report.ok(found),
        }
    }

    /// No apply will fill in what an excuse made unknown, and a provider must not fall back on its defaults for it.
    pub fn require_unexcused(&self, node: NodeId, config: &Value) -> Reported {
        if config.is_wholly_known() || !self.is_partial() {
            return Ok(());
        }
        let excuses = self.coverage.excuses.lock();
        excuses.causes.get(&node).map_or(Ok(()), |&cause| self.report.add_all(excuses.errors[cause].clone()))
    }
}
