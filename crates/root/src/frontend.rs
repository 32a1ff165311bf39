//! The way to whoever started the work.

use parking_lot::Mutex;
use terrane_diag::{Diagnostic, Diagnostics, SourceId};

use crate::{Milestone, failure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Success,
    /// Shown at once, and apart from a command's own output.
    Aside,
}

/// Called from several threads. By default nothing is shown, and nobody answers.
pub trait Frontend: Send + Sync {
    fn warn(&self, warning: Diagnostic);

    /// Names a file that holds secrets, which no diagnostic may quote.
    fn conceal(&self, _source: SourceId) {}

    /// A line about a step.
    fn announce(&self, _tone: Tone, _line: &str) {}

    /// The same, for a step of `init` that tools follow.
    fn reach(&self, milestone: Milestone, line: &str) {
        self.announce(milestone.tone(), line);
    }

    /// An error that cannot be returned, because the process is about to end.
    fn alert(&self, error: Diagnostic) {
        self.warn(error);
    }

    /// Something is now held that must be given back, so an interrupt may no longer simply end the process.
    fn defer_interrupts(&self) {}

    fn can_ask(&self) -> bool {
        false
    }

    /// The answer without its line break, or `None` if there is none.
    fn ask(&self, _question: &str, _explanation: &str, _secret: bool) -> Result<Option<String>, Diagnostics> {
        Ok(None)
    }

    /// Whether the answer is exactly `yes`. Fails where nothing may be asked.
    fn confirm(&self, question: &str, explanation: &str) -> Result<bool, Diagnostics> {
        if !self.can_ask() {
            return Err(failure(
                "Approval is needed",
                format!("Input is switched off, so this cannot be asked: {question}"),
            ));
        }
        let answer = self.ask(question, &format!("{explanation}\nOnly 'yes' will be accepted."), false)?;
        let answer = answer
            .ok_or_else(|| failure("No answer was given", "Standard input ended (EOF) before approval."))?;
        Ok(answer.trim() == "yes")
    }
}

/// Keeps the warnings, for a caller that has no user.
#[derive(Default)]
pub struct Unattended(Mutex<Diagnostics>);

impl Unattended {
    pub fn take_warnings(&self) -> Diagnostics {
        std::mem::take(&mut self.0.lock())
    }
}

impl Frontend for Unattended {
    fn warn(&self, warning: Diagnostic) {
        self.0.lock().push(warning);
    }
}
