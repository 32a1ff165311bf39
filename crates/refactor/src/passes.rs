//! The search within types and the search across them, in turns. Each can make values known that the other needs.

use terrane_config::Config;
use terrane_diag::Diagnostics;
use terrane_engine::Context;
use terrane_state::State;

use crate::handover::add_handovers;
use crate::{Findings, Options, RootId, RootModule, rearrange, search_within_types};

pub(crate) fn search(roots: &[RootModule<'_>], options: &Options<'_>) -> Result<Findings, Diagnostics> {
    let mut findings = search_within_types(roots, options)?;
    while search_across_types(roots, options, &mut findings)? && has_losses(&findings) {
        let later = search_again(roots, options, &findings)?;
        let is_over = later.roots.iter().all(|it| it.block_count == 0);
        findings = merged(findings, later);
        if is_over {
            break;
        }
    }
    Ok(findings)
}

/// The state of each root after the moves that no block can express.
pub(crate) fn states_after(roots: &[RootModule<'_>], findings: &Findings) -> Result<Vec<State>, Diagnostics> {
    let states: Vec<&State> = roots.iter().map(|root| root.state).collect();
    Ok(rearrange(&states, &findings.state_moves().collect::<Vec<_>>())?.departed)
}

fn has_losses(findings: &Findings) -> bool {
    findings.roots.iter().any(|root| root.after.is_none_or(|plan| plan.destroy > 0))
}

fn search_across_types(
    roots: &[RootModule<'_>],
    options: &Options<'_>,
    findings: &mut Findings,
) -> Result<bool, Diagnostics> {
    let is_open = |id: RootId| {
        !roots[id].state.is_empty() && findings.roots[id].after.is_none_or(|plan| plan.add + plan.destroy > 0)
    };
    let open: Vec<_> = RootId::enumerate(roots).filter(|(id, _)| is_open(*id)).collect();
    let states = if open.is_empty() { Vec::new() } else { states_after(roots, findings)? };
    open.into_iter().try_fold(false, |any, root| Ok(add_handovers(root, &states, options, findings)? || any))
}

/// As a second run would, once the blocks are written.
fn search_again(
    roots: &[RootModule<'_>],
    options: &Options<'_>,
    findings: &Findings,
) -> Result<Findings, Diagnostics> {
    let reload = |id: RootId, text: &str| (options.reload)(id, &joined([&findings.roots[id].blocks, text]));
    let configs: Vec<Config> =
        RootId::enumerate(roots).map(|(id, _)| reload(id, "")).collect::<Result<_, _>>()?;
    let roots: Vec<_> = (roots.iter().zip(&configs))
        .map(|(root, config)| RootModule { context: Context { config, ..root.context.clone() }, ..*root })
        .collect();
    search_within_types(&roots, &Options { reload: &reload, ..*options })
}

/// The later search has found the moves in the state again, since no block records them.
fn merged(earlier: Findings, mut later: Findings) -> Findings {
    later.moves.splice(..0, earlier.moves.into_iter().filter(|it| it.obstacle.is_none()));
    later.handovers = earlier.handovers;
    let type_of = |it: &crate::Location| it.address.resource.type_name.clone();
    later.ambiguities.extend(
        earlier
            .ambiguities
            .into_iter()
            .filter(|it| it.from.first().map(type_of) != it.to.first().map(type_of)),
    );
    for (earlier, later) in earlier.roots.into_iter().zip(&mut later.roots) {
        later.blocks = joined([&*earlier.blocks, &later.blocks]);
        later.block_count += earlier.block_count;
        later.before = earlier.before;
    }
    later
}

/// Blocks stand one empty line apart, and have none inside.
pub(crate) fn joined<'t>(texts: impl IntoIterator<Item = &'t str>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}
