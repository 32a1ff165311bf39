//! Which suggested moves the user takes: those that `-accept` names, and those approved in a terminal.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::str::FromStr;

use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_refactor::{Evidence, Findings, Location, Suggestion};
use terrane_root::{Frontend, failure};
use terrane_view::automove::{location_name, reasons};

use crate::ui::Ui;

/// The value of `-accept`: `ADDRESS` or `DIR:ADDRESS`.
#[derive(Clone)]
pub struct Accepted {
    folder: Option<String>,
    address: AbsResourceInstance,
}

impl FromStr for Accepted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // Both a folder and a key can hold a colon.
        let splits = text.match_indices(':').map(|(at, _)| (Some(&text[..at]), &text[at + 1..]));
        let mut readings = [(None, text)].into_iter().chain(splits).filter_map(|(folder, address)| {
            Some(Accepted { folder: folder.map(str::to_owned), address: address.trim().parse().ok()? })
        });
        readings.next().ok_or_else(|| "it is neither ADDRESS nor DIR:ADDRESS of a resource instance".into())
    }
}

pub struct Choices<'c> {
    accepted: &'c [Accepted],
    /// By root.
    folders: &'c [String],
    /// `None` if nobody is asked.
    ui: Option<&'c Ui>,
    /// A search can be repeated, and a question is not.
    answers: RefCell<BTreeMap<(Location, Location), bool>>,
}

impl<'c> Choices<'c> {
    pub fn new(accepted: &'c [Accepted], folders: &'c [String], ui: Option<&'c Ui>) -> Self {
        Choices { accepted, folders, ui, answers: RefCell::default() }
    }

    pub fn takes(&self, suggestion: &Suggestion) -> Result<bool, Diagnostics> {
        if self.accepted.iter().any(|it| self.names(it, &suggestion.from)) {
            return Ok(true);
        }
        let Some(ui) = self.ui else { return Ok(false) };
        let pair = (suggestion.from.clone(), suggestion.to.clone());
        if let Some(&answer) = self.answers.borrow().get(&pair) {
            return Ok(answer);
        }
        let [from, to] = [&pair.0, &pair.1].map(|it| location_name(self.folders, it));
        let explanation =
            reasons(suggestion) + "Only 'yes' moves it. Otherwise it is destroyed, and a new one is made.";
        let answer = ui.ask(&format!("Is {to} the same object as {from}?"), &explanation, false)?;
        let is_taken = answer.is_some_and(|it| it.trim() == "yes");
        self.answers.borrow_mut().insert(pair, is_taken);
        Ok(is_taken)
    }

    /// Fails unless each `-accept` names one move, since a script that names none would go on to destroy the object.
    pub fn check(&self, findings: &Findings) -> Result<(), Diagnostics> {
        for accepted in self.accepted {
            let moves: Vec<_> = findings.moves.iter().filter(|it| self.names(accepted, &it.from)).collect();
            let address = &accepted.address;
            if moves.is_empty() {
                let detail = format!(
                    "-accept names {address}, but no move from there is suggested. Nothing was changed."
                );
                let hint = "Run without -accept to see the suggestions. One that was accepted before needs no -accept.";
                return Err(Diagnostic::error("No such suggestion", detail).hint(hint).into());
            }
            if moves.iter().filter(|it| it.evidence == Evidence::Accepted).count() > 1 {
                let detail =
                    format!("Several folders have a suggestion for {address}. Write -accept=DIR:{address}.");
                return Err(failure("Ambiguous -accept", detail));
            }
        }
        Ok(())
    }

    fn names(&self, accepted: &Accepted, from: &Location) -> bool {
        let is_same =
            |folder: &String| std::path::Path::new(folder) == std::path::Path::new(&self.folders[from.root]);
        accepted.address == from.address && accepted.folder.as_ref().is_none_or(is_same)
    }
}
