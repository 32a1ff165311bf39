//! Following a planned change back to its cause.
//!
//! A plan holds each object before and after, but nothing keeps what a variable was, or what a line said. So the search
//! starts from a part of a value that is known to differ, and goes backwards: from an attribute to its expression
//! (`objects`), through the part of the expression that gives that part of the value (`expressions`, `calls`), to what it
//! refers to (`references`). Each object or named value on the way is a *hop*, and is visited once for each part.
//!
//! Where an expression mixes its operands, evidence decides. An object that changes is a cause beyond doubt, and one that
//! does not is none. Variables and literals stay candidates, unless an unchanged attribute vouches for them (`witnesses`).

mod arguments;
mod calls;
mod chain;
mod expressions;
mod objects;
mod parts;
mod references;
mod scene;
mod trail;
mod witnesses;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostics;
use terrane_state::State;
use terrane_value::Str;

use self::parts::Part;
use self::scene::Scene;
use self::trail::Tracer;
use crate::graph::Graph;
use crate::walk::ProviderPool;
use crate::{Cause, FirstCauses, Inputs, Link, PlannedRoot, RootId};

/// Of one block, only this many replacements get a first cause, so that a digest costs less than its plan.
const MOST_TRACED: usize = 1000;

/// What `why` is asked about.
pub enum Inquiry {
    Object(AbsResourceInstance),
    Output(Str),
}

/// The chain from a change to its causes: each link comes before its sources. Empty if nothing changes.
pub fn why(roots: &[PlannedRoot<'_>], root: RootId, inquiry: &Inquiry) -> Result<Vec<Link>, Diagnostics> {
    with_tracer(roots, |tracer| {
        let found = match inquiry {
            Inquiry::Object(address) => tracer.object(root, address),
            Inquiry::Output(name) => {
                let is_changed =
                    roots[root.index()].plan.outputs.get(name).is_some_and(|it| it.action.is_change());
                if !is_changed {
                    Default::default()
                } else {
                    tracer.root_output(root, name, &Part::default())
                }
            }
        };
        tracer.chain(&found)
    })
}

pub fn first_causes(roots: &[PlannedRoot<'_>]) -> Result<FirstCauses, Diagnostics> {
    let mut wanted = Vec::new();
    for (position, root) in roots.iter().enumerate() {
        let mut traced = FxHashMap::<_, usize>::default();
        for change in root.plan.changes.iter().filter(|it| it.action.is_replace()) {
            let count =
                traced.entry((change.address.config(), &change.replace_paths, change.reason)).or_default();
            *count += 1;
            wanted.extend((*count <= MOST_TRACED).then_some((RootId::new(position), &change.address)));
        }
    }
    if wanted.is_empty() {
        return Ok(FirstCauses::default());
    }
    with_tracer(roots, |tracer| {
        let first_cause = |(root, address): (RootId, &AbsResourceInstance)| {
            let found = tracer.object(root, address);
            ((root, address.clone()), tracer.first_cause(&found))
        };
        share_certainty(wanted.into_iter().map(first_cause).collect())
    })
}

/// A cause that is certain for one replacement is no mere candidate for the others.
fn share_certainty(mut all: FirstCauses) -> FirstCauses {
    let ends = all.values().flat_map(|first| &first.ends);
    let certain: FxHashSet<_> = ends.filter(|(.., cause)| cause.is_certain).cloned().collect();
    for first in all.values_mut() {
        let upgraded = first.ends.drain(..).map(|(root, address, cause)| {
            let sure = (root, address, Cause { is_certain: true, ..cause.clone() });
            if certain.contains(&sure) { sure } else { (root, sure.1, cause) }
        });
        let mut ends = Vec::from_iter(upgraded.collect::<IndexSet<_>>());
        ends.sort_by_key(|(.., cause)| !cause.is_certain);
        first.ends = ends;
    }
    all
}

fn with_tracer<R>(
    roots: &[PlannedRoot<'_>],
    work: impl FnOnce(&mut Tracer<'_, '_>) -> R,
) -> Result<R, Diagnostics> {
    let graphs = roots.iter().map(|root| Graph::build(&root.context, &State::default()));
    let graphs = graphs.collect::<Result<Vec<_>, _>>()?;
    let inputs: Vec<Inputs> = roots.iter().map(scene::inputs).collect();
    let pools: Vec<ProviderPool> = roots.iter().map(|_| ProviderPool::default()).collect();
    let scenes: Vec<Scene<'_>> =
        (0..roots.len()).map(|at| Scene::new(&roots[at], &graphs[at], &pools[at], &inputs[at])).collect();
    Ok(work(&mut Tracer::new(&scenes)))
}
