//! What a process would otherwise give as hidden parameters: its working directory and its variables.
//!
//! Several roots can be worked on at once, so no folder is "current". An [`Environment`] is read from the
//! process once, in `main`, and handed down. Whatever opens a path that a user wrote calls
//! [`Environment::resolve`], and whatever starts a program calls [`Environment::command`]. Paths that are shown or
//! stored, such as `path.module`, stay as they were written, so that they do not depend on where a command was typed.
//!
//! [`EmergencyStops`] collects what must still be done when the user will not wait for a run to end, and [`Log`] is what
//! `TF_LOG` asks for. [`memory`], [`cores`] and [`threads`] share out what the machine gives the process.
//!
//! Internal to terrane: this crate offers no public API.

pub mod cores;
mod emergency;
mod environment;
mod log;
pub mod memory;
pub mod threads;

pub use emergency::{EmergencyStop, EmergencyStops};
pub use environment::Environment;
pub use log::{Level, Log};
