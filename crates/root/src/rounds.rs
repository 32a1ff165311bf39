//! Telling whether one more round of a run with `-allow-deferral` gets any further.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_engine::{Action, Plan, PlanOptions};

/// Keys that are new in every round would otherwise pass for progress for ever.
const MOST_ROUNDS: usize = 100;
const MOST_LISTED: usize = 20;

#[derive(Default)]
pub struct Rounds {
    count: usize,
    /// For each set of things that waited, what was changed meanwhile.
    changed: BTreeMap<BTreeSet<String>, HashSet<(String, Action)>>,
}

impl Rounds {
    /// The number of the round that was admitted last, from 1.
    pub fn number(&self) -> usize {
        self.count
    }

    /// Takes the plans of one round, each with its root's name if there are several. Fails if they wait for the same
    /// things as an earlier round, and only do again what was done then.
    pub fn admit<'p>(
        &mut self,
        plans: impl IntoIterator<Item = (Option<&'p str>, &'p Plan)>,
    ) -> Result<(), Diagnostics> {
        self.count += 1;
        let (mut waiting, mut changes) = (BTreeSet::new(), Vec::new());
        for (root, plan) in plans {
            let placed = |name: String| root.map_or_else(|| name.clone(), |root| format!("{name} in {root}"));
            waiting.extend(plan.deferred.names().into_iter().map(placed));
            changes.extend(changes_of(plan).map(|(name, action)| (placed(name), action)));
        }
        if waiting.is_empty() {
            return Ok(());
        }
        let list = listed(&waiting);
        let earlier = self.changed.entry(waiting).or_default();
        let before = earlier.len();
        let is_idle = changes.is_empty();
        earlier.extend(changes);
        let cause = if is_idle {
            "This round changes nothing".to_owned()
        } else if earlier.len() == before {
            "This round only repeats the changes of an earlier one".to_owned()
        } else if self.count > MOST_ROUNDS {
            format!("{MOST_ROUNDS} rounds are the limit")
        } else {
            return Ok(());
        };
        let error =
            Diagnostic::error("No further round can help", format!("{cause}, and these still wait:{list}"));
        let hint = "What earlier rounds did is stored. Look for a value that is new in every plan, such as timestamp() or uuid().";
        Err(error.hint(hint).into())
    }
}

fn changes_of(plan: &Plan) -> impl Iterator<Item = (String, Action)> {
    let objects = plan
        .changes
        .iter()
        .filter(|it| it.action.is_change() || it.moved_from.is_some() || it.importing.is_some());
    let outputs = plan.outputs.iter().filter(|(_, it)| it.action.is_change());
    (objects.map(|it| (it.address.to_string(), it.action)))
        .chain(outputs.map(|(name, it)| (format!("output.{name}"), it.action)))
}

fn listed(names: &BTreeSet<String>) -> String {
    let more = (names.len() > MOST_LISTED).then(|| format!("and {} more", names.len() - MOST_LISTED));
    names.iter().take(MOST_LISTED).chain(&more).map(|name| format!("\n  - {name}")).collect()
}

/// Takes out of `options` what `applied` has done, and no later round may do again.
pub fn carry_over(options: &mut PlanOptions<'_>, applied: &Plan) {
    let waits = |address: &terrane_addr::AbsResourceInstance| {
        applied.deferred.changes.iter().any(|it| it.change.address.config() == address.config())
    };
    // A pattern means the objects that there were, and not those that the rounds make.
    for pattern in std::mem::take(&mut options.replace_matching) {
        let stored = applied.prior_state.instances().map(|(address, _)| address);
        options.replace.extend(stored.filter(|it| it.resource.is_managed() && pattern.contains(it)));
    }
    options
        .replace
        .retain(|address| waits(address) && !applied.change(address).is_some_and(|it| it.action.creates()));
}
