//! A state's earlier versions.
//!
//! They come from two places: a bucket that keeps [`Versions`], and where there is none, this machine's `archive`.
//! Each write of ours has a [`Label`] that says which run made it. A bucket holds the label as the object's metadata,
//! so the state's bytes stay as they are. The `recorder` labels and keeps, and `revisions` reads both places as one.

mod archive;
mod label;
mod recorder;
mod revisions;
mod versions;

pub use label::{Effect, Invocation, Label, RunId};
pub(crate) use recorder::{Credit, Recorder};
pub use revisions::{Revision, by_run};
pub use versions::{KeptBytes, KeptVersion, Versions};
