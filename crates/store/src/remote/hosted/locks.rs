//! A workspace's lock. Names here are the service's.

use std::time::{Duration, Instant};

use serde_json::json;
use terrane_http::Retry;

use super::Hosted;
use super::api::data;
use super::workspaces::Workspace;
use crate::remote::undone_if_unanswered;
use crate::{BackendError, BackendResult, LockInfo, LockPurpose};

/// All of a user's runs share 30 calls a second, so the lock is looked at this rarely between writes.
const WATCH_PAUSE: Duration = Duration::from_secs(5);
/// The service refuses an unlock while it works on the last write. These retries take about 45 s.
const UNLOCK_RETRY: Retry =
    Retry { retries: 14, first_wait: Duration::from_millis(125), longest_wait: Duration::from_secs(5) };

#[derive(Clone)]
pub(super) struct Lock {
    /// As the service reports it.
    reason: String,
    confirmed: Instant,
}

impl Hosted {
    /// The peers' id for any lock of the workspace.
    fn lock_id(&self, name: &str) -> String {
        format!("{}/{name}", self.organization())
    }

    fn holder(&self, name: &str, reason: &str) -> LockInfo {
        let info = reason.chars().filter(|letter| !letter.is_control()).collect();
        LockInfo { id: self.lock_id(name), path: self.hostname().to_owned(), info, ..LockInfo::default() }
    }

    fn current_reason(&self, name: &str) -> BackendResult<Option<String>> {
        Ok(self.look_up(name)?.and_then(|found| found.lock.clone()))
    }

    pub(super) fn take_lock(&self, workspace: &Workspace, info: &LockInfo) -> BackendResult<()> {
        let LockInfo { id, operation, who, created, .. } = info;
        let (name, ours) = (&workspace.name, format!("terrane {operation} by {who} since {created} ({id})"));
        let attempt = self.api.post(&workspace.path("actions/lock"), &json!({ "reason": ours }));
        let reply = undone_if_unanswered(attempt, || self.unlock_if_held(name, &ours))?;
        let reason = match reply.status {
            409 => match self.current_reason(name)? {
                // A retry meets the lock that the first attempt took.
                Some(reason) if reason == ours => reason,
                theirs => {
                    return Err(BackendError::locked_by(Some(
                        self.holder(name, &theirs.unwrap_or_default()),
                    )));
                }
            },
            403 | 404 => {
                return Err(BackendError::Fatal(format!("The token may not lock the workspace {name:?}.")));
            }
            _ => data(&reply.success()?).ok().and_then(|it| Workspace::of(name, &it).lock).unwrap_or(ours),
        };
        self.held.insert(name, Lock { reason, confirmed: Instant::now() });
        Ok(())
    }

    pub(super) fn watch_lock(&self, name: &str) -> BackendResult<()> {
        let due = self.held.get(name).filter(|lock| lock.confirmed.elapsed() >= WATCH_PAUSE);
        due.map_or(Ok(()), |lock| self.confirm_lock(name, lock))
    }

    fn confirm_lock(&self, name: &str, lock: Lock) -> BackendResult<()> {
        match self.current_reason(name)? {
            Some(reason) if reason == lock.reason => {
                self.held.update(name, |lock| lock.confirmed = Instant::now());
                Ok(())
            }
            Some(reason) => Err(BackendError::LockLost(format!(
                "another run holds it now.\n{}",
                self.holder(name, &reason)
            ))),
            None => Err(BackendError::LockLost("somebody removed it.".into())),
        }
    }

    /// The service takes no write without the lock, so a run without one takes it for just as long.
    pub(super) fn under_lock<T>(
        &self,
        workspace: &Workspace,
        write: impl FnOnce() -> BackendResult<T>,
    ) -> BackendResult<T> {
        if let Some(lock) = self.held.get(&workspace.name) {
            return self.confirm_lock(&workspace.name, lock).and_then(|()| write());
        }
        match self.take_lock(workspace, &LockInfo::new(LockPurpose::Edit("write"), &self.environment)) {
            // Under another run's lock, the service decides.
            Ok(()) | Err(BackendError::Locked(_)) => {
                let written = write();
                // If this fails, the end of the run tries again and reports it.
                drop(self.release_lock(&workspace.name));
                written
            }
            Err(error) => Err(error),
        }
    }

    pub(super) fn release_lock(&self, name: &str) -> BackendResult<()> {
        self.held.release(name, |lock| self.unlock_if_held(name, &lock.reason))
    }

    /// The service would let this token remove the lock of any run that shares it, so each attempt looks first.
    fn unlock_if_held(&self, name: &str, reason: &str) -> BackendResult<()> {
        let mut failures = 0;
        while let Some(workspace) = self.look_up(name)?.filter(|it| it.lock.as_deref() == Some(reason)) {
            failures += 1;
            match self.api.post_once(&workspace.path("actions/unlock")) {
                Err(BackendError::Transient(_)) if UNLOCK_RETRY.pause(failures, None) => {}
                reply => return Ok(reply?.success().map(drop)?),
            }
        }
        Ok(())
    }

    pub(super) fn break_lock(&self, workspace: &Workspace, id: &str) -> BackendResult<()> {
        let own_id = self.lock_id(&workspace.name);
        if id != own_id {
            return Err(BackendError::Fatal(format!("The lock's ID is {own_id:?}, and not {id:?}.")));
        }
        let act = |action| self.api.post(&workspace.path(action), &json!({}));
        let mut reply = act("actions/force-unlock")?;
        // Only an admin may force, but any user may release their own lock.
        if matches!(reply.status, 403 | 404) {
            reply = act("actions/unlock")?;
        }
        match (reply.is_success(), self.current_reason(&workspace.name)?) {
            (true, _) => Ok(()),
            (false, None) if reply.is_repeat => Ok(()),
            (false, None) => Err(BackendError::Fatal("The state is not locked.".into())),
            (false, Some(_)) => Err(reply.error().into()),
        }
    }
}
