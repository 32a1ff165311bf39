//! The files that new blocks are added to.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use terrane_config::{Config, Disk, Files, Loader};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::Environment;

use crate::{Root, failure};

const MOVES_FILE: &str = "moves.tf";

/// For a Terragrunt unit whose source has a `moves.tf`, which the unit's would hide.
const UNIT_MOVES_FILE: &str = "unit_moves.tf";

pub struct MovesFile {
    /// The module's folder, as the configuration is loaded from it. Canonical.
    loaded_from: PathBuf,
    /// The same, unless that is a copy.
    folder: PathBuf,
    name: &'static str,
    /// For messages.
    kind: &'static str,
}

impl MovesFile {
    pub fn of_module(folder: &Path) -> MovesFile {
        MovesFile { loaded_from: folder.into(), folder: folder.into(), name: MOVES_FILE, kind: "moved" }
    }

    pub fn of_unit(unit: &Path, copy: &Path) -> MovesFile {
        let is_of_source = copy.join(MOVES_FILE).exists() && !unit.join(MOVES_FILE).exists();
        let name = if is_of_source { UNIT_MOVES_FILE } else { MOVES_FILE };
        MovesFile { loaded_from: copy.into(), folder: unit.into(), name, kind: "moved" }
    }

    pub fn of_imports(folder: &Path, loaded_from: &Path, name: &'static str) -> MovesFile {
        MovesFile { loaded_from: loaded_from.into(), folder: folder.into(), name, kind: "import" }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn append(&self, blocks: &str) -> Result<(), Diagnostics> {
        let existing = self.existing()?;
        let append = || {
            let mut file =
                fs_err::OpenOptions::new().append(true).create(true).open(self.folder.join(self.name))?;
            // Half a block would break every later command.
            file.write_all(addition(&existing, blocks).as_bytes())
                .inspect_err(|_| drop(file.set_len(existing.len() as u64)))
        };
        append().map_err(|error| failure(format!("Cannot write the {} blocks", self.kind), error))
    }

    fn existing(&self) -> Result<Vec<u8>, Diagnostics> {
        let rival = Path::new(self.name).with_extension("tofu");
        if self.loaded_from.join(&rival).exists() {
            let detail = format!(
                "{} hides {}, where the new blocks would go. Give it another name.",
                rival.display(),
                self.name
            );
            return Err(Diagnostic::error(format!("Cannot write the {} blocks", self.kind), detail).into());
        }
        match fs_err::read(self.folder.join(self.name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => read.map_err(|error| failure(format!("Cannot read the {} blocks", self.kind), error)),
        }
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

/// The disk as it will be after [`MovesFile::append`].
pub struct WithMoves {
    disk: Disk,
    files: Vec<(MovesFile, Vec<u8>)>,
}

impl WithMoves {
    pub fn new<'b>(
        environment: &Environment,
        additions: impl IntoIterator<Item = (MovesFile, &'b str)>,
    ) -> Result<WithMoves, Diagnostics> {
        let extended = |(file, blocks): (MovesFile, &str)| {
            let mut text = file.existing()?;
            text.extend(addition(&text, blocks).bytes());
            Ok((file, text))
        };
        let files = additions.into_iter().filter(|(_, blocks)| !blocks.is_empty()).map(extended);
        Ok(WithMoves { disk: Disk(environment.clone()), files: files.collect::<Result<_, Diagnostics>>()? })
    }

    fn file_in(&self, dir: &Path) -> Option<&(MovesFile, Vec<u8>)> {
        let dir = self.disk.0.absolute(dir).canonicalize().ok()?;
        self.files.iter().find(|(file, _)| file.loaded_from == dir)
    }
}

impl Root {
    /// The configuration as it will be, without its warnings.
    pub(crate) fn config_from(&self, files: WithMoves) -> Result<Config, Diagnostics> {
        let mut modules = self.installed_modules()?;
        let (config, mut diags) =
            self.with_early_inputs(|early| Loader::new(files).load(Path::new("."), early, &mut modules))?;
        diags.retain(|diagnostic| diagnostic.is_error());
        if diags.is_empty() { Ok(config) } else { Err(diags) }
    }
}

impl Files for WithMoves {
    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let mut names = self.disk.list(dir)?;
        let added = self.file_in(dir).map(|(file, _)| file.name.to_owned());
        names.extend(added.filter(|name| !names.contains(name)));
        Ok(names)
    }

    fn read(&self, dir: &Path, name: &str) -> io::Result<Vec<u8>> {
        match self.file_in(dir).filter(|(file, _)| file.name == name) {
            Some((_, text)) => Ok(text.clone()),
            None => self.disk.read(dir, name),
        }
    }
}
