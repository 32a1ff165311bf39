//! Finding, listing, making and deleting workspaces.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use terrane_http::{Method, escape};

use super::Hosted;
use super::api::{data, id, pair, text};
use super::settings::{Mapping, Tags};
use crate::{Backend, BackendError, BackendResult};

/// What the service says of one.
pub(super) struct Workspace {
    pub id: String,
    pub name: String,
    execution_mode: String,
    /// The reason of its lock, which is empty if the service keeps none.
    pub lock: Option<String>,
    pub has_state: bool,
    pub may_read_state: bool,
}

impl Workspace {
    pub fn of(name: &str, object: &Json) -> Workspace {
        let attributes = &object["attributes"];
        // Older servers have only `operations`.
        let older_mode = if attributes["operations"] == true { "remote" } else { "local" };
        Workspace {
            id: id(object).to_owned(),
            name: name.to_owned(),
            execution_mode: text(object, "execution-mode").unwrap_or(older_mode).to_owned(),
            lock: (attributes["locked"] == true)
                .then(|| text(object, "locked-reason").unwrap_or_default().into()),
            has_state: !object["relationships"]["current-state-version"]["data"].is_null(),
            may_read_state: attributes["permissions"]["can-read-state-versions"] != false,
        }
    }

    pub fn path(&self, below: &str) -> String {
        format!("workspaces/{}/{below}", escape(&self.id))
    }
}

impl Hosted {
    fn path(&self, below: &str) -> String {
        format!("organizations/{}/{below}", escape(self.organization()))
    }

    /// Asks the service, by its own name for the workspace.
    pub(super) fn look_up(&self, name: &str) -> BackendResult<Option<Arc<Workspace>>> {
        let Some(object) = self.api.find(&self.path(&format!("workspaces/{}", escape(name))))? else {
            self.seen.lock().remove(name);
            return self.entitlements().map(|_| None);
        };
        let workspace = Arc::new(Workspace::of(name, &object));
        self.seen.lock().insert(name.to_owned(), workspace.clone());
        Ok(Some(workspace))
    }

    pub(super) fn find(&self, workspace: &str) -> BackendResult<Option<Arc<Workspace>>> {
        let name = self.service_name(workspace)?;
        let seen = self.seen.lock().get(&name).cloned();
        seen.map_or_else(|| self.look_up(&name), |seen| Ok(Some(seen)))
    }

    pub(super) fn require(&self, workspace: &str) -> BackendResult<Arc<Workspace>> {
        self.find(workspace)?.ok_or_else(|| {
            let (name, organization) =
                (self.service_name(workspace).unwrap_or_default(), self.organization());
            BackendError::Fatal(format!(
                "The organization {organization:?} has no workspace {name:?}, or the token may not see it."
            ))
        })
    }

    /// Fails if there is no such organization.
    fn entitlements(&self) -> BackendResult<Json> {
        self.api.find(&self.path("entitlement-set"))?.ok_or_else(|| {
            let (host, organization) = (self.hostname(), self.organization());
            BackendError::Fatal(format!(
                "{host} has no organization {organization:?}, or the token may not see it."
            ))
        })
    }

    pub fn exists(&self, workspace: &str) -> BackendResult<bool> {
        Ok(self.find(workspace)?.is_some())
    }

    pub fn may_read_state(&self, workspace: &str) -> BackendResult<bool> {
        Ok(self.find(workspace)?.is_none_or(|found| found.may_read_state))
    }

    /// Fails unless the workspace exists and the settings select it. Another configuration's would be destroyed.
    pub fn check_membership(&self, workspace: &str) -> BackendResult<()> {
        let found = self.require(workspace)?;
        if self.uses_tags() && !self.selected(Some(&found.name))?.contains(&found.name) {
            let name = &found.name;
            return Err(BackendError::Fatal(format!(
                "The workspace {name:?} does not have the tags or the project that the cloud block asks for."
            )));
        }
        Ok(())
    }

    /// `remote` or `agent`, if the workspace's runs belong on the service, with its variables and policies.
    pub fn foreign_execution(&self, workspace: &str) -> BackendResult<Option<String>> {
        let found = self.find(workspace)?.filter(|found| found.execution_mode != "local");
        match found {
            Some(_) if self.environment.variable("TF_FORCE_LOCAL_BACKEND").is_some() => Ok(None),
            Some(_) if self.entitlements()?["attributes"]["operations"] == false => Ok(None),
            found => Ok(found.map(|found| found.execution_mode.clone())),
        }
    }

    /// The names that the prefix or the tags select, in order. `like` narrows the search, and may let others through.
    pub(super) fn selected(&self, like: Option<&str>) -> BackendResult<Vec<String>> {
        let mut filters: Vec<_> = like.map(|name| pair("search[name]", name)).into_iter().collect();
        match &self.account.mapping {
            Mapping::Prefixed(prefix) => filters = vec![pair("search[name]", prefix)],
            Mapping::Tagged(tags) => filters.extend(tags.filters()),
            Mapping::Named(_) | Mapping::Default(_) => {}
        }
        if like.is_none() {
            self.entitlements()?;
        }
        if let Some(project) = &self.account.project {
            let Some(id) = self.find_project(project)? else { return Ok(Vec::new()) };
            filters.push(pair("filter[project][id]", id));
        }
        let found = self.api.list(&self.path("workspaces"), &filters)?;
        let mut names: Vec<_> = found.iter().filter_map(|it| self.local_name(text(it, "name")?)).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn find_project(&self, name: &str) -> BackendResult<Option<String>> {
        let found = self.api.list(&self.path("projects"), &[pair("filter[names]", name)])?;
        let is_meant =
            |project: &&Json| text(project, "name").is_some_and(|it| it.eq_ignore_ascii_case(name));
        Ok(found.iter().find(is_meant).map(|project| id(project).to_owned()))
    }

    fn ensure_project(&self, name: &str) -> BackendResult<String> {
        if let Some(id) = self.find_project(name)? {
            return Ok(id);
        }
        let body = json!({ "data": { "type": "projects", "attributes": { "name": name } } });
        match self.api.post(&self.path("projects"), &body)? {
            reply if reply.is_success() => Ok(id(&data(&reply)?).to_owned()),
            // Another run, or an attempt whose answer was lost, may have made it.
            reply => self.find_project(name)?.ok_or_else(|| reply.error().into()),
        }
    }

    /// Makes the workspace, with local execution. One that exists only gets the tags, as with the peers.
    pub fn register(&self, workspace: &str) -> BackendResult<()> {
        match (self.find(workspace)?, &self.account.mapping) {
            (None, _) => self.create(&self.service_name(workspace)?),
            (Some(found), Mapping::Tagged(tags))
                if !self.selected(Some(&found.name))?.contains(&found.name) =>
            {
                let (method, path) = match tags {
                    Tags::Names(_) => (Method::POST, "relationships/tags"),
                    Tags::Pairs(_) => (Method::PATCH, "tag-bindings"),
                };
                self.api.call(method, &found.path(path), &[], Some(&tags.document()))?.success()?;
                self.check_membership(workspace)
            }
            (Some(_), _) => Ok(()),
        }
    }

    fn create(&self, name: &str) -> BackendResult<()> {
        let mut related = json!({});
        if let Mapping::Tagged(tags) = &self.account.mapping {
            related[tags.kind()] = tags.document();
        }
        if let Some(project) = &self.account.project {
            related["project"] =
                json!({ "data": { "type": "projects", "id": self.ensure_project(project)? } });
        }
        let attributes = json!({ "name": name, "execution-mode": "local", "setting-overwrites": { "execution-mode": true } });
        let body =
            json!({ "data": { "type": "workspaces", "attributes": attributes, "relationships": related } });
        let reply = self.api.post(&self.path("workspaces"), &body)?;
        match reply.status {
            _ if reply.is_success() || self.look_up(name)?.is_some() => Ok(()),
            403 | 404 => Err(BackendError::Fatal(format!(
                "The token sees no workspace {name:?} in the organization {:?}, and may not create one.",
                self.organization()
            ))),
            _ => Err(reply.error().into()),
        }
    }

    /// Without `force`, the service too checks that it manages nothing.
    pub fn delete(&self, workspace: &str, force: bool) -> BackendResult<()> {
        let found = self.require(workspace)?;
        let mut reply = self.api.post(&found.path("actions/safe-delete"), &json!({}))?;
        // Older servers have no safe deletion.
        if reply.status == 404 || (reply.status == 409 && force) {
            reply = self.api.call(Method::DELETE, found.path("").trim_end_matches('/'), &[], None)?;
        }
        match self.look_up(&found.name)? {
            Some(_) if !reply.is_success() => Err(BackendError::Fatal(format!(
                "{} was not deleted: {}",
                self.locate(workspace),
                reply.error()
            ))),
            _ => Ok(()),
        }
    }
}

impl Tags {
    fn kind(&self) -> &'static str {
        match self {
            Tags::Names(_) => "tags",
            Tags::Pairs(_) => "tag-bindings",
        }
    }

    fn document(&self) -> Json {
        let item = |attributes: Json| json!({ "type": self.kind(), "attributes": attributes });
        let items: Vec<_> = match self {
            Tags::Names(names) => names.iter().map(|name| item(json!({ "name": name }))).collect(),
            Tags::Pairs(pairs) => {
                pairs.iter().map(|(key, value)| item(json!({ "key": key, "value": value }))).collect()
            }
        };
        json!({ "data": items })
    }

    fn filters(&self) -> Vec<(String, String)> {
        let pairs = match self {
            Tags::Names(names) => return vec![pair("search[tags]", names.join(","))],
            Tags::Pairs(pairs) => pairs,
        };
        let filter = |(index, (key, value)): (usize, &(String, String))| {
            [
                pair(format!("filter[tagged][{index}][key]"), key),
                pair(format!("filter[tagged][{index}][value]"), value),
            ]
        };
        // A server that knows no pairs would otherwise list every workspace.
        let keys: Vec<_> = pairs.iter().map(|(key, _)| key.as_str()).collect();
        pairs.iter().enumerate().flat_map(filter).chain([pair("search[tags]", keys.join(","))]).collect()
    }
}
