//! What is said last, where it is read: above the prompt, and at the end of an apply that did not finish.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_diag::Diagnostics;
use terrane_engine::{Action, ActionProgress, Event, Operation, Plan, ResourceChange, RootPlan};

use super::addresses::{compact, filled};
use super::causes::one_line;
use crate::human::change::object_name;
use crate::style::{Paint, Style, put};

/// Up to this many addresses of a list are written in full, so that a search finds them.
const MOST_IN_FULL: usize = 8;
const MOST_KEYS: usize = 8;
/// Of what was done or never started. Losses and failures are never cut.
const MOST_LINES: usize = 6;

/// An object, with its root's folder.
type Listed<'a> = (Option<&'a str>, &'a AbsResourceInstance, Option<DeposedKey>);

/// How each operation of an apply ended. A create-first replacement destroys its old object under a new key.
#[derive(Clone, Default)]
pub struct Results {
    endings: FxHashMap<Option<String>, FxHashMap<AbsResourceInstance, Vec<Ending>>>,
    failed_actions: Vec<String>,
    /// The root and the address of each instance whose condition failed.
    failed_conditions: Vec<(Option<String>, String)>,
    /// What the rounds before this one did, sorted.
    earlier: BTreeSet<(Option<String>, AbsResourceInstance)>,
}

/// Of which object, what was done to it, and whether that failed.
type Ending = (Option<DeposedKey>, Operation, bool);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Done,
    DoneWithError,
    Failed,
    OnlyDestroyed,
    OnlyCreated,
    NotStarted,
}

impl Results {
    /// A round follows only one that succeeded.
    pub(crate) fn begin_round(&mut self) {
        for (root, endings) in self.endings.drain() {
            let changed = endings.into_iter().filter(|(address, _)| address.resource.is_managed());
            self.earlier.extend(changed.map(|(address, _)| (root.clone(), address)));
        }
    }

    pub(crate) fn record(&mut self, root: Option<&str>, event: &Event<'_>) {
        let (address, result) = match *event {
            Event::Finished { address, deposed, operation, failed, .. } => {
                (address, (deposed, operation, failed))
            }
            Event::UpdateUnneeded { address } => (address, (None, Operation::Update, false)),
            Event::ConditionFailed { address } => {
                return self.failed_conditions.push((root.map(str::to_owned), address.to_string()));
            }
            Event::Action { invocation, progress: ActionProgress::Failed(_) } => {
                let root = root.map(|it| format!("[{}] ", one_line(it))).unwrap_or_default();
                return self.failed_actions.push(format!("{root}{invocation}"));
            }
            _ => return,
        };
        self.endings
            .entry(root.map(str::to_owned))
            .or_default()
            .entry(address.clone())
            .or_default()
            .push(result);
    }
}

impl Fate {
    fn of(change: &ResourceChange, plan: &Plan, endings: &[Ending], is_blamed: bool) -> Fate {
        let is_own = |key: Option<DeposedKey>| {
            let is_new = || plan.prior_state.object(&change.address, key).is_none();
            key == change.deposed || (change.action == Action::CreateThenDelete && is_new())
        };
        let own = endings.iter().filter(|(key, ..)| is_own(*key));
        let did = |wanted| own.clone().any(|&(_, operation, failed)| operation == wanted && !failed);
        let is_done = match change.action {
            Action::Update => did(Operation::Update),
            Action::Read => did(Operation::Read),
            Action::Forget => did(Operation::Forget),
            Action::NoOp => did(Operation::Import),
            action => {
                (!action.creates() || did(Operation::Create))
                    && (!change.destroys() || did(Operation::Delete))
            }
        };
        match (is_done, did(Operation::Delete), did(Operation::Create)) {
            (true, ..) if is_blamed => Fate::DoneWithError,
            (true, ..) => Fate::Done,
            _ if is_blamed || own.clone().any(|(.., failed)| *failed) => Fate::Failed,
            (_, true, _) => Fate::OnlyDestroyed,
            (.., true) => Fate::OnlyCreated,
            _ => Fate::NotStarted,
        }
    }
}

/// Each plan with its root's folder.
pub fn placed<'a>(roots: &[RootPlan<'a>]) -> Vec<(Option<&'a str>, &'a Plan)> {
    roots.iter().map(|root| (Some(root.directory), root.plan)).collect()
}

/// What the plans destroy or replace, for the lines above the prompt. Empty if there is nothing.
pub fn losses(plans: &[(Option<&str>, &Plan)], style: Style) -> String {
    let chosen = |is_wanted: fn(Action) -> bool| -> Vec<Listed<'_>> {
        let all =
            plans.iter().flat_map(|&(root, plan)| plan.changes.iter().map(move |change| (root, change)));
        let lost = all.filter(|(_, it)| it.address.resource.is_managed() && is_wanted(it.action));
        lost.map(|(root, it)| (root, &it.address, it.deposed)).collect()
    };
    let mut out = String::new();
    list(&mut out, (Paint::Danger, "To be destroyed"), &chosen(|it| it == Action::Delete), usize::MAX, style);
    list(&mut out, (Paint::Danger, "To be replaced"), &chosen(Action::is_replace), usize::MAX, style);
    if out.is_empty() { out } else { format!("\n{out}") }
}

/// The end of a failed or interrupted apply. A change that an error is about has failed, even before its first call.
pub fn unfinished(
    plans: &[(Option<&str>, &Plan)],
    results: &Results,
    errors: &Diagnostics,
    style: Style,
) -> String {
    let named = errors.iter().filter_map(|it| Some((it.root.as_deref(), it.address.as_deref()?)));
    let conditions =
        results.failed_conditions.iter().map(|(root, address)| (root.as_deref(), address.as_str()));
    let blamed: FxHashSet<_> = named.chain(conditions).collect();
    let mut fates: Vec<(Fate, Listed<'_>)> = results
        .earlier
        .iter()
        .map(|(root, address)| (Fate::Done, (root.as_deref(), address, None)))
        .collect();
    for &(root, plan) in plans {
        let results = results.endings.get(&root.map(str::to_owned));
        let is_work = |it: &&ResourceChange| {
            crate::human::change::is_shown(it) && (it.action.is_change() || it.importing.is_some())
        };
        for change in plan.changes.iter().filter(is_work) {
            let endings = results.and_then(|it| it.get(&change.address)).map_or(&[][..], Vec::as_slice);
            let is_blamed = blamed.contains(&(root, change.address.to_string().as_str()));
            let fate = Fate::of(change, plan, endings, is_blamed);
            // That its old object is gone matters more than why the new one is missing.
            let is_gone = endings.contains(&(None, Operation::Delete, false));
            let listed = (root, &change.address, change.deposed);
            fates.push((fate, listed));
            if fate == Fate::Failed && is_gone && change.action == Action::DeleteThenCreate {
                fates.push((Fate::OnlyDestroyed, listed));
            }
        }
    }
    if fates.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{}\n", style.tint(Paint::Danger, "The apply did not finish."));
    for (wanted, title, most_lines) in [
        (Fate::Done, (Paint::Green, "Done"), MOST_LINES),
        (Fate::DoneWithError, (Paint::Danger, "Done, but with an error"), usize::MAX),
        (Fate::Failed, (Paint::Danger, "Failed"), usize::MAX),
        (Fate::OnlyDestroyed, (Paint::Danger, "Destroyed, and not yet replaced"), usize::MAX),
        (Fate::OnlyCreated, (Paint::Caution, "Replaced, with the old object not yet destroyed"), usize::MAX),
        (Fate::NotStarted, (Paint::Caution, "Never started"), MOST_LINES),
    ] {
        let changes: Vec<_> = fates.iter().filter(|it| it.0 == wanted).map(|it| it.1).collect();
        if wanted == Fate::Failed && !results.failed_actions.is_empty() {
            let title = style.tint(Paint::Danger, "Failed actions");
            put!(out, "{title} ({}):\n", results.failed_actions.len());
            results.failed_actions.iter().for_each(|name| put!(out, "  {name}\n"));
        } else if changes.is_empty()
            && matches!(wanted, Fate::Done | Fate::Failed | Fate::NotStarted)
            && (wanted == Fate::NotStarted || fates.iter().all(|it| it.0 != Fate::DoneWithError))
        {
            put!(out, "{}: nothing\n", title.1);
        }
        list(&mut out, title, &changes, most_lines, style);
    }
    let waiting: usize = plans.iter().map(|(_, plan)| plan.deferred.names().len()).sum();
    if waiting > 0 {
        put!(out, "Left to a later round, and never started either: {waiting}\n");
    }
    out
}

fn list(
    out: &mut String,
    (paint, title): (Paint, &str),
    changes: &[Listed<'_>],
    most_lines: usize,
    style: Style,
) {
    if changes.is_empty() {
        return;
    }
    let mut lines = Vec::new();
    for changes_of_root in changes.chunk_by(|a, b| a.0 == b.0) {
        let is_plain = |it: &&Listed<'_>| changes.len() > MOST_IN_FULL && it.2.is_none();
        let (plain, full): (Vec<&Listed<'_>>, Vec<_>) = changes_of_root.iter().partition(is_plain);
        let most_keys = if most_lines == usize::MAX { usize::MAX } else { MOST_KEYS };
        let names = compact(plain.iter().map(|it| it.1), most_keys)
            .into_iter()
            .map(|it| it.to_string())
            .chain(full.into_iter().map(|&(_, address, deposed)| object_name(address, deposed)));
        let root = changes_of_root[0].0.map(|it| format!("[{}] ", one_line(it))).unwrap_or_default();
        lines.extend(filled(names).into_iter().map(|line| format!("{root}{line}")));
    }
    put!(*out, "{} ({}):\n", style.tint(paint, title), changes.len());
    let shown = if changes.len() > MOST_IN_FULL { most_lines } else { usize::MAX };
    lines.iter().take(shown).for_each(|line| put!(*out, "  {line}\n"));
    if lines.len() > shown {
        out.push_str("  and more\n");
    }
}
