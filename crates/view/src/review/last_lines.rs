//! What is said last, where it is read: above the prompt, and at the end of an apply that did not finish.

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, DeposedKey};
use terrane_diag::Diagnostics;
use terrane_engine::{Action, ActionProgress, Event, Operation, Plan, ResourceChange, RootPlan};

use super::addresses::{compact, filled};
use super::causes::one_line;
use crate::human::change::subject;
use crate::style::{Paint, Style, put};

/// Up to this many addresses of a list are written in full, so that a search finds them.
const MOST_IN_FULL: usize = 8;
const MOST_KEYS: usize = 8;
/// Of what was done or never started. Losses and failures are never cut.
const MOST_LINES: usize = 6;

type Listed<'a> = Vec<(Option<&'a str>, &'a ResourceChange)>;

/// How each operation of an apply ended. A create-first replacement destroys its old object under a new key.
#[derive(Clone, Default)]
pub struct Results {
    endings: FxHashMap<Option<String>, FxHashMap<AbsResourceInstance, Vec<Ending>>>,
    failed_actions: Vec<String>,
}

/// Of which object, what was done to it, and whether that failed.
type Ending = (Option<DeposedKey>, Operation, bool);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Done,
    Failed,
    OnlyDestroyed,
    OnlyCreated,
    NotStarted,
}

impl Results {
    pub(crate) fn record(&mut self, root: Option<&str>, event: &Event<'_>) {
        let (address, result) = match *event {
            Event::Finished { address, deposed, operation, failed, .. } => {
                (address, (deposed, operation, failed))
            }
            Event::UpdateUnneeded { address } => (address, (None, Operation::Update, false)),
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
    let chosen = |is_wanted: fn(Action) -> bool| -> Listed<'_> {
        let all =
            plans.iter().flat_map(|&(root, plan)| plan.changes.iter().map(move |change| (root, change)));
        all.filter(|(_, it)| it.address.resource.is_managed() && is_wanted(it.action)).collect()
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
    let blamed: FxHashSet<_> =
        errors.iter().filter_map(|it| Some((it.root.as_deref(), it.address.as_deref()?))).collect();
    let mut fates = Vec::new();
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
            fates.push((fate, root, change));
            if fate == Fate::Failed && is_gone && change.action == Action::DeleteThenCreate {
                fates.push((Fate::OnlyDestroyed, root, change));
            }
        }
    }
    if fates.is_empty() {
        return String::new();
    }
    let mut out = format!("\n{}\n", style.tint(Paint::Danger, "The apply did not finish."));
    for (wanted, title, most_lines) in [
        (Fate::Done, (Paint::Green, "Done"), MOST_LINES),
        (Fate::Failed, (Paint::Danger, "Failed"), usize::MAX),
        (Fate::OnlyDestroyed, (Paint::Danger, "Destroyed, and not yet replaced"), usize::MAX),
        (Fate::OnlyCreated, (Paint::Caution, "Replaced, with the old object not yet destroyed"), usize::MAX),
        (Fate::NotStarted, (Paint::Caution, "Never started"), MOST_LINES),
    ] {
        let changes: Listed<'_> =
            fates.iter().filter(|it| it.0 == wanted).map(|&(_, root, it)| (root, it)).collect();
        if wanted == Fate::Failed && !results.failed_actions.is_empty() {
            let title = style.tint(Paint::Danger, "Failed actions");
            put!(out, "{title} ({}):\n", results.failed_actions.len());
            results.failed_actions.iter().for_each(|name| put!(out, "  {name}\n"));
        } else if changes.is_empty() && matches!(wanted, Fate::Done | Fate::Failed | Fate::NotStarted) {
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
    changes: &Listed<'_>,
    most_lines: usize,
    style: Style,
) {
    if changes.is_empty() {
        return;
    }
    let mut lines = Vec::new();
    for changes_of_root in changes.chunk_by(|a, b| a.0 == b.0) {
        let is_plain = |it: &&ResourceChange| changes.len() > MOST_IN_FULL && it.deposed.is_none();
        let (plain, full): (Vec<_>, Vec<_>) = changes_of_root.iter().map(|(_, it)| *it).partition(is_plain);
        let names = compact(plain.iter().map(|it| &it.address), MOST_KEYS)
            .into_iter()
            .map(|it| it.to_string())
            .chain(full.into_iter().map(subject));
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
