//! Random refactors with a known answer. Each applies a generated configuration, refactors it, and compares
//! the moves that are found with those that were made.
//!
//! `TERRANE_REFACTORS` sets how many are tried, and `TERRANE_REFACTOR_SEED` the first seed. A run of one
//! refactor prints it.

mod author;
mod engine;
mod oracle;
mod render;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use terrane_config::Snapshot;
use terrane_diag::Diagnostics;
use terrane_engine::Action;
use terrane_refactor::{Findings, Suggestion, rearrange};
use terrane_state::State;

use author::Author;
use oracle::{Answer, Oracle};
use render::render;
use world::{Identity, World};

#[derive(Default)]
struct Tally {
    /// Refactors that were drawn again, because they cannot be told from a simpler one.
    redrawn: usize,
    moved: usize,
    found: usize,
    decidable: usize,
    /// Suggested pairs of different objects: the wrong moves that evidence of identity has prevented.
    strangers: usize,
    missed: Vec<String>,
    faults: Vec<String>,
}

/// Blocks that form a cycle with a module's own, and a twin that is told apart by the object that it displaces.
const ONCE_FAILING: [u64; 4] = [302_544, 312_133, 313_109, 317_404];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn no_move_is_wrong_and_nearly_all_decidable_ones_are_found() {
    let (first, count) = (setting("TERRANE_REFACTOR_SEED", 0), setting("TERRANE_REFACTORS", 100));
    let mut tally = Tally::default();
    let once_failing = ONCE_FAILING.into_iter().filter(|_| std::env::var_os("TERRANE_REFACTORS").is_none());
    for seed in (first..first + count).chain(once_failing) {
        let mut author = Author::new(seed);
        let old = author.configuration();
        let (new, answer) = loop {
            let new = author.refactor(&old);
            match Oracle::new(&old, &new).answer() {
                Some(answer) => break (new, answer),
                None => tally.redrawn += 1,
            }
        };
        if count == 1 {
            print(&old, &new);
        }
        if let Err(errors) = tally.add(seed, &old, &new, &answer) {
            tally
                .faults
                .extend(errors.iter().map(|it| format!("seed {seed}: {}: {}", it.summary, it.detail)));
        }
    }
    let Tally { redrawn, moved, found, decidable, strangers, missed, faults } = tally;
    println!("{}", missed.join("\n"));
    println!("{count} refactors ({redrawn} drawn again) made {moved} moves, of which {found} were found.");
    println!("{} of {decidable} decidable moves were found.", decidable - missed.len());
    println!("{strangers} pairs of strangers fitted, and were only suggested.");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(missed.len() * 100 <= decidable, "more than 1% of the decidable moves were missed");
}

impl Tally {
    fn add(&mut self, seed: u64, old: &World, new: &World, answer: &Answer) -> Result<(), Diagnostics> {
        let (state, files) = (engine::create(&render(old))?, render(new));
        let (before, after) = (old.addresses(), new.addresses());
        let identities: BTreeMap<&String, Identity> =
            before.iter().map(|(it, address)| (address, *it)).collect();
        let findings = engine::discover(&files, &state)?;
        if setting("TERRANE_REFACTORS", 0) == 1 {
            print_findings(&findings);
        }
        let mut found = BTreeSet::new();
        for proposed in &findings.moves {
            let (from, to) = (proposed.stored_at.to_string(), proposed.to.address.to_string());
            if after.get(&identities[&from]) == Some(&to) {
                found.insert(identities[&from]);
            } else {
                self.faults.push(format!("seed {seed}: wrong move {from} -> {to} ({:?})", proposed.evidence));
            }
        }
        let is_stranger = |it: &&Suggestion| {
            let identity = identities.get(&it.from.address.to_string());
            identity.is_some_and(|identity| after.get(identity) != Some(&it.to.address.to_string()))
        };
        self.strangers += findings.suggestions.iter().filter(is_stranger).count();
        self.moved += answer.moved.len();
        self.found += answer.moved.intersection(&found).count();
        self.decidable += answer.decidable.len();
        let missed = answer.decidable.difference(&found);
        self.missed.extend(missed.map(|it| format!("seed {seed}: missed {} -> {}", before[it], after[it])));
        let faults = aftermath(&files, &state, &findings)?;
        self.faults.extend(faults.into_iter().map(|fault| format!("seed {seed}: {fault}")));
        Ok(())
    }
}

/// With the moves made, an ordinary plan must keep each moved object and forget none, and a second search
/// must find nothing.
fn aftermath(files: &Snapshot, state: &State, findings: &Findings) -> Result<Vec<String>, Diagnostics> {
    let files = engine::with_blocks(files, &findings.roots[0].blocks);
    let rearranged = rearrange(&[state], &findings.state_moves().collect::<Vec<_>>())?.departed.remove(0);
    let plan = engine::plan(&files, &rearranged)?;
    let id_at = |state: &State, address| state.object(address, None).and_then(|object| object.id());
    let mut faults = Vec::new();
    for found in &findings.moves {
        let change = plan.changes.iter().find(|change| change.address == found.to.address);
        if !change.is_some_and(|change| matches!(change.action, Action::NoOp | Action::Update))
            || id_at(&plan.prior_state, &found.to.address) != id_at(state, &found.stored_at)
        {
            faults.push(format!("{} does not arrive at {}", found.stored_at, found.to.address));
        }
    }
    let objects =
        |state: &State| state.instances().filter(|(address, _)| address.resource.is_managed()).count();
    if objects(&plan.prior_state) != objects(state) {
        faults.push("an object is forgotten".into());
    }
    let again = engine::discover(&files, &rearranged)?.moves;
    faults.extend(
        again.iter().map(|it| format!("a second run moves {} -> {}", it.from.address, it.to.address)),
    );
    Ok(faults)
}

fn print_findings(findings: &Findings) {
    for it in &findings.moves {
        println!("Moved: {} -> {} ({:?}, {:?})", it.from.address, it.to.address, it.evidence, it.obstacle);
    }
    for it in &findings.suggestions {
        println!("Suggested: {} -> {} ({:?})", it.from.address, it.to.address, it.doubt);
    }
    println!("{}", findings.roots[0].blocks);
}

fn print(old: &World, new: &World) {
    for (title, world) in [("Before", old), ("After", new)] {
        println!("{title}:");
        let addresses = world.addresses();
        for it in world.objects() {
            println!(
                "  {} {} {:?} {:?} {:?}",
                it.identity, addresses[&it.identity], it.forcing, it.editable, it.name
            );
        }
    }
}
