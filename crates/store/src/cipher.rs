//! The seam for encryption: state, its backups and the journal all pass through it.

use terrane_diag::Diagnostic;

/// Encrypts and decrypts state. Calls may come from any thread, and `seal` is called for each group of
/// journal records, so keys must be derived only once.
pub trait Cipher: Send + Sync {
    fn seal(&self, plain: &[u8]) -> Result<Vec<u8>, Diagnostic>;

    /// False if `seal` hands back what it is given.
    fn encrypts(&self) -> bool {
        true
    }

    /// Also gets what is not encrypted, and decides whether to accept it.
    fn open(&self, stored: &[u8]) -> Result<Opened, Diagnostic>;
}

pub struct Opened {
    pub plain: Vec<u8>,
    /// A fallback read it, so the next apply must store it again even if nothing changes.
    pub outdated: bool,
}
