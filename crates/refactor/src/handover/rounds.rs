//! Proposing blocks and proving them with a plan, in turns, since each object that arrives makes more values known.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Action, Context, PlanOptions, Surveyor, plan};
use terrane_state::State;
use terrane_syntax::Expr;

use super::convert::conversions;
use super::inline::{folded_in, split_out};
use super::keys::KeyFinder;
use super::outlook::configured_edits;
use super::successors::successors;
use super::text::{conversion_blocks, import_block, releases};
use super::vetoes::without_vetoed;
use super::{Entry, Handover, Outlook};
use crate::inventory::find;
use crate::passes::joined;
use crate::secrets::conceal_secrets_of;
use crate::{Ambiguity, Findings, Move, Options, RootId, RootModule};

/// What one round would add.
#[derive(Default)]
struct Proposal {
    moves: Vec<Move>,
    handovers: Vec<Handover>,
    blocks: Vec<String>,
    /// Where each released object is forgotten.
    places: FxHashMap<AbsResourceInstance, AbsResourceInstance>,
}

struct Rounds<'r> {
    root: &'r RootModule<'r>,
    elsewhere: Vec<&'r State>,
    finder: KeyFinder,
    /// The sources and destinations of proposals that failed their proof.
    refused: FxHashSet<AbsResourceInstance>,
    ambiguities: Vec<Ambiguity>,
    warnings: Diagnostics,
}

/// Adds to `findings` what changes its type in one root, and says whether there was any. `states` are those of all
/// roots after the moves in the state.
pub(crate) fn add_handovers(
    (id, root): (RootId, &RootModule<'_>),
    states: &[State],
    options: &Options<'_>,
    findings: &mut Findings,
) -> Result<bool, Diagnostics> {
    let elsewhere =
        RootId::enumerate(states).filter(|(other, _)| *other != id).map(|(_, state)| state).collect();
    let (finder, refused, ambiguities, warnings) = Default::default();
    let mut rounds = Rounds { root, elsewhere, finder, refused, ambiguities, warnings };
    let (mut proposal, earlier_count) = (Proposal::default(), findings.roots[id].block_count);
    loop {
        let text =
            joined([&findings.roots[id].blocks].into_iter().chain(&proposal.blocks).map(String::as_str));
        let config = (options.reload)(id, &text)?;
        let context = Context { config: &config, ..root.context.clone() };
        let surveyor = Surveyor::new(&context, &states[id], root.inputs)?;
        let survey = surveyor.first_survey(&states[id], options.refresh);
        let (surveyor, survey, stored, refresh) = (&surveyor, &survey, &states[id], options.refresh);
        let outlook = Outlook { root: id, context: &context, surveyor, survey, stored, refresh };
        let failures = rounds.failures(&outlook, &proposal);
        if context.interrupt.is_requested() {
            return Err(Diagnostic::error("Interrupted", "Nothing was changed.").into());
        }
        if !failures.is_empty() {
            rounds.refused.extend(failures);
            proposal = Proposal::default();
            continue;
        }
        if !proposal.blocks.is_empty() {
            proposal.accept(&outlook, text, findings);
        }
        proposal = rounds.propose(&outlook);
        if proposal.blocks.is_empty() {
            rounds.ambiguities.retain(|new| findings.ambiguities.iter().all(|old| old.to != new.to));
            findings.ambiguities.extend(rounds.ambiguities);
            findings.warnings.extend(rounds.warnings);
            return Ok(findings.roots[id].block_count > earlier_count);
        }
    }
}

impl Rounds<'_> {
    /// Imports wait for a round without conversions, which keep more of an object and need no id.
    fn propose(&mut self, outlook: &Outlook<'_>) -> Proposal {
        let (mut sources, mut destinations) = (outlook.sources(), outlook.destinations());
        sources.retain(|it| !self.refused.contains(it.address()));
        destinations.retain(|it| !self.refused.contains(it.address()));
        let converted = conversions(outlook, &sources, &destinations);
        self.ambiguities = converted.ambiguities;
        if !converted.moves.is_empty() || (sources.is_empty() && destinations.is_empty()) {
            let blocks = conversion_blocks(outlook, &converted.moves);
            return Proposal { moves: converted.moves, blocks, ..Proposal::default() };
        }
        let parents = outlook.parents();
        let mut handovers: Vec<_> =
            sources.iter().filter_map(|it| folded_in(outlook, it, &parents)).collect();
        if outlook.refresh {
            let folded: FxHashSet<_> = handovers.iter().map(|it| it.from.address.clone()).collect();
            sources.retain(|it| !folded.contains(it.address()));
            self.leave_out_imports_of_other_workspaces(outlook, &mut destinations);
            let mut imports = successors(outlook, &mut self.finder, &sources, &destinations, &parents);
            let taken: FxHashSet<_> = imports.iter().map(|it| it.handover.to.address.clone()).collect();
            let rest = destinations.iter().filter(|it| !taken.contains(it.address()));
            imports.extend(rest.filter_map(|it| split_out(outlook, &mut self.finder, it, &parents)));
            handovers.extend(without_vetoed(outlook, imports, folded.iter(), &self.elsewhere));
        }
        let releases = releases(outlook, &handovers);
        let is_shared = handovers.iter().any(|it| it.import.is_some()) && (self.root.has_other_workspaces)();
        let workspace = is_shared.then_some(outlook.context.workspace);
        let imports = handovers
            .iter()
            .filter_map(|it| Some(import_block(&it.to.address, it.import.as_ref()?, workspace)));
        let blocks = releases.blocks.into_iter().chain(imports).collect();
        Proposal { moves: Vec::new(), handovers, blocks, places: releases.places }
    }

    /// The peers refuse two `import` blocks for one address, even if their conditions exclude each other.
    fn leave_out_imports_of_other_workspaces(
        &mut self,
        outlook: &Outlook<'_>,
        destinations: &mut Vec<Entry<'_>>,
    ) {
        let is_conditional = |it: &Expr| it.free_traversals().iter().any(|it| &*it.root == "terraform");
        let blocks = self.root.context.config.module.imports.iter();
        let blocks: FxHashMap<_, _> = blocks
            .filter(|it| it.for_each.as_ref().is_some_and(is_conditional))
            .map(|it| (&it.resource, it.span))
            .collect();
        for left_out in destinations.extract_if(.., |it| blocks.contains_key(&it.address().config())) {
            let (address, workspace) = (left_out.address(), outlook.context.workspace);
            let detail = format!(
                "This block does not import {address} in the workspace {workspace:?}, so a plan here creates it."
            );
            let hint = "Apply the block where it is meant. Then delete it, and any removed block that came with it, and run automove here.";
            let warning = Diagnostic::warning("An import block is for another workspace", detail).hint(hint);
            self.warnings.push(warning.at(blocks[&address.config()]));
            self.refused.insert(address.clone());
        }
    }

    /// The addresses whose part of the proposal does not do what it should in `outlook`, which has its blocks.
    fn failures(&self, outlook: &Outlook<'_>, proposal: &Proposal) -> Vec<AbsResourceInstance> {
        let change = |address| {
            find(outlook.survey, address)
                .filter(|_| outlook.survey.move_faults.is_empty())
                .map(|it| &it.change)
        };
        let kept = |address| change(address).filter(|it| matches!(it.action, Action::NoOp | Action::Update));
        let is_forgotten = |source| {
            proposal.places.get(source).and_then(change).is_some_and(|it| it.action == Action::Forget)
        };
        let has_imports = proposal.handovers.iter().any(|it| it.import.is_some());
        let blamed = if has_imports { self.blamed_by_a_real_plan(outlook) } else { FxHashSet::default() };
        let lost = proposal.moves.iter().filter(|it| {
            kept(&it.to.address).is_none_or(|now| now.moved_from.as_ref() != Some(&it.stored_at))
        });
        let failed = proposal.handovers.iter().filter(|it| {
            let has_arrived =
                kept(&it.to.address).is_some_and(|now| it.import.is_none() || now.importing == it.import);
            !has_arrived
                || blamed.contains(&it.to.address.to_string())
                || (it.releases() && !is_forgotten(&it.from.address))
        });
        let ends =
            failed.flat_map(|it| [it.releases().then_some(&it.from), it.import.is_some().then_some(&it.to)]);
        lost.map(|it| &it.to).chain(ends.flatten()).map(|it| it.address.clone()).collect()
    }

    /// Only a real plan has the import guard.
    fn blamed_by_a_real_plan(&self, outlook: &Outlook<'_>) -> FxHashSet<String> {
        let options = PlanOptions { inputs: self.root.inputs.clone(), ..PlanOptions::default() };
        let (_, diagnostics) = plan(outlook.context, outlook.stored, &options);
        diagnostics.iter().filter(|it| it.is_error()).filter_map(|it| it.address.clone()).collect()
    }
}

impl Proposal {
    fn accept(mut self, outlook: &Outlook<'_>, text: String, findings: &mut Findings) {
        let edits = |from: &AbsResourceInstance, to: &AbsResourceInstance| {
            let now = find(outlook.survey, to)?;
            let mut edits = configured_edits(&now.change.before, &now.change.after, now.config.as_ref()?);
            // An import reads without marks what was sensitive in the old form.
            let old = find(outlook.survey, self.places.get(from).unwrap_or(from)).map(|it| &it.change.before);
            let settings = outlook.surveyor.provider_secrets(&now.change.provider);
            conceal_secrets_of(
                &mut edits,
                &[old, Some(&now.change.before), now.config.as_ref(), settings.as_ref()],
            );
            Some(edits)
        };
        self.moves
            .iter_mut()
            .for_each(|it| it.edits = edits(&it.from.address, &it.to.address).unwrap_or_default());
        for handover in self.handovers.iter_mut().filter(|it| it.import.is_some()) {
            handover.edits = edits(&handover.from.address, &handover.to.address).unwrap_or_default();
        }
        findings.moves.extend(self.moves);
        findings.handovers.extend(self.handovers);
        let changes = &mut findings.roots[outlook.root];
        (changes.blocks, changes.block_count) = (text, changes.block_count + self.blocks.len());
        changes.after = outlook.survey.is_complete.then_some(outlook.survey.summary);
    }
}
