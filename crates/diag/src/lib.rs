//! Sources, spans and diagnostics.
//!
//! A [`Span`] is twelve bytes that name a place in a registered [`Source`]. A [`Diagnostic`] says what
//! is wrong there, and [`Diagnostics`] accumulate so that one run reports every fault. Nothing here
//! knows how a diagnostic is drawn.
//!
//! Internal to terrane: this crate offers no public API.

mod diagnostic;
mod source;
mod suggest;

pub use diagnostic::{Diagnostic, Diagnostics, ExpressionValue, Kind, Label, Severity};
pub use source::{Position, Source, SourceId, Span};
pub use suggest::{did_you_mean, nearest};
