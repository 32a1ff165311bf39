//! Planning with exactly the blocks that will be written, so that the guard judges them as the next apply will.

use std::collections::BTreeMap;

use terrane_addr::AbsResourceInstance;
use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_engine::{Context, Plan, PlanOptions};
use terrane_state::State;

use super::{Salvage, Uncertainty};
use crate::RootModule;
use crate::handover::import_block;

/// `state` has just been refreshed.
pub(super) fn prove(
    root: &RootModule<'_>,
    state: &State,
    reload: &dyn Fn(&str) -> Result<Config, Diagnostics>,
    mut salvage: Salvage,
) -> Result<Salvage, Diagnostics> {
    let workspace =
        (salvage.block_count() > 0 && (root.has_other_workspaces)()).then_some(root.context.workspace);
    let options = PlanOptions { inputs: root.inputs.clone(), skip_refresh: true, ..PlanOptions::default() };
    while salvage.block_count() > 0 {
        let blocks =
            salvage.found.iter().filter_map(|(to, it)| Some(import_block(to, it.key.as_ref()?, workspace)));
        let blocks = blocks.collect::<Vec<_>>().join("\n");
        let config = reload(&blocks)?;
        let context = Context { config: &config, ..root.context.clone() };
        let (plan, diagnostics) = terrane_engine::plan(&context, state, &options);
        let Some(plan) = plan.filter(|_| !context.interrupt.is_requested()) else { return Err(diagnostics) };
        let refused = refusals(&salvage, &plan, &diagnostics);
        if refused.is_empty() {
            salvage.blocks = blocks;
            break;
        }
        salvage.found.retain(|address, _| !refused.contains_key(address));
        salvage.uncertain.extend(refused);
    }
    Ok(salvage)
}

/// One refusal keeps its dependents from being planned, so those are blamed only once nothing is refused.
fn refusals(
    salvage: &Salvage,
    plan: &Plan,
    diagnostics: &Diagnostics,
) -> BTreeMap<AbsResourceInstance, Uncertainty> {
    let errors = diagnostics.iter().filter(|it| it.is_error());
    let errors: BTreeMap<&str, &str> =
        errors.filter_map(|it| Some((it.address.as_deref()?, &*it.summary))).collect();
    let written = || salvage.found.iter().filter(|(_, it)| it.key.is_some()).map(|(address, _)| address);
    let refusal = |address: &AbsResourceInstance| {
        Some((address.clone(), Uncertainty::Refused((*errors.get(&*address.to_string())?).to_owned())))
    };
    let refused: BTreeMap<_, _> = written().filter_map(refusal).collect();
    if !refused.is_empty() {
        return refused;
    }
    let unplanned = written().filter(|address| plan.change(address).is_none_or(|it| it.importing.is_none()));
    unplanned.map(|address| (address.clone(), Uncertainty::Unplanned)).collect()
}
