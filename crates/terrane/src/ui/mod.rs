//! Everything that is said to the user: text, diagnostics, the `-json` event stream and questions.

mod downloads;
mod frontend;
mod json;

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics, SourceId};
use terrane_environment::Environment;
use terrane_view::{EventStream, Paint, Progress, Style, human};

pub use self::downloads::Downloads;
use crate::args::{UiFlags, parse_boolean};
use crate::{Exit, FAILURE};

/// The status lines at the foot of the terminal, which would draw over a message that they are not told of.
static LIVE: Mutex<Weak<Progress>> = Mutex::new(Weak::new());

#[derive(Default)]
pub struct Ui {
    pub flags: UiFlags,
    color: bool,
    /// Standard output can show colour and redraw lines.
    is_terminal: bool,
    /// Advice about which command to type next is left out.
    pub in_automation: bool,
    events: OnceLock<EventStream>,
    json_file: OnceLock<json::JsonFile>,
    /// Held back, so that they can be folded and stand below the command's output.
    warnings: Mutex<Diagnostics>,
    /// What stands below the errors that end a command.
    pub last_lines: OnceLock<String>,
    /// Files that hold secrets, which no diagnostic may quote.
    concealed: Mutex<Vec<SourceId>>,
    warns_on_stdout: AtomicBool,
    refuses_input: AtomicBool,
    stdout_error: OnceLock<io::Error>,
    json_file_error: Arc<OnceLock<io::Error>>,
}

impl Ui {
    pub fn new(flags: UiFlags, environment: &Environment) -> Ui {
        let is_set = |name| environment.variable(name).is_some();
        let is_terminal = io::stdout().is_terminal() && environment.variable("TERM") != Some("dumb");
        let refuses_input = environment.variable("TF_INPUT").and_then(parse_boolean) == Some(false);
        Ui {
            color: !flags.no_color && !is_set("NO_COLOR") && is_terminal,
            flags,
            is_terminal,
            in_automation: is_set("TF_IN_AUTOMATION"),
            refuses_input: refuses_input.into(),
            ..Ui::default()
        }
    }

    pub fn style(&self) -> Style {
        Style { color: self.color, show_sensitive: false }
    }

    /// Takes `-input`. Once refused, input stays refused.
    pub fn allow_input(&self, allowed: bool) {
        self.refuses_input.fetch_or(!allowed, Relaxed);
    }

    /// Live in a terminal, and plain lines elsewhere.
    pub fn progress(&self, concise: bool) -> Arc<Progress> {
        if !self.is_terminal {
            return Arc::new(Progress::plain(Box::new(io::stdout()), self.style(), concise));
        }
        let progress = Arc::new(Progress::live(self.style(), concise));
        *LIVE.lock() = Arc::downgrade(&progress);
        progress
    }

    /// For commands whose output is prose. Elsewhere warnings go to standard error, so that they cannot
    /// spoil data.
    pub fn warn_on_stdout(&self) {
        self.warns_on_stdout.store(true, Relaxed);
    }

    /// Writes exactly this to standard output. A reader that has gone away is no error, and stops no apply.
    pub fn print(&self, text: impl AsRef<[u8]>) {
        let mut out = io::stdout().lock();
        let written = out.write_all(text.as_ref()).and_then(|()| out.flush());
        if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            self.stdout_error.get_or_init(|| error);
        }
    }

    /// A line of prose.
    pub fn say(&self, line: impl AsRef<str>) {
        self.tell(None, None, line.as_ref());
    }

    /// A line of prose in colour.
    pub fn say_in(&self, paint: Paint, line: &str) {
        self.tell(Some(paint), None, line);
    }

    fn tell(&self, paint: Option<Paint>, code: Option<&str>, line: &str) {
        if let Some(events) = self.events().filter(|_| !line.trim().is_empty()) {
            code.map_or_else(|| events.log(line.trim()), |code| events.milestone(code, line.trim()));
        }
        if self.shows_text() {
            self.print(paint.map_or_else(|| line.to_owned(), |paint| self.style().paint(paint, line)) + "\n");
        }
    }

    /// The warnings so far and these errors, which are still shown later.
    pub fn heard(&self, errors: &Diagnostics) -> Diagnostics {
        self.warnings.lock().iter().chain(errors.iter()).cloned().collect()
    }

    /// The warnings that were kept and these diagnostics, ready to be shown.
    pub fn findings(&self, diagnostics: impl Into<Diagnostics>) -> Diagnostics {
        let mut all = std::mem::take(&mut *self.warnings.lock());
        all.extend(diagnostics.into());
        all.remove_repeats();
        terrane_provider::collapse_plugin_failures(&mut all);
        let concealed = self.concealed.lock();
        for diagnostic in all.iter_mut() {
            diagnostic.labels.retain(|label| !concealed.contains(&label.span.source));
            if let Some(span) = diagnostic.span.take_if(|span| concealed.contains(&span.source)) {
                diagnostic.detail +=
                    &format!("\n\nThis is at {span}, which is not shown: the file holds secrets.");
            }
        }
        all
    }

    /// Shows the warnings that were kept, and these diagnostics.
    pub fn report(&self, diagnostics: impl Into<Diagnostics>) {
        let all = self.findings(diagnostics);
        if let Some(events) = self.events() {
            all.iter().for_each(|diagnostic| events.diagnostic(diagnostic));
        }
        if self.shows_text() {
            self.print_diagnostics(all);
        }
    }

    /// As text, and never as events.
    pub fn print_diagnostics(&self, all: Diagnostics) {
        let (errors, warnings): (Vec<_>, Vec<_>) = all.into_iter().partition(Diagnostic::is_error);
        let compact = self.flags.compact_warnings && errors.is_empty();
        let warnings = self.render(&warnings, self.flags.consolidate_warnings, compact);
        if self.warns_on_stdout.load(Relaxed) {
            self.print(warnings)
        } else {
            print_error(&warnings)
        }
        print_error(&self.render(&errors, self.flags.consolidate_errors, false));
    }

    fn render(&self, diagnostics: &[Diagnostic], consolidate: bool, compact: bool) -> String {
        let on_stderr = diagnostics.iter().any(Diagnostic::is_error) || !self.warns_on_stdout.load(Relaxed);
        let style = Style { color: self.color && (!on_stderr || io::stderr().is_terminal()), ..self.style() };
        if !diagnostics.is_empty() && (consolidate || compact) {
            return human::warnings(diagnostics, compact, style);
        }
        diagnostics.iter().map(|diagnostic| human::diagnostic(diagnostic, style)).collect()
    }

    /// Shows what is left to show, and gives the exit code.
    pub fn finish(&self, exit: Exit) -> u8 {
        let mut errors = Diagnostics::new();
        let code = errors.absorb(exit).unwrap_or(FAILURE);
        self.report(errors);
        self.print(self.last_lines.get().map_or("", String::as_str));
        match (self.stdout_error.get(), self.json_file_error.get()) {
            (Some(error), _) => print_error(&format!("Error: Cannot write to standard output: {error}\n")),
            (_, Some(error)) => print_error(&format!("Error: Cannot write the output: {error}\n")),
            (None, None) => return code,
        }
        FAILURE
    }
}

pub fn print_error(text: &str) {
    // There is nowhere left to report a failure.
    let write = || drop(io::stderr().write_all(text.as_bytes()));
    let live = LIVE.lock().upgrade();
    live.map_or_else(write, |progress| progress.suspend(write));
}
