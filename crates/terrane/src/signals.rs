//! One interrupt lets running operations finish. A second ends the run at once, after saving and unlocking.

use std::sync::{Arc, LazyLock, Once};

use terrane_engine::Interrupt;
use terrane_environment::EmergencyStops;

use crate::FAILURE;
use crate::platform::{self, Signal};
use crate::ui::print_error;

pub static INTERRUPT: LazyLock<Arc<Interrupt>> = LazyLock::new(Arc::default);
pub static STOPS: LazyLock<EmergencyStops> = LazyLock::new(EmergencyStops::default);

/// Until this is called a signal simply ends the process, which suits commands that hold nothing.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| platform::on_signal(interrupted));
}

fn interrupted(signal: Signal) {
    if !INTERRUPT.is_requested() {
        INTERRUPT.request();
        return print_error(
            "\nInterrupt received. Changes under way will finish; interrupt again to stop at once.\n",
        );
    }
    // A closing terminal and its shell may each send one, and neither is the user running out of patience.
    if signal == Signal::Hangup {
        return;
    }
    print_error("\nTwo interrupts received. Saving what is finished, and stopping.\n");
    STOPS.pull();
    crate::exit(FAILURE)
}
