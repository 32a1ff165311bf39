//! The files that a plan was made from. The apply evaluates the configuration again, and where the plan showed
//! a value as unknown, nothing else would notice that a file in it was swapped.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::FunctionContext;
use terrane_lang::functions::FileQuery;
use terrane_value::Str;

use crate::graph::{Graph, ModuleId, NodeId};
use crate::{Action, Invocations, Mode, OutputChange, Plan, ResourceChange};

/// A digest of each answer. `None` where the function failed.
pub type FileDigests = BTreeMap<FileQuery, Option<String>>;

/// What the functions of a walk have read.
#[derive(Default)]
pub(crate) struct FileLog(Mutex<BTreeMap<FileQuery, Reading>>);

struct Reading {
    digest: Option<String>,
    readers: BTreeSet<NodeId>,
}

impl FileLog {
    pub fn note(&self, reader: NodeId, query: &FileQuery, digest: &dyn Fn() -> Option<String>) {
        if let Some(reading) = self.0.lock().get_mut(query) {
            reading.readers.insert(reader);
            return;
        }
        let first = Reading { digest: digest(), readers: BTreeSet::new() };
        self.0.lock().entry(query.clone()).or_insert(first).readers.insert(reader);
    }

    /// Those that the apply reads again for a change. Others, such as a provider's token, may differ by then.
    pub fn used_by(
        &self,
        graph: &Graph<'_>,
        changes: &[ResourceChange],
        invocations: &Invocations,
        outputs: &BTreeMap<Str, OutputChange>,
    ) -> FileDigests {
        let readings = self.0.lock();
        if readings.is_empty() {
            return FileDigests::new();
        }
        let made = changes
            .iter()
            .filter(|it| it.action.creates() || matches!(it.action, Action::Update | Action::Read));
        let mut users: BTreeSet<NodeId> =
            made.filter_map(|it| graph.find_resource(&it.address.config())).collect();
        let unsettled = invocations.all.iter().filter(|it| !it.is_settled);
        users.extend(unsettled.filter_map(|it| Some(graph.find_action(&it.address)?.0)));
        let is_open = |name: &Str| outputs.get(name).is_some_and(|it| !it.after.is_wholly_known());
        users.extend(graph.root_outputs().filter(|(_, output)| is_open(&output.name)).map(|(node, _)| node));
        // A module's `each.value` reaches its contents without a reference to the call.
        let modules: BTreeSet<_> =
            graph.value_flow(&users).iter().map(|&node| graph.nodes[node].module).collect();
        let callers =
            |module| std::iter::successors(Some(module), |&it: &ModuleId| Some(graph.modules[it].caller?.0));
        users.extend(modules.into_iter().flat_map(callers).map(|module| graph.modules[module].expand));
        let flow = graph.value_flow(&users);
        let is_used = |reading: &Reading| reading.readers.iter().any(|node| flow.binary_search(node).is_ok());
        readings
            .iter()
            .filter(|(_, it)| is_used(it))
            .map(|(query, it)| (query.clone(), it.digest.clone()))
            .collect()
    }
}

/// Comes before the first change, so that a replacement does not stop between its destroy and its create.
pub(crate) fn require_same_files(plan: &Plan, settings: &FunctionContext) -> Result<(), Diagnostics> {
    let has_changed = |(query, planned): &(&FileQuery, &Option<String>)| match query.digest(settings) {
        // On another machine the configuration may come to another path.
        None if query.is_outside_the_folder() => false,
        now => now != **planned,
    };
    let files = plan.files.iter().filter(|_| plan.mode == Mode::Normal || !plan.invocations.all.is_empty());
    let list: String = files.filter(has_changed).map(|(query, _)| line(query)).collect();
    if list.is_empty() {
        return Ok(());
    }
    let detail = format!("These have changed since the plan was made:{list}");
    Err(Diagnostic::error("Saved plan is stale", detail).hint("Nothing was applied. Plan again.").into())
}

fn line(query: &FileQuery) -> String {
    match &query.arguments[..] {
        [folder, pattern] if !query.is_secret => {
            format!("\n  - the files that match {pattern:?} in {folder:?}")
        }
        [path] if !query.is_secret => format!("\n  - the file {path:?}"),
        _ => "\n  - a file whose path is sensitive".to_owned(),
    }
}
