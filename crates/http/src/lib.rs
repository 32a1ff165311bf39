//! The one HTTP client, for backends, logins and downloads.
//!
//! A [`Client`] sends a [`Request`] and blocks until it has the whole [`Reply`]. It tries again after a passing
//! fault, so whoever sends must expect that a request was carried out although its reply was lost: see
//! [`Reply::is_repeat`]. Any other status is a reply and not an error, since "not found" or "precondition failed"
//! is often the answer that was asked for.
//!
//! Proxies and trusted authorities come from the [`terrane_environment::Environment`], by the reference's rules.
//! No error shows a query, a password or a header.
//!
//! `reqwest` is ruled out: it resolves `.` and `..` in a path, and in an object's name those are plain text.
//!
//! Internal to terrane: this crate offers no public API.

mod client;
mod connect;
mod error;
mod expiring;
mod proxy;
mod reply;
mod request;
mod retry;
#[cfg(test)]
mod tests;
mod tls;
mod transport;

pub use client::{Client, Download, Options, Redirects};
pub use error::{Error, Result, is_broken_connection, root_cause};
pub use expiring::Expiring;
pub use http::Method;
pub use proxy::Proxies;
pub use reply::Reply;
pub use request::{
    Request, basic_authorization, encode_pairs, escape, escape_path, host_and_port, public_form, unescape,
};
pub use retry::Retry;
pub use tls::{Tls, Verify};
pub use transport::runtime;
