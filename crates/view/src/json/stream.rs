//! The `-json` event stream: one object a line.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_engine::{
    Action, Event, Importing, Listing, Mode, Observer, Plan, ResourceChange, RootPlan, Summary,
};
use terrane_state::{LANGUAGE_VERSION, State};

use super::writer::Writer;
use super::{hooks, plan, state};
use crate::deferred;
use crate::progress::tracker::{Clock, Tracker};
use crate::wording::{applied_line, planned_counts, streamed_action, streamed_reason};

pub struct EventStream {
    shared: Arc<Mutex<Shared>>,
    _clock: Clock,
}

struct Shared {
    out: Box<dyn Write + Send>,
    tracker: Tracker,
    /// What every line is about for now, in a run over several roots.
    root: Option<String>,
    /// Summaries count actions only for a configuration that has any, and are otherwise OpenTofu's.
    counts_actions: bool,
}

/// One line of the stream. `members` writes what is particular to its kind.
pub(super) fn line(level: &str, kind: &str, message: &str, members: impl FnOnce(&mut Writer)) -> String {
    Writer::line(|json| {
        json.key("@level").string(level);
        json.key("@message").string(message);
        // Log processors select on this name.
        json.key("@module").string("tofu.ui");
        json.key("@timestamp").display(format_args!("{:.6}", jiff::Timestamp::now()));
        members(json);
        json.key("type").string(kind);
    })
}

/// A test file, and perhaps one of its runs.
type TestPlace<'a> = (&'a str, Option<&'a str>);

fn test_place(json: &mut Writer, (file, run): TestPlace<'_>) {
    json.key("@testfile").string(file);
    if let Some(run) = run {
        json.key("@testrun").string(run);
    }
}

impl Shared {
    fn write(&mut self, lines: &str) {
        self.write_in(self.root.clone().as_deref(), lines);
    }

    fn write_in(&mut self, root: Option<&str>, lines: &str) {
        let label = |root: &str| {
            let start = Writer::line(|json| json.key("root").string(root));
            let start = start.trim_end().strip_suffix('}').unwrap_or_default();
            lines.split_inclusive('\n').flat_map(|line| [start, ",", &line[1..]]).collect::<String>()
        };
        let labelled = root.map(label);
        let lines = labelled.as_deref().unwrap_or(lines);
        // A reader that has gone away must not stop an apply.
        let _ = self.out.write_all(lines.as_bytes()).and_then(|()| self.out.flush());
    }

    fn remind(&mut self) {
        for (task, _, elapsed) in self.tracker.overdue(Instant::now()) {
            if let Some(line) = hooks::reminder(&task, elapsed) {
                self.write_in(task.root.as_deref(), &line);
            }
        }
    }
}

impl EventStream {
    /// Starts with the `version` event.
    pub fn new(out: Box<dyn Write + Send>) -> EventStream {
        let shared = Arc::new(Mutex::new(Shared {
            out,
            tracker: Tracker::default(),
            root: None,
            counts_actions: false,
        }));
        let ticking = shared.clone();
        let stream = EventStream {
            shared,
            _clock: Clock::start(Duration::from_millis(250), move || ticking.lock().remind()),
        };
        stream.info("version", concat!("terrane ", env!("CARGO_PKG_VERSION")), |json| {
            json.key("terrane").string(env!("CARGO_PKG_VERSION"));
            json.key("tofu").display(LANGUAGE_VERSION);
            json.key("ui").string("1.2");
        });
        stream
    }

    fn info(&self, kind: &str, message: &str, members: impl FnOnce(&mut Writer)) {
        self.shared.lock().write(&line("info", kind, message, members));
    }

    /// What was really done.
    pub fn tally(&self) -> Summary {
        self.shared.lock().tracker.tally
    }

    pub fn log(&self, message: &str) {
        self.info("log", message, |_| ());
    }

    /// A step of `init`, which tools follow by its code.
    pub fn milestone(&self, code: &str, message: &str) {
        self.info("init_output", message, |json| json.key("message_code").string(code));
    }

    /// An event of any other kind, with the members of the object `fields`.
    pub fn emit(&self, kind: &str, message: &str, fields: serde_json::Value) {
        let members = fields.as_object().into_iter().flatten();
        self.info(kind, message, |json| members.for_each(|(name, value)| json.key(name).literal(value)));
    }

    /// An event of a test's run that holds a whole plan or state, already in JSON.
    pub(crate) fn test_document(&self, place: TestPlace<'_>, kind: &str, message: &str, document: &str) {
        self.info(kind, message, |json| {
            test_place(json, place);
            json.key(kind).literal(document);
        });
    }

    pub(crate) fn test_diagnostic(&self, place: TestPlace<'_>, diagnostic: &Diagnostic) {
        self.diagnostic_after(|json| test_place(json, place), diagnostic);
    }

    pub fn diagnostic(&self, diagnostic: &Diagnostic) {
        self.diagnostic_after(|_| (), diagnostic);
    }

    fn diagnostic_after(&self, members: impl FnOnce(&mut Writer), diagnostic: &Diagnostic) {
        let (level, word) = if diagnostic.is_error() { ("error", "Error") } else { ("warn", "Warning") };
        let message = format!("{word}: {}", diagnostic.summary);
        let line = line(level, "diagnostic", &message, |json| {
            members(json);
            json.text("root", diagnostic.root.as_deref().unwrap_or_default());
            json.key("diagnostic").diagnostic(diagnostic);
        });
        self.shared.lock().write(&line);
    }

    /// Drift, the planned changes, their summary, and what happens to the outputs.
    pub fn plan(&self, plan: &Plan) {
        self.changes(plan);
        self.planned_summary(plan.summary());
        self.planned_outputs(plan);
    }

    /// The same for several roots, with one summary.
    pub fn roots(&self, roots: &[RootPlan<'_>]) {
        for RootPlan { directory, plan, .. } in roots {
            self.in_root(directory, || {
                self.changes(plan);
                self.planned_outputs(plan);
            });
        }
        self.planned_summary(Summary::of_all(roots.iter().map(|root| root.plan)));
    }

    /// How far the apply of each root has got.
    pub fn fates(&self, fates: &[(&str, &str)]) {
        for (root, word) in fates {
            self.info("root_summary", &format!("Root {root}: {word}"), |json| {
                json.key("root").string(root);
                json.key("status").string(word);
            });
        }
    }

    /// Gives a root to the events that `emit` writes. Nothing else may write meanwhile.
    pub fn in_root<R>(&self, root: &str, emit: impl FnOnce() -> R) -> R {
        self.shared.lock().root = Some(root.to_owned());
        let result = emit();
        self.shared.lock().root = None;
        result
    }

    fn planned_summary(&self, summary: Summary) {
        self.summary(&format!("Plan: {}", planned_counts(summary)), summary, "plan");
    }

    fn changes(&self, plan: &Plan) {
        let mut lines = String::new();
        for drift in
            plan.drift.iter().filter(|it| it.action != Action::NoOp || plan.mode == Mode::RefreshOnly)
        {
            let message = format!("{}: Drift detected ({})", drift.address, action(drift));
            lines += &line("info", "resource_drift", &message, |json| change(json, drift));
        }
        let is_listed =
            |it: &&ResourceChange| crate::human::change::is_shown(it) || it.action == Action::Open;
        for planned in plan.changes.iter().filter(is_listed) {
            lines += &planned_change(planned);
        }
        lines += &super::invocations::planned(plan);
        self.shared.lock().counts_actions |= plan.invocations.are_possible;
        self.shared.lock().write(&lines);
        self.deferred(plan);
        if let Some((count, message)) = plan.unread.zip(crate::wording::unread_note([plan])) {
            self.info("minimal_refresh", &message, |json| json.key("unread_objects").literal(count));
        }
    }

    /// What waits for a later round.
    pub fn deferred(&self, plan: &Plan) {
        for entry in &plan.deferred.changes {
            let cause = deferred::cause(&entry.deferral, entry.change.action == Action::Delete);
            self.info("deferred_change", &format!("{}: Waits: {cause}", entry.name()), |json| {
                json.key("reason").string(deferred::reason_code(entry.deferral.reason));
                change(json, &entry.change);
            });
        }
    }

    /// Ends one call of the engine.
    pub fn finish(&self) {
        self.shared.lock().tracker.end_apply();
    }

    /// The results of a query.
    pub fn listings(&self, all: &[Listing]) {
        self.shared.lock().write(&all.iter().map(super::query::lines).collect::<String>());
    }

    /// The changes of a saved plan that is about to be applied.
    pub fn saved_plan(&self, plan: &Plan) {
        self.shared.lock().counts_actions |= plan.invocations.are_possible;
        let changes = plan.changes.iter().filter(|change| change.action.is_change());
        self.shared.lock().write(&changes.map(planned_change).collect::<String>());
    }

    fn planned_outputs(&self, plan: &Plan) {
        if plan.outputs.is_empty() {
            return;
        }
        self.info("outputs", &format!("Outputs: {}", plan.outputs.len()), |json| {
            json.key("outputs").object(|json| {
                for (name, output) in &plan.outputs {
                    json.key(name).object(|json| {
                        json.key("sensitive").literal(output.sensitive);
                        json.key("action").string(streamed_action(output.action));
                    });
                }
            });
        });
    }

    pub fn applied(&self, summary: Summary, destroy: bool) {
        self.summary(&applied_line(summary, destroy), summary, if destroy { "destroy" } else { "apply" });
    }

    fn summary(&self, message: &str, summary: Summary, operation: &str) {
        let Summary { import, add, change, destroy, forget, invoke } = summary;
        let counts_actions = self.shared.lock().counts_actions;
        self.info("change_summary", message, |json| {
            json.key("changes").object(|json| {
                for (name, count) in [
                    ("add", add),
                    ("change", change),
                    ("import", import),
                    ("remove", destroy),
                    ("forget", forget),
                ] {
                    json.key(name).literal(count);
                }
                if counts_actions {
                    json.key("action_invocation").literal(invoke);
                }
                json.key("operation").string(operation);
            });
        });
    }

    /// The outputs after an apply, without the values of the sensitive ones.
    pub fn outputs(&self, state: &State) {
        self.info("outputs", &format!("Outputs: {}", state.outputs.len()), |json| {
            json.key("outputs").object(|json| {
                for (name, output) in &state.outputs {
                    json.key(name).object(|json| state::output_members(json, output, !output.sensitive));
                }
            });
        });
    }
}

impl Observer for EventStream {
    fn observe(&self, event: Event<'_>) {
        self.note(None, event);
    }

    fn observe_in(&self, root: &str, event: Event<'_>) {
        self.note(Some(root), event);
    }
}

impl EventStream {
    fn note(&self, root: Option<&str>, event: Event<'_>) {
        let line = hooks::of_event(&event);
        let mut shared = self.shared.lock();
        shared.tracker.record(root, &event, Instant::now());
        if let Some(line) = line {
            shared.write_in(root, &line);
        }
    }
}

pub(crate) fn action(change: &ResourceChange) -> &'static str {
    match change.action {
        Action::NoOp if change.moved_from.is_some() => "move",
        Action::NoOp if change.importing.is_some() => "import",
        action => streamed_action(action),
    }
}

fn planned_change(planned: &ResourceChange) -> String {
    let message = format!("{}: Plan to {}", planned.address, action(planned));
    line("info", "planned_change", &message, |json| change(json, planned))
}

fn change(json: &mut Writer, change: &ResourceChange) {
    json.key("change").object(|json| {
        resource(json.key("resource"), &change.address);
        if let Some(source) = &change.moved_from {
            resource(json.key("previous_resource"), source);
        }
        json.key("action").string(action(change));
        json.text("reason", change.reason.map_or("", streamed_reason));
        let is_secret = change.importing.as_ref().is_some_and(|it| it.shown(&change.before).is_marked());
        let hidden = is_secret.then(|| Importing::Id("(sensitive value)".into()));
        plan::import_members(json, change, hidden.as_ref().or(change.importing.as_ref()));
    });
}

pub(super) fn resource(json: &mut Writer, address: &AbsResourceInstance) {
    json.object(|json| {
        json.key("addr").display(address);
        json.key("module").display(&address.module);
        json.key("resource").display(format_args!("{}{}", address.resource, address.key));
        json.key("implied_provider").string(address.resource.implied_provider());
        json.key("resource_type").string(&address.resource.type_name);
        json.key("resource_name").string(&address.resource.name);
        json.key("resource_key").instance_key(&address.key);
    });
}
