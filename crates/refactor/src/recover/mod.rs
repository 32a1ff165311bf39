//! Finding the objects that an interrupted apply may have made and never recorded.
//!
//! Each is looked for under the name that its configuration gives it. What is found may give names to others, as a
//! bucket's id does to its policy, so the search goes in rounds. Last, a real plan with the `import` blocks lets the
//! guard judge them. Providers are only asked to import, to read and to plan.

mod names;
mod proof;
mod search;

use std::collections::{BTreeMap, BTreeSet};

use terrane_addr::AbsResourceInstance;
use terrane_config::{Config, When};
use terrane_diag::{Diagnostic, Diagnostics, Severity};
use terrane_engine::{Action, Importing, Survey, Surveyor, attribute_name};
use terrane_state::State;
use terrane_value::Value;

use self::search::Searcher;
use crate::handover::keys::Found;
use crate::handover::{Entry, Outlook};
use crate::{RootId, RootModule};

#[derive(Default)]
pub struct Salvage {
    pub found: BTreeMap<AbsResourceInstance, Recovered>,
    pub uncertain: BTreeMap<AbsResourceInstance, Uncertainty>,
    /// The `import` blocks that the configuration lacks.
    pub blocks: String,
    pub warnings: Diagnostics,
}

pub struct Recovered {
    /// `None` if the configuration has an `import` block for it already.
    pub key: Option<Importing>,
    /// The arguments that the next apply changes in place.
    pub edits: Vec<String>,
    /// An import runs none, and the apply may not have come to them.
    pub has_provisioners: bool,
}

/// Why an address gets no `import` block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Uncertainty {
    NotFound,
    /// Its name is generated, secret, or comes from an object that was not found.
    Unnamed,
    /// The provider finds an object under any name, or keeps none outside the state.
    Unverifiable,
    /// An object has that name, but it is another or would be replaced.
    Unfit,
    /// That object has another address.
    Managed,
    /// The state has the object that it was to replace.
    Occupied,
    /// The same, but that object is gone.
    Displaced,
    /// The configuration no longer declares it, or it cannot be planned.
    Unplanned,
    /// The plan with its block has this error.
    Refused(String),
}

impl Salvage {
    pub fn block_count(&self) -> usize {
        self.found.values().filter(|it| it.key.is_some()).count()
    }
}

/// `reload` gives the configuration with some blocks added.
pub fn recover(
    root: &RootModule<'_>,
    addresses: &BTreeSet<AbsResourceInstance>,
    reload: &dyn Fn(&str) -> Result<Config, Diagnostics>,
) -> Result<Salvage, Diagnostics> {
    let surveyor = Surveyor::new(&root.context, root.state, root.inputs)?;
    let mut survey = surveyor.first_survey(root.state, true);
    let refreshed = survey.state.clone();
    let uncertain = addresses.iter().map(|address| (address.clone(), Uncertainty::Unplanned)).collect();
    let mut rounds = Rounds {
        root,
        surveyor: &surveyor,
        searcher: Searcher::default(),
        tried: BTreeMap::new(),
        salvage: Salvage { uncertain, ..Salvage::default() },
    };
    while let Some(state) = rounds.search(&survey) {
        survey = surveyor.survey(state);
    }
    if root.context.interrupt.is_requested() {
        return Err(Diagnostic::error(
            "Interrupted",
            "The search was not finished, and nothing was written.",
        )
        .into());
    }
    let mut salvage = rounds.salvage;
    let is_unplanned = |why: &Uncertainty| *why == Uncertainty::Unplanned;
    if survey.diagnostics.has_errors()
        && salvage.found.is_empty()
        && salvage.uncertain.values().any(is_unplanned)
    {
        return Err(survey.diagnostics);
    }
    survey.diagnostics.retain(Diagnostic::is_error);
    survey.diagnostics.iter_mut().for_each(|error| error.severity = Severity::Warning);
    salvage.warnings = survey.diagnostics;
    proof::prove(root, &refreshed, reload, salvage)
}

struct Rounds<'r> {
    root: &'r RootModule<'r>,
    surveyor: &'r Surveyor<'r>,
    searcher: Searcher,
    /// The configuration with which each instance was last looked for.
    tried: BTreeMap<AbsResourceInstance, Value>,
    salvage: Salvage,
}

impl Rounds<'_> {
    /// Gives the state with what this round found, unless another round would be in vain.
    fn search(&mut self, survey: &Survey) -> Option<State> {
        let (context, stored) = (&self.root.context, self.root.state);
        let outlook =
            Outlook { root: RootId(0), context, surveyor: self.surveyor, survey, stored, refresh: true };
        self.sort_out(survey);
        let mut entries = outlook.destinations();
        entries.retain(|entry| {
            self.salvage.uncertain.get(entry.address()).is_some_and(|why| *why != Uncertainty::Displaced)
                && (self.tried.insert(entry.address().clone(), entry.config().clone()))
                    .is_none_or(|earlier| !earlier.is_identical(entry.config()))
        });
        let mut state = survey.state.clone();
        let known = self.salvage.found.len();
        for (entry, result) in entries.iter().zip(self.searcher.search_all(&outlook, &entries)) {
            if let Err(why) = result.and_then(|found| self.adopt(entry, found, &mut state)) {
                self.salvage.uncertain.insert(entry.address().clone(), why);
            }
        }
        (self.salvage.found.len() > known && !self.salvage.uncertain.is_empty()).then_some(state)
    }

    /// Deals with the addresses for which there is nothing to look for, or no import could work.
    fn sort_out(&mut self, survey: &Survey) {
        for change in survey.instances.iter().map(|it| &it.change) {
            let Some(why) = self.salvage.uncertain.get_mut(&change.address) else { continue };
            let is_stored =
                self.root.state.object(change.moved_from.as_ref().unwrap_or(&change.address), None);
            if change.importing.is_some() {
                self.count_as_found(&change.address, None, Vec::new());
            } else if is_stored.is_some() {
                *why = if change.action == Action::Create {
                    Uncertainty::Displaced
                } else {
                    Uncertainty::Occupied
                };
            }
        }
    }

    fn adopt(&mut self, entry: &Entry<'_>, found: Found, state: &mut State) -> Result<(), Uncertainty> {
        let object = self.surveyor.encode(entry.surveyed, &found.object).ok_or(Uncertainty::Unfit)?;
        state.set_object(entry.address(), None, &entry.surveyed.change.provider, Some(object.into()));
        let edited =
            found.edits.iter().map(|edit| attribute_name(&edit.path.iter().take(1).cloned().collect()));
        self.count_as_found(
            entry.address(),
            Some(found.key),
            Vec::from_iter(edited.collect::<BTreeSet<_>>()),
        );
        Ok(())
    }

    fn count_as_found(&mut self, address: &AbsResourceInstance, key: Option<Importing>, edits: Vec<String>) {
        let block = self.root.context.config.resource(&address.config());
        let has_provisioners =
            block.is_some_and(|it| it.provisioners.iter().any(|it| it.when == When::Create));
        self.salvage.uncertain.remove(address);
        self.salvage.found.insert(address.clone(), Recovered { key, edits, has_provisioners });
    }
}
