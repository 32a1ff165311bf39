//! The engine against a scripted provider, for what real providers cannot be made to show.

mod actions;
mod bench;
mod concurrency;
mod contracts;
mod deferral;
mod failures;
mod fake;
mod growth;
mod minimal_refresh;
mod protocol;
mod saved_plans;
