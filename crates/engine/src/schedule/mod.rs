//! Running steps in dependency order, side by side.

mod dag;
mod pool;

pub use dag::Dag;
pub(crate) use pool::{Failed, Reported, Steps, run};

index_vec::define_index_type! {
    /// One step of a walk.
    pub(crate) struct StepId = u32;
}
