//! What the command line needs from the operating system. Linux and macOS are the targets.

use std::io;

use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use signal_hook::consts::{SIGINT, SIGTERM};

/// Calls `handler` on a thread of its own for each SIGINT and SIGTERM.
pub fn on_interrupt(handler: fn()) {
    // Without a handler a signal ends the process, which the journal survives.
    if let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) {
        std::thread::spawn(move || signals.forever().for_each(|_| handler()));
    }
}

/// The terminal does not echo while this lives.
pub struct HiddenTyping(Option<Termios>);

impl HiddenTyping {
    pub fn begin() -> HiddenTyping {
        let before = termios::tcgetattr(io::stdin()).ok();
        if let Some(mut hidden) = before.clone() {
            hidden.local_modes.remove(LocalModes::ECHO);
            hidden.local_modes.insert(LocalModes::ECHONL);
            set_terminal(&hidden);
        }
        HiddenTyping(before)
    }
}

impl Drop for HiddenTyping {
    fn drop(&mut self) {
        self.0.iter().for_each(set_terminal);
    }
}

fn set_terminal(modes: &Termios) {
    // Fails only if the terminal has gone, and then the read fails too.
    let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, modes);
}
