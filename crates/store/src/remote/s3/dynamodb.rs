//! The DynamoDB table that holds a state's lock, and the digest of its latest content.

use std::sync::Arc;

use serde_json::{Value as Json, json};
use terrane_aws::Aws;
use terrane_http::{Reply, Retry};

use crate::remote::md5;
use crate::{BackendError, BackendResult, Blob, LockInfo};

const CONDITION_FAILED: &str = "ConditionalCheckFailedException";

pub struct Table {
    pub aws: Arc<Aws>,
    pub name: String,
}

fn key(id: &str) -> Json {
    json!({"LockID": {"S": id}})
}

fn digest_id(path: &str) -> String {
    format!("{path}-md5")
}

impl Table {
    fn call(&self, action: &str, mut input: Json) -> BackendResult<Reply> {
        input["TableName"] = self.name.as_str().into();
        let reply = self.aws.call("dynamodb", "1.0", &format!("DynamoDB_20120810.{action}"), &input)?;
        if reply.has_error_code("ResourceNotFoundException") {
            return Err(BackendError::Fatal(format!("The DynamoDB table {:?} does not exist.", self.name)));
        }
        Ok(reply)
    }

    fn text(&self, id: &str, attribute: &str) -> BackendResult<Option<String>> {
        let found: Json =
            self.call("GetItem", json!({"Key": key(id), "ConsistentRead": true}))?.success()?.json()?;
        Ok(found["Item"][attribute]["S"].as_str().map(str::to_owned))
    }

    pub fn holder(&self, path: &str) -> BackendResult<Option<LockInfo>> {
        Ok(self.text(path, "Info")?.map(|info| LockInfo::from_json(info.as_bytes()).unwrap_or_default()))
    }

    pub fn lock(&self, path: &str, info: &LockInfo) -> BackendResult<()> {
        let item = json!({"LockID": {"S": path}, "Info": {"S": info.to_json(path)}});
        let reply = self
            .call("PutItem", json!({"Item": item, "ConditionExpression": "attribute_not_exists(LockID)"}))?;
        if !reply.has_error_code(CONDITION_FAILED) {
            return Ok(reply.success().map(drop)?);
        }
        // A retry meets the lock that the first attempt took.
        match self.holder(path)? {
            Some(holder) if holder.id == info.id => Ok(()),
            holder => Err(BackendError::locked_by(holder)),
        }
    }

    /// Removes the lock if it has this id.
    pub fn unlock(&self, path: &str, id: &str) -> BackendResult<()> {
        let has_id =
            |info: &String| LockInfo::from_json(info.as_bytes()).is_some_and(|holder| holder.id == id);
        let Some(info) = self.text(path, "Info")?.filter(has_id) else { return Ok(()) };
        let input = json!({"Key": key(path), "ConditionExpression": "Info = :info", "ExpressionAttributeValues": {":info": {"S": info}}});
        let reply = self.call("DeleteItem", input)?;
        if reply.has_error_code(CONDITION_FAILED) { Ok(()) } else { Ok(reply.success().map(drop)?) }
    }

    pub fn record_digest(&self, path: &str, bytes: &[u8]) -> BackendResult<()> {
        let item = json!({"LockID": {"S": digest_id(path)}, "Digest": {"S": hex::encode(md5(bytes))}});
        Ok(self.call("PutItem", json!({"Item": item}))?.success().map(drop)?)
    }

    pub fn forget_digest(&self, path: &str) -> BackendResult<()> {
        Ok(self.call("DeleteItem", json!({"Key": key(&digest_id(path))}))?.success().map(drop)?)
    }

    /// What `get` gives, once it matches the digest. A writer may be between its two steps.
    pub fn verified(
        &self,
        path: &str,
        get: impl Fn() -> BackendResult<Option<Blob>>,
    ) -> BackendResult<Option<Blob>> {
        let (id, mut failures) = (digest_id(path), 0);
        loop {
            let stored = get()?;
            let actual = stored.as_ref().map(|stored| hex::encode(md5(&stored.bytes)));
            // As in the reference, a reader needs no access to the table.
            let expected = self.text(&id, "Digest").ok().flatten().filter(|digest| !digest.is_empty());
            if expected.is_none() || expected == actual {
                return Ok(stored);
            }
            failures += 1;
            if !Retry::default().pause(failures, None) {
                let remedy =
                    actual.map_or("delete".to_owned(), |actual| format!("set the Digest to {actual} in"));
                let message = format!(
                    "The state in S3 does not have the content that was last recorded. If it was changed on purpose, \
                     {remedy} the item {id:?} of the DynamoDB table {:?}.",
                    self.name
                );
                return Err(BackendError::Unverified { message, stored });
            }
        }
    }
}
