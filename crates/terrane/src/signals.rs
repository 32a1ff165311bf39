//! One interrupt lets running operations finish. A second ends the run at once, after saving and unlocking.

use std::sync::{Arc, LazyLock, Once};

use terrane_engine::Interrupt;
use terrane_environment::EmergencyStops;

use crate::ui::print_error;
use crate::{FAILURE, platform};

pub static INTERRUPT: LazyLock<Arc<Interrupt>> = LazyLock::new(Arc::default);
pub static STOPS: LazyLock<EmergencyStops> = LazyLock::new(EmergencyStops::default);

/// Until this is called a signal simply ends the process, which suits commands that hold nothing.
pub fn listen() {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| platform::on_interrupt(interrupted));
}

fn interrupted() {
    if !INTERRUPT.is_requested() {
        INTERRUPT.request();
        return print_error(
            "\nInterrupt received. Changes under way will finish; interrupt again to stop at once.\n",
        );
    }
    print_error("\nTwo interrupts received. Saving what is finished, and stopping.\n");
    STOPS.pull();
    crate::exit(FAILURE)
}
