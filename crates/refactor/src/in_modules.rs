//! Putting `moved` blocks into the local module that they are about, where one block serves every call.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResource, AbsResourceInstance, InstanceKey, ModuleInstance, ModuleStep, Target};
use terrane_config::{Config, ModuleSource, Moved};
use terrane_diag::Diagnostics;
use terrane_engine::{Context, Surveyor};
use terrane_state::State;

use crate::groups::grouped;
use crate::handover::moved_block;
use crate::passes::{joined, states_after};
use crate::{Findings, RootId, RootModule, cache};

/// New blocks for a module's own folder.
#[derive(Clone, Debug)]
pub struct ModuleBlocks {
    /// As [`ModuleFolders::locate`] gave it.
    pub folder: PathBuf,
    pub blocks: String,
    pub block_count: usize,
}

/// The files of the modules that the roots call.
pub trait ModuleFolders {
    /// The one path of a local module, whichever root calls it. `None` if no block may be added there.
    fn locate(&self, root: RootId, module: &Config) -> Option<PathBuf>;

    /// A root's configuration with `blocks` added to it, and with more added to modules.
    fn load(&self, root: RootId, blocks: &str, modules: &[ModuleBlocks]) -> Result<Config, Diagnostics>;
}

/// A relative block, and the blocks of roots that it would replace.
struct Candidate {
    folder: PathBuf,
    block: String,
    replaced: Vec<(RootId, String)>,
}

/// Where each object is stored, by the address at which the blocks leave it.
type Arrivals = FxHashMap<AbsResourceInstance, AbsResourceInstance>;

/// A block goes into a module if every object of every root then ends up just where it would have.
pub fn move_into_modules(
    roots: &[RootModule<'_>],
    folders: &dyn ModuleFolders,
    findings: &mut Findings,
) -> Result<(), Diagnostics> {
    let candidates = candidates(roots, folders, findings)?;
    if candidates.is_empty() {
        return Ok(());
    }
    let states = states_after(roots, findings)?;
    let providers: Vec<_> = roots.iter().map(|root| cache::remembering(root.context.providers)).collect();
    let outcome = |chosen: &[&Candidate]| -> Vec<Option<Arrivals>> {
        let modules = module_blocks(chosen);
        let of_root = |(id, root): (RootId, &RootModule<'_>)| {
            let config = folders.load(id, &joined(remaining(findings, id, chosen)), &modules).ok()?;
            let context = Context { config: &config, providers: &providers[id], ..root.context.clone() };
            arrivals(&context, root, &states[id])
        };
        RootId::enumerate(roots).map(of_root).collect()
    };
    let wanted = outcome(&[]);
    let holds = |chosen: &[&Candidate]| wanted.iter().all(Option::is_some) && outcome(chosen) == wanted;
    let mut chosen = Vec::new();
    choose(&candidates, &mut chosen, &holds);
    let remaining: Vec<_> = RootId::enumerate(roots)
        .map(|(id, _)| remaining(findings, id, &chosen))
        .map(|blocks| (blocks.len(), joined(blocks)))
        .collect();
    for (changes, (count, blocks)) in findings.roots.iter_mut().zip(remaining) {
        (changes.blocks, changes.block_count) = (blocks, count);
    }
    findings.modules = module_blocks(&chosen);
    Ok(())
}

/// Takes all if they hold together, as they mostly do, and otherwise each half in turn.
fn choose<'c>(
    candidates: &'c [Candidate],
    chosen: &mut Vec<&'c Candidate>,
    holds: &dyn Fn(&[&Candidate]) -> bool,
) {
    chosen.extend(candidates);
    if !holds(chosen) {
        chosen.truncate(chosen.len() - candidates.len());
        if candidates.len() > 1 {
            candidates.chunks(candidates.len().div_ceil(2)).for_each(|half| choose(half, chosen, holds));
        }
    }
}

fn arrivals(context: &Context<'_>, root: &RootModule<'_>, state: &State) -> Option<Arrivals> {
    let survey = Surveyor::new(context, state, root.inputs).ok()?.first_survey(state, false);
    let managed = survey.moved.into_iter().filter(|(to, _)| to.resource.is_managed());
    survey.move_faults.is_empty().then(|| managed.collect())
}

/// The blocks of a root that no chosen candidate replaces.
fn remaining<'f>(findings: &'f Findings, root: RootId, chosen: &[&Candidate]) -> Vec<&'f str> {
    let replaced = chosen.iter().flat_map(|it| &it.replaced).filter(|(id, _)| *id == root);
    let replaced: FxHashSet<&str> = replaced.map(|(_, block)| &**block).collect();
    let blocks = findings.roots[root].blocks.split_inclusive("\n\n");
    let blocks = blocks.map(|text| if text.ends_with("\n\n") { &text[..text.len() - 1] } else { text });
    blocks.filter(|block| !replaced.contains(block)).collect()
}

fn module_blocks(chosen: &[&Candidate]) -> Vec<ModuleBlocks> {
    let describe = |all: Vec<&&Candidate>| ModuleBlocks {
        folder: all[0].folder.clone(),
        blocks: joined(all.iter().map(|it| &*it.block)),
        block_count: all.len(),
    };
    grouped(chosen, |it| &it.folder).into_iter().map(describe).collect()
}

fn candidates(
    roots: &[RootModule<'_>],
    folders: &dyn ModuleFolders,
    findings: &Findings,
) -> Result<Vec<Candidate>, Diagnostics> {
    let mut all = Vec::new();
    for (id, root) in RootId::enumerate(roots).filter(|(id, _)| findings.roots[*id].block_count > 0) {
        let config = folders.load(id, &findings.roots[id].blocks, &[])?;
        let old: FxHashSet<String> = root.context.config.module.moved.iter().map(text).collect();
        for block in config.module.moved.iter().filter(|it| !old.contains(&text(it))) {
            let Some((module, from, to)) = relative(&config, block) else { continue };
            let Some(folder) = folders.locate(id, module) else { continue };
            let candidate =
                Candidate { folder, block: moved_block(&from, &to), replaced: vec![(id, text(block))] };
            all.push((candidate, has_own_keys(module, &from, &to)));
        }
    }
    // Keys that come from a call's arguments may be quite others in a root that was not searched.
    let alike = grouped(all, |(it, _)| (it.folder.clone(), it.block.clone())).into_iter();
    let general = alike.filter(|all| all[0].1 || all.len() > 1);
    let merge = |mut all: Candidate, other: Candidate| {
        all.replaced.extend(other.replaced);
        all
    };
    Ok(general.filter_map(|all| all.into_iter().map(|(it, _)| it).reduce(merge)).collect())
}

fn text(block: &Moved) -> String {
    moved_block(&block.from, &block.to)
}

/// The innermost module instance around both ends, if it and all around it are local, and the ends as seen from it.
fn relative<'c>(root: &'c Config, block: &Moved) -> Option<(&'c Config, Target, Target)> {
    let (from, to) = (&block.from.relative, &block.to.relative);
    let shared = surroundings(from).iter().zip(surroundings(to)).take_while(|(a, b)| a == b);
    let local = shared.scan(root, |config, (step, _)| {
        *config = config.children.get(&step.name)?;
        matches!(config.source, Some(ModuleSource::Local(_))).then_some(*config)
    });
    let (depth, module) = local.enumerate().last()?;
    Some((module, without_steps(from, depth + 1), without_steps(to, depth + 1)))
}

fn surroundings(target: &Target) -> &[ModuleStep] {
    match target {
        Target::Module(module) => module.steps().split_last().map_or(&[], |(_, rest)| rest),
        Target::Resource(it) => it.module.steps(),
        Target::Instance(it) => it.module.steps(),
    }
}

fn without_steps(target: &Target, count: usize) -> Target {
    let rest = |module: &ModuleInstance| module.steps()[count..].iter().cloned().collect();
    match target {
        Target::Module(module) => Target::Module(rest(module)),
        Target::Resource(it) => Target::Resource(AbsResource { module: rest(&it.module), ..it.clone() }),
        Target::Instance(it) => {
            Target::Instance(AbsResourceInstance { module: rest(&it.module), ..it.clone() })
        }
    }
}

/// Whether the block means the same for any call: it has no keys but a first index, or the module fixes them.
fn has_own_keys(module: &Config, from: &Target, to: &Target) -> bool {
    let keys = |target: &Target| -> Vec<InstanceKey> {
        let (module, last) = match target {
            Target::Module(module) => (module, None),
            Target::Resource(it) => (&it.module, None),
            Target::Instance(it) => (&it.module, Some(&it.key)),
        };
        module.steps().iter().map(|step| &step.key).chain(last).cloned().collect()
    };
    let repetition = match to {
        Target::Instance(it) if it.module.is_root() => {
            module.module.resources.get(&it.resource).map(|it| &it.repetition)
        }
        Target::Module(it) if it.steps().len() == 1 => {
            module.module.module_calls.get(&it.steps()[0].name).map(|it| &it.repetition)
        }
        _ => None,
    };
    [from, to].into_iter().flat_map(keys).all(|key| matches!(key, InstanceKey::None | InstanceKey::Int(0)))
        || repetition.and_then(|it| it.expr()).is_some_and(|expr| expr.free_traversals().is_empty())
}
