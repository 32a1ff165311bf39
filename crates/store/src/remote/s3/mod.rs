//! The `s3` backend: an object per workspace, locked by a lock file, a DynamoDB item, or both.

mod dynamodb;
mod objects;
mod versions;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use terrane_diag::Diagnostic;
use terrane_value::Type;
use terrane_value::schema::Block;

use self::dynamodb::Table;
use self::objects::Objects;
use super::settings::{Settings, block, nested, optional, required};
use super::{Held, aws, expect_holder, expect_still_held, names, undone_if_unanswered, with_default_first};
use crate::{Backend, BackendError, BackendResult, Blob, DEFAULT_WORKSPACE, LockInfo, Version, Versions};

const DEFAULT_PREFIX: &str = "env:";

pub fn schema() -> Block {
    block(&[
        aws::attributes(),
        required("bucket key"),
        optional(Type::String, "acl kms_key_id sse_customer_key workspace_key_prefix dynamodb_table"),
        optional(Type::Bool, "encrypt use_lockfile use_path_style skip_region_validation skip_s3_checksum"),
        optional(Type::map(Type::String), "state_tags lock_tags"),
        nested("endpoints", &[optional(Type::String, "s3 dynamodb iam sts")]),
        // Older spellings.
        optional(
            Type::String,
            "endpoint dynamodb_endpoint iam_endpoint sts_endpoint shared_credentials_file",
        ),
        optional(Type::String, "role_arn session_name external_id assume_role_policy"),
        optional(Type::set(Type::String), "assume_role_policy_arns assume_role_transitive_tag_keys"),
        optional(Type::map(Type::String), "assume_role_tags"),
        optional(Type::Number, "assume_role_duration_seconds"),
        optional(Type::Bool, "force_path_style"),
    ])
}

struct S3 {
    objects: Objects,
    key: String,
    /// Empty, or with a final slash.
    prefix: String,
    uses_lock_file: bool,
    table: Option<Table>,
    held: Held<String>,
    may_read_versions: OnceLock<bool>,
}

pub fn open(settings: Settings) -> Result<Arc<dyn Backend>, String> {
    let key = settings.required_text("key", &[])?;
    let prefix = settings.exact_text("workspace_key_prefix").unwrap_or(DEFAULT_PREFIX);
    for (name, path) in [("key", key.as_str()), ("workspace_key_prefix", prefix)] {
        if path.starts_with('/') || path.ends_with('/') {
            return Err(format!("{name:?} must not start or end with a slash"));
        }
    }
    let aws = Arc::new(aws::caller(&settings)?);
    Ok(Arc::new(S3 {
        objects: Objects::new(aws.clone(), &settings)?,
        key,
        prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
        uses_lock_file: settings.is_on("use_lockfile", &[])?,
        table: settings.text("dynamodb_table", &[]).map(|name| Table { aws, name }),
        held: Held::new(),
        may_read_versions: OnceLock::new(),
    }))
}

impl S3 {
    /// As in the reference, the default workspace's key stays as it is spelled, and any other is a cleaned path.
    fn key_of(&self, workspace: &str) -> String {
        let spelled = self.spelled_key(workspace);
        if workspace == DEFAULT_WORKSPACE { spelled } else { names::joined(&[&spelled]) }
    }

    fn spelled_key(&self, workspace: &str) -> String {
        if workspace == DEFAULT_WORKSPACE {
            self.key.clone()
        } else {
            format!("{}{workspace}/{}", self.prefix, self.key)
        }
    }

    /// What names the state in locks and in the table.
    fn path_of(&self, workspace: &str) -> String {
        format!("{}/{}", self.objects.bucket.name, self.key_of(workspace))
    }

    fn lock_key(&self, workspace: &str) -> String {
        self.key_of(workspace) + ".tflock"
    }

    fn file_holder(&self, workspace: &str) -> BackendResult<Option<LockInfo>> {
        let stored = self.objects.get(&self.lock_key(workspace))?;
        Ok(stored.map(|stored| LockInfo::from_json(&stored.bytes).unwrap_or_default()))
    }

    /// The holder of each kind of lock that is in use.
    fn holders(&self, workspace: &str) -> BackendResult<Vec<Option<LockInfo>>> {
        let file = self.uses_lock_file.then(|| self.file_holder(workspace));
        file.into_iter()
            .chain(self.table.iter().map(|table| table.holder(&self.path_of(workspace))))
            .collect()
    }

    fn lock_file(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        if self
            .objects
            .create_lock(&self.lock_key(workspace), info.to_json(&self.path_of(workspace)).as_bytes())?
        {
            return Ok(());
        }
        // A retry meets the lock that the first attempt took.
        match self.file_holder(workspace)? {
            Some(holder) if holder.id == info.id => Ok(()),
            holder => Err(BackendError::locked_by(holder)),
        }
    }

    /// Removes whichever locks have this id.
    fn remove_locks(&self, workspace: &str, id: &str) -> BackendResult<()> {
        let remove_file = || match self.file_holder(workspace)? {
            Some(holder) if holder.id == id => self.objects.delete(&self.lock_key(workspace)),
            _ => Ok(()),
        };
        // One service being away is no reason to leave the other's lock.
        let file = if self.uses_lock_file { remove_file() } else { Ok(()) };
        file.and(self.table.iter().try_for_each(|table| table.unlock(&self.path_of(workspace), id)))
    }
}

impl Backend for S3 {
    fn locate(&self, workspace: &str) -> String {
        format!("s3://{}", self.path_of(workspace))
    }

    fn server(&self) -> Option<&str> {
        self.objects.bucket.aws.configured_endpoint("s3")
    }

    fn misplaced_state(&self, workspace: &str) -> Option<Diagnostic> {
        let spelled = self.spelled_key(workspace);
        let former =
            (names::joined(&[&spelled]) != spelled).then(|| self.objects.find_as_url(&spelled))??;
        Some(names::misplaced(&self.locate(workspace), &format!("s3://{former}")))
    }

    fn read(&self, workspace: &str) -> BackendResult<Option<Blob>> {
        let get = || self.objects.get(&self.key_of(workspace));
        match &self.table {
            Some(table) => table.verified(&self.path_of(workspace), get),
            None => get(),
        }
    }

    fn write(&self, workspace: &str, bytes: &[u8], expected: Option<&Version>) -> BackendResult<Version> {
        self.write_labelled(workspace, bytes, expected, None)
    }

    fn versions(&self) -> Option<&dyn Versions> {
        Some(self)
    }

    fn lock(&self, workspace: &str, info: &LockInfo) -> BackendResult<()> {
        if self.uses_lock_file {
            undone_if_unanswered(self.lock_file(workspace, info), || self.remove_locks(workspace, &info.id))?;
        }
        if let Some(Err(error)) = self.table.as_ref().map(|table| table.lock(&self.path_of(workspace), info))
        {
            // The first error is the one to tell.
            let _ = self.remove_locks(workspace, &info.id);
            return Err(error);
        }
        self.held.insert(workspace, info.id.clone());
        Ok(())
    }

    fn check_lock(&self, workspace: &str) -> BackendResult<()> {
        let Some(id) = self.held.get(workspace) else { return Ok(()) };
        self.holders(workspace)?.into_iter().try_for_each(|holder| expect_still_held(holder, &id))
    }

    fn unlock(&self, workspace: &str) -> BackendResult<()> {
        self.held.release(workspace, |id| self.remove_locks(workspace, &id))
    }

    fn force_unlock(&self, workspace: &str, id: &str) -> BackendResult<()> {
        expect_holder(
            self.holders(workspace)?.into_iter().flatten().max_by_key(|holder| holder.id == id),
            id,
        )?;
        self.remove_locks(workspace, id)
    }

    fn workspaces(&self) -> BackendResult<Vec<String>> {
        let cleaned = Some(names::joined(&[&self.prefix]) + "/").filter(|it| it != "/").unwrap_or_default();
        let mut found = Vec::new();
        // Also under the spelled name, so that a state that was misplaced there can be selected and moved.
        for prefix in BTreeSet::from([&cleaned, &self.prefix]) {
            let workspace_of = |key: &String| {
                let name = key.strip_prefix(prefix)?.split_once('/')?.0;
                [self.key_of(name), self.spelled_key(name)].contains(key).then(|| name.to_owned())
            };
            // Policies written for one state often deny listing, and the reference allows that.
            found.extend(self.objects.bucket.list(prefix)?.iter().flatten().filter_map(workspace_of));
        }
        Ok(with_default_first(found))
    }

    fn delete_workspace(&self, workspace: &str) -> BackendResult<()> {
        self.table.iter().try_for_each(|table| table.forget_digest(&self.path_of(workspace)))?;
        self.objects.delete(&self.key_of(workspace))
    }
}
