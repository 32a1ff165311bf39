//! A backend with conditional writes and no locks, which can be made to fail.

use parking_lot::Mutex;

use crate::{Backend, BackendError, BackendResult, Blob, LockInfo, Version};

/// What becomes of the next write.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Reply {
    #[default]
    Arrives,
    /// It is stored, and the client's retry is refused because of that.
    LostAndRetried,
    /// It is stored, and the client gives up.
    Lost,
    /// It is stored, and the server is not heard of again.
    LostWithServer,
    /// It never gets there.
    RequestLost,
}

#[derive(Default)]
pub(super) struct Server {
    pub bytes: Mutex<Option<Vec<u8>>>,
    /// The answer to every call.
    pub fault: Mutex<Option<BackendError>>,
    pub reply: Mutex<Reply>,
    /// Asked before and after each write, and before each read, whether the client is still there.
    pub is_alive: Option<Box<dyn Fn() -> bool + Send + Sync>>,
}

impl Server {
    fn reach(&self) -> BackendResult<()> {
        match self.is_alive.as_ref().is_none_or(|is_alive| is_alive()) {
            true => self.fault.lock().clone().map_or(Ok(()), Err),
            false => Err(BackendError::Fatal("killed".to_owned())),
        }
    }
}

fn version(bytes: &[u8]) -> Version {
    Version(crate::digest(bytes))
}

impl Backend for Server {
    fn locate(&self, workspace: &str) -> String {
        format!("server/{workspace}")
    }

    fn read(&self, _: &str) -> BackendResult<Option<Blob>> {
        self.reach()?;
        Ok(self.bytes.lock().clone().map(|bytes| Blob { version: version(&bytes), bytes }))
    }

    fn write(&self, _: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        self.reach()?;
        let (reply, silence) =
            (std::mem::take(&mut *self.reply.lock()), BackendError::Transient("timeout".into()));
        if reply == Reply::RequestLost {
            return Err(silence);
        }
        if self.bytes.lock().as_deref().map(version).as_ref() != expected {
            return Err(BackendError::Conflict);
        }
        *self.bytes.lock() = Some(bytes.to_vec());
        match reply {
            Reply::LostAndRetried => Err(BackendError::Conflict),
            Reply::Lost => Err(silence),
            Reply::LostWithServer => Err(self.fault.lock().insert(silence).clone()),
            _ => self.reach().map(|()| version(bytes)),
        }
    }

    fn lock(&self, _: &str, _: &LockInfo) -> BackendResult<()> {
        Ok(())
    }

    fn check_lock(&self, _: &str) -> BackendResult<()> {
        self.fault.lock().clone().map_or(Ok(()), Err)
    }

    fn unlock(&self, _: &str) -> BackendResult<()> {
        Ok(())
    }

    fn force_unlock(&self, _: &str, _: &str) -> BackendResult<()> {
        Ok(())
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        Ok(vec!["default".to_owned()])
    }

    fn delete_workspace(&self, _: &str) -> BackendResult<()> {
        Ok(())
    }
}
