//! The file that new blocks are added to.

use std::io::{self, Write};
use std::path::Path;

use terrane_config::{Disk, Files};
use terrane_diag::Diagnostics;
use terrane_environment::Environment;

use crate::failure;

pub const MOVES_FILE: &str = "moves.tf";

pub fn append(environment: &Environment, blocks: &str) -> Result<(), Diagnostics> {
    let existing = existing_moves(environment)?;
    let append = || {
        let mut file =
            fs_err::OpenOptions::new().append(true).create(true).open(environment.resolve(MOVES_FILE))?;
        // Half a block would break every later command.
        file.write_all(addition(&existing, blocks).as_bytes())
            .inspect_err(|_| drop(file.set_len(existing.len() as u64)))
    };
    append().map_err(|error| failure("Cannot write the moved blocks", error))
}

fn existing_moves(environment: &Environment) -> Result<Vec<u8>, Diagnostics> {
    let path = environment.resolve(MOVES_FILE);
    if path.with_extension("tofu").exists() {
        let detail = "moves.tofu hides moves.tf, where the new blocks would go. Give it another name.";
        return Err(failure("Cannot write the moved blocks", detail));
    }
    match fs_err::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        read => read.map_err(|error| failure("Cannot read the moved blocks", error)),
    }
}

/// The blocks after one empty line, with the line endings that the file has.
fn addition(existing: &[u8], blocks: &str) -> String {
    let is_crlf = existing.windows(2).any(|pair| pair == b"\r\n");
    let trailing = existing
        .iter()
        .rev()
        .take_while(|byte| matches!(byte, b'\n' | b'\r'))
        .filter(|&&byte| byte == b'\n')
        .count();
    let gap = if existing.is_empty() { 0 } else { 2usize.saturating_sub(trailing) };
    let text = "\n".repeat(gap) + blocks;
    if is_crlf { text.replace('\n', "\r\n") } else { text }
}

/// The disk as it will be after [`append`].
pub struct WithMoves {
    disk: Disk,
    text: Vec<u8>,
}

impl WithMoves {
    pub fn new(environment: &Environment, blocks: &str) -> Result<WithMoves, Diagnostics> {
        let mut text = existing_moves(environment)?;
        text.extend(addition(&text, blocks).bytes());
        Ok(WithMoves { disk: Disk(environment.clone()), text })
    }
}

impl Files for WithMoves {
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = self.disk.list(dir)?;
        if dir == Path::new(".") && !names.iter().any(|name| name == MOVES_FILE) {
            names.push(MOVES_FILE.into());
        }
        Ok(names)
    }

    fn read(&self, dir: &Path, name: &str) -> io::Result<Vec<u8>> {
        if dir == Path::new(".") && name == MOVES_FILE {
            Ok(self.text.clone())
        } else {
            self.disk.read(dir, name)
        }
    }
}
