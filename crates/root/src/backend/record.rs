//! The backend that `init` chose, kept in the data folder's `terraform.tfstate` as the peers keep it.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_value::schema::Block;
use terrane_value::{Value, json};

use crate::failure;
use crate::files::write_private;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackendRecord {
    #[serde(rename = "type")]
    pub kind: String,
    /// The block's settings, with those of `-backend-config` over them.
    pub(super) config: serde_json::Map<String, serde_json::Value>,
    /// The peers' checksum of the block alone. It covers unset settings, so it differs with each engine's schema.
    #[serde(default)]
    hash: u64,
    /// A checksum of only what the block sets. A peer that writes the record drops it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    terrane_hash: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct RecordFile {
    version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    backend: Option<BackendRecord>,
}

/// The peers read this file as a state of format 3.
const FILE_VERSION: u64 = 3;

fn file_in(data_dir: &Path) -> PathBuf {
    data_dir.join("terraform.tfstate")
}

impl BackendRecord {
    pub fn new(kind: &str, block: &Value, settings: &Value) -> Result<BackendRecord, Diagnostics> {
        let hash =
            crc32fast::hash(Value::tuple(vec![kind.into(), block.clone()]).order_text().as_bytes()).into();
        Ok(BackendRecord {
            kind: kind.to_owned(),
            config: members(settings)?,
            hash,
            terrane_hash: Some(own_hash(block)?),
        })
    }

    pub fn load(data_dir: &Path) -> Result<Option<BackendRecord>, Diagnostics> {
        let path = file_in(data_dir);
        let unreadable = |cause: String| {
            Diagnostic::error("Cannot read the backend's settings", format!("{}: {cause}.", path.display()))
                .hint("Run \"terrane init -reconfigure\".")
        };
        let bytes = match std::fs::read(&path) {
            Ok(bytes) if !bytes.is_empty() => bytes,
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(unreadable(error.to_string()).into());
            }
            _ => return Ok(None),
        };
        // The parser's own message could quote a credential.
        let file: RecordFile = serde_json::from_slice(&bytes)
            .map_err(|error| unreadable(format!("the file is damaged at line {}", error.line())))?;
        if file.version != FILE_VERSION {
            return Err(
                unreadable(format!("the file has version {}, not {FILE_VERSION}", file.version)).into()
            );
        }
        let mut record = file.backend.filter(|record| !record.kind.is_empty());
        // Terraform writes their type beside the tags.
        if let Some(tags) =
            record.as_mut().and_then(BackendRecord::tags).filter(|tags| tags["type"].is_array())
        {
            *tags = tags["value"].take();
        }
        Ok(record)
    }

    /// Those of a `cloud` block, the one setting whose type is not fixed.
    fn tags(&mut self) -> Option<&mut serde_json::Value> {
        self.config.get_mut("workspaces")?.get_mut("tags").filter(|tags| !tags.is_null())
    }

    /// In the form in which a value of no fixed type is written.
    fn with_typed_tags(mut self) -> BackendRecord {
        if let Some(tags) = self.tags() {
            let implied = json::decode_implied(&tags.to_string()).map(|value| json::encode_type(value.ty()));
            let ty = implied.ok().and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
            *tags = serde_json::json!({ "value": tags.take(), "type": ty });
        }
        self
    }

    pub fn store(backend: Option<BackendRecord>, data_dir: &Path) -> Result<(), Diagnostics> {
        let backend = backend.map(BackendRecord::with_typed_tags);
        let path = file_in(data_dir);
        let write = || {
            std::fs::create_dir_all(data_dir)?;
            write_private(&path, &serde_json::to_vec_pretty(&RecordFile { version: FILE_VERSION, backend })?)
        };
        write().map_err(|error| {
            failure("Cannot save the backend's settings", format!("{}: {error}.", path.display()))
        })
    }

    /// Whether this was recorded for a block with these settings.
    pub fn is_for(&self, kind: &str, block: &Value) -> Result<bool, Diagnostics> {
        let wanted = BackendRecord::new(kind, block, block)?;
        Ok(self.kind == kind
            && match self.terrane_hash {
                Some(_) => self.terrane_hash == wanted.terrane_hash,
                // What else a peer recorded may have come from `-backend-config`.
                None => {
                    self.hash == wanted.hash
                        || set_in(&wanted.config).iter().all(|it| set_in(&self.config).contains(it))
                }
            })
    }

    pub fn has_same_settings(&self, other: &BackendRecord) -> bool {
        self.kind == other.kind && set_in(&self.config) == set_in(&other.config)
    }

    pub fn settings(&self, schema: &Block) -> Result<Value, Diagnostics> {
        let config = self.clone().with_typed_tags().config;
        let text = serde_json::Value::Object(set_in(&config).into_iter().collect()).to_string();
        json::decode(&text, schema.implied_type()).map_err(|error| {
            let detail =
                format!("The recorded settings of the {:?} backend cannot be used: {error}.", self.kind);
            Diagnostic::error("Invalid backend settings", detail)
                .hint("Run \"terrane init -reconfigure\".")
                .into()
        })
    }
}

fn members(settings: &Value) -> Result<serde_json::Map<String, serde_json::Value>, Diagnostics> {
    let text = json::encode_plain(settings).map_err(|error| failure("Invalid backend settings", error))?;
    serde_json::from_str(&text).map_err(|error| failure("Invalid backend settings", error))
}

fn own_hash(block: &Value) -> Result<u32, Diagnostics> {
    let set = serde_json::Value::Object(set_in(&members(block)?).into_iter().collect());
    Ok(crc32fast::hash(set.to_string().as_bytes()))
}

/// The members that are not null, at every depth, by name.
fn set_in(members: &serde_json::Map<String, serde_json::Value>) -> Vec<(String, serde_json::Value)> {
    let prune = |value: &serde_json::Value| match value {
        serde_json::Value::Object(inner) => serde_json::Value::Object(set_in(inner).into_iter().collect()),
        other => other.clone(),
    };
    let mut set: Vec<_> = members
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| (name.clone(), prune(value)))
        .collect();
    set.sort_by(|a, b| a.0.cmp(&b.0));
    set
}

#[cfg(test)]
mod tests {
    use terrane_value::Type;

    use super::*;

    fn local(path: Option<&str>) -> Value {
        let unset = Value::null(Type::String);
        Value::object([("path", path.map_or(unset.clone(), Value::from)), ("workspace_dir", unset)])
    }

    #[test]
    fn the_hash_is_the_one_that_opentofu_writes() {
        let block = local(Some("x.tfstate"));
        assert_eq!(BackendRecord::new("local", &block, &block).unwrap().hash, 2326359980);
    }

    #[test]
    fn removing_a_setting_is_a_change_and_overriding_one_is_not() {
        let record = BackendRecord::new("local", &local(Some("a")), &local(Some("b"))).unwrap();
        assert!(record.is_for("local", &local(Some("a"))).unwrap());
        assert!(!record.is_for("local", &local(Some("b"))).unwrap());
        assert!(!record.is_for("local", &local(None)).unwrap());
    }
}
