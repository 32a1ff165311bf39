//! The `moved` blocks that the configuration has already. New blocks must join their chains.
//!
//! Two blocks may not lead to one address. So an object that is headed for the end of a chain enters it at its
//! start, and whatever a new block carries along is taken further by the old ones.

use rustc_hash::FxHashMap;
use terrane_addr::{AbsResourceInstance, ModuleInstance, ModulePath, Target};
use terrane_config::Config;

use crate::blocks::Block;
use crate::scopes::{Scope, scopes};

/// One end of each block by its other end, both as seen from the module that holds the block.
type Ends = FxHashMap<(ModulePath, Scope), Scope>;

pub(crate) struct WrittenMoves {
    destinations: Ends,
    sources: Ends,
}

impl WrittenMoves {
    pub fn new(config: &Config) -> WrittenMoves {
        let (mut destinations, mut sources) = (Ends::default(), Ends::default());
        for config in config.walk() {
            for block in &config.module.moved {
                let (from, to) = as_read((named(&block.from.relative), named(&block.to.relative)));
                destinations.insert((config.path.clone(), from.clone()), to.clone());
                sources.insert((config.path.clone(), to), from);
            }
        }
        WrittenMoves { destinations, sources }
    }

    /// Where the written blocks take an object from `address`.
    pub fn follow(&self, address: &AbsResourceInstance) -> AbsResourceInstance {
        chain(&self.destinations, address).last().unwrap_or_else(|| address.clone())
    }

    /// The addresses from which they take an object to `address`, nearest first.
    pub fn leading_to(&self, address: &AbsResourceInstance) -> impl Iterator<Item = AbsResourceInstance> {
        chain(&self.sources, address)
    }

    /// The same move, aimed at the start of the chain that ends at its destination.
    pub fn join(&self, mut block: Block) -> Block {
        for _ in 0..self.sources.len() {
            block = as_read(block);
            let to = &block.1;
            let earlier = (0..=to.module().steps().len()).find_map(|depth| {
                let base = to.module().ancestor(depth);
                Some(self.sources.get(&(base.path(), to.seen_from(depth)))?.inside(&base))
            });
            let Some(earlier) = earlier else { break };
            block.1 = earlier;
        }
        block
    }
}

/// It ends after one step for each block, since blocks can form a cycle.
fn chain<'e>(
    ends: &'e Ends,
    start: &AbsResourceInstance,
) -> impl Iterator<Item = AbsResourceInstance> + use<'e> {
    let first = if ends.is_empty() { None } else { step(ends, start) };
    std::iter::successors(first, |address| step(ends, address)).take(ends.len())
}

/// The narrowest block goes first, as in a plan.
fn step(ends: &Ends, address: &AbsResourceInstance) -> Option<AbsResourceInstance> {
    let around: Vec<_> = scopes(address).collect();
    around.iter().rev().find_map(|(scope, within)| {
        (0..=scope.module().steps().len()).rev().find_map(|depth| {
            let base = scope.module().ancestor(depth);
            ends.get(&(base.path(), scope.seen_from(depth)))?.inside(&base).join(within)
        })
    })
}

fn named(target: &Target) -> Scope {
    match target {
        Target::Module(module) => Scope::Module(ModuleInstance::clone(module)),
        Target::Resource(resource) => Scope::Instance(resource.instance(Default::default())),
        Target::Instance(instance) => Scope::Instance(instance.clone()),
    }
}

/// A block in which neither address ends in a key speaks of all instances.
fn as_read((from, to): Block) -> Block {
    if from.has_last_key() || to.has_last_key() { (from, to) } else { (from.whole(), to.whole()) }
}
