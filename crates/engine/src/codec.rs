//! A plan as bytes: JSON, in which each value is msgpack with a type from a shared table. So it can be
//! read without any schema, and unknowns keep their refinements.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use terrane_addr::{AbsResourceInstance, DeposedKey, ProviderInstance};
use terrane_diag::Diagnostic;
use terrane_lang::functions::FileQuery;
use terrane_state::State;
use terrane_value::{Marks, Path, PathStep, Str, Type, Value, json, msgpack};

use crate::{
    Action, FileDigests, Importing, Mode, OutputChange, Plan, Reason, RelevantAttribute, ResourceChange,
    Selection,
};

/// Version 2 added `files` and the action `forget_then_create`.
const VERSION: u32 = 2;

#[derive(Deserialize)]
struct Header {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredPlan {
    version: u32,
    mode: Mode,
    selection: Selection,
    timestamp: SystemTime,
    errored: bool,
    variables: BTreeMap<Str, StoredValue>,
    ephemeral_variables: BTreeSet<Str>,
    changes: Vec<StoredChange>,
    drift: Vec<StoredChange>,
    outputs: BTreeMap<Str, StoredOutput>,
    relevant_attributes: Vec<(AbsResourceInstance, StoredPath)>,
    /// A state that holds only check results.
    checks: String,
    prior_state: String,
    #[serde(default)]
    files: Vec<StoredFile>,
    types: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredFile {
    function: String,
    arguments: Vec<String>,
    is_secret: bool,
    digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct StoredChange {
    address: AbsResourceInstance,
    moved_from: Option<AbsResourceInstance>,
    deposed: Option<DeposedKey>,
    provider: ProviderInstance,
    action: Action,
    reason: Option<Reason>,
    before: StoredValue,
    after: StoredValue,
    replace_paths: Vec<StoredPath>,
    /// A string is an id, and an object an identity.
    importing: Option<StoredValue>,
    generated_config: Option<String>,
    private: String,
    before_identity: Option<StoredValue>,
    after_identity: Option<StoredValue>,
}

#[derive(Serialize, Deserialize)]
struct StoredOutput {
    action: Action,
    before: StoredValue,
    after: StoredValue,
    sensitive: bool,
}

/// The type's position in the table, the msgpack in base64, and the sensitive places.
#[derive(Serialize, Deserialize)]
struct StoredValue(usize, String, Vec<StoredPath>);

type StoredPath = Vec<StoredStep>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredStep {
    Attr(Str),
    Index(StoredValue),
}

type Coded<T> = Result<T, String>;

fn all<A, B, C: FromIterator<B>>(
    items: impl IntoIterator<Item = A>,
    code: impl FnMut(A) -> Coded<B>,
) -> Coded<C> {
    items.into_iter().map(code).collect()
}

impl Plan {
    pub fn encode(&self) -> Result<Vec<u8>, Diagnostic> {
        let stored = Encoder::default().plan(self);
        let bytes = stored.and_then(|stored| serde_json::to_vec(&stored).map_err(|error| error.to_string()));
        bytes.map_err(|cause| {
            Diagnostic::error("Cannot save the plan", format!("It cannot be encoded: {cause}."))
        })
    }

    pub fn decode(bytes: &[u8]) -> Result<Plan, Diagnostic> {
        // The reader's own messages may quote secrets.
        let damaged = |error: serde_json::Error| format!("it is damaged near byte {}", error.column());
        let decode = || {
            let stored = serde_json::from_slice::<StoredPlan>(bytes);
            let version = stored
                .as_ref()
                .map(|it| it.version)
                .or_else(|_| serde_json::from_slice::<Header>(bytes).map(|it| it.version));
            match version.map_err(damaged)? {
                1..=VERSION => stored.map_err(damaged).and_then(Decoder::plan),
                other => Err(format!("it has format version {other}, which a later terrane wrote")),
            }
        };
        decode().map_err(|cause| {
            Diagnostic::error("Invalid plan file", format!("The plan cannot be read: {cause}."))
        })
    }
}

#[derive(Default)]
struct Encoder {
    types: IndexSet<Type, rustc_hash::FxBuildHasher>,
}

impl Encoder {
    fn plan(mut self, plan: &Plan) -> Coded<StoredPlan> {
        Ok(StoredPlan {
            version: VERSION,
            mode: plan.mode,
            selection: plan.selection.clone(),
            timestamp: plan.timestamp,
            errored: plan.errored,
            variables: all(&plan.variables, |(name, value)| Ok((name.clone(), self.value(value)?)))?,
            ephemeral_variables: plan.ephemeral_variables.clone(),
            changes: all(&plan.changes, |change| self.change(change))?,
            drift: all(&plan.drift, |change| self.change(change))?,
            outputs: all(&plan.outputs, |(name, it)| {
                let (before, after) = (self.value(&it.before)?, self.value(&it.after)?);
                Ok((name.clone(), StoredOutput { action: it.action, before, after, sensitive: it.sensitive }))
            })?,
            relevant_attributes: all(&plan.relevant_attributes, |it| {
                Ok((it.resource.clone(), self.path(&it.path)?))
            })?,
            checks: State { check_results: plan.checks.clone(), ..State::default() }.encode_compact(),
            prior_state: plan.prior_state.encode_compact(),
            files: Vec::from_iter(plan.files.clone().into_iter().map(
                |(FileQuery { function, arguments, is_secret }, digest)| StoredFile {
                    function,
                    arguments,
                    is_secret,
                    digest,
                },
            )),
            types: self.types.iter().map(json::encode_type).collect(),
        })
    }

    fn change(&mut self, change: &ResourceChange) -> Coded<StoredChange> {
        let importing = change.importing.as_ref().map(|importing| match importing {
            Importing::Id(id) => Value::string(id.as_str()),
            Importing::Identity(identity) => identity.clone(),
        });
        Ok(StoredChange {
            address: change.address.clone(),
            moved_from: change.moved_from.clone(),
            deposed: change.deposed,
            provider: change.provider.clone(),
            action: change.action,
            reason: change.reason,
            before: self.value(&change.before)?,
            after: self.value(&change.after)?,
            replace_paths: all(&change.replace_paths, |path| self.path(path))?,
            importing: self.optional(importing.as_ref())?,
            generated_config: change.generated_config.clone(),
            private: BASE64_STANDARD.encode(&change.private),
            before_identity: self.optional(change.before_identity.as_ref())?,
            after_identity: self.optional(change.after_identity.as_ref())?,
        })
    }

    fn optional(&mut self, value: Option<&Value>) -> Coded<Option<StoredValue>> {
        value.map(|value| self.value(value)).transpose()
    }

    fn value(&mut self, value: &Value) -> Coded<StoredValue> {
        let bytes = msgpack::encode(&value.unmark_deep().0, value.ty()).map_err(|error| error.message)?;
        let sensitive = all(value.paths_with(Marks::SENSITIVE), |path| self.path(&path))?;
        Ok(StoredValue(
            self.types.insert_full(value.ty().clone()).0,
            BASE64_STANDARD.encode(bytes),
            sensitive,
        ))
    }

    fn path(&mut self, path: &Path) -> Coded<StoredPath> {
        all(path.iter(), |step| match step {
            PathStep::Attr(name) => Ok(StoredStep::Attr(name.clone())),
            PathStep::Index(key) => self.value(key).map(StoredStep::Index),
        })
    }
}

struct Decoder {
    types: Vec<Type>,
}

impl Decoder {
    fn plan(stored: StoredPlan) -> Coded<Plan> {
        let decoder =
            Decoder { types: all(&stored.types, |ty| json::decode_type(ty).map_err(|error| error.message))? };
        let state = |text: &str| State::decode(text.as_bytes()).map_err(|error| error.to_string());
        let changes: Vec<ResourceChange> = all(stored.changes, |change| decoder.change(change))?;
        if !changes.is_sorted_by(|a, b| (&a.address, a.deposed) < (&b.address, b.deposed)) {
            return Err("its changes are out of order".into());
        }
        Ok(Plan {
            mode: stored.mode,
            variables: all(stored.variables, |(name, value)| Ok((name, decoder.value(value)?)))?,
            ephemeral_variables: stored.ephemeral_variables,
            selection: stored.selection,
            changes,
            drift: all(stored.drift, |change| decoder.change(change))?,
            outputs: all(stored.outputs, |(name, it)| {
                let (before, after) = (decoder.value(it.before)?, decoder.value(it.after)?);
                Ok((name, OutputChange { action: it.action, before, after, sensitive: it.sensitive }))
            })?,
            relevant_attributes: all(stored.relevant_attributes, |(resource, path)| {
                Ok(RelevantAttribute { resource, path: decoder.path(path)? })
            })?,
            checks: state(&stored.checks)?.check_results,
            prior_state: state(&stored.prior_state)?,
            files: FileDigests::from_iter(stored.files.into_iter().map(
                |StoredFile { function, arguments, is_secret, digest }| {
                    (FileQuery { function, arguments, is_secret }, digest)
                },
            )),
            timestamp: stored.timestamp,
            errored: stored.errored,
        })
    }

    fn change(&self, stored: StoredChange) -> Coded<ResourceChange> {
        let optional = |value: Option<StoredValue>| value.map(|value| self.value(value)).transpose();
        let importing = optional(stored.importing)?.map(|value| match value.as_str() {
            Some(id) => Importing::Id(id.to_owned()),
            None => Importing::Identity(value),
        });
        Ok(ResourceChange {
            address: stored.address,
            moved_from: stored.moved_from,
            deposed: stored.deposed,
            provider: stored.provider,
            action: stored.action,
            reason: stored.reason,
            before: self.value(stored.before)?,
            after: self.value(stored.after)?,
            replace_paths: all(stored.replace_paths, |path| self.path(path))?,
            importing,
            generated_config: stored.generated_config,
            private: bytes(&stored.private)?,
            before_identity: optional(stored.before_identity)?,
            after_identity: optional(stored.after_identity)?,
        })
    }

    fn value(&self, StoredValue(ty, packed, sensitive): StoredValue) -> Coded<Value> {
        let ty = self.types.get(ty).ok_or("a value has no type")?;
        let value = msgpack::decode(&bytes(&packed)?, ty).map_err(|_| "a value does not have its type")?;
        let sensitive: Vec<Path> = all(sensitive, |path| self.path(path))?;
        Ok(value.mark_each(&sensitive, Marks::SENSITIVE))
    }

    fn path(&self, path: StoredPath) -> Coded<Path> {
        all(path, |step| match step {
            StoredStep::Attr(name) => Ok(PathStep::Attr(name)),
            StoredStep::Index(key) => self.value(key).map(PathStep::Index),
        })
    }
}

fn bytes(text: &str) -> Coded<Vec<u8>> {
    BASE64_STANDARD.decode(text).map_err(|_| "it holds invalid base64".into())
}
