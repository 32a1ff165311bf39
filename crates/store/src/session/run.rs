//! What a run knows in memory: its view of the state, and its history.

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_state::{Mutation, State, Update};

use super::Coverage;
use crate::RunId;
use crate::journal::{Cause, Change, Entry, History, Sequence};
use crate::note::Note;

#[derive(Default)]
pub(super) struct Run {
    /// `None` until the run first changes something or begins an apply.
    pub view: Option<State>,
    pub history: History,
    /// The last changes that have reached the backend.
    pub stored: Sequence,
    /// The last changes that it took over from dead runs.
    pub recovered: Sequence,
    pub has_begun: bool,
    /// The creates without a result in `view`: those that earlier runs noted, and its own.
    pub note: Note,
    /// What the next apply creates, until that is in the note.
    pub expected: Vec<AbsResourceInstance>,
    /// Its own entry stays in the note even when nothing is left in it.
    pub is_under_way: bool,
    /// Why no further operation may start.
    halted: Option<Diagnostic>,
}

impl Run {
    pub fn new(history: History, note: Note) -> Run {
        Run { history, note, ..Run::default() }
    }

    /// Makes `target` the run's view, and returns the entry for what that changes.
    pub fn advance(&mut self, initial: &State, target: &State, cause: Cause) -> Option<Entry> {
        let view = self.view.as_ref().unwrap_or(initial);
        let changes = view.updates_to(target).into_iter().map(|it| Change::to(view, it, cause)).collect();
        self.view = Some(target.clone());
        self.add(changes)
    }

    /// Applies updates, and returns their entry unless they neither change nor settle anything.
    pub fn record(&mut self, initial: &State, updates: Vec<Update>) -> Option<Entry> {
        let view = self.view.get_or_insert_with(|| initial.clone());
        let mut changes = Vec::with_capacity(updates.len());
        for update in updates {
            let Some(cause) = cause_of(&update, view, &self.history) else { continue };
            let change = Change::to(view, update, cause);
            view.apply(&change.update);
            changes.push(change);
        }
        self.add(changes)
    }

    /// Adds changes to the history, and returns their entry for the journal.
    pub fn add(&mut self, changes: Vec<Change>) -> Option<Entry> {
        for change in changes.iter().filter(|it| it.is_arrival() && !it.cause.is_another_runs()) {
            if let Update::Object { addr, deposed: None, .. } = &change.update {
                self.note.settle(addr);
            }
        }
        self.history.next_entry(changes).inspect(|entry| self.history.add(entry.clone()))
    }

    pub fn is_stored(&self) -> bool {
        self.stored == self.history.latest()
    }

    pub fn may_start(&self) -> Result<(), Diagnostic> {
        self.halted.clone().map_or(Ok(()), Err)
    }

    /// Refuses every further intent.
    pub fn halt(&mut self, reason: Diagnostic) {
        self.halted.get_or_insert(reason);
    }

    /// Leaves in the note only the creates of run `own` that got no answer. A whole apply answers all others too.
    pub fn close_note(&mut self, own: &RunId, coverage: Coverage) {
        self.is_under_way = false;
        let History { open, interrupted, .. } = &self.history;
        self.note.narrow(own, |address| {
            [open, interrupted].iter().any(|it| it.get(&(address.clone(), None)) == Some(&Mutation::Create))
        });
        if coverage == Coverage::Whole {
            self.note.settle_all();
        }
    }

    /// Forgets the interrupted operations that this run has answered. No refresh can find what an interrupted
    /// create left, so it takes a whole apply, or an object at that address.
    pub fn settle_interrupted(&mut self, coverage: Coverage) {
        let mut interrupted = std::mem::take(&mut self.history.interrupted);
        match coverage {
            Coverage::Whole => {
                interrupted.clear();
                self.history.earlier_actions.clear();
            }
            Coverage::Refresh => interrupted.retain(|_, mutation| *mutation == Mutation::Create),
            Coverage::Part | Coverage::Failed => {}
        }
        if coverage != Coverage::Failed && !interrupted.is_empty() {
            for change in self.history.changes_after(self.recovered) {
                let is_answered =
                    |key| interrupted.get(key) != Some(&Mutation::Create) || change.is_arrival();
                if let Some(key) = change.key().as_ref().filter(|key| is_answered(*key)) {
                    interrupted.remove(key);
                }
            }
        }
        self.history.interrupted = interrupted;
    }
}

/// `None` if the update neither changes nor settles anything.
fn cause_of(update: &Update, view: &State, history: &History) -> Option<Cause> {
    let (addr, deposed, provider, object) = match update {
        Update::Object { addr, deposed, provider, object } => (addr, *deposed, provider, object.as_ref()),
        Update::Output { name, output } => {
            return (view.outputs.get(name) != output.as_ref()).then_some(Cause::Bookkeeping);
        }
    };
    let earlier = view.object(addr, deposed);
    let is_rebound = view.instance(addr).is_some_and(|instance| instance.provider != *provider);
    // The built-in provider's operations have no intent.
    let is_new = || {
        provider.config.provider.is_builtin()
            && deposed.is_none()
            && object.is_some_and(|object| earlier.is_none_or(|earlier| !earlier.is_view_of(object)))
    };
    history.cause_of_result(&(addr.clone(), deposed), earlier != object).or_else(|| {
        (earlier != object || is_rebound).then(|| if is_new() { Cause::Created } else { Cause::Bookkeeping })
    })
}
