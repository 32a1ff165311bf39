//! From the `backend` and `encryption` blocks to a state that can be read or locked.

mod encryption;
mod hosted;
mod init;
mod location;
mod locking;
mod migrate;
mod other_states;
mod record;
mod settings;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use terrane_config::Module;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::State;
use terrane_store::{Backend, Cipher, Local, LocalPaths, Store, backend_schema, open_backend};

pub use hosted::check_runs_here;
pub use init::{BackendOptions, initialize};
pub use location::StateLocation;
pub use locking::{Held, LockOptions};
pub use other_states::OtherStates;
pub use record::BackendRecord;

use self::settings::Settings;
use crate::{PlanFile, Root};

/// `-state`, `-state-out` and `-backup`, which concern only the local backend.
#[derive(Clone, Debug, Default)]
pub struct StateFiles {
    pub state: Option<PathBuf>,
    pub state_out: Option<PathBuf>,
    pub backup: Option<PathBuf>,
}

/// One workspace's state.
pub struct Storage {
    pub store: Store,
    /// `None` without a `backend` block.
    pub(crate) record: Option<BackendRecord>,
    plan_cipher: Option<Arc<dyn Cipher>>,
}

impl Root {
    /// The current workspace on the backend that `init` set up.
    pub fn storage(&self) -> Result<Storage, Diagnostics> {
        self.storage_with(&self.state_files)
    }

    pub(crate) fn storage_with(&self, files: &StateFiles) -> Result<Storage, Diagnostics> {
        let module = self.storage_module()?;
        let record = BackendRecord::load(&self.data_path())?;
        let reason = match (&module.backend, &record) {
            (None, None) => None,
            (None, Some(record)) => {
                Some(format!("The {:?} backend was removed from the configuration.", record.kind))
            }
            (Some(block), record) => match (Settings::new(self, &module, block)?, record) {
                (_, None) => {
                    Some(format!("The {:?} backend has not been set up in this folder.", block.kind))
                }
                (settings, Some(record)) if record.is_for(&block.kind, &settings.of_block()?)? => None,
                _ => Some("The backend's configuration has changed.".to_owned()),
            },
        };
        match reason {
            Some(reason) => Err(Diagnostic::error("Backend initialization required", reason)
                .hint("Run \"terrane init\".")
                .into()),
            None => self.storage_of(record, &module, files),
        }
    }

    /// The current workspace on a given backend, with the encryption of `module`.
    pub(crate) fn storage_of(
        &self,
        record: Option<BackendRecord>,
        module: &Module,
        files: &StateFiles,
    ) -> Result<Storage, Diagnostics> {
        let (backend, workspace) = (self.connect(record.as_ref(), files)?, self.workspace()?);
        let names_files = files.state.is_some() || files.state_out.is_some() || files.backup.is_some();
        if names_files && backend.files(workspace).is_none() {
            let detail = "-state, -state-out and -backup concern local files, and this state is remote.";
            self.frontend().warn(Diagnostic::warning("State file options are ignored", detail));
        }
        let ciphers = self.ciphers(module)?;
        let store = Store::new(backend, workspace, &self.data_path())
            .with_cipher(ciphers.state)
            .with_environment(self.environment());
        let store = self.with_history(store);
        self.environment().log(format_args!("the state of workspace {workspace} is {}", store.location()));
        Ok(Storage { store, record, plan_cipher: ciphers.plan })
    }

    pub(crate) fn with_history(&self, store: Store) -> Store {
        let frontend = self.host().frontend.clone();
        match &self.host().invocation {
            Some(invocation) => store.with_history(invocation, move |warning| frontend.warn(warning)),
            None => store,
        }
    }

    /// Reads a state file that is given by name, with this folder's encryption if it needs any.
    pub fn decode_state(&self, path: &Path, bytes: &[u8]) -> Result<State, Diagnostics> {
        let cipher = match State::decode(bytes) {
            Ok(state) => return Ok(state),
            Err(_) => self.ciphers(&*self.storage_module()?)?.state,
        };
        Ok(Store::file(path, None).with_cipher(cipher).decode(bytes, &path.display().to_string())?)
    }

    /// The folder's own `encryption` block decides, since a plan cannot vouch for itself.
    pub(crate) fn decrypt_plan(&self, bytes: Vec<u8>) -> Result<Vec<u8>, Diagnostics> {
        let module = match self.storage_module() {
            // A plan holds its configuration, so it outlives faults in the folder's.
            Err(_) if PlanFile::is_plan(&bytes) => Arc::default(),
            module => module?,
        };
        match self.ciphers(&module)?.plan {
            Some(cipher) => Ok(cipher.open(&bytes)?.plain),
            None => Ok(bytes),
        }
    }

    fn connect(
        &self,
        record: Option<&BackendRecord>,
        files: &StateFiles,
    ) -> Result<Arc<dyn Backend>, Diagnostics> {
        let (StateFiles { state, state_out, backup }, environment) =
            (files.clone(), self.environment().clone());
        let paths = LocalPaths { environment, state, state_out, backup, ..LocalPaths::default() };
        let Some(record) = record else { return Ok(Arc::new(Local::new(paths))) };
        Ok(open_backend(
            &record.kind,
            &record.settings(backend_schema(&record.kind)?)?,
            paths,
            self.discovery(),
        )?)
    }

    /// The current workspace's state, read without a lock. `None` if there is none.
    pub fn state(&self) -> Result<Option<State>, Diagnostics> {
        self.read(&self.storage()?.store)
    }

    /// The same for a given store.
    pub fn read(&self, store: &Store) -> Result<Option<State>, Diagnostics> {
        let loaded = store.read()?;
        loaded.warnings.into_iter().for_each(|warning| self.frontend().warn(warning));
        if !loaded.exists {
            store
                .backend()
                .misplaced_state(store.workspace())
                .into_iter()
                .for_each(|it| self.frontend().warn(it));
        }
        Ok(loaded.exists.then_some(loaded.state))
    }
}

impl Storage {
    pub(crate) fn encrypt_plan(&self, plain: Vec<u8>) -> Result<Vec<u8>, Diagnostics> {
        match &self.plan_cipher {
            Some(cipher) => Ok(cipher.seal(&plain)?),
            None => Ok(plain),
        }
    }
}
