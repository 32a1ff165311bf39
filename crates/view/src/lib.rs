//! What people and tools read: plans, states, diagnostics and progress, as text, JSON, Markdown or HTML.
//!
//! A *view* is a function from data to text, which ends with a line break unless it is empty. It decides
//! nothing and reads nothing: the engine has made the plan, and [`Schemas`] says what each attribute is. Only
//! the observers, [`Progress`] and [`EventStream`], write, and only to the writer that they are given.
//!
//! ```text
//! Plan, State --+-- diff ---+-- human      the terminal, and review bots
//!               |           '-- review     the digest, as text, a comment or a page
//!               |-- json                   `show -json` and the other documents
//!               '-- generate               `resource` blocks for imported objects
//! Event --------+-- progress               lines, or a live status in a terminal
//!               '-- json::stream           one object a line
//! ```
//!
//! `diff` walks a value before and after along its schema, and gives a tree of what is kept, added, removed
//! and changed. A state is drawn as a diff in which nothing changes, so all text has one layout. `wording`
//! names each action and reason once for all views.
//!
//! Two rules hold everywhere:
//!
//! - **What tools parse is the reference's**, to the letter, even where it names the reference: a review bot
//!   that misses its line reports an empty plan and no error. Each such line has a comment that says who reads
//!   it. All other words are our own.
//! - **A value is hidden if it is marked sensitive or its schema says so.** A view applies the schema itself,
//!   since a stored object may be older than the flag. Only the JSON documents, which say where their secrets
//!   are, and `-show-sensitive` give them in the clear.
//!
//! Internal to terrane: this crate offers no public API.

pub mod automove;
mod deferred;
mod diff;
pub mod dot;
mod excerpt;
mod generate;
pub mod human;
pub mod json;
pub mod mermaid;
mod progress;
pub mod recover;
pub mod review;
mod schemas;
pub mod state_diff;
pub mod state_history;
mod style;
pub mod test_report;
#[cfg(test)]
mod testing;
pub mod tree;
mod version;
mod wording;

pub use generate::{Adopted, generate_config, generated_file, generated_imports, link};
pub use json::stream::EventStream;
pub use progress::Progress;
pub use schemas::Schemas;
pub use style::{Paint, Style};
pub use version::Versions;
