//! Saying which root a message or an event is about.

use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, SourceId};
use terrane_engine::{ActionProgress, Event, Observer};

use super::Neighbourhood;
use crate::{Frontend, Milestone, Tone};

pub(super) struct Labelled {
    pub name: String,
    pub frontend: Arc<dyn Frontend>,
}

impl Labelled {
    fn placed(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        diagnostic.root.get_or_insert_with(|| self.name.clone());
        diagnostic
    }
}

impl Frontend for Labelled {
    fn warn(&self, warning: Diagnostic) {
        self.frontend.warn(self.placed(warning));
    }

    fn conceal(&self, source: SourceId) {
        self.frontend.conceal(source);
    }

    fn announce(&self, tone: Tone, line: &str) {
        match tone {
            Tone::Aside => self.frontend.announce(tone, &format!("[{}] {line}", self.name)),
            _ => self.frontend.announce(tone, line),
        }
    }

    fn reach(&self, milestone: Milestone, line: &str) {
        self.frontend.reach(milestone, line);
    }

    fn alert(&self, error: Diagnostic) {
        self.frontend.alert(self.placed(error));
    }

    fn defer_interrupts(&self) {
        self.frontend.defer_interrupts();
    }

    fn can_ask(&self) -> bool {
        self.frontend.can_ask()
    }

    fn ask(&self, question: &str, explanation: &str, secret: bool) -> Result<Option<String>, Diagnostics> {
        self.frontend.ask(&format!("[{}] {question}", self.name), explanation, secret)
    }
}

pub(crate) struct InRoot<'a> {
    pub root: &'a Neighbourhood,
    pub observer: &'a dyn Observer,
}

impl Observer for InRoot<'_> {
    fn observe(&self, event: Event<'_>) {
        let tell = |event: Event<'_>| self.observer.observe_in(&self.root.name, event);
        let hidden = |line| self.root.secrets.lock().hidden_in_line(line);
        match event {
            // The apply of all roots has been announced as one.
            Event::ApplyStarted { .. } => {}
            Event::ProvisionerOutput { address, kind, line } => {
                tell(Event::ProvisionerOutput { address, kind, line: &hidden(line) });
            }
            Event::Action { invocation, progress: ActionProgress::Said(line) } => {
                tell(Event::Action { invocation, progress: ActionProgress::Said(&hidden(line)) });
            }
            _ => tell(event),
        }
    }
}
