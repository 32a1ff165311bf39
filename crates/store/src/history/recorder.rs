//! Labelling each write, and keeping on this machine what the bucket does not. A failure here is only a warning.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Once, OnceLock};

use terrane_diag::Diagnostic;
use terrane_environment::Environment;

use super::archive::{Archive, Heading};
use super::label::FORMAT;
use super::{Effect, Invocation, Label, RunId};
use crate::backend::user_and_host;
use crate::store::{Fetched, fingerprint};
use crate::{Store, Version};

const SWITCH: &str = "TERRANE_HISTORY";

pub(crate) struct Recorder {
    command: String,
    commit: OnceLock<Option<String>>,
    warn: Box<dyn Fn(Diagnostic) + Send + Sync>,
    warned: Once,
}

/// Whose work a write is.
#[derive(Clone, Debug)]
pub(crate) enum Credit {
    Own(Effect),
    /// It holds the results of a dead apply's journal. A journal of the first release names no run.
    DeadRun(Option<RunId>),
}

impl Store {
    /// Without this, a store adds nothing to the history.
    #[must_use]
    pub fn with_history(
        self,
        invocation: &Invocation,
        warn: impl Fn(Diagnostic) + Send + Sync + 'static,
    ) -> Store {
        let (command, commit) = (invocation.command.clone(), OnceLock::new());
        let recorder = Recorder { command, commit, warn: Box::new(warn), warned: Once::new() };
        Store { recorder: Some(Arc::new(recorder)), run: invocation.run.clone(), ..self }
    }

    /// Deletes the versions that this machine keeps, and tells how many there were.
    pub fn purge_history(&self) -> Result<usize, Diagnostic> {
        let purged = Archive::of(self).and_then(|archive| archive.purge());
        purged.map_err(|error| Diagnostic::error("Cannot purge the history", format!("{error}.")))
    }

    /// `None` if the history is switched off.
    fn recorder(&self) -> Option<&Recorder> {
        let recorder = self.recorder.as_deref()?;
        match self.environment.variable(SWITCH).map(str::to_lowercase).as_deref() {
            None | Some("on" | "1" | "true") => Some(recorder),
            Some("off" | "0" | "false") => None,
            Some(other) => {
                recorder.complain(&format!("{SWITCH} must be on or off, and it is {other:?}"));
                None
            }
        }
    }

    /// For `bytes` that are about to take the place of `replaced`.
    pub(crate) fn label(&self, credit: &Credit, replaced: &Fetched, bytes: &[u8]) -> Option<Label> {
        let recorder = self.recorder()?;
        let (run, command, effect) = match credit {
            Credit::Own(effect) => (self.run.clone(), recorder.command.as_str(), *effect),
            Credit::DeadRun(run) => (run.clone().unwrap_or_else(RunId::random), "apply", Effect::Apply),
        };
        Some(Label {
            version: FORMAT,
            run,
            command: command.to_owned(),
            effect,
            who: user_and_host(&self.environment),
            commit: recorder.commit.get_or_init(|| git_commit(&self.environment)).clone(),
            time: jiff::Timestamp::now().as_second(),
            replaced: replaced.version.as_ref().map(|_| replaced.state.serial),
            replaced_lineage: replaced.version.as_ref().map(|_| replaced.state.lineage.clone()),
            fingerprint: fingerprint(bytes),
        })
    }

    /// Keeps what a run that may write has read.
    pub(crate) fn keep_read(&self, read: &Fetched) {
        // Whether it is to be encrypted or decrypted, this is the form that it still has.
        if read.version.is_some() && !read.outdated {
            self.keep(None, |archive| add(archive, read, None));
        }
    }

    pub(crate) fn keep_written(&self, replaced: &Fetched, written: &Fetched, label: Option<Label>) {
        self.keep(replaced.version.as_ref(), |archive| {
            add(archive, replaced, None).and_then(|()| add(archive, written, label))
        });
    }

    fn keep(&self, replaced: Option<&Version>, work: impl FnOnce(&Archive) -> io::Result<()>) {
        let Some(recorder) = &self.recorder else { return };
        let is_wanted = self.recorder().is_some()
            && !self.backend.versions().is_some_and(|bucket| bucket.are_kept(&self.workspace, replaced));
        let kept = match Archive::of(self) {
            Ok(archive) => {
                archive.drop_clear_text().and_then(|()| if is_wanted { work(&archive) } else { Ok(()) })
            }
            Err(error) if is_wanted => Err(error),
            Err(_) => Ok(()),
        };
        if let Err(error) = kept {
            recorder.complain(&error.to_string());
        }
    }
}

impl Recorder {
    fn complain(&self, cause: &str) {
        let detail =
            format!("The state itself is not affected, but this run cannot be undone here: {cause}.");
        let hint = format!("Set XDG_STATE_HOME to a folder that can be written, or {SWITCH}=off.");
        self.warned.call_once(|| {
            (self.warn)(Diagnostic::warning("The state's history is not kept", detail).hint(hint))
        });
    }
}

fn add(archive: &Archive, version: &Fetched, label: Option<Label>) -> io::Result<()> {
    let Some(fingerprint) = version.fingerprint.clone() else { return Ok(()) };
    archive.add(&version.state, Heading { time: jiff::Timestamp::now().as_second(), fingerprint, label })
}

/// Git is asked, because it has several ways to store its references.
fn git_commit(environment: &Environment) -> Option<String> {
    environment.dir().ancestors().find(|folder| folder.join(".git").exists())?;
    let mut git = environment.command("git");
    let output = git.args(["rev-parse", "--verify", "--quiet", "HEAD"]).stdin(Stdio::null()).output().ok()?;
    let commit = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (!commit.is_empty() && commit.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(commit)
}
