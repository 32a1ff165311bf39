//! The terminal as a root's frontend: its warnings, its steps and its questions.

use std::io::{self, BufRead, IsTerminal};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use terrane_diag::{Diagnostic, Diagnostics, SourceId};
use terrane_root::{Frontend, Milestone, Tone, failure};
use terrane_view::{Paint, Style, human};

use super::{Ui, print_error};
use crate::{platform, signals};

impl Frontend for Ui {
    fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().push(warning);
    }

    fn conceal(&self, source: SourceId) {
        self.concealed.lock().push(source);
    }

    fn announce(&self, tone: Tone, line: &str) {
        match tone {
            Tone::Plain => self.say(line),
            Tone::Heading => self.say_in(Paint::Bold, line),
            Tone::Success => self.say_in(Paint::Green, line),
            Tone::Aside => print_error(&format!("{line}\n")),
        }
    }

    fn reach(&self, milestone: Milestone, line: &str) {
        let paint = match milestone.tone() {
            Tone::Heading => Some(Paint::Bold),
            Tone::Success => Some(Paint::Success),
            Tone::Plain | Tone::Aside => None,
        };
        self.tell(paint, Some(milestone.code()), line);
    }

    fn alert(&self, error: Diagnostic) {
        print_error(&human::diagnostic(&error, Style::default()));
    }

    fn defer_interrupts(&self) {
        signals::listen();
    }

    fn can_ask(&self) -> bool {
        !self.refuses_input.load(Relaxed)
    }

    fn ask(&self, question: &str, explanation: &str, secret: bool) -> Result<Option<String>, Diagnostics> {
        let hidden = (secret && io::stdin().is_terminal()).then(platform::HiddenTyping::begin);
        let bold = |text| self.style().paint(Paint::Bold, text);
        let explanation: String = explanation.lines().map(|line| format!("  {line}\n")).collect();
        let gap = if explanation.is_empty() { "" } else { "\n" };
        self.print(format!("{}\n{explanation}{gap}  {} ", bold(question), bold("Enter a value:")));
        let answer = read_line();
        drop(hidden);
        self.print("\n");
        answer
    }
}

/// Reads on another thread, so that an interrupt ends the wait.
fn read_line() -> Result<Option<String>, Diagnostics> {
    signals::listen();
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(io::stdin().lock().lines().next().transpose()));
    loop {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(line) => return line.map_err(|error| failure("Cannot read the answer", error)),
            Err(RecvTimeoutError::Timeout) if !signals::INTERRUPT.is_requested() => {}
            Err(_) => return Err(failure("Interrupted", "The question was not answered.")),
        }
    }
}
