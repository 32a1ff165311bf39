//! Why a step of installing failed.

use std::fmt::Display;

/// A sentence fragment that names the file or the address at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    /// A file could not be read or written, so another place may do.
    pub(crate) is_of_disk: bool,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Display) -> Error {
        Error { message: message.to_string(), is_of_disk: false }
    }

    /// Says what was being done.
    pub(crate) fn within(self, activity: impl Display) -> Error {
        Error { message: format!("{activity}: {}", self.message), ..self }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Error {
        Error { is_of_disk: true, ..Error::new(error) }
    }
}

impl From<terrane_http::Error> for Error {
    fn from(error: terrane_http::Error) -> Error {
        let is_of_disk = matches!(error, terrane_http::Error::Disk(_));
        Error { is_of_disk, ..Error::new(error.to_string().trim_end_matches('.')) }
    }
}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::Error::new(format!($($message)*))) };
}
pub(crate) use bail;
