//! Progress for people: a line for each event in a pipe, and a live status in a terminal.

pub(crate) mod lines;
mod live;
#[cfg(test)]
mod tests;
pub(crate) mod tracker;

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use terrane_engine::{ActionProgress, Event, Observer, Operation, Summary};

use self::live::Live;
use self::tracker::{Clock, Tracker};
use crate::review::Results;
use crate::style::{Paint, Style};

pub struct Progress {
    shared: Arc<Mutex<Shared>>,
    is_applying: AtomicBool,
    _clock: Clock,
}

struct Shared {
    tracker: Tracker,
    results: Results,
    display: Display,
    style: Style,
    /// `-concise`
    quiet: bool,
}

enum Display {
    Plain(BufWriter<Box<dyn Write + Send>>),
    Live(Live),
}

impl Progress {
    pub fn plain(out: Box<dyn Write + Send>, style: Style, concise: bool) -> Progress {
        Progress::new(Display::Plain(BufWriter::new(out)), style, concise)
    }

    /// Draws on standard output, which must be a terminal.
    pub fn live(style: Style, concise: bool) -> Progress {
        Progress::new(Display::Live(Live::default()), style, concise)
    }

    fn new(display: Display, style: Style, quiet: bool) -> Progress {
        let shared = Arc::new(Mutex::new(Shared {
            tracker: Tracker::default(),
            results: Results::default(),
            display,
            style,
            quiet,
        }));
        let ticking = shared.clone();
        Progress {
            shared,
            is_applying: AtomicBool::new(false),
            _clock: Clock::start(Duration::from_millis(100), move || ticking.lock().tick(Instant::now())),
        }
    }

    /// What was really done.
    pub fn tally(&self) -> Summary {
        self.shared.lock().tracker.tally
    }

    /// How the operations of the apply ended. It can be asked once.
    pub fn take_results(&self) -> Results {
        std::mem::take(&mut self.shared.lock().results)
    }

    /// Writes what is held back, and takes the live status down until the next event.
    pub fn finish(&self) {
        self.is_applying.store(false, Relaxed);
        let shared = &mut *self.shared.lock();
        shared.tracker.end_apply();
        match &mut shared.display {
            Display::Live(live) => live.finish(),
            plain => plain.flush(),
        }
    }

    /// Lets `print` write to the terminal without being drawn over.
    pub fn suspend<R>(&self, print: impl FnOnce() -> R) -> R {
        match &mut self.shared.lock().display {
            Display::Live(live) => live.suspend(print),
            Display::Plain(_) => print(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Observer for Progress {
    fn observe(&self, event: Event<'_>) {
        self.note(None, event);
    }

    fn observe_in(&self, root: &str, event: Event<'_>) {
        self.note(Some(root), event);
    }
}

impl Progress {
    fn note(&self, root: Option<&str>, event: Event<'_>) {
        if let Event::ApplyStarted { .. } = event {
            self.is_applying.store(true, Relaxed);
        }
        // Made before the lock is taken, which every worker needs.
        let line =
            lines::of_event(&event, self.is_applying.load(Relaxed)).map(|line| lines::in_root(root, line));
        let shared = &mut *self.shared.lock();
        shared.tracker.record(root, &event, Instant::now());
        match event {
            Event::ApplyStarted { .. } => shared.results.begin_round(),
            _ if shared.tracker.total.is_some() => shared.results.record(root, &event),
            _ => {}
        }
        if let Display::Live(live) = &mut shared.display {
            live.wake();
            // What is running is in the status.
            if matches!(event, Event::Started { .. }) {
                return;
            }
        }
        if let Some(line) = line.filter(|_| !shared.quiet) {
            let is_ours = !matches!(
                event,
                Event::ProvisionerOutput { .. } | Event::Action { progress: ActionProgress::Said(_), .. }
            );
            shared.print(&if is_ours { shared.style.tint(Paint::Bold, &line) } else { line.as_str().into() });
            // Refreshes come by the thousand and change nothing, so their lines can wait for the next tick.
            if !matches!(event, Event::Started { operation: Operation::Refresh, .. }) {
                shared.display.flush();
            }
        }
    }
}

impl Shared {
    fn print(&mut self, line: &str) {
        match &mut self.display {
            // A reader that has gone away must not stop an apply.
            Display::Plain(out) => drop(out.write_all([line, "\n"].concat().as_bytes())),
            Display::Live(live) => live.print(line),
        }
    }

    fn tick(&mut self, now: Instant) {
        match &mut self.display {
            Display::Live(live) => live.draw(&self.tracker, now, self.style),
            Display::Plain(_) if self.quiet => {}
            Display::Plain(_) => {
                for (task, label, elapsed) in self.tracker.overdue(now) {
                    self.print(&self.style.paint(Paint::Bold, &lines::reminder(&task, &label, elapsed)));
                }
            }
        }
        self.display.flush();
    }
}

impl Display {
    fn flush(&mut self) {
        if let Display::Plain(out) = self {
            let _ = out.flush();
        }
    }
}
