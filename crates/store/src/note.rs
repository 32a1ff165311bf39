//! The note in a remote state of what an apply is about to create, for whoever comes after it without its journal.
//!
//! It is written before the first change, shrinks with each snapshot and goes with the last write. It travels beside
//! the [`State`] and never in it, so plans, merges and journals do not see it. It holds addresses alone, and a key
//! cannot be sensitive.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Kind};
use terrane_state::{Json, State};

use crate::RunId;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Note {
    /// Several, if an apply was interrupted after another, or ran beside it without a lock.
    applies: BTreeMap<RunId, Unfinished>,
    is_unreadable: bool,
}

/// The creates of one apply whose results the state does not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Unfinished {
    who: String,
    started: String,
    #[serde(default)]
    creates: BTreeSet<AbsResourceInstance>,
    /// These addresses had an object already, so finding one there says nothing.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    replaces: BTreeSet<AbsResourceInstance>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    version: u32,
    applies: BTreeMap<RunId, Unfinished>,
}

impl Unfinished {
    fn addresses(&self) -> impl Iterator<Item = &AbsResourceInstance> {
        self.creates.iter().chain(&self.replaces)
    }

    fn is_settled(&self) -> bool {
        self.addresses().next().is_none()
    }

    fn retain(&mut self, keeps: impl Fn(&AbsResourceInstance) -> bool) {
        self.creates.retain(&keeps);
        self.replaces.retain(&keeps);
    }
}

impl Note {
    pub fn decode(json: Option<Json>) -> Note {
        let Some(json) = json else { return Note::default() };
        match serde_json::from_str(json.as_str()) {
            Ok(Document { version: FORMAT, applies }) => Note { applies, is_unreadable: false },
            _ => Note { applies: BTreeMap::new(), is_unreadable: true },
        }
    }

    pub fn encode(&self) -> Option<Json> {
        let document = Some(Document { version: FORMAT, applies: self.applies.clone() });
        Json::parse(&serde_json::to_string(&document.filter(|it| !it.applies.is_empty())?).ok()?).ok()
    }

    /// Adds what `run` is about to create, starting from `state`.
    pub fn announce(&mut self, run: &RunId, who: String, addresses: Vec<AbsResourceInstance>, state: &State) {
        let started = format!("{:.0}", jiff::Timestamp::now());
        let own =
            self.applies.entry(run.clone()).or_insert(Unfinished { who, started, ..Unfinished::default() });
        for address in addresses {
            let is_taken = state.object(&address, None).is_some();
            if is_taken { &mut own.replaces } else { &mut own.creates }.insert(address);
        }
    }

    /// An object has come to this address.
    pub fn settle(&mut self, address: &AbsResourceInstance) {
        for apply in self.applies.values_mut() {
            apply.creates.remove(address);
            apply.replaces.remove(address);
        }
    }

    pub fn settle_all(&mut self) {
        self.applies.values_mut().for_each(|apply| apply.retain(|_| false));
    }

    /// Settles the creates whose address has an object.
    pub fn settle_by(&mut self, state: &State) {
        self.applies
            .values_mut()
            .for_each(|apply| apply.creates.retain(|it| state.object(it, None).is_none()));
    }

    /// For when it is known which creates of `run` were begun and never answered.
    pub fn narrow(&mut self, run: &RunId, is_open: impl Fn(&AbsResourceInstance) -> bool) {
        self.applies.get_mut(run).into_iter().for_each(|apply| apply.retain(&is_open));
    }

    /// What `own` writes in place of `stored`. Runs that it has not seen keep their entries, and it brings back none
    /// but its own, since their runs may have ended meanwhile.
    pub fn after(&self, stored: &Note, own: &RunId, is_under_way: bool) -> Note {
        let mut applies = stored.applies.clone();
        applies.retain(|run, apply| {
            let Some(known) = self.applies.get(run) else { return true };
            apply.retain(|it| known.creates.contains(it) || known.replaces.contains(it));
            run != own && !apply.is_settled()
        });
        let entry = self.applies.get(own).filter(|apply| is_under_way || !apply.is_settled());
        applies.extend(entry.map(|apply| (own.clone(), apply.clone())));
        Note { applies, is_unreadable: false }
    }

    /// Where an object may exist that the state does not hold.
    pub fn addresses(&self) -> BTreeSet<AbsResourceInstance> {
        self.applies.values().flat_map(Unfinished::addresses).cloned().collect()
    }

    /// The runs that may have made such an object.
    pub fn runs(&self) -> Vec<RunId> {
        self.applies.iter().filter(|(_, apply)| !apply.is_settled()).map(|(run, _)| run.clone()).collect()
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        const SUMMARY: &str = "An apply was interrupted";
        if self.is_unreadable {
            let detail = "The state has the note of an apply that did not end, in a form that this terrane cannot read.";
            let hint =
                "Run \"terrane recover\" with the version that wrote it. The next write drops the note.";
            return Some(Diagnostic::warning(SUMMARY, detail).hint(hint));
        }
        let Unfinished { who, started, .. } = self.applies.values().max_by_key(|apply| &apply.started)?;
        let count = self.addresses().len();
        let objects = if count == 1 { "1 object".to_owned() } else { format!("{count} objects") };
        let detail = format!(
            "The apply that {} began at {} has not ended. {objects} may exist without being in the state.",
            who.escape_debug(),
            started.escape_debug(),
        );
        Some(Diagnostic::warning(SUMMARY, detail).of_kind(Kind::Unrecorded).hint(match count {
            0 => "So \"terrane recover\" has nothing to look for, and the next apply finishes the work.",
            _ => "Unless it is still running, \"terrane recover\" looks for them. An apply creates again each that it does not import.",
        }))
    }
}
