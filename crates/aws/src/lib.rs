//! Calls to AWS, for the `s3` backend, the `aws_kms` key provider and modules in S3.
//!
//! A [`Config`] holds what the user set. An [`Aws`] completes it from the environment and the shared files, finds
//! credentials in the reference's order at the first call, and signs each request. A [`Bucket`] names objects.
//!
//! Libraries that are ruled out:
//! - `aws-config` and the SDK try the sources in another order, so another identity signs, and read only the
//!   process's own variables.
//! - `reqsign` does not follow a profile's `source_profile` to an SSO session.
//! - `object_store` refuses names with `.`, `..` or empty segments.
//!
//! Internal to terrane: this crate offers no public API.

mod bucket;
mod caller;
mod config;
mod credentials;
mod endpoint;
mod profile;
mod signature;

pub use bucket::Bucket;
pub use caller::Aws;
pub use config::{Config, Credentials, IdToken, Role};
