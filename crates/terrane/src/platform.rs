//! What the command line needs from the operating system. Linux and macOS are the targets.

use std::io;

use rustix::termios::{self, LocalModes, OptionalActions, Termios};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    /// SIGINT or SIGTERM.
    Interrupt,
    /// SIGHUP: the terminal was closed.
    Hangup,
}

/// Calls `handler` on a thread of its own for each signal, but for a hangup that `nohup` has switched off.
pub fn on_signal(handler: fn(Signal)) {
    let wanted = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
    let handle = move |number| handler(if number == SIGHUP { Signal::Hangup } else { Signal::Interrupt });
    // Without a handler a signal ends the process, which the journal survives.
    if let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) {
        std::thread::spawn(move || signals.forever().for_each(handle));
    }
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: `sigaction` is plain data, for which zeros are valid.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: without a new action, the call only fills in the present one.
    let is_known = unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) } == 0;
    is_known && action.sa_sigaction == libc::SIG_IGN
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
