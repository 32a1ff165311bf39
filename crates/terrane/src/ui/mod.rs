//! Everything that is said to the user: text, diagnostics, the `-json` event stream and questions.

mod downloads;
mod frontend;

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
    flags: UiFlags,
    color: bool,
    /// Standard output can show colour and redraw lines.
    is_terminal: bool,
    /// Advice about which command to type next is left out.
    pub in_automation: bool,
    events: OnceLock<EventStream>,
    /// Held back, so that they can be folded and stand below the command's output.
    warnings: Mutex<Diagnostics>,
    /// Files that hold secrets, which no diagnostic may quote.
    concealed: Mutex<Vec<SourceId>>,
    warns_on_stdout: AtomicBool,
    refuses_input: AtomicBool,
    write_error: OnceLock<io::Error>,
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

    /// From here on, diagnostics and [`Ui::say`] become lines of the `-json` stream, and nothing is asked.
    pub fn start_events(&self) -> &EventStream {
        self.allow_input(false);
        self.events.get_or_init(|| EventStream::new(Box::new(io::stdout())))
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

    pub fn events(&self) -> Option<&EventStream> {
        self.events.get()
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
            self.write_error.get_or_init(|| error);
        }
    }

    /// A line of prose.
    pub fn say(&self, line: impl AsRef<str>) {
        match self.events() {
            Some(_) if line.as_ref().trim().is_empty() => {}
            Some(events) => events.log(line.as_ref().trim()),
            None => self.print(format!("{}\n", line.as_ref())),
        }
    }

    /// A line of prose in colour.
    pub fn say_in(&self, paint: Paint, line: &str) {
        self.say(if self.events().is_some() { line.to_owned() } else { self.style().paint(paint, line) });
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
            return all.iter().for_each(|diagnostic| events.diagnostic(diagnostic));
        }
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
        let Some(error) = self.write_error.get() else { return code };
        print_error(&format!("Error: Cannot write to standard output: {error}\n"));
        FAILURE
    }
}

pub fn print_error(text: &str) {
    // There is nowhere left to report a failure.
    let write = || drop(io::stderr().write_all(text.as_bytes()));
    let live = LIVE.lock().upgrade();
    live.map_or_else(write, |progress| progress.suspend(write));
}
