//! A folder and a set of variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

/// Cheap to clone. The default has no variables and no home, and leaves relative paths as they are.
#[derive(Clone, Default)]
pub struct Environment {
    variables: Arc<BTreeMap<OsString, OsString>>,
    home: Option<Arc<Path>>,
    /// Absolute, and without links.
    dir: Arc<PathBuf>,
    /// The system resolves against the starting folder by itself, so paths there stay short in messages.
    is_elsewhere: bool,
}

impl Environment {
    /// The only place that reads the process's working directory and variables.
    pub fn of_process() -> Environment {
        Environment {
            variables: Arc::new(std::env::vars_os().collect()),
            home: std::env::home_dir().map(Arc::from),
            // A command such as `version` works even in a folder that was deleted.
            dir: Arc::new(std::env::current_dir().unwrap_or_default()),
            is_elsewhere: false,
        }
    }

    /// The same variables in another folder, which is relative to this one.
    pub fn enter(&self, dir: impl AsRef<Path>) -> io::Result<Environment> {
        if dir.as_ref() == Path::new(".") {
            return Ok(self.clone());
        }
        let dir = self.resolve(dir).canonicalize()?;
        if !dir.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let is_elsewhere = self.is_elsewhere || dir != *self.dir;
        Ok(Environment { dir: Arc::new(dir), is_elsewhere, ..self.clone() })
    }

    #[must_use]
    pub fn with_variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Environment {
        Arc::make_mut(&mut self.variables).insert(name.into(), value.into());
        self
    }

    /// A variable's text. As for the peers, an empty one counts as not set.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.raw_variable(name)?.to_str().filter(|text| !text.is_empty())
    }

    /// A variable's bytes, even if there are none.
    pub fn raw_variable(&self, name: &str) -> Option<&OsStr> {
        self.variables.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// All variables, by name.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// Replaces `$NAME` and `${NAME}` in a setting.
    pub fn expand(&self, text: &str) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(piece.len());
            let braced = piece.strip_prefix('{').and_then(|inner| inner.split_once('}'));
            let (name, rest) = braced.unwrap_or(piece.split_at(end));
            expanded
                .extend([if name.is_empty() { "$" } else { self.variable(name).unwrap_or_default() }, rest]);
        }
        expanded
    }

    pub fn home(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The folder, absolute and without links.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The folder with the links by which the user came to it, as a shell shows it.
    pub fn logical_dir(&self) -> &Path {
        let leads_here =
            |path: &&Path| path.is_absolute() && path.canonicalize().is_ok_and(|real| real == *self.dir);
        self.raw_variable("PWD").map(Path::new).filter(leads_here).unwrap_or(&self.dir)
    }

    /// What to open for a path that is relative to the folder. Resolving twice changes nothing.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        if self.is_elsewhere { self.absolute(path) } else { path.as_ref().to_owned() }
    }

    /// The same for another program, which may be in another folder.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.join(path)
    }

    /// Undoes [`Environment::resolve`], for a path that is shown or stored.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&*self.dir).ok().filter(|_| self.is_elsewhere).unwrap_or(path)
    }

    /// A program that starts in the folder, with exactly these variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables());
        if self.is_elsewhere {
            command.current_dir(&*self.dir);
        }
        command
    }
}

/// Variables hold credentials, so only the folder is shown.
impl std::fmt::Debug for Environment {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Environment").field("dir", &self.dir).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_against_the_folder_and_come_back_as_written() {
        let start = Environment::of_process();
        let inner = start.enter("src").unwrap();
        assert_eq!(start.resolve("a/b"), Path::new("a/b"));
        assert_eq!(inner.resolve(inner.resolve("a/b")), start.dir().join("src/a/b"));
        assert_eq!(inner.relative(&inner.resolve("a/b")), Path::new("a/b"));
        assert_eq!(inner.resolve("/etc"), Path::new("/etc"));
        assert!(start.enter("Cargo.toml").is_err() && start.enter("missing").is_err());
    }

    #[test]
    fn a_program_gets_the_folder_and_only_the_given_variables() {
        let environment = Environment::default().with_variable("WORD", "a b").enter("src").unwrap();
        let mut shell = environment.command("/bin/sh");
        let output = shell.args(["-c", r#"echo "$WORD|$HOME|$(pwd -P)""#]).output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            format!("a b||{}\n", environment.dir().display())
        );
    }
}
