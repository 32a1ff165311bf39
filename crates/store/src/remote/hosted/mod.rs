//! State in HCP Terraform and Terraform Enterprise: the `cloud` block and the `remote` backend.
//!
//! The service differs from a bucket in four ways.
//!
//! - A workspace is a thing of its own, with tags and an execution mode. Only [`Hosted::register`] makes one.
//! - What a token may not see is "not found", so a missing state is believed only if the workspace agrees.
//! - A lock belongs to a user and has no id. Runs that share a token tell theirs apart by its *reason*.
//! - A write needs the lock, and may become the current state only at the unlock.

mod api;
mod history;
mod locks;
mod outputs;
mod settings;
mod versions;
mod workspaces;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_environment::Environment;

use self::api::Api;
pub use self::api::Discovery;
use self::locks::Lock;
use self::settings::{Account, Mapping};
pub use self::settings::{DEFAULT_HOST, cloud_schema, remote_schema};
use self::versions::Latest;
use self::workspaces::Workspace;
use super::Held;
use super::settings::Settings;
use crate::{Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LockInfo, Version, Versions};

/// Its methods take a workspace by the configuration's name for it.
pub struct Hosted {
    account: Account,
    api: Api,
    environment: Environment,
    /// As they were last seen, by the service's names.
    seen: Mutex<HashMap<String, Arc<Workspace>>>,
    /// By the workspaces' ids.
    latest: Mutex<HashMap<String, Latest>>,
    held: Held<Lock>,
}

pub fn open_cloud(settings: Settings, discovery: Arc<dyn Discovery>) -> Result<Arc<dyn Backend>, String> {
    Ok(open(Account::of_cloud(&settings)?, settings.environment, discovery))
}

pub fn open_remote(settings: Settings, discovery: Arc<dyn Discovery>) -> Result<Arc<dyn Backend>, String> {
    Ok(open(Account::of_remote(&settings)?, settings.environment, discovery))
}

fn open(account: Account, environment: Environment, discovery: Arc<dyn Discovery>) -> Arc<dyn Backend> {
    let api = Api::new(&environment, &account, discovery);
    Arc::new(Hosted {
        account,
        api,
        environment,
        seen: Mutex::default(),
        latest: Mutex::default(),
        held: Held::new(),
    })
}

impl Hosted {
    pub fn hostname(&self) -> &str {
        &self.account.hostname
    }

    pub fn organization(&self) -> &str {
        &self.account.organization
    }

    /// The one workspace, if the settings name one.
    pub fn only_workspace(&self) -> Option<&str> {
        match &self.account.mapping {
            Mapping::Named(name) => Some(name),
            Mapping::Default(_) => Some(DEFAULT_WORKSPACE),
            Mapping::Prefixed(_) | Mapping::Tagged(_) => None,
        }
    }

    /// Whether tags select the workspaces, whose names are then those of the whole organization.
    pub fn uses_tags(&self) -> bool {
        matches!(self.account.mapping, Mapping::Tagged(_))
    }

    /// What these settings would call a workspace of `other`, if they can reach the very same one.
    pub fn name_for(&self, other: &Hosted, workspace: &str) -> Option<String> {
        let is_near = (self.hostname(), self.organization()) == (other.hostname(), other.organization());
        self.local_name(&other.service_name(workspace).ok().filter(|_| is_near)?)
    }

    fn local_name(&self, service_name: &str) -> Option<String> {
        let name = match &self.account.mapping {
            Mapping::Named(name) | Mapping::Default(name) => {
                return self.only_workspace().filter(|_| name == service_name).map(str::to_owned);
            }
            Mapping::Prefixed(prefix) => service_name.strip_prefix(prefix)?,
            Mapping::Tagged(_) => service_name,
        };
        (!name.is_empty() && name != DEFAULT_WORKSPACE).then(|| name.to_owned())
    }

    fn service_name(&self, workspace: &str) -> BackendResult<String> {
        match &self.account.mapping {
            // `terraform_remote_state` asks for the default workspace unless it is told otherwise.
            Mapping::Named(name) | Mapping::Default(name) if [name, DEFAULT_WORKSPACE].contains(&workspace) => {
                Ok(name.clone())
            }
            Mapping::Named(name) | Mapping::Default(name) => Err(BackendError::Fatal(format!(
                "The settings name the one workspace {name:?}, so {workspace:?} cannot be used."
            ))),
            _ if workspace == DEFAULT_WORKSPACE => Err(BackendError::Fatal(
                "Where tags or a prefix select the workspaces, there is no default one. Choose one by its name."
                    .into(),
            )),
            Mapping::Prefixed(prefix) => Ok(format!("{prefix}{workspace}")),
            Mapping::Tagged(_) => Ok(workspace.to_owned()),
        }
    }
}

impl Backend for Hosted {
    /// The workspace's page.
    fn locate(&self, workspace: &str) -> String {
        let name = self.service_name(workspace).unwrap_or_else(|_| workspace.to_owned());
        format!("https://{}/app/{}/workspaces/{name}", self.hostname(), self.organization())
    }

    fn hosted(&self) -> Option<&Hosted> {
        Some(self)
    }

    fn versions(&self) -> Option<&dyn Versions> {
        Some(self)
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        self.find(workspace)?.map_or(Ok(None), |found| self.read_latest(&found))
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        let found = self.require(workspace)?;
        self.under_lock(&found, || self.add_version(&found, bytes, expected))
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        self.take_lock(&*self.require(workspace)?, info)
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        self.watch_lock(&self.service_name(workspace)?)
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.service_name(workspace).map_or(Ok(()), |name| self.release_lock(&name))
    }

    fn force_unlock(&self, workspace: &str, id: &str) -> BackendResult<()> {
        self.break_lock(&*self.require(workspace)?, id)
    }

    fn has_workspaces(&self) -> bool {
        !matches!(self.account.mapping, Mapping::Default(_))
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        self.only_workspace().map_or_else(|| self.selected(None), |name| Ok(vec![name.to_owned()]))
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        self.delete(workspace, false)
    }
}
