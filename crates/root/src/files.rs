//! Reading and writing the files that a user names.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use terrane_diag::{Diagnostic, Diagnostics};

use crate::Root;

impl Root {
    /// A saved plan or a state.
    pub fn read_file(&self, path: &Path) -> Result<Vec<u8>, Diagnostics> {
        let found = self.environment().resolve(path);
        let hint = found
            .is_dir()
            .then(|| "To work in another folder, put -chdir=DIR before the command.".to_owned());
        std::fs::read(found).map_err(|error| {
            Diagnostic::error("Cannot read the file", format!("{}: {error}.", path.display()))
                .maybe_hint(hint)
                .into()
        })
    }
}

/// Replaces a file in one step with one that only its owner can read.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Such as /dev/null, which must be written and not replaced.
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        return File::create(path)?.write_all(bytes);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failed| failed.error)
}
