//! Move discovery: finding out which stored objects the configuration now declares under other addresses.
//!
//! A plan that replaces nothing proves that a move is *possible*, and not that it was *meant*: any password
//! fits any other. A missed move is a nuisance and a wrong one a disaster, so whatever stays in doubt is
//! reported and left alone.
//!
//! | word | meaning |
//! | --- | --- |
//! | survey | A plan that carries on where an ordinary one fails, and keeps each instance's configuration. |
//! | source | A stored object that the plan would destroy or replace. |
//! | destination | A declared instance that the plan would give a new object. |
//! | bystander | An object that stays where it is. |
//! | fit | A source that the provider would keep at a destination. |
//! | twins | Sources, or destinations, with the same values. They form a class and cost one question. |
//! | referrer | An object that holds a value which a provider made up for another, such as its id. |
//! | placement | Where sources are taken to be. A survey of a placement knows the values that follow from it. |
//!
//! [`discover`] works in four steps, and stores nothing:
//!
//! 1. `inventory` surveys each [`RootModule`], and lists the sources and destinations.
//! 2. `fits` asks the providers which could stand where, and `rivals` groups those that compete.
//! 3. `search` matches in rounds, since each match makes more values known. An exact fit without a rival is
//!    a move, and `ties` and `referrers` tell twins apart. A fit with an edit needs evidence of identity from
//!    `names`, `referrers` or `namesakes`. Without it, or in a `turnover`, it is one of the `suggestions`.
//! 4. `proof` says the moves in the fewest `blocks`, and plans with exactly that text.
//!
//! Then `handover` looks at what is left for objects that change their type, and `passes` takes turns
//! between the two.
//!
//! [`rearrange`] gives the states after the moves that no block can express.
//!
//! [`recover`] finds import keys as `handover` does, for the objects that an interrupted apply never recorded.
//!
//! Internal to terrane: this crate offers no public API.

mod blocks;
mod cache;
mod commands;
mod comparison;
mod dependencies;
mod findings;
mod fits;
mod groups;
mod handover;
mod hint;
mod ids;
mod ignore;
mod in_modules;
mod index;
mod inventory;
mod leaves;
mod lost_providers;
mod names;
mod namesakes;
mod new_outputs;
mod passes;
mod proof;
mod rearrange;
mod recover;
mod referrers;
mod rivals;
mod scopes;
mod search;
mod secrets;
mod suggestions;
mod ties;
mod turnover;
mod unequal_providers;
mod written;

use terrane_diag::Diagnostics;
use terrane_engine::{Context, Surveyor};

pub use commands::commands;
pub use findings::{
    Ambiguity, Doubt, Evidence, Findings, Location, MissReason, Move, NearMiss, Obstacle, RootChanges,
    RootModule, Suggestion,
};
pub use handover::{Handover, HandoverKind};
pub use hint::{move_hint, rename_hint};
pub use ids::RootId;
pub use ignore::IgnoreRule;
pub use in_modules::{ModuleBlocks, ModuleFolders, move_into_modules};
pub use new_outputs::new_outputs;
pub use proof::Reload;
pub use rearrange::{Rearrangement, rearrange};
pub use recover::{Recovered, Salvage, Uncertainty, recover};

/// Says whether to take a suggestion. It is asked once for each.
pub type Accept<'a> = dyn Fn(&Suggestion) -> Result<bool, Diagnostics> + 'a;

pub struct Options<'a> {
    pub rules: &'a [IgnoreRule],
    pub refresh: bool,
    pub reload: &'a Reload<'a>,
    pub accept: &'a Accept<'a>,
}

pub fn discover(roots: &[RootModule<'_>], options: &Options<'_>) -> Result<Findings, Diagnostics> {
    let providers: Vec<_> = roots.iter().map(|root| cache::remembering(root.context.providers)).collect();
    let roots: Vec<RootModule<'_>> = (roots.iter().zip(&providers))
        .map(|(root, providers)| RootModule {
            context: Context { providers, ..root.context.clone() },
            ..*root
        })
        .collect();
    passes::search(&roots, options)
}

fn search_within_types(roots: &[RootModule<'_>], options: &Options<'_>) -> Result<Findings, Diagnostics> {
    let (mut surveyors, mut first) = (Vec::new(), Vec::new());
    for root in roots {
        let surveyor = Surveyor::new(&root.context, root.state, root.inputs)?;
        let mut survey = surveyor.first_survey(root.state, options.refresh);
        if options.refresh {
            survey = lost_providers::survey_with_successors(root, &surveyor, survey);
        }
        if !survey.move_faults.is_empty() {
            return Err(with_advice(survey.move_faults));
        }
        surveyors.push(surveyor);
        first.push(survey);
    }
    let inventory = inventory::Inventory::new(roots, &surveyors, &first);
    let mut conclusion = search::Search::new(&inventory, options.rules).run(options.accept)?;
    conclusion.near_misses.extend(unequal_providers::near_misses(&inventory, &conclusion));
    proof::prove(&inventory, conclusion, options.reload)
}

/// Old blocks that contradict the configuration stop every plan, so they stop the search too.
fn with_advice(mut faults: Diagnostics) -> Diagnostics {
    for fault in faults.iter_mut() {
        fault.hint = Some(
            "If this block is out of date, as after a rename that was undone, remove it and run automove \
             again. That finds any move which is still needed."
                .into(),
        );
    }
    faults
}
