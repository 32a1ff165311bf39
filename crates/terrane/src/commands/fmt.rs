//! `terrane fmt`

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use terrane_diag::Diagnostics;
use terrane_root::failure;
use terrane_syntax::{decode_source, restore_stray_bytes};

use crate::{Cli, Exit, SUCCESS};

const FAULTY: u8 = 2;
const UNFORMATTED: u8 = 3;
const ENDINGS: [&str; 7] =
    [".tf", ".tofu", ".tfvars", ".tftest.hcl", ".tofutest.hcl", ".tfmock.hcl", ".tfquery.hcl"];

#[derive(clap::Args)]
pub struct Args {
    /// Files and folders, or "-" for standard input
    #[arg(value_name = "TARGET", default_value = ".")]
    targets: Vec<PathBuf>,
    /// Do not list the files whose formatting differs
    #[arg(long, default_value_t = true)]
    list: bool,
    /// Do not rewrite files
    #[arg(long, default_value_t = true)]
    write: bool,
    /// Show the changes
    #[arg(long)]
    diff: bool,
    /// Rewrite nothing, and exit with 3 if anything would change
    #[arg(long)]
    check: bool,
    /// Also format the files in subfolders
    #[arg(long)]
    recursive: bool,
}

struct Formatter<'a> {
    args: &'a Args,
    cli: &'a Cli,
    errors: Diagnostics,
    found_changes: bool,
}

pub fn run(args: Args, cli: &Cli) -> Exit {
    let mut formatter = Formatter { args: &args, cli, errors: Diagnostics::new(), found_changes: false };
    for target in &args.targets {
        let result = formatter.target(target);
        formatter.errors.absorb(result);
    }
    if formatter.errors.has_errors() {
        cli.ui.report(formatter.errors);
        return Ok(FAULTY);
    }
    Ok(if args.check && formatter.found_changes { UNFORMATTED } else { SUCCESS })
}

fn is_formatted_kind(path: &Path) -> bool {
    ENDINGS.iter().any(|ending| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()))
}

fn unreadable(error: std::io::Error) -> Diagnostics {
    failure("Cannot read the files to format", error)
}

impl Formatter<'_> {
    fn target(&mut self, target: &Path) -> Result<(), Diagnostics> {
        if target == Path::new("-") {
            return self.standard_input();
        }
        let path = self.shown_path(target);
        match fs_err::metadata(self.cli.resolve(&path)).map_err(unreadable)? {
            found if found.is_dir() => self.folder(&path),
            _ if is_formatted_kind(&path) => self.file(&path),
            _ => {
                let detail = format!("{} does not end in one of {}.", path.display(), ENDINGS.join(", "));
                Err(failure("Cannot format this kind of file", detail))
            }
        }
    }

    fn folder(&mut self, dir: &Path) -> Result<(), Diagnostics> {
        let mut entries = fs_err::read_dir(self.cli.resolve(dir))
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(unreadable)?;
        entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        entries.sort_by_key(fs_err::DirEntry::file_name);
        for entry in entries {
            let path = self.shown_path(&dir.join(entry.file_name()));
            // A link to a folder is not followed, so there can be no cycle.
            let result = match entry.file_type().map_err(unreadable)?.is_dir() {
                true if self.args.recursive => self.folder(&path),
                false if is_formatted_kind(&path) => self.file(&path),
                _ => Ok(()),
            };
            self.errors.absorb(result);
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), Diagnostics> {
        let name = path.to_string_lossy();
        let original = fs_err::read(self.cli.resolve(path)).map_err(unreadable)?;
        let formatted = formatted(&name, &original)?;
        let writes = self.args.write && !self.args.check;
        if formatted != original {
            if self.args.list {
                self.cli.ui.print(format!("{name}\n"));
            }
            self.note_change(&name, &original, &formatted);
            if writes {
                replace(&self.cli.resolve(path), &formatted)
                    .map_err(|error| failure("Cannot write the formatted file", error))?;
            }
        }
        if !(self.args.list || self.args.write || self.args.diff || self.args.check) {
            self.cli.ui.print(formatted);
        }
        Ok(())
    }

    fn standard_input(&mut self) -> Result<(), Diagnostics> {
        const NAME: &str = "<stdin>";
        let mut original = Vec::new();
        std::io::stdin().read_to_end(&mut original).map_err(unreadable)?;
        let formatted = formatted(NAME, &original)?;
        if formatted != original {
            self.note_change(NAME, &original, &formatted);
        }
        if !self.args.diff && !self.args.check {
            // The reference ends what it prints with a line break, though not what it writes to a file.
            let ending: &[u8] = if formatted.ends_with(b"\n") { b"" } else { b"\n" };
            self.cli.ui.print([&formatted, ending].concat());
        }
        Ok(())
    }

    /// Relative to the working directory where it lies within it, and without `./`.
    fn shown_path(&self, path: &Path) -> PathBuf {
        let here = self.cli.host.environment.dir();
        let parts = path.strip_prefix(here).unwrap_or(path).components();
        let shown: PathBuf = parts.filter(|part| *part != std::path::Component::CurDir).collect();
        if shown.as_os_str().is_empty() { ".".into() } else { shown }
    }

    fn note_change(&mut self, name: &str, original: &[u8], formatted: &[u8]) {
        self.found_changes = true;
        if self.args.diff {
            let (old, new) = (String::from_utf8_lossy(original), String::from_utf8_lossy(formatted));
            let diff = similar::TextDiff::from_lines(&*old, &*new);
            self.cli.ui.print(
                diff.unified_diff().header(&format!("old/{name}"), &format!("new/{name}")).to_string(),
            );
        }
    }
}

fn formatted(name: &str, original: &[u8]) -> Result<Vec<u8>, Diagnostics> {
    let text = terrane_syntax::format(&*decode_source(name.to_owned(), original.to_vec())?)?;
    Ok(if std::str::from_utf8(original).is_ok() { text.into_bytes() } else { restore_stray_bytes(&text) })
}

/// Overwrites in place, which keeps links, owner and mode. The file is never emptied first.
fn replace(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    let mut file = fs_err::OpenOptions::new().write(true).open(path)?;
    file.write_all(contents)?;
    file.set_len(contents.len() as u64)
}
