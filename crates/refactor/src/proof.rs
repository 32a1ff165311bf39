//! From a matching to blocks and state moves, proved by planning with exactly the text to be written.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::AbsResourceInstance;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Action, Context, Survey, Surveyor, differences};
use terrane_state::State;
use terrane_value::Value;

use crate::blocks::{BlockWriter, text};
use crate::ids::ObjectId;
use crate::inventory::{DeclaredInstance, Inventory, find};
use crate::leaves::{Leaf, for_each_leaf};
use crate::rearrange::rearrange;
use crate::scopes::Scope;
use crate::search::Conclusion;
use crate::secrets::conceal;
use crate::{Evidence, Findings, Location, Move, Obstacle, RootChanges, RootId};

/// Loads a root's configuration as it would be with this text added to it.
pub type Reload<'a> = dyn Fn(RootId, &str) -> Result<Config, Diagnostics> + 'a;

pub(crate) fn prove(
    inventory: &Inventory<'_, '_>,
    conclusion: Conclusion,
    reload: &Reload<'_>,
) -> Result<Findings, Diagnostics> {
    let last = conclusion.surveys.as_deref().unwrap_or(inventory.first);
    let mut matches: Vec<_> = conclusion.matching.into_iter().collect();
    matches.sort_by_key(|(object, _)| *object);
    let objects: Vec<ObjectId> = matches.iter().map(|(object, _)| *object).collect();
    let mut moves: Vec<Move> = matches
        .into_iter()
        .map(|(object, (to, evidence))| describe(inventory, object, to, evidence))
        .collect();
    find_obstacles(inventory, last, &objects, &mut moves);
    let (roots, warnings) = loop {
        match prove_roots(inventory, last, &objects, &mut moves, reload) {
            Ok(proved) => break proved,
            Err(Unproved::Faulty(errors)) => return Err(errors),
            Err(Unproved::ConflictingBlocks(root, errors)) => {
                let is_block = |it: &Move| it.obstacle.is_none() && it.from.root == root;
                if !moves.iter().any(is_block) {
                    return Err(crate::with_advice(errors));
                }
                let blocks = moves.iter_mut().filter(|it| is_block(it));
                blocks.for_each(|it| it.obstacle = Some(Obstacle::ConflictingBlocks));
            }
        }
    };
    let Conclusion { suggestions, ambiguities, near_misses, .. } = conclusion;
    Ok(Findings { moves, roots, warnings, suggestions, ambiguities, near_misses, ..Findings::default() })
}

enum Unproved {
    /// A plan refuses the new blocks beside the written ones, as when together they form a cycle.
    ConflictingBlocks(RootId, Diagnostics),
    Faulty(Diagnostics),
}

impl From<Diagnostics> for Unproved {
    fn from(errors: Diagnostics) -> Self {
        Unproved::Faulty(errors)
    }
}

/// Gives the changes of each root, and the warnings.
fn prove_roots(
    inventory: &Inventory<'_, '_>,
    last: &[Survey],
    objects: &[ObjectId],
    moves: &mut [Move],
    reload: &Reload<'_>,
) -> Result<(Vec<RootChanges>, Diagnostics), Unproved> {
    let refreshed: Vec<State> =
        (0..inventory.roots.len()).map(RootId).map(|root| refreshed_as_stored(inventory, root)).collect();
    let on_state: Vec<&Move> = moves.iter().filter(|it| it.obstacle.is_some()).collect();
    let rearranged =
        rearrange(&refreshed.iter().collect::<Vec<_>>(), &on_state).map_err(Diagnostics::from)?;
    let (mut roots, mut warnings) = (Vec::new(), Diagnostics::new());
    for (root, (state, displaced)) in RootId::enumerate(rearranged.departed.iter().zip(rearranged.displaced))
    {
        let before = Some(&inventory.first[root]).filter(|it| it.is_complete).map(|it| it.summary);
        let mut changes = RootChanges { displaced, before, after: before, ..RootChanges::default() };
        let proof = Proof { inventory, root, last: &last[root], state, reload };
        let is_touched = moves.iter().any(|it| it.from.root == root || it.to.root == root);
        let needs_plan = is_touched || before.is_none();
        let proved = needs_plan.then(|| proof.run(objects, moves, &mut changes)).transpose()?;
        warnings.extend(leftover_faults(proved.as_ref().unwrap_or(&last[root]), is_touched)?);
        roots.push(changes);
    }
    Ok((roots, warnings))
}

/// Errors that the moves do not cure. They void no move that was proved, but may hide others.
fn leftover_faults(survey: &Survey, has_moves: bool) -> Result<Diagnostics, Diagnostics> {
    let mut errors: Diagnostics = survey.diagnostics.iter().filter(|it| it.is_error()).cloned().collect();
    if !has_moves && !errors.is_empty() {
        return Err(errors);
    }
    errors.iter_mut().for_each(|error| error.severity = terrane_diag::Severity::Warning);
    Ok(errors)
}

fn describe(inventory: &Inventory<'_, '_>, object: ObjectId, to: Location, evidence: Evidence) -> Move {
    let object = &inventory.objects[object];
    let stored_at = object.surveyed.change.moved_from.as_ref().unwrap_or(&object.home.address).clone();
    // A written block takes the place of the move that `count` implies.
    let from = Location { root: object.home.root, address: object.written_address().clone() };
    Move { from, to, stored_at, evidence, shared: Vec::new(), edits: Vec::new(), obstacle: None }
}

fn find_obstacles(inventory: &Inventory<'_, '_>, last: &[Survey], objects: &[ObjectId], moves: &mut [Move]) {
    let writers: Vec<_> = inventory
        .roots
        .iter()
        .zip(last)
        .map(|(root, survey)| BlockWriter::new(root.context.config, survey, &[]))
        .collect();
    let leaving: FxHashSet<&ObjectId> = objects.iter().collect();
    let holding: FxHashSet<_> =
        inventory.objects.iter().map(|it| (it.home.root, it.written_address().abs_resource())).collect();
    for found in moves {
        let (from, to) = (&found.from.address, &found.to.address);
        let writer = &writers[found.from.root];
        let (_, entrance) = writer.written.join((Scope::Instance(from.clone()), Scope::Instance(to.clone())));
        // Without any key, a block would speak of the whole resource.
        let is_whole = from.key.is_none() && !entrance.has_last_key();
        let named =
            if is_whole { Scope::Resource(from.abs_resource()) } else { Scope::Instance(from.clone()) };
        let occupant = inventory.at_home.get(&found.to);
        let is_occupied = occupant
            .is_some_and(|it| !(leaving.contains(it) && inventory.objects[*it].surveyed.is_implied_move))
            || (is_whole && to.key.is_none() && holding.contains(&(found.to.root, to.abs_resource())));
        found.obstacle = if found.from.root != found.to.root {
            Some(Obstacle::OtherDirectory)
        } else if writer.is_declared(&named) {
            Some(Obstacle::SourceDeclared)
        } else {
            is_occupied.then_some(Obstacle::DestinationOccupied)
        };
    }
}

/// The refreshed objects at the addresses where they are stored, so that the proof follows every block anew.
fn refreshed_as_stored(inventory: &Inventory<'_, '_>, root: RootId) -> State {
    let (stored, first) = (inventory.roots[root].state, &inventory.first[root]);
    let mut state = first.state.clone();
    state.resources.retain(|address, _| address.resource.is_managed());
    let moved = first.moved.iter().filter(|(to, _)| state.instance(to).is_some());
    let moved: Vec<_> = moved.map(|(to, from)| (to.clone(), from.clone())).collect();
    let lifted: Vec<_> = moved.iter().map(|(to, _)| state.remove_instance(to)).collect();
    for ((to, from), refreshed) in moved.iter().zip(lifted) {
        let is_converted = from.resource.type_name != to.resource.type_name;
        let instance = if is_converted { stored.instance(from).cloned() } else { refreshed };
        instance.into_iter().for_each(|instance| state.insert_instance(from, instance));
    }
    // The survey has read data sources at their new addresses, and has found providers for objects that lost
    // theirs. A real plan starts without either.
    for (address, resource) in &stored.resources {
        if !address.resource.is_managed() {
            state.resources.insert(address.clone(), resource.clone());
        } else if let Some(refreshed) = state.resources.get_mut(address)
            && refreshed.provider_config() != resource.provider_config()
        {
            for (key, instance) in Arc::make_mut(refreshed).instances.iter_mut() {
                resource
                    .instances
                    .get(key)
                    .into_iter()
                    .for_each(|it| instance.provider = it.provider.clone());
            }
        }
    }
    state
}

struct Proof<'p, 'b, 'a> {
    inventory: &'p Inventory<'b, 'a>,
    root: RootId,
    last: &'p Survey,
    /// After the moves on the state.
    state: &'p State,
    reload: &'p Reload<'p>,
}

impl Proof<'_, '_, '_> {
    fn run(
        &self,
        objects: &[ObjectId],
        moves: &mut [Move],
        changes: &mut RootChanges,
    ) -> Result<Survey, Unproved> {
        let root = &self.inventory.roots[self.root];
        let stored = self.addresses_before_new_blocks(moves);
        let writer = BlockWriter::new(root.context.config, self.last, &stored)
            .avoiding(self.inventory.first[self.root].moved.values());
        let written = moves.iter().filter(|it| it.obstacle.is_none() && it.from.root == self.root);
        let mut pairs: Vec<_> = written.map(|it| (&it.from.address, &it.to.address)).collect();
        let mut survey = self.plan_with(&writer, &pairs, changes)?;
        // A block that names a resource switches off the move that `count` implies for it.
        let stranded = self.stranded(objects, &survey);
        if !stranded.is_empty() {
            pairs.extend(stranded.iter().filter_map(|&it| {
                let change = &self.inventory.objects[it].surveyed.change;
                Some((change.moved_from.as_ref()?, &change.address))
            }));
            survey = self.plan_with(&writer, &pairs, changes)?;
        }
        if let Some(&object) = self.stranded(objects, &survey).first() {
            return Err(unproved(
                &self.inventory.objects[object].home.address,
                "would not stay where it is",
                &survey,
            )
            .into());
        }
        for (&object, found) in objects
            .iter()
            .zip(moves)
            .filter(|(_, it)| it.to.root == self.root && it.evidence != Evidence::Resumed)
        {
            self.confirm(object, found, &survey)?;
        }
        changes.after = survey.is_complete.then_some(survey.summary);
        Ok(survey)
    }

    fn addresses_before_new_blocks(&self, moves: &[Move]) -> Vec<AbsResourceInstance> {
        let first = &self.inventory.first[self.root];
        let is_implied = |to: &AbsResourceInstance| find(first, to).is_some_and(|it| it.is_implied_move);
        let on_state: FxHashSet<_> = moves
            .iter()
            .filter(|it| it.obstacle.is_some() && it.from.root == self.root)
            .map(|it| &it.stored_at)
            .collect();
        let followed: FxHashMap<_, _> = first
            .moved
            .iter()
            .filter(|(to, from)| !is_implied(to) && !on_state.contains(from))
            .map(|(to, from)| (from, to))
            .collect();
        let addresses = self.state.instances().map(|(address, _)| address);
        addresses.map(|address| followed.get(&address).map_or(address, |&to| to.clone())).collect()
    }

    fn plan_with(
        &self,
        writer: &BlockWriter<'_>,
        pairs: &[(&AbsResourceInstance, &AbsResourceInstance)],
        changes: &mut RootChanges,
    ) -> Result<Survey, Unproved> {
        let root = &self.inventory.roots[self.root];
        let blocks = writer.collapse(pairs);
        (changes.blocks, changes.block_count) = (text(&blocks), blocks.len());
        let config = (self.reload)(self.root, &changes.blocks)?;
        let context = Context { config: &config, ..root.context.clone() };
        let survey = Surveyor::new(&context, self.state, root.inputs)?.first_survey(self.state, false);
        if survey.move_faults.is_empty() {
            Ok(survey)
        } else {
            Err(Unproved::ConflictingBlocks(self.root, survey.move_faults))
        }
    }

    /// The objects that were at a declared address, and have lost it although no move is about it.
    fn stranded(&self, moving: &[ObjectId], survey: &Survey) -> Vec<ObjectId> {
        let moving: FxHashSet<&ObjectId> = moving.iter().collect();
        let objects = self.inventory.all();
        let settled = objects.filter(|(id, it)| {
            it.home.root == self.root && it.surveyed.config.is_some() && !moving.contains(id)
        });
        let lost = settled.filter(|(_, it)| {
            find(survey, &it.home.address).is_some_and(|now| now.change.action == Action::Create)
        });
        lost.map(|(id, _)| id).collect()
    }

    /// The very object must have arrived, and must survive.
    fn confirm(&self, object: ObjectId, found: &mut Move, survey: &Survey) -> Result<(), Diagnostics> {
        let expected = &self.inventory.objects[object].surveyed.change.before;
        let arrived = find(survey, &found.to.address).filter(|it| {
            matches!(it.change.action, Action::NoOp | Action::Update)
                && differences(expected, &it.change.before).is_empty()
        });
        let Some(arrived) = arrived else {
            return Err(unproved(
                &found.from.address,
                &format!("would not arrive whole at {}", found.to.address),
                survey,
            ));
        };
        found.edits = differences(&arrived.change.before, &arrived.change.after);
        found.edits.retain(|edit| {
            edit.after.is_known()
                || arrived.config.as_ref().and_then(|it| edit.path.get(it)).is_some_and(|it| !it.is_null())
        });
        if let Some(config) = &arrived.config {
            conceal(
                &mut found.edits,
                self.inventory,
                object,
                DeclaredInstance { root: self.root, surveyed: arrived },
            );
            found.shared = shared_paths(&arrived.change.before, config);
        }
        Ok(())
    }
}

/// The configured values that the object has too. A write-only value is never among them.
fn shared_paths(object: &Value, config: &Value) -> Vec<String> {
    let (mut held, mut shared) = (FxHashMap::default(), BTreeSet::new());
    let term = |leaf: &Leaf<'_>| Some([leaf.path, leaf.text?].join("\0"));
    for_each_leaf(object, &mut |leaf| held.extend(term(&leaf).map(|it| (it, leaf.public_path.len()))));
    for_each_leaf(config, &mut |leaf| {
        if let Some(&public) = term(&leaf).and_then(|it| held.get(&it)) {
            shared.insert(leaf.path[..public.min(leaf.public_path.len())].to_owned());
        }
    });
    shared.into_iter().collect()
}

fn unproved(address: &AbsResourceInstance, fate: &str, survey: &Survey) -> Diagnostics {
    let detail = format!("In a plan with the moves that were found, {address} {fate}. Nothing was changed.");
    let hint = "Apply the moves that are written already, then run automove again.";
    let error = Diagnostic::error("The moves could not be proved", detail).hint(hint);
    survey.diagnostics.iter().cloned().chain([error]).collect()
}
