//! The `consul` backend: a key per workspace, locked by a session.

mod agent;
mod payload;
mod session;

use std::sync::Arc;

use serde_json::json;
use terrane_diag::Diagnostic;
use terrane_value::Type;
use terrane_value::schema::Block;

use self::agent::{Agent, Entry, Transaction};
use self::payload::Index;
use self::session::Session;
use super::settings::{Settings, block, optional, required};
use super::{Held, expect_holder, expect_still_held, names, to_base64, with_default_first};
use crate::{Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LockInfo, Version};

/// Consul's clients take a key for a lock only if it has these flags.
const LOCK_FLAGS: u64 = 0x2ddc_cbc0_58a5_0c18;
/// A writer may remove the chunks that a reader is about to get.
const READ_ATTEMPTS: usize = 3;

pub fn schema() -> Block {
    block(&[
        required("path"),
        optional(Type::String, "access_token address scheme datacenter http_auth ca_file cert_file key_file"),
        optional(Type::Bool, "gzip lock"),
    ])
}

struct Consul {
    agent: Arc<Agent>,
    path: String,
    compresses: bool,
    locks: bool,
    held: Held<Arc<Session>>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Backend>, String> {
    Ok(Arc::new(Consul {
        agent: Arc::new(Agent::new(&settings)?),
        path: settings.required_text("path", &[])?.trim_start_matches('/').to_owned(),
        compresses: settings.is_on("gzip", &[])?,
        locks: settings.flag("lock", &[])?.unwrap_or(true),
        held: Held::new(),
    }))
}

fn version_of(entry: &Entry) -> Option<Version> {
    (!entry.bytes().is_empty()).then(|| Version(entry.modify_index.to_string()))
}

impl Consul {
    /// Consul sends a read on to the cleaned path.
    fn key_of(&self, workspace: &str) -> String {
        let spelled = self.spelled_key(workspace);
        names::joined(&[&spelled]) + if spelled.ends_with('/') { "/" } else { "" }
    }

    /// A write is not sent on, so it could never be read back. The reference fails at the lock.
    fn check_path(&self, workspace: &str) -> BackendResult<()> {
        let (spelled, key) = (self.spelled_key(workspace), self.key_of(workspace));
        let detail = format!(
            "Consul reads the key {spelled:?} as {key:?}, but does not write it so. Correct \"path\"."
        );
        if spelled == key { Ok(()) } else { Err(BackendError::Fatal(detail)) }
    }

    fn spelled_key(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE {
            self.path.clone()
        } else {
            format!("{}-env:{workspace}", self.path)
        }
    }

    fn beside(&self, workspace: &str, name: &str) -> String {
        format!("{}/{name}", self.key_of(workspace).trim_end_matches('/'))
    }

    /// The holder's id is that of its session.
    fn holder(&self, workspace: &str) -> BackendResult<Option<LockInfo>> {
        let Some(id) = self.agent.get(&self.beside(workspace, ".lock"))?.and_then(|lock| lock.session) else {
            return Ok(None);
        };
        let info = self.agent.get(&self.beside(workspace, ".lockinfo"))?;
        Ok(Some(LockInfo {
            id,
            ..info.and_then(|info| LockInfo::from_json(&info.bytes())).unwrap_or_default()
        }))
    }

    fn take_lock(&self, workspace: &str, info: &LockInfo, session: &str) -> BackendResult<()> {
        let info =
            LockInfo { id: session.to_owned(), info: format!("consul session: {session}"), ..info.clone() };
        let info = to_base64(info.to_json(&self.key_of(workspace)));
        let operations = [
            json!({"Verb": "lock", "Key": self.beside(workspace, ".lock"), "Flags": LOCK_FLAGS, "Session": session}),
            json!({"Verb": "set", "Key": self.beside(workspace, ".lockinfo"), "Value": info}),
        ];
        match self.agent.transact(&operations)? {
            Transaction::Committed(_) => Ok(()),
            Transaction::RolledBack(_) => Err(BackendError::locked_by(self.holder(workspace)?)),
        }
    }

    fn still_held(&self, workspace: &str, session: &str) -> serde_json::Value {
        json!({"Verb": "check-session", "Key": self.beside(workspace, ".lock"), "Session": session})
    }

    /// The keys go first: a session that ends while it holds a lock blocks the key for some seconds.
    fn remove_lock(&self, workspace: &str, session: &str) -> BackendResult<()> {
        let delete = |name| json!({"Verb": "delete", "Key": self.beside(workspace, name)});
        self.agent.transact(&[self.still_held(workspace, session), delete(".lockinfo"), delete(".lock")])?;
        session::destroy(&self.agent, session)
    }

    /// Deletes the chunks of `index` unless the state is made of them. Stray chunks do no harm.
    fn remove_unused(&self, key: &str, index: Option<Index>) {
        let Some(index) = index else { return };
        let Ok(current) = self.agent.get(key) else { return };
        if current
            .and_then(|entry| Index::parse(&entry.bytes()))
            .is_none_or(|current| current.hash != index.hash)
        {
            let _ = index.chunks.iter().try_for_each(|chunk| self.agent.delete(chunk));
        }
    }
}

impl Backend for Consul {
    fn locate(&self, workspace: &str) -> String {
        format!("consul://{}/{}", self.agent.name(), self.key_of(workspace))
    }

    fn misplaced_state(&self, workspace: &str) -> Option<Diagnostic> {
        self.check_path(workspace).err()?;
        let former = self.spelled_key(workspace);
        let found = self.agent.transact(&[json!({"Verb": "get", "Key": former})]);
        let former = format!("consul://{}/{former}", self.agent.name());
        matches!(found, Ok(Transaction::Committed(_)))
            .then(|| names::misplaced(&self.locate(workspace), &former))
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        let key = self.key_of(workspace);
        for _ in 0..READ_ATTEMPTS {
            let Some(entry) = self.agent.get(&key)? else { return Ok(None) };
            let Some(version) = version_of(&entry) else { return Ok(None) };
            if let Some(bytes) = payload::load(&self.agent, entry.bytes())? {
                return Ok(Some(Blob { bytes, version }));
            }
        }
        Err(BackendError::Fatal(format!(
            "The state in the Consul key {key:?} is damaged: parts are missing or altered."
        )))
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        self.check_path(workspace)?;
        let key = self.key_of(workspace);
        let before = self.agent.get(&key)?;
        if before.as_ref().and_then(version_of).as_ref() != expected {
            return Err(BackendError::Conflict);
        }
        let value = payload::store(&self.agent, &key, bytes, self.compresses)?;
        let modify_index = before.as_ref().map_or(0, |entry| entry.modify_index);
        let mut operations: Vec<_> =
            self.held.get(workspace).iter().map(|held| self.still_held(workspace, &held.id)).collect();
        operations
            .push(json!({"Verb": "cas", "Key": key, "Value": to_base64(&value), "Index": modify_index}));
        let written = match self.agent.transact(&operations)? {
            Transaction::Committed(entry) => entry,
            Transaction::RolledBack(refusal) => {
                self.remove_unused(&key, Index::parse(&value));
                self.check_lock(workspace)?;
                let has_changed = self.agent.get(&key)?.map_or(0, |entry| entry.modify_index) != modify_index;
                return Err(if has_changed { BackendError::Conflict } else { refusal });
            }
        };
        self.remove_unused(&key, before.and_then(|entry| Index::parse(&entry.bytes())));
        Ok(Version(written.modify_index.to_string()))
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        if !self.locks {
            return Ok(());
        }
        self.check_path(workspace)?;
        let session = Session::create(&self.agent)?;
        self.take_lock(workspace, info, &session.id).inspect_err(|_| {
            // It would expire anyway, and with it a lock whose reply was lost.
            let _ = session::destroy(&self.agent, &session.id);
        })?;
        self.held.insert(workspace, Arc::new(session));
        Ok(())
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        self.held
            .get(workspace)
            .map_or(Ok(()), |session| expect_still_held(self.holder(workspace)?, &session.id))
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.held.release(workspace, |session| self.remove_lock(workspace, &session.id))
    }

    fn force_unlock(&self, workspace: &str, id: &str) -> BackendResult<()> {
        expect_holder(self.holder(workspace)?, id)?;
        self.remove_lock(workspace, id)
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let prefix = self.key_of("");
        Ok(with_default_first(
            self.agent.keys(&prefix)?.iter().filter_map(|key| key.strip_prefix(&prefix)).map(str::to_owned),
        ))
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        self.check_path(workspace)?;
        let key = self.key_of(workspace);
        let index = self.agent.get(&key)?.and_then(|entry| Index::parse(&entry.bytes()));
        self.agent.delete(&key)?;
        self.remove_unused(&key, index);
        Ok(())
    }
}
