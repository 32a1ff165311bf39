//! One workspace's state on one backend: reading it, and locking it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_state::{FormatError, Listing, State};

use crate::backend::random_uuid;
use crate::history::{Credit, Recorder};
use crate::journal::Journals;
use crate::note::Note;
use crate::{
    Backend, BackendError, Blob, Cipher, Effect, Label, Local, LocalPaths, LockInfo, LockPurpose, RunId,
    Session, Version, disk,
};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Store {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) workspace: String,
    pub(crate) cipher: Option<Arc<dyn Cipher>>,
    pub(crate) environment: Environment,
    pub(crate) run: RunId,
    pub(crate) recorder: Option<Arc<Recorder>>,
    pub(crate) data_dir: PathBuf,
}

/// A state, with the results of runs that crashed laid over it.
#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// Empty if there is none.
    pub state: State,
    pub exists: bool,
    /// An interrupted apply has noted objects that may exist without being in it.
    pub has_note: bool,
    /// About interrupted operations and journals.
    pub warnings: Vec<Diagnostic>,
}

/// How a [`Session`] begins.
#[derive(Clone, Copy)]
pub struct Locking<'a> {
    pub purpose: LockPurpose,
    /// False for `-lock=false`.
    pub enabled: bool,
    pub timeout: Duration,
    /// Called with the time waited so far, before each further attempt. False gives up.
    pub keep_waiting: &'a (dyn Fn(Duration) -> bool + Sync),
}

impl<'a> Locking<'a> {
    /// Locks if that can be done at once.
    pub fn new(purpose: LockPurpose) -> Locking<'a> {
        Locking { purpose, enabled: true, timeout: Duration::ZERO, keep_waiting: &|_| true }
    }
}

/// What the backend holds.
#[derive(Default)]
pub(crate) struct Fetched {
    pub state: State,
    pub note: Note,
    /// `None` if there is no state.
    pub version: Option<Version>,
    /// Of the bytes, so that unlike a version it is the same again when they are put back.
    pub fingerprint: Option<String>,
    /// It must be written even if its content stays as it is.
    pub outdated: bool,
}

impl Fetched {
    /// What the backend holds once `bytes` are written.
    pub fn written(state: State, note: Note, bytes: &[u8], version: Version) -> Fetched {
        Fetched {
            state,
            note,
            version: Some(version),
            fingerprint: Some(fingerprint(bytes)),
            outdated: false,
        }
    }
}

/// A write that did not succeed, as far as is known.
pub(crate) struct WriteFailure {
    pub error: BackendError,
    /// Nobody can have seen the bytes.
    pub is_certain: bool,
}

/// Every read takes one, and it guards against accidents only, so it is not a cryptographic hash.
pub(crate) fn checksum(bytes: &[u8]) -> String {
    format!("{}-{:08x}", bytes.len(), crc32fast::hash(bytes))
}

/// A crash can leave a file padded with spaces, which makes it no other state.
pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    checksum(bytes.trim_ascii_end())
}

impl Store {
    /// A remote state's journal is kept in `data_dir`, and a local state's beside it.
    pub fn new(backend: Arc<dyn Backend>, workspace: &str, data_dir: &Path) -> Store {
        Store {
            backend,
            workspace: workspace.to_owned(),
            cipher: None,
            environment: Environment::default(),
            run: RunId::random(),
            recorder: None,
            data_dir: data_dir.to_owned(),
        }
    }

    /// A single state file. See [`LocalPaths::backup`].
    pub fn file(path: &Path, backup: Option<PathBuf>) -> Store {
        let local = Local::new(LocalPaths { state: Some(path.to_owned()), backup, ..LocalPaths::default() });
        Store::new(Arc::new(local), crate::DEFAULT_WORKSPACE, disk::folder(path))
    }

    #[must_use]
    pub fn with_cipher(self, cipher: Option<Arc<dyn Cipher>>) -> Store {
        Store { cipher, ..self }
    }

    /// Says who locks, how often an apply uploads, and where a state may go when its own disk is full.
    #[must_use]
    pub fn with_environment(self, environment: &Environment) -> Store {
        Store { environment: environment.clone(), ..self }
    }

    /// Another workspace on the same backend.
    #[must_use]
    pub fn with_workspace(&self, workspace: &str) -> Store {
        Store { workspace: workspace.to_owned(), ..self.clone() }
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    pub fn workspace(&self) -> &str {
        &self.workspace
    }

    /// See [`Backend::locate`].
    pub fn location(&self) -> String {
        self.backend.locate(&self.workspace)
    }

    /// Reads without a lock, and writes nothing. A journal that conflicts is only a warning here.
    pub fn read(&self) -> Result<Loaded, Diagnostic> {
        let journals = Journals::read(self)?;
        let stored = self.fetch()?;
        let has_note = !stored.note.runs().is_empty();
        if journals.is_empty() {
            return Ok(Loaded {
                has_note,
                exists: stored.version.is_some(),
                state: stored.state,
                warnings: Vec::new(),
            });
        }
        let mut recovery = journals.overlay(self, &stored);
        let mut warnings = std::mem::take(&mut recovery.conflicts);
        warnings.iter_mut().for_each(|conflict| conflict.severity = terrane_diag::Severity::Warning);
        warnings.extend(recovery.warnings());
        let has_changes = !recovery.changes.is_empty();
        // What is pulled now must be what the next apply stores.
        let serial = if has_changes { recovery.serial } else { stored.state.serial };
        Ok(Loaded {
            state: State { serial, ..recovery.state },
            exists: stored.version.is_some() || has_changes,
            has_note,
            warnings,
        })
    }

    /// A shortcut for a state that is there, in the clear and with no journal. For any other, [`Store::read`] is needed.
    pub fn read_listing(&self) -> Result<Option<Listing>, Diagnostic> {
        if self.cipher.is_some() || !Journals::read(self)?.is_empty() {
            return Ok(None);
        }
        Ok(self.read_bytes()?.and_then(|stored| State::decode_listing(&stored.bytes)))
    }

    /// Locks and reads. Unless it is for a plan, it also stores what runs that crashed have left.
    pub fn open(&self, locking: Locking) -> Result<Session, Diagnostic> {
        self.lock(locking)?;
        Session::start(self.clone(), locking).inspect_err(|_| drop(self.unlock()))
    }

    /// Stores a state exactly as it is, whatever is there, even if that cannot be read.
    pub fn overwrite(&self, locking: Locking, state: &State) -> Result<(), Diagnostic> {
        self.lock(locking)?;
        self.write_over(state).and(self.unlock())
    }

    /// The same, unless the state has been mended since it was found damaged, when no lock could be held.
    pub fn repair(&self, locking: Locking, state: &State) -> Result<(), Diagnostic> {
        self.lock(locking)?;
        let mended = || Diagnostic::error(CANNOT_SAVE, "Another run has mended the state meanwhile.");
        if self.is_damaged() { self.write_over(state) } else { Err(mended()) }.and(self.unlock())
    }

    /// What an overwrite would replace, and whether that is damaged.
    fn read_any(&self) -> Result<(Option<Blob>, bool), BackendError> {
        let is_damaged = |stored: &Blob| {
            State::decode(&stored.bytes).is_err_and(|error| {
                !matches!(error, FormatError::Encrypted | FormatError::TooOld(_) | FormatError::TooNew(_))
            })
        };
        match self.backend.read(&self.workspace) {
            Ok(Some(stored)) if is_damaged(&stored) => Ok((Some(stored), true)),
            Ok(stored) => Ok((stored, false)),
            Err(BackendError::Emptied { .. }) => Ok((None, true)),
            Err(BackendError::Unverified { stored, .. }) if stored.as_ref().is_none_or(is_damaged) => {
                Ok((stored, true))
            }
            Err(error) => Err(error),
        }
    }

    fn write_over(&self, state: &State) -> Result<(), Diagnostic> {
        let bytes = self.encode(state)?;
        let (stored, is_damaged) = self.read_any().map_err(|error| error.into_diagnostic(CANNOT_SAVE))?;
        if is_damaged {
            self.backend.back_up_as_damaged();
        }
        let expected = stored.as_ref().map(|stored| stored.version.clone());
        let replaced = self.parse(stored).unwrap_or_default();
        let effect = if replaced.version.is_some() { Effect::Edit } else { Effect::Repair };
        let label = self.label(&Credit::Own(effect), &replaced, &bytes);
        let version = self.write(&bytes, expected.as_ref(), label.as_ref());
        let version = version.map_err(|failure| failure.error.into_diagnostic(CANNOT_SAVE))?;
        self.keep_written(
            &replaced,
            &Fetched::written(state.clone(), Note::default(), &bytes, version),
            label,
        );
        Ok(())
    }

    /// Whether something is stored that no key and no version of any engine could read.
    pub fn is_damaged(&self) -> bool {
        self.read_any().is_ok_and(|(_, is_damaged)| is_damaged)
    }

    /// Whether the backend answers, whatever it holds.
    pub fn can_be_overwritten(&self) -> bool {
        self.read_any().is_ok()
    }

    /// Makes the workspace exist, without resources.
    pub fn create_workspace(&self, locking: Locking) -> Result<(), Diagnostic> {
        let Some(files) = self.backend.files(&self.workspace) else {
            let session = self.open(locking)?;
            session.describe_as(Effect::Other);
            return session.save(session.state()).and(session.release());
        };
        disk::create_folder(&files.state)
            .map_err(|error| Diagnostic::error("Cannot create the workspace", error.to_string()))
    }

    /// Reads a state from the bytes of a file called `name`, decrypting them if need be.
    pub fn decode(&self, bytes: &[u8], name: &str) -> Result<State, Diagnostic> {
        match State::decode(bytes) {
            Err(FormatError::Encrypted) => self.open_bytes(bytes, name).map(|opened| opened.state),
            plain => plain.map_err(|error| unreadable(name, &error)),
        }
    }

    /// The bytes that would be stored.
    pub fn encode(&self, state: &State) -> Result<Vec<u8>, Diagnostic> {
        self.encode_with_note(state, &Note::default())
    }

    pub(crate) fn encode_with_note(&self, state: &State, note: &Note) -> Result<Vec<u8>, Diagnostic> {
        let plain = state.encode_with_note(note.encode());
        self.cipher
            .as_ref()
            .map_or(Ok(None), |cipher| cipher.seal(&plain).map(Some))
            .map(|sealed| sealed.unwrap_or(plain))
    }

    /// Leaves out what only the backend knows.
    pub(crate) fn open_bytes(&self, bytes: &[u8], name: &str) -> Result<Fetched, Diagnostic> {
        let opened = self.cipher.as_ref().map(|cipher| cipher.open(bytes)).transpose()?;
        let decoded = State::decode_with_note(opened.as_ref().map_or(bytes, |opened| &opened.plain));
        let (state, note) = decoded.map_err(|error| unreadable(name, &error))?;
        let outdated = opened.is_some_and(|opened| opened.outdated);
        Ok(Fetched { state, note: Note::decode(note), outdated, ..Fetched::default() })
    }

    pub(crate) fn is_local(&self) -> bool {
        self.backend.files(&self.workspace).is_some()
    }

    pub(crate) fn fetch(&self) -> Result<Fetched, Diagnostic> {
        self.parse(self.read_bytes()?)
    }

    /// `None` if the state still has the `known` version.
    pub(crate) fn fetch_if_changed(&self, known: Option<&Version>) -> Result<Option<Fetched>, Diagnostic> {
        let stored = self.read_bytes()?;
        (stored.as_ref().map(|stored| &stored.version) != known).then(|| self.parse(stored)).transpose()
    }

    fn read_bytes(&self) -> Result<Option<Blob>, Diagnostic> {
        self.backend.read(&self.workspace).map_err(|error| match error {
            BackendError::Emptied { .. } => error.into_diagnostic(CANNOT_READ).hint(
                "Copy the backup over it, and import what was created since. To start afresh, delete the empty file.",
            ),
            _ => error.into_diagnostic(CANNOT_READ),
        })
    }

    fn parse(&self, stored: Option<Blob>) -> Result<Fetched, Diagnostic> {
        let Some(Blob { bytes, version }) = stored else { return Ok(Fetched::default()) };
        let files = self.backend.files(&self.workspace);
        let backup = files.as_ref().map(|files| &files.usual_backup).filter(|backup| backup.exists());
        let restore = backup.map(|backup| {
            format!("If it is damaged, restore it from version control or from {}, the state before the last change.", backup.display())
        });
        let opened = self.open_bytes(&bytes, &self.location()).map_err(|error| match error.hint {
            Some(_) => error,
            None => error.maybe_hint(restore),
        })?;
        let outdated = opened.outdated || files.is_some_and(|files| files.is_copy);
        Ok(Fetched { version: Some(version), fingerprint: Some(fingerprint(&bytes)), outdated, ..opened })
    }

    /// The state that the last run on a local file started from, whichever engine that was.
    pub(crate) fn backed_up_state(&self) -> Option<State> {
        let bytes = std::fs::read(self.backend.files(&self.workspace)?.usual_backup).ok()?;
        self.decode(&bytes, "").ok()
    }

    /// Writes if the state still is as `expected`. When an answer is lost, the write ends in a passing fault, or its
    /// retry meets the first attempt's bytes and is refused. So after either, the backend is asked what it holds.
    pub(crate) fn write(
        &self,
        bytes: &[u8],
        expected: Option<&Version>,
        label: Option<&Label>,
    ) -> Result<Version, WriteFailure> {
        let written = match self.backend.versions().zip(label) {
            Some((bucket, label)) => {
                bucket.write_labelled(&self.workspace, bytes, expected, Some(&label.encode()))
            }
            None => self.backend.write(&self.workspace, bytes, expected),
        };
        let error = match written {
            Ok(version) => return Ok(version),
            Err(error) => error,
        };
        let may_be_lost = matches!(error, BackendError::Conflict | BackendError::Transient(_));
        let is_certain = match self.backend.read(&self.workspace) {
            Ok(Some(stored)) if may_be_lost && stored.bytes == bytes => return Ok(stored.version),
            // A file gives its answer at once.
            _ if error == BackendError::Conflict && self.is_local() => true,
            Ok(stored) => stored.as_ref().map(|stored| &stored.version) == expected,
            Err(_) => false,
        };
        Err(WriteFailure { error, is_certain })
    }

    /// How the names of this state's journals start.
    pub(crate) fn journal_stem(&self) -> PathBuf {
        match self.backend.files(&self.workspace) {
            Some(files) => disk::hidden_beside(&files.state, "run"),
            None => self.data_dir.join("journal").join(crate::digest(self.location().as_bytes())),
        }
    }

    /// Where a state that cannot be stored is put instead, under the name that the reference uses.
    pub(crate) fn rescue_path(&self) -> PathBuf {
        let beside =
            self.backend.files(&self.workspace).map_or_else(|| self.data_dir.clone(), |files| files.state);
        beside.with_file_name("errored.tfstate")
    }

    /// New files for that state in folders that may be on other disks.
    pub(crate) fn last_resorts(&self) -> impl Iterator<Item = PathBuf> {
        let temporary = self.environment.variable("TMPDIR").map(|dir| self.environment.resolve(dir));
        let name = format!("terrane-errored-{}.tfstate", random_uuid());
        let folders = self.environment.home().map(Path::to_owned).into_iter();
        folders.chain([temporary.unwrap_or_else(|| "/tmp".into())]).map(move |folder| folder.join(&name))
    }

    fn lock(&self, locking: Locking) -> Result<(), Diagnostic> {
        if !locking.enabled {
            return Ok(());
        }
        let (info, start, mut pause) =
            (LockInfo::new(locking.purpose, &self.environment), Instant::now(), FIRST_PAUSE);
        loop {
            let Err(error) = self.backend.lock(&self.workspace, &info) else { return Ok(()) };
            let left = locking.timeout.saturating_sub(start.elapsed());
            let is_held = matches!(error, BackendError::Locked(_));
            if !is_held || left.is_zero() || !(locking.keep_waiting)(start.elapsed()) {
                let hint = is_held.then(|| self.lock_hint().to_owned());
                return Err(error.into_diagnostic("Error acquiring the state lock").maybe_hint(hint));
            }
            std::thread::sleep(pause.min(left));
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }

    fn lock_hint(&self) -> &'static str {
        match self.is_local() {
            true => "Let that run finish, or wait for it with -lock-timeout=DURATION.",
            false => {
                "Wait for it with -lock-timeout=DURATION. If that run is dead, use \"terrane force-unlock ID\"."
            }
        }
    }

    pub(crate) fn unlock(&self) -> Result<(), Diagnostic> {
        self.backend
            .unlock(&self.workspace)
            .map_err(|error| error.into_diagnostic("Error releasing the state lock"))
    }
}

const CANNOT_READ: &str = "Cannot read the state";
pub(crate) const CANNOT_SAVE: &str = "Cannot save the state";

fn unreadable(name: &str, error: &FormatError) -> Diagnostic {
    Diagnostic::error(CANNOT_READ, format!("{name} cannot be used: {error}."))
}
