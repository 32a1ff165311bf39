//! Sources, spans and diagnostics: how every other crate says what is wrong, and where.
//!
//! A [`Source`] is a named text, such as a file or the value of a `-var` flag. Registering it gives it a
//! [`SourceId`] for the life of the process. A [`Span`] is that id and a range of bytes, twelve bytes in all, so
//! every node of a syntax tree can have one, and an error found long after parsing can still show its line.
//!
//! A [`Diagnostic`] is an error or a warning, built up in steps:
//!
//! ```text
//! Diagnostic::error("Invalid count", "The count is negative.")   // a title, then what is wrong
//!     .at(expr.span)                                             // where
//!     .about(address)                                            // which instance of the block
//!     .hint("Use max(0, ...).")                                  // what to do
//! ```
//!
//! A step that stops at its first fault returns `Result<T, Diagnostic>`. One that can go on adds to
//! [`Diagnostics`], so that a user sees every fault in one run; [`Diagnostics::absorb`] joins the two styles.
//!
//! Two rules hold everywhere. Words are for people and may change, so code that treats some diagnostics apart
//! looks at their [`Kind`]. And a diagnostic is printed and logged as it is, so it never holds a sensitive value.
//! Drawing one, as text or as JSON, is the `view` crate's job.
//!
//! Internal to terrane: this crate offers no public API.

mod diagnostic;
mod source;
mod suggest;

pub use diagnostic::{Diagnostic, Diagnostics, ExpressionValue, Kind, Label, Severity};
pub use source::{Position, Source, SourceId, Span};
pub use suggest::{closest, did_you_mean, nearest};
