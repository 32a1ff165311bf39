//! Saying a set of moves in the fewest `moved` blocks.

use std::cmp::Reverse;
use std::fmt::Write;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use terrane_addr::AbsResourceInstance;
use terrane_config::Config;
use terrane_engine::Survey;

use crate::inventory::is_declared;
use crate::scopes::{Scope, Within, scopes};
use crate::written::WrittenMoves;

pub(crate) type Block = (Scope, Scope);

/// What decides whether a block may name a scope.
pub(crate) struct BlockWriter<'g> {
    config: &'g Config,
    /// Says what is declared.
    survey: &'g Survey,
    /// The objects in each scope, where the new blocks would find them.
    members: FxHashMap<Scope, Vec<Within<'g>>>,
    /// The results of data sources in each scope. They travel with their module, and are in the way like objects.
    readings: FxHashMap<Scope, Vec<Within<'g>>>,
    /// Further scopes that a move cannot merge into.
    occupied: FxHashSet<Scope>,
    pub written: WrittenMoves,
}

impl<'g> BlockWriter<'g> {
    pub fn new(config: &'g Config, survey: &'g Survey, stored: &'g [AbsResourceInstance]) -> Self {
        let (mut members, mut readings) = (FxHashMap::<_, Vec<_>>::default(), FxHashMap::default());
        for address in stored {
            let contents = if address.resource.is_managed() { &mut members } else { &mut readings };
            for (scope, within) in scopes(address).filter(|(scope, _)| !matches!(scope, Scope::Instance(_))) {
                contents.entry(scope).or_default().push(within);
            }
        }
        let (occupied, written) = (FxHashSet::default(), WrittenMoves::new(config));
        BlockWriter { config, survey, members, readings, occupied, written }
    }

    /// Keeps blocks from filling the scopes of these addresses, which older blocks have yet to empty.
    pub fn avoiding<'a>(mut self, vacated: impl Iterator<Item = &'a AbsResourceInstance>) -> Self {
        self.occupied.extend(vacated.flat_map(scopes).map(|(scope, _)| scope));
        self
    }

    /// Each move goes into the widest block that does to every other member what is wanted too.
    pub fn collapse(&self, moves: &[(&AbsResourceInstance, &AbsResourceInstance)]) -> Vec<Block> {
        let wanted: FxHashMap<_, _> = moves.iter().copied().collect();
        let mut candidates = IndexMap::<Block, (usize, Vec<usize>), FxBuildHasher>::default();
        for (position, (from, to)) in moves.iter().enumerate() {
            let targets: Vec<_> = scopes(to).collect();
            let earlier: Vec<_> = self.written.leading_to(to).collect();
            for (scope, within) in scopes(from) {
                // A module may arrive with the names that its own blocks have yet to change.
                let by_earlier_name = || {
                    let (module, _) = earlier.iter().flat_map(scopes).find(|(_, rest)| *rest == within)?;
                    targets.iter().position(|(target, _)| module.is_module() && *target == module)
                };
                if let Some(depth) = targets.iter().position(|(_, it)| *it == within).or_else(by_earlier_name)
                {
                    let block = (scope, targets[depth].0.clone());
                    candidates.entry(block).or_insert((depth, Vec::new())).1.push(position);
                }
            }
        }
        // Only one block can fill a scope. Where two are merged, the larger one gets it.
        candidates.sort_by_key(|_, (depth, carried)| (*depth, Reverse(carried.len())));
        let (mut blocks, mut filled, mut is_carried) =
            (Vec::new(), FxHashSet::default(), vec![false; moves.len()]);
        for (block, (depth, carried)) in candidates {
            let is_single = matches!(block.1, Scope::Instance(_));
            if is_carried[carried[0]]
                || !(is_single || (!filled.contains(&block.1) && self.carries_just(&block, &wanted)))
            {
                continue;
            }
            carried.iter().for_each(|&position| is_carried[position] = true);
            let contents = self.members.get(&block.0).into_iter().chain(self.readings.get(&block.0));
            for arrival in contents.flatten().filter_map(|it| block.1.join(it)) {
                let inside = scopes(&arrival).skip(depth).map(|(scope, _)| scope);
                filled.extend(inside.filter(|scope| !matches!(scope, Scope::Instance(_))));
            }
            blocks.push((carried[0], block));
        }
        blocks.sort_by_key(|(first, _)| *first);
        blocks.into_iter().map(|(_, block)| self.written.join(block)).collect()
    }

    fn carries_just(
        &self,
        (from, to): &Block,
        wanted: &FxHashMap<&AbsResourceInstance, &AbsResourceInstance>,
    ) -> bool {
        let reads_as_call = matches!(from, Scope::Module(_)) && !from.has_last_key() && !to.has_last_key();
        if reads_as_call
            || self.is_declared(from)
            || self.members.contains_key(to)
            || self.readings.contains_key(to)
            || self.occupied.contains(to)
        {
            return false;
        }
        self.members.get(from).into_iter().flatten().all(|within| {
            let (Some(old), Some(new)) = (from.join(within), to.join(within)) else { return false };
            let new = self.written.follow(&new);
            // What is deleted either way may come along, unless it takes up a resource that has a single instance.
            let single = AbsResourceInstance { key: Default::default(), ..new.clone() };
            wanted.get(&old).map_or_else(
                || {
                    !is_declared(self.survey, &new)
                        && !is_declared(self.survey, &single)
                        && !self.is_spoken_for(&old)
                },
                |meant| **meant == new,
            )
        })
    }

    fn is_spoken_for(&self, address: &AbsResourceInstance) -> bool {
        let removals = self.config.walk().any(|config| !config.module.removed.is_empty());
        removals || crate::inventory::find(self.survey, address).is_some_and(|it| it.is_spoken_for)
    }

    pub fn is_declared(&self, scope: &Scope) -> bool {
        let module_of = |module: &terrane_addr::ModuleInstance| {
            let exists = module.is_root() || self.survey.modules.binary_search(module).is_ok();
            self.config.descendant(&module.path()).filter(|_| exists)
        };
        match scope {
            Scope::Call(parent, name) => {
                module_of(parent).is_some_and(|config| config.children.contains_key(name))
            }
            Scope::Module(module) => module_of(module).is_some(),
            Scope::Resource(it) => {
                module_of(&it.module).is_some_and(|config| config.module.resources.contains_key(&it.resource))
            }
            Scope::Instance(address) => is_declared(self.survey, address),
        }
    }
}

pub(crate) fn text(blocks: &[Block]) -> String {
    let mut text = String::new();
    for (from, to) in blocks {
        let gap = if text.is_empty() { "" } else { "\n" };
        let _ = write!(text, "{gap}moved {{\n  from = {from}\n  to   = {to}\n}}\n");
    }
    text
}
