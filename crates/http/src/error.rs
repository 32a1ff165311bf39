//! Why a call failed, told apart by what is worth doing next.

use std::error::Error as StdError;
use std::io;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each holds whole sentences.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Another attempt may succeed. The server may have carried this one out all the same.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Fatal(String),
    /// A download could not be written.
    #[error("{0}")]
    Disk(String),
}

/// The error and its causes. An I/O error's `source` would skip the error that it wraps.
fn chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn StdError + 'static)),
        None => error.source(),
    })
}

pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    chain(error).last().unwrap_or(error).to_string()
}

/// Whether the two ends disagree about certificates or the protocol, as they would the next time.
pub(crate) fn is_tls_refusal(error: &(dyn StdError + 'static)) -> bool {
    use rustls::{AlertDescription, Error};
    chain(error).filter_map(|cause| cause.downcast_ref::<Error>()).any(|refusal| {
        !matches!(refusal, Error::DecryptError | Error::AlertReceived(AlertDescription::InternalError))
    })
}

/// Whether the network is at fault, rather than what either end said.
pub fn is_broken_connection(error: &(dyn StdError + 'static)) -> bool {
    let is_network =
        |cause: &io::Error| !matches!(cause.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData);
    chain(error).filter_map(|cause| cause.downcast_ref()).any(is_network) && !is_tls_refusal(error)
}
