//! What the journal knows of actions. They leave no trace in the state, so only it can tell what a dead run did.

use std::collections::BTreeMap;

use terrane_diag::Diagnostic;
use terrane_state::ActionStage;

use crate::bulleted;

/// How far each invocation came, by the words that name it.
pub(crate) type Actions = BTreeMap<String, ActionStage>;

pub(super) fn warning(actions: &Actions) -> Option<Diagnostic> {
    let sections = [
        (ActionStage::Started, "These were under way, so they may have run, in whole or in part:"),
        (ActionStage::Due, "These did not run, and no apply will run them, since their changes were made:"),
        (ActionStage::Finished, "These ran. One that came before a change that was not made will run again:"),
    ];
    let section = |(stage, title): (ActionStage, &str)| {
        let names: Vec<String> =
            actions.iter().filter(|(_, it)| **it == stage).map(|(name, _)| name.clone()).collect();
        (!names.is_empty()).then(|| format!("\n\n{title}{}", bulleted(&names)))
    };
    let listed: String = sections.into_iter().filter_map(section).collect();
    (!listed.is_empty()).then(|| {
        Diagnostic::warning(
            "A run with actions was interrupted",
            format!("An earlier apply did not finish.{listed}"),
        )
        .hint(
            "Look at what each did, and run those that are missing with \"terrane apply -invoke=ADDRESS\". \
             If one reads \"caller\", add -target=INSTANCE, or it runs for every instance.",
        )
    })
}
