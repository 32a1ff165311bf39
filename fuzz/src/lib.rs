//! What each fuzz target does with its input. It stands apart from libFuzzer, so that every build of the workspace checks it.
//!
//! Internal to terrane: this crate offers no public API.

pub mod hcl;
pub mod journal;
pub mod plan_file;
pub mod state;

use terrane_environment::threads;

/// Calls `read` with the stack that terrane reads its input on.
pub fn feed(read: fn(&[u8]), bytes: &[u8]) {
    threads::scope(|scope| scope.spawn(|| read(bytes)).expect("a thread").finish());
}
